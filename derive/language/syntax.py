"""Formulas as syntax trees. The reader consumes the whole text, or names the place where it cannot."""

import re
import unicodedata
from dataclasses import dataclass

from derive.errors import InputError
from derive.language import limits

_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-")
_SIGNS = str.maketrans(
    dict.fromkeys("−–—‐‑", "-")
    | dict.fromkeys("×·⋅∗∙", "*")
    | dict.fromkeys("÷⁄∕", "/")
    | dict.fromkeys("\u200b\u200c\u200d\u2060\ufeff\u00ad\u200e\u200f", "")
    | {"≤": "<=", "≥": ">=", "≠": "!=", "∞": " oo ", "ˆ": "^"}
)
_TOKEN = re.compile(
    r"\s*(?:(?P<number>(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<name>[^\W\d]\w*)|(?P<sign>\*\*|[<>=!]=|[-+*/^@()\[\],<>=√])|(?P<other>\S))"
)
KEYWORDS = frozenset({"and", "or", "not", "for", "in"})
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_LEVELS = (("or",), ("and",), ("not",), _COMPARISONS, ("+", "-"), ("*", "/", "@"))
_HINTS = {
    "|": "Write abs(x) for |x|, and `or` for a disjunction",
    "&": "Write `and`",
    "!": "Write factorial(n), or `not`",
    "{": "Use round brackets",
    "\\": "A model is written in plain text, not LaTeX",
    ";": "Separate arguments with commas",
    "%": "Write a percentage as a fraction, such as 5/100",
}


@dataclass(frozen=True)
class Node:
    """`kind` says what the other fields hold.

    number, name: `text`. list: `parts`. call: `text` applied to `parts`. keyword: `text` = parts[0].
    index: parts[0][parts[1:]]. unary: `text` parts[0]. power: parts[0] ^ parts[1].
    chain: `parts` joined by `signs`, all of one precedence. loop: parts[0] for `text` in parts[1].
    """

    kind: str
    text: str = ""
    parts: tuple["Node", ...] = ()
    signs: tuple[str, ...] = ()

    def names(self) -> set[str]:
        """The names that it uses and does not bind."""
        inner = {name for part in self.parts for name in part.names()}
        return {self.text} if self.kind == "name" else inner - {self.text} if self.kind == "loop" else inner


def normalise(text: str) -> str:
    """Typographic mathematics as it would be typed: − × ² ½ and look-alike letters."""
    text = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻]+", lambda run: f"^({run[0].translate(_SUPERSCRIPTS)})", text)
    text = re.sub("[¼-¾⅐-⅞]", lambda part: f" ({unicodedata.normalize('NFKC', part[0])})", text)
    return unicodedata.normalize("NFKC", text).translate(_SIGNS)


def is_name(text: str) -> bool:
    return re.fullmatch(r"[^\W\d]\w*", text) is not None and text not in KEYWORDS


def parse(text: str) -> Node:
    """The tree of one formula."""
    reader = Reader(text)
    node = reader.expression()
    reader.finish()
    return node


def parse_list(text: str) -> tuple[Node, ...]:
    """Formulas or `name=formula`, separated by commas."""
    reader = Reader(text)
    parts = reader.items("")
    reader.finish()
    return parts


