"""The fundamental theorem of calculus. SymPy proposes an antiderivative, which is then checked on the stretch."""

from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import chain

import sympy as sp
from sympy.integrals.manualintegrate import manualintegrate
from sympy.integrals.rationaltools import ratint

from derive.algebra.kernels import terms_of
from derive.algebra.patience import attempt
from derive.checker.balls import ball
from derive.checker.calculus.cases import NeedsSign
from derive.checker.calculus.ends import at_end
from derive.checker.calculus.inner import INFINITE
from derive.checker.calculus.stretches import Stretch
from derive.checker.conditions import needs_of
from derive.checker.identities import vanishes
from derive.checker.points import samples
from derive.checker.slopes import derivative
from derive.checker.terms import Shown, Undefined, written
from derive.errors import Undecided
from numeric.switches import factored

_SECONDS = 1.0
_FOREIGN = (sp.Integral, sp.I, sp.RootSum, sp.hyper, sp.meijerg, sp.nan, sp.zoo, sp.Subs, sp.exp_polar)


def by_antiderivative(f: sp.Expr, on: Stretch) -> Shown:
    """For an f that is analytic on the stretch. The value may be ±∞."""
    return _by_first(chain(_products(f, on), _proposals(f, on.x)), f, on)


def by_parts(f: sp.Expr, on: Stretch) -> Shown:
    """For an f that is u v' + u' v. Each way of reading one of its terms as u v' is tried."""
    f = on.smooth(f)
    return _by_first(_products(f, on), f, on)


def _products(f: sp.Expr, on: Stretch) -> Iterator[sp.Expr]:
    x = on.x
    points = samples(on.inside, f.free_symbols, 2)
    for term, scale in list(terms_of(f, x).items())[:6]:
        simple = [g for g in sp.Mul.make_args(term) if g.is_Pow or g == x or isinstance(g, sp.exp | sp.sin | sp.cos)]
        # These v cover the antiderivatives of a power, a wave, and g' exp(g).
        for g in [sp.S.One, *simple]:
            for v in (g, x * g, g * g.args[0] if g.is_Pow else derivative(g, x)):
                slope = factored(sp.powsimp(derivative(v, x)))
                primitive = sp.powsimp(scale * term / slope * v) if slope != 0 else sp.S.Zero
                if primitive != 0 and all(ball(derivative(primitive, x) - f, point).contains(0) for point in points):
                    yield primitive


def _by_first(primitives: Iterator[sp.Expr], f: sp.Expr, on: Stretch) -> Shown:
    for primitive in primitives:
        try:
            parts = list(on.cut_for(partial(_checked, f, primitive)))
            rises = [way * at_end(smooth, part, way) for part, smooth in parts for way in (1, -1)]
        except NeedsSign:
            raise
        except Undefined:
            raise Undefined(f"its antiderivative {written(primitive)} has no limit at an end of {on}") from None
        except Undecided:
            continue
        reason = f"{written(parts[0][1])} is an antiderivative on {parts[0][0]}"
        return Shown(added(rises, reason), reason)
    raise Undecided("no antiderivative was found")


def added(values: list[sp.Expr], reason: str) -> sp.Expr:
    infinities = set(values) & set(INFINITE)
    if len(infinities) > 1:
        raise Undefined(f"{reason}, so one part of the range gives oo and another -oo")
    return infinities.pop() if infinities else sp.Add(*values)


def _checked(f: sp.Expr, primitive: sp.Expr, on: Stretch) -> sp.Expr:
    if not on.meets(needs_of(primitive)):
        raise Undecided("the antiderivative is not real")
    primitive = on.smooth(primitive)
    if not vanishes(derivative(primitive, on.x) - f, on.inside, 2 * _SECONDS):
        raise Undecided("the antiderivative could not be checked")
    return primitive


def _proposals(f: sp.Expr, x: sp.Symbol) -> Iterator[sp.Expr]:
    for method in range(not f.is_rational_function(x), 0 if _is_hopeless(f, x) else 3):
        if (found := _proposal(f, x, method)) is not None:
            branches = sp.piecewise_fold(found).args if found.has(sp.Piecewise) else [(found, True)]
            for value, _ in branches:
                if not value.has(*_FOREIGN, *INFINITE):
                    yield value.replace(lambda g: isinstance(g, sp.log) and g.has(x), _log_of_size)


def _is_hopeless(f: sp.Expr, x: sp.Symbol) -> bool:
    """An exponential beside a function of another kind, on which SymPy would only use up its time."""
    curved = [g for g in f.atoms(sp.exp) if g.exp.diff(x).has(x)]
    others = [g for g in f.atoms(sp.Function) if g.has(x) and not isinstance(g, sp.exp | sp.erf | sp.erfc)]
    others += [
        p for p in f.atoms(sp.Pow) if p.base.is_Add and p.has(x) and not p.has(sp.exp) and not p.is_polynomial(x)
    ]
    if any(g.has(x) for g in f.atoms(sp.exp)) and any(p.base == x and not p.exp.is_Rational for p in f.atoms(sp.Pow)):
        return True
    return bool(curved and (others or any(g.exp.is_polynomial(x) and g.exp.diff(x, 3) != 0 for g in curved)))


def _log_of_size(log: sp.Expr) -> sp.Expr:
    return sp.log(sp.Abs(log.args[0], evaluate=False), evaluate=False)


@lru_cache(maxsize=256)
def _proposal(f: sp.Expr, x: sp.Symbol, method: int) -> sp.Expr | None:
    calls = (
        lambda: ratint(f, x, real=True),
        lambda: manualintegrate(f, x),
        lambda: sp.integrate(f, x, meijerg=False),
    )
    return attempt(calls[method], _SECONDS)
