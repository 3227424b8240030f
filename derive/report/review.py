"""The verdicts on a derivation: as `file:line:` messages, and as JSON."""

from collections import Counter
from typing import Any, get_args

from derive.language.printing import formula
from derive.report.wording import harmless
from derive.results import Finding, Judgement, Review


def message(step: Judgement, source: str) -> str:
    """The first line has the form that editors and CI systems follow to the place."""
    lines = [f"{source or 'claim'}:{step.line}: {step.verdict}: {step.reading}", step.reason, step.suggestion]
    return "\n    ".join(map(harmless, filter(None, lines)))


def summary(review: Review) -> str:
    counts, total = Counter(step.verdict for step in review.steps), len(review.steps)
    listed = ", ".join(f"{counts[verdict]} {verdict}" for verdict in get_args(Finding) if counts[verdict])
    return f"{total} step{'s' * (total != 1)}: {listed}"


def as_json(review: Review) -> dict[str, Any]:
    return {"steps": [_step(step) for step in review.steps]}


def _step(step: Judgement) -> dict[str, Any]:
    point = step.counterexample
    return {
        "line": step.line,
        "verdict": step.verdict,
        "reason": step.reason,
        "counterexample": None if point is None else {name: formula(value) for name, value in point.items()},
        "suggestion": step.suggestion,
        "reading": step.reading,
        "latex": step.latex,
    }
