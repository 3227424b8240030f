"""The work of `derive paper`, with its progress on a terminal."""

import json
import sys
from collections.abc import Sequence

from derive.api.paper import audit, chosen
from derive.report import audit as report
from derive.verification.paper.records import Claim


def printed_audit(keys: Sequence[str], time_limit: float | None, as_json: bool) -> tuple[Claim, ...]:
    wanted = chosen(keys)
    numbers = {claim.key: f"{number}/{len(wanted)}" for number, claim in enumerate(wanted, 1)}
    try:
        claims = audit(wanted, time_limit, lambda claim: _progress(f"{numbers[claim.key]} {claim.key}"))
    finally:
        _progress("")
    print(json.dumps(report.as_json(claims), indent=2) if as_json else report.page(claims, in_full=bool(keys)))
    return claims


def _progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r{text:40}\r", end="", file=sys.stderr, flush=True)
