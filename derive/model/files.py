"""Model files, as people save them.

The text is repaired line by line into strict TOML, and `tomllib` then reads it. Repair never changes a line that is
already valid, except to keep a decimal exact, and it keeps the line numbers.
"""

import codecs
import json
import re
import tomllib
from importlib import resources
from pathlib import Path
from typing import Any

from derive.errors import InputError
from derive.language import limits
from derive.language.meaning import likely
from derive.model.source import TABLES, Line, Source, checked_name

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_QUOTES = "\"'“”„‟‘’‚‛«»″"
_BLANK = " \t\u00a0\u2002\u2003\u2009\u200a\u202f\u3000\u200b\ufeff"
_HEADER = re.compile(rf"\[[\s{_QUOTES}]*([^\[\]#{_QUOTES}]*?)[\s{_QUOTES}]*\]\s*(#.*)?")
_QUOTED = re.compile(rf"[{_QUOTES}](.*?)[{_QUOTES}]\s*(#.*)?")
_SAME_TABLE = {"constant": "constants", "priors": "prior", "input": "inputs", "outputs": "output"}
_TEXT_KEYS = ("name", "description")


def catalogue() -> dict[str, str]:
    """The text of each model that comes with the package, by name."""
    folder = resources.files("derive.model") / "catalogue"
    files = sorted((file for file in folder.iterdir() if file.name.endswith(".toml")), key=lambda file: file.name)
    return {file.name.removesuffix(".toml"): file.read_text("utf-8") for file in files}


def read(path_or_name: str | Path) -> Source:
    """The model in a file, or else the one of that name in the catalogue."""
    path, place = Path(path_or_name), str(path_or_name)
    try:
        if not path.exists() or path.is_dir():
            models = catalogue()
            if place.lower() in models:
                return from_text(models[place.lower()], place)
            if path.is_dir():
                raise InputError("this is a folder, not a model file", place=place)
            nearby = [str(file) for file in path.parent.glob("*.toml")]
            hint = likely(place, [*models, *nearby]) or "`derive models` lists the catalogue"
            raise InputError("there is no such file, and no model of that name", hint, place)
        with path.open("rb") as file:
            data = file.read(limits.FILE_BYTES + 1)
    except (OSError, ValueError) as failure:
        if isinstance(failure, InputError):
            raise
        raise InputError(
            f"the file cannot be read: {getattr(failure, 'strerror', failure)}", place=place[:200]
        ) from None
    if len(data) > limits.FILE_BYTES:
        raise InputError(f"the file is too large: the limit is {limits.FILE_BYTES // 10**6} MB", place=place)
    return from_text(decoded(data, place), place)


def decoded(data: bytes, place: str) -> str:
    encodings = [encoding for mark, encoding in _MARKS if data.startswith(mark)][:1]
    if not encodings and b"\0" in data:
        encodings = ["utf-16-le" if data[1::2].count(0) > data[::2].count(0) else "utf-16-be"]
    for encoding in encodings or ["utf-8-sig", "cp1252"]:
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if not re.search("[\0-\x08\x0e-\x19]", text):
            return text.rstrip("\x1a")
    raise InputError("this is not a text file", "Save it as plain text in UTF-8", place)


def from_text(text: str, place: str) -> Source:
    repaired, numbers = _repaired(text, place)
    try:
        document = _loads(repaired)
    except tomllib.TOMLDecodeError as failure:
        found = re.fullmatch(r"(.*) \(at (?:line (\d+).*|end of document)\)", str(failure))
        cause, line = (found[1], found[2]) if found else (str(failure), None)
        raise InputError(f"this is not valid TOML: {cause}", place=f"{place}:{line}" if line else place) from None
    except RecursionError:
        raise InputError(f"the file is nested too deeply: the limit is {limits.NESTING} levels", place=place) from None
    lines, words = [], {}
    for key, content in document.items():
        here = f"{place}:{numbers.get(('', key), 1)}"
        table = _table(key)
        if isinstance(content, dict) and table in TABLES:
            for name, value in content.items():
                there = f"{place}:{numbers[table, name]}" if (table, name) in numbers else here
                lines.append(Line(table, checked_name(name, there), _formula(value, there), there))
        elif table in _TEXT_KEYS and isinstance(content, str | int):
            words[table] = str(content)
        elif isinstance(content, dict):
            known = ", ".join(f"[{name}]" for name in TABLES)
            raise InputError(f"unknown table [{key[:40]}]", likely(key, TABLES) or f"The tables are {known}", here)
        else:
            hint = likely(key, _TEXT_KEYS) or "Put it under a table such as [prior] or [constants]"
            raise InputError(f"unknown key `{key[:40]}` outside any table", hint, here)
    return Source(tuple(lines), place, **words)


