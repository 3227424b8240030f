"""For which parameters w some input x makes several functions positive, by eliminating the inputs one at a time.

Each function must be of at most second degree in the input that is eliminated, or monotone in it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product

import sympy as sp

from derive.algebra.branches import all_positive, around_root, cases, is_analytic, linear_factors, parabola, radicands
from derive.algebra.domain import Domain, Range, finite
from derive.errors import Undecided
from numeric.switches import derivative, factored, solutions

Facts = tuple[sp.Expr, ...]
"""Functions that are all to be positive."""

_MOST_ALTERNATIVES = 120


@dataclass(frozen=True)
class Roots:
    """Where the `conditions` are positive, a function has the sign of scale × Π(x - root)."""

    scale: sp.Expr
    roots: tuple[sp.Expr, ...] = ()
    conditions: Facts = ()


def roots_of(f: sp.Expr, x: sp.Symbol, domain: Domain) -> list[Roots]:
    """The cases of an irreducible f, the one with the most roots first."""
    if not f.has(x):
        return [Roots(f)]
    if (curve := parabola(f, x)) is not None:
        scale, centre, square = curve
        half = sp.sqrt(square)
        return [Roots(scale, (centre - half, centre + half), (square,)), Roots(scale, (), (-square,))]
    scale, roots = linear_factors(f, x, domain)
    return [Roots(scale, tuple(map(factored, roots)))]


def unwrapped(f: sp.Expr, variables: Sequence[sp.Symbol], domain: Domain) -> sp.Expr:
    """A function with the same sign, without the monotone function that wraps the variables: √(u² + v²) - r."""
    constant, rest = f.as_independent(*variables, as_Add=True)
    scale, core = rest.as_independent(*variables, as_Add=False)
    is_root = core.is_Pow and core.exp.is_number and not core.exp.is_integer
    if not (is_root or (core.is_Function and len(core.args) == 1)):
        return f
    t = sp.Dummy(real=True)
    outer = constant + scale * (t**core.exp if is_root else core.func(t))
    line = domain.extended(t, sp.S.Zero if is_root or isinstance(core, sp.log) else -sp.oo, sp.oo)
    roots, rising = solutions(outer, t) or (), line.sign(derivative(outer, t))
    if len(roots) != 1 or not rising or not is_analytic(roots[0], domain):
        return f
    if is_root and domain.sign(-constant / scale) != 1:
        return f
    return unwrapped(rising * (core.args[0] - roots[0]), variables, domain)


def solvable(facts: Facts, inputs: Domain, parameters: Domain) -> bool | sp.Expr:
    """Whether there is such an x, if that is the same for almost all w. If not, a function of w that it hangs on."""
    alternatives = []
    for alternative in islice(_eliminated(facts, inputs.ranges, parameters), _MOST_ALTERNATIVES):
        if not alternative:
            return True
        alternatives.append(all_positive(alternative))
    if len(alternatives) == _MOST_ALTERNATIVES:
        raise Undecided("a boundary meets the range of the inputs in too many ways")
    found = cases(sp.Tuple(sp.Or(*alternatives)), parameters)
    answers = {bool(answer) for _, (answer,) in found}
    return answers.pop() if len(answers) == 1 else found[0][0][0]


def _eliminated(facts: Facts, ranges: tuple[Range, ...], parameters: Domain) -> Iterator[Facts]:
    if any(fact.has(sp.nan, sp.zoo) for fact in facts):
        raise Undecided("a boundary meets the range of the inputs in a degenerate way")
    domain = parameters + Domain(ranges)
    signs = {fact: domain.sign(fact) or (-1 if domain.nonnegative(-fact) else None) for fact in map(factored, facts)}
    if -1 in signs.values():
        return
    facts = tuple(fact for fact, sign in signs.items() if sign is None)
    if not ranges or not facts:
        yield facts
        return
    *rest, r = ranges
    x = r.variable
    if r.parts and any(fact.has(x) for fact in facts):
        raise Undecided(f"a boundary depends on the discrete input {x.name}")
    for k, fact in enumerate(facts):
        if (options := _without_root(fact, x)) is not None:
            for option in options:
                yield from _eliminated((*facts[:k], *option, *facts[k + 1 :]), ranges, parameters)
            return
    for choice in product(*(_half_lines(fact, x, domain) for fact in facts)):
        free, lows, highs = ([f for each in choice for f in each[i]] for i in range(3))
        gaps = [b - a for a in (r.low, *lows) for b in (r.high, *highs) if (a, b) != (r.low, r.high)]
        yield from _eliminated((*free, *finite(gaps)), tuple(rest), parameters)


def _without_root(fact: sp.Expr, x: sp.Symbol) -> list[Facts] | None:
    """The ways in which a + b √D is positive, if D holds x."""
    if not (inside := radicands(fact, x)):
        return None
    if (parts := around_root(fact, max(inside, key=sp.default_sort_key))) is None:
        raise Undecided("a boundary has nested roots")
    a, b, excess = parts
    return [(a, b), (a, excess), (b, -excess)]


def _half_lines(fact: sp.Expr, x: sp.Symbol, domain: Domain) -> list[tuple[Facts, Facts, Facts]]:
    """The ways in which the fact is positive: functions free of x that are, and bounds on x from below and above."""
    if not fact.has(x):
        return [((fact,), (), ())]
    powers = (f.as_base_exp() if f.is_Pow and f.exp.is_Integer else (f, sp.S.One) for f in sp.Mul.make_args(fact))
    found = []
    for choice in product(*(roots_of(base, x, domain) for base, exponent in powers if exponent.is_odd)):
        roots, scale = [root for each in choice for root in each.roots], sp.Mul(*(each.scale for each in choice))
        conditions = tuple(condition for each in choice for condition in each.conditions)
        for sides in product((1, -1), repeat=len(roots)):
            lows, highs = (tuple(r for r, side in zip(roots, sides, strict=True) if side == s) for s in (1, -1))
            if domain.sign(signed := (-1) ** len(highs) * scale) != -1:
                found.append(((signed, *conditions), lows, highs))
    return found
