"""Whether polynomial equations and inequalities have a real solution. Simple points are tried first, then Z3."""

import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from random import Random
from typing import Literal

from flint import fmpq

from derive.asymptotics.singular.polynomials import Polynomial

_EFFORT = 1_500_000
"""In Z3's own count of steps, which does not depend on the machine."""

_MILLISECONDS = 8000
_HOLDS = {"=": operator.eq, "distinct": operator.ne, ">=": operator.ge, ">": operator.gt}
_SIMPLE = [fmpq(p, q) for p, q in ((0, 1), (1, 2), (-1, 2), (1, 3), (-1, 3), (1, 1), (-1, 1), (3, 2), (1, 7), (-2, 1))]


@dataclass(frozen=True)
class Condition:
    """sign × Π factors × Π signs stands in the relation to 0. Each of `signs` numbers a free choice of ±1."""

    relation: Literal["=", "distinct", ">=", ">"]
    factors: tuple[Polynomial, ...]
    sign: int = 1
    signs: tuple[int, ...] = ()


@dataclass(frozen=True)
class Witness:
    """A coordinate that is left out is 0. Unless it is `exact`, the point is within 1e-40 of a solution."""

    point: dict[int, fmpq]
    exact: bool = True


def solution(conditions: Sequence[Condition]) -> Witness | Literal[False] | None:
    """False if there is none, and None if that could not be decided."""
    found, verdict = Witness({}), True
    for group in _independent(conditions):
        if (part := _solution(group)) is False:
            return False
        verdict &= part is not None
        found = Witness(found.point | part.point, found.exact and part.exact) if part else found
    return found if verdict else None


def joined(links: Iterable[frozenset[int]]) -> list[frozenset[int]]:
    """The connected components of the sets' union."""
    groups: list[frozenset[int]] = []
    for link in filter(None, links):
        groups = [g for g in groups if not g & link] + [link.union(*(g for g in groups if g & link))]
    return sorted(groups, key=min)


def _independent(conditions: Sequence[Condition]) -> list[tuple[Condition, ...]]:
    """In groups that share no unknown, the smallest first."""
    unknowns = [frozenset(~k for k in c.signs).union(*(f.letters for f in c.factors)) for c in conditions]
    groups = [[c for c, own in zip(conditions, unknowns, strict=True) if own & g] for g in joined(unknowns)]
    groups += [[c] for c, own in zip(conditions, unknowns, strict=True) if not own]
    return sorted(map(tuple, groups), key=len)


@lru_cache(maxsize=4096)
def _solution(conditions: tuple[Condition, ...]) -> Witness | Literal[False] | None:
    letters = sorted({i for c in conditions for f in c.factors for i in f.letters})
    choices = sorted({k for c in conditions for k in c.signs})
    for point, signs in _guesses(letters, choices):
        if all(_holds(c, point, signs) for c in conditions):
            return Witness(point)
    if len(letters) == 3 and (ring := next(f.ring for c in conditions for f in c.factors)).theta in letters:
        # A point of a curve over Q(θ) is far easier to find on a given line.
        for value in _SIMPLE[1:5] if sum(c.relation == "=" for c in conditions) == 2 else ():
            line = Condition("=", (ring.of(ring.generators[letters[0]] - value),))
            if found := _by_z3((line, *conditions), letters, choices):
                return found
    return _by_z3(conditions, letters, choices) if letters or choices else False


def _guesses(letters: list[int], choices: list[int]) -> Iterator[tuple[dict[int, fmpq], dict[int, int]]]:
    for value in _SIMPLE[:2]:
        yield dict.fromkeys(letters, value), dict.fromkeys(choices, 1)
    random = Random(0)
    for _ in range(20 * bool(letters or choices)):
        yield {i: random.choice(_SIMPLE) for i in letters}, {k: random.choice((1, -1)) for k in choices}


def _holds(condition: Condition, point: dict[int, fmpq], signs: dict[int, int]) -> bool:
    value = fmpq(condition.sign)
    for factor in (*(f.at(point) for f in condition.factors), *(signs[k] for k in condition.signs)):
        value *= factor
    return bool(_HOLDS[condition.relation](value, 0))


def _by_z3(
    conditions: tuple[Condition, ...], letters: list[int], choices: list[int]
) -> Witness | Literal[False] | None:
    import z3

    lines = [f"(declare-const {name} Real)" for name in (*(f"x{i}" for i in letters), *(f"s{k}" for k in choices))]
    # Z3 is far faster if it gives θ its value first, and it takes the unknowns in the order in which it meets them.
    has_theta = any(f.letters != f.variables for c in conditions for f in c.factors)
    for c in sorted(conditions, key=lambda c: any(f.variables for f in c.factors)):
        factors = [_number(fmpq(c.sign)), *map(_written, c.factors), *(f"s{k}" for k in c.signs)]
        lines.append(f"(assert ({c.relation} (* 1 {' '.join(factors)}) 0))")
    solver = z3.With("qfnra-nlsat", reorder=not has_theta).solver()
    solver.set(rlimit=_EFFORT, timeout=_MILLISECONDS)
    solver.from_string("\n".join(lines))
    if (verdict := solver.check()) != z3.sat:
        return False if verdict == z3.unsat else None
    values = {i: solver.model().eval(z3.Real(f"x{i}"), model_completion=True) for i in letters}
    near = {i: x if z3.is_rational_value(x) else x.approx(40) for i, x in values.items()}
    point = {i: fmpq(x.numerator_as_long(), x.denominator_as_long()) for i, x in near.items()}
    return Witness(point, all(map(z3.is_rational_value, values.values())))


def _number(c: fmpq) -> str:
    size = f"(/ {abs(c.p)} {c.q})"
    return f"(- {size})" if c < 0 else size


def _written(f: Polynomial) -> str:
    terms = (
        f"(* 1 {_number(c)}{''.join(f' x{i}' * k for i, k in enumerate(m))})"
        for m, c in zip(f.monomials, f.raw.coeffs(), strict=True)
    )
    return f"(+ 0 0 {' '.join(terms)})"
