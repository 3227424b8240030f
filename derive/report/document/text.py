"""Words as LaTeX in ASCII: users' text, which stays text, and the program's own sentences, which hold mathematics."""

import re
import unicodedata
from collections.abc import Callable
from itertools import groupby

from derive.language.latex import OPERATORS, name_latex
from derive.model.entries import LAW_NAMES
from derive.report.wording import harmless

_SIGNS = {
    "−": "-",
    "′": "'",
    "½": r"\tfrac{1}{2}",
    "ℝ": r"\mathbb{R}",
    "ℤ": r"\mathbb{Z}",
    "ℕ": r"\mathbb{N}",
    "µ": r"\mu ",
    "ε": r"\varepsilon ",
    "°": r"^{\circ}",
}
_COMMANDS = (
    "≈approx ≤le ≥ge ≠ne →to ↦mapsto ⇒Rightarrow ⇔Leftrightarrow ∫int ⟨langle ⟩rangle √surd ·cdot ×times ±pm ∞infty "
    "∂partial ∇nabla ∈in ⊂subset ∑sum ∏prod ∝propto ∼sim ≃simeq ≍asymp ≡equiv ≪ll ≫gg ∪cup ∩cap ∅emptyset ∀forall "
    "∃exists ℓell …ldots ‖Vert ϑvartheta ϕphi ϵepsilon ςvarsigma"
)
_SIGNS |= {word[0]: f"\\{word[1:]} " for word in _COMMANDS.split()}
_IN_TEXT = {c: "\\" + c for c in "&%#_"} | {c: rf"\ensuremath{{\{c}}}" for c in "${}"}
_IN_TEXT |= {c: rf"\ensuremath{{{c}}}" for c in "<>|"} | {c: f"{{{c}}}" for c in "[]`"}
_IN_TEXT |= {"\\": r"\ensuremath{\backslash}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_IN_TEXT |= {'"': r"\texttt{\symbol{34}}", "–": "--{}", "—": "---{}", "“": "``", "”": "''", "‘": "{`}", "’": "'"}
_LETTERS = "ßss øo ØO łl ŁL æae ÆAE œoe ŒOE ıi …ldots"
_IN_TEXT |= {word[0]: f"\\{word[1:]}{{}}" for word in _LETTERS.split()}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
_RAISED, _LOWERED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ᵀⁿ", "₀₁₂₃₄₅₆₇₈₉"
_LONGEST_WORD, _MOST_ARGUMENTS = 24, 20
_FUNCTIONS = (*OPERATORS, "erf", "erfc", "sqrt", "abs", "sign")
_MATHEMATICAL = re.compile(rf"[=<>+^_|*/\u0370-\u03ff{_RAISED}{_LOWERED}{''.join(_SIGNS)}]|\w[(\[]")
_INDEXED = re.compile(r"([^\W\d_]+)(\*?)\[((?:\d+|[a-z])(?:, ?(?:\d+|[a-z]))*)\]")
_PIECE = re.compile(
    r"[a-z]{2,}(?:_(?!star)[a-z]{3,})+(?=\()|"
    rf"[{_RAISED}]+|[{_LOWERED}]+|[A-Za-z]+\u0304?|\d+(?:\.\d+)?(?:e[-−+]?\d+)?|<=|>=|!=|->|\*\*|\.\.\.|[^\W\d_]\u0304|."
)
_SPELT = {"<=": r"\le ", ">=": r"\ge ", "!=": r"\ne ", "->": r"\to ", "~": r"\sim ", "oo": r"\infty ", "...": r"\dots "}
_SPELT |= {"Σ": r"\sum ", "Π": r"\prod ", " ": " ", **{f"d{x}": rf"\mathrm{{d}}{x}\," for x in "wxyS"}}
_JOINING = (*"=<>+-−±≈≤≥≠→", "<=", ">=", "->")
_NOT_NAMES = ("and", "or", "is", "with", "its", "the", "their", "that", "twice")
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "half")
_CLOSING = {"(": ")", "{": "}"}


def text(words: str) -> str:
    """Whatever the characters. One that pdfLaTeX has no glyph for is given by its code point."""
    words = unicodedata.normalize("NFC", " ".join(harmless(words).split()))
    pieces = [_character(c) + "{}" * (c == "-" and words[at + 1 : at + 2] == "-") for at, c in enumerate(words)]
    for run in re.finditer(rf"\S{{{_LONGEST_WORD},}}", words):
        for at in range(run.start() + 3, run.end(), 4):
            pieces[at] += r"\allowbreak{}"
    return "".join(pieces)


def _character(c: str) -> str:
    if c in _IN_TEXT or c.isascii():
        return _IN_TEXT.get(c, c)
    if symbol := _symbol(c):
        return rf"\ensuremath{{{symbol.strip()}}}"
    base, *marks = list(unicodedata.normalize("NFD", c))
    if base.isascii() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    return rf"\texttt{{[U+{ord(c):04X}]}}\allowbreak{{}}"


