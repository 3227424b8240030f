"""The commands and their options."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from derive.cli.version import with_version
from derive.errors import InputError

if TYPE_CHECKING:
    from derive.api.commands import Session
    from derive.results import Bounds, Dimension, Run, Verification

DONE, CONTRADICTED, BAD_INPUT, SHORT, INTERRUPTED = 0, 1, 2, 3, 130

app = typer.Typer(
    help="Derive the dimension d of a statistical model, for which I_m ~ d ln m, and confirm it at high precision."
    "\n\nStart with:  derive run bernoulli",
    epilog="Exit status: 0 done, 1 contradicted, 2 bad input, 3 short of a full answer.",
    callback=with_version,
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

ModelName = Annotated[str, typer.Argument(metavar="MODEL", help="A model file, or a name from `derive models`.")]
At = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=VALUE,...", help="The true parameter w*, as in w=[1,0,0]. Without it, the prior average."
    ),
]
Set = Annotated[list[str] | None, typer.Option("--set", metavar="NAME=VALUE,...", help="Other values for constants.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
TimeLimit = Annotated[
    float | None,
    typer.Option(metavar="SECONDS", help="Stop then, and print what there is. By default a derivation has 60 s."),
]
Arithmetic = Annotated[str, typer.Option(metavar="arb|mpmath", help="Arb is faster; mpmath is a cross-check.")]
Output = Annotated[str | None, typer.Option("-o", "--output", metavar="DIR", help="Write LaTeX into this folder.")]
Pdf = Annotated[bool, typer.Option("--pdf", help="Compile the LaTeX too, with pdflatex.")]
_M_HELP = "Numbers of examples, as in 10,1e6,1e100."
_ONLY_HELP = (
    "The quantities: lower, annealed, upper, slope (these four by default), upper_hellinger (with hellinger_factor "
    "and hellinger_remainder), upper_ratio, upper_q, "
    "information, gain, gibbs, gibbs_bound, gibbs_replica, miss, tempered, free_annealed, free_high_temperature, "
    "log_volume, volume_exponent."
)


@app.command()
def run(
    model: ModelName,
    at: At = None,
    constants: Set = None,
    m: Annotated[str | None, typer.Option("--m", metavar="M,...", help=_M_HELP)] = None,
    digits: Annotated[
        int | None, typer.Option(help="Digits in the table. By default, as many as come quickly.")
    ] = None,
    arithmetic: Arithmetic = "arb",
    output: Output = None,
    pdf: Pdf = False,
    time_limit: TimeLimit = None,
    as_json: Json = False,
) -> None:
    """The main job: derivation, bounds and verdict. With -o, the LaTeX, figures and JSON too."""
    if output is not None or pdf:
        options = {"m": m, "digits": digits, "arithmetic": arithmetic, "time_limit": time_limit}
        _write([model], output, pdf, as_json, in_full=True, at=at, constants=constants, **options)
    _perform(model, at, constants, time_limit, as_json, lambda s: s.run(m, digits, arithmetic), digits is not None)


@app.command()
def latex(
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help="Several give a comparison table too.")],
    output: Annotated[str, typer.Option("-o", "--output", metavar="DIR", help="The folder to write into.")],
    pdf: Pdf = False,
    at: At = None,
    constants: Set = None,
    name: Annotated[
        list[str] | None, typer.Option(metavar="NAME=LATEX", help=r"A symbol's LaTeX, as in 't=\vartheta'.")
    ] = None,
    prefix: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Starts the labels and macros. By default, the file's name.")
    ] = None,
    width: Annotated[float, typer.Option(metavar="POINTS", help="Of your line. Two columns have 229.")] = 345,
    figures: Annotated[bool, typer.Option(help="Compute and draw the figures.")] = True,
    m: Annotated[str | None, typer.Option("--m", metavar="M,...", help=_M_HELP)] = None,
    digits: Annotated[int | None, typer.Option(help="Digits in the table.")] = None,
    time_limit: TimeLimit = None,
    as_json: Json = False,
) -> None:
    """Write a model up for a paper: a fragment to \\input, a whole document, and figures."""
    options = {"m": m, "digits": digits, "time_limit": time_limit, "prefix": prefix, "figures": figures}
    _write(models, output, pdf, as_json, in_full=False, at=at, constants=constants, names=name, width=width, **options)


@app.command()
def dimension(
    model: ModelName,
    at: At = None,
    constants: Set = None,
    local: Annotated[bool, typer.Option("--local", help="Count only a small neighbourhood of w*.")] = False,
    order: Annotated[int | None, typer.Option(metavar="N", help="Expand the distance to this power of w - w*.")] = None,
    symbolic: Annotated[
        str | None, typer.Option(metavar="NAME,...", help="Give d as a formula in these constants too, as in N,h.")
    ] = None,
    time_limit: TimeLimit = None,
    as_json: Json = False,
) -> None:
    """Derive the Hellinger distance, its expansion, and d."""
    _perform(model, at, constants, time_limit, as_json, lambda s: s.dimension(local, order, symbolic))


@app.command()
def bounds(
    model: ModelName,
    m: Annotated[str, typer.Option("--m", metavar="M,...", help=_M_HELP)],
    digits: Annotated[int, typer.Option(help="Digits in each value.")] = 30,
    only: Annotated[str | None, typer.Option(metavar="NAME,...", help=_ONLY_HELP)] = None,
    at: At = None,
    constants: Set = None,
    tempering: Annotated[
        str | None, typer.Option("--lambda", metavar="LAMBDA", help="Also give J_m of (8) at this lambda.")
    ] = None,
    q: Annotated[
        list[str] | None, typer.Option("--q", metavar="NAME=LAW,...", help="Also give (6) with this Q for each output.")
    ] = None,
    certify: Annotated[bool, typer.Option("--certify", help="Give rigorous enclosures, or say why not.")] = False,
    sample: Annotated[bool, typer.Option("--sample", help="Sample, even where quadrature would do.")] = False,
    seed: Annotated[int, typer.Option(help="The seed for sampling.")] = 0,
    effort: Annotated[float, typer.Option(help="Sample this many times as much as usual.")] = 1,
    arithmetic: Arithmetic = "arb",
    time_limit: TimeLimit = None,
    as_json: Json = False,
) -> None:
    """Evaluate the bounds on I_m, and I_m itself, at high precision."""

    def command(session: "Session") -> "Bounds":
        from numeric.precision import Policy

        policy = Policy(digits, arithmetic, certify=certify, sample=sample, seed=seed, effort=effort)
        return session.bounds(m, only, policy, tempering, ",".join(q or ()))

    _perform(model, at, constants, time_limit, as_json, command)


@app.command()
def verify(
    model: ModelName,
    claim_d: Annotated[str | None, typer.Option(metavar="D", help="Test your own d, as in 3/2 or N-1.")] = None,
    at: At = None,
    constants: Set = None,
    arithmetic: Arithmetic = "arb",
    time_limit: TimeLimit = None,
    as_json: Json = False,
) -> None:
    """Measure how the bounds grow, and compare that with d."""
    _perform(model, at, constants, time_limit, as_json, lambda s: s.verify(claim_d, arithmetic))


@app.command()
def check(
    file: Annotated[str | None, typer.Argument(metavar="[FILE]", help="A derivation: plain text, or .tex.")] = None,
    claim: Annotated[str | None, typer.Option(metavar="TEXT", help="One claim, in place of a file.")] = None,
    assume: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="A condition, such as x > 0, or a `let` or `model` line.")
    ] = None,
    latex: Annotated[bool, typer.Option("--latex", help="Read the claim or the file as LaTeX.")] = False,
    time_limit: Annotated[float | None, typer.Option(metavar="SECONDS", help="For each step. 60 by default.")] = None,
    integrals: Annotated[
        float, typer.Option(metavar="SECONDS", help="To test a model's Δ, F or I_m by integrals.")
    ] = 10,
    output: Output = None,
    pdf: Pdf = False,
    as_json: Json = False,
) -> None:
    """Check a derivation step by step."""
    with _refusals(as_json):
        from derive import worker

        worker.warm_up("derive.api.checking")
        from derive.api.checking import Checking
        from derive.report import review
        from derive.results import Review

        checking, steps = Checking(file, claim, assume or (), latex, time_limit, True, integrals), []
        write = None
        if output is not None or pdf:
            from derive.cli.writing import review_writer

            write = review_writer(output, pdf, file, as_json)
        for step in checking.judgements():
            steps.append(step)
            if not as_json:
                print(review.message(step, checking.source), flush=True)
        result = Review(tuple(steps), checking.source)
        print(json.dumps(review.as_json(result), indent=2) if as_json else review.summary(result))
        if write:
            write(result)
    refuted = any(step.verdict == "refuted" for step in steps)
    raise typer.Exit(CONTRADICTED if refuted else DONE if result.holds else SHORT)


@app.command()
def paper(
    keys: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY]...", help="Only these claims or equations, with all evidence.")
    ] = None,
    time_limit: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Stop then, and print what there is.")
    ] = None,
    output: Output = None,
    pdf: Pdf = False,
    as_json: Json = False,
) -> None:
    """Recompute every claim of Opper and Haussler (1995)."""
    with _refusals(as_json):
        from derive import worker

        worker.warm_up("derive.api.paper")
        from derive.cli.paper import printed_audit

        write = None
        if output is not None or pdf:
            from derive.cli.writing import audit_writer

            write = audit_writer(output, pdf, bool(keys), as_json)
        claims = printed_audit(keys or (), time_limit, as_json)
        if write:
            write(claims)
    contradicted = any(claim.verdict == "contradicted" for claim in claims)
    raise typer.Exit(CONTRADICTED if contradicted else DONE if all(claim.complete for claim in claims) else SHORT)


Jobs = Annotated[int | None, typer.Option(metavar="N", help="Run this many jobs at once. By default, one a core.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
JobLimit = Annotated[float | None, typer.Option(metavar="SECONDS", help="For each job, in place of the plan's limit.")]
Retry = Annotated[bool, typer.Option("--retry", help="Repeat the jobs that failed, timed out or fell short.")]


@app.command()
def sweep(
    plan: Annotated[str, typer.Argument(metavar="PLAN", help="A plan in TOML: models, constants, w*, m and digits.")],
    folder: Annotated[str, typer.Option("-o", "--output", metavar="DIR", help="The folder for the results.")],
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    retry: Retry = False,
    time_limit: JobLimit = None,
    as_json: Json = False,
) -> None:
    """Evaluate the bounds over a whole plan. The same command resumes it."""
    _long_run(plan, folder, jobs, scheduler, retry, time_limit, as_json)


@app.command()
def recheck(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="A folder that `derive sweep` wrote.")],
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    retry: Retry = False,
    time_limit: JobLimit = None,
    as_json: Json = False,
) -> None:
    """Recompute a sweep's results with the other arithmetic, and compare."""
    _long_run(None, folder, jobs, scheduler, retry, time_limit, as_json)


