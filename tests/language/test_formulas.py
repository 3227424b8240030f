import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from derive.errors import InputError
from derive.language.latex import latex
from derive.language.printing import display
from derive.language.printing import formula as printed
from derive.language.vectors import symbol
from tests.support import formula, value

a, b = symbol("a"), symbol("b")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-a^2", -(a**2)),
        ("2^3^2", 512),
        ("2**-a", 2**-a),
        ("a/b/2", a / (2 * b)),
        ("a - b - 1", a - b - 1),
        ("0.1 + 1e-2 + .5", sp.Rational(61, 100)),
        ("10^6 - 1e6 + 1_000", 1000),
        ("−a × b² ÷ ½", -2 * a * b**2),
        ("a⁻¹ + √b + π", 1 / a + sp.sqrt(b) + sp.pi),
        ("ln(a) - log(a) + log(8, 2)", sp.log(8) / sp.log(2)),
        ("sum(i*a for i in range(4)) + prod(i for i in range(1, 5))", 6 * a + 24),
        ("sum(i*j for i in range(3) for j in range(i))", 2),
        ("dot([a, b], [1, 2]) + ([[1, 2], [3, 4]] @ [a, b])[1]", 4 * a + 6 * b),
        ("max([a, 1]) + Abs(b)", sp.Max(a, 1) + sp.Abs(b)),
        ("where(0 < a <= 1 and not b > 0, 1, 2)", sp.Piecewise((1, (a > 0) & (a <= 1) & (b <= 0)), (2, True))),
    ],
)
def test_reading_agrees_with_the_expression_built_in_python(text, expected):
    assert formula(text, "a", "b") == expected


@pytest.mark.parametrize("name", ["gamma", "beta", "lambda", "N", "E", "I", "S", "pi", "e", "θ", "if"])
def test_a_declared_name_wins(name):
    assert formula(f"2*{name} + gamma(3)", name) == 2 * symbol(name) + 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("2a", "Write * for a product"),
        ("a(1 - a)", "not a function"),
        ("(a + 1", "Expected `)`"),
        ("|a|", "abs"),
        ("1 if a > 0 else 2", "where"),
        ("sqr(a)", "Did you mean `sqrt`"),
        ("Heaviside(a)", "Write where"),
        ("1/0", "division by zero"),
        ("[1, 2] + [1, 2, 3]", "do not match"),
        ("[1, 2][2]", "out of range"),
        ("__import__('os')", "unexpected"),
        ("a.real", "unexpected"),
        ("", "empty"),
        ("9^9^9^9", "too large"),
        ("1e999999999", "too large"),
        ("(2*a)^(10^7)", "too large"),
        ("exp(exp(exp(10)))", "too large"),
        ("exp(10^9*log(3))", "too large"),
        ("factorial(10^9)", "too large"),
        ("binomial(10^9, 10^8)", "too large"),
        ("sqrt(2)^(10^9)", "too large"),
        ("prod(10^9999 for i in range(999))", "too large"),
        ("sum(i for i in range(10^7))", "too large"),
        ("sum(sum(i for i in range(10^4)) for j in range(10^4))", "too large"),
    ],
)
def test_a_bad_formula_is_refused_with_its_cause(text, words):
    with pytest.raises(InputError) as refusal:
        formula(text, "a")
    assert words in str(refusal.value)


PIECES = ["a", "b", "1", "0", "2.5", "oo", "+", "-", "*", "/", "^", "(", ")", "[", "]", ",", "<", " and ", " not ", "@"]
PIECES += ["sum(", "where(", "log(", "min(", "gamma(", " for a in ", "range(", "=", "'", "²"]


@settings(max_examples=600)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_is_read_or_refused(text):
    try:
        assert formula(text, "a", "b") is not None
    except InputError as refusal:
        assert refusal.cause


def combined(parts):
    pairs = st.tuples(parts, parts)
    return st.one_of(
        pairs.map(lambda p: p[0] + p[1]),
        pairs.map(lambda p: p[0] - p[1]),
        pairs.map(lambda p: p[0] * p[1]),
        pairs.map(lambda p: p[0] / (1 + p[1] ** 2)),
        pairs.map(lambda p: (1 + p[0] ** 2) ** sp.tanh(p[1])),
        pairs.map(lambda p: sp.Piecewise((p[0], a > b), (p[1], True))),
        parts.map(lambda p: 1 / sp.sqrt(2 + sp.sin(p)) ** 3),
        parts.map(lambda p: sp.Max(a, 1) * sp.exp(-(p**2))),
    )


@settings(max_examples=80)
@given(st.recursive(st.sampled_from([a, b, sp.Rational(-2, 3), sp.pi, sp.E]), combined, max_leaves=6))
def test_printed_formulas_read_back_to_the_same_value(expression):
    again = formula(printed(expression), "a", "b")
    assert abs(value(again, a="3/7", b="-1/5") - value(expression, a="3/7", b="-1/5")) < 1e-12


def test_notation():
    star, index = symbol("w_star"), symbol("sigma_star[0]")
    assert display(1 - sp.exp(-((symbol("w") - star) ** 2) / 8)) == "1 − exp(−(w − w*)²/8)"
    assert latex(sp.log(star) + index) == r"\sigma^*_{0} + \ln(w^*)"
    assert latex(symbol("a_b_c") * symbol("λ")) == r"\mathit{a\_b\_c} \, \lambda"
