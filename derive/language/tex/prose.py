"""What the text round a display says of its names: conditions, limits, and meanings that the display depends on.

Inline formulas are never checked. They are read so that a display is not judged apart from its own sentence.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace

from derive.language.tex.conditions import ARROWS, Conditions, approach, read_conditions
from derive.language.tex.definitions import head
from derive.language.tex.document import Display, Sentence
from derive.language.tex.expressions import Reader
from derive.language.tex.items import APART, Item, Items, relations, split, trimmed
from derive.language.tex.layout import layout
from derive.language.tex.names import lone_name, survey
from derive.language.tex.plain import Plain
from derive.language.tex.rows import is_restriction
from derive.language.tex.scope import Scope
from derive.language.tex.tokens import Source, Stream, Token, Unreadable

_CUE = r"(?:for|if|when|whenever|provided|assuming|assume|suppose|let|fix|where|with|since|because|given)"
_KIND = r"(?:real|reals|integers?|positive|negative|non ?negative|non ?zero|even|odd|large|small)"
_FILLER = r"(?:all|any|every|each|that|be|is|are|an?|fixed|arbitrary|numbers?|sufficiently|enough)"
_ATOM = rf"(?:(?:{_KIND}|{_FILLER}) )*\$\d+ (?:(?:(?:be|is|are|an?) )*(?:{_KIND} )+(?:numbers? |enough )?)?"
_JOINT = r"(?:, and |, |and |or |with |such that )"
_PHRASE = re.compile(rf"\b{_CUE} {_ATOM}(?:{_JOINT}{_ATOM})*")
_TRAILING = re.compile(rf"(?:, )?(?:(?:which |that |this )?(?:holds|is valid|is true|valid) )?({_PHRASE.pattern})")
_BREAK = re.compile(r"; |\b(?:but|while|whereas|however) ")
_DOUBT = re.compile(
    r"\b(?:not|no|nor|fails?|false|except|unless|otherwise|although|unlike|general|even (?:if|for|when)) "
)
_PREMISE = re.compile(r"(?:\w+ ){0,2}(?:let|suppose|assume|fix) ")
_LASTING = re.compile(r"\b(?:let|suppose|assum\w+|fix\w*|throughout|consider|where|with|defin\w+) ")
_EXPLAINS = re.compile(r"(?:here|where|this (?:holds|is valid|is true|requires|needs)) ")
_POSITED = re.compile(
    r"\b(?:suppose|assume|assuming|provided|if|iff|when|whenever|unless|such|satisfying|subject to|solves?"
    r"|(?:solutions?|roots?) (?:of|to)|(?:under|to|with) the (?:condition|constraint|assumption)s?) "
    r"(?:now |further |also )?(?:that )?(?:: )?$"
)
_SPECIAL_CASE = re.compile(r"\b(?:if|iff|when|whenever|at|for|unless|case|equality|then|gives|yields) (?:\w+ ){0,2}$")
_PUT_IN = re.compile(
    r"\b(?:for|at|when|if|with|set|setting|put|putting|taking|choosing) \$(\d+) "
    r"(?:(?:,|we|one|this|it|then|have|has|gets?|finds?|obtains?|gives|yields|becomes|reduces|to|that|:) )*$"
)
_SOME = re.compile(r"\b(?:some|exists?|there (?:is|are)|suitable|universal|absolute) (?:\w+ ){0,3}\$(\d+) ")


@dataclass(frozen=True)
class Meaning:
    """The text gives `name` a meaning. It bears on a claim that has the name and, if there are any, one of `others`."""

    name: str
    others: frozenset[str]
    cause: str
    hint: str


@dataclass
class Setting:
    """`limits` are the arrows of a display's sentence, for expansions that do not give their own.

    The display is `posited` if the words before it make it a premise, or an equation to be solved.
    """

    limits: list[Items] = field(default_factory=list)
    conditions: list[Items] = field(default_factory=list)
    meanings: list[Meaning] = field(default_factory=list)
    posited: bool = False

    def conditions_on(self, names: set[str], scope: Scope) -> Conditions:
        """The conditions that bear on these variables."""
        found = Conditions()
        for items in self.conditions:
            about = survey(items, scope)[0]
            about = about.union(*(scope.definitions[name].names for name in about & scope.definitions.keys()))
            if not about & names:
                continue
            try:
                read_conditions(Reader([], items[0], scope), items, found)
            except Unreadable as failure:
                if not about & names <= scope.assumed:
                    cause = f"a condition in the text is not read: {failure.cause}"
                    raise Unreadable(cause, failure.start, "State it with `% derive: assume`") from None
        return found

    def limits_of(self, names: frozenset[str], scope: Scope) -> list[tuple[str, Plain]]:
        """The variable and the point of each arrow that bears on these variables."""
        found = {}
        for items in self.limits:
            with suppress(Unreadable):
                name, point = approach(Reader([], items[0], scope), items, items[0])
                if scope.model or name in names:
                    found[name, point.text] = (name, point)
        return list(found.values())


class Prose:
    def __init__(self, source: Source, scope: Scope) -> None:
        self.source, self.scope = source, scope
        self._formulas: dict[Sentence, list[list[Item]]] = {}
        self._lasting: dict[str, Meaning] = {}

    def notice(self, sentence: Sentence) -> list[list[Item]]:
        """Remember the functions and the definitions of a sentence. Gives its formulas."""
        if sentence not in self._formulas:
            self._formulas[sentence] = formulas = [list[Item]() for _ in sentence.formulas]
            for at, tokens in enumerate(sentence.formulas):
                with suppress(Unreadable):
                    formulas[at] = trimmed(layout(tokens))
                self.scope.functions |= survey(formulas[at], self.scope)[1]
            for meaning in self._definitions(sentence):
                if self.scope.is_new(meaning.name):
                    self._lasting[meaning.name] = meaning
            if "@" not in sentence.text or _LASTING.search(sentence.text):
                self._mention(self._conditions(sentence.text, formulas))
        return self._formulas[sentence]

    def _mention(self, conditions: list[Items]) -> None:
        """Remember where the text says that variables lie, since a later display may rely on it."""
        latest = dict[str, tuple[int, list[str]]]()
        for items in conditions:
            reader, found = Reader([], items[0], self.scope), Conditions()
            if relations(items) and not is_restriction([item for item in items if item.kind != "word"], reader):
                continue
            with suppress(Unreadable):
                read_conditions(reader, items, found)
                for name in found.names if found.facts else ():
                    latest.setdefault(name, (self.source.line(items[0].start), []))[1].extend(found.facts)
        self.scope.mentioned |= latest

    def setting(self, display: Display) -> Setting:
        sentence = display.sentence
        self.notice(_asides(display))
        formulas = self.notice(sentence)
        before, _, after = sentence.text.partition(f"@{display.place} ")
        setting = Setting([items for items in formulas if any(sign.text in ARROWS for sign in relations(items))])
        setting.posited = _POSITED.search(before[-80:]) is not None
        if not after and (later := sentence.following) and _EXPLAINS.match(later.text):
            self.notice(later)
        trailing = _TRAILING.match(after)
        phrases = _leading(before) + ([trailing[1]] if trailing else [])
        setting.conditions = [each for phrase in phrases for each in self._conditions(phrase, formulas)]
        setting.meanings = [*self._definitions(sentence), *self._lasting.values(), *self._constants(sentence)]
        for match in (_PUT_IN.search(before), trailing and _PUT_IN.match(trailing[1])):
            if match and (meaning := self._definition(formulas[int(match[1])])):
                setting.meanings.append(replace(meaning, others=frozenset()))
        if (earlier := sentence.previous) and before.startswith("then ") and _PREMISE.match(earlier.text):
            formulas = self.notice(earlier)
            setting.conditions += [c for phrase in _leading(earlier.text) for c in self._conditions(phrase, formulas)]
        return setting

    def _conditions(self, phrase: str, formulas: list[list[Item]]) -> list[Items]:
        """Those parts of a phrase such as `for integers $n$ and $x > 0$` that restrict a variable."""
        found, shared = list[list[Item]](), list[str]()
        for joint, atom in re.findall(rf"({_JOINT})?({_ATOM})", phrase.replace("non ", "non")):
            items = formulas[int(re.sub(r"\D", "", atom))]
            kinds, signs = re.findall(rf"\b{_KIND}\b", atom), relations(items)
            # In `for positive $a$ and $b$`, the word is for both.
            kinds = kinds or (shared if joint in (", ", "and ", ", and ") and lone_name(items, self.scope) else [])
            shared = kinds if not re.search(_KIND, atom.partition("$")[2]) else []
            listed = len(signs) == 1 and any(item.matches("sign", ",") for item in items)
            if not items or not (signs or kinds) or any(sign.text in (*ARROWS, "~", ":=", r"\equiv") for sign in signs):
                continue
            if signs and signs[0].text == "=" and not listed:
                continue
            joined, *words = (Item("word", word, items[0].start, items[0].end, space=APART) for word in ["or", *kinds])
            if joint == "or " and found:
                found[-1] += [joined, *words, *items]
            else:
                found.append([*words, *items])
        return list(found)

    def _definitions(self, sentence: Sentence) -> list[Meaning]:
        found = []
        for match in re.finditer(r"\$(\d+) ", sentence.text):
            meaning = self._definition(self._formulas[sentence][int(match[1])])
            lead = sentence.text[max(0, match.start() - 60) : match.start()]
            if meaning and meaning.others and not _SPECIAL_CASE.search(lead):
                found.append(meaning)
        return found

    def _definition(self, items: Items) -> Meaning | None:
        signs, sides = relations(items), split(items, "relation")
        found = head(sides[0], self.scope) if signs and signs[0].text in ("=", ":=", r"\equiv") else None
        if not found or found.parameters or any(item.matches("sign", ",") for item in sides[1]):
            return None
        others = survey(sides[1], self.scope)[0] - {"e", "pi"}
        if found.name in others:
            return None
        cause = f"`{found.name}` gets a value in the text on line {self.source.line(items[0].start)}"
        shown = self.source.excerpt(items[0].start, max(item.end for item in sides[1] or items))
        hint = f"Repeat it as `% derive: let {shown}`, or leave it free with `% derive: assume {found.name} real`"
        return Meaning(found.name, frozenset(others), cause, hint)

    def _constants(self, sentence: Sentence) -> list[Meaning]:
        """Names as in `for some constant $C > 0$`."""
        found = []
        for match in _SOME.finditer(sentence.text):
            for side in split(self._formulas[sentence][int(match[1])], "relation"):
                if names := list(filter(None, (lone_name(run, self.scope) for run in split(side, "sign", ",")))):
                    cause = "the text claims this for some `{}`, and a claim is read as being about every value"
                    found += [Meaning(name, frozenset(), cause.format(name), "Give it a value") for name in names]
                    break
        return found


def _asides(display: Display) -> Sentence:
    """The inline formulas of its \\intertext and its tags."""
    formulas = list[list[Token]]()
    for at, token in enumerate(display.tokens):
        if token.text in (r"\intertext", r"\shortintertext", r"\tag"):
            stream = Stream(display.tokens[at + 1 : at + 1000])
            with suppress(Unreadable):
                stream.accept("*")
                stream = Stream(stream.argument())
                while stream:
                    formulas += [stream.until("$")] if stream.take().text == "$" else []
    return Sentence("".join(f"${at} " for at in range(len(formulas))), formulas)


def _leading(text: str) -> list[str]:
    """The conditions that open a clause: those since the last display, or else the ones that it had."""
    for at, stretch in reversed(list(enumerate(re.split(r"@\d+ ", _BREAK.split(text)[-1])))):
        if at and (trailing := _TRAILING.match(stretch)):
            stretch = stretch[trailing.end() :]
        if _DOUBT.search(stretch):
            break
        if phrases := _PHRASE.findall(stretch):
            return phrases
    return []
