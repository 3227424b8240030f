"""`assume`, `let` and `model`, whether they are written in the plain language or in LaTeX."""

import re
from dataclasses import replace

from derive.language.tex import vocabulary as known
from derive.language.tex.conditions import Conditions, read_conditions
from derive.language.tex.definitions import define, head, notice_increment
from derive.language.tex.expressions import Reader, expression
from derive.language.tex.items import Item, Items, relations, split, trimmed
from derive.language.tex.models import with_bold_names
from derive.language.tex.names import survey
from derive.language.tex.scope import Definition, Scope
from derive.language.tex.tokens import Unreadable
from derive.language.tex.vocabulary import words

_WORD = re.compile(r"(?<![\w.])[^\W\d]\w*")
WORDS = words("in and or is integer integers real positive negative nonnegative nonzero even odd")
_KEYWORDS = WORDS | {"not", "for", "as", "oo"}
_ONLY_TEX = re.compile(r"[\\{}$|&]|\^\*|!(?!=)|\)\s*\(|(?<![\w.])[0-9.]+(?![eE][-+]?[0-9])(?:[^\W\d]|\s*\()")
_SIDE_BY_SIDE = re.compile(r"(?=(?<![\w.])([\w.]+|\))\s+(\w+))|(?=(\))(\w+))")
_PLAIN_LET = re.compile(r"\s*([^\W\d]\w*)\s*(?:\(([\w\s,]*)\))?\s*:?=(.*)", re.DOTALL)


def is_plain(text: str, scope: Scope, *, by_default: bool) -> bool:
    """Whether the text is in the plain language. Some, such as `ab > 0`, are in both, with different meanings."""
    if _ONLY_TEX.search(text):
        return False
    if any(not _KEYWORDS.intersection(pair) for pair in _SIDE_BY_SIDE.findall(text)):
        return False
    if "**" in text or "!=" in text or (by_default and "*" in text):
        return True
    for match in _WORD.finditer(text):
        stem = match[0].partition("_")[0].rstrip("0123456789")
        if stem in known.GREEK or stem in known.VARIANTS or stem in _KEYWORDS or match[0].endswith(("_star", "_bar")):
            return True
        if len(stem) > 3 or stem in known.FUNCTIONS or (stem != match[0] and "_" not in match[0]):
            return True
        if (len(stem) > 1 and scope.is_declared(match[0])) or (by_default and re.search(r"_\w\w", match[0])):
            return True
    return False


def respelt(text: str, scope: Scope) -> str:
    """Plain text with its names as the formulas have them: theta for θ, and a_n(n) for a sequence."""

    def name(match: re.Match[str]) -> str:
        stem, mark, rest = match[0].partition("_")
        word = scope.letter(known.GREEK_CHARACTERS.get(stem, stem)) + mark + rest
        found = scope.definitions.get(word)
        called = text[match.end() :].lstrip().startswith("(")
        return f"{word}({', '.join(found.parameters)})" if found and found.indexed and not called else word

    return _WORD.sub(name, text).strip()


def _names(text: str, scope: Scope) -> set[str]:
    """The variables of plain text, with those that its defined names stand on."""
    found = set[str]()
    for match in _WORD.finditer(text):
        if match[0] in scope.definitions:
            found |= scope.definitions[match[0]].names
        elif match[0] not in _KEYWORDS and not text[match.end() :].startswith("("):
            found.add(match[0])
    return found


def plain_assumption(text: str, scope: Scope) -> str:
    text = respelt(text, scope)
    names = _names(text, scope)
    scope.tending |= "->" in text or "→" in text
    scope.assumed |= names - {"e", "pi"} if names - {"e", "pi"} else names
    return text


def plain_definition(text: str, start: int, scope: Scope) -> str:
    if not (match := _PLAIN_LET.fullmatch(text)):
        raise Unreadable("`let` needs a name, an equals sign and a formula", start)
    stem, mark, label = match[1].partition("_")
    family = scope.letter(known.GREEK_CHARACTERS.get(stem, stem))
    name, body = family + mark + label, respelt(match[3], scope)
    parameters = [respelt(each, Scope(scope.shapes)) for each in (match[2] or "").split(",") if each.strip()]
    names = _names(body, scope) - {"e", "pi"}
    scope.increments |= {family} if re.fullmatch("[Dd]elta.+", family) else set()
    indexed = label in known.INDICES and label in names and label not in parameters
    parameters = [label] * indexed + parameters
    definition = Definition(name, tuple(parameters), frozenset(names - set(parameters)), indexed)
    scope.define(definition, family if indexed else name)
    return f"let {name}({', '.join(parameters)}) = {body}" if parameters else f"let {name} = {body}"


def assumption(items: Items, near: Item, scope: Scope) -> str:
    found = Conditions()
    scope.bare, scope.called = survey(items, scope)
    items = [item for item in items if item.kind != "gap"]
    with scope.binding("i"):
        read_conditions(Reader([], near, scope), items, found)
    if found.limit:
        scope.tending = True
        found.facts.append(f"{found.limit[0]} -> {found.limit[1].text}")
    if not found.facts:
        raise near.refusal("an assumption is an inequality, a range or a limit")
    scope.assumed |= {name for name in found.names if not scope.is_defined(name)}
    return ", ".join(found.facts)


def quotation(items: Items, near: Item, scope: Scope) -> str:
    """The claim that this is one of the formulas in the model's derivation."""
    if not scope.model:
        raise near.refusal("`quoted` needs a model, whose derivation it quotes")
    items = with_bold_names(items, scope)
    scope.bare, scope.called = survey(items, scope)
    text = expression(items, near, scope).text
    return f"{text} = quoted({text})"


def definition(items: Items, near: Item, scope: Scope) -> str:
    sides, signs = split(trimmed(items), "relation"), relations(items)
    notice_increment([replace(item, text=":=") if item.kind == "relation" else item for item in items], scope)
    found = head(sides[0], scope)
    if not found or len(signs) != 1 or signs[0].text not in ("=", ":=", r"\equiv"):
        raise near.refusal("`let` needs a name, an equals sign and a formula")
    scope.bare, scope.called = survey(items, scope)
    return define(found, sides[1], signs[0], scope)[0]
