"""F(m) = d ln m + k ln ln m + c + o(1), the same for I_m, and their constants.

A claim is compared with the derivation, which knows every digit. Where they reach very large m in the time given, the
integrals, which share nothing with it but Δ, are asked too. The derivation has hypotheses, so nothing is proved.
"""

from itertools import product

import mpmath
import sympy as sp
from mpmath import mpf

from derive.checker.models.remainders import measured, unmeasured
from derive.checker.models.told import PAGE_ONLY, derivation
from derive.checker.terms import BigO, Remainder, written
from derive.distance.subject import Subject
from derive.errors import InputError, Undecided
from derive.results import Dimension, Judgement
from numeric.approximation import Approximation
from numeric.evaluate import evaluate, exact, values_at
from numeric.inert import nesting

M = sp.Symbol("m", positive=True)
LOGLOG, CONSTANTS = sp.Symbol("ln ln m coefficient"), {name: sp.Symbol(f"constant of {name}") for name in ("F", "I_m")}
D = sp.Symbol("d", real=True)
"""What the letters of an expansion stand for."""

_SCALES = (sp.log(M), sp.log(sp.log(M)), sp.S.One)
_TERMS = ("coefficient of ln m", "coefficient of ln ln m", "constant")


def number(value: sp.Expr) -> Approximation:
    """A float of the derivation is a mean by quadrature, with all of its digits but the last."""
    if floats := value.atoms(sp.Float):
        error = max(abs(mpf(x)) * mpf(2) ** (5 - x._prec) for x in floats)
        return Approximation(evaluate(value.xreplace({x: sp.Rational(x) for x in floats}), 40).value, error)
    return evaluate(value, 40)


def _closed(result: Dimension) -> dict[str, sp.Expr | None]:
    return {"F": result.constant, "I_m": result.information_constant}


def _constant(result: Dimension, quantity: str) -> Approximation | None:
    return result.constant_value if quantity == "F" else result.information_constant_value


def _derived(subject: Subject, quantity: str = "F") -> Dimension:
    if (result := derivation(subject)).d is None:
        raise Undecided(f"the model's d was not derived: {result.reason}")
    if quantity == "I_m" and not any(step.template.startswith("I_m = ") for step in result.steps):
        raise Undecided("the derivation has no expansion of I_m for this model")
    return result


def _confirmed(subject: Subject, quantity: str, agreement: str, seconds: float) -> Judgement:
    """For a claim that agrees with the derivation."""
    result = derivation(subject)
    if result.status != "proved" or result.loglog is None:
        return Judgement("supported", f"{agreement}; {PAGE_ONLY}")
    if (rest := measured(subject, quantity, result.d, result.loglog, seconds)) is None:
        return Judgement("supported", f"{agreement}; {PAGE_ONLY}, since {unmeasured(seconds)}")
    if rest.contradicts(_constant(result, quantity)):
        return Judgement("undecided", f"{agreement}, but {rest}")
    return Judgement("supported", f"{agreement}, and {rest}")


def _letters(subject: Subject, formula: sp.Basic) -> dict[sp.Symbol, Approximation]:
    result, found = _derived(subject), {}
    for letter in formula.free_symbols:
        quantity = next((name for name, own in CONSTANTS.items() if own == letter), None)
        if quantity is None and letter not in (D, LOGLOG):
            raise InputError(f"nothing says what `{letter.name}` is")
        if quantity is not None:
            value = _constant(_derived(subject, quantity), quantity)
        else:
            term = result.d if letter == D else result.loglog
            value = None if term is None or result.status == "bound" else number(term)
        if value is None:
            raise Undecided(f"the derivation does not give the {letter.name}")
        found[letter] = value
    return found


