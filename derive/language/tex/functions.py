"""Functions with their arguments, and the choice between a call and a product where a name meets a bracket."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from derive.language.tex import models, plain
from derive.language.tex import vocabulary as known
from derive.language.tex.items import APART, TOUCHING, Item, spelling, split
from derive.language.tex.names import (
    Name,
    bracket_at,
    holds_arguments,
    increment,
    lone_name,
    read_name,
    starts_name,
    survey,
)
from derive.language.tex.plain import Plain
from derive.language.tex.scope import Definition, Scope
from derive.language.tex.tokens import Unreadable

if TYPE_CHECKING:
    from derive.language.tex.expressions import Reader

_INVERTIBLE = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
_BY_LETTER = {("Gamma", 1): "gamma", ("zeta", 1): "zeta", ("B", 2): "beta", ("Beta", 2): "beta"}
_BY_LETTER |= {(name, 1): name for name in ("digamma", "loggamma", "harmonic", "lambertw")}
_BY_LETTER |= {(name, 2): name for name in ("polygamma", "besseli", "besselj", "besselk")}
_COMMANDS = {*(name for name in known.GREEK if len(name) > 3), *known.words("frac binom infty cdot times left right")}
_WITHOUT_BACKSLASH = re.compile(
    "|".join(sorted(_COMMANDS)) + r"|(?:arc)?(?:sin|cos|tan)h?|exp|log|sqrt|erfc?|lim|ln|max|min|abs|(?:sum|int|prod)$"
)
_FOR_INCREMENT = r"Define the increment, as in `\Delta x := ...`, or write `\cdot` for a product"
_COEFFICIENTS = known.words("beta omega lambda kappa k n m")
_USE_BRACKETS = "Put the argument in brackets"


def applied(reader: Reader) -> Plain:
    """A function such as \\ln, with its scripts and its argument."""
    item = reader.take()
    name = known.FUNCTIONS[item.text]
    below, above = reader.scripts()
    if below and name != "log":
        raise below.refusal(f"`\\{item.text}` with a subscript is not read", "State the bound as an inequality")
    if above and spelling(above.parts[0]) == "-1":
        if name not in _INVERTIBLE:
            raise above.refusal(f"`\\{item.text}^{{-1}}` may be an inverse or a reciprocal", "Write a fraction")
        name, above = "a" + name, None
    bracket = bracket_at(reader)
    if name in ("min", "max"):
        if not bracket or len(values := arguments(reader)) < 2:
            raise item.refusal(f"`\\{name}` needs two or more values in brackets")
    else:
        values = [_bracketed(reader, item, bracket) if bracket else _unbracketed(reader, item)]
    value = plain.call(name, *values)
    if below:
        value = plain.quotient(value, plain.call("log", reader.inside(below)))
    if above:
        return reader.raised(value, above)
    return reader.finished(value) if bracket else value


def _bracketed(reader: Reader, function: Item, bracket: Item) -> Plain:
    values = arguments(reader)
    if len(values) != 1:
        raise bracket.refusal(f"`\\{function.text}` takes one argument")
    value, name = values[0], known.FUNCTIONS[function.text]
    if reader.peek().matches("sign", "!"):
        return reader.finished(value)
    needed = (name == "log" and value.level < plain.ATOM) or (name == "exp" and value.level == plain.SUM)
    if needed and reader.peek().matches("script", "^"):
        cause = f"in `\\{function.text}(...)^n` the power may be of the argument or of the whole"
        raise reader.peek().refusal(cause, f"Write `\\{function.text}[(...)^n]` or `[\\{function.text}(...)]^n`")
    return value


def _unbracketed(reader: Reader, function: Item) -> Plain:
    """It ends at the next bracket, operator or function. Where the spacing or braces say otherwise, it is refused."""
    negative, first = reader.accept("sign", "-"), reader.peek()
    unclear = f"it is unclear where the argument of `\\{function.text}` ends"
    if first.matches("group", "{") and reader.peek(1).matches("script", "^"):
        raise first.refusal(unclear, _USE_BRACKETS)
    factors = [reader.factor()]
    if first.matches("group", "{") and factors[0].level == plain.SUM:
        raise first.refusal(f"{unclear}, since braces print nothing", _USE_BRACKETS)
    while (item := reader.peek()).starts_value and item.kind not in ("function", "command", "bad", "cases", "bold"):
        if bracket_at(reader) or _starts_call(reader):
            break
        numeric = not any(factor.names for factor in factors)
        exponential = item.matches("letter", "e") and reader.peek(1).matches("script", "^")
        closed = first.kind == "group"
        if (closed and first.text != "{") or (exponential and (closed or item.space == APART) and not numeric):
            break
        built = exponential or item.kind in ("frac", "root", "binom", "group", "digit")
        if closed or item.space == APART or (built and (not numeric or item.kind == "group")):
            raise item.refusal(unclear, _USE_BRACKETS)
        factors.append(reader.factor())
    value = plain.product([("*", factor) for factor in factors])
    # After a minus, as in exp -β(x + y), authors mean the rest of the term.
    if (negative and item.starts_value) or _is_cut_short(known.FUNCTIONS[function.text], value, item):
        raise reader.peek().refusal(unclear, _USE_BRACKETS)
    return plain.negative(value) if negative else value


def _is_cut_short(function: str, argument: Plain, following: Item) -> bool:
    """Whether the rule would end the argument where no author does: ln 1/δ, ln 2cosh x, cos π/4, tanh β(h + m)."""
    divided, close = following.matches("sign", "/"), following.space != APART
    bracket = following.is_bracket and close
    if function == "log" and argument.text == "2":
        return following.matches("function", "cosh", "sinh") and close
    if function == "log":
        return (argument.text == "1" and divided) or (argument.text == "1/2" and bracket)
    is_coefficient = function == "exp" or argument.names <= _COEFFICIENTS
    return (bracket and is_coefficient) or (divided and not argument.names and "pi" in argument.text)


def _starts_call(reader: Reader) -> bool:
    if not starts_name(reader.peek()):
        return False
    at = reader.at
    name = read_name(reader, reader.scope).unprimed(reader.scope) or ""
    bracket, reader.at = bracket_at(reader), at
    return bool(bracket and (reader.scope.function(name) or name in ("Gamma", "zeta", "O", "o")))


def arguments(reader: Reader) -> list[Plain]:
    """The values in the bracket that comes next."""
    bracket = bracket_at(reader)
    assert bracket is not None
    reader.take()
    if bracket.text + bracket.closing in ("(]", "[)"):
        raise bracket.refusal(f"`{bracket.text}` is closed by `{bracket.closing}`")
    return [reader.read(run, bracket) for run in split(bracket.parts[0], "sign", ",", ";")]


def named(reader: Reader) -> Plain:
    """A variable, a constant, or a call of a function that has a letter for its name."""
    _check_spelling(reader)
    scope = reader.scope
    name = read_name(reader, scope)
    stem = name.unprimed(scope) or ""
    for each in (stem, name.family + "_"):
        if each in scope.unsettled and not scope.is_declared(stem):
            cause = f"`{stem or name.family}` gets its meaning on line {scope.unsettled[each]}, which was not read"
            raise name.item.refusal(cause, "Give it one with `% derive: let` or `% derive: assume`")
    _check_increment(reader, name)
    if (found := _sequence(reader, name)) and name.below:
        return _defined(reader, name, found, [reader.inside(name.below)])
    if found := scope.function(stem):
        return _defined(reader, name, found, [])
    if value := models.component(reader, name):
        return reader.raised(value, name.above) if name.above else value
    text, bracket = name.text(scope), bracket_at(reader)
    if bracket and (value := models.called(reader, name, bracket) or _standard(reader, name, bracket)):
        return value
    if bracket and _may_be_call(reader, name, bracket):
        raise _undefined(name, text, scope)
    value = _variable(reader, name, text)
    return reader.raised(value, name.above) if name.above else value


def _check_spelling(reader: Reader) -> None:
    """Refuse `sin x`, which TeX prints as a product of four letters."""
    word = ""
    while len(word) < 8 and (item := reader.peek(len(word))).kind == "letter" and len(item.text) == 1:
        if word and item.space != TOUCHING:
            break
        word += item.text
    if (found := _WITHOUT_BACKSLASH.match(word)) and (len(found[0]) > 2 or word == "ln"):
        raise reader.peek().refusal(
            f"`{found[0]}` without a backslash is a product of letters", f"Write `\\{found[0]}`"
        )


def _check_increment(reader: Reader, name: Name) -> None:
    """Where Δ has a meaning of its own, ΔI is still more likely to be one name than a product."""
    following, scope = reader.peek(), reader.scope
    alone = reader.items[reader.at - 1] is name.item and name.stem == "Delta" and scope.is_defined("Delta")
    if alone and increment(name.item, following) and (following.text.isupper() or scope.function("Delta")):
        raise name.item.refusal("`Delta` before a letter may be an increment or a factor", _FOR_INCREMENT)


def _sequence(reader: Reader, name: Name) -> Definition | None:
    scope = reader.scope
    found, label = scope.sequences.get(name.family), name.unprimed(scope)
    if not found or not name.below or (label and label != found.name and scope.is_declared(label)):
        return None
    counts = all(letter in known.INDICES or letter in scope.bound for letter in name.indices(scope))
    return found if counts and not any(item.kind in ("word", "function") for item in name.below.parts[0]) else None


def _defined(reader: Reader, name: Name, found: Definition, values: list[Plain]) -> Plain:
    """A call. A function's name alone stands for its value at its own parameters, as in dG/dz."""
    order, above = name.primes, name.above
    if above and (match := re.fullmatch(r"\(([0-9]{1,2})\)", spelling(above.parts[0]))):
        order, above = order + int(match[1]), None
    if above and spelling(above.parts[0]) == "-1":
        raise above.refusal(f"`{name.stem}^{{-1}}` may be an inverse or a reciprocal", "Write a fraction")
    if len(values) < len(found.parameters):
        rest = [plain.variable(each) for each in found.parameters[len(values) :]]
        values += arguments(reader) if bracket_at(reader) else rest
    if len(values) != (count := len(found.parameters)):
        raise name.item.refusal(f"`{found.name}` takes {count} argument{'s' * (count > 1)}, not {len(values)}")
    if order and count > 1:
        raise name.item.refusal(f"a prime on `{found.name}` does not say which variable", r"Write `\partial`")
    value = plain.call(found.name + "'" * order, *values)
    value = replace(value, names=value.names | found.names)
    return reader.raised(value, above) if above else value