def _long_run(
    plan: str | None,
    folder: str,
    jobs: int | None,
    scheduler: str | None,
    retry: bool,
    limit: float | None,
    as_json: bool,
) -> None:
    with _refusals(as_json):
        from derive import worker

        worker.warm_up("derive.api.sweeping")
        from derive.api.sweeping import Means
        from derive.cli.sweeps import printed_run

        report = printed_run(plan, folder, Means(jobs, scheduler, retry, limit), as_json)
    raise typer.Exit(
        INTERRUPTED if report.interrupted else CONTRADICTED if report.disagrees else DONE if report.complete else SHORT
    )


@app.command()
def models(
    name: Annotated[str | None, typer.Argument(help="Print this model's file, to start your own from.")] = None,
    time_limit: TimeLimit = None,
    as_json: Json = False,
) -> None:
    """List the models that come with derive."""
    from derive.language.meaning import likely
    from derive.model.files import catalogue, from_text

    texts = catalogue()
    sources = {key: from_text(text, key) for key, text in texts.items()}
    entries = {key: {"name": key, "title": s.name, "description": s.description} for key, s in sources.items()}
    with _refusals(as_json):
        if name is None:
            width = max(map(len, entries))
            listing = "\n".join(f"{key:{width}}  {entry['title']}" for key, entry in entries.items())
            print(json.dumps({"models": list(entries.values())}, indent=2) if as_json else listing)
        elif (key := name.lower()) in texts:
            print(json.dumps(entries[key] | {"text": texts[key]}, indent=2) if as_json else texts[key].rstrip())
        else:
            raise InputError(
                f"there is no model `{name}` in the catalogue", likely(name, texts) or "`derive models` lists them"
            )


