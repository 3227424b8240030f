"""The expected LaTeX is written out here as a paper would have it."""

import pytest

from derive.language.claims import statement
from derive.language.tex import written


def side(text):
    return statement(f"{text} = 0").first.node


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2*(z - log(z) - 1)/(1 - sqrt(z))^2", r"\frac{2 (z - \ln(z) - 1)}{(1 - \sqrt{z})^{2}}"),
        ("-x^2/2", r"-\frac{x^{2}}{2}"),
        ("(-x)^2", "(-x)^{2}"),
        ("a - (b - c)", "a - (b - c)"),
        ("a/b/c*y", r"\frac{a}{b c} y"),
        ("2*3^x", r"2 \cdot 3^{x}"),
        ("f*(x + 1)", r"f \cdot (x + 1)"),
        ("1.5e-3", r"1.5 \times 10^{-3}"),
        ("w_i_star^2", "(w_{i}^{*})^{2}"),
        ("θ_hat + sigma1 + x_max", r"\hat{\theta} + \sigma_{1} + x_{\mathrm{max}}"),
        ("sin(x)^2", r"\sin^{2}(x)"),
        ("sin(x)^(-1)", r"(\sin(x))^{-1}"),
        ("(n + 1)!", "(n + 1)!"),
        ("G''(z)", "G''(z)"),
        ("J[0, 1]", "J[0, 1]"),
        ("integrate(exp(-u), (u, 0, oo))", r"\int_{0}^{\infty} \exp(-u) \, \mathrm{d}u"),
        ("summation(k, (k, 1, n))*n", r"\left(\sum_{k=1}^{n} k\right) n"),
        ("limit(x^x, x, 0+)", r"\lim_{x \to 0^{+}} x^{x}"),
        ("diff(x^3, x, 2)", r"\frac{\mathrm{d}^{2}}{\mathrm{d} x^{2}} x^{3}"),
        ("diff(x*y, x)", r"\frac{\partial}{\partial x} (x y)"),
        ("where(x > 0, x, 0)", r"\begin{cases} x & \text{if } x > 0 \\ 0 & \text{otherwise} \end{cases}"),
        ("integrate(x)", r"\operatorname{integrate}(x)"),
    ],
)
def test_formula_is_typeset(text, expected):
    assert written(side(text)) == expected


def test_condition_is_typeset():
    conditions = statement("assume 0 < p <= 1, n integer, x != 0 or y > 1").conditions
    assert list(map(written, conditions)) == [r"0 < p \le 1", r"n \in \mathbb{Z}", r"x \ne 0 \text{ or } y > 1"]
