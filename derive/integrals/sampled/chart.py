"""Coordinates z in which a prior is easy to walk in: of about unit width, with light tails and no atoms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import sympy as sp

from derive.integrals.draws import Columns, drawn, log_weight, quantile, shape_of
from derive.model.laws import Continuous
from derive.model.rows import names_in
from derive.model.scalars import Variable
from numeric.arithmetic import Floats
from numeric.sampling.doubles import doubles
from numeric.sampling.target import sobol

_MOST_WALLED = 5


@dataclass(frozen=True)
class _Coordinate:
    """A `score` is the normal score of the variable's quantile. It serves any law, but is slow to invert.

    A `linear` coordinate keeps a straight ridge straight. A `stretched` one sends finite ends to infinity, and so
    does a `probit`, which makes a uniform law Gaussian: in a box of many dimensions, most steps would hit a wall.
    """

    variable: Variable
    kind: Literal["linear", "stretched", "probit", "score"]
    unit: float = 1.0
    gaussian: tuple[float, float] | None = None
    """The mean and width of z, if it is Gaussian whatever the other variables are."""

    def ends(self, earlier: Columns) -> tuple[Floats | None, Floats | None]:
        part, frame = self.variable.parts[0], doubles(earlier)
        assert isinstance(part, Continuous)
        low, high = (None if end in (sp.oo, -sp.oo) else frame.value(end) for end in (part.low, part.high))
        return low, high

    def value(self, z: Floats, earlier: Columns) -> tuple[Floats, Floats | float]:
        """The variable, and ln of its derivative."""
        from scipy.special import expit, ndtr

        if self.kind == "score":
            return quantile(self.variable, ndtr(z), earlier), 0.0
        if self.kind == "linear":
            return z * self.unit, np.log(self.unit)
        low, high = self.ends(earlier)
        if low is not None and high is not None and self.kind == "probit":
            near = (high - low) * ndtr(-np.abs(z))
            return np.where(z < 0, low + near, high - near), np.log((high - low) / np.sqrt(2 * np.pi)) - z * z / 2
        if low is not None and high is not None:
            near = (high - low) * expit(-np.abs(z))
            return np.where(z < 0, low + near, high - near), np.log(near * (1 - near / (high - low)))
        if low is not None:
            return low + np.exp(z), z
        if high is not None:
            return high - np.exp(z), z
        return self.unit * np.sinh(z), np.log(self.unit * np.cosh(z))

    def place(self, values: Columns, u: Floats) -> Floats:
        """The z of a value that was drawn from the uniform u."""
        from scipy.special import ndtri

        w = values[self.variable.symbol]
        if self.kind in ("score", "linear"):
            return ndtri(u) if self.kind == "score" else w / self.unit
        low, high = self.ends(values)
        if low is not None and high is not None and self.kind == "probit":
            scores: Floats = ndtri((w - low) / (high - low))
            return scores
        if low is not None:
            return np.log(w - low) - (0 if high is None else np.log(high - w))
        return np.arcsinh(w / self.unit) if high is None else np.log(high - w)


class Chart:
    """Call it inside `np.errstate(all="ignore")`. Points are rows."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self.variables = variables
        self._needed = {name for variable in variables for name in names_in(variable.law)}
        pilot = drawn(variables, sobol(np.random.default_rng(0), 1, 2048, len(variables))[0])
        self._coordinates = [_coordinate(variable, pilot) for variable in variables]

    def drawn(self, uniforms: Floats) -> Floats:
        return self.places(drawn(self.variables, uniforms), uniforms)

    def places(self, values: Columns, uniforms: Floats) -> Floats:
        return np.stack([each.place(values, u) for each, u in zip(self._coordinates, uniforms.T, strict=True)], axis=1)

    def shrunk(self, z: Floats, truth: Columns, uniforms: Floats, factors: Floats) -> Floats:
        """Each point moved towards its row of `truth`, which `uniforms` would draw."""
        from scipy.special import ndtr

        values = {w: truth[w] + factors * (own - truth[w]) for w, own in self.values(z).items()}
        return self.places(values, uniforms + factors[:, None] * (ndtr(z) - uniforms))

    def uniforms_near(self, truth: Columns) -> Floats:
        """Those that draw the point, or one near it. Only a score has any use for them."""
        grid, found = (np.arange(4096) + 0.5) / 4096, np.full(len(self.variables), 0.5)
        for k, each in enumerate(self._coordinates):
            if each.kind == "score":
                gaps = np.abs(quantile(each.variable, grid, truth) - truth[each.variable.symbol])
                best = np.flatnonzero(gaps == gaps.min())
                found[k] = grid[best[len(best) // 2]]
        return found

    @property
    def widths(self) -> list[float]:
        return [each.unit for each in self._coordinates]

    @property
    def is_smooth(self) -> bool:
        """Whether the values alone give z, with no need of the uniforms."""
        return all(each.kind != "score" for each in self._coordinates)

    def values(self, z: Floats) -> Columns:
        return self.with_rate(z)[0]

    def with_rate(self, z: Floats) -> tuple[Columns, Floats]:
        """The values, and ln of their Jacobian if the chart is smooth."""
        values, total = dict[sp.Symbol, Floats](), np.zeros(len(z))
        for each, column in zip(self._coordinates, np.ascontiguousarray(z.T), strict=True):
            values[each.variable.symbol], rate = each.value(column, values)
            total += rate
        return values, total

    def log_density(self, z: Floats) -> Floats:
        values, total = dict[sp.Symbol, Floats](), np.zeros(len(z))
        for each, column in zip(self._coordinates, np.ascontiguousarray(z.T), strict=True):
            if each.gaussian and each.variable.symbol not in self._needed:
                mean, width = each.gaussian
                total -= ((column - mean) / width) ** 2 / 2 + np.log(np.sqrt(2 * np.pi) * width)
            elif each.kind == "score":
                # A point that is already outside the prior may give this law arguments that it cannot have.
                inside = np.isfinite(total)
                earlier = {w: np.where(inside, own, own[np.argmax(inside)]) for w, own in values.items()}
                values[each.variable.symbol] = each.value(column, earlier)[0]
                total -= (column**2 + np.log(2 * np.pi)) / 2
            else:
                values[each.variable.symbol], rate = each.value(column, values)
                total += rate + log_weight(each.variable, values)
        return np.where(np.isfinite(total), total, -np.inf)


def _coordinate(variable: Variable, pilot: Columns) -> _Coordinate:
    part, w = variable.parts[0], pilot[variable.symbol]
    low, high = np.quantile(w, [0.16, 0.84])
    unit = 2.0 ** np.round(np.log2((high - low) / 2 or np.ptp(w) or 1))
    if len(variable.parts) > 1 or not isinstance(part, Continuous):
        return _Coordinate(variable, "score", unit)
    shape = shape_of(variable.symbol, part)
    if shape and shape[0] == "uniform":
        return (
            _Coordinate(variable, "probit", unit, (0, 1))
            if len(pilot) > _MOST_WALLED
            else _Coordinate(variable, "linear", unit)
        )
    if shape and shape[0] == "normal":
        fixed = None if names_in(variable.law) else (float(shape[1]) / unit, float(shape[2]) / unit)
        return _Coordinate(variable, "linear", unit, fixed)
    stretched = _Coordinate(variable, "stretched", unit)
    # Doubles cannot tell the density at points that crowd against an end.
    crowded = any((~(np.abs(w - end) > 1e-9 * np.abs(end))).any() for end in stretched.ends(pilot) if end is not None)
    return _Coordinate(variable, "score", unit) if crowded else stretched
