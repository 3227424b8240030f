"""The values that a deterministic rule can take, and when it takes each."""

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import product

import sympy as sp
from sympy.logic.boolalg import Boolean

from derive.language.vectors import Sealed

_MOST_LABELS = 4096
_MOST_COMBINATIONS = 512


def labels(rule: sp.Expr, known: Mapping[sp.Symbol, frozenset[sp.Expr]]) -> frozenset[sp.Expr] | None:
    """A finite set that holds the rule's values, or None. A sign of something continuous counts as ±1."""
    if not rule.free_symbols:
        return frozenset([rule])
    if isinstance(rule, Sealed):
        return labels(rule.args[0], known)
    if rule.is_Symbol:
        return known.get(rule)
    branches = [branch for branch, _ in rule.args] if isinstance(rule, sp.Piecewise) else rule.args
    sets = [labels(branch, known) for branch in branches]
    finite = [found for found in sets if found is not None]
    if len(finite) < len(sets):
        return frozenset([sp.S.NegativeOne, sp.S.One]) if isinstance(rule, sp.sign) else None
    if isinstance(rule, sp.Piecewise):
        return frozenset().union(*finite)
    if not (rule.is_Add or rule.is_Mul):
        return frozenset(rule.func(*args) for args in product(*finite))
    # Whole numbers are added as Python's own, since a committee of h units takes h² additions.
    join = operator.add if rule.is_Add else operator.mul
    scale = math.lcm(*(x.q for found in finite for x in found if x.is_Rational)) if rule.is_Add else 1
    result, *others = ({int(y) if (y := x * scale).is_Integer else y for x in found} for found in finite)
    for other in others:
        result = {join(a, b) for a in result for b in other}
        if len(result) > _MOST_LABELS:
            return None
    return frozenset(sp.S(x) / scale for x in result)


def conditions(rule: sp.Expr, can_tie: Callable[[sp.Expr], bool]) -> dict[sp.Expr, Boolean] | None:
    """For each label, the condition under which the rule gives it. sign(u) may be 0 only if `can_tie(u)`."""
    if not rule.free_symbols:
        return {rule: sp.true}
    if not rule.args:
        return None
    found: dict[sp.Expr, list[Boolean]] = defaultdict(list)
    branches = [branch for branch, _ in rule.args] if isinstance(rule, sp.Piecewise) else rule.args
    inner = [table for branch in branches if (table := conditions(branch, can_tie)) is not None]
    if len(inner) < len(branches):
        if not isinstance(rule, sp.sign):
            return None
        (u,) = rule.args
        return {sp.S.NegativeOne: u < 0, sp.S.One: u > 0} | ({sp.S.Zero: sp.Eq(u, 0)} if can_tie(u) else {})
    if isinstance(rule, sp.Piecewise):
        earlier: Boolean = sp.true
        for table, (_, test) in zip(inner, rule.args, strict=True):
            for label, condition in table.items():
                found[label].append(sp.And(earlier, test, condition))
            earlier = sp.And(earlier, sp.Not(test))
    else:
        if sp.prod(map(len, inner)) > _MOST_COMBINATIONS:
            return None
        for combination in product(*(table.items() for table in inner)):
            values, tests = zip(*combination, strict=True)
            found[rule.func(*values)].append(sp.And(*tests))
    return {label: either for label, tests in found.items() if (either := sp.Or(*tests)) is not sp.false}
