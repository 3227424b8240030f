"""A model's laws in doubles, with its vectors kept whole.

Each table is a map from standard normal coordinates, so that a sampler needs no density of the prior, and meets no
edge, atom or constraint. An entry's array has three leading axes (trial, rule, example) and then the entry's shape.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, reduce
from itertools import pairwise

import numpy as np
import sympy as sp

from derive.errors import Undecided
from derive.integrals.draws import quantile, shape_of
from derive.integrals.information.simulation.maps import Interpolated, on_sphere
from derive.language.vectors import Dot, Loop, Sealed, component, split_name
from derive.model.elaboration import Entry
from derive.model.families import FAMILIES
from derive.model.labels import labels
from derive.model.laws import VALUE, Atom, Continuous, Dirichlet, Independent, Lattice, Law, Part, Sphere
from derive.model.rows import gaussian_variance, names_in
from derive.model.scalars import Variable
from numeric.arithmetic import Floats, Mask
from numeric.effort import Budget
from numeric.frames import Frame
from numeric.sampling.doubles import DOUBLE, log_of
from numeric.switches import derivative, factored

Values = dict[str, Floats]

_MOST_LAWS = 256
ROWS_FOR_A_TABLE = 24
_LOCATION_AND_SCALE = ("Cauchy", "Laplace", "Logistic")


class _Grid(Frame):
    """A frame whose arrays broadcast, so that what a rule or an example alone decides is computed once."""

    def __init__(self, columns: Mapping[sp.Symbol, Floats]) -> None:
        super().__init__(DOUBLE, columns, np.zeros(1), 0.0, Budget())
        self.shape = np.broadcast_shapes((1, 1, 1), *(x.shape for x in columns.values()))

    def spread(self, x: Floats) -> Floats:
        return np.broadcast_to(x, self.shape)

    def value(self, expression: sp.Basic) -> Floats:
        if isinstance(expression, sp.sign) and expression not in self._known:
            # Without branches, which random signs make slow.
            x = self.value(expression.args[0])
            self._known[expression] = ((x > 0).view(np.int8) - (x < 0).view(np.int8)).astype(float)
        return super().value(expression)


def _named(name: sp.Symbol, values: Values) -> Floats:
    if name.name in values:
        return values[name.name]
    stem, index = split_name(name.name)
    return reduce(lambda array, i: array[:, :, :, i], index, values[stem])


def _inner(u: Floats, v: Floats) -> Floats:
    u, v = (u, v) if u.shape[2] == 1 else (v, u)
    if u.shape[2] == 1 and v.shape[1] == 1:
        return u[:, :, 0] @ v[:, 0].swapaxes(1, 2)
    return np.asarray(np.einsum("...i,...i", u, v))


def _log_add(a: Floats, b: Floats) -> Floats:
    """Most often one of the two is −∞ at every point, and the costly functions can be skipped."""
    top, least = np.maximum(a, b), np.minimum(a, b)
    return top if least.max() == -np.inf else top + np.log1p(np.exp(np.fmax(least - top, -np.inf)))


def _only_slides(part: Part) -> bool:
    """Whether it is a fixed law plus a formula."""
    sums = [node for node in part.weight.atoms(sp.Add) if VALUE in node.args or -VALUE in node.args]
    return not part.weight.xreplace(dict.fromkeys(sums, VALUE)).free_symbols - {VALUE}


class Scalar:
    """The law of one number, with a symbol for each inner product in it."""

    def __init__(self, name: sp.Symbol, law: Law) -> None:
        self.products: dict[Dot, sp.Symbol] = {}
        self.variable = Variable(name, law.rewritten(self._plain))
        self.names = sorted(names_in(self.variable.law) - set(self.products.values()), key=str)
        self.behind = {*self.names, *(name for product in self.products for name in product.free_symbols)}
        self.is_rule = len(law.parts) == 1 and isinstance(law.parts[0], Atom)

    def _plain(self, f: sp.Expr) -> sp.Expr:
        while loops := f.atoms(Loop):
            f = f.xreplace({loop: loop.written_out() for loop in loops})
        for product in sorted(f.atoms(Dot), key=str):
            self.products.setdefault(product, sp.Symbol(f"product {len(self.products)}", real=True))
        f = f.xreplace(self.products)
        return f.replace(Sealed, lambda total: total) if f.has(Sealed) else f

    def columns(self, values: Values) -> dict[sp.Symbol, Floats]:
        columns = {name: _named(name, values) for name in self.names}
        for product, own in self.products.items():
            vectors = Frame(DOUBLE, {v: _named(v, values) for v in product.free_symbols}, np.zeros(1), 0.0, Budget())
            columns[own] = _inner(*map(vectors.value, product.args[:2]))
        return columns

    def drawn(self, z: Floats, values: Values) -> Floats:
        """Any axes of z after the third are independent copies."""
        columns = {name: x.reshape(x.shape + (1,) * (z.ndim - 3)) for name, x in self.columns(values).items()}
        if self.is_rule:
            return np.broadcast_to(_Grid(columns).value(self.variable.parts[0].formulas()[1]), z.shape)
        if not columns and (variance := gaussian_variance(self.variable.law)) is not None:
            return math.sqrt(variance) * z
        if not columns:
            return self._tabled(z)
        if self.needs_tables and z.shape[2] >= ROWS_FOR_A_TABLE and all(x.size == len(z) for x in columns.values()):
            rows = ({name: x[i : i + 1] for name, x in columns.items()} for i in range(len(z)))
            return np.concatenate([self._quantile(z[i : i + 1], row) for i, row in enumerate(rows)])
        return self._quantile(z, columns)

    def _quantile(self, z: Floats, columns: Mapping[sp.Symbol, Floats]) -> Floats:
        from scipy.special import ndtr

        flat = {name: (x if x.size == 1 else np.broadcast_to(x, z.shape)).ravel() for name, x in columns.items()}
        return quantile(self.variable, ndtr(z).ravel(), flat).reshape(z.shape)

    @cached_property
    def _tabled(self) -> Interpolated:
        return Interpolated(lambda z: self._quantile(z, {}))

    @cached_property
    def needs_tables(self) -> bool:
        """Whether its density must be integrated anew for each value of its arguments, to draw from it."""
        y, law = self.variable.symbol, self.variable.law
        moved = self.behind and law.family not in _LOCATION_AND_SCALE and not all(map(_only_slides, law.parts))
        return bool(moved) and any(isinstance(p, Continuous) and not shape_of(y, p) for p in self.variable.parts)

    def nudged(self, x: Floats) -> Floats:
        """The draws from its densities, moved to the next double within their range."""
        parts = self.variable.parts
        atoms = [part.value for part in parts if isinstance(part, Atom)]
        tops = [part.high for part in parts if isinstance(part, Continuous)]
        if not tops or len(atoms) + len(tops) < len(parts) or not all(atom.is_number for atom in atoms):
            return x
        down = np.isin(x, [float(top) for top in tops if top.is_number])
        fixed = np.isin(x, [float(atom) for atom in atoms])
        return np.where(fixed, x, np.nextafter(x, np.where(down, -np.inf, np.inf)))

    @cached_property
    def movers(self) -> set[sp.Symbol]:
        """The names with which its point masses slide. Those under a step only make them jump."""
        places = sp.Tuple(
            *(p.value for p in self.variable.parts if isinstance(p, Atom)),
            *(f for p in self.variable.parts if isinstance(p, Lattice) for f in (p.shift, p.scale)),
        )
        steps = places.atoms(sp.core.relational.Relational, sp.sign, sp.Heaviside, sp.floor, sp.ceiling)
        names, walk = set[sp.Symbol](), sp.preorder_traversal(places)
        for node in walk:
            if node in steps:
                walk.skip()
            elif node.is_Symbol:
                names.add(node)
        if places.has(sp.Abs):
            # u/|u| is a step too.
            names = {name for name in names if any(factored(derivative(f, name)) != 0 for f in places)}
        vectors = (product.free_symbols for product, own in self.products.items() if own in names)
        return names.union(*vectors) - set(self.products.values())

    @cached_property
    def blurs_labels(self) -> bool:
        """Whether two of its labels are so close that they would be taken for one."""
        atoms = (part.value for part in self.variable.parts if isinstance(part, Atom))
        known = {x for value in atoms for x in labels(value, {}) or () if x.is_real}
        return any(abs(b - a) < 1e-12 * abs(b) for a, b in pairwise(sorted(map(float, known))))

    def points(self, values: Values) -> Iterator[Floats]:
        """The place of each atom, and of one point of each lattice, where it has mass. Elsewhere 0."""
        grid = _Grid(self.columns(values))
        for part in self.variable.parts:
            if isinstance(part, Atom):
                yield np.where(grid.spread(grid.value(part.weight)) > 0, grid.value(part.value), 0)
            elif isinstance(part, Lattice):
                yield grid.spread(grid.value(part.shift + part.scale * sp.pi))

    def misses(self, y: Floats, values: Values) -> Mask:
        """For a deterministic rule, where it does not give y."""
        return np.abs(y - _Grid(self.columns(values)).value(self.variable.parts[0].formulas()[1])) > 1e-13 * np.abs(y)

    def log_weight(self, y: Floats, massive: Mask, values: Values) -> Floats:
        """ln of the mass at y where `massive` holds, and of the density elsewhere."""
        name, columns = self.variable.symbol, self.columns(values)
        grid, found = _Grid(columns | {name: y}), []
        for part in self.variable.parts:
            wanted = ~massive if isinstance(part, Continuous) else massive
            if not wanted.any():
                continue
            frame, place = grid, y
            if isinstance(part, Atom):
                inside = np.abs(y - grid.value(part.value)) <= 1e-13 * np.abs(y)
            else:
                if isinstance(part, Lattice):
                    exact = (y - grid.value(part.shift)) / grid.value(part.scale)
                    place = np.rint(exact)
                    frame, wanted = _Grid(columns | {name: place}), wanted & (np.abs(exact - place) < 1e-9)
                inside = (grid.value(part.low) <= place) & (place <= grid.value(part.high))
            log, inside = grid.spread(log_of(frame, part.weight)), inside if wanted.all() else inside & wanted
            found.append(log if inside.all() else np.where(inside, log, -np.inf))
        found = [np.fmax(log, -np.inf) for log in found or [np.full(grid.shape, -np.inf)]]
        return np.asarray(reduce(_log_add, found))


def laws_of(entry: Entry) -> list[Scalar]:
    """One for all the components if they share a law. A Dirichlet vector has a gamma variable for each."""
    law = entry.law
    if isinstance(law, Law):
        return [Scalar(entry.symbol, law)]
    if isinstance(law, Independent) and law.common and entry.line.table != "output":
        return [Scalar(entry.symbol, law.common)]
    if isinstance(law, Sphere):
        return []
    if math.prod(entry.shape) > _MOST_LAWS:
        raise Undecided(f"`{entry.line.name}` has more than {_MOST_LAWS} components to simulate one by one")
    if isinstance(law, Dirichlet):
        return [
            Scalar(component(entry.symbol, (i,)), FAMILIES["gamma"].law(a, sp.S.One)) for i, a in enumerate(law.weights)
        ]
    assert isinstance(law, Independent)
    return [Scalar(component(entry.symbol, i), law.laws.element(i)) for i in law.laws.indices()]


def _width(entry: Entry, laws: list[Scalar]) -> int:
    """The number of its coordinates."""
    if isinstance(entry.law, Sphere):
        return math.prod(entry.shape[:-1]) * max(1, entry.shape[-1] - 1)
    return 0 if all(law.is_rule for law in laws) else math.prod(entry.shape)


class Table:
    """The entries of the prior or of the inputs that the `needed` names depend on."""

    def __init__(self, entries: Sequence[Entry], needed: set[sp.Symbol]) -> None:
        self.entries: list[tuple[Entry, list[Scalar]]] = []
        for entry in reversed(entries):
            if any(entry.line.name in (name.name, split_name(name.name)[0]) for name in needed):
                self.entries.insert(0, (entry, laws := laws_of(entry)))
                needed = needed.union(*(law.behind for law in laws))
        self.widths = [_width(entry, laws) for entry, laws in self.entries]
        self.dimension = sum(self.widths)

    def can_slide(self, names: set[sp.Symbol]) -> bool:
        """Whether one of these takes a continuum of values."""
        stems = {stem for name in names for stem in (name.name, split_name(name.name)[0])}
        return any(
            not laws
            or any(any(isinstance(p, Continuous) for p in y.variable.parts) or self.can_slide(y.movers) for y in laws)
            for entry, laws in self.entries
            if entry.line.name in stems
        )

    def at(self, z: Floats, nudged: bool = False) -> Values:
        values: Values = {}

        def drawn(law: Scalar, own: Floats) -> Floats:
            return law.nudged(law.drawn(own, values)) if nudged else law.drawn(own, values)

        for (entry, laws), own in zip(self.entries, np.split(z, np.cumsum(self.widths), axis=3), strict=False):
            own = own if own.shape[3] else np.zeros((*z.shape[:3], math.prod(entry.shape)))
            if len(laws) > 1:
                own = np.stack([drawn(law, own[..., i]) for i, law in enumerate(laws)], axis=3)
            elif isinstance(entry.law, Sphere):
                own = float(entry.law.radius) * on_sphere(
                    own.reshape(*z.shape[:3], *entry.shape[:-1], -1), entry.shape[-1]
                )
            else:
                own = drawn(laws[0], own)
            own = own.reshape(*z.shape[:3], *entry.shape)
            values[entry.line.name] = own / own.sum(axis=3, keepdims=True) if isinstance(entry.law, Dirichlet) else own
        return values
