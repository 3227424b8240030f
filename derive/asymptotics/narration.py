"""The steps of a derivation, in words and formulas."""

import math

import sympy as sp

from derive.algebra.domain import Domain, Point
from derive.algebra.forms import compact, distributed, logarithm, with_split_logs
from derive.asymptotics.breaks import Break
from derive.asymptotics.contacts import Contact
from derive.asymptotics.expansion import Expansion
from derive.asymptotics.faces import Face
from derive.asymptotics.regions import Region
from derive.asymptotics.tails import Tail
from derive.asymptotics.volumes import log_determinant
from derive.distance.divergences import Distance
from derive.distance.outcomes import scenarios
from derive.language.printing import display
from derive.language.steps import step
from derive.model.scalars import Scalars
from derive.results import Step
from numeric.approximation import Approximation
from numeric.inert import nesting
from numeric.stable import cancelling, root_gap
from numeric.switches import is_small

_LONGEST_SHOWN = 240
EXCHANGE = "the limit m → ∞ may be exchanged with the average over w* (footnote 19)"
_REGULARITY = "√P is differentiable in w in quadratic mean, as it is for the usual regular models"


def written_out(formula: sp.Expr) -> sp.Expr:
    """Without the functions that only serve the numerics."""
    formula = formula.replace(root_gap, lambda p, q: (sp.sqrt(q) - sp.sqrt(p)) ** 2 / 2)
    return formula.replace(cancelling, lambda f: f)


def tidy(constant: sp.Expr, domain: Domain) -> sp.Expr:
    """A sum of simple logarithms, in which like terms have cancelled."""
    kept = {node: sp.Dummy() for node in constant.atoms(sp.log, log_determinant) if _is_opaque(node)}
    split = with_split_logs(constant.xreplace(kept), domain).replace(
        lambda n: isinstance(n, sp.loggamma) and n.args[0].is_Rational and n.args[0] < 12, _small_loggamma
    )
    return distributed(split).xreplace({name: node for node, name in kept.items()})


def _is_opaque(node: sp.Expr) -> bool:
    """Whether taking a logarithm apart would cost much and gain nothing."""
    return bool(nesting(node) or isinstance(node, log_determinant) or not is_small(node.args[0], 60))


def gathered_logs(constant: sp.Expr) -> sp.Expr:
    """For print: -ln(8π)/2 in place of -3 ln(2)/2 - ln(π)/2, wherever that stays short."""
    logs, rest = [], []
    for term in sp.Add.make_args(constant):
        weight, core = term.as_coeff_Mul()
        logs.append((weight, core.args[0])) if isinstance(core, sp.log) and weight.is_Rational else rest.append(term)
    if len(logs) < 2:
        return constant
    unit = sp.Rational(
        1 if sum(weight.is_positive for weight, _ in logs) * 2 > len(logs) else -1, math.lcm(*(w.q for w, _ in logs))
    )
    if max(abs(weight / unit) for weight, _ in logs) > 8:
        return constant
    inside = sp.Mul(*(base ** (weight / unit) for weight, base in logs))
    return sp.Add(*rest, unit * sp.log(inside, evaluate=False))


def _small_loggamma(node: sp.Expr) -> sp.Expr:
    value = sp.gamma(node.args[0])
    return node if isinstance(value, sp.gamma) else logarithm(value, Domain())


def shown(point: Point) -> str:
    return ", ".join(f"{display(w)} = {display(point[w])}" for w in sorted(point, key=str))


def distance_steps(model: Scalars, distance: Distance) -> list[Step]:
    steps = [
        step("{} = {}", name, value, because="a constraint of the prior, solved")
        for name, value in model.solved.items()
    ]
    if model.potential is not None:
        return [*steps, step("Δ = {}", distance.formula, because="the potential, as it was given")]
    laws = [law for scenario in scenarios(model) for law in scenario.outcomes()]
    over = "∫dy" if any(law.density for law in laws) else "Σ_y"
    average = (
        ", averaged over the inputs" if any(len(scenarios(model)) > 1 or s.inputs for s in scenarios(model)) else ""
    )
    definition = f"the squared Hellinger distance 1 − {over} √(P P*){average}"
    if distance.closed is not None:
        return [*steps, step("Δ(w, w*) = {}", distance.closed, because=f"{definition}, in closed form")]
    because, formula = (
        f"{definition}; no closed form was found, and the expansion needs none",
        written_out(distance.formula),
    )
    if len(display(formula)) > _LONGEST_SHOWN:
        return [*steps, step("Δ(w, w*) = ½ ⟨∫(√P − √P*)²⟩ ‹by quadrature›", because=because)]
    return [*steps, step("Δ(w, w*) = {}", formula, because=because)]


