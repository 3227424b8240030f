import doctest
import re
import subprocess
import sys
import threading
from fractions import Fraction
from pathlib import Path

import mpmath
import numpy as np
import pytest
import sympy as sp
import sympy.stats

import derive
from derive.api import checking, commands, model

ROOT = Path(__file__).parents[2]


def test_the_public_names():
    assert all(getattr(derive, name).__name__ == name for name in derive.__all__)


def test_results_hold_sympy_expressions_and_mpmath_numbers():
    coin = derive.Model(prior={"w": "Uniform(0, 1)"}, output={"y": "Bernoulli(w)"})
    result = derive.dimension(coin, at={"w": Fraction(1, 2)})
    assert result.d == sp.Rational(1, 2)
    assert sp.simplify(result.constant + sp.log(2 * sp.pi) / 2) == 0, "by hand: J = 4"
    (row,) = derive.bounds(coin, 1e30, at={"w": 0.5}, only=["slope"], digits=20).rows
    assert row.m == 10**30
    assert isinstance(row.slope.value, mpmath.mpf)
    assert abs(row.slope.value - 0.5) < 1e-20


def test_options_may_be_numpy_and_sympy_objects():
    """Δ = θ/π on a sphere of N − 1 dimensions."""
    result = derive.dimension("perceptron", order=np.int64(2), symbolic=sp.Symbol("N"), time_limit=sp.S(60))
    assert (str(result.series), str(result.d_symbolic)) == ("θ/pi", "N - 1")


def test_entries_may_be_sympy_objects():
    a, b = sp.symbols("a b")
    prior = {a: sympy.stats.Uniform("a", 0, 1), "b": sympy.stats.Uniform("b", sp.S.Half, 1.5)}
    shifted = derive.Model(prior=prior, output={"y": a + sympy.stats.Exponential("e", sp.Symbol("b", positive=True))})
    assert derive.dimension(shifted).gamma == (1, 2)
    assert derive.dimension(derive.Model(prior=prior, distance=(a - sp.S.Half) ** 4 + (b - 1) ** 2)).d == sp.Rational(
        3, 4
    )


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (
            lambda: derive.Model(prior={"w": "Normal(0, 1)"}, output={"y": "Normal(v, 1)"}),
            r"output\['y'\]: unknown name `v`",
        ),
        (
            lambda: derive.Model(prior={"w": "Normal(0, 1)"}, output={"y": "(" * 300 + "w" + ")" * 300}),
            "nested too deeply",
        ),
        (lambda: derive.Model(prior="Normal(0, 1)"), "expected a dict"),
        (lambda: derive.load("bernouli"), "Did you mean `bernoulli`"),
        (lambda: derive.dimension(3), "expected a Model"),
        (lambda: derive.dimension("perceptron", constants={"n": 3}), "Did you mean `N`"),
        (lambda: derive.dimension("perceptron", order=True), "whole number"),
        (lambda: derive.dimension("perceptron", symbolic=3), "cannot be a name"),
        (lambda: derive.bounds("bernoulli", 10, only=3), "unknown quantity"),
        (lambda: derive.bounds("bernoulli", 0), "at least 1"),
        (lambda: derive.bounds("bernoulli", "1e20000"), "too large"),
        (lambda: derive.bounds("bernoulli", 10, digits=10**5), "digits"),
        (lambda: derive.bounds("bernoulli", 10, only="lowr"), "Did you mean `lower`"),
        (lambda: derive.verify("bernoulli", claim_d="-1"), "not negative"),
    ],
)
def test_bad_input_raises_input_error(call, words):
    with pytest.raises(derive.InputError, match=words):
        call()


def test_nesting_up_to_the_limit_is_read():
    deep = derive.Model(prior={"w": "Normal(0, 1)"}, output={"y": "Normal(" + "(" * 195 + "w" + ")" * 195 + ", 1)"})
    assert derive.dimension(deep).d == sp.S.Half


@pytest.mark.slow
def test_a_time_limit_keeps_what_was_finished_and_the_next_call_works():
    late = derive.bounds("gaussian-mean", [10, 100], digits=9000, only="lower", time_limit=4)
    assert not late.complete
    assert "time limit" in late.rows[1].notes["lower"]
    assert derive.dimension("threshold").d == 1


def test_calls_from_several_threads():
    found = {}
    threads = [
        threading.Thread(target=lambda n=n: found.update({n: derive.dimension("perceptron", constants={"N": n}).d}))
        for n in (3, 8)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert found == {3: 2, 8: 7}


def test_a_script_needs_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text("import derive\nprint(derive.dimension('bernoulli').d)\n")
    assert subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True).stdout == "1/2\n"


def test_results_are_typeset_and_users_text_stays_text():
    hostile = derive.Model(prior={"w": "Uniform(1, 2)"}, output={"y": "Uniform(0, w)"}, name="<script>$x$ [a](b)")
    page = derive.run(hostile, at={"w": "3/2"}, m=[10, 100])._repr_markdown_()
    assert r"$$\Delta (w, w^*) = " in page
    assert "| 100 |" in page
    assert not re.search(r"<script|\$x\$|\[a\]", page)


@pytest.mark.parametrize("module", [checking, commands, model])
def test_docstring_examples(module):
    failed, tried = doctest.testmod(module)
    assert tried > 0 == failed


@pytest.mark.parametrize("page", [p.name for p in sorted((ROOT / "docs").glob("*.md")) if "```pycon" in p.read_text()])
def test_the_manuals_python_examples(page):
    failed, tried = doctest.testfile(str(ROOT / "docs" / page), module_relative=False, encoding="utf-8")
    assert tried > 0 == failed
