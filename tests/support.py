"""Short ways to write a model, and to reach each layer without going through the worker."""

import mpmath
import sympy as sp

from derive.asymptotics import derivation
from derive.distance.subject import Question, subject_of
from derive.integrals.evaluator import Evaluator
from derive.language.meaning import Interpreter
from derive.language.syntax import parse
from derive.language.vectors import symbol
from derive.model.source import Line, Source, assignments
from numeric.evaluate import values_at
from numeric.precision import Policy

UNIT = "w = Uniform(0, 1)"
SYMMETRIC = "w = Uniform(-1, 1)"
POSITIVE = "w = Uniform(1, 2)"
SQUARE = "a = Uniform(-1, 1); b = Uniform(-1, 1)"
UNIT_INPUT = "x = Uniform(0, 1)"
GAUSSIAN_INPUT = "x = Normal(0, 1)"


def question(prior, output="", inputs="", at="", constants="", distance=""):
    """Tables are `name = formula`, joined by semicolons."""
    tables = {"constants": constants, "prior": prior, "inputs": inputs, "output": output}
    tables["distance"] = distance and f"delta = {distance}"
    pairs = [(table, entry.partition("=")) for table, text in tables.items() for entry in text.split(";") if entry]
    lines = (Line(table, name.strip(), text.strip(), f"{table}.{name.strip()}") for table, (name, _, text) in pairs)
    return Question(Source(tuple(lines), "model"), tuple(assignments(at, "at").items()))


def three(law):
    return "; ".join(f"{name} = {law}" for name in "abc")


def perceptron(n, output="y = sign(dot(w, x))", prior="w = Sphere(N)", at=""):
    return question(prior, output, "x = Normal(0, 1, size=N)", at, constants=f"N = {n}")


def derived(asked, local=False, order=None, symbolic=()):
    *_, result = derivation.derived(subject_of(asked), local, order, symbolic)
    return result


def bound(asked, quantity, m, digits=20, arithmetic="arb", **options):
    return Evaluator(subject_of(asked)).best(quantity, sp.Rational(m), Policy(digits, arithmetic, 20, **options)).number


def formula(text, *names):
    return Interpreter({name: symbol(name) for name in names}).value(parse(text))


def value(expression, **point):
    return values_at(expression, [{symbol(name): sp.Rational(x) for name, x in point.items()}], 30)[0]


def assert_proved(result, d, constant):
    """With this d, no ln ln m, and the constant that the formula gives to 20 digits."""
    assert (result.status, result.d, result.loglog) == ("proved", sp.Rational(d), 0)
    assert abs(result.constant_value.value - value(formula(constant))) < 1e-20


def assert_holds(number, truth, digits):
    """The truth lies within the error, and the error is as small as was asked."""
    with mpmath.workdps(digits + 30):
        assert abs(number.value - truth) <= number.error
    assert number.reaches(digits)
