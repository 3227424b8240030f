"""A declared vector, a row of a matrix or a few scalars, with the law of its components."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property, lru_cache

import sympy as sp

from derive.language.vectors import Array, Dot, component, split_name, split_place, starred, symbol
from derive.model.elaboration import Elaborated, Entry
from derive.model.laws import VALUE, Atom, Continuous, Independent, Lattice, Law, Sphere
from derive.model.truth import Truth


@dataclass(frozen=True)
class Row:
    """`names` is the one symbol of the whole, or else a symbol for each of the n components."""

    model: Elaborated
    names: tuple[sp.Symbol, ...]
    n: int

    @property
    def is_whole(self) -> bool:
        return len(self.names) < self.n

    @property
    def entry(self) -> Entry:
        """That of the first component."""
        return entry_of(self.model, self.names[0])

    def components(self) -> list[sp.Symbol]:
        return [component(self.names[0], (i,)) for i in range(self.n)] if self.is_whole else list(self.names)

    @cached_property
    def _rows(self) -> set[sp.Symbol]:
        """The declared rows that it lies in."""
        places = (split_name(name.name) for name in self.names)
        return set(self.names) if self.is_whole else {component(symbol(stem), i[:-1]) for stem, i in places}

    @property
    def radius(self) -> sp.Expr | None:
        """If it is uniform on a sphere."""
        law = self.entry.law
        return law.radius if isinstance(law, Sphere) and len(self._rows) == 1 and law.shape[-1] == self.n else None

    @cached_property
    def laws(self) -> list[Law] | None:
        """That of each component, unless they lie on a sphere or a simplex, or are tied to other variables."""
        law = self.entry.law
        if self.is_whole and isinstance(law, Independent) and law.common:
            return None if is_tied(self.model, law.common) else [law.common] * self.n
        laws = [own for name in self.components() if (own := law_of(self.model, name)) is not None]
        return laws if len(laws) == self.n else None

    @cached_property
    def kinds(self) -> dict[Law, int]:
        """How many components follow each law."""
        if self.laws and all(law is self.laws[0] for law in self.laws):
            return {self.laws[0]: self.n}
        return dict(Counter(self.laws or ()))

    @cached_property
    def variance(self) -> sp.Expr | None:
        """Of each component, if they are centred Gaussians with the same one."""
        found = {gaussian_variance(law) for law in self.kinds}
        return found.pop() if len(found) == 1 else None

    @property
    def is_isotropic(self) -> bool:
        """Among product laws only the centred Gaussian is. Some of the components of a Sphere are too."""
        return self.variance is not None or (isinstance(self.entry.law, Sphere) and len(self._rows) == 1)

    def inner(self, left: bool, right: bool) -> sp.Expr:
        """w·w, w·w* or w*·w*: each side is starred or not."""
        pairs = [(starred(w) if left else w, starred(w) if right else w) for w in self.names]
        if left == right and self.radius is not None:
            return self.radius**2
        return Dot(*pairs[0], self.n) if self.is_whole else sp.Add(*(u * v for u, v in pairs))

    @property
    def cosine(self) -> sp.Expr:
        """Of the angle between w and w*."""
        return self.inner(False, True) / (sp.sqrt(self.inner(False, False)) * sp.sqrt(self.inner(True, True)))

    def values(self, truth: Truth) -> list[sp.Expr]:
        found = [value_of(name, truth) for name in self.names]
        return found[0].flat() if self.is_whole else found


@lru_cache(maxsize=16)
def _entries(model: Elaborated) -> dict[str, Entry]:
    return {entry.line.name: entry for entry in (*model.prior, *model.inputs)}


def entry_of(model: Elaborated, name: sp.Symbol) -> Entry:
    entries = _entries(model)
    return entries.get(name.name) or entries[split_place(name.name)[0]]


def is_parameter(model: Elaborated, name: sp.Symbol) -> bool:
    return name != VALUE and entry_of(model, name).line.table == "prior"


def declared_law(model: Elaborated, name: sp.Symbol) -> Law | None:
    """That of one number, unless it lies on a sphere or a simplex."""
    law = entry_of(model, name).law
    law = law.laws.element(split_name(name.name)[1]) if isinstance(law, Independent) else law
    return law if isinstance(law, Law) else None


def law_of(model: Elaborated, name: sp.Symbol) -> Law | None:
    """The same, unless the number is tied to other variables."""
    law = declared_law(model, name)
    return None if law is None or is_tied(model, law) else law


def is_tied(model: Elaborated, law: Law) -> bool:
    """Whether other variables move an atom of the law, as in w = t*z, or may shrink it to one, as in g*Normal(0, 1)."""

    def may_rest_at_zero(scale: sp.Expr) -> bool:
        if scale.has(sp.Piecewise, sp.Max, sp.Min, sp.sign, sp.Abs, Dot):
            return True
        laws = (law_of(model, name) for name in scale.free_symbols)
        return not all(own and all(isinstance(part, Continuous) for part in own.parts) for own in laws)

    for part in law.parts:
        if isinstance(part, Atom) and part.value.free_symbols:
            return True
        if isinstance(part, Lattice) and sp.Tuple(part.shift, part.scale).free_symbols:
            return True
        # A law times a formula has the formula's size under its density.
        if any(may_rest_at_zero(size.args[0]) for size in part.weight.atoms(sp.Abs) if not size.has(VALUE)):
            return True
    return False


def value_of(name: sp.Symbol, truth: Truth) -> sp.Expr | Array:
    stem, index = split_name(name.name)
    return truth[name.name] if name.name in truth else truth[stem].at(index)


def names_in(law: Law) -> set[sp.Symbol]:
    return {name for formula in law.formulas() for name in formula.free_symbols} - {VALUE}


@lru_cache(maxsize=1024)
def gaussian_variance(law: Law) -> sp.Expr | None:
    """Its variance, if it is a centred Gaussian that depends on nothing else."""
    part = law.parts[0]
    if len(law.parts) > 1 or not isinstance(part, Continuous) or (part.low, part.high) != (-sp.oo, sp.oo):
        return None
    variance = sp.cancel(-VALUE * part.weight / part.weight.diff(VALUE))
    return None if variance.free_symbols else variance
