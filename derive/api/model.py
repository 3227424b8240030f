"""The public `Model`: a model's text, checked."""

import numbers
from collections.abc import Mapping
from decimal import Decimal
from os import PathLike
from pathlib import Path
from typing import Any

import sympy as sp

import derive.report.notebook  # noqa: F401  (makes a model display in Jupyter)
from derive import worker
from derive.api import jobs
from derive.distance.subject import Question
from derive.errors import InputError
from derive.language.printing import formula
from derive.model import files
from derive.model.entries import LAW_NAMES
from derive.model.source import Line, Source, checked_name
from derive.results import Reading, typeset

Entries = Mapping[Any, Any]
"""Names, as strings or SymPy symbols, with formulas: strings, numbers, lists or SymPy objects."""

_SECONDS_TO_READ = 60.0


class Model:
    """A prior, and either outputs with their inputs or a distance. The tables are those of a model file.

    Raises `InputError` if it is not a model.

    >>> Model(prior={"theta": "Uniform(1, 2)"}, output={"y": "Uniform(0, theta)"})
    <Model: theta ~ Uniform(1, 2); y ~ Uniform(0, theta)>
    """

    def __init__(
        self,
        *,
        prior: Entries,
        output: Entries | None = None,
        inputs: Entries | None = None,
        distance: Entries | str | sp.Expr | None = None,
        constants: Entries | None = None,
        name: str = "",
        description: str = "",
    ) -> None:
        potential = distance if distance is None or isinstance(distance, Mapping) else {"delta": distance}
        tables = {"constants": constants, "prior": prior, "inputs": inputs, "output": output, "distance": potential}
        lines = [
            Line(table, key, text, f"{table}[{key!r}]")
            for table, entries in tables.items()
            for key, text in texts(entries, table).items()
        ]
        self._adopt(Source(tuple(lines), "Model", str(name), str(description)))

    def _adopt(self, source: Source) -> None:
        outcome = worker.call(jobs.read, Question(source), seconds=_SECONDS_TO_READ)
        if outcome.latest is None:
            raise InputError(f"the model could not be read: {outcome.fault or 'it takes too long'}", place=source.place)
        self._source, self._reading = source, outcome.latest

    @property
    def name(self) -> str:
        return self._source.name

    @property
    def description(self) -> str:
        return self._source.description

    def __repr__(self) -> str:
        return f"<Model: {'; '.join(' '.join(line[1:4]) for line in self._reading.lines)}>"

    def _repr_markdown_(self) -> str | None:
        reading: Reading = self._reading
        return typeset(reading)


def load(path_or_name: str | PathLike[str]) -> Model:
    """The model in a file, or the one of that name in the catalogue."""
    model = Model.__new__(Model)
    model._adopt(source_of(path_or_name))
    return model


def source_of(model: Model | str | PathLike[str]) -> Source:
    if isinstance(model, Model):
        return model._source
    if not isinstance(model, str | PathLike):
        raise InputError(f"expected a Model, a path or a name from the catalogue, not {type(model).__name__}")
    return files.read(model if isinstance(model, str) else Path(model))


def texts(entries: Entries | None, place: str) -> dict[str, str]:
    if entries is not None and not isinstance(entries, Mapping):
        raise InputError("expected a dict of names and formulas", 'Write {"w": "Normal(0, 1)"}', place)
    return {checked_name(str(name), place): text_of(value, place) for name, value in (entries or {}).items()}


def text_of(value: Any, place: str) -> str:
    """In the model language, so that all goes through one reader. A float means the decimal that it prints as."""
    if isinstance(value, str):
        return value
    if isinstance(value, sp.Basic) and not value.is_Matrix:
        return formula(_with_named_laws(value, place))
    if isinstance(value, numbers.Rational) and not isinstance(value, bool):
        return f"{Decimal(int(value.numerator))}/{Decimal(int(value.denominator))}".removesuffix("/1")
    if isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool):
        return str(value)
    if hasattr(value, "tolist"):
        is_column = getattr(value, "is_Matrix", False) and value.cols == 1
        return text_of(list(value) if is_column else value.tolist(), place)
    if isinstance(value, list | tuple | range):
        return f"[{', '.join(text_of(item, place) for item in value)}]"
    raise InputError(
        f"a {type(value).__name__} cannot stand in a model", "Give a string, a number or a SymPy object", place
    )


def _with_named_laws(value: sp.Basic, place: str) -> sp.Basic:
    """With each random variable of `sympy.stats` written as a call of its law."""
    calls = {}
    for node in sp.preorder_traversal(value):
        if type(node).__name__ == "RandomSymbol":
            law = node.pspace.distribution
            title, args = type(law).__name__.removesuffix("Distribution"), law.args
            if title == "ContinuousDistributionHandmade" or title.lower() not in LAW_NAMES:
                raise InputError(
                    f"the law {title} is not in the model language", "Write it as Density(...) or Mass(...)", place
                )
            if title in ("Bernoulli", "Binomial"):
                *args, success, failure = args
                if (success, failure) != (1, 0):
                    raise InputError(f"{title} must count successes as 1 and failures as 0", place=place)
            calls[node] = sp.Function(title)(*args)
    return value.xreplace(calls)
