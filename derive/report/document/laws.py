"""The model as a table of its laws, and as a file for the checker."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace

from derive.language import tex
from derive.language.syntax import Node, parse
from derive.model.entries import LAW_NAMES
from derive.model.source import TABLES, Source
from derive.report.document.breaking import width
from derive.report.document.notation import Notation
from derive.report.document.paper import Paper
from derive.report.document.text import code, in_ascii

_ROLES = dict(zip(TABLES, ("Constants", "Prior", "Inputs", "Output", "Potential"), strict=True))
_MOST_CHARACTERS, _WIDEST_UNBROKEN = 1500, 180.0


def model_table(paper: Paper) -> str:
    """A list, since a table could not break across pages."""
    notation, rows, room = paper.notation, [], paper.width - 95
    declared = {line.name for line in paper.source.lines if line.table != "distance"}
    for table, role in _ROLES.items():
        lines = paper.source.table(table)
        names = [r"\Delta" if table == "distance" else notation.name(line.name) for line in lines]
        entries = [_entry(name, line.text, notation, declared, room) for name, line in zip(names, lines, strict=True)]
        rows += [(role, entries)] * bool(entries)
    truth = [_entry(notation.name(f"{name}_star"), value, notation, declared, room) for name, value in paper.at]
    rows += [("Truth", truth)] * bool(truth)
    items = [rf"  \item[{role}] " + ",\\quad\n    ".join(entries) for role, entries in rows]
    layout = r"\setlength{\labelwidth}{5.5em}\setlength{\leftmargin}{7em}\setlength{\itemsep}{0pt}"
    return "\n".join([rf"\begin{{list}}{{}}{{{layout}}}\raggedright", *items, r"\end{list}"])


def _entry(name: str, formula: str, notation: Notation, declared: set[str], room: float) -> str:
    tree = parse(formula)
    relation = r"\sim" if _has_law(tree, declared) else "="
    written = in_ascii(tex.written(_in_notation(tree, notation, declared)))
    if len(formula) > _MOST_CHARACTERS or max(map(width, _unbreakable(written))) > room:
        return (
            f"${name} {relation} {{}}$ {code(formula[:_MOST_CHARACTERS] + ' ...' * (len(formula) > _MOST_CHARACTERS))}"
        )
    if width(written) > room:
        written = written.replace(", ", r", \allowbreak ")
    return rf"$\displaystyle {name} {relation} {written}$"


def _unbreakable(formula: str) -> Iterator[str]:
    """The stretches between the signs and commas at which TeX may end a line."""
    depth, start = 0, 0
    for mark in re.finditer(r"\\(?:left|right|begin|end|le|ge)(?![a-z])|\\[{}]|[{}]|[-+=<>,]", formula):
        depth += (mark[0] in ("{", r"\left", r"\begin")) - (mark[0] in ("}", r"\right", r"\end"))
        if not depth and mark[0] in (*"-+=<>,", r"\le", r"\ge"):
            yield formula[start : mark.end()]
            start = mark.end()
    yield formula[start:]


def fits_inline(formula: str, room: float) -> bool:
    return max(map(width, _unbreakable(formula.replace(",", " ")))) <= room


def _law(node: Node, declared: set[str]) -> str | None:
    is_function = node.text in ("gamma", "binomial") or node.text in declared
    return LAW_NAMES.get(node.text.lower()) if node.kind == "call" and not is_function else None


def _has_law(node: Node, declared: set[str]) -> bool:
    return _law(node, declared) is not None or any(_has_law(part, declared) for part in node.parts)


def _in_notation(node: Node, notation: Notation, declared: set[str]) -> Node:
    """With the names, and all that only a model file has, in LaTeX already."""
    parts = tuple(_in_notation(part, notation, declared) for part in node.parts)
    texts = [tex.written(part) for part in parts]
    if node.kind == "name" and node.text.removesuffix("_star") in declared:
        return Node("typeset", notation.name(node.text))
    if law := _law(node, declared):
        return Node("typeset", rf"\operatorname{{{law}}}{_bracketed(', '.join(texts))}")
    if node.kind == "keyword":
        return Node("typeset", rf"\mathrm{{{node.text.replace('_', chr(92) + '_')}}} = {texts[0]}")
    if node.kind == "index":
        base = f"({texts[0]})" if node.parts[0].kind != "name" else f"{{{texts[0]}}}" if "_" in texts[0] else texts[0]
        return Node("typeset", f"{base}_{{{','.join(texts[1:])}}}")
    if node.kind == "call" and node.text == "dot" and len(parts) == 2:
        sides = (text if part.kind == "typeset" else _bracketed(text) for part, text in zip(parts, texts, strict=True))
        return Node("typeset", r" \cdot ".join(sides), signs=("open",))
    if node.kind == "call" and node.text in ("sum", "prod") and [part.kind for part in parts] == ["loop"]:
        body, span = parts[0].parts
        if span.kind == "call" and span.text == "range" and len(span.parts) <= 2:
            *start, stop = span.parts
            ends = (start[0] if start else Node("number", "0"), Node("chain", "", (stop, Node("number", "1")), ("-",)))
            return Node("call", node.text, (body, Node("list", "", (Node("name", parts[0].text), *ends))))
    return replace(node, parts=parts)


def _bracketed(inside: str) -> str:
    """\\left and \\right would keep a long list from breaking."""
    if not re.search(r"\\(?:frac|sum|prod|left|begin)", inside):
        return f"({inside})"
    return rf"\left({inside}\right)" if width(inside) < _WIDEST_UNBROKEN else rf"\biggl({inside}\biggr)"


def model_file(source: Source) -> str:
    """The model as it was used, with any constants that were set."""
    words = (("name", source.name), ("description", source.description))
    lines = [f"{key} = {_quoted(value)}" for key, value in words if value]
    for table in TABLES:
        entries = [f"{_key(line.name)} = {_quoted(line.text)}" for line in source.table(table)]
        lines += ["", f"[{table}]", *entries] * bool(entries)
    return "\n".join(lines).strip()


def _key(name: str) -> str:
    return name if name.isascii() else _quoted(name)


def _quoted(value: str) -> str:
    quoted = json.dumps(value.encode(errors="replace").decode(), ensure_ascii=False)
    return re.sub("[\x7f\x85\u2028\u2029]", lambda c: f"\\u{ord(c[0]):04x}", quoted)
