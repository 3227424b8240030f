"""Integrals in closed form: cut the range where the integrand is not analytic, then treat each stretch on its own.

An integral is improper in Riemann's sense at each cut and at each end, and has a value only if every part has one.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import sympy as sp
from sympy.simplify.fu import TR8

from derive.algebra.kernels import NoKernel, terms_of
from derive.algebra.patience import in_time
from derive.checker.calculus.antiderivatives import added, by_antiderivative
from derive.checker.calculus.cases import NeedsSign, first_of, known_sign, require, sign_if_known
from derive.checker.calculus.ends import tail_at
from derive.checker.calculus.finite_parts import by_finite_parts
from derive.checker.calculus.inner import INFINITE, ends_of, opened
from derive.checker.calculus.kernels import KERNELS, LINE
from derive.checker.calculus.shapes import read, spread
from derive.checker.calculus.stretches import Stretch
from derive.checker.calculus.substitutions import Move, moves
from derive.checker.conditions import needs_of
from derive.checker.facts import Facts
from derive.checker.identities import vanishes
from derive.checker.terms import Integral, Shown, written
from derive.errors import Undecided

_MOST_MOVES, _SECONDS = 3, 3.0
Pieces = list[tuple[Stretch, sp.Expr]]
Found = tuple[sp.Expr, list[str]]


def stretch_of(operator: Integral, facts: Facts) -> tuple[int, Stretch]:
    """The sign of high - low, and the range with its ends in order."""
    low, high = ends_of(operator, facts)
    way = 0 if low == high else known_sign(high - low if {low, high}.isdisjoint(INFINITE) else _gap(low, high), facts)
    low, high = (high, low) if way < 0 else (low, high)
    return way, Stretch(operator.variable, low, high, facts)


def pieces_of(operator: Integral, facts: Facts) -> tuple[int, Pieces]:
    """The sign of high - low, and the stretches between them, each with the analytic integrand there."""
    way, on = stretch_of(operator, facts)
    return way, on.pieces(*opened(operator.body, operator.needs, on.inside)) if way else []


def _gap(low: sp.Expr, high: sp.Expr) -> sp.Expr:
    return high if high in INFINITE else -low


def integral(operator: Integral, facts: Facts) -> Shown:
    way, pieces = pieces_of(operator, facts)
    if not pieces:
        return Shown(sp.S.Zero, "the ends of the integral coincide")
    try:
        parts = [_over(f, on) for on, f in pieces]
    except NeedsSign:
        raise
    except (NoKernel, Undecided):
        found = None
        # Its cases are not worth working through, as in one of them it is likely to converge.
        with suppress(Undecided):
            found = divergence(pieces)
        if found is None:
            raise Undecided(f"no closed form of {written(operator)} was found") from None
        return Shown(way * found.value, found.reason)
    value = way * added([part.value for part in parts], "; ".join(dict.fromkeys(part.reason for part in parts)))
    reasons = list(dict.fromkeys(part.reason for part in parts))[:2]
    cuts = [written(on.low) for on, _ in pieces[1:]]
    where = f"cut at {', '.join(cuts[:4])}{' and so on' * (len(cuts) > 4)}, " if cuts else ""
    return Shown(value, f"{where}the integral is {written(value)}: {', and '.join(reasons)}")


def divergence(pieces: Pieces) -> Shown | None:
    """±∞ if the integral is shown to diverge, and None if it converges absolutely."""
    values, reason = [], ""
    for on, f in pieces:
        for way in (-1, 1):
            if sign := tail_at(f, on, way):
                values.append(sign * sp.oo)
                reason = f"the integral diverges at {written(on.ends[way > 0])}, by comparison with a power"
    return Shown(added(values, reason), reason) if values else None


def _over(f: sp.Expr, on: Stretch) -> Shown:
    if f == 0:
        return Shown(f, "the integrand is 0")
    return first_of(partial(way, f, on) for way in (_classical, _by_symmetry, by_antiderivative))


def _classical(f: sp.Expr, on: Stretch) -> Shown:
    """By classical integrals, after as few changes of variable as will do."""
    ways = (partial(_sum, [f], on, depth) for depth in range(_MOST_MOVES + 1))
    value, names = in_time(lambda: first_of(ways), _SECONDS)
    require(needs_of(value), on.facts)
    if value.has(*INFINITE):
        raise NoKernel
    return Shown(value, f"it follows from {' and '.join(dict.fromkeys(names))}")


def _by_symmetry(f: sp.Expr, on: Stretch) -> Shown:
    """If f(x) + f(low + high - x) is constant."""
    if (finite := set(on.ends).isdisjoint(INFINITE)) or on.ends == LINE:
        middle = f.xreplace({on.x: on.point})
        mirrored = f.xreplace({on.x: 2 * on.point - on.x})
        if (
            (finite or middle == 0)
            and vanishes(f + mirrored - 2 * middle, on.inside, 1.0)
            and not divergence([(on, f)])
        ):
            reason = f"it converges, and the integrand is antisymmetric about {written(on.point)}"
            return Shown(middle * (on.high - on.low) if finite else middle, reason)
    raise NoKernel


def _sum(parts: list[sp.Expr], on: Stretch, depth: int) -> Found:
    """Each part converges, and so the sum does."""
    on, parts = _upright(on, parts)
    found = [first_of(_ways(spread(on.smooth(part), on), on, depth)) for part in parts]
    return sp.Add(*(value for value, _ in found)), [name for _, names in found for name in names]


def _ways(f: sp.Expr, on: Stretch, depth: int) -> Iterator[Callable[[], Found]]:
    yield partial(_by_kernel, f, on)
    try:
        terms = terms_of(linear_in_waves(f, on.x), on.x)
    except NoKernel:
        terms = {}
    if len(terms) > 1 or (terms and f.has(sp.sin, sp.cos)):
        yield partial(_termwise, terms, on, depth)
    if len(terms) > 1:
        yield partial(_regularised, terms, on)
    if len(terms) <= 1 or depth > 1 or (depth and not f.is_Add):
        yield partial(_moved, f, on, depth)


def _termwise(terms: dict[sp.Expr, sp.Expr], on: Stretch, depth: int) -> Found:
    total, names = sp.S.Zero, list[str]()
    for term, scale in terms.items():
        value, more = first_of((partial(_by_kernel, term, on), partial(_moved, term, on, depth)))
        total, names = total + scale * value, names + more
    return total, names


def _regularised(terms: dict[sp.Expr, sp.Expr], on: Stretch) -> Found:
    value, name = by_finite_parts(terms, on)
    return value, [name]


def _by_kernel(f: sp.Expr, on: Stretch) -> Found:
    shape = read(f, on.x)
    value, name = first_of(partial(kernel, shape, on) for kernel in KERNELS)
    return shape.scale * value, [name]


def _moved(f: sp.Expr, on: Stretch, depth: int) -> Found:
    def after(move: Move) -> Found:
        value, names = _sum(move.parts, move.on, depth - 1)
        return value, [move.name, *names]

    return first_of(partial(after, move) for move in (moves(f, on) if depth else ()))


def _upright(on: Stretch, parts: list[sp.Expr]) -> tuple[Stretch, list[sp.Expr]]:
    """In a positive variable, if the stretch lies on one side of 0."""
    for way, end in ((1, on.low), (-1, -on.high)):
        if not on.x.is_positive and sign_if_known(end, on.facts) in (0, 1):
            t = sp.Dummy(on.x.name, positive=True)
            ends = [way * end for end in on.ends][::way]
            return Stretch(t, ends[0], ends[1], on.facts), [part.xreplace({on.x: way * t}) for part in parts]
    return on, parts


def linear_in_waves(f: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """With products of sines and cosines as sums."""
    if not f.has(sp.sin, sp.cos):
        return f
    total = sp.S.Zero
    for term, scale in terms_of(f, x).items():
        powers = (factor.as_base_exp() for factor in sp.Mul.make_args(term))
        waves = sp.Mul(*(b**n for b, n in powers if isinstance(b, sp.sin | sp.cos) and n.is_Integer and 0 < n <= 12))
        linear, before = waves, None
        while linear != before:
            linear, before = sp.expand_mul(TR8(linear)), linear
        total += scale * (term / waves) * linear
    return total
