"""`dimension`, `bounds`, `verify` and `run`, for Python and for the command line."""

import numbers
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from os import PathLike
from typing import Any, TypeVar

import sympy as sp

import derive.report.notebook  # noqa: F401  (makes results display in Jupyter)
from derive import worker
from derive.api import jobs
from derive.api.model import Entries, Model, source_of, text_of, texts
from derive.distance.subject import Question
from derive.errors import InputError
from derive.integrals.evaluator import Choices
from derive.integrals.table import PENDING, empty_table
from derive.language import limits
from derive.language.meaning import likely
from derive.model.source import assignments, checked_name
from derive.results import DEFAULT_QUANTITIES, HELLINGER_TERMS, QUANTITIES, Bounds, Dimension, Run, Verification
from numeric.arithmetic import ARITHMETICS
from numeric.precision import Policy

T = TypeVar("T")
AnyModel = Model | str | PathLike[str]

_SECONDS_TO_DERIVE, _SECONDS_TO_ESTIMATE = 60.0, 20.0
_RUN_QUANTITIES = ("lower", "upper", "slope")


class Session:
    """One command on one model, under one time limit. `flags` makes errors name options as the command line does."""

    def __init__(
        self,
        model: AnyModel,
        at: Entries | str | None,
        constants: Entries | str | None,
        time_limit: float | None,
        flags: bool = False,
    ) -> None:
        self._flags, self._start, self._stopped = flags, time.monotonic(), ""
        if time_limit is not None and not (isinstance(time_limit, numbers.Real) and float(time_limit) > 0):
            raise InputError("the time limit must be a positive number of seconds", place=self._place("time_limit"))
        self._limit = None if time_limit is None else float(time_limit)
        place = "--set" if flags else "constants"
        source = source_of(model).with_constants(_assigned(constants, place), place)
        self.question = Question(source, tuple(_assigned(at, self._place("at")).items()), self._place("at"))
        self.reading, self._stopped = self._call(jobs.read, self.question, seconds=_SECONDS_TO_DERIVE)

    def _place(self, option: str) -> str:
        return "--" + option.replace("_", "-") if self._flags else option

    def _call(
        self, job: Callable[..., Iterator[T]], *args: object, seconds: float | None = None
    ) -> tuple[T | None, str]:
        """`seconds` is the job's own limit, which a time limit from the user replaces."""
        if self._limit is not None:
            seconds = self._limit - (time.monotonic() - self._start)
        if self._stopped or (seconds is not None and seconds <= 0):
            return None, self._stopped or self._out_of_time(self._limit)
        outcome = worker.call(job, *args, seconds=seconds)
        return outcome.latest, self._out_of_time(self._limit or seconds) if outcome.timed_out else outcome.fault

    def _out_of_time(self, seconds: float | None) -> str:
        return f"the time limit of {seconds:g} s was reached"

    def dimension(
        self, local: bool = False, order: int | None = None, symbolic: Iterable[str] | str | None = None
    ) -> Dimension:
        args = (local, self._order(order), self._constant_names(symbolic))
        result, stopped = self._call(jobs.derivation, self.question, *args, seconds=_SECONDS_TO_DERIVE)
        result = result or Dimension("undecided")
        if result.d_at_least is not None and result.d_at_least != result.d and not (local or stopped):
            estimate, _ = self._call(jobs.estimate, self.question, seconds=_SECONDS_TO_ESTIMATE)
            result = replace(result, d_estimate=estimate)
        return replace(result, reason="; and ".join(filter(None, (result.reason, stopped))))

    def bounds(
        self, m: Any, only: Iterable[str] | str | None, policy: Policy, tempering: Any, q: Entries | str | None
    ) -> Bounds:
        sizes, wanted, policy, choices = self.request(m, only, policy, tempering, q)
        args = (sizes, wanted, policy, self._limit is not None, choices)
        return _table(*self._call(jobs.bounds, self.question, *args), sizes, wanted, policy.digits)

    def request(
        self, m: Any, only: Iterable[str] | str | None, policy: Policy, tempering: Any, q: Entries | str | None
    ) -> tuple[tuple[sp.Expr, ...], tuple[str, ...], Policy, Choices]:
        """The options of `bounds`, read and checked."""
        choices = Choices(q=tuple(_assigned(q, self._place("q")).items()), q_place=self._place("q"))
        sizes, wanted, policy = self._sizes(m), self._wanted(only), self._policy(policy)
        if tempering is not None:
            place = "--lambda" if self._flags else "tempering"
            choices = replace(choices, tempering=self._read(jobs.read_tempering, text_of(tempering, place), place))
        # An option that only one quantity uses asks for that quantity.
        implied = ["tempered"] * (tempering is not None) + ["upper_q"] * bool(choices.q)
        terms = HELLINGER_TERMS * ("upper_hellinger" in wanted)
        wanted = tuple(dict.fromkeys([*wanted, *terms, *implied]))
        if "upper_q" in wanted and not choices.q:
            raise InputError("upper_q needs a law Q", 'Give one, as in --q "y=Normal(w, 2)"', self._place("only"))
        return sizes, wanted, policy, choices

    def verify(self, claim_d: Any, arithmetic: str, derived: Dimension | None = None) -> Verification:
        arithmetic, why_none = self._arithmetic(arithmetic), ""
        if claim_d is not None:
            place = self._place("claim_d")
            d, why_none = self._call(jobs.read_claim, self.question, text_of(claim_d, place), place)
        else:
            derived = derived or self.dimension()
            d = derived.d if derived.status == "proved" else None
            why_none = (
                "the derivation gives only a bound" if derived.status == "bound" else "the derivation is undecided"
            )
        terms = None
        if derived and d is not None:
            terms = Dimension("proved", d, derived.loglog, constant_value=derived.constant_value)
        result, stopped = self._call(jobs.verdict, self.question, d, why_none, arithmetic, terms)
        result = result or Verification("inconclusive", d)
        if stopped:
            note = f"The check was cut short: {stopped}."
            return replace(result, notes=(*result.notes, note)) if result.reason else replace(result, reason=stopped)
        return result

    def run(self, m: Any, digits: int | None, arithmetic: str) -> Run:
        sizes = None if m is None else self._sizes(m)
        arithmetic, digits = self._arithmetic(arithmetic), None if digits is None else self._digits(digits)
        derived = self.dimension()
        verdict = self.verify(None, arithmetic, derived)
        sizes = sizes or self._call(jobs.run_sizes, self.question)[0] or next(jobs.run_sizes())
        if digits is None:
            found = self._call(jobs.run_table, self.question, sizes, _RUN_QUANTITIES, arithmetic)
        else:
            policy = Policy(digits, arithmetic)
            found = self._call(jobs.bounds, self.question, sizes, _RUN_QUANTITIES, policy, self._limit is not None)
        return Run(self.reading, derived, _table(*found, sizes, _RUN_QUANTITIES, digits or 10), verdict)

    def _sizes(self, m: Any) -> tuple[sp.Expr, ...]:
        place = self._place("m")
        text = text_of(m, place).strip().removeprefix("[").removesuffix("]")
        return self._read(jobs.read_sizes, text, place)

    def _read(self, job: Callable[[str, str], Iterator[T]], text: str, place: str) -> T:
        # Outside the time limit, since even an empty table needs its rows.
        outcome = worker.call(job, text, place, seconds=20)
        if outcome.latest is None:
            raise InputError("the values are too large or too many to read", place=place)
        return outcome.latest

    def _policy(self, asked: Policy) -> Policy:
        if asked.certify and asked.sample:
            raise InputError("a sampled value cannot be certified", "Choose one of the two", self._place("certify"))
        if isinstance(asked.seed, bool) or not isinstance(asked.seed, numbers.Integral) or int(asked.seed) < 0:
            raise InputError("the seed must be a whole number, and not negative", place=self._place("seed"))
        if not (isinstance(asked.effort, numbers.Real) and 0.01 <= float(asked.effort) <= 1e4):
            raise InputError("the effort must be a number from 0.01 to 10,000", place=self._place("effort"))
        checked = replace(asked, digits=self._digits(asked.digits), arithmetic=self._arithmetic(asked.arithmetic))
        return replace(checked, seed=int(asked.seed), effort=float(asked.effort))

    def _wanted(self, only: Iterable[str] | str | None) -> tuple[str, ...]:
        if only is None:
            return DEFAULT_QUANTITIES
        names = [name.lower() for name in _names(only)]
        for name in names or [""]:
            if name not in QUANTITIES:
                hint = likely(name, QUANTITIES) or f"The quantities are {', '.join(QUANTITIES)}"
                raise InputError(f"unknown quantity `{name[:40]}`", hint, self._place("only"))
        return tuple(dict.fromkeys(names))

    def _order(self, order: int | None) -> int | None:
        return None if order is None else self._whole(order, "the order", limits.ORDER, "order")

    def _digits(self, digits: int) -> int:
        return self._whole(digits, "the number of digits", limits.DIGITS, "digits")

    def _whole(self, number: object, what: str, most: int, option: str) -> int:
        if isinstance(number, bool) or not isinstance(number, numbers.Integral) or not 1 <= int(number) <= most:
            raise InputError(
                f"{what} must be a whole number from 1 to the limit of {most:,}", place=self._place(option)
            )
        return int(number)

    def _constant_names(self, names: Iterable[str] | str | None) -> tuple[str, ...]:
        place = self._place("symbolic")
        found = tuple(dict.fromkeys(checked_name(name, place) for name in _names(names)))
        self.question.source.require_constants(found, place)
        return found

    def _arithmetic(self, name: str) -> str:
        if str(name).lower() not in ARITHMETICS:
            raise InputError(
                f"unknown arithmetic `{name}`", f"Choose {' or '.join(ARITHMETICS)}", self._place("arithmetic")
            )
        return name.lower()


