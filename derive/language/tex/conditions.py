"""Conditions, as in `x > 0, n \\in \\mathbb{N}` or `as x \\to 0^+`, and the values that depend on one."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import TYPE_CHECKING

from derive.language.tex import models, plain
from derive.language.tex.items import APART, TOUCHING, Item, Items, relations, spelling, split, trimmed
from derive.language.tex.names import bracket_at, lone_name, number_set, survey
from derive.language.tex.plain import ONE, ZERO, Plain
from derive.language.tex.vocabulary import COMPARISONS, words

if TYPE_CHECKING:
    from derive.language.tex.expressions import Reader

OPENERS = words("for if when whenever as provided assuming given where with valid")
_FILLERS = OPENERS | words("all any every each that is are an fixed arbitrary number numbers sufficiently enough")
_KINDS = {"real": "real", "reals": "real", "integer": "integer", "integers": "integer"}
_KINDS |= {"positive": "> 0", "negative": "< 0", "nonnegative": ">= 0", "nonzero": "!= 0", "even": "even", "odd": "odd"}
_EVENTUALLY = {"large": plain.INFINITY, "small": ZERO}
_SETS = {"R": ["real"], "Z": ["integer"], "N": ["integer", ">= 1"], "N_0": ["integer", ">= 0"]}
_SETS |= {
    f"{name}{sign}+": [*kind, "> 0"]
    for name, kind in (("R", []), ("Z", ["integer"]), ("N", ["integer"]))
    for sign in "^_"
}
_SETS |= {
    f"{name}_{sign}0": [*kind, f"{sign} 0"] for name, kind in (("R", []), ("Z", ["integer"])) for sign in (">", ">=")
}
ARROWS = ("->", "->+", "->-")


@dataclass
class Conditions:
    """`facts` are in the plain language. `limit` is a variable and the point that it tends to."""

    facts: list[str] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    limit: tuple[str, Plain] | None = None


def approach(reader: Reader, items: Items, near: Item) -> tuple[str, Plain]:
    """The variable and the point of x → 0⁺."""
    sides, arrows = split(items, "relation"), relations(items)
    if [arrow.text for arrow in arrows] == ["->"] and (together := models.approach(sides, reader.scope)):
        return together
    if len(arrows) != 1 or arrows[0].text not in ARROWS or not (name := lone_name(sides[0], reader.scope)):
        raise near.refusal("a limit is read in one variable", r"Write it as in `x \to 0^+`")
    point, side = sides[1], arrows[0].text[2:]
    if len(point) > 2 and spelling(point[-2:]) in ("+0", "-0") and point[-3].ends_value:
        point, side = point[:-2], point[-2].text
    elif len(point) > 1 and (last := spelling(point[-1:]).lstrip("^_")) in ("+", "-"):
        point, side = point[:-1], last
    elif spelling(point) in ("+0", "-0"):
        point, side = point[1:], point[0].text
    value = reader.read(point, near)
    if side and value.text.lstrip("-") != "oo":
        value = replace(value, text=value.within(plain.NEGATIVE) + side)
    return name, value


def clauses(items: Items, reader: Reader) -> list[list[Item]]:
    """The runs between commas, but with `p, q > 0` and `n = 1, 2, ...` kept whole."""
    found, waiting = list[list[Item]](), list[Item]()
    start = 0
    for at, item in enumerate([*items, None]):
        if item and not (item.matches("sign", ",", ";") or item.matches("word", "and")):
            continue
        run, comma = list(items[start:at]), [replace(items[start - 1], kind="sign", text=",")] if start else []
        start = at + 1
        listing = bool(found) and "..." in spelling(found[-1][-1:])
        if not run:
            continue
        if waiting or (item and lone_name(_unworded(run), reader.scope) and not listing):
            waiting += comma * bool(waiting) + run
            if relations(run) or not item or not lone_name(_unworded(run), reader.scope) or run[-1].text in _KINDS:
                found.append(waiting)
                waiting = []
        elif found and not relations(run) and not any(each.kind == "word" for each in run):
            found[-1] += comma + run
        else:
            found.append(run)
    return _shared([*found, waiting] if waiting else found, items, reader)


def _unworded(items: Items) -> list[Item]:
    return [item for item in items if item.kind != "word" or item.text.lower() not in _FILLERS | set(_KINDS)]


def read_conditions(reader: Reader, items: Items, found: Conditions) -> None:
    """Add to `found` all that these items say."""
    items = [replace(item, kind="relation") if item.matches("word", "in") else item for item in trimmed(items)]
    if any(item.matches("word", "or") for item in items) and any(item.matches("word", "and") for item in items):
        raise items[0].refusal("it is unclear whether `and` or `or` binds more tightly", "Use brackets")
    for clause in clauses(items, reader):
        if any(item.matches("word", "or") for item in clause):
            _alternatives(reader, clause, found)
            continue
        if _eventually(reader, clause, found):
            continue
        kinds = [_KINDS[item.text] for item in clause if item.matches("word", *_KINDS)]
        rest = _unworded(clause)
        if kinds and len(rest) > 1 and rest[-1].matches("letter", "a") and clause[-1].kind == "word":
            rest.pop()
        if not rest and kinds:
            raise clause[0].refusal("this condition names no variable")
        if len(rest) == 1 and rest[0].is_bracket and relations(rest[0].parts[0]):
            read_conditions(reader, rest[0].parts[0], found)
        elif any(item.text in ARROWS for item in relations(rest)):
            if found.limit:
                raise rest[0].refusal("a limit is read in one variable")
            found.limit = approach(reader, rest, rest[0])
        elif rest:
            _clause(reader, rest, kinds, found)


def _shared(found: list[list[Item]], items: Items, reader: Reader) -> list[list[Item]]:
    """With `0 < p, q < 1` as one clause about both names."""
    commas = {after.start: comma for comma, after in pairwise(items) if comma.matches("sign", ",")}
    joined = list[list[Item]]()
    for clause in found:
        last, space = joined[-1] if joined else [], clause[0].space
        signs = [item.text for item in (*relations(last), *relations(clause))]
        if len(signs) == 2 and relations(last) and set(signs) <= {"<", "<="} and clause[0].start in commas:
            whole = [*last, commas[clause[0].start], *clause]
            low, middle, high = split(_unworded(whole), "relation")
            named = [bool(survey(end, reader.scope)[0] - {"pi"}) for end in (low, high)]
            if space != APART and all(lone_name(run, reader.scope) for run in split(middle, "sign", ",")):
                if not named[0] and (space == TOUCHING or not named[1]):
                    joined[-1] = whole
                    continue
                if space == TOUCHING or not named[0]:
                    hint = r"Write `\text{ and }` between two conditions, or give each name both of its bounds"
                    raise clause[0].refusal("this comma may part two conditions, or two names in one", hint)
        joined.append(clause)
    return joined


def _alternatives(reader: Reader, clause: Items, found: Conditions) -> None:
    texts = []
    for run in split(clause, "word", "or"):
        one = Conditions(names=found.names)
        read_conditions(reader, run, one)
        if one.limit or not one.facts:
            raise clause[0].refusal("`or` is read only between two conditions")
        texts.append(_all_of(one.facts))
    found.facts.append(" or ".join(texts))


def _all_of(facts: list[str]) -> str:
    return " and ".join(f"({fact})" if " or " in fact and facts[1:] else fact for fact in facts)


def _eventually(reader: Reader, clause: Items, found: Conditions) -> bool:
    """Read `for large m` or `for small x > 0` as a limit."""
    sizes = [item.text for item in clause if item.matches("word", *_EVENTUALLY)]
    rest = [item for item in clause if not item.matches("word", *_EVENTUALLY, *_FILLERS)]
    if len(sizes) != 1 or found.limit or not (name := lone_name(split(rest, "relation")[0], reader.scope)):
        return False
    if relations(rest):
        _clause(reader, rest, [], found)
    found.limit = (name, _EVENTUALLY[sizes[0]])
    return True


def _clause(reader: Reader, items: Items, kinds: list[str], found: Conditions) -> None:
    sides, signs, near = split(items, "relation"), [item.text for item in relations(items)], items[0]
    lists = [[lone_name(run, reader.scope) or "" for run in split(side, "sign", ",")] for side in sides]
    names = next((each for each in lists if all(each)), [])
    for item in items:
        if item.kind == "word" and item.text.islower() and not reader.scope.is_declared(item.text):
            raise item.refusal(f"the word `{item.text[:40]}` is not read in a condition", "State it as an inequality")
    if not names and (kinds or not signs or signs == ["in"]):
        raise near.refusal("this is not read as a condition")
    facts = [f"{name} {kind}" for name in names for kind in kinds]
    if signs in (["in"], ["="]) and all(lists[0]) and (points := listed(reader, sides[1], near)):
        facts += [" or ".join(f"{name} = {point.text}" for point in points) for name in names]
    elif signs == ["in"] or (signs == ["="] and "..." in spelling(sides[1])):
        if not all(lists[0]):
            raise near.refusal("this is not read as a condition")
        facts += [fact.format(name) for name in names for fact in _members(reader, sides[1], near)]
        found.names |= survey(sides[1], reader.scope)[0] - {"e", "pi"}
    elif signs:
        if unknown := [item for item in relations(items) if item.text not in COMPARISONS]:
            raise unknown[0].refusal(f"`{unknown[0].text}` is not read in a condition", "State it as an inequality")
        with reader.scope.binding(*(name for name in names if not reader.scope.is_defined(name) and name == "i")):
            values = [[reader.read(run, near) for run in split(side, "sign", ",")] for side in sides]
        if sum(len(each) > 1 for each in values) > 1:
            raise near.refusal("it is unclear which values these commas separate")
        for choice in range(max(map(len, values))):
            chosen = [each[min(choice, len(each) - 1)] for each in values]
            if signs == ["="] and len(values[1]) > 1:
                raise near.refusal("a list of values is read only for a variable")
            # The plain language would take `0 < p, q < 1` as one condition, even if its halves came from two.
            if signs in (["<"], ["<="]) and not chosen[0].names and chosen[1].is_name:
                facts.append(chain(chosen[::-1], [signs[0].replace("<", ">")]))
            else:
                facts.append(chain(chosen, signs))
            found.names.update(*(value.names for value in chosen))
    found.names.update(name for name in names if not signs or signs == ["in"] or name not in ("e", "pi"))
    found.facts += facts


def chain(sides: list[Plain], signs: list[str]) -> str:
    return sides[0].text + "".join(f" {sign} {side.text}" for sign, side in zip(signs, sides[1:], strict=True))


def _members(reader: Reader, items: Items, near: Item) -> list[str]:
    """What holds of a member of this set, with {} in its place."""
    removed = split(items, "command", r"\setminus")
    if len(removed) == 2 and len(removed[1]) == 1 and removed[1][0].matches("group", r"\{"):
        values = [reader.read(run, near) for run in split(removed[1][0].parts[0], "sign", ",")]
        return [*_members(reader, removed[0], near), *(f"{{}} != {value.text}" for value in values)]
    if number_set(items) in _SETS:
        return [f"{{}} {fact}" for fact in _SETS[number_set(items)]]
    group = items[0] if len(items) == 1 and items[0].is_bracket else None
    runs = split(group.parts[0] if group else items, "sign", ",")
    if group and group.text != r"\{" and len(runs) == 2:
        low, high = (reader.read(run, near).text for run in runs)
        left = "" if low == "-oo" else f"{low} {'<' if group.text == '(' else '<='} "
        right = "" if high == "oo" else f" {'<' if group.closing == ')' else '<='} {high}"
        if left and not right:
            return [f"{{}} {'>' if group.text == '(' else '>='} {low}"]
        return [f"{left}{{}}{right}" if right else "{} real"]
    first, last = counted(reader, items, near)
    return ["{} integer", f"{{}} >= {first.text}" if last == plain.INFINITY else f"{first.text} <= {{}} <= {last.text}"]


def listed(reader: Reader, items: Items, near: Item) -> list[Plain]:
    """The values of ±1, of 0, 1 or of {0, 1}; and none if the items have another form."""
    items = items[0].parts[0] if len(items) == 1 and items[0].matches("group", r"\{") else items
    if items and items[0].closing == r"\pm":
        value = reader.read(items[1:], near)
        return [value, plain.negative(value)] if value.level >= plain.PRODUCT else []
    runs = split(items, "sign", ",")
    return [reader.read(run, near) for run in runs] if runs[1:] and "..." not in spelling(items) else []


def counted(reader: Reader, items: Items, near: Item) -> tuple[Plain, Plain]:
    """The first and the last of a list of whole numbers, such as 1, 2, ..., n."""
    group = items[0] if len(items) == 1 and items[0].matches("group", r"\{") else None
    runs = split(group.parts[0] if group else items, "sign", ",")
    dots = next((at for at, run in enumerate(runs) if spelling(run) == "..."), len(runs))
    first = [reader.read(run, near).integer for run in runs[:dots]] if dots < len(runs) else []
    if first and first[0] is not None and first == list(range(first[0], first[0] + dots)) and len(runs) <= dots + 2:
        return reader.read(runs[0], near), reader.read(runs[-1], near) if len(runs) != dots + 1 else plain.INFINITY
    raise near.refusal("this set is not read", "Give an interval, or inequalities")


def _test(reader: Reader, items: Items, near: Item) -> Plain:
    found = Conditions()
    read_conditions(reader, items, found)
    if found.limit or not found.facts or any(re.search(r" (integer|real|even|odd)\b", f) for f in found.facts):
        raise near.refusal("only comparisons are read as the condition of a case")
    return Plain(_all_of(found.facts).replace(" = ", " == "), names=frozenset(found.names))


def cases(reader: Reader, item: Item) -> Plain:
    if not item.parts:
        raise item.refusal("there are no cases")
    values = [reader.read(part, item) for part in item.parts[::2]]
    otherwise = spelling(trimmed(item.parts[-1])).lower() in ("otherwise", "else", "elsewhere", "o.w", "o/w")
    tests = [_test(reader, part, item) for part in item.parts[1 : -1 if otherwise else None : 2]]
    if not otherwise and not _cover([test.text for test in tests]):
        raise item.refusal("these cases may not cover every value", r"End them with `\text{otherwise}`")
    result = values[-1]
    for test, value in reversed(list(zip(tests, values[:-1], strict=False))):
        result = plain.call("where", test, value, result)
    return result


def _cover(tests: list[str]) -> bool:
    """Whether comparisons of one quantity, with ends that are spelt alike, leave out no point of the line."""
    flipped = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
    parsed = []
    for test in tests:
        for sign in flipped:
            test = test.replace(f" {sign} ", f"\0{sign}\0")
        parsed.append(test.split("\0"))
    for subject in parsed[0][::2]:
        if not all(subject in pieces and len(pieces) in (3, 5) for pieces in parsed):
            continue
        # A cut is a place just before or just after a point; each case leads from one cut to a later one.
        leads = list[tuple[str, str]]()
        for pieces in parsed:
            at, low, high = pieces.index(subject), "-oo", "oo"
            bounds = [(flipped[pieces[at - 1]], pieces[at - 2])] if at else []
            for sign, end in bounds + ([(pieces[at + 1], pieces[at + 2])] if pieces[at + 1 :] else []):
                low = {">": f"{end}+", ">=": f"{end}-", "==": f"{end}-", "!=": f"{end}+"}.get(sign, low)
                high = {"<": f"{end}-", "<=": f"{end}+", "==": f"{end}+"}.get(sign, high)
                leads += [("-oo", f"{end}-")] * (sign == "!=")
            leads.append((low, high))
        reached = {"-oo"}
        for _ in leads:
            reached |= {high for low, high in leads if low in reached or (low[-1] == "-" and f"{low[:-1]}+" in reached)}
        if "oo" in reached:
            return True
    return False


def indicator(reader: Reader) -> Plain:
    """A bold 1 with its condition. Other bold letters are vectors, sets or expectations."""
    item = reader.take()
    letter = spelling(item.parts[0])
    interval = reader.peek().parts[0] if reader.peek().matches("script", "_") else []
    is_interval = len(interval) == 1 and interval[0].matches("group", "(", "[") and not relations(interval[0].parts[0])
    if letter in ("1", "I") and is_interval and reader.peek(1).is_bracket:
        reader.take()
        member = [*reader.take().parts[0], replace(item, kind="relation", text="in", parts=()), *interval]
        return plain.call("where", _test(reader, member, item), ONE, ZERO)
    if letter in ("1", "I") and (holder := reader.script("_") or (bracket_at(reader) and reader.take())):
        items = holder.parts[0]
        items = items[0].parts[0] if len(items) == 1 and items[0].is_bracket else items
        if relations(items):
            return plain.call("where", _test(reader, items, item), ONE, ZERO)
    shown = f"{item.text}{{{letter[:20]}}}"
    if letter in ("E", "P", "V"):
        raise item.refusal(f"`{shown}` is not read", "Write the expectation or probability as a sum or an integral")
    raise item.refusal(f"`{shown}` is not read: only real numbers are, and not vectors, matrices or sets")
