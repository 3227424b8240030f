"""Documents of users' models: their values are right, each row is checked, and a slip in any kind of row is caught."""

import re
import subprocess
from dataclasses import replace

import pytest
from mpmath import e, euler, inf, log, mpf, pi, quad

import derive
from derive.checker.document import Derivation, steps_of
from derive.checker.models.told import PAGE_ONLY
from derive.errors import InputError

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("derivation_alone")]
PATIENT = 3000
HOLDS = ("proved", "supported")


def model(prior, output, inputs=""):
    tables = (dict(each.split(" = ", 1) for each in text.split("; ") if each) for text in (prior, output, inputs))
    return derive.Model(**dict(zip(("prior", "output", "inputs"), tables, strict=True)))


def written(source, folder, **options):
    files = derive.latex(source, output=folder, figures=False, time_limit=PATIENT, **options)
    return next(f for f in files if f.suffix == ".tex" and not f.stem.endswith(("fragment", "macros")))


def assert_every_row_holds(document):
    lines = document.read_text().splitlines()
    steps = derive.check(document, time_limit=PATIENT, integrals=0).steps
    assert [step for step in steps if step.verdict not in HOLDS] == []
    assert not any("derive: skip" in line for line in lines)
    rows = {at for at, line in enumerate(lines, 1) if re.match(r"  [^&%]*&(=|\\sim|\\le)", line)}
    assert rows and rows <= {step.line for step in steps}


def regular(d, entropy, mean_log_det):
    """By Laplace's method, from the prior's entropy and the textbook's Fisher information."""
    return entropy + mean_log_det / 2 - d * log(8 * pi)


def of_geometric():
    def mean(f):
        return quad(lambda p: 12 * p * (1 - p) ** 2 * f(p), [0, 1])

    return regular(0.5, mean(lambda p: -log(12 * p * (1 - p) ** 2)), mean(lambda p: -log(p**2 * (1 - p))))


def of_weibull():
    entropy = -quad(lambda x: x**2 * e**-x / 2 * (log(x**2 / 2) - x), [0, inf])
    return regular(0.5, entropy, log(4) - 2 * (1.5 - euler))


