"""The shape of a display: which lines make one row, and which parts of a row are claims, conditions or remarks."""

from dataclasses import dataclass, field, replace
from itertools import takewhile

from derive.language.tex.conditions import ARROWS, OPENERS, clauses
from derive.language.tex.expressions import Reader
from derive.language.tex.items import Item, Items, relations, runs, spelling, split, trimmed
from derive.language.tex.names import lone_name
from derive.language.tex.scope import Scope
from derive.language.tex.tokens import Unreadable
from derive.language.tex.vocabulary import words

_REASONS = words("by since because using see from cf via recall")
_CONNECTIVES = words("and so hence thus therefore then while whereas")
_QUALIFIERS = OPENERS | words(
    "large small almost surely probability order positive negative integer even odd otherwise not only unless "
    "approximately asymptotically eventually constant const terms distribution near at on or up case limit"
)
_ORDERS = ("<", "<=", ">", ">=", "!=")


@dataclass
class Row:
    items: list[Item]

    @property
    def start(self) -> int:
        return self.items[0].start

    @property
    def end(self) -> int:
        return max(item.end for item in self.items)

    @property
    def anchor(self) -> int:
        """The place of the step: its first relation, which may come lines after a long left side."""
        return (relations(self.items) or self.items)[0].start

    @property
    def gap(self) -> Item:
        return Item("gap", "", self.end, self.end)


def rows(items: Items, *, one_formula: bool = False) -> list[Row]:
    """A line joins the one above if either is unfinished without the other."""
    found, above = list[Row](), list[Item]()
    for line in split(items, "row"):
        if not (new := trimmed(line)):
            continue
        if found and _joins(found[-1].items, above, new, line, one_formula):
            old = found[-1].items
            repeated = old[-1].kind in ("sign", "relation") and new[0].matches(old[-1].kind, old[-1].text)
            if repeated and new[0].text == "-":
                new[0] = replace(new[0], kind="bad", text="a minus on both sides of a break may count once or twice")
            elif repeated:
                old.pop()
            old += [found[-1].gap] * (old[-1].ends_value and new[0].starts_value) + new if old else new
        elif found and len(found[-1].items) > 1 and found[-1].items[-1].kind == "relation":
            last = found[-1].items.pop()
            found.append(Row(new if new[0].matches("relation", last.text) else [last, *new]))
        else:
            found.append(Row(new))
        above = line
    return found


def _joins(old: Items, above: Items, new: Items, line: Items, one_formula: bool) -> bool:
    if old[-1].kind == "relation":
        return len(relations(old)) == 1
    if old[-1].matches("sign", "+", "-", "*", "/") or new[0].matches("sign", "+", "*", "/"):
        return True
    if new[0].kind == "relation":
        return not relations(old)
    if _opener(new) in OPENERS and not any(item.matches("sign", ":") for item in new):
        return True
    ended = any(item.matches("sign", *",.;") for item in takewhile(lambda each: not trimmed([each]), above[::-1]))
    is_limit = new[0].is_bracket and [item.text for item in relations(new[0].parts[0])] == ["->"]
    if is_limit and not ended and _opener(trimmed(new[1:])) in OPENERS:
        return True
    if new[0].matches("sign", "-") and not ended:
        indented = line[0].kind in ("cell", "gap") and (above[0].kind != "cell" or trimmed(above)[0].kind == "relation")
        return one_formula or indented or not relations(new) or not relations(old)
    # A line with no relation may be more factors of the one above, which must then not be judged without it.
    return not ended and not relations(new) and (one_formula or line[0].kind in ("cell", "gap"))


@dataclass
class Statement:
    claims: list[list[Item]] = field(default_factory=list)
    conditions: list[list[Item]] = field(default_factory=list)
    definitions: list[list[Item]] = field(default_factory=list)


def statement(items: Items, reader: Reader) -> Statement:
    said, conditional = Statement(), False
    premise, *conclusion = split(items, "relation", "=>")
    signs = [item.text for item in relations(premise)]
    if len(conclusion) == 1 and conclusion[0] and signs and set(signs) <= {*_ORDERS, "in"}:
        said.conditions.append([item for item in premise if item.kind not in ("gap", "cell")])
        items = conclusion[0]
    for part, column in _parts(items):
        word = _opener(part)
        if len(part) == 1 and part[0].is_bracket and said.claims:
            inner = list(part[0].parts[0])
            if inner and not _is_remark(inner):
                _condition(inner, said, reader)
            continue
        if said.claims and _is_remark(part):
            if word in ("since", "because") and is_restriction(part[1:], reader):
                said.conditions.append(part[1:])
            if word in _REASONS:
                break
            continue
        if word in _CONNECTIVES:
            part = part[1:]
        elif word not in OPENERS and not said.claims:
            conditional = False
        conditional = word in OPENERS or (conditional and word in ("", "and"))
        if conditional:
            _condition(part, said, reader)
            continue
        for clause in clauses(part, reader) if said.claims or relations(part) else [part] * bool(part):
            if said.claims and not column and _is_condition(clause, reader):
                said.conditions.append(clause)
            else:
                said.claims.append(clause)
    if not said.claims:
        raise items[0].refusal("this formula claims nothing")
    if len(said.claims) > 1 and (loose := next((each for each in said.claims if not relations(each)), None)):
        bad = next((item for run in runs(loose) for item in run if item.kind == "bad"), None)
        hint = r"Write `\cdot` if it is a factor, or start a remark with `\text{by ...}`"
        raise bad.refusal(bad.text) if bad else loose[0].refusal("this part stands apart, with no relation", hint)
    return said