def region_step(region: Region, mass: sp.Expr, stars: Point) -> Step:
    return step(
        "‹For ›{}‹, of prior mass ›{}‹:›",
        condition_of(region).xreplace(stars),
        mass,
        because="the model has one analytic form in this part of the prior, and d(w*) is found part by part",
    )


def condition_of(region: Region) -> sp.Basic:
    ends = [
        (r.low < r.variable if r.low != -sp.oo else True, r.variable < r.high if r.high != sp.oo else True)
        for r in region.domain.ranges
    ]
    return sp.And(*(sp.Eq(w, value) for w, value in region.atoms), *(end for pair in ends for end in pair))


def _break_step(moving: Break, truth: Point) -> Step:
    where = (
        f"the {moving.kind} moves with w"
        if "end" in moving.kind
        else f"the law has a {moving.kind} here, which moves with w"
    )
    if moving.gamma is None:
        because = f"{where}; √P has a square-integrable derivative across it, so it does no harm"
    elif moving.cusp and moving.kind == "pole":
        because = (
            f"{where}; at a distance r from it, the information about a shift t goes like r^p with "
            f"p = {display(moving.cusp.power.xreplace(truth))}. The inputs with r^p t² > 1 tell the two laws apart, so "
            "Δ goes like |t|^(−2/p)"
        )
    elif moving.logarithmic:
        because = f"{where}; √P goes like the square root of the distance from it, which brings in a logarithm"
    elif moving.gamma == 1:
        because = f"{where}; P changes by a finite amount on the stretch that it sweeps, so Δ is linear in its shift"
    else:
        gamma = moving.gamma.xreplace(truth)
        beta = display((gamma - 1) / 2)
        because = f"{where}; √P goes like the distance to the power β = {beta}, so Δ goes like |shift|^(1 + 2β)"
    return step("‹break point: ›{} = {}", moving.variable, moving.position, because=because)


def _tail_step(tail: Tail) -> Step:
    far = tail.variable if tail.place is None else 1 / (tail.variable - tail.place)
    x, (eta,) = display(far), tail.power.pinned
    because = (
        f"the density of {x} falls like |{x}|^(−1 − α) with α = {display(tail.index)}, and the location grows like "
        f"|{x}|^q with q = {display(tail.growth)}. The Fisher information is infinite, and γ = α/q"
    ) + (", with a logarithm" if tail.power.logarithmic else "")
    return step("‹heavy tail: far values of› {} ‹fix› {}", far, eta.as_coeff_Mul()[1], because=because)


def _contact_step(contact: Contact) -> Step:
    effect = "brings in a logarithm" if contact.power.logarithmic else f"makes γ = {display(contact.power.gamma)}"
    because = f"the Fisher information diverges there, until the change in w cuts it off. That {effect}"
    return step("‹at› w*,  {} = 0 ‹where› {} = {}", contact.quantity, contact.variable, contact.place, because=because)


def _face_steps(faces: list[Face]) -> list[Step]:
    steps = []
    for face in {face.switch: face for face in faces}.values():
        switch = -face.switch if face.switch.could_extract_minus_sign() else face.switch
        if face.pins:
            because = (
                f"the law jumps across it, by a squared Hellinger distance κ = {display(written_out(face.jump))[:80]}, "
                f"and it stays in place only with {', '.join(display(eta)[:60] for eta in face.pins)}"
            )
        else:
            because = "the law has a kink along it, which moves with w and does no harm"
        steps.append(step("‹boundary: ›f = {} = 0", switch, because=because))
    if any(face.pins for face in faces):
        because = (
            "a boundary sweeps inputs of density ρ at the speed |∇_w f·h|/|∇_x f|, with h = w − w*. The rank of ∇_w f "
            "along it is bounded below at points on it, by ball arithmetic, and above by the functions that fix it"
        )
        steps.append(step("‹each boundary adds› ∫ κ ρ(x) |∇_w f·h|/|∇_x f| dS ‹to› Δ", because=because))
    return list({told.statement: told for told in steps}.values())


