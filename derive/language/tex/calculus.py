"""Integrals, sums, products, limits and evaluation bars: the operators that bind a variable."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from derive.language.tex import conditions, plain
from derive.language.tex.items import APART, TOUCHING, Item, Items, relations, runs, spelling, split
from derive.language.tex.names import Cursor, lone_name, number_set, read_name, starts_name
from derive.language.tex.plain import INFINITY, ONE, ZERO, Plain

if TYPE_CHECKING:
    from derive.language.tex.expressions import Reader

_WHOLE = (plain.negative(INFINITY), INFINITY)
_LINES = {"R": _WHOLE, "R^+": (ZERO, INFINITY), "R_+": (ZERO, INFINITY)}
_LATTICES = {"Z": _WHOLE, "N_0": (ZERO, INFINITY), "N^+": (ONE, INFINITY), "N_+": (ONE, INFINITY)}
_BIG = (r"\int", r"\sum", r"\prod", r"\lim")


def operator(reader: Reader) -> Plain | None:
    """The operator that comes next, with what it acts on."""
    item = reader.accept("command", *_BIG)
    if item is None:
        return None
    below, above = reader.scripts()
    if item.text == r"\int":
        return _integral(reader, item, below, above)
    if below is None or (item.text == r"\lim" and above):
        raise item.refusal(f"`{item.text}` needs its variable and its {'limit' if item.text == _BIG[3] else 'range'}")
    if item.text == r"\lim":
        name, point = conditions.approach(reader, below.parts[0], below)
        return _bound("limit", _operand(reader, item, [name]), item, name, Plain(name), point)
    if not above and (listed := _listed(reader, below)):
        return _written_out(reader, item, *listed)
    outcome = lone_name(below.parts[0], reader.scope) if reader.scope.model and not above else None
    if outcome and item.text == r"\sum" and any(each.closing == r"\mid" for run in runs(reader.items) for each in run):
        return _bound("total", _operand(reader, item, [outcome]), item, outcome, Plain(outcome))
    ranges = _ranges(reader, below, above)
    value = _operand(reader, item, [name for name, _, _ in ranges])
    for name, low, high in reversed(ranges):
        value = _over("summation" if item.text == r"\sum" else "product", value, item, name, low, high)
    return value


def _listed(reader: Reader, below: Item) -> tuple[str, list[Plain]] | None:
    """The index and its values, from σ = ±1, y = 0, 1 or y ∈ {0, 1}."""
    sides = split(below.parts[0], "relation", "=", "in")
    name = lone_name(sides[0], reader.scope) if len(sides) == 2 else None
    return (name, points) if name and (points := conditions.listed(reader, sides[1], below)) else None


def _written_out(reader: Reader, item: Item, name: str, points: list[Plain]) -> Plain:
    body = _operand(reader, item, [name])
    values = [_bound("subs", body, item, name, Plain(name), point) for point in points]
    return (
        plain.total([("+", v) for v in values]) if item.text == r"\sum" else plain.product([("*", v) for v in values])
    )


def _ranges(reader: Reader, below: Item, above: Item | None) -> list[tuple[str, Plain, Plain]]:
    """Each index with its first and last values, the outermost first. In 1 ≤ i < j ≤ n, i runs up to j - 1."""
    sides, signs = split(below.parts[0], "relation"), [item.text for item in relations(below.parts[0])]
    names = [lone_name(side, reader.scope) or "" for side in sides[1:-1]]
    if len(names) < 2 or above or not all(names) or not set(signs) <= {"<", "<="}:
        names, low, high = _range(reader, below, above)
        return [(name, low, high) for name in names]
    low = reader.read(sides[0], below)
    low = plain.shifted(low, 1) if signs[0] == "<" else low
    highs = [*map(plain.variable, names[1:]), reader.read(sides[-1], below)]
    ends = zip(names, highs, signs[1:], strict=True)
    return [(name, low, plain.shifted(high, -1) if sign == "<" else high) for name, high, sign in ends][::-1]


def _bound(function: str, body: Plain, item: Item, name: str, *rest: Plain) -> Plain:
    check_sequences(body, item, name)
    return plain.call(function, body.without(name), *rest)


def check_sequences(body: Plain, item: Item, name: str) -> None:
    for sequence, letter in sorted(body.indexed):
        if letter == name:
            hint = f"Define it with `% derive: let {sequence} = ...`"
            raise item.refusal(f"`{sequence}` seems to depend on `{name}`, but is not defined", hint)


def _over(function: str, body: Plain, item: Item, name: str, low: Plain, high: Plain) -> Plain:
    return _bound(function, body, item, name, plain.call("", Plain(name), low, high))


def _operand(reader: Reader, item: Item, names: list[str]) -> Plain:
    """The rest of the term."""
    with reader.scope.binding(*names):
        factors = reader.factors()
    reader.closed += [(name, item) for name in names]
    sign, last, first = factors[-1]
    apart = sign or first.kind == "command" or first.space == APART
    if item.text == r"\prod" and factors[1:] and not last.names & set(names) and apart:
        raise first.refusal(r"it is unclear whether `\prod` reaches this factor", "Put brackets round what it acts on")
    return plain.product([(sign, value) for sign, value, _ in factors])


def _range(reader: Reader, below: Item, above: Item | None) -> tuple[list[str], Plain, Plain]:
    """The indices and their first and last values, from k = 1, k ≥ 1, 1 ≤ k < n or k ∈ Z."""
    sides, signs = split(below.parts[0], "relation"), [item.text for item in relations(below.parts[0])]
    between = len(signs) == 2 and set(signs) <= {"<", "<="} and not above
    names = [lone_name(run, reader.scope) or "" for run in split(sides[between], "sign", ",")]
    if all(names) and between:
        low, high = reader.read(sides[0], below), reader.read(sides[2], below)
        low = plain.shifted(low, 1) if signs[0] == "<" else low
        return names, low, plain.shifted(high, -1) if signs[1] == "<" else high
    if all(names) and (signs in ([">="], [">"]) or (signs == ["="] and above)):
        low = reader.read(sides[1], below)
        return names, plain.shifted(low, 1) if signs == [">"] else low, reader.inside(above) if above else INFINITY
    if all(names) and signs == ["in"] and number_set(sides[1]) in _LATTICES and not above:
        return names, *_LATTICES[number_set(sides[1])]
    if all(names) and signs in (["in"], ["="]) and not above and "..." in spelling(sides[1]):
        return names, *conditions.counted(reader, sides[1], below)
    raise below.refusal("the range is not given in full", "Write it as in `_{k=1}^{n}`")


def _between(reader: Reader, below: Item, name: str) -> tuple[Plain, Plain] | None:
    """The ends of a region such as x > 0. With its ends the wrong way round, a < x < b is empty."""
    sides, signs = split(below.parts[0], "relation"), [item.text[0] for item in relations(below.parts[0])]
    if signs in ([">"], ["<"]) and lone_name(sides[0], reader.scope) == name:
        end = reader.read(sides[1], below)
        return (end, INFINITY) if signs == [">"] else (_WHOLE[0], end)
    if signs == ["<", "<"] and lone_name(sides[1], reader.scope) == name:
        low, high = reader.read(sides[0], below), reader.read(sides[2], below)
        ordered = low.integer is not None and high.integer is not None and low.integer <= high.integer
        return low, high if ordered else plain.call("max", low, high)
    return None


def _ends(
    reader: Reader, item: Item, below: Item | None, above: Item | None, name: str, gaussian: bool
) -> tuple[Plain, Plain]:
    if below and above:
        return _end(reader, below, name, sided=True), _end(reader, above, name)
    region = below.parts[0] if below else []
    if number_set(region) in _LINES:
        return _LINES[number_set(region)]
    if len(region) == 1 and region[0].is_bracket and len(ends := split(region[0].parts[0], "sign", ",")) == 2:
        return reader.read(ends[0], item), reader.read(ends[1], item)
    if below and not above and (ends_given := _between(reader, below, name)):
        return ends_given
    if below or above or (not gaussian and (reader.scope.model or name in reader.scope.assumed)):
        raise item.refusal(f"the integral over `{name}` needs both of its limits", r"Write `\int_a^b`")
    return _WHOLE


def _end(reader: Reader, script: Item, name: str, *, sided: bool = False) -> Plain:
    """A limit of integration, which may repeat the variable, as in x = 0. If `sided`, 0⁺ is 0."""
    sides = split(script.parts[0], "relation", "=")
    items = sides[1] if len(sides) == 2 and lone_name(sides[0], reader.scope) == name else script.parts[0]
    return reader.read(items[:-1] if spelling(items) in ("0^+", "0+") and sided else items, script)


def _differential(reader: Reader, items: Items, at: int) -> tuple[str, int] | None:
    """The variable of the differential that starts here, and the place after it."""
    if items[at].text != "d" or items[at].kind not in ("letter", "word") or at + 1 == len(items):
        return None
    if not starts_name(items[at + 1]) or items[at + 1].text == "d":
        return None
    cursor = Cursor(items[at + 1 : at + 30], items[at])
    name = read_name(cursor, reader.scope)
    following = cursor.peek()
    if name.above or (name.text(reader.scope) == "e" and not reader.scope.is_declared("e")):
        return None
    if following.is_bracket and following.space == TOUCHING and lone_name(following.parts[0], reader.scope):
        raise items[at].refusal("an integral against a measure is not read", "Write its density")
    return name.text(reader.scope), at + 1 + cursor.at


def _claim_differential(reader: Reader, item: Item, items: list[Item]) -> tuple[str, int, bool]:
    """Take out this integral's differential. Gives its variable, its place, and whether it was in a numerator."""
    upright = any(each.matches("word", "d") for run in runs(items) for each in run)
    inner = 0
    for at, each in enumerate(items):
        inner += each.matches("command", r"\int")
        run = list(each.parts[0]) if each.kind == "frac" else items
        if each.kind == "frac" and _has_own_differentials(reader, each):
            continue
        for start in range(len(run)) if each.kind == "frac" else [at]:
            if (upright and run[start].kind != "word") or not (found := _differential(reader, run, start)):
                continue
            inner -= 1
            if inner < 0:
                del run[start : found[1]]
                if each.kind == "frac":
                    one = replace(each, kind="digit", text="1", parts=())
                    items[at] = replace(each, parts=(_without_dot(run) or [one], each.parts[1]))
                return found[0], at, each.kind == "frac"
    raise item.refusal(r"`\int` has no differential", "Write dx, with one real variable for each integral")