def _condition(items: list[Item], said: Statement, reader: Reader) -> None:
    """`where c = 1` defines c from here on, but `for x = 1` and `(x = 1)` restrict this claim alone."""
    for clause in clauses(items, reader):
        sign = next((item.text for item in relations(clause)), "")
        has_letters = any(item.kind == "letter" for run in runs(split(clause, "relation")[-1]) for item in run)
        defines = _opener(items) in ("where", "with") or (has_letters and _opener(items) not in OPENERS)
        listing = any(item.matches("sign", ",") or item.closing == r"\pm" for item in clause)
        if not listing and (sign in (":=", r"\equiv") or (sign == "=" and defines)):
            said.definitions.append(clause[1:] if _opener(clause) in OPENERS else clause)
        else:
            said.conditions.append(clause)


def _opener(items: Items) -> str:
    return items[0].text.lower() if items and items[0].kind == "word" else ""


def _parts(items: Items) -> list[tuple[list[Item], bool]]:
    """The runs between wide spaces and words, each with whether it has its own point of alignment."""
    parts, aligned, apart = [list[Item]()], [False], False
    for item in items:
        part = parts[-1]
        if item.kind in ("gap", "cell") or item.matches("sign", ":"):
            apart = True
            continue
        word = item.kind == "word" and item.text.lower() in OPENERS | _REASONS | _CONNECTIVES
        aside = item.is_bracket and (bool(relations(item.parts[0])) or _opener(item.parts[0]) in OPENERS | _REASONS)
        aside = aside and bool(relations(part)) and (item.space > 0 or apart) and part[-1].kind != "bold"
        in_prose = bool(part) and (part[-1].kind == "word" and len(part[-1].text) > 1)
        ended = bool(part) and (part[-1].ends_value or part[-1].matches("sign", *",;."))
        follows = item.starts_value or (bool(part) and item.matches("sign", "-") and part[-1].matches("sign", *",;"))
        integrand = item.text == "d" and any(each.matches("command", r"\int") for each in part)
        phrase = in_prose and (not apart or _opener(part) in OPENERS)
        if ended and not phrase and (word or aside or (apart and follows and not integrand)):
            parts.append([])
            aligned.append(False)
        aligned[-1] |= apart and item.kind == "relation"
        parts[-1].append(item)
        apart = False
    return [(trimmed(part), column) for part, column in zip(parts, aligned, strict=True) if trimmed(part)]


def _is_remark(items: Items) -> bool:
    """Words that give a reason or a label, and do not qualify the claim."""
    if _opener(items) in _REASONS:
        return True
    said = [item.text.lower() for item in items if item.kind == "word"]
    if not said:
        return spelling(items) in ("*", "**", r"\star")
    prose = (
        items[0].kind == "word"
        and (len(items[0].text) > 2 or items[0].text[1:].isupper())
        and _opener(items) not in _CONNECTIVES
    )
    return prose and not relations(items) and not _QUALIFIERS.intersection(said)


def _is_condition(items: Items, reader: Reader) -> bool:
    """Whether a formula that follows a claim, with no word before it, restricts that claim."""
    signs, sides = [item.text for item in relations(items)], split(items, "relation")
    if not signs:
        return any(item.kind == "word" for item in items)
    if signs == ["in"] or (signs == ["="] and any(item.matches("sign", ",") for item in items)):
        return True
    if signs[0] in ARROWS or signs[0] in (r"\ll", r"\gg"):
        return lone_name(sides[0], reader.scope) is not None
    if not all(sign in _ORDERS for sign in signs):
        return False
    letters = [{item.text for run in runs(side) for item in run if item.kind == "letter"} - {"pi"} for side in sides]
    for at, side in enumerate(sides):
        side = list(side[0].parts[0]) if len(side) == 1 and side[0].matches("group", "|") else side
        side = [item for item in side if item.kind != "word"]
        names = [lone_name(run, reader.scope) for run in split(side, "sign", ",")]
        alone = not any(letters[at] & other for other in letters[:at] + letters[at + 1 :])
        if alone and all(name and not reader.scope.is_defined(name) for name in names):
            return True
    if sum(map(bool, letters)) == 1 or not set.intersection(*letters):
        hint = r"Put `\text{for}` before a condition, or give a claim a row of its own"
        raise items[0].refusal("this inequality may be a condition or a second claim", hint)
    return False


def is_restriction(items: Items, reader: Reader) -> bool:
    """Whether it does no more than say where some variables lie."""
    try:
        found = clauses(items, reader) if relations(items) else []
        return bool(found) and all(_is_condition(clause, reader) for clause in found)
    except Unreadable:
        return False


def is_assumption(items: Items, scope: Scope) -> bool:
    """Whether a formula on its own has a form that only an assumption has: x ∈ S, `p, q > 0` or `x > 0, y < 1`."""
    reader = Reader([], items[0], scope)
    found = clauses([item for item in items if item.kind != "gap"], reader)
    if any(item.kind == "word" and item.text in OPENERS for item in items) or not found:
        return False
    try:
        simple = all(_is_condition(clause, reader) for clause in found)
    except Unreadable:
        return False
    marked = any(item.matches("relation", "in") or item.matches("sign", ",") or item.kind == "word" for item in items)
    return simple and marked and not any(item.text in ARROWS for item in relations(items))