def _standard(reader: Reader, name: Name, bracket: Item) -> Plain | None:
    """O( ), Γ( ) and the like, and the functions of a model."""
    scope = reader.scope
    text, count = name.unprimed(scope) or "", len(split(bracket.parts[0], "sign", ",", ";"))
    if scope.model and text not in scope.definitions and not name.primes:
        if text == "J" and bracket.text == "[" and count == 2:
            return Plain(f"J[{', '.join(value.text for value in arguments(reader))}]")
        if (text in ("Delta", "D", "D_Q", "D_P") and count == 2) or (text == "J" and _is_point(bracket)):
            value = plain.call(text, *arguments(reader))
            return reader.raised(value, name.above) if name.above else value
        if text in ("d", "gamma") and (lone_name(bracket.parts[0], scope) or "").endswith("_star"):
            reader.take()
            return reader.raised(plain.variable(text), name.above) if name.above else plain.variable(text)
    if scope.is_variable(text):
        return None
    if text in ("O", "o") and count == 1 and not name.above and not name.primes:
        return plain.call(text, *arguments(reader)).noting("order")
    if (function := _BY_LETTER.get((text, count))) is None:
        return None
    if name.above and spelling(name.above.parts[0])[:2] == "-1":
        raise name.above.refusal(f"`{text}^{{-1}}` may be an inverse or a reciprocal", "Write a fraction")
    values = arguments(reader)
    value = plain.call(function, *values)
    if name.primes:
        if count > 1:
            raise name.item.refusal(f"a prime on `{text}` does not say which variable", r"Write `\partial`")
        point = Plain("t_" if "t" in value.names or scope.is_declared("t") else "t")
        slope = plain.call("diff", plain.call(function, point), point, *[Plain(str(name.primes))] * (name.primes > 1))
        value = plain.call("subs", slope, point, *values)
    return reader.raised(value, name.above) if name.above else value