def _symbol(c: str) -> str:
    if c in _RAISED + _LOWERED:
        return f"{{}}{'^' if c in _RAISED else '_'}{{{unicodedata.normalize('NFKC', c).replace('−', '-')}}}"
    greek = name_latex(c) + " " if "Α" <= c <= "ω" and c.isalpha() else ""
    return _SIGNS.get(c, greek if greek.isascii() and not greek.startswith(r"\mathit") else "")


def in_ascii(mathematics: str) -> str:
    """LaTeX mathematics without the letters that pdfLaTeX would stop at."""
    return re.sub(r"[^\x00-\x7f]", lambda c: _symbol(c[0]) or rf"\text{{{_character(c[0])}}}", mathematics)


def code(words: str) -> str:
    """As typed, in a form that may break after any sign."""
    pieces = (
        rf"\symbol{{{ord(c)}}}" if c in '\\{}$&%#_^~"`' else c if c.isascii() else text(c) for c in harmless(words)
    )
    ends = ((not c.isalnum() and c not in " ._^") or at % _LONGEST_WORD == 0 for at, c in enumerate(words, 1))
    return r"\texttt{" + "".join(p + r"\allowbreak{}" * end for p, end in zip(pieces, ends, strict=True)) + "}"


def sentence(words: str, names: Callable[[str], str] = name_latex, end: str = ".") -> str:
    written = prose(words.strip().removesuffix("."), names)
    return written[:1].upper() + written[1:] + end * bool(written)


def prose(words: str, names: Callable[[str], str] = name_latex) -> str:
    """A sentence that has Unicode or plain formulas among its words, with those set as mathematics."""
    parts, words = [], _INDEXED.sub(lambda name: name[0].replace(" ", ""), harmless(words))
    words = re.sub(r"(?<!\S)\+/?-(?!\S)(?=[^`]*(?:`[^`]*`[^`]*)*$)", "±", words)
    for at, part in enumerate(re.split(r"`([^`]*)`", words)):
        parts.append(code(part) if at % 2 else " " * part.startswith(" ") + _mixed(part.split(), names))
        parts[-1] += " " * (not at % 2 and part.endswith(" ") and bool(part.strip()))
    return "".join(parts)


def _mixed(words: list[str], names: Callable[[str], str]) -> str:
    kinds = [_is_formula(word) for word in words]
    for at, word in enumerate(words):
        # A name or a number is mathematics next to a sign, and the article is not, anywhere else.
        before, after = words[at - 1] if at else "", words[at + 1] if at + 1 < len(words) else ""
        argument = before in OPERATORS and re.fullmatch(r"(?:[aA]|[\d.]+)[),.;:]*", word) is not None
        signed = before in _JOINING or (after in _JOINING and word[-1] not in ",.;:")
        kinds[at] |= _is_the_letter_a(words, at) or argument or (signed and _is_operand(word))
        kinds[at] &= not (word.rstrip(".,;:") == "s" and words[max(at - 3, 0) : at - 1] == ["limit", "of"])
        kinds[at] &= not (word == "log" and after.isalpha() and len(after) > 3)
    for at, word in enumerate(words):
        for inside in range(at + 1, _end_of_call(words, at) + 1) if re.search(r"\w\(", word) else ():
            kinds[inside] = kinds[at]
    runs, depth, breaks = [], 0, 0
    for word, kind in zip(words, kinds, strict=True):
        runs.append((kind, breaks, word))
        depth = max(0, depth + word.count("(") - word.count(")")) if kind else 0
        breaks += not depth and word[-1] in ",.;:"
    pieces = []
    for (kind, _), run in groupby(runs, lambda each: each[:2]):
        joined = " ".join(word for *_, word in run)
        pieces.append(_inline(joined, names) if kind else text(joined))
    return " ".join(pieces)


def _is_the_letter_a(words: list[str], at: int) -> bool:
    """In a list of names, or as the first factor of a product that starts a bracket or the sentence."""
    word, rest = words[at], words[at + 1 :]
    if re.fullmatch(r"[aA][,.;:]", word):
        return (at > 0 and words[at - 1].endswith(",")) or (word[1] == "," and any(map(_is_formula, rest[:1])))
    if re.fullmatch(r"\(+a", word):
        return (end := _end_of_call(words, at)) > at and _is_formula(words[end])
    return word == "a" and not at and any(map(_is_formula, rest[:1]))


def _end_of_call(words: list[str], start: int) -> int:
    """The word that closes the bracket of Normal(w, 2), or `start` if words of the sentence come first."""
    depth = 0
    for at, word in enumerate(words[start : start + _MOST_ARGUMENTS], start):
        if at > start and not (_is_operand(word) or _is_formula(word)):
            break
        if (depth := depth + word.count("(") - word.count(")")) <= 0:
            return at
    return start


def _is_operand(word: str) -> bool:
    return re.fullmatch(r"[(\[]*(?:\w+|[\d.]+)[)\],.;:]*", word) is not None and word.rstrip(",.;:") not in (
        *_NOT_NAMES,
        *_NUMBERS,
    )


