"""The audit of the paper, for a terminal and as JSON."""

import shutil
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from derive.language.printing import formula
from derive.verification.paper.methods import Evaluation, Finite, Random
from derive.verification.paper.records import HOLDING, Claim, Evidence, Statement

_WIDEST, _NARROWEST = 110, 50
_ROLES = {"correction": "Correction", "condition": "Condition", "further": "Further", "values": "Values"}
_LEGEND = (
    "`proved` or `tested` is said of the form of a claim that holds. `tested` means that it was tried on examples or "
    "on random finite models, and not proved."
)
_MORE = "`derive paper KEY` gives every argument and value, and the meaning of each name in a relation."


def as_json(claims: Sequence[Claim]) -> dict[str, Any]:
    return {
        "claims": [
            {
                "key": claim.key,
                "place": claim.place,
                "verdict": claim.verdict,
                "basis": claim.basis,
                "complete": claim.complete,
                "names": claim.explained(item for s in claim.statements for item in s.evidence),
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

    def wrapped(text: str, depth: int = 2, lead: str = "", hanging: int = 0) -> str:
        first = " " * depth + lead
        rest = " " * (len(first) + hanging)
        return textwrap.fill(text, width, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False)

    lines = ["Opper and Haussler (1995), recomputed"]
    for claim in claims:
        lines += ["", wrapped(f"{claim.place} [{claim.key}]: {_verdict(claim)}", 0)]
        lines += [wrapped(*line) for statement in claim.statements for line in _statement(claim, statement, in_full)]
        names = claim.explained(item for s in claim.statements for item in s.evidence if _is_shown(item, in_full))
        lines += [wrapped(line, 2, " " * 7 if i else "Where: ", 2) for i, line in enumerate(names)]
    if len(claims) > 1:
        keys, places = (max(len(getattr(claim, column)) for claim in claims) for column in ("key", "place"))
        lines += ["", "Summary", *(wrapped(f"{c.place:{places}}  {c.key:{keys}}  {_verdict(c)}") for c in claims)]
        counts = Counter(claim.verdict for claim in claims)
        relations = [item.judgement.verdict for claim in claims for s in claim.statements for item in s.evidence]
        decided = sum(verdict != "undecided" for verdict in relations)
        tally = "; ".join(f"{verdict}: {count}" for verdict, count in counts.most_common())
        lines += ["", wrapped(f"{tally}. {decided} of {len(relations)} relations were decided.")]
    return "\n".join([*lines, "", wrapped(_LEGEND if in_full else f"{_LEGEND} {_MORE}")])


def _verdict(claim: Claim) -> str:
    notes = [claim.basis or "", "incomplete" * (not claim.complete and claim.verdict != "undecided")]
    return f"{claim.verdict} ({', '.join(filter(None, notes))})" if any(notes) else claim.verdict


def _is_shown(item: Evidence, in_full: bool) -> bool:
    return in_full or item.judgement.verdict == "refuted"


def _statement(claim: Claim, statement: Statement, in_full: bool) -> Iterator[tuple[str, int, str]]:
    """Each line's text, its depth and what leads it."""
    yield statement.text, 2, f"{_ROLES.get(statement.role, 'Claim')}: "
    bare = statement.role == "claim" and any(other.role == "condition" for other in claim.statements)
    shown = [item for item in statement.evidence if _is_shown(item, in_full)]
    for method, group in groupby(shown, lambda item: item.method):
        yield ", ".join(filter(None, ("without the condition" * bare, method.name, method.setting))), 4, "· "
        for item in group:
            yield item.relation, 6, item.judgement.verdict.ljust(11)
            yield item.judgement.reason, 19, ""
    rest = [item for item in statement.evidence if not _is_shown(item, in_full)]
    listed = [item for item in rest if statement.role != "values" and item.judgement.verdict in HOLDING]
    for (kind, setting), group in groupby(listed, lambda item: (_kind(item), item.method.setting)):
        where = f" ({setting})" if setting and setting not in kind else ""
        yield f"{kind}{where}:  {';  '.join(item.relation for item in group)}", 4, "· "
    if counts := Counter(_kind(item) for item in rest if item not in listed):
        yield "; ".join(f"{count} {kind}" for kind, count in counts.items()), 4, "· "


def _kind(item: Evidence) -> str:
    verdict, method = item.judgement.verdict, item.method
    if verdict not in HOLDING:
        return f"undecided, as {item.judgement.reason}"
    if isinstance(method, Random):
        return f"tested on {method.setting}"
    source = method.name if isinstance(method, Evaluation | Finite) else f"the {method.name}"
    return f"{verdict} by {source}"
