"""The plain reader of claims and its printer, against trees that mpmath evaluates."""

from fractions import Fraction
from random import Random

import mpmath
import pytest
import sympy as sp

from derive.checker import meaning
from derive.checker.balls import ball
from derive.checker.document import Derivation, steps_of
from derive.checker.steps import Step
from derive.checker.terms import written
from derive.errors import InputError
from tests.checker.trees import random_tree

POINT = {"x": Fraction(3, 7), "y": Fraction(11, 5)}
PIECES = [
    *"x y n 0 1 2 0.5 1e9 oo pi e + - * / ^ ** ( ( ) ) [ ] , , = = < <= != ~ -> ! ' . : ; # \\ \" _ √ θ ≤ ∞".split(),  # noqa: SIM905
    *("log(", "diff(", "limit(", "integrate(", "summation(", "where(", "O(", "f(", "(x, 0, 1)", "0+", "__import__("),
    *(" as ", " for ", " and ", " not ", " in ", " integer", "\n", "\n", "\nassume ", "\nlet ", "\nlet f(x) = ", "\0"),
]


def value(expression):
    point = {symbol: sp.Rational(POINT[symbol.name]) for symbol in expression.free_symbols}
    return mpmath.mpf(ball(expression, point, 400).mid().str(70, radius=False))


def test_what_is_printed_reads_back_with_the_same_value(precise):
    random, count = Random(0), 0
    while count < 150:
        tree = random_tree(random, 4)
        try:
            expected = tree.at(POINT)
        except OverflowError:
            continue
        if expected is not None:
            first = meaning.term(str(tree))[0].value
            second = meaning.term(written(first))[0].value
            assert all(mpmath.almosteq(value(each), expected, 1e-35, 1e-35) for each in (first, second)), str(tree)
            count += 1


@pytest.mark.parametrize(
    "text",
    [
        "integrate(exp(-u^2)*x, (u, 0, oo))",
        "summation(x^k/factorial(k), (k, 0, n))",
        "product(1 - 1/k^2, (k, 2, oo))",
        "limit(x*log(x), x, 0+)",
        "where(x > 0, x, 0)",
        "lambertw(x) + loggamma(x) + euler_gamma",
    ],
)
def test_operators_are_printed_as_they_are_typed(text):
    printed = written(meaning.term(text)[0].value)
    assert sorted(printed.replace(" ", "")) == sorted(text.replace(" ", ""))
    assert written(meaning.term(printed)[0].value) == printed


@pytest.mark.parametrize("seed", range(4))
def test_any_text_gives_steps_or_a_clear_error(seed):
    random, read = Random(seed), 0
    for _ in range(300):
        pieces = list(f"{random_tree(random, 2)} <= {random_tree(random, 2)}")
        for _ in range(random.choice((0, 1, 1, 2, 8))):
            at = random.randrange(len(pieces) + 1)
            pieces[at : at + random.randrange(3)] = [random.choice(PIECES)]
        try:
            for step in steps_of(Derivation("".join(pieces))):
                if isinstance(step, Step):
                    assert step.blank("").latex
                    step.context.claim(step.left.node, step.relation, step.right.node, step.tendency)
                    read += 1
                else:
                    assert (step.verdict, bool(step.reason)) == ("unread", True)
        except InputError as error:
            assert error.cause
    assert read > 50