def _is_point(bracket: Item) -> bool:
    return not any(item.matches("sign", "+", "-") for item in bracket.parts[0])


def _may_be_call(reader: Reader, name: Name, bracket: Item) -> bool:
    """p(1 - p) is a product. In p(x) the brackets would be needless in one, and f(x + 1) has a function's name."""
    scope, text = reader.scope, name.text(reader.scope)
    if split(bracket.parts[0], "sign", ",", ";")[1:] or any(i.kind in ("relation", "bar") for i in bracket.parts[0]):
        return True
    if not name.above and text not in ("pi", "e") and _is_argument(reader, text, bracket):
        return True
    if name.above and name.stem not in known.USUALLY_FUNCTIONS:
        return len(bracket.parts[0]) == 1 and holds_arguments(bracket, reader.peek(1)) and not scope.is_declared(text)
    if scope.is_declared(text) or text in ("pi", "e"):
        return text == "pi" and text in scope.called
    if text in scope.bare:
        return text in scope.called
    if (
        text in scope.functions
        or text in scope.called
        or name.stem in known.USUALLY_FUNCTIONS
        or name.item.kind != "letter"
    ):
        return True
    return holds_arguments(bracket, reader.peek(1))


def _is_argument(reader: Reader, text: str, bracket: Item) -> bool:
    """Even a known variable is not multiplied as in x(t), nor an abbreviation Z for a formula in β as in Z(2β)."""
    inside, scope = bracket.parts[0], reader.scope
    if not holds_arguments(bracket, reader.peek(1)) or bracket.text != "(":
        return False
    if lone_name(inside, scope) or spelling(inside).isdigit():
        return True
    return text in scope.definitions and bool(scope.definitions[text].names & survey(inside, scope)[0])


