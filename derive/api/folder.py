"""The folder that documents go into, and TeX's work on them."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from derive.errors import InputError
from derive.report.document import files

_SECONDS_TO_COMPILE = 300


class Folder:
    """It is made, and TeX is looked for, before any work is done. `written` lists the files in order."""

    def __init__(self, path: str | PathLike[str], pdf: bool, flags: bool = True) -> None:
        self.path, self._pdf, self.written = Path(path), pdf, list[Path]()
        self._place, self._pdf_place = ("-o", "--pdf") if flags else ("output", "pdf")
        for program in ("pdflatex", "bibtex") if pdf else ():
            if not shutil.which(program):
                hint = "Install TeX (on Debian, texlive-latex-recommended), or leave the option out for the .tex files"
                raise InputError(f"`{program}` was not found", hint, self._pdf_place)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path).close()
        except (OSError, ValueError) as failure:
            cause = "it is a file" if isinstance(failure, FileExistsError) else getattr(failure, "strerror", failure)
            raise InputError(f"`{str(path)[:200]}` cannot be used as a folder: {cause}", place=self._place) from None

    def reserve(self, stem: str, *others: str) -> None:
        """A source file that derive did not write may be someone's paper, and is never replaced."""
        for name in (f"{stem}.tex", f"{stem}-fragment.tex", f"{files.BIBLIOGRAPHY}.bib", *others):
            if (self.path / name).exists() and files.MARK not in self._read(name).partition("\n")[0]:
                hint = "Move it, or choose another folder"
                raise InputError(f"`{self.path / name}` is there, and derive did not write it", hint, self._place)

    def _read(self, name: str) -> str:
        try:
            return (self.path / name).read_text("utf-8", "replace")
        except OSError:
            return ""

    def write(self, name: str, content: str | bytes) -> None:
        """Whole or not at all."""
        target, partial = self.path / name, self.path / f".{name}.{os.getpid()}"
        try:
            partial.write_bytes(content.encode() if isinstance(content, str) else content)
            partial.replace(target)
        except OSError as failure:
            partial.unlink(missing_ok=True)
            raise InputError(f"`{target}` cannot be written: {failure.strerror}", place=self._place) from None
        self.written += [target] * (target not in self.written)

    def publish(self, stem: str, title: str, body: str, definitions: str = "", figures: Iterable[str] = ()) -> None:
        """Documents in one folder share one bibliography."""
        self.write(f"{stem}.tex", files.document(title, body, definitions))
        self.write(f"{stem}-fragment.tex", files.fragment(body, definitions))
        needed = [f"{stem}.tex", *figures]
        if r"\cite" in body:
            name = f"{files.BIBLIOGRAPHY}.bib"
            self.write(name, files.bibliography(body, self._read(name)))
            needed.append(name)
        if self._pdf:
            self._compile(stem, needed, cites=r"\cite" in body)

    def _compile(self, stem: str, needed: list[str], cites: bool) -> None:
        """Elsewhere, so that only the PDF and the log are left behind."""
        latex = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", f"{stem}.tex"]
        with tempfile.TemporaryDirectory() as scratch:
            for name in needed:
                shutil.copyfile(self.path / name, Path(scratch, name))
            failure = _run([latex, ["bibtex", stem], latex, latex] if cites else [latex, latex], scratch)
            for name in (f"{stem}.log", *[f"{stem}.pdf"] * (not failure)):
                if (made := Path(scratch, name)).exists():
                    self.write(name, made.read_bytes())
        if failure:
            hint = f"The LaTeX files are written, and the log is {self.path / stem}.log"
            raise InputError(f"TeX failed on {stem}.tex: {failure}", hint, self._pdf_place)


def _run(commands: list[list[str]], folder: str) -> str:
    """The first complaint, if there is one."""
    for command in commands:
        try:
            done = subprocess.run(
                command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS_TO_COMPILE
            )
        except (OSError, subprocess.TimeoutExpired) as failure:
            return str(failure)
        if done.returncode:
            complaint = re.search(r"^! (.*?)\.?$", done.stdout.decode(errors="replace"), re.MULTILINE)
            return complaint[1] if complaint else f"{command[0]} ended with status {done.returncode}"
    return ""
