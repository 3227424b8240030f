import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from derive.algebra import calculus
from derive.algebra.branches import cells
from derive.algebra.calculus import integral, leading_term, summation
from derive.algebra.domain import Domain
from derive.algebra.patience import attempt
from derive.language.vectors import symbol
from numeric.evaluate import roughly
from tests.support import formula, value

a, b, y = symbol("a"), symbol("b"), symbol("y")
BOX = Domain().extended(a, sp.S.Zero, sp.S.One).extended(b, sp.S.One, sp.oo)


@pytest.mark.parametrize(
    ("text", "sign"),
    [
        ("a*(1 - a)", 1),
        ("a - b", -1),
        ("log(a)", -1),
        ("1 - a*exp(-b)", 1),
        ("a^2 - a + 1/3", 1),
        ("sin(a) - 2*a + b + 1", 1),
    ]
    + [(text, None) for text in ("a - 1/2", "a*b - 1", "(a - 1/3)^2 - 10^-30", "sin(b)", "(a - 1/2)^2")],
)
def test_signs_against_inspection(text, sign):
    assert BOX.sign(formula(text, "a", "b")) == sign


@pytest.mark.slow
@settings(max_examples=80)
@given(st.lists(st.integers(-4, 4), min_size=6, max_size=6))
def test_a_proved_sign_holds_at_random_points(c):
    f = c[0] + c[1] * a + c[2] * a / b + c[3] * a**2 + c[4] * sp.exp(-b) + c[5] * sp.sqrt(a) * sp.cos(a)
    values = roughly(f, BOX.floats(np.random.default_rng(5).random((4000, 2))))
    sign = BOX.sign(f)
    assert sign is None or (np.sign(values) == sign).all()


def test_a_narrow_violation_has_a_witness():
    point = BOX.witness(formula("(a - 1/3)^2 - 10^-9", "a"), strict=False)
    assert (point[a] - sp.Rational(1, 3)) ** 2 < sp.Rational(1, 10**9)


def test_cells_follow_a_slanted_cut():
    parts = cells(BOX, b - 3 * a)
    signs = [{bool(p[b] > 3 * p[a]) for p in part.samples(20, margin=0.001)} for part in parts]
    assert signs == [{True}, {False}, {True}]


@pytest.mark.parametrize(
    ("text", "low", "high", "by_mpmath"),
    [
        ("y^2*exp(-b*(y - a)^2)", "-oo", "oo", lambda y, a, b: y**2 * mpmath.exp(-b * (y - a) ** 2)),
        ("y*exp(-y^2)", "a", "b", lambda y, a, b: y * mpmath.exp(-(y**2))),
        ("y^a*log(y)*exp(-b*y^3)", "0", "oo", lambda y, a, b: y**a * mpmath.log(y) * mpmath.exp(-b * y**3)),
        ("y^a*(1 - y)^b*log(1 - y)", "0", "1", lambda y, a, b: y**a * (1 - y) ** b * mpmath.log(1 - y)),
        ("exp(-(log(y) - a)^2)", "0", "oo", lambda y, a, b: mpmath.exp(-((mpmath.log(y) - a) ** 2))),
        ("(y - a)^2/(b + (y - a)^2)^3", "-oo", "oo", lambda y, a, b: (y - a) ** 2 / (b + (y - a) ** 2) ** 3),
        ("exp(y)/(1 + exp(y))^3", "-oo", "oo", lambda y, a, b: mpmath.exp(y) / (1 + mpmath.exp(y)) ** 3),
        ("exp(-abs(y - a) - abs(y - b))", "-oo", "oo", lambda y, a, b: mpmath.exp(-abs(y - a) - abs(y - b))),
        ("y^(-b - 1)", "a", "oo", lambda y, a, b: y ** (-b - 1)),
    ],
)
def test_closed_integrals_against_mpmath_quad(text, low, high, by_mpmath, precise):
    f, low, high = (formula(part, "a", "b", "y") for part in (text, low, high))
    ends = [value(end, a="1/4", b="3") for end in (low, high)]
    with mpmath.workdps(25):
        truth = mpmath.quad(
            lambda t: by_mpmath(t, 0.25, 3), sorted({*ends, *(t for t in (0.25, 3) if ends[0] < t < ends[1])})
        )
    assert abs(value(integral(f, y, low, high, BOX), a="1/4", b="3") - truth) < 1e-18


def test_closed_sums_are_the_textbook_moments():
    poisson = summation(y**2 * b**y * sp.exp(-b) / sp.factorial(y), y, sp.S.Zero, sp.oo, BOX)
    binomial = summation(y * sp.binomial(90, y) * a**y * (1 - a) ** (90 - y), y, sp.S.Zero, sp.S(90), BOX)
    assert sp.expand(poisson) == b**2 + b
    assert sp.cancel(binomial) == 90 * a


def test_an_integral_that_diverges_for_some_parameters_has_no_closed_form():
    assert integral(sp.exp((b - 2) * y), y, sp.S.Zero, sp.oo, BOX) is None


def test_a_wrong_proposal_is_dropped(monkeypatch):
    monkeypatch.setattr(calculus, "kernel_integral", lambda *_: a / 2 + sp.Rational(1, 10**9))
    assert integral(a * y, y, sp.S.Zero, sp.S.One, BOX) is None


def test_leading_term_where_sympys_leadterm_sees_a_constant():
    """Δ for a coin is t²/(8 a (1 - a)) to leading order, by Taylor's theorem."""
    t = sp.Dummy(positive=True)
    delta = 1 - sp.sqrt(a * (a + t)) - sp.sqrt((1 - a) * (1 - a - t))
    coefficient, power = leading_term(delta, t, BOX, {a: sp.Rational(1, 3)})
    assert power == 2
    assert abs(value(coefficient, a="1/4") - 2 / 3) < 1e-14


def test_a_call_that_never_ends_is_given_up():
    def endless():
        while True:
            pass

    assert attempt(endless, 0.05) is None
    assert attempt(lambda: 7, 5) == 7


def test_an_attempt_is_stopped_while_it_starts_others() -> None:
    def restless() -> None:
        while True:
            attempt(lambda: 1, 5)

    assert all(attempt(restless, 0.002) is None for _ in range(40))