def _signs(subject: Subject, gap: sp.Expr) -> tuple[set[int], dict[sp.Symbol, Approximation]]:
    """Those that it may have, within the errors of its letters."""
    letters, result = _letters(subject, gap), derivation(subject)
    forms = zip((D, LOGLOG, *CONSTANTS.values()), (result.d, result.loglog, *_closed(result).values()), strict=True)
    gap = gap.xreplace({letter: form for letter, form in forms if form is not None and not form.has(sp.Float)})
    loose = {letter: x for letter, x in letters.items() if gap.has(letter)}
    ends = ([exact(x.value) + side * exact(x.error) for side in (-1, 0, 1)] for x in loose.values())
    points = [dict(zip(loose, point, strict=True)) for point in product(*ends)]
    # Enough to feel the last figure of a long number under a logarithm.
    digits = (
        25
        if nesting(gap)
        else 40 + min(max((max(abs(x.p), x.q).bit_length() // 3 for x in gap.atoms(sp.Rational)), default=0), 2000)
    )
    values = values_at(gap, points, digits)
    if not all(map(mpmath.isfinite, values)):
        raise InputError("part of the formula is not a real number")
    least = mpf(10) ** (5 - digits)
    signs = {0 if abs(value) < least else int(mpmath.sign(value)) for value in values}
    return signs | ({0} if {-1, 1} <= signs else set()), letters


def of_numbers(subject: Subject, left: sp.Expr, relation: str, right: sp.Expr, seconds: float) -> Judgement:
    """A claim about the constants, or about a d that is only bounded or estimated."""
    result = _derived(subject)
    if result.status == "bound" and left == D and relation == "<=" and not right.free_symbols:
        if _signs(subject, result.d - right)[0] <= {-1, 0}:
            return Judgement("proved", f"the derivation proves d <= {written(result.d)}")
        raise Undecided(f"the derivation proves only d <= {written(result.d)}")
    signs, letters = _signs(subject, left - right)
    wanted = {"=": {0}, "!=": {-1, 1}, "<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}}[relation]
    given = ", ".join(f"{'the ' * (x != D)}{x.name} as {value.supported(20)}" for x, value in letters.items())
    if not signs & wanted:
        return Judgement("refuted", f"the derivation gives {given}")
    if relation != "=" and not signs <= wanted:
        raise Undecided(f"the derivation gives {given}, which does not settle it")
    quantity = "I_m" if CONSTANTS["I_m"] in letters else "F"
    return _confirmed(subject, quantity, f"it agrees with the derivation, which gives {given}", seconds)


def of_expansion(subject: Subject, quantity: str, relation: str, right: sp.Expr, seconds: float) -> Judgement:
    result = _derived(subject, quantity)
    claimed, count = _coefficients(right)
    is_bound = result.status == "bound"
    if relation != "=" and (relation != "<=" or count > 2):
        raise InputError(f"{quantity} is compared with an expansion only by =, or by <= down to O(1)")
    if is_bound and relation == "=":
        raise Undecided(f"the derivation proves only d <= {written(result.d)}")
    letters = (D, LOGLOG, CONSTANTS[quantity])
    for name, coefficient, letter in list(zip(_TERMS, claimed, letters, strict=True))[:count]:
        own = {D: result.d, LOGLOG: result.loglog}.get(letter)
        if (_constant(result, quantity) if letter == letters[2] else own) is None:
            raise Undecided(f"the derivation does not give the {name}")
        signs, _ = _signs(subject, coefficient - (own if is_bound else letter))
        if relation == "<=" and signs == {1}:
            break
        if 0 not in signs:
            shown = _letters(subject, letter)[letter].supported(15) if own is None else written(own)
            return Judgement("undecided" if is_bound else "refuted", f"the derivation gives the {name} as {shown}")
    return _confirmed(subject, quantity, "it agrees term by term with the derivation", seconds)


def _coefficients(right: sp.Expr) -> tuple[list[sp.Expr], int]:
    """Of ln m, ln ln m and 1, and how many of them the remainder leaves standing."""
    remainders, marks = right.atoms(Remainder), sp.symbols("L LL", cls=sp.Dummy)
    form = "an expansion is read as d*log(m) + k*log(log(m)) + c + o(1), or with a larger remainder"
    if len(remainders) != 1 or not (remainder := remainders.pop()).scale.free_symbols <= {M}:
        raise InputError(form)
    weight, scale = remainder.scale.as_independent(M, as_Add=False)
    rest = sp.expand_log(right.xreplace({remainder: sp.S.Zero})).xreplace({_SCALES[1]: marks[1]})
    rest = rest.xreplace({_SCALES[0]: marks[0]})
    slopes = [rest.diff(mark) for mark in marks]
    if scale not in _SCALES or weight == 0 or rest.has(M) or sp.Tuple(*slopes).has(*marks):
        raise InputError(form)
    if not any(term.as_coeff_Mul()[1] == remainder for term in sp.Add.make_args(right)):
        raise InputError(form)
    return [*slopes, rest.xreplace(dict.fromkeys(marks, 0))], _SCALES.index(scale) + (not isinstance(remainder, BigO))
