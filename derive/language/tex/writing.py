"""Syntax trees as LaTeX, in the order in which they were typed, and in forms that the reader finds unambiguous."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from derive.language.latex import escaped
from derive.language.syntax import Node
from derive.language.tex import vocabulary as known

_LOGIC, _RELATION, _SUM, _NEGATIVE, _OPEN, _PRODUCT, _FRACTION, _POWER, _ATOM = range(9)
"""How tightly a formula holds together. An open one, such as a \\sum, would take in a factor that came after it."""

_RELATIONS = {"==": "=", "=": "=", "!=": r"\ne", "<": "<", "<=": r"\le", ">": ">", ">=": r"\ge"}
_CONSTANTS = dict.fromkeys(("oo", "inf", "infinity"), r"\infty") | {"euler_gamma": r"\gamma_{\mathrm{E}}"}
_ACCENTS = {"bar": r"\bar", "hat": r"\hat", "tilde": r"\tilde", "check": r"\check", "cal": r"\mathcal"}
_COMMANDS = {name: "\\" + name for name in known.words("sin cos tan cot sec csc sinh cosh tanh coth exp min max zeta")}
_COMMANDS |= {prefix + name: r"\arc" + name for name in ("sin", "cos", "tan") for prefix in ("a", "arc")}
_COMMANDS |= {"log": r"\ln", "ln": r"\ln", "log2": r"\log_{2}", "log10": r"\log_{10}"}
_COMMANDS |= {"gamma": r"\Gamma", "beta": r"\mathrm{B}"}
_FENCES = {"abs": ("|", "|"), "floor": (r"\lfloor ", r"\rfloor ")}
_FENCES |= dict.fromkeys(("ceil", "ceiling"), (r"\lceil ", r"\rceil "))
_RANGED = {"integrate": r"\int", "integral": r"\int", "summation": r"\sum", "sum": r"\sum"}
_RANGED |= {"product": r"\prod", "prod": r"\prod"}
_TALL = re.compile(r"\\(?:frac|int|sum|prod|lim|binom|left|begin)(?![a-z])")


class _Tex(NamedTuple):
    text: str
    level: int = _ATOM

    def within(self, level: int) -> str:
        return self.text if self.level >= level else _bracketed(self.text)


def written(node: Node) -> str:
    """A formula or a condition of the plain language, for TeX's mathematics mode."""
    return _tex(node).text


def _bracketed(text: str, opening: str = "(", closing: str = ")") -> str:
    if _TALL.search(text) or opening == "|":
        return rf"\left{opening}{text}\right{closing}".rstrip()
    return f"{opening}{text}{closing}".rstrip()


def _listed(nodes: Sequence[Node]) -> str:
    return ", ".join(map(written, nodes))


def _tex(node: Node) -> _Tex:
    parts = node.parts
    match node.kind:
        case "number":
            return _number(node.text)
        case "typeset":  # LaTeX already, from a writer with a notation of its own
            level = {"open": _OPEN, "product": _PRODUCT}.get("".join(node.signs), _ATOM)
            return _Tex(node.text, min(level, _POWER) if "^" in node.text else level)
        case "name":
            text = _name(node.text)
            return _Tex(text, _POWER if text.endswith(("^{*}", "'")) else _ATOM)
        case "call":
            return _operator(node) or _call(node.text, parts)
        case "prime":
            return _Tex(_name(node.text) + "'" * len(node.signs) + _bracketed(_listed(parts)), _POWER)
        case "power":
            return _power(*parts)
        case "unary":
            return _unary(node.text, _tex(parts[0]))
        case "chain":
            return _chain(node)
        case "side":
            return _Tex(f"{_tex(parts[0]).within(_ATOM)}^{{{node.text}}}", _POWER)
        case "index":
            return _Tex(f"{_tex(parts[0]).within(_POWER)}[{_listed(parts[1:])}]", _POWER)
        case "keyword":
            return _Tex(f"{_name(node.text)} = {written(parts[0])}", _RELATION)
        case "loop":
            return _Tex(rf"{written(parts[0])} \text{{ for }} {_name(node.text)} \in {written(parts[1])}", _LOGIC)
    return _Tex(_bracketed(_listed(parts), "[", "]"))


def _number(text: str) -> _Tex:
    mantissa, _, exponent = text.lower().partition("e")
    mantissa = "0" * mantissa.startswith(".") + mantissa.removesuffix(".")
    if not exponent:
        return _Tex(mantissa)
    scale = f"10^{{{exponent.removeprefix('+')}}}"
    return _Tex(scale, _POWER) if mantissa == "1" else _Tex(rf"{mantissa} \times {scale}", _PRODUCT)


def _word(word: str, font: str) -> str:
    word = known.GREEK_CHARACTERS.get(word, word)
    if joined := re.fullmatch("([Dd]elta)([A-Za-z])", word):
        return rf"{{\{joined[1]} {joined[2]}}}"
    if "\\" + word in known.LETTERS:
        return "\\" + word
    return word if len(word) == 1 or word.isdigit() else f"{font}{{{escaped(word)}}}"


