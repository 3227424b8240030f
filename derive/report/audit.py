"""The audit of the paper, for a terminal and as JSON."""

import shutil
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from derive.language.printing import formula
from derive.verification.paper.records import HOLDING, Claim, Evidence, Statement

_WIDEST, _NARROWEST = 110, 50
_ROLES = {"correction": "Correction", "condition": "Condition", "further": "Further", "values": "Values"}
_LEGEND = (
    "`tested` means that the general statement was tried on examples or on random finite models, and not proved. "
    "`derive paper KEY` gives all the evidence on a claim."
)


def as_json(claims: Sequence[Claim]) -> dict[str, Any]:
    return {
        "claims": [
            {
                "key": claim.key,
                "place": claim.place,
                "verdict": claim.verdict,
                "basis": claim.basis,
                "complete": claim.complete,
                "definitions": list(claim.definitions),
                "statements": [
                    {"role": s.role, "text": s.text, "finding": s.finding, "evidence": list(map(_record, s.evidence))}
                    for s in claim.statements
                ],
            }
            for claim in claims
        ]
    }


def _record(item: Evidence) -> dict[str, Any]:
    point = item.judgement.counterexample
    return {
        "relation": item.relation,
        "method": item.method.name,
        "setting": item.method.setting,
        "verdict": item.judgement.verdict,
        "reason": item.judgement.reason,
        "counterexample": {name: formula(value) for name, value in point.items()} if point else None,
    }


def page(claims: Sequence[Claim], in_full: bool) -> str:
    """Unless `in_full`, relations that hold come without their arguments, and worked values are only counted."""
    width = max(_NARROWEST, min(shutil.get_terminal_size((_WIDEST, 0)).columns, _WIDEST))

    def wrapped(text: str, depth: int, lead: str = "") -> str:
        first = " " * depth + lead
        return textwrap.fill(
            text, width, initial_indent=first, subsequent_indent=" " * len(first), break_on_hyphens=False
        )

    lines = ["Opper and Haussler (1995), recomputed"]
    for claim in claims:
        lines += ["", wrapped(f"{claim.key}, {claim.place}: {_verdict(claim)}", 0)]
        lines += [wrapped(*line) for statement in claim.statements for line in _statement(claim, statement, in_full)]
        lines += [wrapped(line.removeprefix("let "), 2, "let ") for line in claim.definitions if in_full]
    if len(claims) > 1:
        keys, places = (max(len(getattr(claim, column)) for claim in claims) for column in ("key", "place"))
        lines += ["", "Summary", *(wrapped(f"{c.key:{keys}}  {c.place:{places}}  {_verdict(c)}", 2) for c in claims)]
        counts = Counter(claim.verdict for claim in claims)
        relations = [item.judgement.verdict for claim in claims for s in claim.statements for item in s.evidence]
        decided = sum(verdict != "undecided" for verdict in relations)
        tally = "; ".join(f"{verdict}: {count}" for verdict, count in counts.most_common())
        lines += ["", wrapped(f"{tally}. {decided} of {len(relations)} relations were decided.", 2)]
    return "\n".join([*lines, *["", wrapped(_LEGEND, 2)] * (not in_full)])


def _verdict(claim: Claim) -> str:
    notes = [claim.basis or "", "incomplete" * (not claim.complete and claim.verdict != "undecided")]
    return f"{claim.verdict} ({', '.join(filter(None, notes))})" if any(notes) else claim.verdict


def _statement(claim: Claim, statement: Statement, in_full: bool) -> Iterator[tuple[str, int, str]]:
    """Each line's text, its depth and what leads it."""
    if statement.role == "values" and statement.finding in HOLDING and not in_full:
        count = len(statement.evidence)
        yield f"{statement.text} {count} recomputed, and in agreement.", 2, "Values: "
        return
    yield statement.text, 2, f"{_ROLES.get(statement.role, 'Claim')}: "
    bare = statement.role == "claim" and any(other.role == "condition" for other in claim.statements)
    for method, group in groupby(statement.evidence, lambda item: item.method):
        yield ", ".join(filter(None, ("without the condition" * bare, method.name, method.setting))), 4, "· "
        for item in group:
            verdict, reason = item.judgement.verdict, item.judgement.reason
            yield item.relation, 6, verdict.ljust(11)
            if in_full or verdict != "proved":
                yield reason, 19, ""
