"""The parts of a document that need no model and no TeX."""

import random

import pytest
import sympy as sp

from derive.checker.document import Derivation, steps_of
from derive.errors import InputError
from derive.language.latex import latex
from derive.language.printing import formula as plain
from derive.model.files import from_text
from derive.model.source import Line, Source
from derive.report.document.breaking import Breaker, width
from derive.report.document.files import bibliography, cited
from derive.report.document.laws import model_file
from derive.report.document.notation import macro_stem, notation_of
from derive.report.document.rows import Row, aligned
from derive.report.document.tables import number
from derive.report.document.text import prose, text
from tests.support import formula


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        ("1 - exp(-(w - w_star)^2/8)", r"1 - e^{-(w - w^*)^{2}/8}"),
        ("1 - log(8*pi*w)/2", r"1 - \frac{1}{2} \ln(8 \pi w)"),
        ("exp(-w^2/2)/sqrt(2*pi)", r"\frac{e^{-w^{2}/2}}{\sqrt{2 \pi}}"),
        ("-4*log(2)", r"-4 \ln 2"),
        ("w_star^2*abs(w - 1)^(1/3)", r"(w^*)^{2} \lvert w - 1 \rvert^{1/3}"),
        ("where(w - w_star < 0, 1, 0)", r"\mathbf{1}\{w < w^*\}"),
    ],
)
def test_formulas_are_set_as_in_print(typed, written):
    assert latex(formula(typed, "w", "w_star")) == written


def test_eulers_constant_is_not_the_exponent():
    assert latex(2 * sp.EulerGamma) == r"2 \gamma_{\mathrm{E}}"


@pytest.mark.parametrize(
    ("words", "written"),
    [
        ("the square root of a distance", "the square root of a distance"),
        ("√P is smooth in w, as Δ is", r"$\sqrt{P}$ is smooth in $w$, as $\Delta$ is"),
        ("width ε^(1/γ) near w*.", r"width $\varepsilon^{1/\gamma}$ near $w^*$."),
        ("K = 2 (so P_w/P_w* is bounded)", r"$K = 2$ (so $P_{w}/P_{w^*}$ is bounded)"),
        ("it makes A[0, 1] a real log canonical one", "it makes $A_{0,1}$ a real log canonical one"),
        ("the time limit of 2 s was reached", "the time limit of 2 s was reached"),
        ("sampled, +- four standard errors", r"sampled, $\pm$ four standard errors"),
        ("Q is Normal(w, 2) here", r"$Q$ is $\mathrm{Normal}(w, 2)$ here"),
        ("(a b − c)² is no (a fair one)", "$(a b - c)^{2}$ is no (a fair one)"),
        ("a b + c moves with c, a, b", "$a b + c$ moves with $c$, $a$, $b$"),
        ("at x = 1e-30, a*b > 0", r"at $x = 10^{-30}$, $a\,b > 0$"),
    ],
)
def test_sentences_keep_words_and_mathematics_apart(words, written):
    assert prose(words) == written


def test_a_users_text_holds_no_command_of_its_own():
    written = text(r"\input{x} 5% & $y_1$ ^^5c ü 中" + "\x1b\n\nend")
    assert written.isascii() and "\n" not in written and "^" not in written
    assert r"\input" not in written and r"5\% \&" in written and r"\"{u}" in written and "U+4E2D" in written


def test_the_papers_equation_numbers_are_cited_and_only_cited_works_are_listed():
    written = cited("by (9), $f = (2) + 1$, and Clarke and Barron")
    assert (
        written == r"by \cite[Eq.~(9)]{opper1995bounds}, $f = (2) + 1$, and Clarke and Barron~\cite{clarke1994jeffreys}"
    )
    assert bibliography(written).count("@") == 2


def test_numbers_have_powers_of_ten():
    assert [*map(number, ("1e100", "2.1e−5", "(3.1 ± 0.2)e7", "6.931 ± 3.4e−2"))] == [
        "10^{100}",
        r"2.1 \times 10^{-5}",
        r"(3.1 \pm 0.2) \times 10^{7}",
        r"6.931 \pm 0.034",
    ]


def test_names_are_the_users_with_stars_and_indices():
    notation = notation_of(["t", "d", "v"], {"t": r"t_{\max}", "v": r"\beta"}, (), "names")
    assert [*map(notation.name, ("t_star", "v_star[1]", "d"))] == [r"t_{\max}^*", r"\beta^*_{1}", r"\tilde{d}"]
    assert macro_stem("my-model:2") == "myModelTwo"


@pytest.mark.parametrize("names", [{"s": "x"}, {"t": "$x$"}, {"t": "{x"}, {"t": ""}, {"t": "v"}, {"t": r"\gamma"}])
def test_names_that_would_spoil_the_page_are_refused(names):
    with pytest.raises(InputError):
        notation_of(["t", "v"], names, (), "names")


def test_the_copy_of_a_model_reads_back():
    lines = (Line("prior", "θ", "Uniform(0,\n 1)", ""), Line("output", "y", "Bernoulli(θ)", ""))
    source = Source(lines, "", 'a "b" \\ \u2028 c', "line\nline \x7f 😀")
    copy = from_text(model_file(source), "")
    assert (copy.name, copy.description) == (source.name, source.description)
    assert [(line.table, line.name, line.text) for line in copy.lines] == [(x.table, x.name, x.text) for x in lines]


def test_a_part_of_a_part_under_an_integral_shows_its_variable():
    x, y = sp.symbols("x y", real=True)
    inner = sp.Add(*(k * x**k * y for k in range(1, 12)))
    breaker = Breaker(latex, "A")
    breaker.lines(sp.Integral(sp.exp(-x) * sp.sqrt(1 + sp.exp(-(inner**2))), (x, 0, 1)), 100)
    names = [each.name for each in breaker.taken()]
    assert len(names) > 1 and all(name.endswith("(x)") for name in names)


@pytest.mark.parametrize("seed", range(4))
def test_a_broken_formula_fits_and_keeps_its_value(seed):
    """The checker's reader takes the rows back, and their value is compared with that of the formula at a point."""
    draw, (x, y) = random.Random(seed), sp.symbols("x y", real=True)

    def polynomial():
        return sp.Add(*(draw.randint(1, 99) * x ** draw.randrange(6) * y ** draw.randrange(6) for _ in range(9)))

    shared = polynomial()
    whole = sp.sqrt(shared) / polynomial() - sp.log(shared) * polynomial() + sp.exp(-x * y) / shared
    breaker = Breaker(latex, "A")
    lines = breaker.lines(whole, 250)
    rows = [*(Row(name, ":=", tuple(each)) for name, each, _ in breaker.taken()), Row("0", "=", tuple(lines))]
    assert len(rows) > 1 and all(width(line) <= 250 for row in rows for line in row.lines)
    (step,) = steps_of(Derivation(aligned(rows, 250), latex=True, source="draft.tex"))
    read = step.context.interpreter()[0].term(step.right.node).value
    point = {"x": sp.Rational(3, 7), "y": sp.Rational(5, 4)}
    values = [sp.N(e.xreplace({s: point[s.name] for s in e.free_symbols}), 30) for e in (read, whole)]
    assert abs(values[0] - values[1]) < 1e-25, plain(read)
