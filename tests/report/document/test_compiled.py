"""Whole documents: TeX compiles them cleanly, and the checker reads them back."""

import json
import math
import os
import random
import re
import string
import subprocess
import sys

import pytest

import derive
from derive.api.folder import Folder
from derive.api.writing import Options, papers
from derive.model.files import catalogue
from derive.report.document.text import code, prose, text

slow = pytest.mark.slow
PATIENT = 3000
BRIEF = {"figures": False, "m": 10, "digits": 2, "time_limit": PATIENT}
COMPLAINT = re.compile(
    r"^(?:!|Overfull|Missing character|LaTeX Warning: .*(?:undefined|multiply|too large|Rerun)).*", re.M
)
AWKWARD = r"""50% & $5_a #1 {x} \end{document} ~^ <b>"q"</b> ?` Ünïcödé θ≤π 中文 😀 % derive: skip """ + "w" * 150


def command(*args, cwd, **environment):
    done = subprocess.run(
        [sys.executable, "-m", "derive", *args],
        capture_output=True,
        encoding="utf-8",
        cwd=cwd,
        env=os.environ | environment,
    )
    assert "Traceback" not in done.stderr
    return done


def assert_clean(log):
    assert log.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
    assert not COMPLAINT.findall(log.read_text(errors="replace"))


def assert_checks(document):
    """Without the integrals for F and I_m, which `test_round_trip` covers."""
    assert not re.search(r"(?<!\\)% derive: skip", document.read_text())
    review = derive.check(document, time_limit=PATIENT, integrals=0)
    assert review.holds, [step for step in review.steps if step.verdict not in ("proved", "supported")]
    return review


@slow
@pytest.mark.parametrize("name", catalogue())
def test_every_catalogue_model_compiles_and_passes_the_checker(name, tmp_path, pdflatex, derivation_alone):
    """Without the numeric half, which would take many minutes. The tests below have its tables and figures."""
    derive.latex(name, output=tmp_path, pdf=True, figures=False, time_limit=PATIENT)
    assert_clean(tmp_path / f"{name}.log")
    assert_checks(tmp_path / f"{name}.tex")


@slow
def test_a_slip_made_in_the_document_is_refuted(tmp_path):
    derive.latex("gaussian-mean", output=tmp_path, **BRIEF)
    document = tmp_path / "gaussian-mean.tex"
    document.write_text(document.read_text().replace(r"^{2}}{8}", r"^{2}}{4}").replace(r"d &= \frac{1}{2}", "d &= 1"))
    refuted = {
        step.reading.split(" ")[0]
        for step in derive.check(document, time_limit=PATIENT, integrals=0).steps
        if step.verdict == "refuted"
    }
    assert refuted == {"Delta", "d"}


@slow
def test_own_names_truth_and_constants_reach_the_page_and_the_checker(tmp_path, pdflatex):
    model = derive.Model(
        constants={"s": 1}, prior={"t": "Normal(0, 1)"}, output={"y": "Normal(t, s)"}, name=AWKWARD, description=AWKWARD
    )
    options = {"at": {"t": "1/3"}, "constants": {"s": 2}, "names": {"t": r"\vartheta"}, "prefix": "ex:1"}
    document = next(f for f in derive.latex(model, output=tmp_path, pdf=True, **options, **BRIEF) if f.suffix == ".pdf")
    assert_clean(document.with_suffix(".log"))
    source = document.with_suffix(".tex").read_text()
    # Δ = 1 − exp(−(t − t*)²/(8 s²)) for two Gaussians.
    assert r"\vartheta - \frac{1}{3}\right)^{2}}{32}" in source
    assert r"\label{ex:1:proposition}" in source and r"\exOneDimension}{\ensuremath{\frac{1}{2}}}" in source
    assert len(assert_checks(document.with_suffix(".tex")).steps) >= 6


@slow
def test_the_figures_show_the_textbook_values(tmp_path, pdflatex):
    """For a Gaussian mean under a unit prior, I_m = ½ ln(1 + m) and ε_m = 1 − (1 + 1/(2(m + 1)))^(−1/2)."""
    (paper,) = papers(["gaussian-mean"], Folder(tmp_path, pdf=True), Options(time_limit=PATIENT))
    assert_clean(tmp_path / "gaussian-mean.log")
    curves = {(plot.name, curve.label): curve for plot in paper.plots for curve in plot.curves}
    information, gibbs = curves["bounds", "$I_m$"], curves["gibbs", r"$\varepsilon_m$"]
    assert information.y == pytest.approx([math.log1p(math.exp(x)) / 2 for x in information.x], rel=1e-3)
    assert gibbs.y == pytest.approx([math.log10(1 - (1 + 0.5 / (10**x + 1)) ** -0.5) for x in gibbs.x], abs=1e-2)
    distance = curves["distance", "along $w$"]
    assert distance.y == pytest.approx([math.log10(-math.expm1(-(100**x) / 8)) for x in distance.x], abs=1e-3)
    # At small ε the ball has the width 2√(8ε), and ⟨ln φ(w*)⟩ = −½ ln(2πe).
    volume = curves["volume", r"$V_\varepsilon$"]
    assert volume.y[-1] == pytest.approx(math.log10(32 * 10 ** volume.x[-1] / (2 * math.pi * math.e)) / 2, abs=1e-3)
    assert curves["slope", "slope of $F$"].y[-1] == pytest.approx(0.5, abs=1e-3)
    starts = {"pdf": b"%PDF", "svg": b"<?xml", "png": b"\x89PNG"}
    for plot in paper.plots:
        assert all((tmp_path / f"gaussian-mean-{plot.name}.{k}").read_bytes().startswith(starts[k]) for k in starts)


