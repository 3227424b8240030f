"""Trees: a law that sees the signs of h fields, on disjoint isotropic inputs and with an isotropic prior.

Δ is multilinear in the θ_k/π and never negative, so its zeros are corners of the cube of angles: the sets of units
that can be turned round with no change to the law. About each, Δ ≈ Σ A_k θ_k/π with the influences A_k, and the
integral is a product of those of h perceptrons.
"""

from collections.abc import Callable

import sympy as sp

from derive.algebra.domain import Domain
from derive.algebra.forms import logarithm
from derive.asymptotics.constants import concluded, value_of
from derive.asymptotics.narration import exponent_step
from derive.asymptotics.vectors.boolean import Function, function_of
from derive.asymptotics.vectors.formula import tally
from derive.asymptotics.vectors.multilinear import MOST_UNITS_WRITTEN, closed_form
from derive.asymptotics.vectors.notation import at_truth, fresh, is_short, over, plural, typical
from derive.asymptotics.vectors.perceptron import log_mass, perceptron
from derive.asymptotics.vectors.wide import with_wide_limit
from derive.distance.subject import Subject
from derive.distance.symmetry import ANGLE, Tree
from derive.language.steps import step
from derive.language.vectors import Loop, Total, component, symbol
from derive.model.rows import Row
from derive.results import Dimension, Step


def unmoved() -> Dimension:
    told = (step("Δ(w, w*) = 0", because="the output has the same law on both sides of every boundary"),)
    zero = sp.S.Zero
    return concluded(Dimension("proved", zero, zero, (), zero, zero, steps=told), zero, "∫dw 1 = 1")


def tree(subject: Subject, model: Tree, local: bool) -> Dimension:
    function = function_of(model.outputs, list(model.units))
    if not function.units:
        return unmoved()
    if len(model.units) == 1:
        return perceptron(subject, model.units[function.units[0]].w, function.influence(0))
    return _Derivation(subject, model, function).result(local)


def _angle(row: Row) -> sp.Expr:
    return sp.acos(row.cosine, evaluate=False)


def _log(influence: sp.Expr) -> sp.Expr:
    """With the power of 2 taken out, which would otherwise be written in full."""
    twos = sp.multiplicity(2, influence.as_coeff_Mul()[0].q)
    return logarithm(influence * 2**twos, Domain()) - twos * sp.log(2)


