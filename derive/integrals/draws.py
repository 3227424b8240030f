"""Draws in doubles from the scalar laws of a model, as a map from uniforms: one uniform for each variable.

A law's arguments may differ from row to row. Normal, uniform, gamma and beta shapes are recognised by their score and
inverted directly. Any other density is integrated in adaptive cells, and its total mass is checked.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

import numpy as np
import sympy as sp

from derive.errors import Undecided
from derive.model.laws import Atom, Continuous, Lattice
from derive.model.scalars import Variable
from numeric.arithmetic import Floats, Indices, Mask
from numeric.frames import Frame
from numeric.inert import Sum
from numeric.sampling.doubles import doubles, logs, rows_of
from numeric.sampling.inversion import Inverse, tabulated
from numeric.switches import derivative, landmarks, solutions, switches

Columns = Mapping[sp.Symbol, Floats]
"""For each variable, a value for each row, or one value for all."""

Quantile = Callable[[Indices, Floats], Floats]
"""From rows, and a uniform for each, to values."""

_MOST_TERMS, _FAR = 1 << 22, 1 << 14
_ROWS_AT_ONCE = 1024
_MASS_TOLERANCE = 1e-5


def drawn(variables: Sequence[Variable], uniforms: Floats, given: Columns | None = None) -> dict[sp.Symbol, Floats]:
    """`given`, and each variable in turn from its column of `uniforms`, whose shape is (rows, variables)."""
    values = dict(given or {})
    for variable, u in zip(variables, uniforms.T, strict=True):
        values[variable.symbol] = quantile(variable, u, values)
    return values


def quantile(variable: Variable, u: Floats, given: Columns | None = None) -> Floats:
    """The variable at each uniform. The parts of a mixture share out (0, 1) in their order."""
    y, parts = variable.symbol, variable.parts
    needed = sp.Tuple(*(f for part in parts for f in part.formulas())).free_symbols - {y}
    columns = {name: np.asarray((given or {})[name], dtype=float) for name in needed}
    size = max(map(len, columns.values()), default=1)
    frame, u = doubles(columns, size), np.clip(u, 1e-300, 1 - 2.0**-53)
    rows = np.arange(len(u)) if size > 1 else np.zeros(len(u), dtype=np.intp)
    with np.errstate(all="ignore"):
        masses, inverses = _shares(frame, variable)
        ends = np.cumsum(masses, axis=0)
        if not (np.abs(ends[-1] - 1) < _MASS_TOLERANCE).all():
            raise Undecided(f"the law of {y.name} cannot be drawn from in doubles: its mass does not come to 1")
        if len(parts) == 1:
            return np.array(inverses[0](rows, u), dtype=float)
        u = u * ends[-1, rows]
        chosen, values = (u > ends[:-1, rows]).sum(axis=0), np.empty(len(u))
        for k, inverse in enumerate(inverses):
            if len(own := np.flatnonzero(chosen == k)):
                share = 1 + (u[own] - ends[k, rows[own]]) / masses[k, rows[own]]
                values[own] = inverse(rows[own], np.clip(share, 1e-300, 1 - 2.0**-53))
    return values


def log_weight(variable: Variable, values: Columns) -> Floats:
    """ln of the mass at the variable's own column of `values`, or of the density wherever no point has mass."""
    frame = doubles(values)
    mass, density = log_weights(variable, frame)
    return np.where(mass > -np.inf, mass, density)


def log_weights(variable: Variable, frame: Frame) -> tuple[Floats, Floats]:
    """ln of the mass and ln of the density, at the variable's values in a frame of doubles."""
    y = frame.values(variable.symbol)
    mass = density = np.full(frame.size, -np.inf)

    def plus(total: Floats, inside: Mask, log: Floats) -> Floats:
        own = np.where(inside & ~np.isnan(log), log, -np.inf)
        return own if np.isneginf(total).all() else np.logaddexp(total, own)

    with np.errstate(all="ignore"):
        for part in variable.parts:
            if isinstance(part, Atom):
                mass = plus(mass, np.abs(y - frame.value(part.value)) <= 1e-13 * np.abs(y), logs(frame, part.weight))
                continue
            low, high = frame.value(part.low), frame.value(part.high)
            if isinstance(part, Continuous):
                density = plus(density, (low <= y) & (y <= high), logs(frame, part.weight))
                continue
            place = (y - frame.value(part.shift)) / frame.value(part.scale)
            k = np.rint(place)
            at_k = frame.child({variable.symbol: k}, np.arange(frame.size), frame.nats)
            mass = plus(mass, (np.abs(place - k) < 1e-9) & (low <= k) & (k <= high), logs(at_k, part.weight))
    return mass, density