SQUARE = "a = Uniform(-1, 1); b = Uniform(-1, 1)"
LOG_S = 2 * log(2) - 1
GROUPS = model("θ = Uniform(0, 1, size=3)", "y = Binomial(4, θ)")
HIERARCHY = model("s = Uniform(1, 2); mu = Normal(0, s)", "y = LogNormal(mu, s)")
OWN = {
    "geometric": (model("p = Beta(2, 3)", "k = Geometric(p)"), {}, r"\frac{1}{2}", of_geometric()),
    "weibull": (model("lambda = Gamma(3, 1)", "T = Weibull(lambda, 2)"), {}, r"\frac{1}{2}", of_weibull()),
    "names of ours": (
        model("m = Normal(0, 1); c = Normal(0, 2)", "y = Normal(m*x + c, 1/2)", "x = Uniform(0, 1)"),
        {},
        "1",
        regular(1, log(4 * pi * e), log(mpf(4) / 3)),
    ),
    "names that cannot be read": (
        HIERARCHY,
        {"names": {"s": r"\sigma^2", "mu": r"\mathsf{d}"}},
        "1",
        regular(1, log(2 * pi * e) / 2 + LOG_S, log(2) - 4 * LOG_S),
    ),
    "blocks": (GROUPS, {"names": {"θ": r"\heartsuit"}}, r"\frac{3}{2}", 3 * regular(0.5, 0, log(4) + 2)),
    # Each end gives ∫dh exp(-m|h|/(2L)) = 4L/m.
    "two ends": (
        model("lo = Uniform(0, 1); hi = Uniform(2, 3)", "y = Uniform(lo, hi)"),
        {},
        "2",
        -2 * quad(lambda length: (1 - abs(length - 2)) * log(4 * length), [1, 2, 3]),
    ),
    # Each side gives 2/m over the product of the other two, and ⟨ln t⟩ = -1.
    "box": (
        model(
            "t = Uniform(0, 1, size=3)",
            "y = prod(where(x[i] < t[i], 1, 0) for i in range(3))",
            "x = Uniform(0, 1, size=3)",
        ),
        {},
        "3",
        -6 - 3 * log(2),
    ),
    # |ab| has the density -ln u, and -∫du ln u exp(-m u²/8) ≈ ½ ln m √(2π/m).
    "product at 0": (
        model(SQUARE, "y = Normal(a*b*x, 1)", "x = Normal(0, 1)"),
        {"at": "a=0,b=0"},
        r"\frac{1}{2}",
        -log(pi / 2) / 2,
    ),
    # Δ is like |A|²|B|², and each factor has the threshold 2/2.
    "low rank at 0": (
        model(
            "A = Normal(0, 1, size=(2, 1)); B = Normal(0, 1, size=(1, 2))",
            "y = Normal(A @ (B @ x), 1)",
            "x = Normal(0, 1, size=2)",
        ),
        {"at": "A=0,B=0"},
        "1",
        None,
    ),
    # The angle has the density sin(θ)/2 ≈ θ/2, and ∫dθ θ/2 exp(-mθ/π) = π²/(2m²).
    "weights named like the angle": (
        model("θ = Sphere(3)", "y = sign(dot(θ, x))", "x = Normal(0, 1, size=3)"),
        {"at": "θ=[1,0,0]"},
        "2",
        -log(pi**2 / 2),
    ),
    "weights named like the predictor": (
        model("η = Normal(0, 1, size=3)", "y = Normal(dot(η, x), 1)", "x = Normal(0, 1, size=3)"),
        {},
        r"\frac{3}{2}",
        regular(1.5, 1.5 * log(2 * pi * e), 0),
    ),
    "a rate named like the information": (
        model("I_m = Uniform(1, 2)", "y = Poisson(I_m)"),
        {},
        r"\frac{1}{2}",
        regular(0.5, 0, -LOG_S),
    ),
    # Regular in two parameters. Its Δ is a sum over n of a part named A_1(n).
    "extra zeros": (
        model("q = Uniform(0, 1); μ = Uniform(1, 3)", "n = Mixture([q, 1 - q], [0, Poisson(μ)])"),
        {},
        "1",
        None,
    ),
}


@pytest.mark.parametrize(("source", "options", "d", "c"), OWN.values(), ids=OWN)
def test_a_users_model_has_the_right_values_and_every_row_holds(source, options, d, c, tmp_path):
    document = written(source, tmp_path, prefix="x", **options)
    macros = dict(re.findall(r"\\providecommand\{\\x(\w+)\}\{\\ensuremath\{(.*)\}\}", document.read_text()))
    assert macros["Dimension"] == d
    assert c is None or float(macros["Constant"]) == pytest.approx(float(c), abs=1e-6)
    assert_every_row_holds(document)


def verdicts(text, document, after=0):
    """In this process, so that they can be taken one at a time."""
    for step in steps_of(Derivation(text, True, str(document))):
        if step.line >= after:
            try:
                yield list(replace(step, integrals=0).verdicts())[-1]
            except InputError as error:
                yield replace(step.blank(str(error)), verdict="unread")


