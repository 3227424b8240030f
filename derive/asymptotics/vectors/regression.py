"""Laws that depend on the weights through predictors η = w·x + b, in each of which the law changes.

Let Δ at one x grow like |δη|^γ in every direction of the predictors and the other scalars. The inputs lie in no
hyperplane, so every change of w and b moves η for some x, and Δ grows alike in all the parameters: d = their number/γ.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import sympy as sp

from derive.algebra.domain import Point
from derive.algebra.forms import logarithm
from derive.asymptotics.constants import concluded
from derive.asymptotics.narration import EXCHANGE, exponent_step
from derive.asymptotics.vectors.formula import lengths, tally
from derive.asymptotics.vectors.growth import QUADRATIC_MEAN, Growth, other_zeros
from derive.asymptotics.vectors.information import (
    Information,
    information,
    mean_over_gaussian_shift,
    mean_over_length,
)
from derive.asymptotics.vectors.means import (
    COMPONENT,
    density,
    is_continuous,
    log_density_at,
    log_mass_of_atoms,
    mean,
    on_atom,
    row_entropy,
    row_log_density,
    spread_mass,
    support,
)
from derive.asymptotics.vectors.notation import at_truth, is_short
from derive.asymptotics.vectors.standin import Derive, last, scalar_priors, scalar_truth
from derive.errors import Undecided
from derive.language.steps import step
from derive.model.laws import Continuous, Law
from derive.model.rows import Row, names_in
from derive.model.scalars import Variable, domain_of
from derive.results import Dimension, Step
from numeric.inert import nesting

_SECONDS_FOR_D, _SECONDS_FOR_THE_CONSTANT = 10.0, 2.0


class Regression:
    def __init__(self, found: Growth, local: bool, derive: Derive) -> None:
        model = found.model
        self.model, self.found, self.local, self.derive = model, found, local, derive
        self.subject, self.truth, self.gamma = model.subject, model.subject.truth, found.gamma
        self.weights = [field.w for field in model.fields]
        self.scalars = scalar_priors(self.subject.model, (v.symbol for v in (*model.biases, *model.scalars)))
        self.point = scalar_truth(self.subject, (v.symbol for v in self.scalars))
        self.is_smooth = found.is_smooth
        idle = [field.w for p in model.idle for _, field in p.terms]
        self.has_atoms = not all(is_continuous(law) for w in (*self.weights, *idle) for law in w.kinds)

    def _free(self, w: Row) -> sp.Expr:
        """The directions in which the prior lets w move: at w*, or on average."""
        if w.laws is None or all(map(is_continuous, w.kinds)):
            return sp.S(w.n - (w.laws is None))
        if self.truth is not None:
            return sp.S(sum(not on_atom(law, x) for law, x in zip(w.laws, w.values(self.truth), strict=True)))
        count = sp.Add(*(n * spread_mass(law) for law, n in w.kinds.items()))
        while count.free_symbols:
            count = mean(count, scalar_priors(self.subject.model, sorted(count.free_symbols, key=str))[-1:])
        if nesting(count):
            raise Undecided("the mean mass of the atoms in the prior of the weights has no closed form")
        return count

    def _typical_predictors(self) -> list[Point]:
        """η* at inputs that lie in no hyperplane. If the inputs have a density, one input does for those near it."""
        assert self.truth is not None
        rows = list(dict.fromkeys(field.x for field in self.model.fields))
        pairs = {x: [_two_values(x, law, i) for i, law in enumerate(x.laws or [None] * x.n)] for x in rows}
        base, moves = {}, {x: [dict[sp.Symbol, sp.Expr]() for _ in range(x.n)] for x in rows}
        for predictor in self.model.predictors:
            base[predictor.symbol] = predictor.offset.xreplace(self.point)
            for scale, field in predictor.terms:
                for w, (a, b), move in zip(field.w.values(self.truth), pairs[field.x], moves[field.x], strict=True):
                    base[predictor.symbol] += scale * w * a
                    move[predictor.symbol] = scale * w * (b - a)
        steps = {tuple(m.items()) for x in rows if not all(map(is_continuous, x.kinds)) for m in moves[x]}
        return [base, *(base | {eta: base[eta] + change for eta, change in move} for move in steps)]

    def _check_truth(self) -> None:
        """That nothing degenerates at this very w*."""
        assert self.truth is not None
        idle = self.model.idle
        scalars = [*self.scalars, *scalar_priors(self.subject.model, (p.bias for p in idle if p.bias is not None))]
        point = scalar_truth(self.subject, (v.symbol for v in scalars))
        weights = [*self.weights, *(field.w for p in idle for _, field in p.terms)]
        logs = [row_log_density(w, self.truth, point) for w in weights]
        logs += [log_density_at(v.law, point[v.symbol], point) for v in scalars]
        if idle and None in logs:
            raise Undecided("w* lies on an edge of the prior, where the density of a difference of weights may vanish")
        own = {v.symbol: self.point[v.symbol] for v in self.model.scalars}
        self.found.check_at([etas | own for etas in self._typical_predictors()], self.derive)

    @cached_property
    def _length(self) -> sp.Expr | None:
        if self.truth is None:
            return None
        return sp.sqrt(sp.Add(*(x**2 for w in self.weights for x in w.values(self.truth or {}))))

    def _why_not_alone(self) -> str:
        """At w* = 0 the predictors take one value, which need not be a generic one."""
        if (why := other_zeros(self.model, _SECONDS_FOR_D)) or self._length != 0:
            return why
        point = self._typical_predictors()[0] | {v.symbol: self.point[v.symbol] for v in self.model.scalars}
        near, whole = (last(self.derive(self.model.at(point), local)) for local in (True, False))
        same = whole.status == "proved" and (whole.d, whole.constant) == (near.d, near.constant)
        return "" if same else "other values of the predictors may give the same law"

    def results(self, start: Dimension) -> Iterator[Dimension]:
        model, matrix, averaged = self.model, self.found.matrix, self.truth is None
        assuming = model.check_tails(self.found.cost()) + (QUADRATIC_MEAN,) * self.is_smooth
        if not averaged:
            self._check_truth()
        elif self.has_atoms:
            self.found.check_on_atoms()
        why = self._why_not_alone() if self.has_atoms or not (averaged or self.local) else ""
        if self.has_atoms and (why or model.idle):
            raise Undecided("the prior of the weights has atoms, and other weights may give the same law")
        fisher = Information(None, None, ())
        if self.is_smooth and matrix is not None and len(model.predictors) == 1 and not model.idle:
            fisher = information(model, matrix, self._length, self.point, self._count - len(self.scalars))
        result = self._counted(start, fisher, assuming)
        if why:
            reason = f"another zero of Δ could make d smaller: {why}. With --local, only w* itself counts"
            yield replace(result, status="bound", reason=reason)
            return
        yield result
        # On average the other zeros change only the constant.
        if averaged and fisher.log_det is not None and not (self.local or self.has_atoms):
            why = other_zeros(model, _SECONDS_FOR_THE_CONSTANT)
        yield self._concluded(result, fisher, why)

    @cached_property
    def _count(self) -> sp.Expr:
        return sp.Add(*map(self._free, self.weights)) + len(self.scalars)

    def _counted(self, start: Dimension, fisher: Information, assuming: tuple[str, ...]) -> Dimension:
        whole = self.truth is not None or not self.has_atoms
        d, gammas, delta = self._count / self.gamma, [self.gamma] * (self._count if whole else 0), self._closed()
        flat = sum(sum(f.n for _, f in p.terms) + (p.bias is not None) for p in self.model.idle)
        steps = (
            *self._distance_steps(delta),
            self._growth_step(fisher, assuming),
            *fisher.steps,
            exponent_step(gammas, d, flat=flat) if gammas else _atoms_step(d),
        )
        sizes = None if self.has_atoms else self._count_in_sizes()
        return replace(
            start,
            status="proved",
            d=d,
            loglog=sp.S.Zero,
            gamma=tuple(gammas) if whole else None,
            delta=at_truth(self.subject, delta),
            leading=at_truth(self.subject, fisher.leading),
            steps=steps,
            d_symbolic=None if sizes is None else sizes / self.gamma,
        )

    def _count_in_sizes(self) -> sp.Expr | None:
        """That of all the parameters, less those of an idle predictor."""
        idle = [field.w for p in self.model.idle for _, field in p.terms]
        biases = [p.bias for p in self.model.idle if p.bias is not None]
        rows = [(w, -(w.radius is not None)) for w in (*self.weights, *idle)]
        rows += [(Row(self.subject.model, (name,), 1), 0) for name in (*(v.symbol for v in self.scalars), *biases)]
        total = tally(rows) if all(w.is_whole for w in idle) else None
        return None if total is None else total - sum(lengths(w.entry)[-1] for w in idle) - len(biases)

    @property
    def _at_one_input(self) -> sp.Expr | None:
        return self.model.atlas.delta.closed if len(self.model.predictors) <= 2 else None

    def _closed(self) -> sp.Expr | None:
        closed = self._at_one_input
        return None if closed is None or self.model.idle else mean_over_gaussian_shift(self.model, closed)

    def _distance_steps(self, delta: sp.Expr | None) -> list[Step]:
        model, closed = self.model, self._at_one_input
        steps = [model.step()]
        if is_short(closed):
            steps.append(
                step("Δ(w, w*) = ⟨{}⟩", closed, because="the squared Hellinger distance, averaged over the inputs")
            )
        if is_short(delta):
            steps.append(step("Δ(w, w*) = {}", delta, because="η − η* is Gaussian, since the inputs are"))
        matrix = self.found.matrix
        if self.is_smooth and is_short(matrix) and matrix is not None:
            names = ", ".join(variable.symbol.name for variable in model.prior)
            shown = matrix[0] if matrix.rows == 1 else sp.ImmutableMatrix(matrix)
            steps.append(step("I = {}", shown, because=f"the Fisher information of one example in {names}"))
        return steps

    def _growth_step(self, fisher: Information, assuming: tuple[str, ...]) -> Step:
        spanning = "The inputs lie in no hyperplane, so every change of the weights moves a predictor for some of them"
        if not self.is_smooth:
            because = f"the law has a break point that moves with the predictors. {spanning}"
            if is_short(self.found.leading):
                return step("Δ ≈ ⟨{}⟩", self.found.leading, because=because, assuming=assuming)
            return step("Δ ‹grows like› |w − w*| ‹to the power› {}", self.gamma, because=because, assuming=assuming)
        because = (
            f"J is the mean over the inputs of I, carried over to h = w − w*, and I is positive definite. {spanning}"
        )
        if is_short(fisher.leading) and not fisher.steps:
            return step("Δ ≈ h·J h/8 = {}", fisher.leading, because=because, assuming=assuming)
        return step("Δ ≈ h·J h/8", because=because, assuming=assuming)

    def _concluded(self, result: Dimension, fisher: Information, why: str) -> Dimension:
        averaged, constant = self.truth is None, None
        why = why or "the zeros of Δ are not isolated" * bool(self.model.idle)
        if not why and fisher.log_det is None:
            why = "the volume of the set where the leading term is below 1 is an integral over all the inputs"
        if not why and fisher.log_det is not None:
            try:
                assert result.d is not None
                constant = self._minus_log_prior() + self._mean(fisher) / 2 - result.d * sp.log(8 * sp.pi)
            except Undecided as reason:
                why = str(reason)
        because = "Laplace's method at w*" + ("" if self.local else ", the only zero of Δ")
        because += ": c is −ln(prior) + ½ ln det J − d ln 8π" + ", averaged over w*" * averaged
        if why:
            because = (
                "for almost every w*, all zeros of Δ have this d (Sard's theorem)" if averaged else "Laplace's method"
            )
            because += f". There is no constant, since {why}"
        regular = averaged and self.is_smooth and not self.has_atoms
        return concluded(result, constant, because, (EXCHANGE,) * averaged, regular)

    def _minus_log_prior(self) -> sp.Expr:
        names, domain = {v.symbol for v in self.scalars}, domain_of(self.scalars)
        if self.truth is not None:
            logs = [row_log_density(w, self.truth, self.point) for w in self.weights]
            logs += [log_density_at(v.law, self.point[v.symbol], self.point) for v in self.scalars]
            if None in logs:
                raise Undecided("w* lies on an edge of the prior")
            return -sp.Add(*logs, *(log_mass_of_atoms(w, self.truth, self.point) for w in self.weights))
        laws = [*(law for w in self.weights for law in w.kinds), *(v.law for v in self.scalars)]
        if any(not names_in(law) <= names or (self.has_atoms and names_in(law)) for law in laws):
            raise Undecided("the prior has parameters of its own, which would have to be integrated out")
        own = (-logarithm(density(v.law, v.symbol), domain) for v in self.scalars)
        return mean(sp.Add(*own, *(row_entropy(w, domain) for w in self.weights)), self.scalars)

    def _mean(self, fisher: Information) -> sp.Expr:
        """Of ln det J."""
        found = fisher.log_det
        if self.truth is None and fisher.length is not None:
            found = mean_over_length(found, fisher.length, self.weights[0], domain_of(self.scalars))
        if found is None:
            raise Undecided("the law of |w*| is not known for this prior")
        if self.truth is None and nesting(found) > 1 and found.free_symbols:
            raise Undecided("its average over the prior nests three integrals. Give one w* with --at")
        return found if self.truth is not None else mean(found, self.scalars)


def _atoms_step(d: sp.Expr) -> Step:
    because = "each weight adds 1/γ unless its true value is an atom of the prior, which holds it fixed"
    return step("d = {}", d, because=because)


def _two_values(x: Row, law: Law | None, i: int) -> tuple[sp.Expr, sp.Expr]:
    """That component i of the inputs can take. The first are unremarkable where the law has a density."""
    wobble = sp.Rational(1 + (i * 7919) % 101, 103)
    if law is None:
        return (x.radius or 1) * (wobble - sp.S.Half) / x.n, sp.S.Zero
    part = Variable(COMPONENT, law).parts[0]
    if isinstance(part, Continuous):
        centre = sp.Max(part.low, sp.Min(part.high, 0))
        low, high = (sp.Max(part.low, centre - sp.S.One / x.n), sp.Min(part.high, centre + sp.S.One / x.n))
        return low + (high - low) * wobble, low + (high - low) * wobble / 2
    low, high = support(law)
    step_ = getattr(part, "scale", 1)
    first = low if low.is_finite else high - step_ if high.is_finite else getattr(part, "shift", sp.S.Zero)
    return first, high if high.is_finite else first + abs(step_)
