"""D_Q for a Q that the user writes: a law for some of the outputs, in w, x, the constants and m."""

from dataclasses import replace
from functools import lru_cache

import sympy as sp

from derive.algebra.domain import Domain, Point
from derive.algebra.forms import logarithm
from derive.distance.divergences import Distance, relative_entropy
from derive.distance.outcomes import Outcome
from derive.distance.subject import Subject
from derive.errors import InputError, Undecided
from derive.integrals.variants.boltzmann import lattice_mass
from derive.integrals.variants.energies import Energy
from derive.integrals.variants.potentials import Potential
from derive.language.meaning import likely
from derive.language.syntax import parse
from derive.model.checks import checked
from derive.model.elaboration import Elaborated, Entry, placed
from derive.model.laws import VALUE, Atom, Lattice, Part
from derive.model.scalars import Scalars, Variable
from derive.model.source import Line
from numeric.free_energy import Infinite
from numeric.stable import divergence

_MOST_POINTS = 256
_ELSEWHERE = sp.Dummy("elsewhere")


class OwnLaw:
    """Raises `InputError` at once for whatever is wrong at every m."""

    def __init__(self, subject: Subject, texts: tuple[tuple[str, str], ...], place: str) -> None:
        source = subject.model.source
        self.subject, self.place = subject, place
        self.lines = {name: Line("output", name, text.strip(), place) for name, text in texts}
        outputs = [line.name for line in source.table("output")]
        for name in self.lines.keys() - set(outputs):
            listed = f"Its outputs are {', '.join(outputs)}" if outputs else "It gives only a potential"
            raise InputError(f"the model has no output `{name}`", likely(name, outputs) or listed, place)
        with placed(place):
            mentions = any("m" in parse(line.text).names() for line in self.lines.values())
        self.uses_m = mentions and all(line.name != "m" for line in source.lines)
        if not self.uses_m:
            self._model(None)

    @property
    def description(self) -> str:
        return "Q is " + ", ".join(f"{line.name} ~ {line.text[:80]}" for line in self.lines.values())

    def potential(self, m: sp.Expr) -> Potential:
        return _potential(self.subject, self._model(m if self.uses_m else None))

    def _model(self, m: sp.Expr | None) -> Elaborated:
        source = self.subject.model.source
        lines = [self.lines.get(line.name, line) if line.table == "output" else line for line in source.lines]
        lines += [Line("constants", "m", str(m), self.place)] * (m is not None)
        model = checked(replace(source, lines=tuple(lines)))
        for p, q in zip(self.subject.model.outputs, model.outputs, strict=True):
            if p.shape != q.shape:
                sizes = [" × ".join(map(str, entry.shape)) or "1" for entry in (p, q)]
                cause = f"`{p.line.name}` has size {sizes[0]} in the model, and {sizes[1]} in Q"
                raise InputError(cause, place=self.place)
        return model


@lru_cache(maxsize=8)
def _potential(subject: Subject, other: Elaborated) -> Potential:
    """P and Q are outputs of one model, so that both are seen in the same coordinates and at the same inputs."""
    twins = tuple(Entry(replace(q.line, name=q.line.name + "′"), q.law) for q in other.outputs)
    joint = Subject(replace(subject.model, outputs=subject.model.outputs + twins), subject.truth)
    return Potential(joint, _energy, _relative_entropy)


def _relative_entropy(model: Scalars, point: Point | None) -> Distance:
    """From the first half of the outputs to the second."""
    half = len(model.outputs) // 2
    aligned = (_aligned(p, q) for p, q in zip(model.outputs[:half], model.outputs[half:], strict=True))
    model = replace(model, outputs=tuple(output for both in aligned for output in both))

    def paired(true: list[Outcome], laws: list[Outcome]) -> tuple[list[Outcome], list[Outcome]]:
        pairs = [_comparable(p, q) for p, q in zip(true[::2], laws[1::2], strict=True)]
        return [p for p, _ in pairs], [q for _, q in pairs]

    try:
        return relative_entropy(model, point, paired)
    except Undecided as why:
        # What follows the first sentence would be about P.
        raise Undecided(f"D_Q was not found, where ′ marks Q: {str(why).partition('. ')[0]}") from None


def _energy(joint: Subject) -> Energy:
    distance = _relative_entropy(joint.scalars, joint.point).formula
    terms, outputs = distance.atoms(divergence), [y.symbol for y in joint.scalars.outputs]
    if terms and all(_is_bell(p, outputs) and q.is_Add for p, q in (term.args for term in terms)):
        # Far out in a mixture's heavy tail q/p cannot be resolved, and p ln(p/q) need not go there.
        plain = distance.replace(divergence, lambda p, q: p * (logarithm(p, Domain()) - sp.log(q)))
        return Energy(joint, plain, nonnegative=True, cancels=True)
    return Energy(joint, distance, nonnegative=True)


def _is_bell(p: sp.Expr, outputs: list[sp.Symbol]) -> bool:
    factors = [factor for factor in sp.Mul.make_args(p) if factor.has(*outputs)]
    return bool(factors) and all(isinstance(factor, sp.exp) for factor in factors)


def _aligned(p: Variable, q: Variable) -> tuple[Variable, Variable]:
    """With the values of both counted along one lattice, since an `Outcome` forgets where its own lies."""
    first = next((part for part in (*p.law.parts, *q.law.parts) if isinstance(part, Lattice)), None)
    if first is None:
        return p, q

    def moved(part: Part) -> Part:
        if isinstance(part, Atom):
            return Atom(part.weight, (part.value - first.shift) / first.scale)
        if not isinstance(part, Lattice):
            return part
        offset = (part.shift - first.shift) / first.scale
        if part.scale != first.scale or not offset.is_Integer or not (part.shift.is_number and part.scale.is_number):
            raise Undecided(f"the values of {p.symbol.name} under P and under Q lie on lattices that do not line up")
        return Lattice(part.weight.xreplace({VALUE: VALUE - offset}), part.low + offset, part.high + offset)

    p, q = (replace(y, law=replace(y.law, parts=tuple(map(moved, y.law.parts)))) for y in (p, q))
    return p, q


def _comparable(p: Outcome, q: Outcome) -> tuple[Outcome, Outcome]:
    """In one variable, and with a lattice in both or in neither."""
    q = replace(q.rewritten(lambda f, old=q.y: f.xreplace({old: p.y})), y=p.y)  # type: ignore[misc]
    if p.lattice and not q.lattice:
        count = p.lattice.high - p.lattice.low + 1
        if count == sp.oo or (count.is_Integer and count > max(_MOST_POINTS, len(q.labels))):
            raise Infinite("Q has fewer values than P")
        if not count.is_Integer:
            raise Undecided(f"Q has a fixed list of values for {p.y.name}, and P has not")
        points = [p.lattice.low + k for k in range(count)]
        return replace(p, labels=(*p.labels, *((k, lattice_mass(p, k)) for k in points)), lattice=None), q
    if q.lattice and not p.lattice:
        if q.density:
            raise Undecided(f"Q gives {p.y.name} both a lattice and a density, and P has no lattice")
        masses = tuple((label, q.probability(label) + lattice_mass(q, label)) for label, _ in p.labels)
        return p, Outcome(p.y, (*masses, (_ELSEWHERE, 1 - sp.Add(*(mass for _, mass in masses)))))
    return p, q
