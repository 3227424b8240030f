"""Plan files: TOML in, and out the grids that it asks for, with their options still to be checked."""

import math
import os
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import sympy as sp
from mpmath.libmp import numeral

from derive.errors import InputError
from derive.language import limits
from derive.language.meaning import likely
from derive.language.numbers import exact
from derive.model import files
from derive.model.source import Source, checked_name
from derive.runs.records import VERSION, Case, Pairs, require_known

MOST_JOBS = 10**5
_KEYS = (
    *("models", "constants", "at", "m", "digits", "seed"),
    *("only", "arithmetic", "certify", "sample", "effort", "lambda", "q", "time_limit"),
)
_MEANT = {"model": "models", "set": "constants", "quantities": "only", "tempering": "lambda", "timeout": "time_limit"}
_NUMBER = re.compile(r"\+?(-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)(?:/([1-9]\d{0,99}))?", re.ASCII)


@dataclass(frozen=True)
class Wish:
    """One grid. `place` starts the name of each of its keys in an error."""

    place: str
    sources: tuple[Source, ...]
    cases: tuple[Case, ...]
    m: tuple[str, ...]
    digits: tuple[int, ...]
    seeds: tuple[int, ...]
    only: tuple[str, ...] | None
    arithmetic: str
    certify: bool
    sample: bool
    effort: float
    tempering: str | None
    q: Pairs
    time_limit: float | None


def read(path: Path) -> tuple[str, list[Wish]]:
    """The plan's text, and its grids."""
    place = str(path)
    try:
        with path.open("rb") as file:
            data = file.read(limits.FILE_BYTES + 1)
    except OSError as failure:
        raise InputError(f"the plan cannot be read: {failure.strerror}", place=place[:200]) from None
    if len(data) > limits.FILE_BYTES:
        raise InputError(f"the plan is too large: the limit is {limits.FILE_BYTES // 10**6} MB", place=place)
    text = files.decoded(data, place)
    try:
        document = tomllib.loads(text, parse_float=lambda number: number.replace("_", ""))
    except (ValueError, RecursionError) as failure:
        hint = 'Formulas and names need quotes, as in "1/2"'
        raise InputError(f"this is not valid TOML: {str(failure)[:200]}", hint, place) from None
    if "prior" in document:
        raise InputError("this is a model, not a plan", f'Name it in a plan, as in models = ["{path.name}"]', place)
    version = document.pop("version", None)
    if type(version) is not int or version < 1:
        raise InputError("a plan must give the version of its format", f"Start it with version = {VERSION}", place)
    require_known(version, place)
    grids = document.pop("grid", None)
    _require_keys(document, place)
    if grids is None:
        return text, [_Reader(document, path.parent, f"{place}: ").wish()]
    if not (grids and isinstance(grids, list) and all(isinstance(grid, dict) for grid in grids)):
        raise InputError("`grid` must be a list of tables", "Head each with [[grid]]", place)
    wishes, total = [], 0
    for number, grid in enumerate(grids, 1):
        _require_keys(grid, f"{place}: grid {number}")
        wishes.append(wish := _Reader(document | grid, path.parent, f"{place}: grid {number}: ").wish())
        total += math.prod(map(len, (wish.cases, wish.m, wish.digits, wish.seeds)))
        _require_few(total, place)
    return text, wishes


def _require_keys(table: dict[str, Any], place: str) -> None:
    for key in table:
        if key not in _KEYS:
            hint = likely(_MEANT.get(key, key), (*_KEYS, "grid")) or f"The keys are {', '.join(_KEYS)}"
            raise InputError(f"unknown key `{key[:40]}`", hint, place)


def _require_few(count: int, place: str) -> None:
    if count > MOST_JOBS:
        raise InputError(f"the plan has more than the limit of {MOST_JOBS:,} jobs", "Split it", place)


def exact_text(number: sp.Rational) -> str:
    """One spelling for each number, however it was typed. Keys depend on it, so it must never change."""
    figures = str(numeral(int(number.p), 10))
    head = figures.rstrip("0")
    if number.q != 1:
        return f"{figures}/{numeral(int(number.q), 10)}"
    return f"{head}e{len(figures) - len(head)}" if len(figures) - len(head) > 3 else figures


