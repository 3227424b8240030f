"""d belongs to the family of laws, and not to the way it is written.

Each block's d is counted by hand: ½ for a regular parameter, 1 for a jump that moves, 1/k for the end of a gamma law of
shape k < 2, and the prior's mass as a weight.
"""

from dataclasses import dataclass

import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from derive.asymptotics.derivation import derived
from derive.distance.subject import subject_of
from tests.support import question


@dataclass(frozen=True)
class Block:
    """Each of {a} and {b} lies in (1, 2) or its image. `spelled` is the law of y, and `exponential` that of exp(y)."""

    d: str
    law: str
    spelled: str
    exponential: str
    inputs: str = ""

    @property
    def roles(self):
        return [role for role in "ab" if f"{{{role}}}" in self.law]


BLOCKS = [
    Block("1/2", "Exponential({a})", "Density({a}*exp(-{a}*{y}), 0, oo)", "Pareto(1, {a})"),
    Block(
        "1",
        "Normal({a}, {b})",
        "Density(exp(-({y} - {a})^2/(2*{b}^2))/(sqrt(2*pi)*{b}), -oo, oo)",
        "LogNormal({a}, {b})",
    ),
    Block(
        "1/2",
        "Laplace({a}, 1)",
        "Density(exp(-abs({y} - {a}))/2, -oo, oo)",
        "Density(exp(-abs(log({y}) - {a}))/(2*{y}), 0, oo)",
    ),
    Block(
        "1/2",
        "Normal({a} + {b}, 1)",
        "Density(exp(-({y} - {a} - {b})^2/2)/sqrt(2*pi), -oo, oo)",
        "LogNormal({a} + {b}, 1)",
    ),
    Block("1", "Uniform(0, {a})", "Density(1/{a}, 0, {a})", "Density(1/({a}*{y}), 1, exp({a}))"),
    Block("3/2", "{a} + Exponential({b})", "Density({b}*exp(-{b}*({y} - {a})), {a}, oo)", "Pareto(exp({a}), {b})"),
    Block(
        "2",
        "{a} + Gamma(1/2, 1)",
        "Density(exp({a} - {y})/sqrt(pi*({y} - {a})), {a}, oo)",
        "Density(exp({a})/({y}^2*sqrt(pi*(log({y}) - {a}))), exp({a}), oo)",
    ),
    Block(
        "1", "{x} > {a}", "Mass(where({x} > {a}, {y}, 1 - {y}), 0, 1)", "where({x} > {a}, exp(1), 1)", "Exponential(1)"
    ),
    Block(
        "1",
        "Flip({x} > {a}, 1/5)",
        "Mass((1 + 3*where({x} > {a}, {y}, 1 - {y}))/5, 0, 1)",
        "Flip(where({x} > {a}, exp(1), 1), 1/5)",
        "Normal(0, 1)",
    ),
]
DEAD_HALF = Block(
    "1/4",
    "Normal(max({a}, 3/2), 1)",
    "Density(exp(-({y} - max({a}, 3/2))^2/2)/sqrt(2*pi), -oo, oo)",
    "LogNormal(max({a}, 3/2), 1)",
)
blocks = st.sampled_from([*BLOCKS, DEAD_HALF])
PLAIN = {"a": "a", "b": "b", "x": "x", "y": "y"}


def tables(block, law=None, names=PLAIN, shape="{}"):
    shaped = names | {role: f"({shape.format(names[role])})" for role in "ab"}
    return (
        [f"{names[role]} = Uniform(1, 2)" for role in block.roles],
        [f"{names['y']} = {(law or block.law).format(**shaped)}"],
        [f"{names['x']} = {block.inputs}"] * bool(block.inputs),
    )


def d_of(prior, output, inputs):
    subject = subject_of(question(*map(";".join, (prior, output, inputs))))
    for result in derived(subject, False, None, ()):
        if result.status == "proved":
            return result.d
    raise AssertionError(result.reason)


@pytest.mark.slow
@settings(max_examples=8)
@given(block=blocks, names=st.permutations(["θ", "lambda", "N", "gamma", "E", "x", "y", "a"]))
def test_renaming_and_reordering(block, names):
    prior, output, inputs = tables(block, names=dict(zip("abxy", names, strict=False)))
    assert d_of(prior[::-1], output, inputs) == sp.Rational(block.d)


@pytest.mark.slow
@settings(max_examples=10)
@given(
    block=st.sampled_from(BLOCKS), shape=st.sampled_from(["exp({})", "{0} + {0}^3", "3/{}", "sqrt({})", "log(2*{})"])
)
def test_a_smooth_change_of_parameters(block, shape):
    assert d_of(*tables(block, shape=shape)) == sp.Rational(block.d)


@pytest.mark.slow
@settings(max_examples=10)
@given(block=blocks)
def test_the_exponential_of_the_output(block):
    assert d_of(*tables(block, block.exponential)) == sp.Rational(block.d)


@pytest.mark.slow
@settings(max_examples=6)
@given(block=blocks, shift=st.integers(-3, 3), scale=st.sampled_from(["-2", "1/3", "pi"]))
def test_an_affine_map_of_the_output(block, shift, scale):
    assert d_of(*tables(block, f"{shift} + ({scale})*({block.law})")) == sp.Rational(block.d)


@pytest.mark.slow
@settings(max_examples=10)
@given(block=blocks)
def test_spelling_the_law_out(block):
    assert d_of(*tables(block, block.spelled)) == sp.Rational(block.d)


@pytest.mark.slow
@settings(max_examples=8)
@given(first=blocks, second=blocks, order=st.sampled_from([1, -1]))
def test_d_adds_over_independent_blocks(first, second, order):
    other = tables(second, names={"a": "p", "b": "q", "x": "u", "y": "z"})
    joined = ((own + more)[::order] for own, more in zip(tables(first), other, strict=True))
    assert d_of(*joined) == sp.Rational(first.d) + sp.Rational(second.d)