def _name(name: str) -> str:
    """\\bar{w}_{i}^{*} from w_i_bar_star, and \\sigma_{1} from sigma1 or sigma_1."""
    if name in _CONSTANTS:
        return _CONSTANTS[name]
    stem, *labels = name.split("_")
    if not stem or not all(labels):
        return _word(name, r"\mathit")
    marks = list[str]()
    while labels and labels[-1] in (*_ACCENTS, "star", "prime"):
        marks.insert(0, labels.pop())
    if not labels and (numbered := re.fullmatch(r"(\D+)([0-9]+)", stem)):
        stem, labels = numbered[1], [numbered[2]]
    text = _word(stem, r"\mathit")
    for mark in marks:
        text = f"{_ACCENTS[mark]}{{{text}}}" if mark in _ACCENTS else text
    if labels:
        text += "_{" + ",".join(_word(label, r"\mathrm") for label in labels) + "}"
    stars, primes = marks.count("star"), marks.count("prime")
    return text + ("^{" + "*" * stars + r"\prime" * primes + "}" if stars else "'" * primes)


def _unary(sign: str, operand: _Tex) -> _Tex:
    if sign == "√":
        return _Tex(rf"\sqrt{{{operand.text}}}", _FRACTION)
    if sign == "not":
        return _Tex(r"\neg " + operand.within(_ATOM), _RELATION)
    return _Tex(sign + operand.within(_OPEN), _NEGATIVE)


def _power(base: Node, exponent: Node) -> _Tex:
    above = written(exponent)
    if exponent.signs == ("/",) and all(part.kind in ("number", "name") for part in exponent.parts):
        above = "/".join(_tex(part).within(_POWER) for part in exponent.parts)
    if base.kind == "call" and len(base.parts) == 1 and above.isdigit() and base.text in _COMMANDS.keys() - {"exp"}:
        return _Tex(f"{_COMMANDS[base.text]}^{{{above}}}{_bracketed(written(base.parts[0]))}", _POWER)
    return _Tex(f"{_tex(base).within(_ATOM)}^{{{above}}}", _POWER)


def _chain(node: Node) -> _Tex:
    first = node.signs[0]
    if first in ("+", "-"):
        return _sum(node)
    if first in ("*", "/", "@"):
        return _product(node)
    parts = [_tex(part) for part in node.parts]
    if first in ("and", "or"):
        return _Tex(rf" \text{{ {first} }} ".join(part.within(_RELATION) for part in parts), _LOGIC)
    rest = (f" {_RELATIONS[sign]} {part.within(_SUM)}" for sign, part in zip(node.signs, parts[1:], strict=True))
    return _Tex(parts[0].within(_SUM) + "".join(rest), _RELATION)


def _sum(node: Node) -> _Tex:
    """An operator is closed off if a later term has its variable, for it would seem to reach that term."""
    pieces, later = list[str](), set[str]()
    for sign, part in reversed(list(zip(("", *node.signs), node.parts, strict=True))):
        term = _tex(part)
        text = term.within(_PRODUCT if later & _bound(part) else _OPEN if sign else _NEGATIVE)
        pieces.append(f" {sign} {text}" if sign else text)
        later |= part.names()
    return _Tex("".join(reversed(pieces)), _SUM)


def _bound(node: Node) -> set[str]:
    """The variables of the sums, products and limits in it."""
    found = {name for part in node.parts for name in _bound(part)}
    if node.kind == "call" and node.text == "limit" and len(node.parts) == 3:
        found.add(node.parts[1].text)
    elif node.kind == "call" and _RANGED.get(node.text, r"\int") != r"\int":
        found.update(span.parts[0].text for span in node.parts[1:] if span.parts)
    return found


def _product(node: Node) -> _Tex:
    """a*b/c*d is a fraction times d, and a minus in front stands before the fraction."""
    first, *rest = node.parts
    negative = first.kind == "unary" and first.text == "-"
    factors, below = [_tex(first.parts[0] if negative else first)], list[_Tex]()
    done = list[_Tex]()
    for sign, part in [*zip(node.signs, rest, strict=True), ("", None)]:
        if sign != "/" and below:
            done.append(_Tex(rf"\frac{{{_times(factors).text}}}{{{_times(below).text}}}", _FRACTION))
            factors, below = [], []
        if part is not None:
            (below if sign == "/" else factors).append(_tex(part))
    whole = _times(done + factors)
    return _unary("-", whole) if negative else whole


def _times(factors: Sequence[_Tex]) -> _Tex:
    if len(factors) == 1:
        return factors[0]
    texts = [factor.within(_PRODUCT) for factor in factors[:-1]] + [factors[-1].within(_OPEN)]
    text = texts[0]
    for before, after in pairwise(texts):
        text += (r" \cdot " if _needs_dot(before, after) else " ") + after
    return _Tex(text, _OPEN if factors[-1].level == _OPEN else _PRODUCT)