@slow
def test_fragments_go_into_a_paper_in_another_folder(tmp_path, pdflatex):
    assert command("run", "threshold", "-o", "a", "--at", "w=1/2", "--time-limit", "3000", cwd=tmp_path).returncode == 0
    done = command("latex", "bernoulli", "poisson", "-o", "a", "--no-figures", "--m", "10", "--json", cwd=tmp_path)
    assert [run["dimension"]["d"] for run in json.loads(done.stdout)["models"]] == ["1/2", "1/2"]
    inputs = "".join(rf"\input{{a/{name}-fragment}}" for name in ("threshold", "bernoulli", "comparison"))
    (tmp_path / "mine.tex").write_text(
        r"\documentclass{article}\usepackage{amsmath,amssymb,amsthm,booktabs,graphicx}\input{a/threshold-macros}"
        r"\newtheorem{proposition}{Proposition}"
        r"\begin{document}By \ref{threshold:proposition}, $d = \thresholdDimension$."
        rf"{inputs}\bibliographystyle{{plain}}\bibliography{{a/derive}}\end{{document}}"
    )
    latex = ["pdflatex", "-interaction=nonstopmode", "mine"]
    for step in (latex, ["bibtex", "mine"], latex, latex):
        subprocess.run(step, cwd=tmp_path, capture_output=True, check=True)
    assert_clean(tmp_path / "mine.log")
    assert "a/threshold-bounds.pdf" in (tmp_path / "mine.log").read_text(errors="replace")


@slow
def test_verdicts_and_the_audit_compile(tmp_path, pdflatex):
    long = " + ".join(f"x^{k}" for k in range(25))
    lines = [
        "assume x > 0",
        "log(x) <= x - 1",
        "sqrt(x^2 + 1) = x + 1",
        f"sqrt({long}) = sqrt({long})",
        "x ?? {\\ $中",
        "é + x > é",
    ]
    (tmp_path / "a_b.txt").write_text("\n".join(lines), encoding="utf-8")
    assert command("check", "a_b.txt", "-o", "out", "--pdf", cwd=tmp_path).returncode == 1
    assert_clean(tmp_path / "out/a-b-check.log")
    assert (
        r"\item[Line 3, refuted.] $\displaystyle \sqrt{x^{2} + 1} = x + 1$"
        in (tmp_path / "out/a-b-check.tex").read_text()
    )
    # Every claim is set whether or not there is time to decide it.
    command("paper", "--time-limit", "2", "-o", "out", "--pdf", cwd=tmp_path)
    assert_clean(tmp_path / "out/paper-audit.log")


@slow
def test_any_characters_compile(tmp_path, pdflatex):
    """As a user's text, and as a sentence with formulas in it, however ill formed."""
    draw = random.Random(6)
    pieces = [
        *string.punctuation,
        *"aBw1√²₁ᵀ′Σ∫≤−ηΩé中😀\u0304\u0301\x00\u202eϝΐ",
        "ln",
        "_star",
        "sqrt(",
        "1e-5",
        *" " * 12,
    ]
    samples = ["".join(draw.choices(pieces, k=draw.randrange(1, 14))) for _ in range(1500)]
    body = "\n\n".join(f"x {text(each)}\n\nx {prose(each)}\n\nx {code(each)}" for each in samples)
    Folder(tmp_path, pdf=True).publish("any", text(AWKWARD), "\\raggedright\n" + body)
    assert_clean(tmp_path / "any.log")


def test_someones_own_file_is_never_replaced(tmp_path):
    (tmp_path / "bernoulli.tex").write_text("my paper")
    with pytest.raises(derive.InputError, match="derive did not write it"):
        derive.latex("bernoulli", output=tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["my paper"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"prefix": "a b"}, "label prefix"),
        ({"names": {"q": "x"}}, "no name `q`"),
        ({"constants": {"N": 3}}, "no constant `N`"),
        ({"width": 8.5}, "in points"),
        ({"pdf": True}, "`pdflatex` was not found"),
        ({"output": __file__}, "it is a file"),
    ],
)
def test_bad_options_are_refused_before_any_work(options, cause, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(derive.InputError, match=cause):
        derive.latex("bernoulli", **{"output": tmp_path} | options)
    assert not list(tmp_path.iterdir())
