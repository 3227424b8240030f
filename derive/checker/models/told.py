"""What a model's derivation says of Δ, J and c(w*), formula by formula, and the letters that it brings in."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import sympy as sp

from derive.asymptotics.dimension import dimension
from derive.asymptotics.vectors.wide import MEAN_ANGLE
from derive.distance.subject import Subject
from derive.language.vectors import split_place, starred
from derive.results import Dimension, Step

QUOTED = "quoted"
PAGE_ONLY = "this only compares it with the derivation"
_STATED = re.compile(r"(Δ|Δ\(w, w\*\)|J\(w\*\)|c\(w\*\)) ([=≈]) (?:([^‹]*) = )?(\{\}|⟨\{\}⟩)(?: ‹for› (\{\}))?")
_NAMES = {"Δ": "Delta", "J": "J", "c": "c"}
_PARTS = {"‹For one block:›": "block", "‹For one set:›": "set", "‹On the edge ›{}‹:›": "edge"}
_WHOLE = re.compile(r"‹(For all blocks|For the box):›  (.*)")
_REGIONS = ("‹For ›{}‹, of prior mass ›{}‹:›", "‹Where ›{}‹:›")


@dataclass(frozen=True)
class Told:
    """`quantity` is Delta, J or c. `part` is nothing for the whole model, or else block, set, edge or infty.

    The `formula` holds in the `region`, and is still to be averaged over the inputs if `is_mean`. Before it in the
    step may come a `link`, as h·J h/8, and after it `clauses`. Both are templates with their formulas. `heading` is
    the words that lead from the parts back to the whole.
    """

    quantity: str
    part: str
    relation: str
    formula: sp.Basic
    region: sp.Basic = sp.true
    is_mean: bool = False
    link: tuple[str, tuple[sp.Basic, ...]] = ("", ())
    clauses: tuple[str, tuple[sp.Basic, ...]] = ("", ())
    heading: str = ""


@lru_cache(maxsize=16)
def derivation(subject: Subject) -> Dimension:
    found = Dimension("undecided")
    for later in dimension(subject):
        found = later
    return found


def statements(result: Dimension) -> list[tuple[Step, Told | None]]:
    """Each step, with its formula for Δ, J or c(w*) if that is what it gives."""
    found = list(_in_parts(result))
    constants = [each for _, each in found if each and each.quantity == "c"]
    return [(step, _off_atoms(each, constants) if each and each.quantity == "c" else each) for step, each in found]


def _off_atoms(constant: Told, others: list[Told]) -> Told:
    """Without the atoms of the prior that lie in its region, since they have a c(w*) of their own."""
    region, atoms = constant.region, constant.region.atoms(sp.Eq)
    inner = {
        atom for other in others if other.region.atoms(sp.Eq) > atoms for atom in other.region.atoms(sp.Eq) - atoms
    }
    within = (atom for atom in inner if region.xreplace({atom.lhs: atom.rhs}) is not sp.false)
    return replace(constant, region=sp.And(region, *(sp.Ne(*atom.args) for atom in within)))


def _in_parts(result: Dimension) -> Iterator[tuple[Step, Told | None]]:
    part, region = "", sp.true
    for step in result.steps:
        if step.template in _PARTS:
            part, region = _PARTS[step.template], sp.true
        elif step.template in _REGIONS:
            part, region = part * (part != "edge"), step.formulas[0]
        elif whole := _WHOLE.fullmatch(step.template):
            part, region = "", sp.true
            # Where parts have parts, it may close only an inner one.
            is_outermost = step.formulas[0] in (result.delta, result.leading)
            found = _told(replace(step, template=whole[2]), part, region) if is_outermost else None
            yield step, found and replace(found, heading=whole[1])
            continue
        yield step, _told(step, part, region)


def _told(step: Step, part: str, region: sp.Basic) -> Told | None:
    first, _, others = step.template.partition(",  ")
    if not (match := _STATED.fullmatch(first)) or "‹" in others:
        return None
    left, relation, link, right, proviso = match.groups()
    at = (link or "").count("{}")
    formula, rest = step.formulas[at], step.formulas[at + 1 + bool(proviso) :]
    return Told(
        _NAMES[left[0]],
        "infty" if formula.has(MEAN_ANGLE) else part,
        "=" if relation == "=" else "~",
        formula,
        step.formulas[at + 1] if proviso else sp.true if left[0] == "c" else region,
        right != "{}",
        (f"{left} {relation} {link}" if link else "", step.formulas[:at]),
        (others, rest),
    )


def told(result: Dimension, quantity: str, part: str, relation: str) -> list[Told]:
    """With the formulas of the result itself, which need not be those of any step."""
    wanted = quantity, part, relation
    found = [t for _, t in statements(result) if t and (t.quantity, t.part, t.relation) == wanted]
    whole = result.delta if relation == "=" else result.leading
    if (quantity, part) == ("Delta", "") and whole is not None:
        found.append(Told(*wanted, whole))
    return found


def quotable(result: Dimension, formula: sp.Basic) -> list[Told]:
    """The formulas of any step that are in the same letters as this one."""

    def names(f: sp.Basic) -> set[str]:
        return {name.name for name in f.free_symbols}

    found = (f for step in result.steps for f in step.formulas if isinstance(f, sp.Expr | sp.MatrixBase))
    return [Told(QUOTED, "", "=", f) for f in found if names(f) == names(formula)]


def letters(result: Dimension, declared: set[str]) -> dict[sp.Symbol, sp.Expr]:
    """Such as θ for an angle, each with the formula that it stands for."""
    found: dict[sp.Symbol, sp.Expr] = {}
    for step in result.steps:
        if step.template in _PARTS:
            break
        formulas = step.formulas
        for clause in step.template.split(",  "):
            own, formulas = formulas[: clause.count("{}")], formulas[clause.count("{}") :]
            pair = (sp.Symbol("θ", real=True), *own) if clause == "θ = {}" else own if clause == "{} = {}" else ()
            if pair and pair[0].is_Symbol and split_place(pair[0].name)[0] not in declared:
                found[pair[0]] = pair[1]
    for letter, value in list(found.items()):
        stars = {w: starred(w) for w in value.free_symbols if split_place(w.name)[0] in declared}
        found[starred(letter)] = value.xreplace(stars)
    return found
