"""The sum or integral over a sufficient statistic, on panels that are laid out from those of the prior.

The statistic's law has a layer at each edge or atom of the prior. From each such anchor an arm runs either way, in a
coordinate that is even within the layer and logarithmic beyond it.
"""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from derive.integrals.information.channel import Channel
from derive.integrals.information.charted import has_valley
from derive.integrals.information.mesh import Span, from_both_ends, halves, integral
from derive.integrals.information.posteriors import Atoms, Line
from numeric.arithmetic import Floats, Numbers
from numeric.effort import OutOfReach

Integrand = Callable[[Numbers, Numbers], Numbers]
"""Of statistics and the measure of each."""

_BATCH = 64


def over_statistic(channel: Channel, lines: list[Line], f: Integrand) -> Numbers:
    marks = [_marks(line) for line in lines]
    every = np.sort(np.concatenate(marks))
    ends = [_beyond(channel, every[[at]], side) for at, side in ((0, -1), (-1, 1))]
    if not channel.is_count:
        return _integrated(channel, lines, marks, f, ends, [])
    numbers, nats = channel.work.numbers, channel.work.nats + 3
    last = int(channel.m * channel.count) if channel.kind == "binomial" else None
    # A smooth window hands the middle of a long sum to an integral. By Poisson's formula they agree to exp(−π²σ²).
    sigma = math.ceil(math.sqrt(nats) / 2)
    half, head = math.ceil(sigma * math.sqrt(nats)), _head(channel, lines, marks)
    low, high = numbers.floats(channel.statistic(np.array(ends))[0])
    if (top := min(high, float(min(last or 1e300, 1e300)))) - low < (3 if last else 2) * (
        head + 2 * half
    ) and top < 1e15:
        return _added(channel, f, numbers.numbers(np.arange(math.floor(low), math.ceil(top) + 1.0)))
    if last is not None and last <= 2 * (head + 2 * half):
        return _added(channel, f, numbers.numbers(np.arange(last + 1.0)))

    def window(k: Numbers) -> Numbers:
        shares: Numbers = numbers.apply("erfc", np.maximum((head + half - k) / sigma, numbers.constant(-99))) / 2
        return shares

    def middle(k: Numbers, measure: Numbers) -> Numbers:
        return f(k, measure * window(k) * (window(numbers.centres(channel.n - k)) if last else 1))

    k = numbers.numbers(np.arange(head + 2 * half + 1.0))
    total = _added(channel, f, k, 1 - window(k))
    start = numbers.constant(head)
    limits = [numbers.centres(numbers.apply("log", start / (channel.n - start) if last else start))[0]]
    if last:
        total = total + _added(channel, f, numbers.centres(channel.n - k), 1 - window(k))
        limits.append(-limits[0])
    ends = [max(ends[0], limits[0]), min(ends[1], limits[1]) if last else ends[1]]
    anchors = [x for x in limits if ends[0] <= x <= ends[1]]
    return total + _integrated(channel, lines, marks, middle, ends, anchors) if ends[0] < ends[1] else total


def _marks(line: Line) -> Numbers:
    """The x of each atom, or of the two ends of each panel."""
    if isinstance(line, Atoms):
        return line.channel.place(line.points)
    return np.concatenate([line.channel.place(line.ends(span)) for span in line.masses])


def _beyond(channel: Channel, x: Numbers, side: int) -> Any:
    """An x on that side, past which the θ that suits this one hardly ever leads."""
    numbers = channel.work.numbers
    fit = channel.rows(channel.statistic(x)[0]).fit
    step = np.minimum(channel.spread(x), numbers.constant(1)) if channel.is_count else channel.spread(x)
    for k in range(200):
        far = numbers.centres(x + side * step * numbers.constant(1.3**k))
        s, rate = channel.statistic(far)
        is_last = channel.is_count and rate[0] < 0.1 and (side < 0 or (channel.kind == "binomial" and far[0] > 0))
        if is_last or channel.rough_roots(channel.rows(s), fit)[0, 0] ** 2 > 2 * channel.work.nats + 6:
            return far[0]
    raise OutOfReach("a tail of the statistic is too heavy")


def _is_lumpy(lines: list[Line]) -> bool:
    """Where one lump of the prior takes over from another, the logarithm of the evidence has a kink."""
    return len(lines) > 1 or isinstance(lines[0], Atoms) or has_valley(lines[0].masses)


