"""Formulas in whole vectors: spare letters, loops over rows, and w* put in."""

from collections.abc import Callable
from itertools import count

import sympy as sp

from derive.distance.subject import Subject
from derive.language.printing import display
from derive.language.vectors import Array, Dot, Loop, component, spelled_out, split_place, starred, symbol
from derive.model.elaboration import Elaborated
from derive.model.rows import Row, value_of
from derive.model.scalars import MOST_COMPONENTS

_LONGEST_SHOWN = 300


def fresh(model: Elaborated, letter: str) -> sp.Symbol:
    """The letter, with a number if the model uses it."""
    taken = {line.name for line in model.source.lines if line.table != "constants"}
    names = (letter + str(k or "") for k in count())
    return symbol(next(name for name in names if name not in taken))


def is_short(formula: sp.Basic | None) -> bool:
    return formula is not None and len(formula.atoms(sp.Function)) < 60 and len(display(formula)) < _LONGEST_SHOWN


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def typical(rows: list[Row]) -> Row | None:
    """The row w[k], if these are all the rows of one matrix w."""
    first = rows[0]
    if first.entry.shape != (len(rows), first.n) or any(not r.is_whole or r.entry is not first.entry for r in rows):
        return None
    return Row(first.model, (component(first.entry.symbol, (fresh(first.model, "k").name,)),), first.n)


def over(kind: type[Loop], rows: list[Row], body: Callable[[Row], sp.Expr]) -> sp.Expr:
    """The sum or the product over the rows, as a loop if they make up a matrix."""
    row = typical(rows) if len(rows) > 3 else None
    return kind.join(*map(body, rows)) if row is None else kind(body(row), fresh(row.model, "k"), len(rows))


def at_truth(subject: Subject, formula: sp.Expr | None) -> sp.Expr | None:
    """With w* put in. A vector keeps the name w_star where that would take more than 64 numbers."""
    truth = subject.truth
    if formula is None or truth is None:
        return formula
    stems = {starred(symbol(name)).name: name for name in truth}

    def true(name: sp.Symbol) -> sp.Expr | Array | None:
        stem, index = split_place(name.name)
        if stem not in stems:
            return None
        if not any(isinstance(i, str) for i in index):
            return value_of(component(symbol(stems[stem]), index), truth)
        whole = truth[stems[stem]]
        values = set(whole.flat()) if len(index) == len(whole.shape) else set()
        return values.pop() if len(values) == 1 else None

    def product(node: Dot) -> sp.Expr:
        u, v, n = node.args
        vectors = {s: value.flat() for s in node.free_symbols if isinstance(value := true(s), Array)}
        if u in vectors and v in vectors:
            return sp.Add(*(a * b for a, b in zip(vectors[u], vectors[v], strict=True)))
        if v in vectors and sum(x != 0 for x in vectors[v]) <= MOST_COMPONENTS:
            return sp.Add(*(x * component(u, (i,)) for i, x in enumerate(vectors[v]) if x != 0))
        if u == v and vectors and all(len(set(values)) == 1 for values in vectors.values()):
            return node.xreplace({s: values[0] for s, values in vectors.items()})
        return spelled_out(node) if vectors and n <= MOST_COMPONENTS else node

    def written(node: Loop) -> sp.Expr:
        size = node.args[2] * max((each.args[2] for each in node.atoms(Dot)), default=1)
        return node.written_out() if size <= MOST_COMPONENTS and len(node.atoms(Loop)) == 1 else node

    formula = formula.xreplace({node: written(node) for node in formula.atoms(Loop)})
    formula = formula.xreplace({node: product(node) for node in formula.atoms(Dot)})
    return formula.xreplace({s: value for s in formula.free_symbols if isinstance(value := true(s), sp.Expr)})