def _gaussian_measure(reader: Reader, items: list[Item]) -> str:
    """Take out the Dz that opens an integral with no other differential, as in statistical physics. Gives its z."""
    if (
        len(items) < 2
        or not items[0].matches("letter", "D")
        or not starts_name(items[1])
        or "D" in reader.scope.assumed
    ):
        return ""
    own = sum(_differential(reader, run, at) is not None for run in runs(items) for at in range(len(run)))
    inner = [run[at + 1 :] for run in runs(items) for at, item in enumerate(run) if item.matches("command", r"\int")]
    if own > sum(spelling([each for each in rest if each.kind != "script"][:1]) != "D" for rest in inner):
        return ""
    cursor = Cursor(items[1:30], items[0])
    name = read_name(cursor, reader.scope)
    if name.above:
        return ""
    del items[: 1 + cursor.at]
    return name.text(reader.scope)


def _has_own_differentials(reader: Reader, fraction: Item) -> bool:
    above, below = fraction.parts
    is_derivative = spelling(above[:1]) == "d" and bool(below) and _differential(reader, below, 0) is not None
    return is_derivative or any(item.matches("command", r"\int") for item in above)


def _without_dot(items: list[Item]) -> list[Item]:
    return items[:-1] if items and items[-1].matches("sign", "*") else items


