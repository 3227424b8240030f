"""Random formulas go out as LaTeX and come back through both readers. Their values are compared by a separate walk."""

import random

import mpmath
import pytest
import sympy as sp

from derive.checker import meaning, terms
from derive.errors import InputError
from derive.language.claims import statement
from derive.language.latex import latex
from derive.language.tex import formula, written

NAMES = ("x", "y", "p", "f", "d", "T", "theta", "lambda", "delta", "w_star", "w_i_star", "sigma_1", "x_bar", "rate")
FUNCTIONS = {name: getattr(mpmath, name) for name in ("sin", "cos", "tanh", "atan", "erf", "exp", "log", "sqrt")}
FUNCTIONS |= {"abs": abs, "gamma": mpmath.gamma, "factorial": mpmath.factorial}
ASSUMED = [f"{name} > 0" for name in NAMES]


def random_text(rng, depth, names=NAMES, operators=True):
    def part(*more):
        return random_text(rng, depth - rng.choice((1, 1, 2)), (*names, *more * 5), operators)

    if depth <= 0:
        return rng.choice([*names, *names, "1", "2", "3", "12", "0.25", "pi", "e", "2.5e-1"])
    forms = [
        lambda: f"({part()} + {part()})",
        lambda: f"({part()} - {part()} - {part()})",
        lambda: f"({part()}*{part()})",
        lambda: f"({part()}*{part()}/{part()}*{part()})",
        lambda: f"({part()}/{part()})",
        lambda: f"(-{part()})",
        lambda: f"({part()}^{rng.choice(['2', '3', '(-1)', '(1/2)', *names[:3], 'T'])})",
        lambda: f"{rng.choice(list(FUNCTIONS))}({part()})",
        lambda: f"{rng.choice(list(FUNCTIONS))}({part()})",
        lambda: f"max({part()}, {part()})",
    ]
    binding = [
        lambda: f"summation({part('k')}, (k, 1, 3))",
        lambda: f"product({part('j')}, (j, 1, 2))",
        lambda: f"integrate({part('t')}, (t, 0, {part()}))",
        lambda: f"limit({part('u')}, u, 0+)",
        lambda: f"diff(x*{part()}, x{rng.choice(['', ', 2'])})",
        lambda: f"subs(s + {part('s')}, s, {part()})",
        lambda: f"where(x < 1 or y >= {part()}, {part()}, {part()})",
    ]
    return rng.choice(forms + binding * operators)()


def value(node, point):
    """The tree's value. An integral, a limit or a derivative is replaced by a linear rule that is as sensitive to its
    extent, and far cheaper."""

    def at(body, name, place):
        return value(body, point | {name.text: place})

    parts = node.parts
    if node.kind == "number":
        return mpmath.mpf(node.text)
    if node.kind == "name":
        return point[node.text]
    if node.kind in ("unary", "side"):
        return value(parts[0], point) * (-1 if node.text == "-" else 1)
    if node.kind == "power":
        return _tame(value(parts[0], point) ** value(parts[1], point))
    if node.kind == "chain":
        total = value(parts[0], point)
        for sign, part in zip(node.signs, parts[1:], strict=True):
            total = _SIGNS[sign](total, value(part, point))
        return total
    if node.text in ("summation", "product", "integrate"):
        name, low, high = parts[1].parts
        ends = [at(parts[0], name, value(end, point) + mpmath.mpf(1) / 7) for end in (low, high)]
        return ends[0] * ends[1] if node.text == "product" else 2 * ends[0] + 3 * ends[1]
    if node.text in ("limit", "subs"):
        return 5 * at(parts[0], parts[1], value(parts[2], point) + mpmath.mpf(1) / 3) + 1
    if node.text == "diff":
        return at(parts[0], parts[1], point["x"] + len(parts)) - value(parts[0], point) / 3
    values = [value(part, point) for part in parts]
    if node.text == "where":
        return values[1] if values[0] else values[2]
    return max(values, key=mpmath.re) if node.text == "max" else _tame(FUNCTIONS[node.text](*values))


def _tame(number):
    if not abs(number) < 1e4 or mpmath.im(number):
        raise ArithmeticError
    return number


_SIGNS = {
    "+": lambda a, b: a + b,
    "-": lambda a, b: a - b,
    "*": lambda a, b: a * b,
    "/": lambda a, b: a / b,
    "<": lambda a, b: a < b,
    ">=": lambda a, b: a >= b,
    "or": lambda a, b: a or b,
}


def side(text):
    return statement(f"{text} = 0").first.node


def read_back(typeset):
    return statement(formula(f"{typeset} = 0", ASSUMED)).first.node


def values_of(rng, texts):
    """Each text that has a moderate real value at a random point, with that point and value."""
    for text in texts:
        point = {name: mpmath.mpf(rng.uniform(0.2, 2)) for name in NAMES} | {"pi": +mpmath.pi, "e": +mpmath.e}
        try:
            yield text, point, value(side(text), point)
        except (ArithmeticError, ValueError):
            continue


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 5))])
def test_written_formula_reads_back(seed, precise):
    rng, count = random.Random(seed), 0
    for text, point, expected in values_of(rng, (random_text(rng, rng.randint(1, 4)) for _ in range(500))):
        typeset = written(side(text))
        assert mpmath.almosteq(value(read_back(typeset), point), expected, 1e-30, 1e-30), (text, typeset)
        count += 1
    assert count > 300


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 3))])
def test_both_printers_of_expressions_read_back(seed, precise):
    """The printer of reports is meant for people, so the reader may find it ambiguous, but only seldom."""
    rng, read, refused = random.Random(seed), 0, 0
    texts = (random_text(rng, rng.randint(1, 3), operators=False) for _ in range(150))
    for text, point, expected in values_of(rng, texts):
        expression = meaning.term(text)[0].value
        if expression.has(sp.I, sp.sign, sp.zoo, sp.nan, terms.Pinned):
            continue
        assert mpmath.almosteq(value(side(terms.written(expression)), point), expected, 1e-30, 1e-30), text
        try:
            back = read_back(latex(expression))
        except InputError:
            refused += 1
            continue
        assert mpmath.almosteq(value(back, point), expected, 1e-30, 1e-30), (text, latex(expression))
        read += 1
    assert read > 100
    assert refused < read / 10
