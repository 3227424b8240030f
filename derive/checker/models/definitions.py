"""The general formulas for Δ and F, compared with those that the model's own quantities are computed from.

Sums over outputs and averages stay unevaluated. All that is used of them is that they are linear, and that P sums to 1.
"""

import sympy as sp

from derive.checker.conditions import TRUE
from derive.checker.interpreter import Interpreter
from derive.checker.terms import Term
from derive.distance.subject import Subject
from derive.errors import InputError
from derive.language.syntax import Node
from derive.results import Judgement

_P, _P_STAR, _DELTA, _M = sp.symbols("P P_star Delta m", positive=True)
_OVER_Y, _OVER_X, _OVER_W, _OVER_STAR = sp.symbols("sum_y mean_x mean_w mean_w_star", cls=sp.Function, real=True)


def _linear(operator: sp.Function, body: sp.Expr, *variables: sp.Basic) -> sp.Expr:
    """`variables` are the parts that it acts on."""
    total = sp.S.Zero
    for term in sp.Add.make_args(sp.expand(body, power_exp=False, log=False)):
        weight, rest = term.as_independent(*variables, as_Add=False)
        is_normalised = rest in (_P, _P_STAR) if operator is _OVER_Y else rest == 1
        total += weight * (1 if is_normalised else operator(rest))
    return total


class _General(Interpreter):
    def __init__(self, subject: Subject) -> None:
        super().__init__({}, {"m": _M})
        self._inputs = ["x"] * bool(subject.model.inputs)

    def _call(self, node: Node) -> Term:
        names = [part.text if part.kind == "name" else "" for part in node.parts]
        if node.text == "P":
            if names not in (["y", "w", *self._inputs], ["y", "w_star", *self._inputs]):
                raise InputError(f"the model's law is P({', '.join(['y | w', *self._inputs])}), or the same at w*")
            return Term(_P if names[1] == "w" else _P_STAR, TRUE)
        if node.text == "Delta" and sorted(names) == ["w", "w_star"]:
            return Term(_DELTA, TRUE)
        operators = {
            ("total", "y"): (_OVER_Y, _P, _P_STAR),
            ("mean", "x"): (_OVER_X, _P, _P_STAR),
            ("average", "w"): (_OVER_W, _DELTA),
            ("average", "w_star"): (_OVER_STAR, _DELTA),
        }
        if len(names) == 2 and (found := operators.get((node.text, names[1]))):
            return Term(_linear(found[0], self.term(node.parts[0]).value, *found[1:]), TRUE)
        return super()._call(node)


def distance(subject: Subject, right: Node) -> Judgement:
    if subject.model.potential is not None:
        raise InputError("a potential has no law P")
    claimed, affinity = _General(subject).term(right).value, _OVER_Y(sp.sqrt(_P) * sp.sqrt(_P_STAR))
    if sp.expand(claimed - 1 + (_OVER_X(affinity) if subject.model.inputs else affinity)) == 0:
        return Judgement("proved", "it is the definition from which the model's Delta is computed")
    at_truth = claimed.xreplace({_P_STAR: _P}).replace(_OVER_Y, lambda body: _linear(_OVER_Y, body, _P))
    at_truth = at_truth.replace(_OVER_X, lambda body: _linear(_OVER_X, body, _P))
    if at_truth.is_Rational and at_truth != 0:
        return Judgement("refuted", f"at w = w_star, the left side is 0 and the right side is {at_truth}")
    return Judgement("undecided", "it is not the definition of Delta, 1 - mean(total(sqrt(P*P_star), y), x)")


def free_energy(subject: Subject, right: Node) -> Judgement:
    claimed, energy = _General(subject).term(right).value, -sp.log(_OVER_W(sp.exp(-_M * _DELTA)))
    potential = subject.model.potential
    is_used = potential is None or any("_star" in name.name for name in potential.free_symbols)
    is_averaged = subject.truth is None and is_used
    if sp.expand(claimed - (_linear(_OVER_STAR, energy, _DELTA) if is_averaged else energy)) == 0:
        return Judgement("proved", "it is the definition from which the model's F is computed")
    text = "log(average(exp(-m*Delta), w))"
    text = f"average({text}, w_star)" if is_averaged else text
    return Judgement("undecided", f"it is not the definition of F, -{text}")
