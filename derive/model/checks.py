"""Whether a model is a model. It is refused only on a witness: a point, confirmed at high precision, where it fails."""

import math
from dataclasses import replace
from functools import lru_cache
from itertools import islice

import mpmath
import sympy as sp

from derive.algebra.branches import is_analytic
from derive.algebra.calculus import integral, summation
from derive.algebra.domain import Domain, Point, Range
from derive.algebra.intervals import enclose
from derive.errors import InputError
from derive.language.printing import display
from derive.language.vectors import Dot, component, split_name, starred, symbol
from derive.model.elaboration import Elaborated, Entry, elaborate, placed
from derive.model.laws import VALUE, Atom, Continuous, Dirichlet, Independent, Lattice, Law, Requirement, Sphere
from derive.model.scalars import MOST_COMPONENTS, Coordinates
from derive.model.source import Source
from numeric.effort import Budget, OutOfReach
from numeric.evaluate import values_at
from numeric.inert import Integral, Sum

_LONGEST_DOT = 24
_MOST_LAWS_CHECKED = 64


@lru_cache(maxsize=16)
def checked(source: Source) -> Elaborated:
    """The model, or an `InputError` that says what is wrong with it."""
    model = elaborate(source)
    for entry in (*model.prior, *model.inputs, *model.outputs):
        with placed(entry.line.place):
            for law in _laws(entry):
                _check_law(model, entry, law)
    if model.potential is not None:
        with placed(source.table("distance")[0].place):
            _check_real(model, model.potential, "the potential")
            _require(model, Requirement(model.potential, False, model.potential, "a potential must not be negative"))
    return model


def _laws(entry: Entry) -> list[Law]:
    law = entry.law
    if isinstance(law, Dirichlet):
        rule = "the weights of Dirichlet must be positive"
        return [Law((), tuple(Requirement(weight, True, weight, rule) for weight in set(law.weights)))]
    if isinstance(law, Independent) and not law.common:
        return list(dict.fromkeys(map(law.laws.element, islice(law.laws.indices(), _MOST_LAWS_CHECKED))))
    one = law.common if isinstance(law, Independent) else law
    return [one] if isinstance(one, Law) else []


def _region(model: Elaborated, *formulas: sp.Basic) -> tuple[list[sp.Basic], Domain]:
    """The formulas in free scalar variables, and their domain. A long inner product becomes one variable."""
    entries = {entry.line.name: entry for entry in (*model.prior, *model.inputs)}
    entries |= {starred(entry.symbol).name: entry for entry in model.prior}
    known, done = Coordinates(), set[sp.Symbol]()

    def include(name: sp.Symbol) -> None:
        stem, index = split_name(name.name)
        if stem not in entries or name in done or symbol(stem) in done:
            return
        law, small = entries[stem].law, math.prod(entries[stem].shape) <= MOST_COMPONENTS
        done.add(symbol(stem) if small else name)
        for used in sorted(
            {s for each in _laws(entries[stem]) for f in each.formulas() for s in f.free_symbols}, key=str
        ):
            include(used)
        if small:
            known.add(Entry(replace(entries[stem].line, name=stem), law))
        elif isinstance(law, Independent):
            known.declare(name, law.laws.element(index))
        else:
            low, high = (-law.radius, law.radius) if isinstance(law, Sphere) else (sp.S.Zero, sp.S.One)
            known.domain = known.domain.extended(name, low, high)

    def bounded(product: Dot) -> sp.Symbol:
        firsts = [component(vector, (0,)) for vector in product.args[:2]]
        for first in firsts:
            include(first)
        term = firsts[0] * firsts[1]
        low, high = (
            sp.Rational(end) * product.args[2] if math.isfinite(end) else sp.S(end)
            for end in enclose(known.rewrite(term), known.domain.box)
        )
        laws = [entries[split_name(first.name)[0]].law for first in firsts]
        if all(isinstance(law, Sphere) for law in laws):
            high = sp.Mul(*(law.radius for law in laws if isinstance(law, Sphere)))
            low = -high
        if firsts[0] == firsts[1]:
            low = max(low, sp.S.Zero)
        known.domain = known.domain.extended(name := symbol(display(product)), low, high)
        return name

    long = {p: bounded(p) for f in formulas for p in f.atoms(Dot) if p.args[2] > _LONGEST_DOT}
    short = [f.xreplace(long).replace(Dot, lambda *args: Dot(*args).spelled_out()) for f in formulas]
    for name in sorted({s for f in short for s in f.free_symbols}, key=str):
        include(name)
    return [known.rewrite(f) for f in short], known.domain


def _shown(point: Point) -> str:
    pairs = [f"{display(name)} = {_decimal(value)}" for name, value in point.items()]
    return ", ".join(pairs[:6] + ["..."] * (len(pairs) > 6))


def _decimal(value: sp.Expr | mpmath.mpf) -> str:
    number = values_at(value, [{}], 15)[0] if isinstance(value, sp.Expr) else value
    return str(mpmath.nstr(number, 6)).removesuffix(".0")