def _names(given: object) -> list[str]:
    """From a list, from one name or SymPy symbol, or from text with commas."""
    if given is None:
        return []
    items = given if isinstance(given, Iterable) and not isinstance(given, str) else str(given).split(",")
    return [str(item).strip() for item in items]


def _assigned(values: Entries | str | None, place: str) -> dict[str, str]:
    return assignments(values, place) if isinstance(values, str) else texts(values, place)


def _table(
    result: Bounds | None, stopped: str, sizes: tuple[sp.Expr, ...], wanted: tuple[str, ...], digits: int
) -> Bounds:
    result = result or empty_table(sizes, wanted, digits)
    rows = (
        replace(row, notes={q: stopped if note == PENDING else note for q, note in row.notes.items()})
        for row in result.rows
    )
    return replace(result, rows=tuple(rows))


def dimension(
    model: AnyModel,
    *,
    at: Entries | None = None,
    constants: Entries | None = None,
    local: bool = False,
    order: int | None = None,
    symbolic: Iterable[str] | str | None = None,
    time_limit: float | None = None,
) -> Dimension:
    """Derive Δ, its expansion, γ, d and the constant: at the w* given by `at`, or else averaged over the prior.

    `constants` overrides the model's own. With `local`, only a small neighbourhood of w* counts. `order` asks for
    the series of Δ up to that power of w − w*, and `symbolic` names constants that d is to be a formula in.

    >>> dimension("perceptron", constants={"N": 100}).d
    99
    """
    return Session(model, at, constants, time_limit).dimension(local, order, symbolic)