def _shares(frame: Frame, variable: Variable) -> tuple[Floats, list[Quantile]]:
    """The mass of each part in each row, and the part's own quantile function."""
    y, parts = variable.symbol, variable.parts
    masses, inverses = np.zeros((len(parts), frame.size)), list[Quantile]()
    lattices = [k for k, part in enumerate(parts) if isinstance(part, Lattice)]
    for k, part in enumerate(parts):
        if isinstance(part, Atom):
            masses[k] = frame.values(part.weight)
            inverses.append(_constant(frame.values(part.value)))
        elif isinstance(part, Continuous):
            masses[k], inverse = _named(frame, y, part, len(parts) == 1) or _any_density(frame, y, part)
            inverses.append(inverse)
        else:
            if k != lattices[-1]:
                masses[k] = frame.values(Sum(part.weight, (y, part.low, part.high)))
            inverses.append(_counted(frame, y, part, masses[k]))
    if lattices:
        masses[lattices[-1]] = np.maximum(1 - masses.sum(axis=0), 0)
    return masses, inverses


def _constant(values: Floats) -> Quantile:
    return lambda rows, _: values[rows]


@lru_cache(maxsize=512)
def shape_of(y: sp.Symbol, part: Continuous) -> tuple[str, sp.Expr, sp.Expr] | None:
    """The family whose score, d ln p/dy, this density has, and its two arguments."""
    low, high, kernel = part.low, part.high, part.weight.as_independent(y, as_Add=False)[1]
    if not kernel.has(y):
        return "uniform", low, high
    if any(not isinstance(f, sp.exp) and f.has(y) for f in kernel.atoms(sp.Function)) or (low + high).has(sp.Piecewise):
        return None
    powers = (factor.as_base_exp() for factor in sp.Mul.make_args(kernel))
    score = sp.Add(*(derivative(e, y) * sp.log(b) + e * derivative(b, y) / b for b, e in powers))
    if (low, high) == (-sp.oo, sp.oo):
        bend = derivative(score, y)
        return None if bend.has(y) else ("normal", -score.xreplace({y: sp.S.Zero}) / bend, 1 / sp.sqrt(-bend))
    if low == -sp.oo or sp.count_ops(score) > 60 or not score.is_rational_function(y):
        return None
    line = sp.cancel(score * (y - low) * (1 if high == sp.oo else high - y))
    if line.diff(y).has(y):
        return None
    if high == sp.oo:
        return ("gamma", 1 + line.xreplace({y: low}), -1 / line.diff(y)) if line.has(y) else None
    return "beta", 1 + line.xreplace({y: low}) / (high - low), 1 - line.xreplace({y: high}) / (high - low)


def _named(frame: Frame, y: sp.Symbol, part: Continuous, alone: bool) -> tuple[Floats, Quantile] | None:
    from scipy import special

    if (shape := shape_of(y, part)) is None:
        return None
    family, (a, b, low, high) = shape[0], map(frame.values, (*shape[1:], part.low, part.high))
    if family in ("gamma", "beta") and not ((a > 0) & (b > 0)).all():
        return None

    def inverse(rows: Indices, u: Floats) -> Floats:
        p, q, start = a[rows], b[rows], low[rows]
        values: Floats
        if family == "normal":
            values = p + q * special.ndtri(u)
        elif family == "gamma":
            values = start + q * (-np.log1p(-u) if (p == 1).all() else special.gammaincinv(p, u))
        else:
            values = start + (high[rows] - start) * (u if family == "uniform" else special.betaincinv(p, q, u))
        return values

    if alone:
        return np.ones(frame.size), inverse
    # The part's mass is the ratio of its density to the family's, at any point.
    if family == "normal":
        point, log = a, -np.log(np.sqrt(2 * np.pi) * b)
    elif family == "gamma":
        point, log = low + a * b, (a - 1) * np.log(a) - a - special.gammaln(a) - np.log(b)
    else:
        point = (low + high) / 2
        log = -np.log(high - low) + (0 if family == "uniform" else (2 - a - b) * np.log(2) - special.betaln(a, b))
    return np.exp(logs(frame.child({y: point}, np.arange(frame.size), frame.nats), part.weight) - log), inverse


@lru_cache(maxsize=256)
def _fixed_table(y: sp.Symbol, part: Continuous) -> Inverse:
    return tabulated(doubles({}), y, part.weight, part.low, part.high)


