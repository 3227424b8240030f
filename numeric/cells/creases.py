"""A prior's range, divided along the planes in which a form has a kink. Each such crease becomes an end of a range."""

from collections.abc import Iterable
from dataclasses import replace

import sympy as sp

from numeric.problem import Axis
from numeric.switches import Switches, branching, irreducible

_MOST_PARTS = 16
_INSIDE = sp.Rational(3, 7)


def oblique_kinks(functions: Iterable[sp.Expr]) -> Switches:
    """Those that run across the axes."""
    nodes = sp.preorder_traversal(sp.Tuple(*functions))
    return tuple(f for f in irreducible(f for node in nodes for f in branching(node)) if len(f.free_symbols) > 1)


def between_creases(axes: tuple[Axis, ...], forms: tuple[sp.Expr, ...]) -> list[tuple[Axis, ...]]:
    """Innermost axis first, since its new ends have kinks where a crease leaves the range."""
    parts = [axes]
    for j in reversed(range(len(axes))):
        x, later = axes[j].variable, [axis.variable for axis in axes[j + 1 :]]
        ends = (end for part in parts for axis in part[j + 1 :] for end in (axis.low, axis.high))
        for kink in oblique_kinks([*forms, *ends]):
            if not kink.has(*later) and (slope := kink.diff(x)).is_Rational and slope and len(parts) < _MOST_PARTS:
                place = sp.expand(x - kink / slope)
                parts = [(*part[:j], half, *part[j + 1 :]) for part in parts for half in _halves(part[j], place)]
    return parts


def _halves(axis: Axis, place: sp.Expr) -> tuple[Axis, Axis]:
    cut = sp.Max(axis.low, sp.Min(axis.high, place))
    return replace(axis, high=cut), replace(axis, low=cut)


def on_one_branch(function: sp.Expr, ranges: dict[sp.Symbol, list[sp.Expr]]) -> sp.Expr:
    """Without the choices that come out the same throughout a box. On a crease, a slope would be the wrong branch's."""
    if not all(end.is_finite for ends in ranges.values() for end in ends):
        return function
    inside = {x: low + (high - low) * _INSIDE for x, (low, high) in ranges.items()}

    def keeps_sign(factor: sp.Expr) -> bool:
        x, *others = factor.free_symbols
        if others or not factor.diff(x).is_number:
            return False
        return bool(sp.Mul(*(factor.xreplace({x: end}) for end in ranges[x])).is_nonnegative)

    def branch(node: sp.Expr) -> sp.Expr:
        if not all(map(keeps_sign, irreducible(branching(node)))):
            return node
        choices = (node.args[0], -node.args[0]) if isinstance(node, sp.Abs) else node.args
        return next((f for f in choices if f.xreplace(inside) == node.xreplace(inside)), node)

    return function.replace(lambda node: isinstance(node, sp.Max | sp.Min | sp.Abs), branch)
