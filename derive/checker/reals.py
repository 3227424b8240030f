"""Signs of real polynomials, decided by Z3's cylindrical algebraic decomposition.

Anything that is not a polynomial becomes a new variable, tied to its argument by facts that hold where it is defined.
So "no point meets these conditions" is a proof, while a point found may be spurious and has to be checked.
"""

from collections.abc import Iterable
from functools import lru_cache
from itertools import combinations

import sympy as sp
from flint import ctx, fmpq, fmpz

from derive.algebra.patience import UNINTERRUPTED
from derive.checker.balls import ball
from derive.checker.conditions import (
    AllOf,
    AnyOf,
    Comparison,
    Condition,
    NonNegative,
    NonZero,
    Not,
    Positive,
    Whole,
    branches,
)
from derive.checker.facts import Facts, declared, in_order
from derive.checker.terms import Pinned

_EFFORT = 400_000
"""In Z3's own units, which do not depend on the load on the machine."""
_MOST_DEGREE = 64
_ODD = "(= (> y 0) (> u 0)) (= (< y 0) (< u 0))"
_BELOW_LINE = "(=> (> u 0) (< y u)) (=> (< u 0) (> y u))"
_ABOVE_LINE = "(=> (> u 0) (> y u)) (=> (< u 0) (< y u))"
_LEMMAS = {
    "exp": "(> y 0) (=> (= u 0) (= y 1)) (=> (distinct u 0) (> y (+ 1 u))) (=> (< u 0) (< y 1))",
    "log": "(=> (= u 1) (= y 0)) (=> (and (> u 0) (distinct u 1)) (< y (- u 1))) (=> (> u 1) (> y 0))",
    "sin": f"(<= (- 1) y 1) {_BELOW_LINE} (=> (= u 0) (= y 0)) (=> (< 0 u p) (> y 0)) (=> (< (- p) u 0) (< y 0))"
    " (=> (<= 0 u p) (>= y 0)) (=> (<= (- p) u 0) (<= y 0))",
    "cos": "(<= (- 1) y 1) (=> (= u 0) (= y 1)) (=> (< (- p) (* 2 u) p) (> y 0)) (=> (<= (- p) (* 2 u) p) (>= y 0))"
    " (=> (< p (* 2 u) (* 3 p)) (< y 0)) (=> (and (< (- p) (/ u 2) p) (distinct u 0)) (< y 1))"
    " (=> (< (- p) u p) (> y (- 1)))",
    "tan": f"(=> (< (- p) (* 2 u) p) (and {_ODD} {_ABOVE_LINE}))",
    "atan": f"{_ODD} {_BELOW_LINE} (< (- p) (* 2 y) p)",
    "asin": f"(=> (<= (- 1) u 1) (and {_ODD} {_ABOVE_LINE} (<= (- p) (* 2 y) p)))",
    "acos": "(=> (<= (- 1) u 1) (and (<= 0 y p) (= (< u 1) (> y 0)) (= (> u (- 1)) (< y p))"
    " (= (> u 0) (< (* 2 y) p))))",
    "sinh": f"{_ODD} {_ABOVE_LINE}",
    "cosh": "(>= y 1) (= (= u 0) (= y 1))",
    "tanh": f"{_ODD} {_BELOW_LINE} (< (- 1) y 1)",
    "asinh": f"{_ODD} {_BELOW_LINE}",
    "acosh": "(=> (= u 1) (= y 0)) (=> (> u 1) (> y 0))",
    "atanh": f"{_ODD} {_ABOVE_LINE}",
    "erf": f"{_ODD} (< (- 1) y 1)",
    "erfc": "(< 0 y 2) (= (> u 0) (< y 1)) (= (< u 0) (> y 1))",
    "gamma": "(=> (> u 0) (> y 0.885)) (distinct y 0)",
    "factorial": "(=> (> u (- 1)) (> y 0.885)) (distinct y 0)",
    "harmonic": "(=> (>= u 0) (>= y 0)) (=> (>= u 1) (>= y 1))",
    "zeta": "(=> (> u 1) (> y 1))",
    "LambertW": _ODD,
    "floor": "(<= y u) (< u (+ y 1)) (= (>= u 0) (>= y 0)) (= (>= u 1) (>= y 1)) (or (= y 0) (>= y 1) (<= y (- 1)))",
    "ceiling": "(>= y u) (> u (- y 1)) (= (> u 0) (> y 0)) (or (= y 0) (>= y 1) (<= y (- 1)))",
}
"""What holds of y = f(u). p is π. Where f is undefined, each leaves room for some y, monotonic in u if f is."""
_RISING = ("exp", "log", "atan", "asin", "sinh", "tanh", "asinh", "acosh", "atanh", "erf", "LambertW")
_FALLING = ("acos", "erfc")


