"""The work of `derive latex`, and of the option -o of `run`, `check` and `paper`."""

import json
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from derive.api.folder import Folder
from derive.api.writing import Options, papers
from derive.errors import InputError
from derive.report import data, terminal
from derive.report.document import reviews
from derive.report.document.notation import slug
from derive.report.document.text import text
from derive.report.wording import harmless, headline
from derive.results import Review, Run
from derive.verification.paper.records import Claim


def folder_of(output: str | None, pdf: bool) -> Folder:
    if output is None:
        raise InputError("a PDF needs a folder to go into", "Add -o DIR", "--pdf")
    return Folder(output, pdf)


def options_of(
    at: list[str] | None, constants: list[str] | None, names: list[str] | None = None, **more: Any
) -> Options:
    """There is one name to an option, since LaTeX may hold commas."""
    for entry in names or ():
        if "=" not in entry:
            raise InputError(f"`{entry[:40]}` is not of the form NAME=LATEX", r"Write --name 't=\vartheta'", "--name")
    chosen = {name: latex for name, _, latex in (entry.partition("=") for entry in names or ())}
    return Options(",".join(at or ()), ",".join(constants or ()), names=chosen, flags=True, **more)


def written(
    models: Sequence[str],
    folder: Folder,
    options: Options,
    as_json: bool,
    in_full: bool,
    waiting: AbstractContextManager[object],
) -> list[Run]:
    """With `in_full`, the output is that of `derive run`."""
    with waiting:
        done = list(papers(models, folder, options))
    if as_json:
        runs = [data.as_json(paper.run) for paper in done]
        listing = {"files": list(map(str, folder.written))}
        print(json.dumps((runs[0] if in_full else {"models": runs}) | listing, indent=2))
    for paper in done:
        run = paper.run
        if in_full and not as_json:
            terminal.page(run.reading, run.dimension, run.bounds, run.verify)
        elif not as_json:
            print(harmless(f"{paper.title}: {headline(run.dimension)}; {run.verify.verdict}"))
        for reason in paper.missing:
            print(f"  {harmless(reason)}", file=sys.stderr if as_json else sys.stdout)
    _list(folder, as_json)
    return [paper.run for paper in done]


def _list(folder: Folder, as_json: bool) -> None:
    """Files that differ only in their endings share a line."""
    endings: dict[Path, list[str]] = {}
    for path in folder.written:
        endings.setdefault(path.with_suffix(""), []).append(path.suffix)
    lines = (f"  {stem}{', '.join(own)}" for stem, own in sorted(endings.items()))
    print("\nWrote", *map(harmless, lines), sep="\n", file=sys.stderr if as_json else sys.stdout)


def review_writer(output: str | None, pdf: bool, file: str | None, as_json: bool) -> Callable[[Review], None]:
    """The folder is tried before the work, and written after it."""
    folder, stem = folder_of(output, pdf), slug(Path(file or "claim").stem, "derivation") + "-check"
    folder.reserve(stem)

    def write(result: Review) -> None:
        folder.publish(stem, f"Check of {text(Path(file).name) if file else 'a claim'}", reviews.review(result))
        _list(folder, as_json)

    return write


def audit_writer(output: str | None, pdf: bool, in_full: bool, as_json: bool) -> Callable[[Sequence[Claim]], None]:
    folder, stem = folder_of(output, pdf), "paper-audit"
    folder.reserve(stem)

    def write(claims: Sequence[Claim]) -> None:
        folder.publish(stem, "Opper and Haussler (1995), recomputed", reviews.audit(claims, in_full))
        _list(folder, as_json)

    return write
