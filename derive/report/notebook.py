"""Results as Markdown with LaTeX mathematics, which Jupyter typesets."""

import re

from derive.language.latex import latex
from derive.report.review import summary
from derive.report.wording import (
    HEADINGS,
    cell,
    conditions,
    consequence,
    footnotes,
    further_checks,
    harmless,
    headline,
    legend,
    measured_text,
    size_text,
)
from derive.results import Bounds, Dimension, Judgement, Reading, Review, Run, Step, Verification, typeset


def _text(words: str) -> str:
    """With everything that Markdown, HTML or MathJax would act on written as an entity."""
    return re.sub(r"[\\`*_{}\[\]<>#|$&~!:@]", lambda m: f"<span>&#{ord(m[0])};</span>", harmless(words))


@typeset.register
def _reading(reading: Reading) -> str:
    lines = r" \\ ".join(rf"\text{{{role}}} \quad & {line}" for role, *_, line in reading.lines)
    title = [f"**{_text(reading.name.strip())}**"] * bool(reading.name.strip()) + [_text(reading.description.strip())]
    return "\n\n".join([*filter(None, title), rf"$$\begin{{aligned}} {lines} \end{{aligned}}$$"])


@typeset.register
def _step(step: Step) -> str:
    hypotheses = "".join(f" Assuming that {_text(hypothesis)}." for hypothesis in step.assuming)
    return f"$${step.latex}$$\n\nReason: {_text(step.reason)}.{hypotheses}"


@typeset.register
def _dimension(result: Dimension) -> str:
    items = "\n".join(f"- *{answer}* — {_text(condition)}" for answer, condition in conditions(result))
    known = ["The paper's conditions:", items, _text(consequence(result))] if items else []
    return "\n\n".join([*map(_step, result.steps), *filter(None, known), f"**{_text(headline(result))}**"])


@typeset.register
def _bounds(bounds: Bounds) -> str:
    head = ["$m$", *(HEADINGS[q][1] for q in bounds.quantities)]
    rows = [[size_text(row.m), *(cell(row, q, bounds.digits) for q in bounds.quantities)] for row in bounds.rows]
    table = "\n".join(f"| {' | '.join(line)} |" for line in (head, ["---:"] * len(head), *rows))
    return "\n\n".join([table, *map(_text, (*legend(bounds), *footnotes(bounds)))])


@typeset.register
def _verification(result: Verification) -> str:
    facts = [f"$d = {latex(result.d)}$"] if result.d is not None else []
    sides = (("lower", result.measured), ("upper", result.measured_upper))
    facts += [f"growth of the {side} bound: {measured_text(number)}" for side, number in sides if number]
    facts += [f"*{answer}* — {_text(check)}" for answer, check in further_checks(result)]
    items = "\n".join(f"- {fact}" for fact in (*facts, *map(_text, result.notes)))
    return f"**{result.verdict}**: {_text(result.reason)}.\n\n{items}"


@typeset.register
def _run(run: Run) -> str:
    model = [_reading(run.reading)] if run.reading else []
    return "\n\n".join([*model, _dimension(run.dimension), _bounds(run.bounds), _verification(run.verify)])


@typeset.register
def _judgement(step: Judgement) -> str:
    claim = f"$${step.latex}$$" if step.latex else _text(step.reading)
    return f"{claim}\n\nLine {step.line}, **{step.verdict}**: {_text(step.reason)}. {_text(step.suggestion)}".strip()


@typeset.register
def _review(review: Review) -> str:
    return "\n\n".join([*map(_judgement, review.steps), f"**{summary(review)}**"])
