"""`latex`: the main job on one or more models, written up with its figures."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import sympy as sp

from derive.api import curves, jobs
from derive.api.commands import AnyModel, Session, _assigned, _table
from derive.api.folder import Folder
from derive.api.model import Entries, Model, source_of
from derive.checker.vocabulary import in_names, renamed
from derive.errors import InputError, Undecided
from derive.language.latex import name_latex
from derive.model.source import checked_name
from derive.report import data
from derive.report.document import files, laws, sections, tables
from derive.report.document.notation import Notation, checked_prefix, macro_stem, notation_of, slug
from derive.report.document.paper import LINE_WIDTH, Paper
from derive.report.document.text import text
from derive.report.figures import drawing, plots
from derive.results import Bounds, Dimension
from numeric.precision import Policy

_SECONDS_FOR_A_FIGURE = 30.0
_COMPARISON = "comparison"
_SPELT = {"θ": "theta"}
_NARROWEST, _WIDEST = 200, 2000
# Each list starts with values that lie far apart, so that one that is cut short still makes a figure.
_SIZES = (10**6, 1000, 1, 10, 100, 10**4, 10**5, 3, 30, 300)
_POSTERIOR_SIZES = (10, 100, 1, 1000, 3, 30, 300, 10**4, 10**6, 10**5)
_VOLUME_SIZES = (10**8, 10, 10**4, 100, 10**6, 1000, 10**5, 10**7)


@dataclass(frozen=True)
class Options:
    """`names` gives symbols their LaTeX, and `flags` makes errors name options as the command line does."""

    at: Entries | str | None = None
    constants: Entries | str | None = None
    m: Any = None
    digits: int | None = None
    arithmetic: str = "arb"
    time_limit: float | None = None
    names: Mapping[str, str] = field(default_factory=dict)
    prefix: str | None = None
    figures: bool = True
    flags: bool = False
    width: float = LINE_WIDTH


class _Writer(Session):
    """The time limit is for each model, and the figures get what the main job leaves of it."""

    def paper(self, stem: str, prefix: str, options: Options) -> Paper:
        run = self.run(options.m, options.digits, options.arithmetic)
        has_angle = any(re.search(r"\bangles?\b", step.reason) or "θ" in step.template for step in run.dimension.steps)
        restated = self._without_theta(run.dimension) if has_angle else None
        if restated:
            options = replace(options, names={_SPELT.get(k, k): v for k, v in options.names.items()})
        truth = self._call(curves.coordinates, self.question, seconds=_SECONDS_FOR_A_FIGURE)[0] or {}
        has_c = run.dimension.constant_value or any(step.template.startswith("c(w*)") for step in run.dimension.steps)
        taken = [*"c" * bool(has_c), *"b" * bool(run.dimension.information_constant_value), *[r"\theta"] * has_angle]
        notation = _notation(self, options, taken)
        made, missing = [], []
        for name, plot in self._plots(run.dimension, notation, options.arithmetic.lower()) if options.figures else ():
            try:
                made.append(plot())
            except Undecided as why:
                missing.append(f"No figure `{name}`: {why}.")
        source, at = self.question.source, self.question.at
        return Paper(
            run, source, notation, stem, prefix, at, truth, tuple(made), tuple(missing), options.width, restated
        )

    def _without_theta(self, derived: Dimension) -> Dimension | None:
        """The derivation again, with the model's θ spelt out, since its formulas would confuse that with an angle."""
        asked, names = self.question, _declared(self)
        if "θ" not in names or "theta" in names:
            return None
        at = tuple((in_names(name, _SPELT), in_names(value, _SPELT)) for name, value in asked.at)
        self.question = replace(asked, source=renamed(asked.source, _SPELT), at=at)
        if len((again := self.dimension()).steps) == len(derived.steps):
            return again
        self.question = asked
        return None

    def _plots(
        self, result: Dimension, notation: Notation, arithmetic: str
    ) -> Iterator[tuple[str, Callable[[], plots.Plot]]]:
        rough = Policy(4, arithmetic, owed=False)

        def table(
            job: Callable[..., Iterator[Bounds]], sizes: Iterable[int], wanted: tuple[str, ...], *more: object
        ) -> Bounds:
            exact = tuple(map(sp.Integer, sizes))
            found = self._call(job, self.question, exact, wanted, *more, seconds=_SECONDS_FOR_A_FIGURE)
            return _table(*found, exact, wanted, rough.digits)

        def roughly(sizes: Iterable[int], *wanted: str, effort: float = 1 / 16) -> Bounds:
            return table(jobs.bounds, sizes, wanted, replace(rough, effort=effort), False)

        def drawable(name: str) -> str:
            return next((each for each in (notation.name(name), name_latex(name)) if drawing.can_draw(each)), "w")

        def distance() -> plots.Plot:
            rays, stopped = self._call(curves.rays, self.question, seconds=_SECONDS_FOR_A_FIGURE)
            if not isinstance(rays, plots.Rays):
                raise Undecided(rays or stopped)
            return plots.distance(rays, result, drawable)

        def gibbs() -> plots.Plot:
            """The paper's own bound is left out where it would take a third simulation."""
            errors = roughly(_POSTERIOR_SIZES[:-2], "gibbs", "gibbs_replica", effort=1 / 4)
            found = [row for row in errors.rows if row.gibbs]
            sampled = any(row.gibbs and row.gibbs.kind == "sampled" for row in found)
            wanted = ("gibbs_bound",) if sampled else ("gibbs_bound", "gain")
            limits = roughly((row.m for row in found), *wanted).rows if found else ()
            return plots.gibbs(replace(errors, rows=errors.rows + limits))

        potential = self.question.source.table("distance")
        averaged = not self.question.at and (not potential or "_star" in potential[0].text)
        ladder = table(jobs.run_table, _SIZES, ("lower", "upper", "slope"), arithmetic)
        yield "bounds", lambda: plots.bounds(ladder, roughly(_POSTERIOR_SIZES, "information"))
        yield "slope", lambda: plots.slope(ladder, result)
        yield "distance", distance
        yield "volume", lambda: plots.volume(roughly(_VOLUME_SIZES, "log_volume"), result, averaged)
        yield "gibbs", gibbs


