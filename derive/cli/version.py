"""The option `--version`."""

from typing import Annotated

import typer


def _show(asked: bool) -> None:
    if asked:
        from importlib import metadata

        print(f"derive {metadata.version('hellinger-derive')}")
        raise typer.Exit


def with_version(
    _: Annotated[
        bool, typer.Option("--version", callback=_show, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    pass