def _number(value: sp.Rational | fmpq) -> str:
    text = f"(/ {fmpz(abs(int(value.p)))}.0 {fmpz(int(value.q))}.0)"
    return f"(- {text})" if value < 0 else text


def _repeated(term: str, count: int) -> str:
    return term if count == 1 else f"(* {' '.join([term] * count)})"


class _Problem:
    """SMT-LIB text. Every name in it is made up here, so nothing that a user typed reaches the solver."""

    def __init__(self, conditions: Iterable[Condition]) -> None:
        self.names: dict[sp.Basic, str] = {}
        self.lines: list[str] = []
        self.calls: list[sp.Expr] = []
        self.whole: list[str] = []
        for condition in conditions:
            self._assert(self._holds(condition))
        for a, b in combinations(self.calls[:12], 2):
            self._relate(a, b)

    def _assert(self, *formulas: str) -> None:
        self.lines.append(f"(assert (and true {' '.join(formulas)}))")

    def _new(self, item: sp.Basic, sort: str = "Real") -> str:
        name = self.names[item] = f"v{len(self.names)}"
        self.lines.append(f"(declare-const {name} {sort})")
        return name

    def _holds(self, condition: Condition) -> str:
        if isinstance(condition, AllOf | AnyOf | Not):
            word = "and true" if isinstance(condition, AllOf) else "or false" if isinstance(condition, AnyOf) else "not"
            return f"({word} {' '.join(map(self._holds, condition.args))})"
        if not isinstance(condition, Comparison):
            if isinstance(condition, Whole) and condition.args[0].is_integer:
                return "true"
            return self.names.get(condition) or self._new(condition, "Bool")
        term = self._term(condition.expression)
        if condition.expression.is_integer:
            self._assert(f"(or (= {term} 0) (>= {term} 1) (<= {term} (- 1)))")
        sign = {Positive: ">", NonNegative: ">=", NonZero: "distinct"}.get(type(condition), "=")
        return f"({sign} {term} 0)"

    def _term(self, expression: sp.Expr) -> str:
        if expression.is_Rational:
            return _number(expression)
        if expression in self.names:
            return self.names[expression]
        if (text := self._polynomial(expression)) is None:
            return self._variable(expression)
        name = self.names[expression] = f"v{len(self.names)}"
        self.lines.append(f"(define-fun {name} () Real {text})")
        return name

    def _polynomial(self, expression: sp.Expr) -> str | None:
        """The expression, if it is piecewise polynomial in its parts."""
        if expression.is_Add or expression.is_Mul:
            return f"({'+' if expression.is_Add else '*'} {' '.join(map(self._term, expression.args))})"
        if expression.is_Pow and expression.exp.is_Rational:
            base, (p, q) = expression.base, expression.exp.as_numer_denom()
            if 1 < abs(p) <= _MOST_DEGREE:
                root = base if p > 0 and q == 1 else sp.Pow(base, sp.sign(p) / q, evaluate=False)
                return _repeated(self._term(root), int(abs(p)))
        if isinstance(expression, sp.Abs | sp.sign):
            u = self._term(expression.args[0])
            above, below = (u, f"(- {u})") if isinstance(expression, sp.Abs) else ("1.0", "(- 1.0)")
            return f"(ite (> {u} 0) {above} (ite (< {u} 0) {below} 0.0))"
        if isinstance(expression, sp.Min | sp.Max):
            a, b = self._term(expression.args[0]), self._term(expression.func(*expression.args[1:]))
            return f"(ite ({'<' if isinstance(expression, sp.Min) else '>'} {a} {b}) {a} {b})"
        return None

    def _variable(self, expression: sp.Expr) -> str:
        y = self._new(expression)
        if expression.is_Symbol:
            self._assert(*map(self._holds, declared(expression)))
            self.whole += [y] * bool(expression.is_integer)
        elif isinstance(expression, sp.Piecewise):
            self._assert(*(f"(=> {self._holds(c)} (= {y} {self._term(v)}))" for v, c in branches(expression)))
        elif expression.is_Pow and (expression.free_symbols or expression.exp.is_Rational):
            self._power(y, *expression.args)
        elif isinstance(expression, Pinned):
            self._assert(f"(= {y} {self._term(expression.args[0])})")
        elif expression.is_Function:
            self._function(y, expression)
        if not expression.free_symbols and 1e-300 < abs(value := ball(expression, bits=72)) < 1e300:
            with ctx.workprec(72):
                self._assert(f"(<= {_number(value.lower().fmpq())} {y} {_number(value.upper().fmpq())})")
        return y

    def _power(self, y: str, base: sp.Expr, exponent: sp.Expr) -> None:
        u = self._term(base)
        if exponent == -1:
            self._assert(f"(=> (distinct {u} 0) (= (* {y} {u}) 1))")
        elif exponent.is_Rational and exponent.p == 1 and exponent.q <= _MOST_DEGREE:
            self._assert(f"(=> (>= {u} 0) (and (>= {y} 0) (= {_repeated(y, exponent.q)} {u})))")
        elif exponent.is_Rational and exponent.p == -1:
            self._assert(f"(=> (> {u} 0) (= (* {y} {self._term(sp.Pow(base, -exponent, evaluate=False))}) 1))")
        else:
            e = self._term(exponent)
            rises = f"(* (- {u} 1) {e})"
            self._assert(
                f"(=> (> {u} 0) (and (> {y} 0) (= (> {y} 1) (> {rises} 0)) (= (< {y} 1) (< {rises} 0))))",
                f"(=> (and (= {u} 0) (> {e} 0)) (= {y} 0)) (=> (= {e} 0) (= {y} 1)) (=> (= {e} 1) (= {y} {u}))",
                f"(=> (distinct {u} 0) (distinct {y} 0))",
                f"(>= {y} 0)" if exponent.is_even else "",
                f"(= (* {y} {y}) 1)" if base == -1 else "",
            )
            self.calls.append(sp.Pow(base, exponent, evaluate=False))

    def _function(self, y: str, call: sp.Expr) -> None:
        name, u = type(call).__name__, self._term(call.args[-1])
        if name in _LEMMAS and len(call.args) == 1:
            p = self._term(sp.pi) if " p" in _LEMMAS[name] else "0.0"
            self._assert(f"(let ((y {y}) (u {u}) (p {p})) (and {_LEMMAS[name]}))")
            self.calls.append(call)
        elif name == "polygamma" and call.args[0].is_Integer and 0 <= call.args[0] < 20:
            low, high = map(self._term, _polygamma_bounds(*call.args))
            self._assert(f"(=> (> {u} 0) (< {low} {y} {high}))")
        elif name == "binomial":
            self._assert(f"(=> (<= 0 {u} {self._term(call.args[0])}) (>= {y} 1))")
        elif name in ("besseli", "besselk"):
            self._assert(f"(=> (and (> {u} 0) (> {self._term(call.args[0])} (- 1))) (> {y} 0))")

    def _relate(self, a: sp.Expr, b: sp.Expr) -> None:
        if a not in self.names or b not in self.names:
            return
        (y, z), (u, v) = (self.names[a], self.names[b]), (self._term(a.args[0]), self._term(b.args[0]))
        kinds = {type(a).__name__, type(b).__name__}

        def alike(first: str, second: str) -> str:
            return f"(and (= (> {first} 0) (> {second} 0)) (= (< {first} 0) (< {second} 0)))"

        if a.is_Pow and b.is_Pow:
            e, f = self._term(a.exp), self._term(b.exp)
            if u == v or e == f:
                change = f"(* (- {u} 1) (- {e} {f}))" if u == v else f"(* {e} (- {u} {v}))"
                self._assert(f"(=> (and (> {u} 0) (> {v} 0)) {alike(f'(- {y} {z})', change)})")
        elif len(kinds) == 1 and kinds <= {*_RISING, *_FALLING}:
            self._assert(alike(f"(- {y} {z})", f"(- {u} {v})" if kinds <= set(_RISING) else f"(- {v} {u})"))
            if kinds == {"exp"} and a.args[0] == -b.args[0]:
                self._assert(f"(= (* {y} {z}) 1)")
            for ratio, high, low in ((a.args[0] / b.args[0], y, z), (b.args[0] / a.args[0], z, y)):
                if kinds == {"exp"} and ratio in (2, 3, 4):
                    self._assert(f"(= {high} {_repeated(low, int(ratio))})")
        elif u == v and kinds == {"sin", "cos"}:
            self._assert(f"(= (+ (* {y} {y}) (* {z} {z})) 1)")


