"""Expressions in one variable as a list of steps, for a handful of points at a time.

A `Frame` spends more on choosing each operation than on doing it at ten points. Here the choices are made once, and the
constants computed once. No code is generated, and whatever is not plain arithmetic is still left to a frame.
"""

from collections.abc import Callable, Sequence
from itertools import repeat
from operator import add, mul
from typing import Any

import numpy as np
import sympy as sp

from numeric.frames import FUNCTIONS, Frame

_Step = tuple[Callable[..., Any], int, Any]
"""An operation, the register that it reads, and for a second operand another register or an endless constant."""


class Program:
    """Make and call it inside the scope of the frame's arithmetic. The frame holds one point: the other variables."""

    def __init__(self, frame: Frame, variable: sp.Symbol, expressions: Sequence[sp.Expr]) -> None:
        self._frame, self._variable, self._scalar = frame, variable, frame.arithmetic.scalar
        self._registers: dict[sp.Expr, int] = {variable: 0}
        self._steps: list[_Step] = []
        self._results = [self._register(expression) for expression in expressions]

    def __call__(self, points: list[Any]) -> list[list[Any]]:
        """Each expression at every point."""
        registers = [points]
        for operation, first, second in self._steps:
            if first < 0:
                registers.append(operation(points))
            elif second is None:
                registers.append(list(map(operation, registers[first])))
            else:
                other = registers[second] if type(second) is int else second
                registers.append(list(map(operation, registers[first], other)))
        return [registers[result] for result in self._results]

    def _step(self, operation: Callable[..., Any], first: int, second: Any = None) -> int:
        self._steps.append((operation, first, second))
        return len(self._steps)

    def _constant(self, node: sp.Expr) -> Any:
        return self._frame.value(node)[0]

    def _register(self, node: sp.Expr) -> int:
        if node not in self._registers:
            self._registers[node] = self._compiled(node)
        return self._registers[node]

    def _compiled(self, node: sp.Expr) -> int:
        if not node.has(self._variable):
            constant = self._constant(node)
            return self._step(lambda points: [constant] * len(points), -1)
        if node.is_Add or node.is_Mul:
            operation = add if node.is_Add else mul
            result, *others = (self._register(arg) for arg in node.args if arg.has(self._variable))
            for other in others:
                result = self._step(operation, result, other)
            fixed = [arg for arg in node.args if not arg.has(self._variable)]
            return (
                self._step(operation, result, repeat(self._constant(node.func(*fixed, evaluate=False))))
                if fixed
                else result
            )
        if node.is_Pow and node.exp.is_Rational and node.exp.q <= 2:
            return self._power(self._register(node.base), node.exp)
        if isinstance(node, sp.Abs):
            return self._step(abs, self._register(node.args[0]))
        if type(node).__name__ in FUNCTIONS and len(node.args) == 1:
            return self._step(self._scalar(type(node).__name__), self._register(node.args[0]))
        return self._step(lambda points: self._by_frame(node, points), -1)

    def _power(self, base: int, exponent: sp.Rational) -> int:
        if exponent.q == 2:
            base = self._step(self._scalar("sqrt"), base)
        if (size := abs(exponent.p)) > 1:
            base = self._step(mul, base, base) if size == 2 else self._step(pow, base, repeat(size))
        return self._step(self._scalar("reciprocal"), base) if exponent.p < 0 else base

    def _by_frame(self, node: sp.Expr, points: list[Any]) -> list[Any]:
        rows = np.zeros(len(points), dtype=np.intp)
        child = self._frame.child({self._variable: np.array(points, dtype=object)}, rows, self._frame.nats[rows])
        return list(child.values(node))
