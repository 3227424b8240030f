"""The inner products w·x through which a model sees its vectors, whether written with dot or term by term."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache

import sympy as sp
from sympy.core.relational import Relational

from derive.language.vectors import Dot, component, split_name, symbol
from derive.model.elaboration import Elaborated
from derive.model.laws import VALUE, Independent, Law
from derive.model.rows import Row, is_parameter
from derive.model.scalars import MOST_COMPONENTS, Variable


@dataclass(frozen=True)
class Field:
    w: Row
    x: Row

    @property
    def n(self) -> int:
        return self.w.n

    @property
    def formula(self) -> sp.Expr:
        if self.w.is_whole:
            return Dot(self.w.names[0], self.x.names[0], self.n)
        return sp.Add(*(w * x for w, x in zip(self.w.names, self.x.names, strict=True)))


@dataclass(frozen=True, eq=False)
class Fields:
    """The outputs, in which each inner product of a parameter with an input is one node, a key of `fields`.

    No two fields share a weight. `scalars` are the other parameters in the outputs, and `loose` the other inputs.
    """

    outputs: tuple[Variable, ...]
    fields: dict[sp.Expr, Field]
    scalars: tuple[sp.Symbol, ...]
    loose: tuple[sp.Symbol, ...]


def overlap(rows: list[Row], scalars: tuple[sp.Symbol, ...] = ()) -> bool:
    """Whether some component lies in two of them."""
    wholes = [row.names[0] for row in rows if row.is_whole]
    singles = [*scalars, *(name for row in rows if not row.is_whole for name in row.names)]
    homes = {component(symbol(stem), index[:-1]) for stem, index in (split_name(s.name) for s in singles) if index}
    return len({*wholes, *singles}) < len(wholes) + len(singles) or not homes.isdisjoint(wholes)


def scalar_outputs(model: Elaborated) -> tuple[Variable, ...] | None:
    """None if they are too many, or lie on a sphere or a simplex."""
    outputs = []
    for entry in model.outputs:
        if isinstance(law := entry.law, Law):
            outputs.append(Variable(entry.symbol, law))
        elif isinstance(law, Independent) and sp.prod(law.shape) <= MOST_COMPONENTS:
            outputs += [Variable(component(entry.symbol, i), law.laws.element(i)) for i in law.laws.indices()]
        else:
            return None
    return tuple(outputs)


@lru_cache(maxsize=16)
def fields_of(model: Elaborated) -> Fields | None:
    """None if there is no inner product, or if a weight is also used outside its own."""
    finder = _Finder(model)
    outputs = [Variable(y.symbol, y.law.rewritten(finder.gathered)) for y in scalar_outputs(model) or ()]
    names = sorted(finder.names - {VALUE}, key=str)
    scalars = tuple(name for name in names if is_parameter(model, name))
    fields = dict(sorted(finder.fields.items(), key=lambda item: split_name(item[1].w.names[0].name)))
    if not fields or finder.other_products or overlap([each.w for each in fields.values()], scalars):
        return None
    return Fields(tuple(outputs), fields, scalars, tuple(name for name in names if name not in scalars))


def _without_lengths(f: sp.Basic) -> sp.Basic:
    """A sign, or a comparison with 0, is the same without a factor |w|."""
    if not (isinstance(f, sp.sign) or (isinstance(f, Relational) and f.rhs == 0)):
        return f
    factors = sp.Mul.make_args(f.args[0])
    kept = [g for g in factors if not (isinstance(base := g.as_base_exp()[0], Dot) and base.args[0] == base.args[1])]
    return f if len(kept) == len(factors) else f.func(sp.Mul(*kept), *f.args[1:])


@dataclass
class _Finder:
    model: Elaborated
    fields: dict[sp.Expr, Field] = field(default_factory=dict)
    names: set[sp.Symbol] = field(default_factory=set)
    other_products: bool = False
    _done: dict[sp.Basic, sp.Basic] = field(default_factory=dict)
    _written: dict[Field, sp.Expr] = field(default_factory=dict)

    def gathered(self, f: sp.Basic) -> sp.Basic:
        if f.is_Symbol:
            self.names.add(f)
        elif (plain := _without_lengths(f)) is not f:
            return self.gathered(plain)
        elif f.args and f not in self._done:
            self._done[f] = self._dot(f) if isinstance(f, Dot) else self._sum(f) if f.is_Add else self._rebuilt(f)
        return self._done.get(f, f)

    def _rebuilt(self, f: sp.Basic) -> sp.Basic:
        args = tuple(map(self.gathered, f.args))
        return f if args == f.args else f.func(*args)

    def _pair(self, a: sp.Symbol, b: sp.Symbol) -> tuple[sp.Symbol, sp.Symbol] | None:
        """The weight and the input, if there is one of each."""
        if VALUE in (a, b) or is_parameter(self.model, a) == is_parameter(self.model, b):
            return None
        return (a, b) if is_parameter(self.model, a) else (b, a)

    def _dot(self, product: Dot) -> sp.Expr:
        pair, n = self._pair(*product.args[:2]), int(product.args[2])
        if pair is None or n == 1:
            self.other_products = True
        else:
            self.fields[product] = Field(Row(self.model, pair[:1], n), Row(self.model, pair[1:], n))
        return product

    def _sum(self, total: sp.Add) -> sp.Expr:
        groups: dict[sp.Expr, list[tuple[sp.Symbol, sp.Symbol]]] = defaultdict(list)
        rest = []
        for term in total.args:
            names = [factor for factor in term.args if factor.is_Symbol] if term.is_Mul else []
            scale = sp.Mul(*(factor for factor in term.args if not factor.is_Symbol)) if len(names) == 2 else term
            if scale.is_number and names and (pair := self._pair(*names)):
                groups[scale].append(pair)
            else:
                rest.append(term)
        # One weight times one input is a field only beside a longer one.
        beside = any(isinstance(factor, Dot) for term in rest for factor in sp.Mul.make_args(term))
        if not (groups and beside) and not any(len(pairs) > 1 for pairs in groups.values()):
            return self._rebuilt(total)
        found = []
        for scale, pairs in groups.items():
            w, x = zip(*sorted(pairs, key=lambda pair: split_name(pair[1].name)), strict=True)
            if len(set(x)) < len(x):
                rest += [scale * a * b for a, b in pairs]
                continue
            written = Field(Row(self.model, w, len(w)), Row(self.model, x, len(x)))
            node = self._written.setdefault(written, sp.Dummy("field", real=True))
            self.fields[node] = written
            found.append(scale * node)
        return sp.Add(*found, *map(self.gathered, rest))
