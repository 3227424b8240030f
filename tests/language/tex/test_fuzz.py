"""Damaged formulas and documents give a result or an InputError. Whatever is read is in the plain language."""

import random
import re
from contextlib import suppress
from pathlib import Path

import pytest

from derive.errors import InputError
from derive.language import tex
from derive.language.claims import statement
from derive.language.tex import vocabulary

HERE = Path(__file__).parent
PAPER = (HERE / "paper.tex").read_text(encoding="utf-8")
FORMULAS = [
    row for name in ("read.txt", "refused.txt") for row in (HERE / name).read_text(encoding="utf-8").splitlines()[::2]
]
FRAMES = [
    r"\[ @ \]",
    r"\begin{align} @ \\ &@ \end{align}",
    r"Let $@$. Then $$ @ $$ for $@$.",
    r"Suppose that \begin{multline} @ \intertext{$@$} \end{multline} Here $@$.",
    "% derive: assume @\n",
    "% derive: let f(x) = @\n",
    "% derive: skip\n",
    r"\newcommand{\f}[1]{@} \[ \f{x} \]",
    r"\[ a_n := @ \]",
]


def pieces(text):
    return re.findall(r"\\(?:begin|end|text)\{[^{}]*\}|\\[a-zA-Z]+ ?|\\.|.", text, re.DOTALL)


TABLES = (vocabulary.RELATIONS, vocabulary.SYNONYMS, vocabulary.WRAPPERS, vocabulary.ACCENTS, vocabulary.TEXT)
ALPHABET = sorted({*pieces(PAPER + " ".join(FORMULAS)), *(f"{name} " for table in TABLES for name in table), *"\0٣²#"})


def damaged(rng, text):
    parts = pieces(text)
    for _ in range(rng.choice((0, 1, 1, 2, 4))):
        at, other = rng.randrange(len(parts) + 1), pieces(rng.choice(FORMULAS))
        new = rng.choice([[], [rng.choice(ALPHABET)], [rng.choice("{}()^_&|,=")], other[rng.randrange(len(other)) :]])
        parts[at : at + rng.choice((0, 1, 1, 5))] = new
    return "".join(parts)


def seeds(count):
    return [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, count))]


@pytest.mark.parametrize("seed", seeds(7))
def test_damaged_formula(seed):
    rng, read = random.Random(seed), 0
    for _ in range(750):
        with suppress(InputError):
            statement(tex.formula(damaged(rng, rng.choice(FORMULAS))))
            read += 1
    assert 100 < read < 500


@pytest.mark.parametrize("seed", seeds(7))
def test_damaged_document(seed):
    rng, read = random.Random(seed), 0
    for count in range(150):
        frames = "\n".join(rng.choices(FRAMES, k=3))
        text = damaged(rng, re.sub("@", lambda _: damaged(rng, rng.choice(FORMULAS)), frames) if count % 20 else PAPER)
        try:
            lines = tex.lines(text)
        except InputError as error:
            assert "line" in str(error) or "column" in str(error), text
            continue
        for line in lines:
            assert 1 <= line.number <= text.count("\n") + 1
            if line.unread:
                assert "column" in line.unread, text
            elif line.inferred or not line.text.startswith(("assume", "let")):
                read += statement(line.text) is not None
    assert read > 50


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{" * 3000 + "x" + "}" * 3000, "nested too deeply"),
        ("(" * 3000 + "x" + ")" * 3000, "nested too deeply"),
        (r"\ln" * 3000 + " x", "nested too deeply"),
        (r"\sqrt" * 3000 + " x", "nested too deeply"),
        (r"\hat" * 3000 + " x", "nested too deeply"),
        (r"\def\a{\a}\a", "expands without end"),
        (r"\def\a#1{\a{#1#1}}\a x", "expands without end"),
    ],
    ids=range(7),
)
def test_runaway_formula_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        tex.formula(f"{text} = 1")