def _undefined(name: Name, text: str, scope: Scope) -> Unreadable:
    if scope.is_declared(text):
        hint = r"Leave out the bracket for its value, or write `\cdot` for a product"
        return name.item.refusal(f"`{text}(...)` may be a function or a product, and `{text}` is no function", hint)
    definition = known.SPECIAL.get(text, f"{name.unprimed(scope)}(x) = ...")
    hint = f"Define it with `% derive: let {definition}`, or write `\\cdot` for a product"
    return name.item.refusal(f"`{text}(...)` may be a function or a product, and `{text}` is not defined", hint)


def _variable(reader: Reader, name: Name, text: str) -> Plain:
    scope, item, following = reader.scope, name.item, reader.peek()
    if not scope.is_declared(text) and scope.is_declared(joined := re.sub(r"_(?=[0-9])", "", text)):
        text = joined
    if text in scope.definitions and text not in scope.bound:
        return Plain(text, names=scope.definitions[text].names)
    if scope.is_declared(text):
        return plain.variable(text)
    if text in ("e", "pi", "euler_gamma"):
        return Plain(text)
    if name.primes and scope.is_defined(name.unprimed(scope) or ""):
        raise item.refusal(f"a prime on `{name.stem}` does not say which variable", r"Write `\frac{d}{dx}`")
    if name.primes > 1:
        raise item.refusal(f"`{name.stem}` seems to be differentiated, but is not defined", "Use `% derive: let`")
    if scope.model and name.stem == "J" and name.below:
        raise item.refusal("a subscript on J may count from 0 or from 1", "Write `J[0,1]`, which counts from 0")
    if text == "i":
        hint = "If it is a variable, say `% derive: assume i real`"
        raise item.refusal("`i` may be the imaginary unit, and only real numbers are read", hint)
    acts = following.starts_value or name.stem == "Const"
    if item.kind == "operator" or (item.kind == "word" and (acts or not name.stem[0].isupper())):
        if name.stem == "d":
            raise item.refusal("a differential stands outside an integral or a derivative")
        raise item.refusal(f"the word `{name.stem[:40]}` has no meaning here", "If it is a name, define or assume it")
    if name.stem in ("d", "Delta", "delta") and text == name.stem and text not in scope.bare and starts_name(following):
        if text == "d":
            raise item.refusal("`d` before a letter may be a differential or a factor", r"Write `\cdot` for a product")
        if increment(item, following) and not name.above:
            raise item.refusal(f"`{text}` before a letter may be an increment or a factor", _FOR_INCREMENT)
    return replace(plain.variable(text), indexed=frozenset((text, letter) for letter in name.indices(scope)))
