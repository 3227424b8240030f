"""Outputs in blocks: y[i] depends on the parameters w[i] and the inputs x[i] of its own block, and on shared ones."""

import math
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, replace

import sympy as sp

from derive.language.meaning import Random
from derive.language.vectors import Array, Index, Place, component, split_place, symbol
from derive.model.elaboration import Elaborated, Entry
from derive.model.families import FAMILIES
from derive.model.laws import Independent, Law, Sphere
from derive.model.rows import names_in
from derive.model.truth import Truth

_LETTERS = ("_i", "_j")


@dataclass(frozen=True, eq=False)
class Block:
    """One block as a model, in which w stands for w[i]. The blocks at all the `places` are the same."""

    model: Elaborated
    truth: Truth | None
    places: list[Index]


@dataclass(frozen=True, eq=False)
class Blocks:
    """`own` are the entries that have a part in each block, and `shared` the others that the outputs hold."""

    shape: Index
    kinds: list[Block]
    own: list[Entry]
    shared: list[Entry]


def blocks_of(model: Elaborated, truth: Truth | None, most_kinds: int) -> Blocks | None:
    shape = model.outputs[0].shape if model.outputs else ()
    if math.prod(shape) < 2 or any(y.shape != shape or not isinstance(y.law, Independent) for y in model.outputs):
        return None
    entries = {entry.line.name: entry for entry in (*model.prior, *model.inputs)}
    places, letters = list(Array(shape, str).indices()), _LETTERS[: len(shape)]
    templates = _templates(model, letters, entries, shape)
    found = [templates] if templates else [_templates(model, place, entries, shape) for place in places]
    uses = {(stem, own) for each in found if each for stem, own in each[1]}
    if None in found or len(uses) > len({stem for stem, _ in uses}):
        return None
    own = [entry for name, entry in entries.items() if (name, True) in uses]
    shared = [entry for name, entry in entries.items() if (name, False) in uses]
    if not all(
        isinstance(e.law, Independent) or (isinstance(e.law, Sphere) and (e.shape != shape or e in model.prior))
        for e in own
    ):
        return None
    kinds: dict[Hashable, list[Index]] = defaultdict(list)
    given = [truth[entry.line.name] for entry in own if truth and entry.line.name in truth]
    varied = [e.law.laws for e in own if isinstance(e.law, Independent) and not e.law.common]
    for k, place in enumerate(places):
        parts = (array.at(place) for array in given + varied)
        key = tuple(tuple(part.flat()) if isinstance(part, Array) else part for part in parts)
        kinds[key, 0 if templates else found[k][0]].append(place)  # type: ignore[index]
        if len(kinds) > most_kinds:
            return None
    models = (_block(model, truth, own, (templates or found[places.index(p[0])])[0], p) for p in kinds.values())  # type: ignore[index]
    return Blocks(shape, list(models), own, shared)


def _templates(
    model: Elaborated, place: Place, entries: dict[str, Entry], shape: Index
) -> tuple[tuple[Law, ...], set[tuple[str, bool]]] | None:
    """The laws of the outputs at this place with the place left out of the names, and which entries had it."""
    vectors = [y.law for y in model.outputs if isinstance(y.law, Independent)]
    laws = [law.common or law.laws.generic(place) for law in vectors]
    if None in laws:
        return None
    renamed, uses = dict[sp.Symbol, sp.Symbol](), set[tuple[str, bool]]()
    for name in {name for law in laws for name in names_in(law)}:
        stem, index = split_place(name.name)
        own = entries[stem].shape[: len(shape)] == shape and index[: len(shape)] == place
        rest = index[len(shape) :] if own else index
        if any(isinstance(i, str) for i in rest):
            return None
        renamed[name] = component(symbol(stem), rest)
        uses.add((stem, own))
    return tuple(law.rewritten(lambda f: f.xreplace(renamed)) for law in laws), uses


def _block(
    model: Elaborated, truth: Truth | None, own: list[Entry], laws: tuple[Law, ...], places: list[Index]
) -> Block:
    place, names = places[0], {entry.line.name for entry in own}

    def part(law: Random) -> Random:
        if isinstance(law, Sphere) and len(law.shape) == len(place):
            # The blocks share out one sphere, so this law only gives the range of a component.
            return FAMILIES["uniform"].law(-law.radius, law.radius)
        if isinstance(law, Sphere):
            return Sphere(law.shape[len(place) :], law.radius)
        assert isinstance(law, Independent)
        inner = law.laws.at(place)
        return Independent(inner, law.common) if isinstance(inner, Array) else inner

    prior, inputs = (
        tuple(replace(entry, law=part(entry.law)) if entry.line.name in names else entry for entry in table)
        for table in (model.prior, model.inputs)
    )
    outputs = tuple(replace(y, law=law) for y, law in zip(model.outputs, laws, strict=True))
    values = truth and {name: value.at(place) if name in names else value for name, value in truth.items()}
    return Block(replace(model, prior=prior, inputs=inputs, outputs=outputs), values, places)
