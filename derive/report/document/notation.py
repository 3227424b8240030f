"""What each symbol is called on the page, and what the labels and macros are called in the source."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, count

import sympy as sp

from derive.errors import InputError
from derive.language import tex
from derive.language.latex import latex, name_latex
from derive.language.meaning import likely
from derive.language.vectors import split_place
from derive.report.document.text import in_ascii

_DIGITS = ["Zero", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine"]
_RESERVED = ("d", "m", "e", "F", "J", "O", "o", r"\pi", r"\gamma", r"\Delta", "I_{m}", "d_{2}")
_VARIANTS = re.compile(r"\\(?:var)?(?:theta|phi|epsilon|rho|sigma|kappa)(?![a-z])")
_NOT_IN_A_NAME = re.compile(
    r"[%$&#\n\r]|\\\\|\^\^|\\$|\\(?:input|include|write|open|read|[egx]?def|let|cs|cat|begin|end)"
)


@dataclass(frozen=True)
class Notation:
    """`chosen` are the user's LaTeX names, and `marked` ours for the model's names that cannot stand as they are.

    One that the document needs gets a tilde, and one that is no symbol in LaTeX gets a letter. `aliases` are what
    the checker is to read for those of the user's that it would refuse or mistake.
    """

    chosen: Mapping[str, str]
    marked: Mapping[str, str]
    aliases: Mapping[str, str] = field(default_factory=dict)

    @property
    def as_read(self) -> "Notation":
        return Notation({**self.chosen, **self.aliases}, self.marked)

    def name(self, name: str) -> str:
        return self._spelt(name, {**self.marked, **self.chosen})

    def word(self, name: str) -> str:
        """For a name in a sentence, where a bare d is more often ours."""
        return self._spelt(name, self.chosen)

    def formula(self, expression: sp.Basic) -> str:
        return in_ascii(latex(expression, self.name))

    @staticmethod
    def _spelt(name: str, own: Mapping[str, str]) -> str:
        stem, index = split_place(name)
        if (base := own.get(stem.removesuffix("_star"))) is None:
            return in_ascii(name_latex(name))
        star = stem.endswith("_star")
        base = f"{{{base}}}" if (star and re.search("[\\^']", base)) or (index and "_" in base) else base
        return base + "^*" * star + f"_{{{','.join(map(str, index))}}}" * bool(index)


def reading(symbol: str, page: str = "") -> str:
    """The name that the checker reads it as, or nothing. ϑ is read as theta, unless the page has θ as well."""
    letters = "".join(sorted(set(_VARIANTS.findall(page))))
    with suppress(InputError):
        found = tex.formula(rf"{symbol} > \sqrt{{2}} {letters}", ("model m", "assume i real")).partition(" > ")[0]
        return found * found.isidentifier()
    return ""


def notation_of(declared: Iterable[str], chosen: Mapping[str, str], taken: Iterable[str], place: str) -> Notation:
    """`taken` are the letters that this document uses besides those that every one does."""
    names, ours = list(declared), (*_RESERVED, *taken)
    for name, written in chosen.items():
        if name not in names:
            hint = likely(name, names) or f"Its names are {', '.join(names)}"
            raise InputError(f"the model has no name `{name}`", hint, place)
        if not written.strip() or _NOT_IN_A_NAME.search(written) or not _is_balanced(written):
            hint = r"Give mathematics without dollar signs and with its braces closed, as in t=\vartheta"
            raise InputError(f"`{written[:40]}` cannot be the LaTeX name of a symbol", hint, place)
    own = {name: in_ascii(written.strip()) for name, written in chosen.items()}
    marked = {name: rf"\tilde{{{name_latex(name)}}}" for name in names if name_latex(name) in ours and name not in own}
    used = "".join(in_ascii(name_latex(name)) for name in names if name.isascii()) + "".join(own.values())
    letter = next((c for c in "uvqzs" if c not in re.sub(r"\\mathit", "", used)), r"\xi")
    strange = (
        name for name in names if name not in own and not reading(marked.get(name) or in_ascii(name_latex(name)))
    )
    marked |= {name: f"{letter}_{{{k}}}" for k, name in enumerate(strange, 1)}
    notation = Notation(own, marked)
    for name, written in own.items():
        if written in ours or any(other != name and notation.name(other) == written for other in names):
            raise InputError(f"`{written[:40]}` has another meaning in the document", "Choose another name", place)
    return _with_aliases(notation, names, ours)


def _with_aliases(notation: Notation, names: list[str], ours: tuple[str, ...]) -> Notation:
    """Such a name stands in braces, which also keeps its own scripts apart from any that follow."""
    if not notation.chosen:
        return notation
    read = {name: reading(notation.name(name)) for name in names}
    used, aliases = [*read.values(), *map(reading, ours)], {}
    spare = (rf"\mathit{{name{k}}}" for k in count(1))
    for name in (name for name in notation.chosen if not read[name] or used.count(read[name]) > 1):
        choices = chain([in_ascii(name_latex(name))] * name.isalpha(), spare)
        aliases[name] = next(each for each in choices if reading(each) not in ("", *used))
        used.append(reading(aliases[name]))
    braced = {name: f"{{{notation.chosen[name]}}}" for name in aliases}
    return replace(notation, chosen={**notation.chosen, **braced}, aliases=aliases)


def _is_balanced(written: str) -> bool:
    depth = 0
    for brace in re.findall(r"\\.|[{}]", written):
        depth += (brace == "{") - (brace == "}")
        if depth < 0:
            return False
    return not depth


def slug(name: str, otherwise: str) -> str:
    """For a file that TeX can open on any system."""
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return "-".join(re.findall("[A-Za-z0-9]+", letters))[:60].strip("-") or otherwise


def checked_prefix(prefix: str, place: str) -> str:
    if not re.fullmatch("[A-Za-z][A-Za-z0-9:.-]{0,59}", prefix):
        hint = "Start with a letter, and use letters, digits and - : ."
        raise InputError(f"`{prefix[:40]}` cannot be a label prefix", hint, place)
    return prefix.rstrip(":")


def macro_stem(prefix: str) -> str:
    """myModelTwo from my-model-2, since a macro's name has only letters."""
    words = [_DIGITS[int(word)] if word.isdigit() else word for word in re.findall(r"[A-Za-z]+|\d", prefix)]
    return words[0] + "".join(word[0].upper() + word[1:] for word in words[1:])
