"""Whether a model is a two-valued rule whose label is swapped at a known rate."""

from functools import lru_cache

import sympy as sp

from derive.algebra.domain import Domain
from derive.distance.fields import scalar_outputs
from derive.language.vectors import Loop, split_name
from derive.model.elaboration import Elaborated
from derive.model.labels import labels
from derive.model.laws import Atom
from derive.model.rows import declared_law, entry_of, names_in


def _values(model: Elaborated, name: sp.Symbol) -> frozenset[sp.Expr] | None:
    """Those of a variable that has only a few."""
    law = declared_law(model, name) if len(split_name(name.name)[1]) == len(entry_of(model, name).shape) else None
    if law is None or not all(isinstance(part, Atom) and part.value.is_number for part in law.parts):
        return None
    return frozenset(part.formulas()[1] for part in law.parts)


@lru_cache(maxsize=16)
def flip_rate(model: Elaborated) -> sp.Expr | None:
    """The rate η ≤ ½, which is 0 for a deterministic rule. The rule may be in the labels or in their chances."""
    outputs = scalar_outputs(model) or ()
    atoms = [part for y in outputs for part in y.parts if isinstance(part, Atom)]
    if len(outputs) != 1 or len(atoms) != len(outputs[0].parts) or len(atoms) > 2:
        return None
    names = () if sp.Tuple(*outputs[0].law.formulas()).has(Loop) else names_in(outputs[0].law)
    discrete = {name: own for name in names if (own := _values(model, name)) is not None}
    values, weights = ([labels(atom.formulas()[i], discrete) for atom in atoms] for i in (1, 0))
    if None in values or None in weights:
        return None
    taken, chances = ({x for each in sets for x in each or ()} for sets in (values, weights))
    if isinstance(atoms[0].value, sp.sign):
        # As for Flip: a sum of signs is taken not to tie.
        taken -= {sp.S.Zero} if len(taken) == 3 else set()
    if len(taken) != 2 or (len(atoms) == 2 and sp.expand(atoms[0].value + atoms[1].value) != sp.Add(*taken)):
        return None
    rates = {p if Domain().sign(2 * p - 1) == -1 else 1 - p for p in chances}
    return rates.pop() if len(rates) == 1 else None
