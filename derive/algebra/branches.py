"""Taking abs, sign, min, max and where apart into the analytic cases that they stand for."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache, reduce

import sympy as sp
from sympy.core.relational import Relational

from derive.algebra.domain import Domain, Point, Range, finite
from derive.errors import Undecided
from numeric.switches import branching, derivative, factored, irreducible, singular, solutions

_MOST_CASES = 400
Sign = Callable[[sp.Expr], int | None]


def resolved(expression: sp.Basic, sign: Sign) -> sp.Basic:
    """With every branch chosen whose switch has a known sign."""
    if not expression.args:
        return expression
    if isinstance(expression, sp.Piecewise):
        pairs = []
        for branch, condition in expression.args:
            if (test := resolved(condition, sign)) is not sp.false:
                pairs.append((resolved(branch, sign), test))
            if test is sp.true:
                break
        return sp.Piecewise(*pairs)
    args = [resolved(arg, sign) for arg in expression.args]
    if isinstance(expression, Relational | sp.Abs | sp.sign | sp.Heaviside):
        known = sign(args[0] - args[1] if isinstance(expression, Relational) else args[0])
        if known is not None:
            if isinstance(expression, sp.Abs):
                return known * args[0]
            return expression.func(known, 0) if isinstance(expression, Relational) else expression.func(known)
    if isinstance(expression, sp.Max | sp.Min):
        return extremum(type(expression), args, sign)
    return expression.func(*args) if args != list(expression.args) else expression


def extremum(kind: type, candidates: list[sp.Expr], sign: Sign) -> sp.Expr:
    """Max or Min of those candidates that no other is known to beat."""
    beats, best = (0, 1 if kind is sp.Max else -1), list(dict.fromkeys(candidates))
    for candidate in list(best):
        if any(other is not candidate and sign(other - candidate) in beats for other in best):
            best.remove(candidate)
    return kind(*best) if len(best) > 1 else best[0]


def on(domain: Domain, expression: sp.Basic) -> sp.Basic:
    """Resolved as far as it can be proved on the domain."""
    return resolved(expression, domain.sign)


def at(point: Point, expression: sp.Basic) -> sp.Basic:
    """Resolved as at the point, wherever the point decides it and lies on no switch."""
    return resolved(expression, lambda s: 0 if s == 0 else Domain().sign(s.xreplace(point)) or None)


def all_positive(facts: Iterable[sp.Expr]) -> sp.Basic:
    return sp.And(*(sp.Gt(fact, 0, evaluate=False) for fact in facts))


def only_where(f: sp.Expr, facts: Iterable[sp.Expr]) -> sp.Expr:
    """f where all the facts are positive, and 0 elsewhere."""
    return sp.Piecewise((f, all_positive(facts)), (0, True))


def branch_switches(expression: sp.Basic) -> Iterator[sp.Expr]:
    """The functions whose signs choose branches, innermost first."""
    for node in sp.postorder_traversal(expression):
        yield from branching(node)


def singular_switches(expression: sp.Basic) -> Iterator[sp.Expr]:
    for node in sp.postorder_traversal(expression):
        yield from singular(node)


def is_analytic(expression: sp.Expr, domain: Domain) -> bool:
    """Whether it is provably real, finite and analytic throughout."""
    for node in sp.postorder_traversal(expression):
        needs_positive = isinstance(node, sp.log) or (node.is_Pow and not node.exp.is_integer)
        if any(domain.sign(s) not in ((1,) if needs_positive else (1, -1)) for s in singular(node) + branching(node)):
            return False
    return not expression.has(sp.I, sp.nan, sp.zoo)


@lru_cache(maxsize=4096)
def linear_factors(switch: sp.Expr, variable: sp.Symbol, domain: Domain) -> tuple[sp.Expr, tuple[sp.Expr, ...]]:
    """(c, roots), such that on the domain the switch has the sign of c × Π(variable - root)."""
    constant, roots = sp.S.One, list[sp.Expr]()
    slope = switch.diff(variable)
    for factor in [switch] if not slope.has(variable) else sp.Mul.make_args(factored(switch)):
        base, exponent = factor.as_base_exp() if factor.is_Pow and factor.exp.is_Rational else (factor, sp.S.One)
        if not base.has(variable):
            constant *= factor
            continue
        c, own = _simple_factors(base, variable, domain)
        repeats = 1 if exponent.is_odd else 2
        constant, roots = constant * c**repeats, roots + list(own) * repeats
    return constant, tuple(roots)


def parabola(f: sp.Expr, variable: sp.Symbol) -> tuple[sp.Expr, sp.Expr, sp.Expr] | None:
    """(a, c, s), if f = a ((variable - c)² - s)."""
    slope = f.diff(variable)
    if not f.is_polynomial(variable) or (a := factored(slope.diff(variable) / 2)).has(variable) or a == 0:
        return None
    centre = factored(-slope.xreplace({variable: sp.S.Zero}) / (2 * a))
    square = -f.xreplace({variable: centre}) / a
    return a, centre, min(square, factored(square), key=sp.count_ops)


def _simple_factors(f: sp.Expr, variable: sp.Symbol, domain: Domain) -> tuple[sp.Expr, tuple[sp.Expr, ...]]:
    slope, roots = derivative(f, variable), solutions(f, variable)
    if not slope.has(variable) and roots:
        return slope, roots
    if sign := domain.sign(f):
        return sp.S(sign), ()
    roots = tuple(on(domain, root) for root in roots or ())
    if roots and all(is_analytic(root, domain) for root in roots):
        if len(roots) == 2 and not (curvature := slope.diff(variable)).has(variable):
            return curvature, roots
        # A monotone function has the sign of variable - root, if it is monotone all the way to its root.
        (r,) = (r for r in domain.ranges if r.variable == variable)
        wide = replace(domain, ranges=tuple(Range(variable, -sp.oo, sp.oo) if s is r else s for s in domain.ranges))
        positive = replace(wide, facts=wide.facts | {variable})
        for region, kept in ((wide, roots), (positive, tuple(x for x in roots if domain.sign(x) != -1))):
            inside = region is wide or (domain.nonnegative(r.low) and all(domain.sign(x) == 1 for x in kept))
            if len(kept) == 1 and inside and is_analytic(f, region) and (sign := region.sign(slope, strict=False)):
                return sp.S(sign), kept
        if len(roots) == 1 and (sign := domain.sign(slope, strict=False)) and is_analytic(f, domain):
            ends = (roots[0] - r.low, r.high - roots[0])
            if all(end == sp.oo or domain.nonnegative(end) for end in ends):
                return sp.S(sign), roots
    raise Undecided(f"the points where a branch changes cannot be solved for {variable.name}")


def cases(
    expression: sp.Basic, domain: Domain, variable: sp.Symbol | None = None
) -> list[tuple[tuple[sp.Expr, ...], sp.Basic]]:
    """Every case, as (functions that are positive in it, the expression there). Ties are left out.

    With a `variable`, only branches that depend on it are taken apart, and each function is ±(variable - root) or is
    free of the variable.
    """

    def deciders(switch: sp.Expr) -> list[sp.Expr]:
        if variable is None or not switch.has(variable):
            return list(sp.Mul.make_args(factored(switch)))
        constant, roots = linear_factors(switch, variable, domain)
        return [*sp.Mul.make_args(constant), *(variable - root for root in roots)]

    found: list[tuple[tuple[sp.Expr, ...], sp.Basic]] = []
    pending: list[tuple[tuple[sp.Expr, ...], sp.Basic]] = [((), expression)]
    while pending:
        facts, current = pending.pop()
        here = domain.given(*facts)

        def sign_of(part: sp.Expr, here: Domain = here) -> int | None:
            return here.sign(part) or (1 if part.is_Pow and not part.exp.is_odd else None)

        def sign(switch: sp.Expr, here: Domain = here, sign_of: Sign = sign_of) -> int | None:
            if (known := here.sign(switch)) is not None or list(branch_switches(switch)):
                return known
            signs = [sign_of(part) for part in deciders(switch)]
            return None if None in signs else int(sp.prod(signs))

        # SymPy rewrites conditions as it rebuilds them, which can bring up switches that are known already.
        for _ in range(4):
            current, before = resolved(current, sign), current
            if current == before:
                break
        open_switches = [s for s in branch_switches(current) if variable is None or s.has(variable)]
        if not open_switches:
            found.append((facts, current))
            continue
        # A branch inside a switch comes first, even if it does not depend on the variable.
        switch = next(branch_switches(open_switches[0]), open_switches[0])
        part = next((part for part in deciders(switch) if sign_of(part) is None), None)
        if part is None:
            raise Undecided("a branch of the formula could not be taken apart")
        part = part.base if part.is_Pow else part
        pending += [((*facts, -part), current), ((*facts, part), current)]
        if len(found) + len(pending) > _MOST_CASES or len(facts) > 40:
            raise Undecided("the formula has too many branches")
    return found


def cells(domain: Domain, switch: sp.Expr) -> list[Domain]:
    """The domain cut into parts on each of which the switch keeps one sign. Each part is connected."""
    if domain.sign(switch) is not None:
        return [domain]
    if (inner := next(branch_switches(switch), None)) is not None:
        return [cell for part in cells(domain, inner) for cell in cells(part, on(part, switch))]
    ranges = [r for r in domain.ranges if switch.has(r.variable)]
    if not ranges:
        raise Undecided("the sign of a constant cannot be decided")
    variable = ranges[-1].variable
    if len(factors := irreducible([switch])) > 1:
        return reduce(lambda parts, f: [cell for part in parts for cell in cells(part, f)], factors, [domain])
    if factors and (curve := parabola(factors[0], variable)) and not all(map(domain.sign, curve[::2])):
        return _about_parabola(domain, variable, *curve)
    if (norm := _without_square_root(switch, variable)) is not None:
        return cells(domain, norm)
    constant, roots = linear_factors(switch, variable, domain)
    parts = cells(domain, constant) if constant.free_symbols else [domain]
    for root in dict.fromkeys(roots):
        parts = [cell for part in parts for cell in _cut(part, variable, root)]
    return parts


def around_root(f: sp.Expr, radicand: sp.Expr) -> tuple[sp.Expr, sp.Expr, sp.Expr] | None:
    """(a, b, a² - b² D), if f = a + b √D."""
    t = sp.Dummy(positive=True)
    line = f.xreplace({sp.sqrt(radicand): t})
    a, b = line.xreplace({t: sp.S.Zero}), line.diff(t)
    return None if b.has(t) else (a, b, sp.expand(a**2 - b**2 * radicand))


def radicands(f: sp.Expr, variable: sp.Symbol) -> set[sp.Expr]:
    """Of the square roots that hold the variable."""
    return {power.base for power in f.atoms(sp.Pow) if power.exp == sp.S.Half and power.has(variable)}


def _without_square_root(f: sp.Expr, variable: sp.Symbol) -> sp.Expr | None:
    """For a + b √D, a function that vanishes wherever it does, or stops being real."""
    if len(inside := radicands(f, variable)) != 1 or (parts := around_root(f, radicand := inside.pop())) is None:
        return None
    a, _, excess = parts
    return None if a == 0 else radicand * excess


def _about_parabola(domain: Domain, variable: sp.Symbol, a: sp.Expr, centre: sp.Expr, square: sp.Expr) -> list[Domain]:
    found = []
    for part in (cell for each in cells(domain, a) for cell in cells(each, square)):
        sign = Domain().sign(square.xreplace(part.samples(1)[0]))
        parts = [part.given(sign * square) if sign else part]
        for side in (-1, 1) if sign == 1 else ():
            parts = [cell for each in parts for cell in _cut(each, variable, centre + side * sp.sqrt(square))]
        found += parts
    return found


def _cut(domain: Domain, variable: sp.Symbol, root: sp.Expr) -> list[Domain]:
    place = domain.variables.index(variable)
    r = domain.ranges[place]
    gaps = finite((root - r.low, r.high - root))
    for gap in gaps:
        if domain.sign(gap) is None and len(parts := cells(domain, gap)) > 1:
            return [cell for part in parts for cell in _cut(part, variable, root)]
    (point,) = domain.samples(1)
    if not all(Domain().sign(gap.xreplace(point)) == 1 for gap in gaps):
        return [domain]
    halves = Range(variable, r.low, root), Range(variable, root, r.high)
    return [replace(domain, ranges=(*domain.ranges[:place], half, *domain.ranges[place + 1 :])) for half in halves]
