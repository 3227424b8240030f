"""The true parameter w*, as the user gives it."""

import math
from collections.abc import Mapping
from itertools import islice, product
from typing import Any

import sympy as sp
from sympy.core.relational import Relational

from derive.algebra.domain import Domain, Point
from derive.errors import InputError, Undecided
from derive.language.meaning import Interpreter, likely
from derive.language.printing import display
from derive.language.syntax import parse
from derive.language.vectors import Array, component, describe, elementwise, spelled_out
from derive.model.elaboration import Elaborated, Entry, placed, real_number
from derive.model.laws import VALUE, Atom, Continuous, Dirichlet, Independent, Lattice, Law, Part, Sphere
from derive.model.scalars import Scalars, polar_angle
from numeric.evaluate import values_at
from numeric.switches import branching

_LARGE_COUNT = 1000

Truth = dict[str, Any]
"""For each entry of the prior, a number or an array."""


def read_truth(model: Elaborated, given: Mapping[str, str], place: str) -> Truth | None:
    """The values, checked against the closed support of the prior. None if there are none."""
    if not given:
        return None
    names = [entry.line.name for entry in model.prior]
    given = {name if name in names else name.removesuffix("_star"): text for name, text in given.items()}
    with placed(place):
        for name in given:
            if name not in names:
                hint = "Use --set for a constant" if name in model.constants else likely(name, names)
                raise InputError(
                    f"the model has no parameter `{name}`", hint or f"Its parameters are {', '.join(names)}"
                )
        if missing := [name for name in names if name not in given]:
            raise InputError(f"there is no value for {', '.join(missing)}", "w* needs a value for every parameter")
        truth, point = {}, dict[sp.Symbol, sp.Expr]()
        for entry in model.prior:
            value = truth[entry.line.name] = _value(model, entry, given[entry.line.name])
            _check_support(entry, value, point)
            if math.prod(entry.shape) <= 10**4:
                point |= _components(entry.symbol, value)
    return truth


def _value(model: Elaborated, entry: Entry, text: str) -> Any:
    value = elementwise(real_number, Interpreter(model.constants).value(parse(text)))
    if not isinstance(value, Array):
        return Array(entry.shape, lambda _: value) if entry.shape else value
    if value.shape != entry.shape:
        raise InputError(f"`{entry.line.name}` is {describe(entry.shape)}, but its value is {describe(value.shape)}")
    return value


def _components(whole: sp.Symbol, value: Any) -> Point:
    if not isinstance(value, Array):
        return {whole: value}
    return {component(whole, index): value.element(index) for index in value.indices()}


def _check_support(entry: Entry, value: Any, earlier: Point) -> None:
    law, name, sign = entry.law, entry.line.name, Domain().sign
    outside = f"`{name}` is outside the support of its prior, {entry.line.text.strip()[:60]}"
    if isinstance(law, Sphere):
        for row in value.items() if len(law.shape) > 1 else [value]:
            length = sp.sqrt(sp.Add(*(x**2 for x in row.flat())))
            if sign(length - law.radius) in (1, -1):
                hint = f"Divide it by {display(length / law.radius)}" if length != 0 else ""
                raise InputError(f"{outside}: its length is {display(length)}, not {display(law.radius)}", hint)
    elif isinstance(law, Dirichlet):
        if sign(sp.Add(*value.flat()) - 1) in (1, -1) or any(sign(x) == -1 for x in value.flat()):
            raise InputError(outside, "Its components must not be negative, and must sum to 1")
    else:
        pairs = zip(law.laws.flat(), value.flat(), strict=True) if isinstance(law, Independent) else [(law, value)]
        for each, x in set(pairs):
            assert isinstance(each, Law)
            parts = (part.rewritten(lambda f: spelled_out(f).xreplace(earlier)) for part in each.parts)
            if not x.is_finite or not any(_holds(part, x) for part in parts):
                raise InputError(f"the value {display(x)} of {outside}")


def _holds(part: Part, x: sp.Expr) -> bool:
    sign = Domain().sign
    if isinstance(part, Atom):
        return sign(x - part.value) in (0, None) and part.weight != 0
    if isinstance(part, Continuous):
        near = [x + side * sp.Rational(1, 10**20) for side in (-1, 1)]
        near = [t for t in near if sign(t - part.low) == 1 and sign(part.high - t) == 1]
        within = sign(x - part.low) != -1 and sign(part.high - x) != -1
        return within and any(values_at(part.weight, [{VALUE: t}], 30)[0] != 0 for t in near)
    k = (x - part.shift) / part.scale
    return bool(k.is_integer and part.low <= k <= part.high and _has_mass(part, k))


def _has_mass(part: Lattice, k: sp.Expr) -> bool:
    """The exact mass of a large count would have millions of digits."""
    if abs(k) < _LARGE_COUNT or part.weight.free_symbols - {VALUE}:
        return bool(part.weight.xreplace({VALUE: k}) != 0)
    return bool(values_at(part.weight, [{VALUE: k}], 30)[0] != 0)


def coordinates(model: Elaborated, flat: Scalars, truth: Truth) -> Point:
    """w* in the free scalar variables."""
    point: Point = {}
    for entry in model.prior:
        value = truth[entry.line.name]
        point |= _components(entry.symbol, value)
        if isinstance(entry.law, Sphere):
            for index in Array(entry.shape[:-1], lambda _: None).indices():
                x = (value.at(index) if index else value).flat()
                for i in range(len(x) - 1):
                    rest = sp.sqrt(sp.Add(*(t**2 for t in x[i + 1 :]))) if i < len(x) - 2 else x[-1]
                    angle = sp.atan2(rest, x[i]) if (rest, x[i]) != (0, 0) else sp.S.Zero
                    point[polar_angle(component(entry.symbol, index), i)] = angle
    free = {w: point[w] for w in flat.symbols}
    if not flat.domain.holds(free):
        _refuse_steps_at(model, flat, point)
    return free


def _refuse_steps_at(model: Elaborated, flat: Scalars, point: Point) -> None:
    """Branches were settled for the inside of the prior. On its edge, a step may take its other value."""
    laws = [law for y in model.outputs for law in (y.law.laws.flat() if isinstance(y.law, Independent) else [y.law])]
    formulas = sp.Tuple(*(f for law in laws if isinstance(law, Law) for f in law.formulas()))
    values = [[(x.symbol, part.value if isinstance(part, Atom) else x.symbol) for part in x.parts] for x in flat.inputs]
    for node in spelled_out(formulas).atoms(sp.sign, Relational):
        (switch,) = branching(node)
        choices = islice(product(*values), 256) if switch.has(*point) else ()
        if any(switch.xreplace(point | dict(choice)) == 0 for choice in choices):
            raise Undecided(f"w* lies on the edge of the prior, just where the model steps at {display(switch)} = 0")
