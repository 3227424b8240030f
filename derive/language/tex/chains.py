"""From the rows of a display to Lines: claims, their conditions, and definitions."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from derive.language.lines import Line
from derive.language.tex import models, plain
from derive.language.tex import vocabulary as known
from derive.language.tex.calculus import check_sequences
from derive.language.tex.conditions import Conditions, approach, chain, read_conditions
from derive.language.tex.definitions import Head, define, head, notice_increment
from derive.language.tex.expressions import Reader, expression
from derive.language.tex.items import Item, Items, relations, spelling, split
from derive.language.tex.names import survey
from derive.language.tex.plain import Plain
from derive.language.tex.prose import Setting
from derive.language.tex.rows import Row, Statement, statement
from derive.language.tex.scope import Scope
from derive.language.tex.tokens import Source, Unreadable

_DEFINING = (":=", r"\equiv", "=")
_MONOMIAL = re.compile(r"-?(?:log\(\w+\)|\w+(?:\^[0-9]+)?(?:[*/]\w+(?:\^[0-9]+)?)?)")
_DECIMAL = re.compile(r"(-?[0-9]+\.[0-9]+)\.\.\.")
_NOTHING = Line(0, "")
Directives = Callable[[Row], tuple[list[Line], bool]]


@dataclass
class _Step:
    """A row's claim, or else its finished `line`. `continues` says that its first side ends the step before."""

    row: Row
    line: Line | None = None
    sides: list[Plain] = field(default_factory=list)
    signs: list[str] = field(default_factory=list)
    given: Conditions = field(default_factory=Conditions)
    continues: bool = False
    closed: bool = False
    """Whether the next step must repeat the side from which it goes on."""

    @property
    def names(self) -> frozenset[str]:
        return frozenset().union(*(side.names for side in self.sides))

    @property
    def is_asymptotic(self) -> bool:
        return "~" in self.signs or "->" in self.signs or any("order" in side.notes for side in self.sides)


