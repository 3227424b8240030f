"""Many outputs, each with its own parameters. At each input 1 - Δ is the product of the blocks' affinities.

So Δ lies between the largest of the blocks' distances and their sum, and d adds. Near a zero Δ ≈ Σ Δ_i, and the
constants add too, unless blocks that are not smooth share an input.
"""

import math
from dataclasses import replace

import mpmath
import sympy as sp

from derive.asymptotics.constants import concluded
from derive.asymptotics.hypotheses import hypotheses_of
from derive.asymptotics.narration import EXCHANGE, conclusion, information_step
from derive.asymptotics.vectors.formula import lengths
from derive.asymptotics.vectors.means import on_atom, spread_mass
from derive.asymptotics.vectors.notation import fresh, is_short
from derive.asymptotics.vectors.scores import kinks
from derive.asymptotics.vectors.standin import Derive, last
from derive.distance.subject import Subject
from derive.errors import Undecided
from derive.language.steps import step
from derive.language.vectors import Dot, Loop, Product, Total, component, split_place, starred, symbol
from derive.model.blocks import Blocks
from derive.model.elaboration import Entry
from derive.model.laws import Independent, Law, Sphere
from derive.model.rows import is_tied, names_in
from derive.model.scalars import MOST_COMPONENTS
from derive.model.sizes import axis
from derive.results import Dimension, Step
from numeric.approximation import Approximation


def _laws(entry: Entry) -> list[Law]:
    law = entry.law
    if isinstance(law, Independent):
        return [law.common] if law.common else law.laws.flat()
    return [law] if isinstance(law, Law) else []


def _held(entry: Entry) -> set[sp.Symbol]:
    """The names in its law."""
    return {name for law in _laws(entry) for name in names_in(law)}


def _freedom(entry: Entry, shape: list[sp.Expr]) -> sp.Expr:
    """Of an entry with this shape."""
    is_free = isinstance(entry.law, Law | Independent)
    return sp.Mul(*shape) if is_free else sp.Mul(*shape[:-1]) * (shape[-1] - 1)


def _size(entry: Entry) -> sp.Expr:
    return _freedom(entry, list(map(sp.S, entry.shape)))


def _off_atoms(entry: Entry, one: Subject) -> sp.Expr:
    """The directions of an entry that no atom of its prior holds fixed: at w*, or on average."""
    if not isinstance(entry.law, Law):
        return _size(entry)
    return (
        spread_mass(entry.law) if one.truth is None else sp.S(int(not on_atom(entry.law, one.truth[entry.line.name])))
    )


def _has_no_breaks(one: Subject) -> bool:
    return not one.model.inputs and kinks(one.scalars) == []