def _head(channel: Channel, lines: list[Line], marks: list[Numbers]) -> int:
    """The counts that are too few for a sum to be an integral, as in `Statistic`."""
    nats = channel.work.nats
    head = nats**2 / 20
    if _is_lumpy(lines):
        s = channel.statistic(np.concatenate([_features(line, own) for line, own in zip(lines, marks, strict=True)]))[0]
        k = channel.work.numbers.floats(np.append(s, channel.n - s) if channel.kind == "binomial" else s).clip(min=0)
        head = np.max(k + np.sqrt(2 * k * nats), initial=head, where=k < 2 * (nats / 6.9) ** 3)
    return math.ceil(head)


def _added(channel: Channel, f: Integrand, k: Numbers, shares: Numbers | None = None) -> Numbers:
    shares = 0 * k + 1 if shares is None else shares
    batches = (f(k[i : i + _BATCH], shares[i : i + _BATCH]).sum(axis=1) for i in range(0, len(k), _BATCH))
    return sum(batches, channel.work.numbers.constant(0))


def _edges(line: Line, marks: Numbers) -> Numbers:
    """The atoms, or those ends of a density at which θ comes to rest."""
    if isinstance(line, Atoms):
        return marks
    ends, spans = marks[[0, -1]], np.abs(marks[[1, -2]] - marks[[0, -1]])
    edges: Numbers = ends[1000 * spans <= abs(marks[-1] - marks[0])]
    return edges


def _bulk(line: Line, marks: Numbers) -> Numbers:
    """The ends of the heaviest panel."""
    at = 2 * int(np.argmax(list(line.masses.values())))
    return marks[at : at + 2]


def _features(line: Line, marks: Numbers) -> Numbers:
    return marks if isinstance(line, Atoms) else np.append(_edges(line, marks), _bulk(line, marks))


def _integrated(
    channel: Channel, lines: list[Line], marks: list[Numbers], f: Integrand, ends: list[Any], anchors: list[Any]
) -> Numbers:
    numbers = channel.work.numbers
    low, high = ends

    def spread(x: Any) -> Any:
        return channel.spread(np.array([x]))[0]

    scaled = [(x, 2 * spread(x)) for x in anchors]
    for line, own in zip(lines, marks, strict=True):
        edges = [(x, 2 * spread(x)) for x in _edges(line, own) if low < x < high]
        if not edges and not isinstance(line, Atoms):
            first, last = _bulk(line, own)
            x = min(max(first, low), high)
            edges = [(x, max(2 * spread(x), min(abs(last - first), abs(own[-1] - own[0]) / 8)))]
        scaled += edges
    kept: list[tuple[Any, Any]] = []
    for x, scale in sorted(scaled or [(low, spread(low))], key=lambda anchor: anchor[0]):
        if kept and x - kept[-1][0] < 3 * min(scale, kept[-1][1]):
            kept[-1] = kept[-1][0], min(scale, kept[-1][1])
        else:
            kept.append((x, scale))
    cuts = [low, *((a + b) / 2 for (a, _), (b, _) in pairwise(kept)), high]
    guides = np.concatenate(
        [own for line, own in zip(lines, marks, strict=True) if not isinstance(line, Atoms)] or [np.zeros(0)]
    )
    total = numbers.constant(0)
    for (x, scale), around in zip(kept, pairwise(cuts), strict=True):
        for end in around:
            if (length := numbers.centres(np.array([end - x])))[0] != 0:
                total = total + _along_arm(channel, f, x, length, scale, guides, _is_lumpy(lines))
    return total


def _along_arm(
    channel: Channel, f: Integrand, anchor: Any, length: Numbers, scale: Any, guides: Numbers, kinked: bool
) -> Numbers:
    """x = anchor + unit × sinh u, where the unit is about the scale and makes the arm end at a double."""
    numbers = channel.work.numbers
    last = float(numbers.floats(numbers.apply("asinh", np.abs(length) / scale))[0])
    unit = length / numbers.apply("sinh", numbers.constant(last))

    def along(u: Numbers) -> Numbers:
        s, rate = channel.statistic(numbers.centres(anchor + unit * numbers.apply("sinh", u)))
        return f(s, rate * np.abs(unit) * numbers.apply("cosh", u))

    marks = np.unique(numbers.floats(numbers.apply("asinh", (guides - anchor) / unit))) if len(guides) else np.zeros(0)
    fine = float(numbers.floats(8 * channel.spread(np.array([anchor])) / np.abs(unit))[0])
    return integral(
        channel.work, along, (each for span in from_both_ends(last) for each in _guided(span, marks, fine)), kinked
    )


def _guided(span: Span, marks: Floats, fine: float) -> Iterator[Span]:
    """Halved until it holds few of the prior's panels, or is only a few of the statistic's widths long."""
    low, high = span
    if ((marks > low) & (marks < high)).sum() <= 3 or (high < 700 and math.sinh(high) - math.sinh(low) < fine):
        yield span
    else:
        for half in halves(span):
            yield from _guided(half, marks, fine)
