"""A model's Δ, D_Q, Fisher matrix, γ and d, and the range of its parameters, in the checker's terms."""

from functools import lru_cache

import sympy as sp

from derive.algebra.domain import Range
from derive.asymptotics.derivation import derived
from derive.checker.conditions import Condition, NonNegative, Positive, Whole, Zero, all_of, any_of
from derive.checker.terms import Integral, Sum
from derive.distance.divergences import hellinger, pair, relative_entropy
from derive.distance.fisher import fisher
from derive.distance.outcomes import scenarios
from derive.distance.subject import Subject
from derive.errors import InputError, Undecided
from derive.results import Dimension
from numeric import stable


def ranges(subject: Subject) -> list[Condition]:
    return [_range(each) for each in pair(subject.scalars, subject.point)[1].ranges]


def _range(whole: Range) -> Condition:
    x, parts = whole.variable, []
    for low, high, step in whole.parts or ((whole.low, whole.high, sp.S.Zero),):
        kind = NonNegative if step != 0 else Positive
        inside = [kind(gap) for gap in (x - low, high - x) if not gap.has(sp.oo, -sp.oo)]
        origin = 0 if low.is_infinite or (low.is_Integer and step == 1) else low
        lattice = [Whole((x - origin) / step)] if step else []
        parts.append(Zero(x - low) if low == high else all_of(*inside, *lattice))
    return any_of(*parts)


@lru_cache(maxsize=16)
def distance(subject: Subject, name: str) -> sp.Expr:
    """Δ or D_Q with Q = P: the closed form where there is one, and otherwise the defining sums and integrals."""
    if name == "Delta":
        return _translated(hellinger(subject.scalars, subject.point).formula)
    if subject.scalars.potential is not None:
        raise Undecided("a potential has no relative entropy")
    return _translated(relative_entropy(subject.scalars, subject.point).formula)


def fisher_entry(subject: Subject, index: list[int]) -> sp.Expr:
    model = subject.scalars
    if subject.symmetry or model.potential is not None:
        raise Undecided("it needs a law that is smooth in the parameters")
    count = len(model.symbols)
    index = [0, 0] if not index and count == 1 else index
    if len(index) != 2 or not all(0 <= i < count for i in index):
        order = ", ".join(w.name for w in model.symbols)[:100]
        raise InputError(f"the Fisher matrix is {count} by {count}", f"Write J[0, 0] and so on, in the order {order}")
    if any(gamma != 2 for gamma in _dimension(subject).gamma or ()):
        raise Undecided("the law is not smooth in the parameters, so the Fisher information says nothing of Δ")
    u, v = ({model.symbols[i]: sp.S.One} for i in index)
    return _translated(fisher([(each, each.outcomes()) for each in scenarios(model)], u, v, model.domain))


@lru_cache(maxsize=16)
def _dimension(subject: Subject) -> Dimension:
    found = Dimension("undecided")
    for found in derived(subject, False, None, ()):
        if found.status == "proved":
            break
    return found


def d(subject: Subject) -> sp.Expr:
    if (found := _dimension(subject)).status != "proved":
        raise Undecided(found.reason or "only a bound on d was proved")
    return found.d


def is_proved(subject: Subject) -> bool:
    return _dimension(subject).status == "proved"


def wide_distance(subject: Subject) -> sp.Expr:
    if (wide := _dimension(subject).wide_limit) is None:
        raise Undecided("it is no network with a wide limit")
    return _translated(wide.delta)


def exponents(subject: Subject) -> tuple[sp.Expr, ...]:
    """Those at w* are proved even where another zero leaves d only bounded."""
    if not (found := _dimension(subject).gamma):
        d(subject)
        raise Undecided("Δ does not grow as a power in each direction")
    return found


def gamma(subject: Subject, index: list[int]) -> sp.Expr:
    found = exponents(subject)
    if (len(set(found)) == 1 and not index) or (len(index) == 1 and 0 <= index[0] < len(found)):
        return found[index[0] if index else 0]
    listed = ", ".join(map(str, found))[:100]
    raise InputError(f"the model has an exponent for each direction: {listed}", "Write gamma[0] for the first")


def _translated(e: sp.Basic) -> sp.Expr:
    """Without the devices that keep numerics from cancelling, and with the checker's own integrals and sums."""
    if not e.args:
        return e
    if isinstance(e, sp.Integral | sp.Sum):
        body = _translated(e.function)
        for x, low, high in e.limits:
            bound = sp.Dummy(x.name, real=True, **({"integer": True} if isinstance(e, sp.Sum) else {}))
            kind = Sum if isinstance(e, sp.Sum) else Integral
            body = kind(body.xreplace({x: bound}), bound, _translated(low), _translated(high))
        return body
    args = [_translated(arg) for arg in e.args]
    if isinstance(e, stable.root_gap):
        return (sp.sqrt(args[0]) - sp.sqrt(args[1])) ** 2 / 2
    if isinstance(e, stable.divergence):
        p, q = args
        return p * sp.log(p / q) - p + q if not p.has(sp.Piecewise) else _where_positive(p, q)
    if isinstance(e, stable.sigmoid):
        return 1 / (1 + sp.exp(-args[0]))
    if isinstance(e, stable.cancelling | stable.precisely):
        return args[0]
    return e.func(*args)


def _where_positive(p: sp.Expr, q: sp.Expr) -> sp.Expr:
    """p ln(p/q) - p + q, with 0 ln 0 = 0."""
    cases = sp.piecewise_fold(p)
    pairs = cases.args if isinstance(cases, sp.Piecewise) else [(cases, True)]
    return sp.Piecewise(*((q if value == 0 else value * sp.log(value / q) - value + q, test) for value, test in pairs))