class _Derivation:
    def __init__(self, subject: Subject, model: Tree, function: Function) -> None:
        self.subject, self.model, self.function = subject, model, function
        self.groups = [[model.units[s].w for s in units] for units in function.classes]
        self.rows = [row for group in self.groups for row in group]
        self.h, self.k = len(self.rows), fresh(subject.model, "k")
        self.influences = [function.influence(j) for j in range(len(self.groups))]
        self.form = closed_form(function, fresh(subject.model, "i"), fresh(subject.model, "j"))

    def _over_angles(self, kind: type[Loop], body: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
        """In θ[k], for the steps."""
        if self.h <= 3 or self.h < len(self.model.units):
            return kind.join(*(body(self.model.angles[s]) for s in self.function.units))
        return kind(body(component(ANGLE, (self.k.name,))), self.k, self.h)

    def _delta(self) -> sp.Expr | None:
        if self.form is None:
            return None
        angles = [_angle(row) for row in self.rows] if self.h <= MOST_UNITS_WRITTEN else []
        delta = self.form.build(lambda kind, body: over(kind, self.rows, lambda row: body(_angle(row))), angles)
        return None if delta.has(sp.Integral, sp.Sum) else delta

    def result(self, local: bool) -> Dimension:
        d = sum(row.n - 1 for row in self.rows)
        gammas, pairs = [sp.S.One] * d, list(zip(self.influences, self.groups, strict=True))
        leading = sp.Add(*(a * over(Total, rows, lambda w: sp.sqrt(2 - 2 * w.cosine)) / sp.pi for a, rows in pairs))
        zeros = 1 if local else self.function.symmetries
        steps = (*self._exact_steps(), *self._leading_steps(), exponent_step(gammas, sp.S(d)))
        result = Dimension(
            "proved",
            sp.S(d),
            sp.S.Zero,
            tuple(gammas),
            at_truth(self.subject, self._delta()),
            at_truth(self.subject, leading),
            steps=steps if local else (*steps, _zeros_step(zeros)),
            d_symbolic=tally([(row, -1) for row in self.rows]),
        )
        constant = sp.Add(
            *(sum(row.n - 1 for row in rows) * _log(a) for a, rows in pairs),
            *(-log_mass(row.n) for row in self.rows),
            -(zeros.bit_length() - 1) * sp.log(2),
        )
        because = (
            "Watson's lemma in each angle, whose density goes like θ^(n − 2) for a unit with n inputs, whatever w* is. "
            "Each unit loses its length, so d counts the weights less the units"
        )
        result = concluded(result, constant, because + "; only directions near those of w* count" * local)
        return with_wide_limit(result, self.function)

    def _exact_steps(self) -> list[Step]:
        because = (
            "the inputs of the units are isotropic and disjoint, so unit k disagrees with its teacher with probability "
            "θ[k]/π, independently of the other units and of the teacher's signs"
        )
        rows = [unit.w for unit in self.model.units.values()]
        if (row := typical(rows)) is not None:
            pairs = [(component(ANGLE, (self.k.name,)), row)]
        else:
            pairs = list(zip(self.model.angles.values(), rows, strict=True))
        shown = pairs if is_short(sp.Tuple(*(w.cosine for _, w in pairs[:6]))) and len(pairs) < 6 else pairs[:1]
        template = ",  ".join(["{} = {}"] * len(shown)) + "‹, and so on for each unit›" * (len(shown) < len(pairs))
        steps = [step(template, *(f for angle, w in shown for f in (angle, _angle(w))), because=because)]
        angles = [self.model.angles[s] for s in self.function.units]
        closed = self.form and self.form.build(self._over_angles, angles)
        if not is_short(closed) or (len(self.groups) == 1 and 1 < self.function.steps[0] < self.h > 3):
            steps.append(self._sum_step())
        if self.form and is_short(closed):
            steps.append(step("Δ(w, w*) = {}", closed, because=self.form.reason))
        return steps

    def _sum_step(self) -> Step:
        if len(self.groups) > 1:
            because = "the mean over the set S of units that flip, where g(S) is the mean distance that this makes"
            return step("Δ(w, w*) = ⟨g(S)⟩", because=because + ". It is linear in each angle")
        j = fresh(self.subject.model, "j")
        total = Total(sp.Mul(*(component(symbol(letter), (j.name,)) for letter in "gP")), j, self.h + 1)
        because = (
            "the units can change places, so only the number j that flip matters. P[j] is its probability, the "
            "coefficient of z^j in Π(1 − θ[k]/π + z θ[k]/π), and g[j] is the mean distance that j flips make"
        )
        g = [self.function.flipped(tuple(range(size))) for size in range(self.h + 1)] if self.h < 10 else []
        if g and is_short(sp.Tuple(*g)):
            return step(f"Δ(w, w*) = {{}},  g = ({', '.join(['{}'] * len(g))})", total, *g, because=because)
        return step("Δ(w, w*) = {}", total, because=because)

    def _leading_steps(self) -> list[Step]:
        idle = len(self.model.units) - self.h
        because = (
            "at small angles one unit flips at a time. Its influence is the mean distance that this makes, over the "
            "signs of the others"
            + f". The influence is 0 for {plural(idle, 'unit')}, which do{'es' * (idle == 1)} not count"
            * bool(idle)
        )
        if len(self.groups) > 1:
            terms = (
                a * self.model.angles[s] / sp.pi
                for a, units in zip(self.influences, self.function.classes, strict=True)
                for s in units
            )
            if is_short(leading := sp.Add(*terms)):
                return [step("Δ ≈ {}", leading, because=because)]
            body = component(symbol("A"), (self.k.name,)) * component(ANGLE, (self.k.name,))
            return [step("Δ ≈ {}", Total(body, self.k, len(self.model.units)) / sp.pi, because=because)]
        (influence,), total = self.influences, self._over_angles(Total, lambda angle: angle) / sp.pi
        if (self.h < 20 and is_short(influence)) or influence == 1:
            return [step("Δ ≈ {}", influence * total, because=because)]
        value, cells = value_of(influence), self.function.cells
        exact, formulas = "", []
        if len(self.function.steps) == 1:
            c, kappa = self.function.steps[0], self.function.distance(cells[0], cells[-1])
            exact, formulas = " = {}/{}", [kappa * sp.binomial(self.h - 1, c - 1, evaluate=False)]
            formulas.append(sp.Pow(2, self.h - 1, evaluate=False))
        decimal = "" if value is None else f" ≈ {sp.Float(value.value, 10)}"
        return [step(f"Δ ≈ {{}},  A{exact}{decimal}", symbol("A") * total, *formulas, because=because + "; it is A")]


def _zeros_step(zeros: int) -> Step:
    because = "Δ is linear in each angle and never negative, so it vanishes only where each θ[k] is 0 or π"
    if zeros == 1:
        return step(
            "Δ = 0 ‹only where every angle is› 0", because=because + "; and turning units round changes the law"
        )
    count = sp.Pow(2, zeros.bit_length() - 1, evaluate=zeros < 100)
    because += ". These are the sets of units that can be turned round with no change to the law, and Δ is alike at all"
    return step("Δ ‹has› {} ‹zeros›", count, because=because)