def expansion_steps(found: Expansion, truth: Point, leading: sp.Expr | None, is_potential: bool) -> list[Step]:
    """`truth` is what to put for w in formulas that hold at w*."""
    steps = list({s.statement: s for s in (_break_step(moving, truth) for moving in found.breaks)}.values())
    steps += _face_steps(found.faces)
    steps += {s.statement: s for s in (*map(_tail_step, found.tails), *map(_contact_step, found.contacts))}.values()
    smooth, pinned = found.smooth, len(found.gammas) > found.smooth.rank
    if not found.gammas and found.exact:
        return [*steps, step("Δ = 0 ‹near› w*,  d(w*) = 0", because="P does not depend on w here")]
    moves = not (found.tails or found.contacts)
    where = (
        f" along the directions {'that leave the break points in place' if moves else 'in which it is finite'}" * pinned
    )
    if smooth.matrix is not None:
        matrix = smooth.matrix.xreplace(truth).applyfunc(lambda f: compact(f, Domain()) if f.is_number else f)
        if len(display(matrix)) < 2 * _LONGEST_SHOWN:
            shown = matrix[0] if matrix.rows == 1 else sp.ImmutableMatrix(matrix)
            steps.append(
                step(
                    "J(w*) = {}", shown, because=f"the Fisher information ⟨(∂ ln P)²⟩{where}", assuming=smooth.assuming
                )
            )
    if smooth.at_most > 1 or (found.flat and smooth.rank):
        because = "the scores are independent at sample points, by ball arithmetic"
        if found.flat:
            because += (
                f"; and P depends on w through only {smooth.at_most} independent function{'s' * (smooth.at_most > 1)}"
            )
        relation = "=" if found.exact else "≤"
        steps.append(step(f"rank J {relation} {{}}", sp.S(smooth.at_most), because=because))
    parts = ["the cost of shifting each break point" if moves else "the part that diverges"] * pinned
    parts += ["hᵀJh/8, with h = w − w*"] * bool(smooth.rank)
    because = "the lowest powers at the zero" if is_potential else ", plus ".join(parts)
    assuming = (_REGULARITY,) if smooth.rank else ()
    if leading is not None and len(display(leading)) < 2 * _LONGEST_SHOWN:
        steps.append(step("Δ ≈ {}", leading, because=because, assuming=assuming))
    else:
        steps.append(
            step(
                "Δ ≈ ‹its leading terms, too long to print›" if pinned else "Δ ≈ h·J h/8",
                because=because,
                assuming=assuming,
            )
        )
    return [*steps, exponent_step(found.gammas, found.d, found.exact, found.flat)]


def exponent_step(gammas: list[sp.Expr], d: sp.Expr, exact: bool = True, flat: int = 0, name: str = "d(w*)") -> Step:
    because = "the set Δ ≤ ε has width ε^(1/γ) in each direction, so its volume is of order ε^(Σ 1/γ)"
    if flat:
        because += f"; in {flat} more direction{'s' * (flat > 1)} Δ does not grow"
    relation = "=" if exact else "≤"
    if len(gammas) > 1 and len(set(gammas)) == 1:
        return step(
            f"γ = {{}} ‹in each of› {{}} ‹directions›,  {name} {relation} {{}}",
            gammas[0],
            sp.S(len(gammas)),
            d,
            because=because,
        )
    return step(f"γ = {', '.join(['{}'] * len(gammas))},  {name} {relation} {{}}", *gammas, d, because=because)


def conclusion(
    d: sp.Expr,
    loglog: sp.Expr,
    constant: sp.Expr | None,
    value: Approximation | None,
    because: str,
    assuming: tuple[str, ...],
    names: tuple[str, str] = ("F(m)", "c"),
) -> Step:
    quantity, letter = names
    terms = [(c, growth) for c, growth in ((d, "ln m"), (loglog, "ln ln m")) if c != 0 or growth == "ln m"]
    template = f"{quantity} = " + " + ".join(
        ("" if c == 1 else "{} " if c.is_Integer and c >= 0 else "({}) ") + g for c, g in terms
    )
    formulas = [c for c, _ in terms if c != 1]
    if value is None:
        return step(template + " + O(1)", *formulas, because=because, assuming=assuming)
    template += f" + {letter} + o(1),  {letter}"
    decimal = value.supported(12).replace("-", "−")
    constant = None if constant is None else gathered_logs(constant)
    if constant is None or len(display(constant)) > _LONGEST_SHOWN:
        return step(f"{template} ≈ {decimal}", *formulas, because=because, assuming=assuming)
    ending = "" if constant.is_Integer else f" ≈ {decimal}"
    return step(f"{template} = {{}}{ending}", *formulas, constant, because=because, assuming=assuming)


def information_step(d: sp.Expr, constant: sp.Expr | None, value: Approximation | None) -> Step:
    because = (
        "the expansion of Clarke and Barron. In each direction it has √(2πe/J) where Laplace's method for F has "
        "√(8π/J), so that b = c + d ln(4/e)"
    )
    assuming = ("the posterior is asymptotically normal about each zero of Δ, in the mean",)
    return conclusion(d, sp.S.Zero, constant, value, because, assuming, ("I_m", "b"))
