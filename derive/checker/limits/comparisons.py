"""Whether a relation holds in the end, along one path.

As usual, it must hold for every choice of the remainders on its left and for some choice of those on its right.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import sympy as sp

from derive.checker.conditions import compared
from derive.checker.limits.cases import tidy
from derive.checker.limits.functions import power
from derive.checker.limits.paths import Path
from derive.checker.limits.scale import Lead, Unreal
from derive.checker.limits.waves import recurring
from derive.checker.terms import BigO, LittleO, Remainder, written
from derive.errors import Undecided

ALLOWED = {"=": (0,), "!=": (-1, 1), "<": (-1,), "<=": (-1, 0), ">": (1,), ">=": (0, 1)}
"""The signs of left - right."""
_JUMPS = (sp.floor, sp.ceiling, sp.sign, sp.Piecewise)
_MOST_TERMS, _MOST_ADDED = 10, 4


class Outcome(NamedTuple):
    holds: bool
    reason: str
    suggestion: str = ""


def remainders(f: sp.Expr) -> list[Remainder]:
    """Those that lie inside no other."""
    found: dict[Remainder, None] = {}
    walk = sp.preorder_traversal(f)
    for part in walk:
        if isinstance(part, Remainder):
            found[part] = None
            walk.skip()
    return list(found)


def explicit(f: sp.Expr, kept: Remainder | None = None) -> sp.Expr:
    """With 0 for the remainders."""
    return f.xreplace({rest: sp.S.Zero for rest in remainders(f) if rest != kept})


def compare(path: Path, left: sp.Expr, relation: str, right: sp.Expr) -> Outcome:
    """Raises `Undecided` if it is neither proved nor refuted."""
    if relation == "~" and not right.has(Remainder):
        return _equivalent(path, left, right)
    relation = "=" if relation == "~" else relation
    failure = Undecided("its truth depends on oscillating parts, or on terms beyond those that are known")
    for step in (_proof, _refutation):
        try:
            if (found := step(path, left, relation, right)) is not None:
                return found
        except Undecided as reason:
            failure = reason
    if argument := path.holds_near(compared(left, relation, explicit(right))):
        return Outcome(True, argument)
    raise failure


def _is_within(path: Path, f: sp.Expr, size: sp.Expr, little: bool) -> bool:
    """Whether f is O(size), or o(size), for a monomial size."""
    scale = path.scale
    for firm in (False, True):
        lead = scale.lead(f / size, firm)
        if lead is None or (growth := scale.direction(lead)) < 0:
            return True
        if growth == 0 and (not little or scale.is_zero(scale.settled(lead.coefficient))):
            return True
    return False


def _difference(path: Path, gap: sp.Expr, of: str = "left - right") -> str:
    size = path.text(path.scale.lead(gap))
    return f"{of} {'=' if size == '0' or size.startswith(('O(', 'o(')) else 'has the leading term'} {size}"


def _equivalent(path: Path, left: sp.Expr, right: sp.Expr) -> Outcome:
    scale, f, g = path.scale, path.tame(left), path.tame(right)
    if scale.is_zero(f - g):
        return Outcome(True, "the sides are equal")
    lead = scale.lead(g, firm=True)
    if lead is not None and scale.sign(g) is not None and _is_within(path, f - g, lead.monomial, little=True):
        reason = f"both sides have the leading term {path.text(lead)}"
        if right.is_Add:
            reason += f" (`~` says nothing of later terms: {_difference(path, f - g)})"
        return Outcome(True, reason)
    if lead is not None and scale.sign(g) is None:
        try:
            if scale.end(path.tame(sp.factor_terms(left) / sp.factor_terms(right))) == 1:
                return Outcome(True, "the ratio of the sides tends to 1")
        except (Undecided, Unreal):
            pass
    loose = g * (1 + scale.wanderer("small", "~"))
    for choice, chosen in _choices(path, left):
        if _signs(path, path.tame(choice) - loose):
            true = path.text(scale.lead(path.tame(choice), firm=True))
            reason = f"{chosen}the leading term on the left is {true}, but on the right it is {path.text(lead)}"
            return Outcome(False, reason, "" if chosen or true == "0" else f"Write ~ {true}")
    raise Undecided("the leading terms oscillate, or are known only by their size")


def _proof(path: Path, left: sp.Expr, relation: str, right: sp.Expr) -> Outcome | None:
    f = path.tame(left)
    if relation != "!=":
        for rest in remainders(right):
            try:
                if reason := _absorbed(path, f, explicit(right, rest), rest, strict=relation in ("<", ">")):
                    return Outcome(True, reason)
            except (Unreal, Undecided):
                continue
    try:
        gap = f - path.tame(explicit(right))
    except Unreal:
        return None
    if path.scale.is_zero(gap):
        return Outcome(True, "the sides are equal near the point") if 0 in ALLOWED[relation] else None
    if (sign := path.scale.sign(gap)) in ALLOWED[relation]:
        return Outcome(True, _difference(path, gap) + ("", ", which is positive", ", which is negative")[sign or 0])
    return None


def _absorbed(path: Path, f: sp.Expr, right: sp.Expr, rest: Remainder, strict: bool) -> str | None:
    """The argument that f = right for some choice of `rest`, by the intermediate value theorem.

    If the factor w hidden in `rest` moves the right side by (c w + o(1)) × size, with c ≠ 0, then that side reaches
    everything within O(size), or o(size), of its value at w = 0.
    """
    scale, little = path.scale, isinstance(rest, LittleO)
    if not right.has(rest) or any(jump.has(rest) for jump in right.atoms(*_JUMPS)):
        return None
    f, inner = _unwrapped(path, f, right)
    w = scale.wanderer("small" if little else "bounded", (rest, "chosen"))
    centre = path.tame(explicit(inner))
    reach = scale.lead(path.tame(inner.xreplace({rest: w * explicit(rest.scale)})) - centre, firm=True)
    if reach is None or reach.monomial.has(w):
        return None
    slope = reach.coefficient.diff(w)
    slope = slope.xreplace({w: sp.S.Zero}) if little else tidy(slope)
    if slope.has(w, sp.nan, sp.zoo, sp.Derivative, sp.Subs):
        return None
    if not scale.steady_sign(slope):
        # A size that oscillates through 0 must divide the difference.
        if strict or sp.expand_mul(inner - explicit(inner)) != rest:
            return None
        ratio = sp.factor_terms(f - centre) / sp.factor_terms(path.tame(rest.scale))
        if any(p.exp.is_negative and scale.wanders(p.base) for p in ratio.atoms(sp.Pow)):
            return None
        return (
            f"left - right is a multiple of {written(rest.scale)}"
            if _is_within(path, ratio, sp.S.One, little)
            else None
        )
    if not _is_within(path, f - centre, reach.monomial, little):
        return None
    if inner == right:
        return _difference(path, f - centre)
    return f"solved for {written(inner)}, " + _difference(path, f - centre)


def _unwrapped(path: Path, f: sp.Expr, right: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """An equivalent of the equation f = right, with the powers and logarithms around the remainders undone."""
    scale = path.scale
    while any(part.has(Remainder) for part in right.atoms(sp.exp, sp.log, sp.Pow)):
        holders = [arg for arg in right.args if arg.has(Remainder)]
        if len(holders) != 1 or isinstance(right, Remainder):
            break
        others = [path.tame(arg) for arg in right.args if not arg.has(Remainder)]
        if right.is_Add:
            f -= sp.Add(*others)
        elif right.is_Mul and scale.sign(sp.Mul(*others)):
            f /= sp.Mul(*others)
        elif isinstance(right, sp.log):
            f = scale.exp(f)
        elif isinstance(right, sp.exp) and scale.sign(f) == 1:
            f = scale.log(f)
        elif not (right.is_Pow and scale.sign(f) == 1 and scale.sign(path.tame(right.base)) == 1):
            break
        elif holders == [right.base] and scale.sign(others[0]):
            f = power(scale, f, 1 / others[0])
        elif holders == [right.exp] and scale.sign(others[0] - 1):
            f = scale.log(f) / scale.log(others[0])
        else:
            break
        right = holders[0]
    return f, right


def _choices(path: Path, left: sp.Expr) -> Iterator[tuple[sp.Expr, str]]:
    """The left side with particular functions for its remainders, and words that say which."""
    rests = remainders(left)
    for rest in [None, *rests]:
        if rest is not None and rest.scale.has(Remainder):
            continue
        factors = [sp.S.Zero]
        if isinstance(rest, BigO):
            factors = [sp.Integer(k) for k in (1, -1, 1000, -1000)]
        elif rest is not None:
            slow = 1 / path.scale.log(path.scale.basis[0])
            factors = [slow, -slow]
        for factor in factors:
            if rest is None:
                choice, words = explicit(left), "with 0 for the remainders on the left, " * bool(rests)
            else:
                choice = explicit(left, rest).xreplace({rest: factor * rest.scale})
                words = f"the {written(rest)} on the left may be {written(path.plain(factor) * rest.scale)}, and then "
            try:
                path.tame(choice)
            except Unreal:
                continue
            yield choice, words


def _signs(path: Path, f: sp.Expr) -> set[int]:
    """Signs other than 0 that f takes for arbitrarily large t, whatever its remainders are."""
    scale = path.scale
    if (lead := scale.lead(f, firm=True)) is None:
        return set()
    if sign := scale.steady_sign(lead.coefficient):
        return {sign}
    found = set()
    for value in recurring(scale, lead.coefficient):
        if sign := scale.steady_sign(value) if scale.wanders(value) else path.case.known_sign(value):
            found.add(sign)
    return found


def _refutation(path: Path, left: sp.Expr, relation: str, right: sp.Expr) -> Outcome | None:
    scale = path.scale
    for choice, chosen in _choices(path, left):
        f, inner = _unwrapped(path, path.tame(choice), right) if relation == "=" else (path.tame(choice), right)
        gap = f - path.tame(inner)
        signs = {0} if scale.lead(gap, firm=True) is None else _signs(path, gap)
        if not signs - set(ALLOWED[relation]):
            continue
        try:
            centre = path.tame(explicit(inner))
        except Unreal:
            return Outcome(False, f"{chosen}no choice of the remainders on the right makes it true")
        lead = scale.lead(f - centre, firm=True)
        reason = chosen + (f"solved for {written(inner)}, " if inner != right else "")
        reason += f"left - right has the leading term {path.text(lead)}" if lead else "the sides are equal"
        if rests := remainders(inner):
            reason += f", which {' and '.join(map(written, rests))} cannot cover"
        return Outcome(False, reason, _repair(path, f, relation, inner, bool(chosen)) if inner == right else "")
    return None


def _repair(path: Path, f: sp.Expr, relation: str, right: sp.Expr, chosen: bool) -> str:
    """What would make it true."""
    scale, claimed = path.scale, path.tame(explicit(right))
    if (gap := scale.lead(f - claimed, firm=True)) is None:
        return {"<": "Write <=", ">": "Write >="}.get(relation, "")
    if relation != "=":
        sign = scale.steady_sign(gap.coefficient)
        return f"In the end the left side is {'larger' if sign > 0 else 'smaller'}" if sign and not chosen else ""
    if chosen:
        return "An equation with O() or o() is read from left to right, so the right side must cover the left's"
    size = path.text(Lead(scale.wanderer("bounded", "rest"), gap.powers))
    if isinstance(right, Remainder):
        return f"Write {size}"
    missing: list[Lead] = []
    with suppress(Undecided):
        missing = _missing(path, f - claimed, path.tame(right) - claimed)
    with suppress(Undecided):
        if len(missing) < 2 and (term := _same_size(path, claimed, gap)):
            true = Lead(term.coefficient + gap.coefficient, gap.powers)
            return f"The term {path.text(term)} should be {path.text(true)}"
    if terms := " + ".join(map(path.text, missing)).replace("+ -", "- "):
        return f"Add the term{'s' * (len(missing) > 1)} {terms}, or write the remainder as {size}"
    following = path.text(gap)
    return f"The next term is {following}. " * (following != size) + f"Write the remainder as {size}"


def _missing(path: Path, gap: sp.Expr, remainder: sp.Expr) -> list[Lead]:
    """The terms of the gap that the remainder cannot cover, if they are few and known."""
    scale, terms = path.scale, []
    reach = scale.lead(remainder)
    for term in islice(path.terms(gap), _MOST_ADDED):
        if path.text(term).startswith(("O(", "o(")):
            break
        terms.append(term)
        gap -= term.term
        if scale.is_zero(gap) or (reach and _is_within(path, gap, reach.monomial, scale.settled(reach.term) == 0)):
            return terms
    return []


def _same_size(path: Path, claimed: sp.Expr, gap: Lead) -> Lead | None:
    for term in islice(path.terms(claimed), _MOST_TERMS):
        if (order := path.scale.direction(path.scale.lead(term.monomial / gap.monomial))) <= 0:
            return None if order else term
    return None