class Reader:
    """Recursive descent over the tokens of one text."""

    def __init__(self, text: str) -> None:
        self.text = normalise(text).strip()
        self.tokens = [(m.lastgroup or "", m[m.lastgroup or 0], m.start(m.lastgroup or 0)) for m in self._scan()]
        self.tokens.append(("end", "", len(self.text)))
        self.at = self.depth = 0

    def _scan(self) -> list[re.Match[str]]:
        if len(self.text) > limits.FILE_BYTES:
            raise InputError(f"the formula is too large: the limit is {limits.FILE_BYTES:,} characters")
        return list(_TOKEN.finditer(self.text))

    def _peek(self, ahead: int = 0) -> str:
        return self.tokens[min(self.at + ahead, len(self.tokens) - 1)][1]

    def _take(self) -> str:
        self.at += 1
        return self.tokens[self.at - 1][1]

    def _unexpected(self, wanted: str = "") -> InputError:
        kind, token, start = self.tokens[self.at]
        before = self.text[max(0, start - 30) : start].strip()
        where = f" after `{before}`" if before else ""
        hint = _HINTS.get(token, f"Expected {wanted}" if wanted else "")
        if kind == "end":
            return InputError(f"unexpected end of the formula{where}" if before else "the formula is empty", hint)
        follows_value = self.at and (self.tokens[self.at - 1][0] in ("number", "name") or before[-1:] in ")]")
        if token in ("if", "else"):
            hint = "Write where(condition, a, b)"
        elif follows_value and (kind in ("number", "name") or token == "(") and token not in KEYWORDS:
            hint = "Write * for a product"
        elif before.endswith(("*", "^")) and token in ("", ")", ",", "]"):
            hint = "The true value of w is written w_star"
        return InputError(f"unexpected {token[:30]!r}{where}", hint)

    def _expect(self, token: str) -> None:
        if self._peek() != token:
            raise self._unexpected(f"`{token}`")
        self.at += 1

    def _name(self) -> str:
        if not is_name(self._peek()):
            raise self._unexpected("a name")
        return self._take()

    def _descend(self) -> None:
        self.depth += 1
        if self.depth > limits.NESTING + 1:
            raise InputError(f"the formula is nested too deeply: the limit is {limits.NESTING} levels")

    def finish(self) -> None:
        if self._peek():
            raise self._unexpected()

    def expression(self, level: int = 0) -> Node:
        if level == len(_LEVELS):
            return self._unary()
        if _LEVELS[level] == ("not",):
            if self._peek() != "not":
                return self.expression(level + 1)
            self._descend()
            node = Node("unary", self._take(), (self.expression(level),))
            self.depth -= 1
            return node
        parts, signs = [self.expression(level + 1)], []
        while self._peek() in _LEVELS[level]:
            signs.append(self._take())
            parts.append(self.expression(level + 1))
        return Node("chain", "", tuple(parts), tuple(signs)) if signs else parts[0]

    def _unary(self) -> Node:
        self._descend()
        if self._peek() in ("-", "+", "√"):
            node = Node("unary", self._take(), (self._unary(),))
        else:
            node = self._primary()
            while self._peek() == "[":
                self.at += 1
                node = Node("index", "", (node, *self.items("]")))
            if self._peek() in ("^", "**"):
                self.at += 1
                node = Node("power", "", (node, self._unary()))
        self.depth -= 1
        return node

    def _primary(self) -> Node:
        kind, token, _ = self.tokens[self.at]
        if kind == "number":
            return Node("number", self._take().replace("_", ""))
        if token in ("(", "["):
            self.at += 1
            parts = self.items(")" if token == "(" else "]")
            if len(parts) == 1 and (parts[0].kind == "loop" or (token == "(" and self._peek(-2) != ",")):
                return parts[0]
            return Node("list", "", parts)
        if not is_name(token):
            raise self._unexpected("a number, a name or a bracket")
        self.at += 1
        if self._peek() != "(":
            return Node("name", token)
        self.at += 1
        return Node("call", token, self.items(")"))

    def items(self, closing: str) -> tuple[Node, ...]:
        parts = []
        while self._peek() != closing:
            parts.append(self._item())
            if self._peek() != ",":
                break
            self.at += 1
        if closing:
            self._expect(closing)
        return tuple(parts)

    def _item(self) -> Node:
        if self._peek(1) == "=":
            name = self._name()
            self.at += 1
            return Node("keyword", name, (self.expression(),))
        node, clauses = self.expression(), []
        while self._peek() == "for":
            self.at += 1
            name = self._name()
            self._expect("in")
            clauses.append((name, self.expression()))
            self._descend()
        self.depth -= len(clauses)
        for position, (name, values) in enumerate(reversed(clauses)):
            node = Node("loop", name, (node, values), ("flatten",) if position else ())
        return node