def _is_formula(word: str) -> bool:
    core = word.strip("(),.;:")
    if re.fullmatch(r"[A-Za-z]{3,}(?:/[A-Za-z]{3,})+|.+-[a-z]{3,}|.+'s", core):
        return False
    single = len(core) == 1 and core.isalpha() and core.isascii() and core not in "aA"
    exponent = re.fullmatch(r"-?[\d.]+e-?\d+|-[\d.]+|-|~|d[wxy]", core)
    return single or core in OPERATORS or bool(exponent or _MATHEMATICAL.search(core))


def _inline(formula: str, names: Callable[[str], str]) -> str:
    """The sentence's own brackets and punctuation stay outside."""
    before, after = "", ""
    while formula and (formula[-1] in ",.;:" or (formula[-1] == ")" and formula.count(")") > formula.count("("))):
        formula, after = formula[:-1], formula[-1] + after
    while formula.startswith("(") and formula.count("(") > formula.count(")"):
        formula, before = formula[1:], before + "("
    formula = _INDEXED.sub(r"\1\2_{\3}", formula)
    written = re.sub(r" +(?=[_^)/}])", "", " ".join(_mathematics(_PIECE.findall(formula), names).split()))
    return before + f"${written}$" * bool(written) + after


def _group(pieces: list[str], at: int) -> tuple[list[str], int]:
    """The operand that starts here, without its brackets, and the place after it."""
    opening, depth = pieces[at] if at < len(pieces) else "", 0
    for end in range(at, len(pieces)) if opening in _CLOSING else ():
        depth += (pieces[end] == opening) - (pieces[end] == _CLOSING[opening])
        if not depth:
            return pieces[at + 1 : end], end + 1
    length = 2 if opening in ("-", "−") else 1
    return pieces[at : at + length], at + length


def _mathematics(pieces: list[str], names: Callable[[str], str]) -> str:
    written, at, scripts = "", 0, ""
    while at < len(pieces):
        piece, at = pieces[at], at + 1
        following = pieces[at] if at < len(pieces) else ""
        if piece in ("^", "**", "_", "√") or (piece, following) == ("sqrt", "("):
            inside, at = _group(pieces, at)
            script = {"**": "^", "√": "", "sqrt": ""}.get(piece, piece)
            if inside == ["star"] and piece == "_":
                script, inside = "^", ["*"]
            elif piece != "^" and pieces[at : at + 1] == ["*"] and _is_star(pieces[at + 1 : at + 2]):
                inside, at = [*inside, "*"], at + 1
            body = "*" if inside == ["*"] else _mathematics(inside, names).strip()
            # TeX cannot break a root, so a long one keeps its brackets.
            piece = f"{script}{{{body}}}" if script else rf"\sqrt{{{body}}}" if len(inside) < 30 else rf"\surd({body})"
        elif following == "(" and piece in LAW_NAMES.values():
            piece = rf"\mathrm{{{piece}}}"
        elif piece == "*" and at > 1 and pieces[at - 2][-1].isalpha() and _is_star([following]):
            piece = "^*"
        elif piece[0] in _RAISED + _LOWERED:
            script = "^" if piece[0] in _RAISED else "_"
            piece = f"{script}{{{unicodedata.normalize('NFKC', piece).replace('−', '-')}}}"
        else:
            piece = _atom(piece, names) + r"\allowbreak " * (piece in ",*/" and len(pieces) > 30)
        # TeX allows one script of each kind.
        script = {"^": "^", "'": "^", "_": "_"}.get(piece[:1], "")
        if script and script in scripts:
            piece, scripts = "{}" + piece, ""
        written += piece
        if piece.strip():
            scripts = scripts + script if script else "".join(c for c in "^_" if c in piece)
    return written


def _is_star(following: list[str]) -> bool:
    """Whether an asterisk before this marks a true value, and is not a product."""
    return not following or not following[0] or following[0][0] in " ),.;|/[]·" + _RAISED


def _atom(piece: str, names: Callable[[str], str]) -> str:
    if piece in _SPELT or piece == "*":
        return _SPELT.get(piece, r"\,")
    if piece.endswith("\u0304") and piece[0].isalpha():
        return rf"\bar{{{_atom(piece[:-1], names)}}}"
    if "_" in piece[1:]:
        return rf"\operatorname{{{text(piece)}}}"
    if piece in _FUNCTIONS:
        return f"\\{piece} " if piece in OPERATORS else rf"\operatorname{{{piece}}}"
    if number := re.fullmatch(r"([\d.]+)e\+?([-−]?\d+)", piece):
        return rf"{number[1]} \times " * (number[1] != "1") + f"10^{{{number[2].replace('−', '-')}}}"
    if piece in _SIGNS:
        return _SIGNS[piece]
    if re.fullmatch("[A-Z][a-z]", piece):  # a product, as in Jh
        return " ".join(map(names, piece))
    if piece.isalpha():
        name = in_ascii(names(piece))
        return name + " " * (name[0] == "\\" and name[-1].isalpha())
    if piece in "{}%&#$_":
        return "\\" + piece
    return piece if piece.isascii() and piece not in '\\"`^' else rf"\text{{{text(piece)}}}"