def _loads(text: str) -> dict[str, Any]:
    return tomllib.loads(text, parse_float=str)


def _table(name: str) -> str:
    folded = name.strip(_BLANK).lower()
    return _SAME_TABLE.get(folded, folded)


def _formula(value: object, place: str) -> str:
    if isinstance(value, list):
        return f"[{', '.join(_formula(item, place) for item in value)}]"
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise InputError("the value must be a formula or a number", 'Write it as in w = "Normal(0, 1)"', place)
    return str(value)


def _repaired(text: str, place: str) -> tuple[str, dict[tuple[str, str], int]]:
    """Strict TOML, and the line on which each (table, key) stands."""
    lines = re.split("\r*\n|[\r\u2028\u2029\x85]", text)
    numbers: dict[tuple[str, str], int] = {}
    output: list[str] = []
    table, at = "", 0
    while at < len(lines):
        line, here, used = lines[at].strip().strip(_BLANK), f"{place}:{at + 1}", 1
        if not line or line.startswith(("#", "```")):
            line = ""
        elif line.startswith("["):
            if not (header := _HEADER.fullmatch(line)):
                raise InputError("this table heading cannot be read", "Write it as [prior]", here)
            table = _table(header[1])
            _record(numbers, ("", table), at + 1, f"the table [{table}]", here)
            line = f"[{json.dumps(table, ensure_ascii=False)}]"
        else:
            key, equals, value = (piece.strip().strip(_BLANK) for piece in line.replace("＝", "=", 1).partition("="))
            if not equals or re.search("[~:(]", key):
                raise InputError("this line is not of the form name = value", 'Write it as w = "Normal(0, 1)"', here)
            path = [piece.strip(_QUOTES + _BLANK) for piece in key.split(".")]
            owner = ".".join([table, *map(_table, path[:-1])]).strip(".")
            _record(numbers, (owner, path[-1]), at + 1, f"`{path[-1]}`", here)
            value, used = _value(value, lines, at, here)
            line = ".".join(json.dumps(piece, ensure_ascii=False) for piece in path) + " = " + value
        output.append(line + "\n" * (used - 1 - line.count("\n")))
        at += used
    return "\n".join(output), numbers


def _record(numbers: dict[tuple[str, str], int], key: tuple[str, str], line: int, what: str, place: str) -> None:
    if key in numbers:
        raise InputError(f"{what} is given twice, first on line {numbers[key]}", place=place)
    numbers[key] = line


def _is_toml(value: str) -> bool:
    try:
        return isinstance(_loads(f"v = {value}")["v"], str | int | list | dict)
    except (ValueError, RecursionError):
        return False


def _value(first: str, lines: list[str], at: int, place: str) -> tuple[str, int]:
    """The value as TOML, and how many lines it takes."""
    if first[:3] in ('"""', "'''"):
        end = (
            at
            if first.count(first[:3]) > 1
            else next((i for i in range(at + 1, len(lines)) if first[:3] in lines[i]), None)
        )
        if end is None:
            raise InputError(f"the text that starts with {first[:3]} is never closed", place=place)
        return "\n".join([first, *lines[at + 1 : end + 1]]), end - at + 1
    if _is_toml(first):
        return first, 1
    if first[:1] in _QUOTES and first:
        if not (quoted := _QUOTED.fullmatch(first)):
            raise InputError("the quotes on this line do not match", 'Write it as w = "Normal(0, 1)"', place)
        return json.dumps(quoted[1], ensure_ascii=False), 1
    pieces, depth = [], 0
    for line in (first, *lines[at + 1 :]):
        pieces.append(line.partition("#")[0].strip())
        depth += sum(map(pieces[-1].count, "([")) - sum(map(pieces[-1].count, ")]"))
        if depth <= 0:
            break
    if depth > 0:
        pieces = pieces[:1]
    return json.dumps(re.sub(f"[{_QUOTES}]", "", " ".join(pieces)), ensure_ascii=False), len(pieces)
