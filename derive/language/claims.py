"""The statements of a derivation as syntax trees: assumptions, definitions, and chains of relations."""

import re
from dataclasses import dataclass, replace

from derive.errors import InputError
from derive.language.syntax import Node, Reader, is_name

RELATIONS = {"=": "=", "==": "=", "!=": "!=", "<": "<", "<=": "<=", ">": ">", ">=": ">=", "~": "~", "->": "->"}
_SPELLINGS = str.maketrans(
    {"→": "->", "⟶": "->", "∼": "~", "′": "'", "’": "'", "∈": " in ", "⩽": "<=", "⩾": ">=", "≡": "=", "≔": "="}
)
_MODEL = re.compile(
    r"""\s*model\s+(?:["“'](.+)["”']|([\w./-]+))(?:\s+at\s+(.*?=.*?))?(?:\s+naming\s+(\w+\s*=.*))?\s*""", re.I
)
_SUM = 4
"""The reader's level of precedence for a sum."""
_ZERO, _ONE, _TWO = (Node("number", digit) for digit in "012")
_SIGNS = {"positive": ">", "negative": "<", "nonnegative": ">=", "nonpositive": "<=", "nonzero": "!="}
_FILLERS = ("is", "are", "a", "an", "number", "numbers")
_KINDS = (*_SIGNS, "integer", "integers", "whole", "natural", "real", "reals", "even", "odd")
_SETS = {"z": "integer", "integers": "integer", "n": "natural", "naturals": "natural", "r": "real", "reals": "real"}


@dataclass(frozen=True)
class Side:
    node: Node
    text: str


@dataclass(frozen=True)
class Tendency:
    """`as variable -> point`, where the point may be a node of kind `side`."""

    variable: str
    point: Side


@dataclass(frozen=True)
class Assumption:
    conditions: tuple[Node, ...] = ()
    tendency: Tendency | None = None


@dataclass(frozen=True)
class Definition:
    """`parameters` is None for a plain abbreviation."""

    name: str
    parameters: tuple[str, ...] | None
    body: Node


@dataclass(frozen=True)
class ModelLine:
    """`at` is the text of w*, as the option `--at` has it. `naming` gives the model's names others, as in d=d_tilde."""

    source: str
    at: str = ""
    naming: str = ""


@dataclass(frozen=True)
class Chain:
    """`first` is None on a line that continues the one above."""

    first: Side | None
    links: tuple[tuple[str, Side], ...]
    tendency: Tendency | None = None
    proviso: Assumption = Assumption()
    proviso_text: str = ""


Statement = Assumption | Definition | ModelLine | Chain


def statement(text: str) -> Statement:
    """One logical line."""
    if named := _MODEL.fullmatch(text):
        return ModelLine(named[1] or named[2], named[3] or "", named[4] or "")
    word = keyword(text)
    reader = _Statements(text.strip()[len(word) :])
    read = reader.assumption() if word == "assume" else reader.definition() if word == "let" else reader.chain()
    reader.finish()
    return read


def keyword(text: str) -> str:
    """`assume`, `let` or `model` if the line is one of those, and otherwise nothing."""
    found = re.match(r"\s*(assume|let|model)(?:\s+(?![\s=<>~*/^])|\s*$)", text, re.IGNORECASE)
    return found[1].lower() if found else ""


def continues(text: str) -> bool:
    """Whether the line starts with a relation."""
    return re.match(r"\s*(?:[=<>~≤≥≠∼→⩽⩾≈]|!=|->)", text) is not None


def _related(left: Node, sign: str, right: Node) -> Node:
    return Node("chain", "", (left, right), (sign,))


def _whole(node: Node) -> Node:
    return Node("call", "integer", (node,))


def _of_kind(node: Node, kind: str) -> list[Node]:
    if kind in _SIGNS:
        return [_related(node, _SIGNS[kind], _ZERO)]
    if kind in ("even", "odd"):
        return [_whole(node), _whole(_related(node if kind == "even" else _related(node, "+", _ONE), "/", _TWO))]
    if kind.startswith("real"):
        return [_related(node, "==", node)]
    return [_whole(node), *([_related(node, ">=", _ONE)] if kind == "natural" else [])]


def _joined(word: str, parts: list[Node]) -> Node:
    return parts[0] if len(parts) == 1 else Node("chain", "", tuple(parts), (word,) * (len(parts) - 1))


