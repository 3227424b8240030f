"""Names with their subscripts, accents, stars and primes: w_i_star from w_i^\\ast, and x_bar from \\bar{x}."""

from dataclasses import dataclass, replace

from derive.language.tex.items import APART, TOUCHING, Item, Items, runs, spelling
from derive.language.tex.scope import Scope
from derive.language.tex.tokens import Unreadable
from derive.language.tex.vocabulary import INDICES, words

_RESERVED = words("and or not for in as if oo inf assume let model integer real")
_IN_SUBSCRIPT = {",": "_", "+": "plus", "-": "minus", r"\infty": "infty"}


class Cursor:
    """A place in a run of items. `near` stands in for the place of an empty run."""

    def __init__(self, items: Items, near: Item) -> None:
        self.items, self.at = list(items), 0
        self._end = Item("end", "", items[-1].end if items else near.start, near.end)

    def peek(self, ahead: int = 0) -> Item:
        return self.items[self.at + ahead] if self.at + ahead < len(self.items) else self._end

    def take(self) -> Item:
        item = self.peek()
        self.at += 1
        return item

    def accept(self, kind: str, *texts: str) -> Item | None:
        return self.take() if self.peek().matches(kind, *texts) else None

    @property
    def done(self) -> bool:
        return self.at >= len(self.items)

    def scripts(self) -> tuple[Item | None, Item | None]:
        """The subscript and the superscript that come next, in either order."""
        below = self.script("_")
        above = self.script("^")
        return below or self.script("_"), above

    def script(self, sign: str) -> Item | None:
        item, following = self.accept("script", sign), self.peek()
        one_digit = item and item.end - item.start == 2 and item.parts[0][0].kind == "digit"
        if item and one_digit and following.kind == "digit" and following.space == TOUCHING:
            digits = item.parts[0][0].text + following.text
            raise item.refusal(f"in `{sign}{digits}` the script is only one digit", f"Write `{sign}{{{digits}}}`")
        return item


@dataclass(frozen=True)
class Name:
    """`above` is an exponent, which is no part of the name, but may come before the subscript."""

    item: Item
    stem: str
    below: Item | None = None
    marks: tuple[str, ...] = ()
    primes: int = 0
    above: Item | None = None

    @property
    def family(self) -> str:
        """The name without its subscript and primes."""
        return "_".join((self.stem, *self.marks))

    def label(self, scope: Scope) -> str | None:
        """The subscript as part of a name, or None if it is a formula such as n + 1."""
        items = self.below.parts[0] if self.below else []
        items = items[0].parts[0] if len(items) == 1 and items[0].matches("group", "{") else items
        if len(items) > 1 and any(item.matches("sign", "+", "-") for item in items):
            return None
        pieces = []
        for item in items:
            if item.kind in ("letter", "digit", "word", "name", "function", "operator"):
                pieces.append(scope.letter(item.text))
            elif item.text in _IN_SUBSCRIPT:
                pieces.append(_IN_SUBSCRIPT[item.text])
            else:
                return None
        return "".join(pieces)

    def unprimed(self, scope: Scope) -> str | None:
        label = self.label(scope)
        return None if label is None else "_".join((self.stem, *filter(None, [label]), *self.marks))

    def text(self, scope: Scope) -> str:
        if (name := self.unprimed(scope)) is None:
            hint = f"Define the sequence first, as in `% derive: let {self.stem}_n = ...`"
            raise self.item.refusal(
                f"the subscript of `{self.stem}` is a formula, but `{self.stem}` is not defined", hint
            )
        if name in _RESERVED or not name.isidentifier():
            raise self.item.refusal(f"unexpected word `{name[:40]}`")
        return "euler_gamma" if name == "gamma_E" else name + "_prime" * self.primes

    def indices(self, scope: Scope) -> list[str]:
        """The letters of the subscript."""
        return [
            scope.letter(item.text)
            for run in runs(self.below.parts[0] if self.below else [])
            for item in run
            if item.kind == "letter"
        ]


def starts_name(item: Item) -> bool:
    if item.matches("group", "{"):
        return (
            bool(item.parts[0])
            and starts_name(item.parts[0][0])
            and all(each.kind == "mark" or each.matches("script", "_") for each in item.parts[0][1:])
        )
    return item.kind in ("letter", "word", "name", "operator", "accent")