def _polygamma_bounds(n: sp.Integer, x: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """For x > 0 the function lies between consecutive partial sums of its asymptotic series."""
    first = sp.factorial(n - 1) / x**n if n else -sp.log(x)
    near = first + sp.factorial(n) / (2 * x ** (n + 1))
    far = near + sp.factorial(n + 1) / (12 * x ** (n + 2))
    return (near, far) if n % 2 else (-far, -near)


@lru_cache(maxsize=4096)
def _solve(facts: Facts, effort: int, whole: bool) -> dict[sp.Symbol, sp.Rational] | bool:
    """False if no point meets the facts, True if that is unknown, and otherwise a point that may."""
    problem = _Problem(facts.conditions)
    with UNINTERRUPTED:
        return _solved(problem, effort, whole)


def _solved(problem: _Problem, effort: int, whole: bool) -> dict[sp.Symbol, sp.Rational] | bool:
    import z3

    integers = [f"(assert (is_int {name}))" for name in problem.whole] if whole else []
    solver = z3.Solver() if integers else z3.Tactic("qfnra-nlsat").solver()
    # Some of the solver's steps do not count their effort, so there is a time limit too.
    solver.set(rlimit=effort, timeout=1000 + effort // 200)
    try:
        solver.from_string("\n".join([*problem.lines, *integers]))
        answer = str(solver.check())
    except z3.Z3Exception:
        return True
    if answer != "sat":
        return answer != "unsat"
    model, point = solver.model(), {}
    for symbol in in_order(s for s in problem.names if s.is_Symbol):
        value = model.eval(z3.Real(problem.names[symbol]), model_completion=True)
        fraction = (value.approx(60) if z3.is_algebraic_value(value) else value).as_fraction()
        point[symbol] = sp.Rational(fraction.numerator, fraction.denominator)
    return point


def _answer(facts: Facts, effort: int) -> dict[sp.Symbol, sp.Rational] | bool:
    found = _solve(facts, effort * _EFFORT, False)
    if isinstance(found, dict) and any(s.is_integer and not value.is_Integer for s, value in found.items()):
        return _solve(facts, effort * _EFFORT // 8, True)
    return found


def impossible(facts: Facts, effort: int = 1) -> bool:
    """Whether it is proved that no point meets the facts."""
    return _answer(facts, effort) is False


def implied(condition: Condition, facts: Facts, effort: int = 1) -> bool:
    return condition in facts.conditions or impossible(facts.also(condition.negated()), effort)


def functions_bounded(condition: Condition, facts: Facts) -> list[str]:
    """The functions whose lemmas a proof of the condition may have used."""
    calls = (call for each in (condition, *facts.conditions) for call in each.atoms(sp.Function) if call.free_symbols)
    return sorted({type(call).__name__ for call in calls} & {*_LEMMAS, "polygamma", "binomial", "besseli", "besselk"})


def proposal(facts: Facts, effort: int = 1) -> dict[sp.Symbol, sp.Rational] | None:
    """A point that may meet the facts."""
    return found if isinstance(found := _answer(facts, effort), dict) else None