def _term_end(items: Items, start: int) -> int:
    for at in range(start, len(items)):
        if items[at].matches("sign", "+", "-") and at and items[at - 1].ends_value:
            return at
    return len(items)


def _integral(reader: Reader, item: Item, below: Item | None, above: Item | None) -> Plain:
    """The differential may close the integrand. If it opens it instead, the integrand is the rest of the term."""
    items = reader.items[reader.at :]
    gaussian = _gaussian_measure(reader, items)
    name, at, in_numerator = (gaussian, 0, False) if gaussian else _claim_differential(reader, item, items)
    over_prior = name in ("w", "w_star") and bool(reader.scope.quantities) and not (below or above or gaussian)
    low, high = _WHOLE if over_prior else _ends(reader, item, below, above, name, bool(gaussian))
    _check_order(reader, items, at, below, above)
    stop = _term_end(items, at)
    after = split(items[at:stop], "command", *_BIG)[0]
    letter = name.partition("_")[0]
    reaches = any(reader.scope.letter(each.text) == letter for run in runs(after) for each in run)
    if at == 0 or in_numerator:
        reader.closed.append((name, item))
    elif not reaches:
        stop = at
    elif _term_end(items, 0) < at or items[at].kind == "sign" or name in low.names | high.names:
        cause = f"`{name}` comes again after `d{name}`, so it is unclear where the integral ends"
        raise items[at].refusal(cause, "Put brackets round the integral")
    if not in_numerator and at == 0 and (stop == 0 or items[0].matches("sign", "+", "-", "/", "*")):
        stop = 0 if stop and items[0].text in "+-" else stop
        items.insert(0, replace(item, kind="digit", text="1"))
        stop += 1
    with reader.scope.binding(name):
        body = reader.read(_without_dot(items[:stop]), item)
    reader.items[reader.at :] = items[stop:]
    if over_prior:
        return _bound("average", body, item, name, Plain(name))
    if gaussian:
        density = Plain(f"exp(-{name}^2/2)/sqrt(2*pi)", plain.PRODUCT)
        body = density if body == ONE else plain.product([("*", density), ("*", body)])
    reader.scope.integrated = name
    value = _over("integrate", body, item, name, low, high)
    return value if below or gaussian else value.noting(f"whole {name}")