def bounds(
    model: AnyModel,
    m: Any,
    *,
    digits: int = 30,
    only: Iterable[str] | str | None = None,
    arithmetic: str = "arb",
    at: Entries | None = None,
    constants: Entries | None = None,
    time_limit: float | None = None,
    certify: bool = False,
    sample: bool = False,
    seed: int = 0,
    effort: float = 1,
    tempering: Any = None,
    q: Entries | None = None,
) -> Bounds:
    """Evaluate the bounds at one m or at a list of them, each to 10^-digits × max(1, |value|).

    `certify` asks for rigorous enclosures. `sample` samples even where quadrature would do; sampling starts from `seed`
    and does `effort` times its usual work. `tempering` is the λ of J_m(λ), and `q` gives each output a law Q for (6).

    >>> print(bounds("gaussian-mean", 10**12, at={"w": 0.3}, only="lower").rows[0].lower.supported(12))
    13.1673633774
    """
    policy = Policy(digits, arithmetic, certify=bool(certify), sample=bool(sample), seed=seed, effort=effort)
    return Session(model, at, constants, time_limit).bounds(m, only, policy, tempering, q)


def verify(
    model: AnyModel,
    *,
    claim_d: Any = None,
    arithmetic: str = "arb",
    at: Entries | None = None,
    constants: Entries | None = None,
    time_limit: float | None = None,
) -> Verification:
    """Measure how both bounds grow, and compare that with the derived d, or with `claim_d`.

    >>> verify("perceptron", claim_d="N").verdict
    'contradicted'
    """
    return Session(model, at, constants, time_limit).verify(claim_d, arithmetic)


def run(
    model: AnyModel,
    *,
    m: Any = None,
    digits: int | None = None,
    arithmetic: str = "arb",
    at: Entries | None = None,
    constants: Entries | None = None,
    time_limit: float | None = None,
) -> Run:
    """The main job: the derivation, a table of the bounds from m = 10 to 1e100, and the verdict."""
    return Session(model, at, constants, time_limit).run(m, digits, arithmetic)
