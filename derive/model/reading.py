"""A model shown back as it was read, so that the user can see what was understood."""

from derive.language.latex import escaped, name_latex
from derive.language.printing import display
from derive.language.syntax import Node, parse
from derive.language.vectors import Array
from derive.model.elaboration import Elaborated
from derive.model.entries import LAW_NAMES
from derive.model.truth import Truth
from derive.results import Reading

_ORDER = {"or": 1, "and": 2, "not": 3, "+": 5, "-": 5, "*": 6, "/": 6, "@": 6}
_SIGNS = {"-": "−", "*": "·", "<=": "≤", ">=": "≥", "!=": "≠"}
_LATEX = {"*": r"\,", "@": r"\,", "<=": r"\le", ">=": r"\ge", "!=": r"\ne", "==": "=", "√": r"\surd"}
_ROLES = {"constants": "constant", "prior": "prior", "inputs": "input", "output": "output", "distance": "distance"}


def reading(model: Elaborated, truth: Truth | None) -> Reading:
    lines = []
    for table, role in _ROLES.items():
        for line in model.source.table(table):
            tree = parse(line.text)
            name = "Δ" if table == "distance" else line.name
            relation = "~" if _has_law(tree) else "="
            typeset = f"{name_latex(name)} {'=' if relation == '=' else chr(92) + 'sim'} {_text(tree, True)}"
            lines.append((role, name, relation, _text(tree, False), typeset))
    for name, value in (truth or {}).items():
        shown = _value(value)
        lines.append(("truth", name + "*", "=", shown, rf"{name_latex(name + '_star')} = \text{{{escaped(shown)}}}"))
    return Reading(model.source.name, model.source.description, tuple(lines))


def _value(value: object) -> str:
    if not isinstance(value, Array):
        return display(value)
    first = [_value(value.at((i,))) for i in range(min(value.shape[0], 8))]
    return f"[{', '.join(first + ['...'] * (value.shape[0] > 8))}]"


def _law_name(node: Node) -> str | None:
    return LAW_NAMES.get(node.text.lower()) if node.kind == "call" and node.text not in ("gamma", "binomial") else None


def _has_law(node: Node) -> bool:
    return _law_name(node) is not None or any(map(_has_law, node.parts))


def _order(node: Node) -> float:
    if node.kind == "chain":
        return _ORDER.get(node.signs[0], 4)
    return {"unary": _ORDER["not"] if node.text == "not" else 6.5, "power": 7}.get(node.kind, 8)


def _text(node: Node, latex: bool, above: float = 0) -> str:
    """The tree with just the brackets that it needs."""

    def sign(text: str) -> str:
        if text.isalpha():
            return rf"\text{{ {text} }}" if latex else text
        return (_LATEX if latex else _SIGNS).get(text, text)

    own = _order(node)
    parts = [_text(part, latex, own if node.kind in ("chain", "unary", "power") else 0) for part in node.parts]
    if node.kind == "name":
        text = (r"\infty" if node.text == "oo" else name_latex(node.text)) if latex else node.text
    elif node.kind == "chain":
        gap = "" if own == 6 and not latex and "@" not in node.signs else " "
        text = parts[0] + "".join(gap + sign(s) + gap + part for s, part in zip(node.signs, parts[1:], strict=True))
    elif node.kind == "unary":
        text = sign(node.text) + " " * node.text.isalpha() + parts[0]
    elif node.kind == "power":
        text = f"{{{parts[0]}}}^{{{_text(node.parts[1], True)}}}" if latex else "^".join(parts)
    elif node.kind == "call":
        name = _law_name(node) or node.text
        text = (rf"\operatorname{{{escaped(name)}}}" if latex else name) + f"({', '.join(parts)})"
    elif node.kind == "index":
        text = f"{parts[0]}[{', '.join(parts[1:])}]"
    elif node.kind == "loop":
        text = f"{parts[0]} {sign('for')} {name_latex(node.text) if latex else node.text} {sign('in')} {parts[1]}"
    elif node.kind == "keyword":
        text = (rf"\text{{{escaped(node.text)}}}" if latex else node.text) + "=" + parts[0]
    else:
        text = node.text if node.kind == "number" else f"[{', '.join(parts)}]"
    return f"({text})" if own <= above else text