def _check_order(reader: Reader, items: Items, at: int, below: Item | None, above: Item | None) -> None:
    """In ∫∫ dx dy f, authors differ on which differential goes with which sign."""
    cursor = Cursor(items, reader.peek())
    if cursor.accept("command", r"\int") and cursor.scripts() and cursor.at < at:
        ours = sorted(spelling([script]) for script in (below, above) if script)
        theirs = sorted(spelling([script]) for script in items[1 : cursor.at])
        found = _differential(reader, items, cursor.at)
        if found and found[1] == at < len(items) and items[at].starts_value and ours != theirs:
            hint = r"Put each differential after its own `\int`"
            raise items[0].refusal("it is unclear which differential goes with which integral", hint)


def at_bar(reader: Reader, factors: list[tuple[str, Plain, Item]]) -> Plain:
    """The term so far, evaluated as the bar that comes next says."""
    bar, value = reader.take(), plain.product([(sign, factor) for sign, factor, _ in factors])
    result = evaluated(reader, value, bar)
    gone = value.names - result.names
    before = frozenset().union(*(factor.names for _, factor, _ in factors[:-1]))
    if gone & reader.earlier or (gone & before and factors[-1][1].text.startswith("diff(")):
        raise bar.refusal("it is unclear how far back this bar reaches", r"Write `\left. ... \right|`")
    return result


def evaluated(reader: Reader, value: Plain, item: Item) -> Plain:
    """The value at the point in the scripts that come next, or its change between two points."""
    below, above = reader.scripts()
    if below is None:
        raise item.refusal("an evaluation bar needs a subscript")
    sides = split(below.parts[0], "relation", "=")
    name = lone_name(sides[0], reader.scope) if len(sides) == 2 else None
    if name is None and above and len(sides) == 1:
        free = sorted(value.names)
        name = reader.scope.integrated if reader.scope.integrated in free else free[0] if len(free) == 1 else None
    if name is None:
        raise below.refusal("this subscript does not say which variable takes which value", "Write it as `_{x=0}`")
    if name not in value.names and not reader.scope.model:
        raise below.refusal(f"`{name}` does not occur in what is evaluated")

    def at(script: Item, side: str) -> Plain:
        point = _end(reader, script, name)
        if point.text.lstrip("-") == "oo":
            return _bound("limit", value, item, name, Plain(name), point)
        if above and "log(" in value.text and point.integer in (0, 1):
            # As in [x ln x] from 0 to 1, an antiderivative is meant by its limit at an end.
            return _bound("limit", value, item, name, Plain(name), Plain(point.text + side))
        return _bound("subs", value, item, name, Plain(name), point)

    if not above:
        return at(below, "")
    low, high = _end(reader, below, name).integer, _end(reader, above, name).integer
    inward = (
        "+-" if low is not None and (low == 0 or (high is not None and low < high)) else ("-+" if high == 0 else "")
    )
    return plain.total([("+", at(above, inward[1:])), ("-", at(below, inward[:1]))])
