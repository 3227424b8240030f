"""Whole documents, from the text to the verdicts. Each claim is a textbook identity, or one with a plain slip."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import derive
from derive.checker.document import Derivation, steps_of
from derive.checker.steps import Step
from derive.errors import InputError
from derive.language import tex

PAPER = Path(__file__).parent / "paper.tex"
ROOT = r"\[ \sqrt{x^2} = x \]"
"""True just for x >= 0."""


def judged(text, latex=True):
    return [last(step) if isinstance(step, Step) else step for step in steps_of(Derivation(text, latex, "draft"))]


def last(step):
    try:
        return list(step.verdicts())[-1]
    except InputError as error:
        return replace(step.blank(str(error)), verdict="unread")


def verdicts(text, latex=True):
    return " ".join(step.verdict for step in judged(text, latex))


def readings(path):
    steps = steps_of(Derivation(path.read_text(encoding="utf-8"), True, str(path)))
    return [step.blank("").reading if isinstance(step, Step) else "unread" for step in steps]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"\begin{align} a + b &= a \\ &\quad + b \\ &= b + a \end{align}", ["a + b = a + b", "= b + a"]),
        (r"\begin{gather} x - y = x \\ - y \end{gather}", ["x - y = x - y"]),
        (r"\begin{align} 1 &= 1 \\ -x^2 &\le 0 \end{align}", ["1 = 1", "-x^2 <= 0"]),
        (r"\begin{multline} 2xy = 2x \\ \times y \end{multline}", ["2*x*y = 2*x*y"]),
        (r"\begin{eqnarray*} \lefteqn{2x} \\ & & = x \\ & & \mbox{} + x \end{eqnarray*}", ["2*x = x + x"]),
        (r"\[\begin{split} 2x ={}& \left(x \right.\\ &\left. + x\right) \end{split}\]", ["2*x = x + x"]),
        (r"\begin{align} 1 &\le 2 && \text{(AM--GM)} \\ &< 3 && \text{by \eqref{a}} \end{align}", ["1 <= 2", "< 3"]),
        (r"\[ |x| = x \quad \text{since } x > 0 \]", ["abs(x) = x for x > 0"]),
        (r"For positive $a$ and $b$, \[ |ab| = ab. \]", ["abs(a*b) = a*b for a > 0, b > 0"]),
        (r"\[ \ln x < x \] This holds for all $x > 0$.", ["log(x) < x for x > 0"]),
        (r"As $m \to \infty$, \[ m + 1 \sim m. \]", ["m + 1 ~ m as m -> oo"]),
        (r"\[ p + q = 1, \quad \text{where } q = 1 - p \]", ["let q = 1 - p", "p + q = 1"]),
        (r"\[ G(z) = z^2 \] \[ G(1-z) \ge 0 \]", ["let G(z) = z^2", "G(1 - z) >= 0"]),
        ("\\[ 1 = 1 \\]\n%\\[ 1 = 2 \\]\n\\iffalse \\[ 1 = 3 \\] \\fi \\verb|\\[| $1 = 4$", ["1 = 1"]),
    ],
)
def test_rows_become_lines(text, expected):
    assert [line.text for line in tex.lines(text)] == expected


@pytest.mark.parametrize(
    ("comment", "cause"),
    [
        (r"assume x \succ 0", "succ"),
        ("asume x > 0", "is followed by assume"),
        ("", "is followed by assume"),
        ("assume", "an assumption is"),
        ("assume x >", "something is missing"),
        ("assume y > 0,\n% x > 0", "seems to go on"),
        ("assume y > 0\n% assume x > 0", "seems to go on"),
        ("assume x > 0 (a variance)", "variance"),
        ("assume eps > 0", "`eps` is a product"),
        ("assume xstar > 0", "no formula has the name `xstar`"),
        (r"let x = \foo", "foo"),
        ("let x", "needs a name"),
        ('model "absent.toml"', "no such file"),
    ],
)
def test_directive_that_is_not_read_gives_no_verdict(comment, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        judged(f"Text.\n% derive: {comment}\n{ROOT}")
    assert refusal.value.place in ("draft:2", "absent.toml")


@pytest.mark.parametrize("line", ["asume x > 0", "suppose x > 0", "assume: x > 0", "define x = 1"])
def test_misspelt_keyword_in_plain_text_gives_no_verdict(line):
    with pytest.raises(InputError, match="draft:1: "):
        judged(f"{line}\nsqrt(x^2) = x", latex=False)


def test_directive_holds_in_plain_text_too():
    assert verdicts("% derive: assume x > 0\nsqrt(x^2) = x", latex=False) == "proved"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"% derive assume x > 0\n{ROOT}", "proved"),
        (f"%% Derive: assume y > 0; assume x > 0 % a width\n{ROOT}", "proved"),
        (f"% derive: assume $y > 0$ and $x \\in (0, 1)$\n{ROOT}", "proved"),
        ("% derive: assume sd > 0\n\\[ |\\mathrm{sd}| = \\mathrm{sd} \\]", "proved"),
        (f"{ROOT} % derive: assume x > 0", "proved"),
        (f"{ROOT}\n% derive: assume x > 0\n{ROOT}", "refuted proved"),
        ("\\begin{align} |x| &= x \\\\\n% derive: assume x > 0\n|x| &= x \\end{align}", "refuted proved"),
        ("\\begin{align} 1 &= 1 \\\\\n&= 2 \\\\ % derive: skip\n&= 1 + 1 \\end{align}", "proved proved"),
        (f"% derive: skip\n\\[ 1 = 2 \\]\n{ROOT}", "refuted"),
        ("% derive: assume x \\to 0\n\\[ x + x^2 \\sim x \\]", "proved"),
    ],
)
def test_directive_holds_from_its_place(text, expected):
    assert verdicts(text) == expected


@pytest.mark.parametrize(
    "before",
    [
        r"\[ c = \foo \]",
        r"\[ c := 2 \] \[ c := \foo \]",
        r"\[ c = {1 \]",
        r"\[ c \approx 1 \]",
        r"\[ c^2 = p(1-p) \]",
        r"\[ c = 10^{10^{10}} \]",
        "% derive: skip\n\\[ c = \\langle x \\rangle \\]",
    ],
)
def test_name_whose_definition_is_not_read_is_not_judged(before):
    assert verdicts(before + r"\[ c^2 \le 1 \] \[ 1 < 2 \]").endswith("unread proved")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"Let $x > 0$. Much later, {ROOT}", "undecided"),
        (f"Let $x < 1$. Much later, {ROOT}", "refuted"),
        (f"% derive: assume x real\nLet $x > 0$. Much later, {ROOT}", "refuted"),
        (f"For $x > 0$, {ROOT} but in general {ROOT}", "proved refuted"),
        (f"Suppose that \\[ 2x > 1. \\] Then {ROOT}", "unread undecided"),
        (r"\[ |x| = x. \] Here $x > 0$.", "undecided"),
        (r"\[ G(z) = |z|, \quad z > 0 \] \[ G(z) = z \]", "undecided"),
        (r"\begin{align} 1 &= 1 \\ \intertext{and, for $x > 0$,} |x| &= x \end{align}", "proved undecided"),
    ],
)
def test_witness_has_to_meet_the_conditions_of_the_text(text, expected):
    assert verdicts(text) == expected


def test_assumptions_from_outside_inform_the_reader():
    (step,) = steps_of(Derivation(r"\[ c = G(1 - c) \]", True, given=("let G(z) = 1 - z", "c > 0")))
    assert last(step).verdict == "proved"


def test_doubt_and_definitions_name_their_lines():
    (step,) = judged("Let $x > 0$.\n\\[ f(x) = |x| \\]\n\\[ f(x) = x \\]")
    assert "proved for x > 0, as on line 1" in step.reason
    assert "f as defined on line 2" in step.reason
    assert "% derive: assume x > 0" in step.suggestion


@pytest.mark.parametrize(
    "unseen",
    [r"\beq 1 = 2 \eeq", r"\begin{own} \frac12 = 1 \end{own}", r"\input{chapter}", r"\begin{equation} 1 = 2"],
)
def test_formula_that_is_not_seen_does_not_pass_for_checked(unseen):
    assert verdicts(rf"\documentclass{{article}} \begin{{document}} {unseen} \[ 1 < 2 \]") == "unread proved"


def test_macros_come_from_the_files_of_the_preamble(tmp_path):
    (tmp_path / "macros.tex").write_text(r"\input{macros} \newcommand{\half}{\frac12}")
    (tmp_path / "own.sty").write_text(r"\def\be{\begin{equation}} \def\ee{\end{equation}}")
    draft = tmp_path / "draft.tex"
    draft.write_text(r"\documentclass{book} \usepackage{amsmath,own} \input{macros} \begin{document} \be \half < 1 \ee")
    assert readings(draft) == ["1/2 < 1"]
    (tmp_path / "macros.tex").write_text("% derive: assume x > 0")
    with pytest.raises(InputError, match=r"comments of `macros\.tex` are not read"):
        readings(draft)


@pytest.mark.parametrize(
    ("encoding", "ending"), [("utf-8-sig", "\r\n"), ("latin-1", "\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]
)
def test_encoding_and_line_ends_change_nothing(tmp_path, encoding, ending):
    draft = tmp_path / "draft.tex"
    text = f"% derive: assume x > 0\nCramér wrote\n{ROOT}\n\\[ 2 × x = x \\]\n"
    draft.write_bytes(text.replace("\n", ending).encode(encoding))
    assert [(step.line, step.verdict) for step in derive.check(draft).steps] == [(3, "proved"), (4, "refuted")]


@pytest.mark.slow
def test_paper_from_the_command_line():
    done = run("check", str(PAPER), "--json")
    steps, rows = json.loads(done.stdout)["steps"], PAPER.read_text(encoding="utf-8").splitlines()
    faults = [(step["verdict"], rows[step["line"] - 1]) for step in steps if step["verdict"] != "proved"]
    assert [verdict for verdict, _ in faults] == ["refuted", "unread"]
    assert "planted slip" in faults[0][1]
    assert r"\langle" in faults[1][1]
    assert (len(steps), done.returncode) == (16, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("claim", "status", "shown"),
    [
        (r"$\ln\sigma^2 = 2\ln\sigma$", 0, "proved: log(sigma^2) = 2*log(sigma)"),
        (r"\ln^2\sigma = 2\ln\sigma", 1, "refuted: log(sigma)^2 = 2*log(sigma)"),
        (r"1/2\sigma > 0", 2, "(column 4)"),
    ],
)
def test_claim_from_the_command_line(claim, status, shown):
    done = run("check", "--latex", "--claim", claim, "--assume", r"\sigma > 0")
    assert done.returncode == status
    assert shown in done.stdout + done.stderr


def run(*arguments):
    return subprocess.run([sys.executable, "-m", "derive", *arguments], capture_output=True, text=True, check=False)


def test_the_number_in_a_functions_name_is_not_its_argument():
    (step,) = judged(r"\[ f_1(n) := n + 2 \] \[ (f_1(n))^2 = n^2 + 4 n + 4 \]")
    assert step.verdict == "proved"


def test_a_group_is_read_as_the_name_that_a_directive_gives_it():
    claim = r"\[ {\theta^{(1)}}^2 = t \cdot t \]"
    assert [step.verdict for step in judged(claim)] == ["unread"]
    assert [step.verdict for step in judged("% derive: read {\\theta^{(1)}} as t\n" + claim)] == ["proved"]