class Products:
    def __init__(self, subject: Subject, blocks: Blocks, local: bool, derive: Derive) -> None:
        self.subject, self.blocks, self.size = subject, blocks, math.prod(blocks.shape)
        self.own = [entry for entry in blocks.own if entry.line.table == "prior"]
        self.shared = [entry for entry in blocks.shared if entry.line.table == "prior"]
        self.shares_inputs = len(self.shared) < len(blocks.shared)
        # Each block is given the whole of the other entries, which is harmless only if nothing depends on its part.
        stems = {split_place(name.name)[0] for e in (*subject.model.prior, *subject.model.inputs) for name in _held(e)}
        self.on_sphere = any(isinstance(e.law, Sphere) and e.shape == blocks.shape for e in self.own)
        self.linked = self.on_sphere or any(map(_held, blocks.own))
        if (
            stems & {entry.line.name for entry in blocks.own}
            or any(_held(e) for e in blocks.own if e not in self.own)
            or any(is_tied(subject.model, law) for entry in self.own for law in _laws(entry))
        ):
            raise Undecided("the blocks of outputs depend on each other through their priors or their inputs")
        self.stand_ins = [Subject(block.model, block.truth) for block in blocks.kinds]
        self.found = [last(derive(each, local)) for each in self.stand_ins]
        if failed := next((r for r in self.found if r.status != "proved"), None):
            raise Undecided(f"for one block of outputs, {failed.reason}")
        self.counts = [len(block.places) for block in blocks.kinds]

    @property
    def _is_smooth(self) -> bool:
        return all(r.gamma is not None and set(r.gamma) <= {2} for r in self.found)

    def _summed(self, values: list[sp.Expr | None]) -> sp.Expr | None:
        return None if None in values else sp.Add(*map(sp.Mul, self.counts, values))

    def _over_blocks(self, kind: type[Loop], formulas: list[sp.Expr | None]) -> sp.Expr | None:
        names = {s.name for entry in self.own for s in (entry.symbol, starred(entry.symbol))}

        def placed(f: sp.Expr, place: tuple[int | str, ...]) -> sp.Expr:
            places = {s: split_place(s.name) for s in f.free_symbols}
            return f.xreplace(
                {s: component(symbol(stem), place + i) for s, (stem, i) in places.items() if stem in names}
            )

        if None in formulas or (len(formulas) > 1 and self.size > MOST_COMPONENTS):
            return None
        if len(formulas) > 1 or self.size <= 3:
            return kind.join(
                *(placed(f, p) for f, block in zip(formulas, self.blocks.kinds, strict=True) for p in block.places)
            )
        letters = [fresh(self.subject.model, letter) for letter in "lq"[: len(self.blocks.shape)]]
        found = placed(formulas[0], tuple(letter.name for letter in letters))
        for letter, n in reversed(list(zip(letters, self.blocks.shape, strict=True))):
            found = kind(found, letter, n)
        return found

    def result(self) -> Dimension:
        first, averaged = self.found[0], self.subject.truth is None
        affinity = (
            None
            if self.shares_inputs
            else self._over_blocks(Product, [None if r.delta is None else 1 - r.delta for r in self.found])
        )
        adds = self._is_smooth or not self.shares_inputs
        leading = self._over_blocks(Total, [r.leading for r in self.found]) if adds else None
        delta = None if affinity is None else 1 - affinity
        result = self._counted()
        steps = [*self._block_steps(), *self._whole_steps(delta, leading, result)]
        found = first.hypotheses or hypotheses_of(self.stand_ins[0])
        same = len({block.model.outputs[0].law for block in self.blocks.kinds}) == 1 and (
            len(self.found) == 1 or not averaged
        )
        hypotheses = tuple(
            replace(h, reason=f"in each block, {h.reason}")
            if same
            else replace(h, holds=None, reason="the blocks differ")
            for h in found
        )
        result = replace(result, delta=delta, leading=leading, steps=tuple(steps), hypotheses=hypotheses)
        regular = averaged and self._is_smooth and any(s.statement.startswith("I_m") for s in first.steps)
        assuming = (EXCHANGE,) * averaged
        if not self.own and adds and len(self.found) == 1:
            assert first.d is not None
            because = f"Δ is {self.size} times that of one output, so an example counts as {self.size}"
            constant = None if first.constant is None else first.constant + first.d * sp.log(self.size)
            return concluded(result, constant, because, assuming, regular)
        if self.shared or self.linked or not adds:
            why = "the blocks are tied together by what they share"
            return concluded(result, None, f"Laplace's method. There is no constant, since {why}", assuming, regular)
        because = "the integral is the product of those of the blocks, so their constants add"
        constant = self._summed([r.constant for r in self.found])
        result = concluded(result, constant, because, assuming, regular)
        return self._with_values(result, because, assuming) if constant is None else result

    def _counted(self) -> Dimension:
        """d, γ and the count in the sizes."""
        first, outputs = self.found[0], sp.Mul(*lengths(self.subject.model.outputs[0]))
        depth = len(self.blocks.shape)
        if not self.own and len(self.found) == 1:
            return Dimension(
                "proved",
                first.d,
                first.loglog,
                first.gamma,
                d_symbolic=first.d_symbolic if any(e.shape for e in self.shared) else first.d,
            )
        if self.on_sphere:
            return self._counted_on_sphere()
        if self.shared:
            return self._counted_with_shared()
        if self.linked and self.subject.truth is not None:
            raise Undecided("the prior of the blocks has parameters of its own, which would have to be integrated out")
        gammas = [None if r.gamma is None else r.gamma * n for r, n in zip(self.found, self.counts, strict=True)]
        gamma = None if None in gammas else tuple(g for each in gammas for g in each or ())
        vectors = any(len(e.shape) > depth for e in self.blocks.own) or any(e.shape for e in self.blocks.shared)
        one = first.d_symbolic if vectors else first.d
        moved = {axis(e.line.name, k): axis(e.line.name, k + depth) for e in self.blocks.own for k in range(2)}
        sizes = outputs * one.xreplace(moved) if one is not None and len(self.found) == 1 else None
        d, loglog = self._summed([r.d for r in self.found]), self._summed([r.loglog for r in self.found])
        return Dimension("proved", d, loglog, gamma, d_symbolic=sizes)

    def _counted_with_shared(self) -> Dimension:
        """A sum of positive definite blocks is positive definite in all the parameters that they hold."""
        shared, names = sum(map(_size, self.shared)), {entry.line.name for entry in self.own}
        count = sp.S(shared)
        for one, found, number in zip(self.stand_ins, self.found, self.counts, strict=True):
            own = sum(_off_atoms(entry, one) for entry in one.model.prior if entry.line.name in names)
            smooth = set(found.gamma) <= {2} if found.gamma is not None else _has_no_breaks(one)
            if not smooth or (found.d, found.loglog) != (sp.S(own + shared) / 2, 0):
                raise Undecided("the blocks share parameters, and one block alone does not determine them all smoothly")
            count += number * own
        entries = self.own + self.shared
        sizes = sp.Add(*(_freedom(e, lengths(e)) for e in entries)) / 2 if count == sum(map(_size, entries)) else None
        gamma = (sp.S(2),) * count if self._is_smooth else None
        return Dimension("proved", count / 2, sp.S.Zero, gamma, d_symbolic=sizes)

    def _counted_on_sphere(self) -> Dimension:
        """Δ grows alike in every component, and so in every direction along the sphere."""
        (gamma, d, loglog), *others = {(r.gamma, r.d, r.loglog) for r in self.found}
        if (
            self.shared
            or self.own[1:]
            or others
            or gamma is None
            or len(gamma) != 1
            or (d, loglog) != (1 / gamma[0], 0)
        ):
            raise Undecided("the blocks share out a sphere, and Δ was not shown to grow alike in all its components")
        (entry,) = self.own
        count = _size(entry)
        return Dimension("proved", count * d, loglog, gamma * count, d_symbolic=_freedom(entry, lengths(entry)) * d)

    def _block_steps(self) -> list[Step]:
        names = ", ".join(entry.line.name for entry in (*self.blocks.own, *self.subject.model.outputs))
        because = f"the {self.size:,} blocks of outputs are independent given the inputs"
        because += f". Here {names} stand for the parts in one"
        if len(self.found) > 1:
            because += f". There are {len(self.found)} kinds of block, and the others go likewise"
        # The constant of one block means nothing where the blocks are tied together.
        hidden = ("F(m)", "I_m", *["c(w"] * bool(self.linked or (self.own and self.shared)))
        own = [s for s in self.found[0].steps if not s.statement.startswith(hidden)]
        return [step("‹For one block:›", because=because), *own]

    def _whole_steps(self, delta: sp.Expr | None, leading: sp.Expr | None, counted: Dimension) -> list[Step]:
        steps = []
        if is_short(delta):
            steps.append(step("‹For all blocks:›  Δ(w, w*) = {}", delta, because="their affinities 1 − Δ multiply"))
        elif (gram := self._gram()) is not None:
            steps.append(gram)
        if is_short(leading):
            steps.append(step("‹For all blocks:›  Δ ≈ {}", leading, because="near w* the distances add"))
        because = "Δ lies between the largest of the blocks' distances and their sum, so their directions add"
        if self.on_sphere:
            because += ", less the one that would leave the sphere"
        if self.shared:
            because += ". Each block determines the shared parameters, which count once"
        return [*steps, step("d = {}", counted.d, because=because)]

    def _gram(self) -> Step | None:
        """Only a Gaussian affinity exp(-q (h·x)²/2) has the mean 1/√(1 + q|h|²), and their product is Gaussian."""
        delta = self.found[0].delta
        products = delta.atoms(Dot) if delta is not None and len(self.own) == 1 and not self.shared else set()
        if (
            delta is None
            or len(products) != 1
            or len(self.blocks.shared) != 1
            or len(self.found) > 1
            or self.subject.truth
        ):
            return None
        if not (q := sp.cancel(((1 - delta) ** -2 - 1) / products.pop())).is_number:
            return None
        w = self.own[0].symbol
        because = "the product of the affinities is a Gaussian in the shared input, whose mean is a determinant"
        return step(
            "‹For all blocks:›  Δ(w, w*) = 1 − 1/√det(1 + {} G),  G[i, j] = ({})·({})",
            q,
            *(component(w, (k,)) - starred(component(w, (k,))) for k in "ij"),
            because=because,
        )

    def _with_values(self, result: Dimension, because: str, assuming: tuple[str, ...]) -> Dimension:
        """Where the constants of the blocks are numbers with no closed form."""

        def total(values: list[Approximation | None]) -> Approximation | None:
            pairs = [(n, value) for n, value in zip(self.counts, values, strict=True) if value is not None]
            with mpmath.workdps(50):
                found = Approximation(sum(n * v.value for n, v in pairs), sum(n * v.error for n, v in pairs))
            return found if len(pairs) == len(values) else None

        assert result.d is not None and result.loglog is not None
        value, information = (
            total([r.constant_value for r in self.found]),
            total([r.information_constant_value for r in self.found]),
        )
        steps = [s for s in result.steps if not s.statement.startswith(("F(m)", "I_m"))]
        steps.append(conclusion(result.d, result.loglog, None, value, because, assuming))
        if len(steps) < len(result.steps):
            steps.append(information_step(result.d, None, information))
        precise = (v if v and v.reaches(20) else None for v in (value, information))
        return replace(
            result, steps=tuple(steps), constant_value=next(precise), information_constant_value=next(precise)
        )
