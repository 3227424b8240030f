"""A chart as the sum or the product of two that share no variable."""

from typing import Literal

from derive.asymptotics.singular.charts import Chart, Product
from derive.asymptotics.singular.reals import joined


def separated(chart: Chart) -> tuple[Literal["sum", "product"], Chart, Chart] | None:
    """θ stays with the second."""
    links = [f.letters for f in (*chart.factors, *chart.units, *chart.equations)]
    links += [frozenset(i for f in factors for i in f.letters) for _, factors in chart.walls]
    spans = [frozenset(i for f, _ in term for i in f.letters) for term in chart.terms]
    used, everything = frozenset(i for span in spans for i in span), frozenset(range(chart.ring.size + 1))
    for rule, groups in (("sum", joined(links + spans)), ("product", joined(links))):
        for group in groups:
            if chart.ring.theta in group or not group & used or used <= group:
                continue
            first, second = ({_within(term, side) for term in chart.terms} for side in (group, everything - group))
            if rule == "sum" and all(chart.terms):
                first, second = first - {frozenset()}, second - {frozenset()}
                return "sum", _part(chart, group, first), _part(chart, everything - group, second)
            if len(first) * len(second) == len(chart.terms):
                return "product", _part(chart, group, first), _part(chart, everything - group, second)
    return None


def _within(term: Product, side: frozenset[int]) -> Product:
    return frozenset(pair for pair in term if pair[0].letters <= side)


def _part(chart: Chart, side: frozenset[int], terms: set[Product]) -> Chart:
    return Chart(
        chart.ring,
        frozenset(terms),
        _within(chart.weight, side),
        frozenset(w for w in chart.walls if all(f.letters <= side for f in w[1])),
        chart.zero & side,
        frozenset(f for f in chart.units if f.letters <= side),
        frozenset(f for f in chart.equations if f.letters <= side),
        chart.modulus if chart.ring.theta in side else None,
    )