def _needs_dot(before: str, after: str) -> bool:
    """Side by side, these would look like one number, a mixed number, a call or a differential."""
    if after[0].isdigit() or (before[-1].isdigit() and after.startswith(r"\frac")):
        return True
    if after.startswith(("(", r"\left(")):
        return not (before[-1].isdigit() or before.endswith(")") or before.startswith((r"\frac", r"\sqrt")))
    return re.search(r"(?:^| )(?:d|\\[Dd]elta)(?:\^.*)?$|\^\{T\}$", before) is not None


def _call(name: str, parts: Sequence[Node]) -> _Tex:
    inner = [_tex(part) for part in parts]
    texts = [each.text for each in inner]
    if name in _FENCES and len(parts) == 1:
        return _Tex(_bracketed(texts[0], *_FENCES[name]))
    match name, texts:
        case "sqrt" | "cbrt", [radicand]:
            return _Tex(r"\sqrt" + "[3]" * (name == "cbrt") + f"{{{radicand}}}", _FRACTION)
        case "factorial", [_]:
            return _Tex(inner[0].within(_ATOM) + "!", _POWER)
        case "binomial", [n, k]:
            return _Tex(rf"\binom{{{n}}}{{{k}}}")
        case "log", [argument, base]:
            return _Tex(rf"\log_{{{base}}}{_bracketed(argument)}", _POWER)
        case "integer", [value]:
            return _Tex(rf"{value} \in \mathbb{{Z}}", _RELATION)
    return _Tex(_function(name) + _bracketed(", ".join(texts)), _POWER)


def _function(name: str) -> str:
    if name in _COMMANDS:
        return _COMMANDS[name]
    spelt = _name(name)
    return rf"\operatorname{{{escaped(name)}}}" if spelt.startswith(r"\mathit") else spelt


def _operator(node: Node) -> _Tex | None:
    """A call that has a notation of its own. One with the wrong arguments is left to be shown as it was typed."""
    name, parts = node.text, node.parts
    if name in _RANGED and parts[1:] and all(span.kind == "list" and len(span.parts) == 3 for span in parts[1:]):
        body = _tex(parts[0])
        for span in parts[1:]:
            body = _ranged(_RANGED[name], body, *map(written, span.parts))
        return body
    if name == "diff" and len(parts) > 1:
        return _derivative(parts[0], parts[1:])
    if len(parts) != 3:
        return None
    if name == "limit":
        return _Tex(rf"\lim_{{{written(parts[1])} \to {written(parts[2])}}} {_tex(parts[0]).within(_OPEN)}", _OPEN)
    if name == "subs":
        point = f"{written(parts[1])} = {written(parts[2])}"
        return _Tex(rf"\left. {_tex(parts[0]).within(_OPEN)} \right|_{{{point}}}", _OPEN)
    return _cases(node) if name == "where" else None


def _ranged(sign: str, body: _Tex, variable: str, low: str, high: str) -> _Tex:
    if sign == r"\int":
        inside = body.within(_PRODUCT if not body.text.startswith(r"\int") else _OPEN)
        return _Tex(rf"\int_{{{low}}}^{{{high}}} {inside} \, \mathrm{{d}}{variable}", _OPEN)
    inside = body.within(_FRACTION if sign == r"\prod" else _OPEN)
    return _Tex(f"{sign}_{{{variable}={low}}}^{{{high}}} {inside}", _OPEN)


def _derivative(body: Node, steps: Sequence[Node]) -> _Tex | None:
    flat = [each for step in steps for each in (step.parts if step.kind == "list" else (step,))]
    orders = list[tuple[str, int]]()
    for each in flat:
        if each.kind == "name":
            orders.append((written(each), 1))
        elif orders and each.kind == "number" and each.text.isdigit() and len(each.text) < 10:
            orders[-1] = (orders[-1][0], int(each.text))
        else:
            return None
    d = r"\partial" if len(orders) > 1 or len(body.names() - {"e", "pi", "oo"}) > 1 else r"\mathrm{d}"
    total = sum(order for _, order in orders)
    below = r" \, ".join(
        f"{d} {variable}" if order == 1 else f"{d} {_raised(variable, order)}" for variable, order in reversed(orders)
    )
    above = d if total == 1 else f"{d}^{{{total}}}"
    return _Tex(rf"\frac{{{above}}}{{{below}}} {_tex(body).within(_FRACTION)}", _OPEN)


def _raised(variable: str, order: int) -> str:
    """TeX allows one superscript, so a starred name goes in braces."""
    return (f"{{{variable}}}" if "^" in variable or "'" in variable else variable) + f"^{{{order}}}"


def _cases(node: Node) -> _Tex:
    rows = []
    while node.kind == "call" and node.text == "where" and len(node.parts) == 3:
        test, value, node = node.parts
        rows.append(rf"{written(value)} & \text{{if }} {written(test)}")
    rows.append(rf"{written(node)} & \text{{otherwise}}")
    return _Tex(r"\begin{cases} " + r" \\ ".join(rows) + r" \end{cases}", _OPEN)