def _require(model: Elaborated, requirement: Requirement) -> None:
    if requirement.margin == sp.oo:
        return
    (margin, subject), domain = _region(model, requirement.margin, requirement.subject)
    if margin.is_Number:
        point: Point | None = None if margin > 0 or (margin == 0 and not requirement.strict) else {}
    else:
        point = domain.witness(margin, strict=requirement.strict)
    if point is None:
        return
    if not point or not subject.free_symbols <= set(point):
        raise InputError(f"{requirement.rule}, but it is {display(subject)[:80]}")
    value = _decimal(values_at(subject, [point], 15)[0])
    hint = requirement.hint or "Narrow the prior, or keep it in range with a function such as exp or sigmoid"
    if model.potential is not None:
        hint = "A potential is a squared distance: square it, or take its abs"
    raise InputError(
        f"{requirement.rule}, but it is {value} at {_shown(point)}", "" if "sum to" in requirement.rule else hint
    )


def _check_real(model: Elaborated, formula: sp.Expr, what: str, own: Range | None = None) -> None:
    if formula.has(sp.I, sp.nan, sp.zoo):
        raise InputError(
            f"{what} is not a real number", "Look for a root or logarithm of a negative number, or a division by 0"
        )
    if not formula.has(sp.Pow, sp.log, sp.asin, sp.acos, sp.acosh, sp.atanh) or not formula.free_symbols:
        return
    (formula, *ends), domain = _region(model, formula, *((own.low, own.high) if own else ()))
    domain = domain.extended(own.variable, *ends) if own else domain
    if not is_analytic(formula, domain) and (point := domain.undefined_at(formula)) is not None:
        hint = "Narrow the prior, so that roots and logarithms stay in their range"
        raise InputError(f"{what} is not a real number at {_shown(point)}", hint)


def _check_law(model: Elaborated, entry: Entry, law: Law) -> None:
    for formula in (*law.arguments, *(r.subject for r in law.requirements)):
        if formula in (sp.oo, -sp.oo) and law.family:
            raise InputError(f"the arguments of {law.family} must be finite")
        _check_real(model, formula, f"`{display(formula)[:60]}`")
    for requirement in law.requirements:
        _require(model, requirement)
    for part in law.parts:
        if isinstance(part, Lattice):
            _check_whole(model, part)
        if isinstance(part, Atom):
            _check_real(model, part.value, f"the rule for `{entry.line.name}`")
    for part in law.own:
        _check_own(model, entry, part.rewritten(lambda f: f.xreplace({VALUE: entry.symbol})))
    for part in law.parts:
        if isinstance(part, Continuous) and not (law.family or law.own):
            density = part.weight.xreplace({VALUE: entry.symbol})
            _check_real(model, density, "the density", Range(entry.symbol, part.low, part.high))


def _check_whole(model: Elaborated, part: Lattice) -> None:
    for end in (part.low, part.high):
        if end not in (sp.oo, -sp.oo):
            (end,), domain = _region(model, end)
            for point in domain.samples(5):
                if not end.xreplace(point).is_integer:
                    raise InputError(
                        f"a count must be a whole number, but `{display(end)}` can be {_decimal(end.xreplace(point))}"
                    )


def _check_own(model: Elaborated, entry: Entry, part: Continuous | Lattice) -> None:
    y, discrete = entry.symbol, isinstance(part, Lattice)
    what, verb = ("mass function", "sum") if discrete else ("density", "integrate")
    if part.weight.has(sp.I, sp.nan, sp.zoo):
        raise InputError(f"the {what} is not a real number")
    outside = symbol(y.name + " ")
    (weight, low, high), domain = _region(model, *(f.xreplace({y: outside}) for f in part.formulas()[:3]))
    weight = weight.xreplace({outside: y})
    own = Range(y, low, high).on_integers() if discrete else Range(y, low, high)
    inside = domain + Domain((own,))
    point = inside.witness(weight, strict=False)
    if point is None and not is_analytic(weight, inside):
        point = inside.undefined_at(weight)
    if point is not None:
        value = values_at(weight, [point], 15)[0]
        raise InputError(
            f"the {what} is {'negative' if value < 0 else 'not a real number'} at {_shown(point) or 'every point'}"
        )
    total = (Sum if discrete else Integral)(weight, (y, low, high))
    for point in domain.samples(6, margin=0.03) if domain.ranges else [{}]:
        value, digits = _total(total, point)
        if not abs(value - 1) < mpmath.mpf(10) ** -digits:
            closed = (summation if discrete else integral)(weight, y, low, high, domain)
            found = (
                f"it gives {mpmath.nstr(value, 8 if abs(value - 1) > 1e-6 else 25)}"
                if mpmath.isfinite(value)
                else "it diverges"
            )
            cause = f"the {what} does not {verb} to 1: {found}" + (f" at {_shown(point)}" if point else "")
            raise InputError(
                cause, f"To normalise it, divide it by {display(closed)}" if closed else "It must be normalised"
            )


def _total(total: sp.Expr, point: Point) -> tuple[mpmath.mpf, int]:
    """Its value, and the digits that hold. Oscillating or very heavy tails give only a few."""
    for digits in (24, 3):
        try:
            (value,) = values_at(total, [point], digits + 2, Budget(2e6))
        except OutOfReach:
            continue
        if not mpmath.isnan(value):
            return value, digits
    return mpmath.nan, 0