def increment(first: Item, second: Item) -> str:
    """The name that Δ or δ would make with the letter straight after it; or else ""."""
    close = first.matches("letter", "Delta", "delta") and second.kind == "letter" and second.space != APART
    return first.text + second.text if close else ""


def read_name(cursor: Cursor, scope: Scope) -> Name:
    item = cursor.take()
    if not starts_name(item):
        raise item.refusal("a variable is missing here")
    if item.parts:
        inner = Cursor(item.parts[0], item)
        name = read_name(inner, scope) if starts_name(inner.peek()) else None
        if name is None or not inner.done or name.above:
            raise item.refusal("an accent is read only on a single letter", "Write an average as a sum or an integral")
        name = replace(name, item=item, marks=(*name.marks, *([item.text] if item.kind == "accent" else [])))
        if name.family == "O_cal":
            name = replace(name, stem="O", marks=())
    else:
        name = Name(item, scope.letter(item.text))
        if (joined := increment(item, cursor.peek())) in scope.increments:
            cursor.take()
            name = Name(item, joined)
    while True:
        if cursor.accept("mark", "*"):
            name = replace(name, marks=(*name.marks, "star"))
        elif cursor.accept("mark", "'"):
            name = replace(name, primes=name.primes + 1)
        elif not name.below and (below := cursor.script("_")):
            name = replace(name, below=below)
        elif not name.above and (above := cursor.script("^")):
            name = replace(name, above=above)
        else:
            return name
        if len(name.marks) + name.primes > 20:
            raise item.refusal("too many stars or primes")


def lone_name(items: Items, scope: Scope) -> str | None:
    """The name that these items spell, if they are one name and no more."""
    if not items or not starts_name(items[0]):
        return None
    cursor = Cursor(items, items[0])
    try:
        name = read_name(cursor, scope)
        return name.text(scope) if cursor.done and not name.above else None
    except Unreadable:
        return None


def survey(items: Items, scope: Scope) -> tuple[set[str], set[str]]:
    """The names that stand somewhere as only a variable does, and those that stand as only a function does.

    The first have no bracket after them, and the second have one that a product would not need, as in p(x).
    """
    bare, called = set[str](), set[str]()
    pending = [items]
    while pending:
        if not (run := pending.pop()):
            continue
        cursor = Cursor(run, run[0])
        while not cursor.done:
            if not starts_name(cursor.peek()):
                item = cursor.take()
                pending += item.parts if item.kind != "bold" else ()
                continue
            try:
                name = read_name(cursor, scope)
                pending += name.above.parts if name.above else ()
                bare.update(letter for letter in name.indices(scope) if letter in INDICES)
                text, bracket = name.text(scope), bracket_at(cursor)
            except Unreadable:
                continue
            if bracket and cursor.peek(1).kind == "script" and any(each.kind == "mark" for each in bracket.parts[0]):
                continue  # The power in (w^*)^2 does need the bracket.
            if bracket and (lone_name(bracket.parts[0], scope) or spelling(bracket.parts[0]).isdigit()):
                called.add(text)
            elif not bracket and not (name.stem in ("d", "Delta", "delta") and starts_name(cursor.peek())):
                bare.add(text)
    return bare, called


def holds_arguments(bracket: Item, following: Item) -> bool:
    """Whether a product would have no need of this bracket, since it has no sum inside and no power on it."""
    is_sum = any(item.matches("sign", "+", "-") for item in bracket.parts[0][1:])
    return not is_sum and not following.matches("script", "^") and not following.matches("sign", "!")


def bracket_at(cursor: Cursor) -> Item | None:
    """The bracket that comes next, even if it is in braces, as in f{\\left(x\\right)}."""
    item = cursor.peek()
    if item.matches("group", "{") and len(item.parts[0]) == 1:
        item = item.parts[0][0]
    return item if item.is_bracket else None


def number_set(items: Items) -> str:
    """R, N_0, Z^+ and the like, from \\mathbb{R} with its scripts; or else ""."""
    return spelling([*items[0].parts[0], *items[1:]]) if items and items[0].kind == "bold" else ""
