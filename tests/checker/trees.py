"""Formulas as plain trees, with their text and their values in mpmath: a route that shares nothing with the checker."""

import operator
from fractions import Fraction

import mpmath

_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "^": operator.pow}
_CALLS = {"abs": abs, "max": max, "min": min, "floor": mpmath.floor}
RELATIONS = {"=": (0,), "<": (-1,), "<=": (-1, 0), ">": (1,), ">=": (0, 1)}


def _binary(sign):
    return (lambda a, b: Tree(sign, a, b)), (lambda a, b: Tree(sign, b, a))


class Tree:
    def __init__(self, head, *parts):
        self.head, self.parts = head, [part if isinstance(part, Tree) else Tree(part) for part in parts]

    __add__, __radd__ = _binary("+")
    __sub__, __rsub__ = _binary("-")
    __mul__, __rmul__ = _binary("*")
    __truediv__, __rtruediv__ = _binary("/")
    __pow__, __rpow__ = _binary("^")

    def __neg__(self):
        return -1 * self

    def __str__(self):
        if self.head in _OPERATORS:
            return f"({self.parts[0]} {self.head} {self.parts[1]})"
        if self.parts:
            return f"{self.head}({', '.join(map(str, self.parts))})"
        return self.head if isinstance(self.head, str) else f"({self.head})"

    def at(self, point):
        """None where it is not defined and real, or too large to follow."""
        if not self.parts:
            return mpmath.pi() if self.head == "pi" else mpmath.mpmathify(point.get(self.head, self.head))
        values = [part.at(point) for part in self.parts]
        if None in values:
            return None
        if self.head not in ("+", "-", "*", "/", "log", "sqrt", "abs") and abs(values[-1]) > 10**4:
            raise OverflowError
        try:
            value = (_OPERATORS.get(self.head) or _CALLS.get(self.head) or getattr(mpmath, self.head))(*values)
        except (ZeroDivisionError, ValueError):
            return None
        return value if isinstance(value, mpmath.mpf) and mpmath.isfinite(value) else None

    def slips(self):
        """Each tree that differs by one slip of the pen, with the kind of slip."""
        if self.head in ("+", "-"):
            yield "sign", Tree("+-"[self.head == "+"], *self.parts)
            yield "dropped term", self.parts[0]
        elif self.head == "^":
            yield "exponent", self.parts[0] ** (self.parts[1] + 1)
        elif self.parts:
            yield "factor", 2 * self
        for i, part in enumerate(self.parts):
            for kind, other in part.slips():
                yield kind, Tree(self.head, *self.parts[:i], other, *self.parts[i + 1 :])


def call(name):
    return lambda *parts: Tree(name, *parts)


def order(left, right, point):
    """The sign of left - right to 60 digits; "lopsided" or "neither" if a side has no value; None if out of reach."""
    with mpmath.workdps(250):
        try:
            a, b = left.at(point), right.at(point)
        except OverflowError:
            return None
        if a is None or b is None:
            return "neither" if a is b else "lopsided"
        return 0 if abs(a - b) <= mpmath.mpf(10) ** -200 * max(abs(a), abs(b), 1) else int(mpmath.sign(a - b))


def as_point(counterexample):
    with mpmath.workdps(250):
        return {
            name: Fraction(value.p, value.q) if value.is_Rational else mpmath.mpf(value.evalf(250))
            for name, value in counterexample.items()
        }


def random_tree(random, depth, names=("x", "y")):
    if not depth or random.random() < 0.15:
        return Tree(random.choice([*names, *names, 1, 2, 3, -1, Fraction(1, 2)]))
    part = random_tree(random, depth - 1, names)
    if (draw := random.random()) < 0.35:
        return Tree(random.choice(["exp", "log", "sqrt", "abs", "sin", "cos", "tanh", "atan", "cosh"]), part)
    if draw < 0.5:
        return part ** random.choice([2, 2, 3, -1, Fraction(1, 2), Fraction(3, 2)])
    return Tree(random.choice(["+", "+", "-", "*", "*", "/", "max"]), part, random_tree(random, depth - 1, names))