class _Reader:
    def __init__(self, table: dict[str, Any], folder: Path, place: str) -> None:
        self.table, self.folder, self.place = table, folder, place

    def wish(self) -> Wish:
        for key, example in (("models", '["bernoulli", "my-model.toml"]'), ("m", "[10, 1e6, 1e100]")):
            if key not in self.table:
                raise InputError(f"`{key}` is missing", f"Write {key} = {example} above any table", self.place[:-2])
        sources = {label: self._source(label) for label in self._words("models")}
        constants, points = self._choices("constants"), self._choices("at")
        m = [self._formula(value, "m") for value in self._axis(self.table["m"], "m")]
        digits, seeds = self._wholes("digits", 30), self._wholes("seed", 0)
        _require_few(math.prod(map(len, (sources, constants, points, m, digits, seeds))), self.place[:-2])
        if not isinstance(q := self.table.get("q", {}), dict):
            raise self._error("q", "it must give a law for each output", 'Write q = { y = "Normal(w, 2)" }')
        return Wish(
            self.place,
            tuple(sources.values()),
            tuple(self._case(*model, *choice) for model in sources.items() for choice in product(constants, points)),
            tuple(m),
            digits,
            seeds,
            self._words("only") if "only" in self.table else None,
            self._formula(self.table.get("arithmetic", "arb"), "arithmetic"),
            self._flag("certify"),
            self._flag("sample"),
            self._positive("effort") or 1.0,
            self._formula(self.table["lambda"], "lambda") if "lambda" in self.table else None,
            self._pairs(q, "q"),
            self._positive("time_limit"),
        )

    def _error(self, key: str, cause: str, hint: str = "") -> InputError:
        return InputError(cause, hint, self.place + key)

    def _source(self, label: str) -> Source:
        """A file beside the plan, or else a name from the catalogue. The current folder plays no part."""
        path, catalogue = self.folder / label, files.catalogue()
        if label.lower() in catalogue and not path.is_file():
            return files.from_text(catalogue[label.lower()], label)
        try:
            return files.read(path)
        except InputError as error:
            hint = "" if os.path.exists(path) else likely(label, catalogue)
            raise InputError(error.cause, hint or error.hint, error.place) from None

    def _case(self, label: str, source: Source, constants: Pairs, at: Pairs) -> Case:
        parameters = [line.name for line in source.table("prior")]
        apart = "Models that differ need a [[grid]] each"
        try:
            source = source.with_constants(dict(constants), "")
        except InputError as error:
            raise self._error(f"constants: {label}", error.cause, f"{error.hint.rstrip('?')}. {apart}") from None
        at = tuple((name if name in parameters else name.removesuffix("_star"), text) for name, text in at)
        if at and sorted(name for name, _ in at) != sorted(parameters):
            cause = f"w* needs one value for each of {', '.join(parameters)}, and has {', '.join(dict(at))}"
            raise self._error(f"at: {label}", cause, apart)
        lines = tuple((line.table, line.name, line.text.strip()) for line in source.lines)
        at = tuple(sorted(at, key=lambda pair: parameters.index(pair[0])))
        return Case(label, source.name, lines, constants, at)

    def _choices(self, key: str) -> list[Pairs]:
        """A table gives every combination of its names' values, and a list of tables just those listed."""
        given = self.table.get(key, {})
        if isinstance(given, list) and given and all(isinstance(choice, dict) for choice in given):
            return list(dict.fromkeys(self._pairs(choice, key) for choice in given))
        if not isinstance(given, dict):
            raise self._error(key, "it must be a table, or a list of tables", f"Write {key} = {{ name = [1, 2] }}")
        if misplaced := [name for name in given if name in ("models", "digits", "only", "arithmetic", "time_limit")]:
            raise self._error(key, f"`{misplaced[0]}` has fallen into this table", f"Move it above [{key}]")
        axes = [self._axis(values, f"{key}.{name}") for name, values in given.items()]
        _require_few(math.prod(map(len, axes)), self.place + key)
        return list(dict.fromkeys(self._pairs(dict(zip(given, each, strict=True)), key) for each in product(*axes)))

    def _pairs(self, table: dict[str, Any], key: str) -> Pairs:
        place = self.place + key
        return tuple((checked_name(name, place), self._formula(v, f"{key}.{name}")) for name, v in table.items())

    def _axis(self, given: Any, key: str) -> list[Any]:
        items = given if isinstance(given, list) else [given]
        values: list[Any] = []
        for item in items:
            values += self._ladder(item, key) if isinstance(item, dict) else [item]
            _require_few(len(values), self.place + key)
        if not values:
            raise self._error(key, "the list is empty")
        return values

    def _ladder(self, table: dict[str, Any], key: str) -> Iterator[int | str]:
        if set(table) not in ({"from", "to", "step"}, {"from", "to", "times"}):
            hint = "Write { from = 10, to = 1e12, times = 10 } or { from = 1, to = 9, step = 2 }"
            raise self._error(key, "a range needs `from`, `to`, and either `step` or `times`", hint)
        numbers = {name: self._rational(value, f"{key}.{name}") for name, value in table.items()}
        value, step, times = numbers["from"], numbers.get("step", 0), numbers.get("times", 1)
        if times < 1 or value * times + step <= value or value > numbers["to"]:
            raise self._error(key, "the range must rise from `from` to `to`")
        for _ in range(limits.M_COUNT):
            yield int(value) if value.is_Integer and abs(value) < 10**4 else exact_text(value)
            value = value * times + step
            if value > numbers["to"]:
                return
            if max(abs(value.p), value.q).bit_length() > 4 * limits.M_DIGITS:
                raise self._error(key, "the numbers in the range grow too long to be kept exact")
        raise self._error(key, f"the range has more than the limit of {limits.M_COUNT:,} values")

    def _rational(self, value: Any, key: str) -> sp.Rational:
        if not (found := _NUMBER.fullmatch(self._formula(value, key))):
            raise self._error(key, "it must be a plain number", 'Write 10, 1e6, 0.5 or "1/3"')
        try:
            return exact(found[1]) / int(found[2] or 1)
        except InputError as error:
            raise error.at(self.place + key) from None

    def _wholes(self, key: str, default: int) -> tuple[int, ...]:
        numbers = [self._rational(value, key) for value in self._axis(self.table.get(key, default), key)]
        if not all(number.is_Integer and abs(number) < 2**63 for number in numbers):
            raise self._error(key, "it must be a whole number, or a list of them")
        return tuple(dict.fromkeys(map(int, numbers)))

    def _formula(self, value: Any, key: str, depth: int = 0) -> str:
        if depth > limits.NESTING:
            raise self._error(key, f"it is nested too deeply: the limit is {limits.NESTING} levels")
        if isinstance(value, list):
            return f"[{', '.join(self._formula(item, key, depth + 1) for item in value)}]"
        if isinstance(value, bool) or not isinstance(value, str | int):
            raise self._error(key, "a value must be a number, or a formula in quotes")
        return exact_text(sp.Integer(value)) if isinstance(value, int) and abs(value) > 1e20 else str(value).strip()

    def _words(self, key: str) -> tuple[str, ...]:
        given = self.table[key]
        words = [given] if isinstance(given, str) else given
        if not (isinstance(words, list) and words and all(isinstance(word, str) and word.strip() for word in words)):
            raise self._error(key, "it must be a list of names in quotes")
        return tuple(words)

    def _flag(self, key: str) -> bool:
        if not isinstance(value := self.table.get(key, False), bool):
            raise self._error(key, "it must be true or false")
        return value

    def _positive(self, key: str) -> float | None:
        if key not in self.table:
            return None
        if not 0 < (number := float(self._rational(self.table[key], key))) < math.inf:
            raise self._error(key, "it must be a positive number")
        return number