class Chains:
    """Reads displays in turn. Unless `defining`, an equals sign always makes a claim."""

    def __init__(self, source: Source, scope: Scope, *, defining: bool = True) -> None:
        self.source, self.scope, self.defining = source, scope, defining
        self.last: Plain | None = None
        """The side from which a row that starts with a relation goes on."""
        self._carried, self._setting = Conditions(), Setting()

    def display(self, rows: list[Row], setting: Setting, before: Directives) -> list[Line]:
        """`before` carries out the directives that come before a row. It gives their lines, and whether to skip it."""
        self._setting = setting
        for row in rows if self.defining else []:
            notice_increment([item for item in row.items if item.kind != "cell"], self.scope)
        surveyed = survey([item for row in rows for item in (*row.items, row.gap)], self.scope)
        self.scope.functions |= surveyed[1]
        chains = list[list[_Step]]()
        for at, row in enumerate(rows):
            if not chains or row.items[0].kind != "relation":
                chains.append([])
            directives, skipped = before(row)
            chains[-1] += [_Step(row, line) for line in directives]
            self.scope.bare, self.scope.called = surveyed
            if skipped:
                self._skip(row)
                chains[-1].append(_Step(row, _NOTHING))
            elif at + 1 < len(rows) and rows[at + 1].items[0].matches("relation", "=>", "<=>"):
                chains[-1].append(self._unread(row, _implication(rows[at + 1].items[0])))
            else:
                chains[-1] += self._row(row)
        return [line for steps in chains for line in self._lines(steps) if line is not _NOTHING]

    def _skip(self, row: Row) -> None:
        """The next row may still go on from its last side."""
        self.last = None
        self.unsettle(row.items)
        with suppress(Unreadable):
            claim = statement(row.items, Reader([], row.items[0], self.scope)).claims[-1]
            self.last = expression(split(claim, "relation")[-1], claim[0], self.scope)

    def unread(self, start: int, end: int, failure: Unreadable) -> Line:
        return Line(self.source.line(start), self.source.excerpt(start, end), str(self.source.error(failure)))

    def _unread(self, row: Row, failure: Unreadable) -> _Step:
        return _Step(row, self.unread(row.start, row.end, failure))

    def _row(self, row: Row) -> list[_Step]:
        before, self.last = self.last, None
        steps = list[_Step]()
        reader = Reader([], row.items[0], self.scope)
        try:
            said = statement(row.items, reader)
            given = Conditions()
            for items in said.conditions:
                read_conditions(reader, items, given)
            for items in self._asides(said):
                steps += self._claim(row, items, None, Conditions(), aside=True)
        except Unreadable as failure:
            self.unsettle(row.items)
            return [*steps, self._unread(row, failure)]
        for items in said.claims:
            self.last = before
            for part in _exact_parts(items):
                own = row if part == said.claims[0] and len(said.claims) == 1 else Row(part)
                before, self.last = self.last, None
                try:
                    with self.scope.binding(*(name for name in given.names if not self.scope.is_defined(name))):
                        steps += self._claim(own, part, before, given)
                except Unreadable as failure:
                    self.unsettle(part)
                    steps.append(self._unread(own, failure))
        if len(said.claims) > 1:
            self.last = None
        return steps

    def _asides(self, said: Statement) -> list[list[Item]]:
        """Definitions that follow the claim which uses them, as after `where`. They leave `said`."""
        needed = set.union(*survey(said.claims[0], self.scope))
        found = list(said.definitions)
        for items in said.claims[1:]:
            first = head(split(items, "relation")[0], self.scope)
            if not first or not self.defining or not self.scope.is_new(first.name):
                continue
            if first.name in needed and not _is_head(said.claims[0], first, self.scope):
                said.claims.remove(items)
                found.append(items)
        return found

    def unsettle(self, items: Items) -> None:
        """If an unread row may be a definition, later claims about its name would be judged without it."""
        sides, signs = split(items, "relation"), relations(items)
        for at, sign in enumerate(signs):
            side = sides[at + 1] if sign.text == "=:" or (at and sign.text == r"\equiv") else sides[at]
            found = head(side, self.scope) if at == 0 or side is sides[at + 1] else None
            anew = sign.text in (":=", "=:")
            if found and (anew or self.scope.is_new(found.name)) and sign.text not in known.COMPARISONS[1:]:
                self.scope.forget(found.name)
                name = found.family + "_" if found.index else found.name
                self.scope.unsettled.setdefault(name, self.source.line(items[0].start))

    def _claim(
        self, row: Row, items: Items, before: Plain | None, given: Conditions, aside: bool = False
    ) -> list[_Step]:
        parts, signs, steps = split(items, "relation"), relations(items), list[_Step]()
        if not signs:
            expression(items, items[0], self.scope)
            raise items[0].refusal("this formula has no relation, so it claims nothing")
        continues = not parts[0]
        if signs[0].text != ":=":
            models.notice_growth(parts, self.scope)
        if len(signs) == 1 and signs[0].text == "=" and (decimal := _DECIMAL.fullmatch(spelling(parts[1]))):
            return [self._digits(row, self._sides(parts[:1], signs, before)[0], decimal[1], given)]
        closing = self._closing_definition(parts, signs)
        if closing:
            parts, signs = parts[:-1], signs[:-1]
        if signs and parts[0] and (found := self._opening_definition(parts, signs[0], given, aside)):
            text, before = define(found, parts[1], signs[0], self.scope, partial=bool(given.facts))
            steps.append(_Step(row, line := Line(self.source.line(row.start), text, inferred=True)))
            self.scope.mentioned |= dict.fromkeys(given.names if given.facts else (), (line.number, given.facts))
            parts, signs = [[], *parts[2:]], signs[1:]
        self.last = before
        if signs or parts[0]:
            self.last = None
            # The last side is read first, so that the next row can go on from it whatever else is wrong.
            try:
                self.last = last = expression(parts[-1], (signs or items)[-1], self.scope)
            except Unreadable:
                self._sides(parts[:-1], signs, before)
                raise
            sides = [*self._sides(parts[:-1], signs, before), last]
            if signs:
                steps.append(self._step(row, sides, signs, replace(given), continues))
        if closing:
            if self.last is None:
                raise items[0].refusal("this row goes on from a formula that was not read")
            text, self.last = define(closing, self.last, items[-1], self.scope)
            steps.append(_Step(row, Line(self.source.line(row.start), text, inferred=True)))
        return steps

    def _digits(self, row: Row, side: Plain, decimal: str, given: Conditions) -> _Step:
        """= 0.721... holds if the digits are right, whether they were cut off or rounded."""
        self._check_meant([side], row.items[0], given)
        error = plain.call(
            "abs", plain.total([("+", side), ("+" if "-" in decimal else "-", Plain(decimal.lstrip("-")))])
        )
        unit = Plain("0." + "1".zfill(len(decimal.partition(".")[2])))
        step = self._step(row, [error, unit], [replace(row.items[0], text="<", parts=())], replace(given), False)
        self.last = side
        return replace(step, closed=True)

    def _sides(self, parts: list[list[Item]], signs: list[Item], before: Plain | None) -> list[Plain]:
        if parts and not parts[0]:
            if signs[0].text in ("=>", "<=>"):
                raise _implication(signs[0])
            if before is None:
                raise signs[0].refusal("this row starts with a relation, but no side before it was read")
            return [before, *(expression(part, signs[0], self.scope) for part in parts[1:])]
        return [expression(part, signs[0], self.scope) for part in parts]

    def _opening_definition(self, parts: list[list[Item]], sign: Item, given: Conditions, aside: bool) -> Head | None:
        found = head(parts[0], self.scope) if sign.text in _DEFINING else None
        if found is None:
            if aside:
                raise sign.refusal("this is neither a condition nor the definition of a name")
            return None
        old = self.scope.definitions.get(found.name)
        if old and old.partial and sign.text == "=" and found.parameters and given.facts:
            del self.scope.definitions[found.name]
            raise sign.refusal(f"`{found.name}` may be defined in pieces", "Use the `cases` environment")
        if sign.text == ":=":
            if old and found.name in set.union(*survey(parts[1], self.scope)):
                raise sign.refusal(f"`{found.name}` is defined in terms of itself")
            return found
        is_models = models.is_local_constant(found.name, "".join(found.parameters), self.scope)
        if not self.scope.is_new(found.name) or found.is_standard or is_models:
            if aside and not old:
                raise sign.refusal(f"`{found.name}` is already a variable, so it cannot be defined here")
            return None
        circular = not found.parameters and found.name in survey(parts[1], self.scope)[0]
        return found if (self.defining or aside or sign.text != "=") and not circular else None

    def _closing_definition(self, parts: list[list[Item]], signs: list[Item]) -> Head | None:
        found = head(parts[-1], self.scope) if signs[-1].text in ("=:", ":=", r"\equiv") else None
        if not found or not self.scope.is_new(found.name) or found.name in survey(parts[-2], self.scope)[0]:
            return None
        left = head(parts[-2], self.scope)
        return None if signs[-1].text != "=:" and left and self.scope.is_new(left.name) else found

    def _step(self, row: Row, sides: list[Plain], items: list[Item], given: Conditions, continues: bool) -> _Step:
        signs = ["=" if item.text in (":=", "=:", r"\equiv") else item.text for item in items]
        for at, item in enumerate(items):
            if item.text in known.VAGUE:
                raise item.refusal(f"`{item.text}` makes no exact claim", known.VAGUE[item.text])
            if item.text in ("=>", "<=>"):
                raise _implication(item)
            if signs[at] not in (*known.COMPARISONS, "~", "->"):
                shown = self.source.excerpt(item.start, item.end)
                raise item.refusal(f"the relation `{shown}` is not read in a claim")
            if item.parts and item.parts[0]:
                given.limit = approach(Reader([], item, self.scope), item.parts[0], item)
        whole = plain.built("", plain.ATOM, sides)
        for name in sorted(whole.names):
            if f"whole {name}" in whole.notes:
                hint = "Give its limits, or differentiate the other side"
                raise items[0].refusal(f"an integral over `{name}` without limits is read only as a definite one", hint)
            if name in known.INDICES:
                check_sequences(whole, items[0], name)
        if self._setting.posited:
            fact = chain(sides, signs)
            self.scope.mentioned |= dict.fromkeys(whole.names, (self.source.line(row.start), [fact]))
            hint = f"Mark it `% derive: skip`. If later lines rely on it, add `% derive: assume {fact[:100]}`"
            raise items[0].refusal("the text makes this a condition, and not a claim", hint)
        self._check_meant(sides, items[0], given)
        self._check_implicit(sides, items[0])
        for meaning in self._setting.meanings:
            bears = meaning.name in whole.names and (not meaning.others or meaning.others & whole.names)
            if bears and not self.scope.is_declared(meaning.name):
                raise items[0].refusal(meaning.cause, meaning.hint)
        self.scope.used |= whole.names
        return _Step(row, None, sides, signs, given, continues)

    def _check_meant(self, sides: list[Plain], item: Item, given: Conditions) -> None:
        """Refuse what is false as it stands only because a name is explained in the prose."""
        alone = [side for side in sides if "gamma" in side.names]
        analytic = any(word in side.text for side in sides for word in ("limit(", "summation(", "integrate(", "gamma("))
        if len(alone) == 1 and not self.scope.is_declared("gamma") and (analytic or given.limit):
            hint = r"Write `\gamma_E` for the constant, or `% derive: assume gamma real` for a variable"
            raise item.refusal(r"`\gamma` may be Euler's constant", hint)
        first = sides[0]
        unknown = self.defining and first.is_name and self.scope.is_new(first.text) and not self.scope.model
        if unknown and all(first.text not in side.names for side in sides[1:]):
            hint = "Define it with `% derive: let`, or make the formula a `% derive: assume`"
            raise item.refusal(f"nothing says what `{first.text}` is", hint)

    def _check_implicit(self, sides: list[Plain], item: Item) -> None:
        """σ² = p(1 - p) and βF = -ln Z say what a new name is. As identities they would be absurd."""
        left, right = sides[0].names, frozenset().union(*(side.names for side in sides[1:]))
        absurd = item.text in _DEFINING and right and not left & right and _MONOMIAL.fullmatch(sides[0].text)
        new = [name for name in sorted(left - right) if self.scope.is_new(name) and not self.scope.model]
        if new and ((absurd and self.defining) or item.text == ":="):
            self.scope.unsettled |= dict.fromkeys(new, self.source.line(item.start))
            raise item.refusal(f"this seems to define `{new[-1]}`, but not by itself", "Use `% derive: let`")

    def _lines(self, steps: list[_Step]) -> list[Line]:
        """A condition holds from its row on, and one that only the last row has holds for the whole chain."""
        claims = [step for step in steps if step.line is None]
        resumed = bool(claims) and claims[0] is steps[0] and claims[0].continues
        facts = list(self._carried.facts) if resumed else []
        if claims and not any(step.given.facts for step in claims[:-1]):
            facts += claims[-1].given.facts
        limit = next(
            (step.given.limit for step in claims if step.given.limit), self._carried.limit if resumed else None
        )
        lines, joined, names = list[Line](), False, {name for step in claims for name in step.names}
        for step in steps:
            if step.line:
                lines.append(step.line)
                joined = False
                continue
            facts = list(dict.fromkeys(facts + step.given.facts))
            limit = step.given.limit or limit
            try:
                around = self._setting.conditions_on(names, self.scope)
                text = chain([Plain("") if step.continues and joined else step.sides[0], *step.sides[1:]], step.signs)
                eventual = (limit or around.limit) and set(step.signs) <= set(known.COMPARISONS[2:])
                if step.is_asymptotic or (eventual and not step.closed and not any(c.is_asymptotic for c in claims)):
                    if limit := limit or around.limit or self._from_prose(step):
                        check_sequences(plain.built("", plain.ATOM, step.sides), step.row.items[0], limit[0])
                        text += f" as {limit[0]} -> {limit[1].text}"
                elif step.given.limit and not any(each.is_asymptotic for each in claims):
                    hint = r"Write `\to`, `\sim` or an O( ) term"
                    raise step.row.items[0].refusal("a limit is given, but the relation is an exact one", hint)
                text += f" for {', '.join(dict.fromkeys(facts + around.facts))}" if facts or around.facts else ""
                mentioned = self._mentioned(step, facts + around.facts)
                lines.append(Line(self.source.line(step.row.anchor), text.strip(), mentioned=mentioned))
                joined = not step.closed
            except Unreadable as failure:
                lines.append(self.unread(step.row.start, step.row.end, failure))
                joined = False
        self._carried = Conditions(facts, limit=limit)
        return lines

    def _from_prose(self, step: _Step) -> tuple[str, Plain] | None:
        """None leaves it to an `assume x -> 0`, or to the order of the terms."""
        found = self._setting.limits_of(step.names, self.scope)
        if len(found) == 1:
            return found[0]
        if not found and (self.scope.tending or not {"~", "->"}.intersection(step.signs)):
            return None
        what = r"`\sim`" if "~" in step.signs else r"`\to`" if "->" in step.signs else "O( ) or o( )"
        hint = r"Add `\quad (x \to 0)` to the row"
        raise step.row.items[0].refusal(f"{what} needs to know which variable tends to what", hint)

    def _mentioned(self, step: _Step, facts: list[str]) -> tuple[tuple[int, str], ...]:
        """Earlier conditions on the variables that no `assume` has settled."""
        free = step.names - self.scope.assumed
        earlier = (self.scope.mentioned[name] for name in sorted(free & self.scope.mentioned.keys()))
        return tuple(dict.fromkeys((line, fact) for line, each in earlier for fact in each if fact not in facts))


def _exact_parts(items: list[Item]) -> list[list[Item]]:
    """A chain cut before and after each link that is not exact, so that the other links are still checked."""
    parts, inexact = [list[Item]()], False
    for at, item in enumerate(items):
        if item.kind == "relation":
            ahead = split(items[at + 1 : at + 200], "relation")[0]
            follows, inexact = inexact, item.text in known.VAGUE or bool(_DECIMAL.fullmatch(spelling(ahead)))
            if (follows or inexact) and relations(parts[-1]):
                parts.append([])
        parts[-1].append(item)
    return parts


def _is_head(items: Items, other: Head, scope: Scope) -> bool:
    found = head(split(items, "relation")[0], scope)
    return found is not None and found.stem == other.stem


def _implication(item: Item) -> Unreadable:
    hint = "Make the premise a `% derive: assume`, or pass over the display with `% derive: skip`"
    return item.refusal("an implication between equations is not read", hint)
