"""What each figure shows, as plain numbers. A figure with too few points is not made, and says why."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import sympy as sp

from derive.errors import Undecided
from derive.language.latex import latex
from derive.results import Bounds, Dimension

_FEWEST_POINTS = 3
_SAMPLED = " Bars on sampled values reach four standard errors."


@dataclass(frozen=True)
class Curve:
    """A `guide` is a line from the derivation, and any other curve is computed without it."""

    label: str
    x: tuple[float, ...]
    y: tuple[float, ...]
    error: tuple[float, ...] = ()
    guide: bool = False
    sampled: bool = False


@dataclass(frozen=True)
class Plot:
    """On an axis that is in `decades`, the numbers are logarithms to base 10, so that 1e-5000 can be drawn."""

    name: str
    x_label: str
    y_label: str
    curves: tuple[Curve, ...]
    caption: str
    decades: bool = False


@dataclass(frozen=True)
class Rays:
    """log₁₀ Δ against log₁₀ of the distance from `origin`, along each of some coordinates."""

    origin: dict[sp.Symbol, sp.Expr]
    curves: dict[sp.Symbol, tuple[tuple[float, float], ...]]


def _log(m: sp.Expr) -> float:
    return math.log(m.p) - math.log(m.q)


def _curve(table: Bounds, quantity: str, label: str, factor: float = 1) -> Curve:
    """Against ln m."""
    cells = sorted(((_log(row.m), n) for row in table.rows if (n := getattr(row, quantity))), key=lambda cell: cell[0])
    values, errors = (tuple(factor * float(getattr(n, part)) for _, n in cells) for part in ("value", "error"))
    return Curve(label, tuple(x for x, _ in cells), values, errors, sampled=any(n.kind == "sampled" for _, n in cells))


def _main(table: Bounds, quantity: str, label: str) -> Curve:
    curve = _curve(table, quantity, label)
    if len(curve.x) < _FEWEST_POINTS:
        notes = (row.notes[quantity] for row in table.rows if not getattr(row, quantity) and quantity in row.notes)
        raise Undecided(next(notes, "too few values were computed"))
    return curve


def _plot(name: str, labels: tuple[str, str], curves: list[Curve], caption: str, decades: bool = False) -> Plot:
    shown = tuple(curve for curve in curves if curve.x)
    return Plot(name, *labels, shown, caption + _SAMPLED * any(curve.sampled for curve in shown), decades)


def _d(result: Dimension) -> tuple[float, str] | None:
    if result.d is None:
        return None
    sign = {"bound": r"\leq", "estimated": r"\approx"}.get(result.status, "=")
    return float(result.d), f"d {sign} {result.d}" if result.d.is_Rational else rf"d \approx {float(result.d):.4g}"


def bounds(table: Bounds, information: Bounds) -> Plot:
    curves = [_curve(table, "upper", "upper bound"), _curve(information, "information", "$I_m$")]
    lower = _main(table, "lower", "lower bound $F(m)$" if any(curve.x for curve in curves) else "$F(m)$")
    what = "both bounds" if curves[0].x else "the free energy $F(m)$"
    caption = what + " and the information $I_m$" * bool(curves[1].x) + r" against $\ln m$."
    return _plot("bounds", (r"$\ln\,m$", "nats"), [*curves, lower], caption)


def slope(table: Bounds, result: Dimension) -> Plot:
    curves, caption = [_main(table, "slope", "slope of $F$")], r"the slope of $F$ in $\ln m$, whose limit is $d$."
    if d := _d(result):
        curves.append(Curve(f"${d[1]}$", (curves[0].x[0], curves[0].x[-1]), (d[0], d[0]), guide=True))
    return _plot("slope", (r"$\ln\,m$", r"$\mathrm{d}F/\mathrm{d}\,\ln\,m$"), curves, caption)


def _guide(label: str, beside: Curve, power: float) -> Curve:
    """A straight line of this slope, a little above the curve at its smallest x."""
    (x, y), far = min(zip(beside.x, beside.y, strict=True)), max(beside.x)
    lift, reach = 0.07 * (max(beside.y) - min(beside.y)) or 0.1, 0.75 * (far - x)
    return Curve(label, (x, x + reach), (y + lift, y + lift + power * reach), guide=True)


def distance(rays: Rays, result: Dimension, names: Callable[[str], str]) -> Plot:
    curves = [
        Curve(f"along ${names(w.name)}$", tuple(x for x, _ in points), tuple(y for _, y in points))
        for w, points in rays.curves.items()
        if len(points) >= _FEWEST_POINTS
    ]
    if not curves:
        raise Undecided("Δ is zero or was not computed along every coordinate")
    guides = []
    for gamma in dict.fromkeys(gamma for gamma in result.gamma or () if gamma.is_number):
        nearest = min(curves, key=lambda c: abs(_end_slope(c) - float(gamma)))
        shown = f"= {gamma}" if gamma.is_Rational else rf"\approx {float(gamma):.4g}"
        guides.append(_guide(rf"slope $\gamma {shown}$", nearest, float(gamma)))
    origin = ", ".join(f"${names(w.name)} = {latex(x)}$" for w, x in rays.origin.items())
    caption = r"$\Delta$ against the distance from the true parameter" + f", here {origin}" * (len(rays.origin) <= 6)
    caption += ". The straight guide has the derived slope." * (len(guides) == 1) or "."
    return _plot("distance", ("distance from $w^*$", r"$\Delta$"), curves + guides, caption, decades=True)


def _end_slope(curve: Curve) -> float:
    (x0, y0), (x1, y1) = sorted(zip(curve.x, curve.y, strict=True))[:2]
    return (y1 - y0) / (x1 - x0)


def volume(table: Bounds, result: Dimension, averaged: bool) -> Plot:
    found, ten = _main(table, "log_volume", r"$V_\varepsilon$"), math.log(10)
    x, y, error = ([sign * v / ten for v in part] for sign, part in ((-1, found.x), (1, found.y), (1, found.error)))
    curves = [replace(found, x=tuple(x), y=tuple(y), error=tuple(error))]
    if d := _d(result):
        curves.append(_guide(f"slope ${d[1]}$", curves[0], d[0]))
    caption = r"the prior volume $V_\varepsilon$ of the set $\Delta \le \varepsilon$"
    caption += ", as a geometric mean over $w^*$." if averaged else "."
    return _plot("volume", (r"$\varepsilon$", r"$V_\varepsilon$"), curves, caption, decades=True)


def _in_decades(curve: Curve) -> Curve:
    """Without the values that their errors do not set apart from zero. A bar has the length of its longer half."""
    kept = [(x, y, e) for x, y, e in zip(curve.x, curve.y, curve.error, strict=True) if y > 1.25 * e]
    x, y = tuple(x / math.log(10) for x, *_ in kept), tuple(math.log10(y) for _, y, _ in kept)
    return replace(curve, x=x, y=y, error=tuple(-math.log10(1 - e / y) for _, y, e in kept))


def gibbs(table: Bounds) -> Plot:
    error = _in_decades(_main(table, "gibbs", r"$\varepsilon_m$"))
    if len(error.x) < _FEWEST_POINTS:
        raise Undecided("too few values of the Gibbs error can be told from zero, as log axes need")
    binary = any("2 ln 2" in row.notes.get("gibbs_bound", "") for row in table.rows)
    sharp = r"\Delta I_{m+1}/(2 \ln 2)" if binary else r"1 - \exp(-\Delta I_{m+1})"
    bound = [_curve(table, "gain", r"$2 \Delta I_m$", 2), _curve(table, "gibbs_bound", f"${sharp}$")]
    replica = _curve(table, "gibbs_replica", r"replica, $N \to \infty$")
    curves = [_in_decades(bound[0]), error, _in_decades(bound[1]), replace(_in_decades(replica), guide=True)]
    caption = r"the Gibbs error $\varepsilon_m$ of~\cite[Eq.~(12)]{opper1995bounds}"
    caption += (".", ", and an upper bound on it.", ", and upper bounds on it.")[sum(bool(c.x) for c in curves[:3:2])]
    caption += r" The replica curve is the limit $N \to \infty$ at $\alpha = m/N$, and is no bound." * bool(replica.x)
    return _plot("gibbs", ("$m$", "Gibbs error"), curves, caption, decades=True)