def _is_comparison(node: Node) -> bool:
    return node.kind == "chain" and node.signs[0] in RELATIONS


def _is_condition(node: Node) -> bool:
    logical = node.signs[:1] in (("and",), ("or",)) or (node.kind, node.text) in (("unary", "not"), ("call", "integer"))
    return logical or _is_comparison(node)


class _Statements(Reader):
    """Adds two kinds of node. side: parts[0] approached from `text`. prime: a call, differentiated len(signs) times."""

    def __init__(self, text: str) -> None:
        super().__init__(re.sub(r"[,;.]\s*$", "", text.translate(_SPELLINGS).replace(":=", "=")))
        tokens: list[tuple[str, str, int]] = []
        for kind, token, start in self.tokens:
            if token == ">" and tokens and tokens[-1][1:] == ("-", start - 1):
                tokens[-1] = ("sign", "->", start - 1)
            else:
                tokens.append((kind, "," if token == ";" else token, start))
        self.tokens = self._with_sides(tokens)

    @staticmethod
    def _with_sides(tokens: list[tuple[str, str, int]]) -> list[tuple[str, str, int]]:
        """The sign of `0+` or `0^+` becomes a token of its own kind, since nothing follows it."""
        marked: list[tuple[str, str, int]] = []
        for (kind, token, start), after in zip(tokens, [*tokens[1:], tokens[-1]], strict=True):
            if token in ("+", "-") and after[1] in ("", ")", ",", "for") and marked:
                start = marked.pop()[2] if marked[-1][1] == "^" else start
                kind, token = "side", f"{token} "
            marked.append((kind, token, start))
        return marked

    def _unexpected(self, wanted: str = "") -> InputError:
        error, token = super()._unexpected(wanted), self._peek()
        if token in ("≈", "≃", "∝"):
            return InputError(error.cause, "It has no exact meaning: write `~`, or give the error as O(...)")
        if token == "\\":
            return InputError(error.cause, "For LaTeX, give --latex or a file that ends in .tex")
        if self.tokens[self.at][0] == "side":
            return InputError(f"nothing follows the `{token.strip()}` in `{self.text[-40:]}`")
        return error

    def _since(self, start: int) -> str:
        return self.text[self.tokens[start][2] : self.tokens[self.at][2]].strip()

    def _side(self) -> Side:
        start = self.at
        return Side(self.expression(_SUM), self._since(start))

    def _sided(self, node: Node) -> Node:
        return Node("side", self._take().strip(), (node,)) if self.tokens[self.at][0] == "side" else node

    def _item(self) -> Node:
        node = self._sided(super()._item())
        if self._peek() == "=":
            self.at += 1
            return _related(node, "==", self.expression(_SUM))
        return node

    def _primary(self) -> Node:
        primes = 0
        while self._peek(1 + primes) == "'" and primes < 20:
            primes += 1
        if primes:
            name = self._name()
            self.at += primes
            self._expect("(")
            node = Node("prime", name, self.items(")"), ("'",) * primes)
        else:
            node = super()._primary()
        if self._peek() == "!":
            self.at += 1
            node = Node("call", "factorial", (node,))
        return node

    def _tendency(self) -> Tendency:
        variable = self._name()
        self._expect("->")
        start = self.at
        return Tendency(variable, Side(self._sided(self.expression(_SUM)), self._since(start)))

    def chain(self) -> Chain:
        first, links = None if self._peek() in RELATIONS else self._side(), []
        while self._peek() in RELATIONS:
            links.append((RELATIONS[self._take()], self._side()))
        chain = Chain(first, tuple(links))
        while True:
            self.at += self._peek() == "," and self._peek(1) in ("as", "for")
            if self._peek() == "as" and not chain.tendency:
                self.at += 1
                chain = replace(chain, tendency=self._tendency())
            elif self._peek() == "for" and not chain.proviso_text:
                self.at += 1 + (self._peek(1) in ("all", "every"))
                start, proviso = self.at, self.assumption()
                chain = Chain(first, chain.links, chain.tendency or proviso.tendency, proviso, self._since(start))
            else:
                return chain

    def definition(self) -> Definition:
        name, parameters = self._name(), None
        if self._peek() == "(":
            self.at += 1
            parts = self.items(")")
            parameters = tuple(part.text for part in parts)
            if any(part.kind != "name" for part in parts) or len(set(parameters)) < len(parts):
                raise InputError(f"the arguments of `{name}` must be distinct names")
        self._expect("=")
        return Definition(name, parameters, self.expression(_SUM))

    def assumption(self) -> Assumption:
        """Conditions between commas. Bare names share the condition next to them, as in `p, q > 0`."""
        conditions: list[Node] = []
        waiting: list[Node] = []
        tendency = None
        while True:
            if self._peek(1) == "->":
                tendency = self._tendency()
            elif is_name(self._peek()) and self._peek(1) in (",", "", "as"):
                waiting.append(Node("name", self._take()))
            else:
                conditions, waiting = self._added(conditions, waiting), []
            if self._peek() != "," or self._peek(1) == "as":
                break
            self.at += 1
        if waiting:
            if not conditions or not _is_comparison(last := conditions[-1]) or last.parts[-1].kind != "name":
                raise InputError(f"nothing is assumed of `{waiting[0].text}`", "Write, say, `x > 0` or `n integer`")
            conditions += [replace(last, parts=(*last.parts[:-1], name)) for name in waiting]
        return Assumption(tuple(conditions), tendency)

    def _added(self, conditions: list[Node], waiting: list[Node]) -> list[Node]:
        new = self._condition(waiting)
        last = conditions[-1] if conditions else _ZERO
        shared = new.parts if new.signs[:1] == ("and",) and waiting else (new,)
        # `0 < p, q < 1` puts both between 0 and 1, as it does in print.
        if all(_is_comparison(c) and len(c.signs) == 1 and c.signs[0][0] == "<" for c in (last, *shared)):
            (low, name), high = last.parts, shared[0].parts[1]
            names = [c.parts[0] for c in shared]
            if all(n.kind == "name" for n in (name, *names)) and not low.names() and not high.names() - {"pi", "oo"}:
                signs = last.signs + shared[0].signs
                return [*conditions[:-1], *(Node("chain", "", (low, n, high), signs) for n in (name, *names))]
        return [*conditions, new]

    def _condition(self, waiting: list[Node]) -> Node:
        alternatives = [[self._atom(waiting)]]
        while self._peek() in ("and", "or"):
            if self._take() == "or":
                alternatives.append([])
            alternatives[-1].append(self._atom([]))
        return _joined("or", [_joined("and", atoms) for atoms in alternatives])

    def _atom(self, waiting: list[Node]) -> Node:
        if self._peek() == "not":
            return self.expression(2)
        first = self.expression(_SUM)
        subjects = [*waiting, first]
        if self._peek() == "in":
            self.at += 1
            return self._membership(subjects)
        if self._peek() in (*_KINDS, *_FILLERS):
            words = []
            while self._peek() in (*_KINDS, *_FILLERS):
                words.append(self._take())
            if not (kinds := [word for word in words if word in _KINDS]):
                raise self._unexpected("a word such as `integer` or `positive`")
            return _joined("and", [c for subject in subjects for kind in kinds for c in _of_kind(subject, kind)])
        signs, sides = [], []
        while self._peek() in RELATIONS and self._peek() not in ("~", "->"):
            signs.append(self._take())
            sides.append(self.expression(_SUM))
        if not signs:
            if _is_condition(first) and not waiting:
                return first
            raise self._unexpected("a relation such as `>`, or a word such as `integer`")
        spelt = tuple("==" if sign == "=" else sign for sign in signs)
        return _joined("and", [Node("chain", "", (subject, *sides), spelt) for subject in subjects])

    def _membership(self, subjects: list[Node]) -> Node:
        if kind := _SETS.get(self._peek().lower()):
            self.at += 1
            return _joined("and", [c for subject in subjects for c in _of_kind(subject, kind)])
        if self._peek() not in ("(", "["):
            raise self._unexpected("an interval such as (0, 1], or one of Z, N and R")
        opening, low = self._take(), self.expression(_SUM)
        self._expect(",")
        high = self.expression(_SUM)
        if self._peek() not in (")", "]"):
            raise self._unexpected("`)` or `]`")
        signs = ("<" if opening == "(" else "<=", "<" if self._take() == ")" else "<=")
        return _joined("and", [Node("chain", "", (low, subject, high), signs) for subject in subjects])
