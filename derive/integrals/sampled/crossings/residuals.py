"""Polynomials in w whose squares add up to at most a constant times Δ, on any compact set of parameters.

Δ bounds the change in the arguments of a named law, in the chance of a label, and in each moment of an output. For an
analytic function of the inputs it then bounds the change in each Taylor coefficient. So leaving some out is always safe
in this direction, and the other direction is checked on the posterior.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import count, islice
from typing import Any

import flint
import sympy as sp

from derive.algebra.calculus import integral, summation
from derive.algebra.domain import Domain, Point
from derive.distance.outcomes import Scenario, scenarios
from derive.model.laws import VALUE, Atom, Continuous, Lattice, Law
from derive.model.scalars import Scalars, Variable
from numeric.sampling.crossings.polynomials import NotAlgebraic, Polynomial, polynomial
from numeric.stable import sigmoid, stabilised

_LINKS = (sp.exp, sp.log, sigmoid, sp.tanh, sp.erf, sp.erfc, sp.atan, sp.sinh, sp.asinh)
"""Each has a smooth inverse."""

_ANALYTIC = (sp.exp, sigmoid, sp.tanh, sp.atan, sp.sin, sp.cos, sp.sinh, sp.cosh, sp.asinh)
_MOST_IDLE, _MOST_ORDERS, _MOST_TERMS = 3, 16, 20_000
_GROEBNER_LIMITS = (40, 400, 256)


def residuals_of(model: Scalars, truth: Point, variables: tuple[sp.Symbol, ...]) -> tuple[list[sp.Expr], list[sp.Expr]]:
    """Those that K holds squared, and those that it holds with their first power, like a chance that is 0 at w*."""
    squared, plain = _Span(variables), _Span(variables)
    for scenario in scenarios(model):
        for output in scenario.outputs:
            if any(f.has(*variables) for f in output.law.formulas()):
                _Output(scenario, truth, squared, plain).add(output)
    if not (squared.members or plain.members):
        raise NotAlgebraic("no polynomial was found that bounds Δ from below")
    return squared.basis(), plain.basis()


class _Span:
    """Polynomials, none of which is known to lie in the ideal of the earlier ones."""

    def __init__(self, variables: tuple[sp.Symbol, ...]) -> None:
        self.variables, self.members = variables, list[Polynomial]()
        self._ring = flint.fmpz_mpoly_ctx.get(("w", len(variables)), "degrevlex")

    def extend(self, new: Iterable[Polynomial]) -> None:
        whole = [self._ring.from_dict(_cleared(f)) for f in new if f]
        if whole and self.members:
            ideal = flint.fmpz_mpoly_vec(self.members, self._ring).buchberger_naive(_GROEBNER_LIMITS)[0]
            whole = [f for f in whole if f.reduction_primitive_part(ideal)]
        self.members += whole

    def basis(self) -> list[sp.Expr]:
        """In echelon form, which has few terms."""
        monomials = sorted({p for f in self.members for p in f.monoms()}, key=lambda p: (-sum(p), p))
        rows = [[own.get(p, 0) for p in monomials] for own in (f.to_dict() for f in self.members)]
        echelon, _, rank = flint.fmpz_mat(rows).rref()
        terms = [sp.Mul(*(w ** int(k) for w, k in zip(self.variables, p, strict=True))) for p in monomials]
        sums = (sp.Add(*(int(c) * term for c, term in zip(row, terms, strict=True))) for row in echelon.tolist()[:rank])
        return [f.primitive()[1] for f in sums]


def _cleared(f: Polynomial) -> dict[tuple[int, ...], int]:
    scale = flint.fmpz(1)
    for c in f.coeffs():
        scale = scale.lcm(c.q)
    return {powers: int((c * scale).p) for powers, c in f.terms()}


class _Output:
    def __init__(self, scenario: Scenario, truth: Point, squared: _Span, plain: _Span) -> None:
        self._scenario, self._truth, self._squared, self._plain = scenario, truth, squared, plain
        self._variables, self._domain = squared.variables, scenario.parameters + scenario.domain

    def add(self, output: Variable) -> None:
        law, spread = output.law, [part for part in output.law.parts if not isinstance(part, Atom)]
        if any(end.has(*self._variables) for part in spread for end in part.formulas()[1:]):
            raise NotAlgebraic("the support of an output moves")
        if law.family:
            ends = {"Bernoulli": (0, 1), "Binomial": (0, 1), "Poisson": (0,), "Categorical": (0,)}.get(law.family, ())
            for f in law.arguments:
                self._change(f, f.xreplace(self._truth) in ends)
        elif all(isinstance(part, Atom) and part.value.is_number for part in output.parts):
            chances: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
            for part in output.parts:
                chances[part.formulas()[1]] += part.weight
            for chance in chances.values():
                self._change(chance, chance.xreplace(self._truth) == 0)
        elif any(isinstance(part, Atom) and not part.value.is_number for part in law.parts):
            raise NotAlgebraic("an output follows a rule")
        else:
            _until_idle(map(self._change, (_moment(law, k, self._domain) for k in count(1))), self._squared)

    def _change(self, f: sp.Expr, is_impossible: bool = False) -> None:
        if not f.has(*self._variables):
            return
        span, f = self._plain if is_impossible else self._squared, f if is_impossible else _inside_links(stabilised(f))
        change = f - f.xreplace(self._truth)
        if any(power.exp.is_negative for power in change.atoms(sp.Pow)):
            top, bottom = sp.fraction(sp.together(change))
            low, high = self._domain.enclosure(bottom)
            change = top if low > 0 or high < 0 else change
        inputs = tuple(x for x, _ in self._scenario.inputs if change.has(x))
        names, change = (*self._variables, *inputs), change.as_independent(*change.free_symbols, as_Add=False)[1]
        if (whole := polynomial(change, names) or polynomial(sp.expand(change), names)) is not None:
            self._check_inputs(inputs, at_zero=False)
            for _, coefficients in sorted(_by_order(whole, len(self._variables)).items()):
                span.extend(coefficients)
            return
        self._check_inputs(inputs, at_zero=True)
        orders = (_by_order(_series(change, self._variables, inputs, k), len(self._variables))[k] for k in count())
        _until_idle(map(span.extend, orders), span)

    def _check_inputs(self, inputs: tuple[sp.Symbol, ...], at_zero: bool) -> None:
        """The inputs must fill an open set. Far-off parameters may hide a value at 0 from inputs elsewhere."""
        is_bounded = not any(
            end in (sp.oo, -sp.oo) for r in self._scenario.parameters.ranges for end in (r.low, r.high)
        )
        for x, part in self._scenario.inputs:
            if x in inputs and isinstance(part, Lattice):
                raise NotAlgebraic("an input takes too many separate values")
            if (
                x in inputs
                and at_zero
                and not (is_bounded or (part.low.is_extended_nonpositive and part.high.is_extended_nonnegative))
            ):
                raise NotAlgebraic("the prior is unbounded, and the inputs keep away from 0")


def _until_idle(steps: Iterator[None], span: _Span) -> None:
    idle, start = 0, len(span.members)
    size = start
    for k, _ in enumerate(islice(steps, _MOST_ORDERS)):
        idle, size = idle + 1 if size == len(span.members) else 0, len(span.members)
        if idle >= _MOST_IDLE and (size > start or k > 2 * _MOST_IDLE):
            return


def _inside_links(f: sp.Expr) -> sp.Expr:
    while f.free_symbols:
        inner = f.as_independent(*f.free_symbols, as_Add=f.is_Add)[1] if f.is_Add or f.is_Mul else f
        if isinstance(f, _LINKS) or (f.is_Pow and f.exp in (-1, sp.S.Half)):
            inner = f.args[0]
        if inner == f:
            break
        f = inner
    return f


def _moment(law: Law, k: int, domain: Domain) -> sp.Expr:
    total = sp.S.Zero
    for part in law.parts:
        if isinstance(part, Atom):
            total += part.weight * part.value**k
            continue
        place = VALUE if isinstance(part, Continuous) else part.shift + part.scale * VALUE
        solve = integral if isinstance(part, Continuous) else summation
        if (found := solve(part.weight * place**k, VALUE, part.low, part.high, domain)) is None:
            raise NotAlgebraic("the moments of an output have no closed form")
        total += found
    return total


def _by_order(f: Polynomial, size: int) -> dict[int, list[Polynomial]]:
    """The coefficients of the monomials in the variables after the first so many, by degree."""
    ring, terms = flint.fmpq_mpoly_ctx.get(("w", size), "degrevlex"), defaultdict[tuple[int, ...], dict[Any, Any]](dict)
    for powers, c in f.terms():
        terms[powers[size:]][powers[:size]] = c
    found = defaultdict(list)
    for powers, own in terms.items():
        found[int(sum(powers))].append(ring.from_dict(own))
    return found


def _series(f: sp.Expr, w: tuple[sp.Symbol, ...], x: tuple[sp.Symbol, ...], order: int) -> Polynomial:
    """Taylor's polynomial in x at 0, if its coefficients are polynomials in w."""

    def cut(g: Polynomial) -> Polynomial:
        if len(g) > _MOST_TERMS:
            raise NotAlgebraic("the series in the inputs has too many terms")
        return g.context().from_dict({p: c for p, c in g.terms() if sum(p[len(w) :]) <= order})

    if (whole := polynomial(f, w + x)) is not None:
        return cut(whole)
    if f.is_Add:
        return sum(_series(term, w, x, order) for term in f.args)
    if f.is_Mul or (f.is_Pow and f.exp.is_Integer and 1 < f.exp < 100):
        first, rest = f.as_two_terms() if f.is_Mul else (f.base, f.base ** (f.exp - 1))
        return cut(_series(first, w, x, order) * _series(rest, w, x, order))
    if isinstance(f, _ANALYTIC):
        inner = _series(f.args[0], w, x, order)
        if all(any(powers[len(w) :]) for powers in inner.monoms()):
            total = 0 * inner
            for c in reversed(_maclaurin(f.func)[: order + 1]):
                total = cut(total * inner) + c
            return total
    raise NotAlgebraic("the Taylor coefficients in the inputs are no polynomials in the parameters")


@lru_cache(maxsize=16)
def _maclaurin(function: type) -> list[flint.fmpq]:
    t, found = sp.Dummy(), []
    f = (1 + sp.tanh(t / 2)) / 2 if function is sigmoid else function(t)
    for k in range(_MOST_ORDERS):
        c, f = f.xreplace({t: sp.S.Zero}), sp.expand(f.diff(t) / (k + 1))
        found.append(flint.fmpq(int(c.p), int(c.q)))
    return found
