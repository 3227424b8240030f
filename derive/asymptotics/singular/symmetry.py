"""Permutations of the coordinates that leave a chart as it is. Colours propose one, and substitution confirms it."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from derive.asymptotics.singular.charts import Chart, renamed
from derive.asymptotics.singular.polynomials import Polynomial

Colours = dict[int, int]
_MOST_MONOMIALS = 600


def are_alike(chart: Chart, centre: list[int], x: int, y: int) -> bool:
    """Whether some such permutation takes x to y, and the centre to itself."""
    groups = [[(f, hash(power)) for f, power in term] for term in chart.terms]
    groups += [[(f, hash((1, power))) for f, power in chart.weight], *([(f, 2) for f in w[1]] for w in chart.walls)]
    groups += [[(f, hash((3, 0)))] for f in chart.units] + [[(f, hash((4, 0)))] for f in chart.equations]
    if sum(f.size[0] for group in groups for f, _ in group) > _MOST_MONOMIALS:
        return False
    start = x, y
    used = sorted({i for group in groups for f, _ in group for i in f.variables})
    first = second = {i: 2 * (i in centre) + (i in chart.zero) for i in used}
    while True:
        first, second = (_refined(groups, each | {i: hash((each[i], 1))}) for each, i in ((first, x), (second, y)))
        if (counts := Counter(first.values())) != Counter(second.values()):
            return False
        if (tied := next((i for i in used if counts[first[i]] > 1), None)) is None:
            break
        x, y = tied, next(i for i in used if second[i] == first[tied])
    places = {colour: i for i, colour in second.items()}
    images = {i: places[first[i]] for i in used}
    is_asked = images[start[0]] == start[1] and {images[i] for i in centre} == set(centre)
    return is_asked and renamed(chart, images) == renamed(chart, {})


def _refined(groups: list[list[tuple[Polynomial, int]]], colours: Colours) -> Colours:
    def together(items: Iterable[object]) -> int:
        return hash(tuple(sorted(map(hash, items))))

    while True:
        seen: dict[int, list[object]] = defaultdict(list)
        for group in groups:
            rows = [[[(i, m[i]) for i in f.variables if m[i]] for m in f.monomials] for f, _ in group]
            monomials = [[together((colours[i], k) for i, k in m) for m in each] for each in rows]
            factors = [hash((together(each), role)) for each, (_, role) in zip(monomials, group, strict=True)]
            whole = together(factors)
            for each, marks, factor in zip(rows, monomials, factors, strict=True):
                for m, mark in zip(each, marks, strict=True):
                    for i, k in m:
                        seen[i].append((k, mark, factor, whole))
        finer = {i: hash((colour, together(seen[i]))) for i, colour in colours.items()}
        if len(set(finer.values())) == len(set(colours.values())):
            return finer
        colours = finer