def _declared(session: Session) -> list[str]:
    return [line.name for line in session.question.source.lines if line.table != "distance"]


def _notation(session: Session, options: Options, taken: Iterable[str]) -> Notation:
    return notation_of(_declared(session), options.names, taken, "--name" if options.flags else "names")


def _stems(models: Sequence[AnyModel]) -> list[str]:
    """Distinct even where file names ignore case, and as the starts of macros."""
    stems, used = list[str](), {_COMPARISON}
    for model in models:
        stem = first = slug(model.name if isinstance(model, Model) else Path(model).stem, "model")
        copies = 1
        while macro_stem(stem).lower() in used:
            stem = f"{first}-{(copies := copies + 1)}"
        used.add(macro_stem(stem).lower())
        stems.append(stem)
    return stems


def _shares(given: Mapping[str, str], known: Sequence[Iterable[str]]) -> list[dict[str, str]]:
    """Each model gets the entries whose names it has. One that no model has goes to all, to be refused."""
    owns = [set(names) for names in known]
    return [{k: v for k, v in given.items() if k in own or not any(k in other for other in owns)} for own in owns]


def papers(models: Sequence[AnyModel], folder: Folder, options: Options) -> Iterator[Paper]:
    """Each model's files are written as soon as it is done. All the input is read before the first is begun."""
    if not models:
        raise InputError("give at least one model")
    dashes = "--" * options.flags
    if not (isinstance(options.width, int | float) and _NARROWEST <= options.width <= _WIDEST):
        hint = "It is in points: a column of a two-column article has 229"
        raise InputError(f"the line's width must be between {_NARROWEST} and {_WIDEST}", hint, f"{dashes}width")
    sources, stems = [source_of(model) for model in models], _stems(models)
    prefix = options.prefix is not None and checked_prefix(options.prefix, f"{dashes}prefix")
    place = "--name" if options.flags else "names"
    names = {checked_name(str(name), place): str(written) for name, written in options.names.items()}
    given = (
        _assigned(options.at, f"{dashes}at"),
        _assigned(options.constants, "--set" if dashes else "constants"),
        names,
    )
    tables_of = (("prior",), ("constants",), ("constants", "prior", "inputs", "output"))
    shares = (
        _shares(entries, [[line.name for line in source.lines if line.table in kinds] for source in sources])
        for entries, kinds in zip(given, tables_of, strict=True)
    )
    each = [replace(options, at=at, constants=fixed, names=own) for at, fixed, own in zip(*shares, strict=True)]
    for model, stem, own in zip(models, stems, each, strict=True):
        _notation(Session(model, own.at, own.constants, own.time_limit, own.flags), own, ())
        folder.reserve(stem, f"{stem}-macros.tex", f"{stem}-model.toml")
    if len(models) > 1:
        folder.reserve(_COMPARISON)
    done = []
    for model, stem, own in zip(models, stems, each, strict=True):
        label = stem if not prefix else prefix if len(models) == 1 else f"{prefix}:{stem}"
        done.append(_Writer(model, own.at, own.constants, own.time_limit, own.flags).paper(stem, label, own))
        _publish(done[-1], folder)
        yield done[-1]
    if len(done) > 1:
        folder.publish(_COMPARISON, "Models compared", tables.comparison(done, f"{prefix or _COMPARISON}:table"))


def _publish(paper: Paper, folder: Folder) -> None:
    stem = paper.stem
    folder.write(paper.model_file, f"# {files.MARK}\n{laws.model_file(paper.source)}\n")
    folder.write(f"{stem}.json", json.dumps(data.as_json(paper.run), indent=2) + "\n")
    folder.write(f"{stem}-macros.tex", f"% {files.MARK}\n{sections.macros(paper)}\n")
    for plot in paper.plots:
        for kind, content in drawing.drawn(plot).items():
            folder.write(f"{stem}-{plot.name}.{kind}", content)
    figures = [f"{stem}-{plot.name}.pdf" for plot in paper.plots]
    folder.publish(stem, text(paper.title), sections.body(paper), sections.definitions(paper), figures)


def latex(
    *models: AnyModel,
    output: str | PathLike[str],
    pdf: bool = False,
    figures: bool = True,
    names: Mapping[str, str] | None = None,
    prefix: str | None = None,
    m: Any = None,
    digits: int | None = None,
    at: Entries | None = None,
    constants: Entries | None = None,
    time_limit: float | None = None,
    width: float = LINE_WIDTH,
) -> tuple[Path, ...]:
    """Run each model, and write its LaTeX, figures and JSON into the folder `output`. Gives the files.

    `names` gives symbols their LaTeX, as in {"t": r"\\vartheta"}, and `prefix` starts the labels and macros. Several
    models give a comparison table too. `pdf` compiles each document. `width` is that of your line, in points.
    """
    if names is not None and not isinstance(names, Mapping):
        raise InputError("expected a dict of names and their LaTeX", place="names")
    folder = Folder(output, pdf, flags=False)
    options = Options(at, constants, m, digits, "arb", time_limit, names or {}, prefix, figures, width=width)
    for _ in papers(models, folder, options):
        pass
    return tuple(folder.written)