def _any_density(frame: Frame, y: sp.Symbol, part: Continuous) -> tuple[Floats, Quantile]:
    def table(rows: Indices) -> Inverse:
        return tabulated(rows_of(frame, rows), y, part.weight, part.low, part.high)

    if frame.size == 1:
        one = table(np.arange(1)) if sp.Tuple(*part.formulas()).free_symbols - {y} else _fixed_table(y, part)
        return one.masses, one.quantile
    if (moved := _location_and_scale(frame, y, part)) is not None:
        (shift, scale), first = moved, table(np.arange(1))
        return first.masses.repeat(
            frame.size
        ), lambda rows, u: shift[rows] + scale[rows] / scale[0] * (first.quantile(0 * rows, u) - shift[0])
    # Tables are built twice, for the masses and for the values, rather than all kept in memory.
    pieces = np.array_split(np.arange(frame.size), -(-frame.size // _ROWS_AT_ONCE))

    def inverse(rows: Indices, u: Floats) -> Floats:
        chunks = np.array_split(np.arange(len(rows)), -(-len(rows) // _ROWS_AT_ONCE))
        return np.concatenate([table(rows[chunk]).quantile(np.arange(len(chunk)), u[chunk]) for chunk in chunks])

    return np.concatenate([table(piece).masses for piece in pieces]), inverse


@lru_cache(maxsize=256)
def _placings(y: sp.Symbol, part: Continuous) -> list[tuple[sp.Expr, sp.Expr]]:
    marks = (mark for mark in switches(part.weight) + landmarks(part.weight) if mark.has(y))
    centres = [root for mark in marks for root in solutions(mark, y) or ()][:3]
    shifts = [part.low] if part.low != -sp.oo else [part.high] if part.high != sp.oo else centres
    return [(s, c) for s in shifts for c in (sp.S.One, part.high - part.low, 1 / part.weight.xreplace({y: s}))]


def _location_and_scale(frame: Frame, y: sp.Symbol, part: Continuous) -> tuple[Floats, Floats] | None:
    """A shift and a scale for each row, if they make the law the same in all rows."""
    everything = np.arange(frame.size)
    for shift, scale in (map(frame.values, placing) for placing in _placings(y, part)):
        ends = [(frame.values(end) - shift) / scale for end in (part.low, part.high)]
        low, high = (np.clip(end[0], -3, 3) for end in ends)
        places = low + (high - low) * np.array([0.013, 0.21, 0.43, 0.58, 0.87])
        heights = (logs(frame.child({y: shift + scale * t}, everything, frame.nats), part.weight) for t in places)
        if (np.isfinite(scale) & (scale > 0)).all() and all(np.allclose(end, end[0], 0, 1e-9) for end in ends):
            table = np.array([height + np.log(scale) for height in heights])
            if np.isfinite(table).all() and np.allclose(table, table[:, :1], 1e-9, 1e-9):
                return shift, scale
    return None


def _is_fixed_power(y: sp.Symbol, part: Lattice) -> bool:
    """Whether it is one law with an endless tail, whose formula has no factorial, exponential or branch."""
    plain = all(isinstance(f, sp.log) or not f.has(y) for f in part.weight.atoms(sp.Function))
    plain = plain and not any(f.exp.has(y) for f in part.weight.atoms(sp.Pow))
    return bool(plain and part.high == sp.oo and part.low.is_Integer and part.weight.free_symbols == {y})


def _counted(frame: Frame, y: sp.Symbol, part: Lattice, masses: Floats) -> Quantile:
    """Masses are added up from the finite end, or outwards from 0, until they pass the uniform."""

    def place(start: Floats, steps: Floats) -> Floats:
        if part.low != -sp.oo or part.high != sp.oo:
            return start + steps if part.low != -sp.oo else start - steps
        return start + np.where(steps % 2 == 1, (steps + 1) / 2, -steps / 2)

    def inverse(rows: Indices, u: Floats) -> Floats:
        start = frame.values(next((end for end in (part.low, part.high) if abs(end) != sp.oo), sp.S.Zero))
        last = frame.values(part.high - part.low)
        left, steps, live, done = u * masses[rows] * (1 - 1e-11), np.zeros(len(u)), np.arange(len(u)), 0
        while len(live):
            if done == _FAR and _is_fixed_power(y, part):
                # A faint tail that is as smooth as a power is drawn from as a density, and rounded.
                tail = _fixed_table(y, Continuous(part.weight, part.low + done - sp.S.Half, sp.oo))
                beyond = masses[0] * (1 - u[live])
                if tail.masses[0] < 1e-3 and abs((beyond[0] + left[live[0]]) / tail.masses[0] - 1) < 1e-3:
                    shares = np.clip(1 - beyond / tail.masses[0], 1e-300, 1 - 2.0**-53)
                    steps[live] = np.maximum(np.rint(tail.quantile(0 * live, shares)) - start[0], done)
                    break
            if done > _MOST_TERMS:
                raise Undecided(f"the law of {y.name} reaches too far to be drawn from")
            own, back = np.unique(rows[live], return_inverse=True)
            block = done + np.arange(min(max(done, 8), max(8, (1 << 20) // len(own))), dtype=float)
            each = own.repeat(len(block))
            child = frame.child({y: place(start[own, None], block).ravel()}, each, frame.nats[each])
            terms = np.nan_to_num(np.exp(logs(child, part.weight))).reshape(len(own), -1)
            sums = np.cumsum(np.where(block >= last[own, None], 2, terms), axis=1).clip(max=2)
            found = np.searchsorted((sums + 4 * np.arange(len(own))[:, None]).ravel(), left[live] + 4 * back)
            steps[live] = done + found - back * len(block)
            left[live] -= sums[back, -1]
            done += len(block)
            live = live[steps[live] >= done]
        values: Floats = frame.values(part.shift)[rows] + frame.values(part.scale)[rows] * place(start[rows], steps)
        return values

    return inverse
