"""The `derive` command. SymPy is loaded only once a command runs, which keeps `--help` instant."""

import io
import sys

from derive.cli.commands import app


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    app(prog_name="derive")
