"""`paper`: the audit, with each relation decided in the worker so that one that fails or hangs costs only itself."""

import re
import time
from collections.abc import Callable, Iterable, Iterator

from derive import worker
from derive.errors import InputError
from derive.language.meaning import likely
from derive.results import Judgement
from derive.verification.paper.claims import CLAIMS
from derive.verification.paper.methods import decided
from derive.verification.paper.records import Claim, Evidence

_SECONDS_FOR_A_RELATION = 60.0


def chosen(keys: Iterable[str]) -> tuple[Claim, ...]:
    """The claims with these keys or at these equations, in the paper's order, or all of them."""
    wanted, known = [key.lower().strip("()") for key in keys], [claim.key for claim in CLAIMS]
    for key in wanted:
        if not any(key in _handles(claim) for claim in CLAIMS):
            hint = likely(key, known) or f"Give an equation from 1 to 12, or one of {', '.join(known)}"
            raise InputError(f"there is no claim `{key[:40]}`", hint)
    return tuple(claim for claim in CLAIMS if not wanted or not _handles(claim).isdisjoint(wanted))


def _handles(claim: Claim) -> set[str]:
    numbers = [int(number) for number in re.findall(r"\((\d+)\)", claim.place)]
    return {claim.key, *map(str, range(numbers[0], numbers[-1] + 1) if numbers else ())}


def _judged(evidence: Evidence, definitions: tuple[str, ...]) -> Iterator[Judgement]:
    yield decided(evidence, definitions)


def audit(
    claims: Iterable[Claim], time_limit: float | None = None, progress: Callable[[Claim], object] = lambda _: None
) -> tuple[Claim, ...]:
    """The claims with their evidence computed. `time_limit` is for them all, and `progress` hears each start."""
    if time_limit is not None and not time_limit > 0:
        raise InputError("the time limit must be a positive number of seconds", place="--time-limit")
    start, limit = time.monotonic(), time_limit or _SECONDS_FOR_A_RELATION

    def judge(evidence: Evidence, definitions: tuple[str, ...]) -> Judgement:
        seconds = limit - (time.monotonic() - start if time_limit else 0)
        outcome = worker.call(_judged, evidence, definitions, seconds=seconds) if seconds > 0 else worker.Outcome(None)
        return outcome.latest or Judgement("undecided", outcome.fault or f"the time limit of {limit:g} s was reached")

    done = []
    for claim in claims:
        progress(claim)
        done.append(claim.judged(judge))
    return tuple(done)