SLIPS = {
    "bernoulli": [
        (r"w^*) &= 1 - \sum_y", r"w^*) &= 2 - \sum_y", "refuted"),
        (r"\sqrt{P(y \mid w) \, P(y \mid w^*)}", r"P(y \mid w) \, P(y \mid w^*)", "undecided"),
        (r"e^{-m \Delta", r"e^{-2 m \Delta", "undecided"),
        (r"F(m) &= -\int", r"F(m) &= \int", "undecided"),
        (r"F(m) &= \frac{1}{2}", r"F(m) &= \frac{1}{3}", "refuted"),
        (r"\ln m + c +", r"\ln m - \ln \ln m + c +", "refuted"),
        (r"I_m &= \frac{1}{2}", r"I_m &= -\frac{1}{2}", "refuted"),
        (r"c &= 1 -", r"c &= 1 +", "refuted"),
        (r"b &= \frac{1}{2}", r"b &= \frac{3}{2}", "refuted"),
        ("0.61208571376", "0.61208571379", "refuted"),
        (r"c(w^*) &= -\frac{1}{2}", r"c(w^*) &= -\frac{1}{4}", "refuted"),
    ],
    "cauchy-location": [(r"(y - w)^{2} + 1", r"(y - w)^{2} + 2", "refuted"), ("}{16}", "}{15}", "refuted")],
    "categorical": [(r"1 - \sum_{i=0}^{2}", r"1 - \sum_{i=0}^{1}", "refuted"), ("{8 p", "{4 p", "refuted")],
    "mean-and-scale": [(r"0 & 2/(\sigma^*)^{2}", r"0 & 2/(\sigma^*)^{3}", "refuted")],
    # The term with the larger γ shows only along one axis.
    "shifted-exponential": [
        ("{8 (b^*)", "{9 (b^*)", "refuted"),
        (r"\frac{1}{(b^*)^{2}}", r"\frac{2}{(b^*)^{2}}", "undecided"),
    ],
    "linear-regression": [
        (r"\rvert^2 + 4", r"\rvert^2 + 5", "refuted"),
        (r"\eta^*)^{2}/8", r"\eta^*)^{2}/4", "undecided"),
    ],
    "redundant": [("A_{1} &:= ", "A_{1} &:= 1 + ", "refuted")],
    "dead-zone": [(r"&= \ln 2 \quad \text{for } -1 < w^* < 0", r"&= \ln 2 \quad \text{for } -1 < w^* < 1", "refuted")],
    "blocks": [
        (r"\theta^*)})^{4}.", r"\theta^*)})^{3}.", "refuted"),
        (r"(\theta^*) &= -\frac", r"(\theta^*) &= \frac", "refuted"),
    ],
}


@pytest.mark.parametrize("name", SLIPS)
def test_a_slip_in_each_kind_of_row_is_caught(name, tmp_path):
    """The first step that fails, from the slip's row on, has this verdict."""
    document = written(GROUPS if name == "blocks" else name, tmp_path)
    text = document.read_text()
    for old, new, verdict in SLIPS[name]:
        at = text.index(old, text.index(r"\begin{align}"))
        later = verdicts(text[:at] + text[at:].replace(old, new, 1), document, text.count("\n", 0, at) + 1)
        assert next((step.verdict for step in later if step.verdict not in HOLDS), "missed") == verdict, new


def test_a_row_says_whether_anything_but_the_derivation_bears_it_out(tmp_path):
    document = written("gaussian-mean", tmp_path)

    def alone(seconds):
        steps = derive.check(document, time_limit=PATIENT, integrals=seconds).steps
        return {" ".join(step.reading.split()[:2]) for step in steps if PAGE_ONLY in step.reason}

    assert alone(100) == {"gamma =", "d =", "J(w_star) ="}
    assert alone(0) == {"gamma =", "d =", "J(w_star) =", "Delta =", "F(m) =", "c =", "I_m =", "b =", "c(w_star) ="}


def test_a_narrow_fragment_fits_two_columns_and_its_sentences_names_are_checked(tmp_path, pdflatex):
    output = "y = Bernoulli((1 + erf(dot(v, x)))/2)"
    probit = written(model("v = Normal(0, 1, size=3)", output, "x = Normal(0, 1, size=3)"), tmp_path, width=229)
    documents = [probit, written("dead-zone", tmp_path, width=229)]
    inputs = "".join(rf"\input{{{document.stem}-fragment}}" for document in documents)
    (tmp_path / "mine.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{amsmath,amssymb,amsthm,booktabs,graphicx}"
        rf"\begin{{document}}{inputs}\end{{document}}"
    )
    subprocess.run(["pdflatex", "-interaction=nonstopmode", "mine"], cwd=tmp_path, capture_output=True, check=True)
    assert r"Overfull \hbox" not in (tmp_path / "mine.log").read_text(errors="replace")
    for document in documents:
        assert_every_row_holds(document)
    text = probit.read_text()
    name = re.search(r"% derive: quoted .*(A_\{\d+\}\(z\))", text)[1]
    slipped = text.replace(f"{name} &:= ", f"{name} &:= 2 \\cdot ")
    assert (
        next(verdicts(slipped, probit, text.count("\n", 0, text.index("% derive: quoted")) + 1)).verdict == "undecided"
    )