@contextmanager
def _refusals(as_json: bool) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        from derive.report.wording import harmless

        print(f"error: {harmless(str(error))}", file=sys.stderr)
        if as_json:
            print(json.dumps({"error": {"place": error.place, "cause": error.cause, "hint": error.hint}}, indent=2))
        raise typer.Exit(BAD_INPUT) from None
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None


def _perform(
    model: str,
    at: list[str] | None,
    constants: list[str] | None,
    time_limit: float | None,
    as_json: bool,
    command: Callable[["Session"], "Dimension | Bounds | Verification | Run"],
    needs_digits: bool = True,
) -> None:
    with _refusals(as_json):
        from derive import worker

        worker.warm_up("derive.api.jobs")
        from derive.api.commands import Session
        from derive.report import data
        from derive.results import Run

        with _spinner():
            session = Session(model, ",".join(at or ()), ",".join(constants or ()), time_limit, flags=True)
            result = command(session)
        parts = (result.dimension, result.bounds, result.verify) if isinstance(result, Run) else (result,)
        if as_json:
            print(json.dumps(data.as_json(result), indent=2))
        else:
            from derive.report import terminal

            terminal.page(session.reading, *parts)
    statuses = [_status(part, needs_digits) for part in parts]
    raise typer.Exit(CONTRADICTED if CONTRADICTED in statuses else max(statuses))


def _write(models: list[str], output: str | None, pdf: bool, as_json: bool, in_full: bool, **given: Any) -> NoReturn:
    with _refusals(as_json):
        from derive import worker

        worker.warm_up("derive.api.jobs")
        from derive.cli.writing import folder_of, options_of, written

        options = options_of(**given)
        runs = written(models, folder_of(output, pdf), options, as_json, in_full, _spinner())
    parts = (part for run in runs for part in (run.dimension, run.bounds, run.verify))
    statuses = [_status(part, options.digits is not None) for part in parts]
    raise typer.Exit(CONTRADICTED if CONTRADICTED in statuses else max(statuses))


def _spinner() -> AbstractContextManager[object]:
    if not sys.stderr.isatty():
        return nullcontext()
    from rich.console import Console

    return Console(stderr=True).status("working")


def _status(result: "Dimension | Bounds | Verification", needs_digits: bool) -> int:
    from derive.results import Bounds, Dimension

    if isinstance(result, Dimension):
        return DONE if result.status == "proved" and not result.reason else SHORT
    if isinstance(result, Bounds):
        return DONE if result.complete and (result.accurate or not needs_digits) else SHORT
    return {"confirmed": DONE, "contradicted": CONTRADICTED}.get(result.verdict, SHORT)
