"""Three arithmetics behind one interface, so that one set of rules runs on all.

Numbers live in NumPy arrays: objects for Arb and mpmath, float64 for `Double`. An expression is walked once for
thousands of points, and each operation loops in C. Outside its domain a function gives NaN; it never raises or
turns complex.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any

import flint
import mpmath
import numpy as np
from flint import arb
from mpmath import mpf
from numpy.typing import NDArray

Numbers = NDArray[Any]
Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


class Arithmetic(ABC):
    """Elementwise arithmetic at `bits` of precision. Use it only inside `scope()`."""

    def __init__(self, bits: int) -> None:
        self.bits = bits

    @property
    @abstractmethod
    def cost(self) -> float:
        """Roughly the microseconds that one operation takes. Work budgets count in this, not in clock time."""

    @abstractmethod
    def scope(self) -> AbstractContextManager[object]:
        """Set the precision, and restore it on leaving."""

    @abstractmethod
    def numbers(self, floats: Floats) -> Numbers: ...

    @abstractmethod
    def rational(self, p: int, q: int) -> Numbers:
        """p/q, as an array of one element."""

    @abstractmethod
    def apply(self, name: str, *args: Numbers) -> Numbers:
        """The function that SymPy calls `name`; also `reciprocal`, `power` and `sigmoid`."""

    @staticmethod
    @abstractmethod
    def scalar(name: str) -> Callable[..., Any]:
        """The same function for single numbers."""

    @abstractmethod
    def to_mpf(self, number: Any) -> mpf: ...

    def log_size(self, number: Any) -> float:
        """ln |x| of a single number, or for a ball of its far edge. It is +∞ for NaN."""
        _, mantissa, exponent, _ = (x := self.to_mpf(number))._mpf_
        if not mantissa:
            return -math.inf if x == 0 else math.inf
        return math.log(int(mantissa)) + max(min(exponent, 1e300), -1e300) * math.log(2)

    def centres(self, x: Numbers) -> Numbers:
        """Exact numbers that can be compared: a ball becomes its midpoint."""
        return x

    def floats(self, x: Numbers) -> Floats:
        return x.astype(float)

    def finite(self, x: Numbers) -> Mask:
        return np.isfinite(self.floats(x * self.constant(0)))

    def log_abs(self, x: Numbers) -> Floats:
        """ln |x| as doubles, even where x itself is beyond their range."""
        size = np.abs(self.floats(x))
        logs: Floats = np.log(size)
        extreme = (size < 1e-290) | (size > 1e290)
        if extreme.any():
            logs[extreme] = self.floats(self.apply("log", np.abs(self.centres(x[extreme]))))
        return logs

    def constant(self, value: float) -> Numbers:
        return self.numbers(np.array([value], dtype=float))

    def finer(self, extra: int) -> "Arithmetic":
        return type(self)(self.bits + extra)

    def adopt(self, x: Numbers) -> Numbers:
        """Exactly the numbers that a coarser arithmetic holds."""
        return self.centres(x) if x.dtype == object else self.numbers(x)


class _Multiprecision(Arithmetic):
    def apply(self, name: str, *args: Numbers) -> Numbers:
        result: Numbers = _vectorised(self.scalar, name, len(args))(*args)
        return result

    def numbers(self, floats: Floats) -> Numbers:
        return self.apply("number", floats)


@cache
def _vectorised(scalar: Callable[[str], Callable[..., Any]], name: str, arity: int) -> Any:
    return np.frompyfunc(scalar(name), arity, 1)


def _arb_centre(x: arb) -> arb:
    centre = x.mid()
    return centre if x.is_finite() or not centre.is_finite() else arb.nan()


def _arb_polygamma(order: arb, x: arb) -> arb:
    return x.digamma() if order == 0 else flint.acb(x).polygamma(order).real


_ARB: dict[str, Callable[..., Any]] = {
    "number": arb,
    "centre": _arb_centre,
    "reciprocal": lambda x: arb.pos_inf() if x.is_zero() else 1 / x,
    "power": pow,
    "log": lambda x: arb.neg_inf() if x.is_zero() else x.log(),
    "loggamma": arb.lgamma,
    "polygamma": _arb_polygamma,
    "sigmoid": lambda x: 1 / (1 + (-x).exp()) if x > 0 else (small := x.exp()) / (1 + small),
    "lowergamma": lambda s, x: x.gamma_lower(s),
    "uppergamma": lambda s, x: x.gamma_upper(s),
    "Ei": arb.ei,
}


class Arb(_Multiprecision):
    """FLINT's balls, used for their speed."""

    @property
    def cost(self) -> float:
        return 0.3 + math.pow(self.bits / 1000, 1.5)

    @staticmethod
    def scalar(name: str) -> Callable[..., Any]:
        return _ARB.get(name) or getattr(arb, name)

    @contextmanager
    def scope(self) -> Iterator[None]:
        with flint.ctx.workprec(self.bits), np.errstate(all="ignore"):
            yield

    def rational(self, p: int, q: int) -> Numbers:
        return np.array([arb(flint.fmpq(p, q))], dtype=object)

    def finite(self, x: Numbers) -> Mask:
        return self.apply("is_finite", x).astype(bool)

    def centres(self, x: Numbers) -> Numbers:
        centres, wild = self.apply("mid", x), ~self.finite(x)
        if wild.any():
            centres[wild] = self.apply("centre", x[wild])
        return centres

    def floats(self, x: Numbers) -> Floats:
        floats = x.astype(float)
        # A ball of infinite radius has midpoint 0, which is not its value.
        zero = floats == 0
        if zero.any():
            floats[zero] = self.centres(x[zero]).astype(float)
        return floats

    def log_abs(self, x: Numbers) -> Floats:
        with flint.ctx.workprec(64):
            return super().log_abs(x)

    def log_size(self, number: Any) -> float:
        edge = number.abs_upper()
        return math.log(size) if 1e-300 < (size := float(edge)) < 1e300 else super().log_size(edge)

    def to_mpf(self, number: Any) -> mpf:
        centre = _arb_centre(number)
        if not centre.is_finite():
            return mpf(float(centre))
        return mpmath.make_mpf(mpmath.libmp.from_man_exp(*map(int, centre.man_exp())))


def _mp_exp(x: mpf) -> mpf:
    # mpmath would reduce a huge argument exactly, which takes as many bits as the argument is large.
    if x.exp + x.bc > 64:
        return mpmath.inf if x > 0 else mpf(0)
    return mpmath.exp(x)


def _mp_log(x: mpf) -> mpf:
    return mpmath.log(x) if x >= 0 else mpmath.nan


_MPMATH: dict[str, Callable[..., Any]] = {
    "number": mpf,
    "reciprocal": lambda x: 1 / x if x else mpmath.inf,
    "power": lambda x, y: _mp_exp(y * mpmath.log(x)) if x > 0 and abs(y) > 1e6 else x**y,
    "exp": _mp_exp,
    "expm1": lambda x: mpmath.expm1(x) if abs(x) < 1 else _mp_exp(x) - 1,
    "log": _mp_log,
    "sinh": lambda x: mpmath.sinh(x) if abs(x) < 1 else (_mp_exp(x) - _mp_exp(-x)) / 2,
    "cosh": lambda x: (_mp_exp(x) + _mp_exp(-x)) / 2,
    "erfc": lambda x: mpmath.erfc(x) if abs(x) < 1e9 else mpf(1 - mpmath.sign(x)),
    "gamma": lambda x: mpmath.gamma(x) if abs(x) < 1e18 else mpmath.nan,
    "sigmoid": lambda x: 1 / (1 + _mp_exp(-x)),
    "polygamma": lambda order, x: mpmath.psi(int(order), x),
    "lowergamma": lambda s, x: mpmath.gammainc(s, 0, x),
    "uppergamma": mpmath.gammainc,
    "Ei": mpmath.ei,
}


class Mpmath(_Multiprecision):
    """mpmath's floating point: slower, and independent of FLINT."""

    @property
    def cost(self) -> float:
        return 2.5 + 4 * math.pow(self.bits / 1000, 1.5)

    @staticmethod
    def scalar(name: str) -> Callable[..., Any]:
        function = _MPMATH.get(name) or getattr(mpmath, name)

        def real(*args: mpf) -> mpf:
            try:
                value = function(*args)
            except (ArithmeticError, ValueError, mpmath.libmp.NoConvergence):
                return mpmath.nan
            return value if isinstance(value, mpf) else mpmath.nan

        return real

    @contextmanager
    def scope(self) -> Iterator[None]:
        with mpmath.workprec(self.bits), np.errstate(all="ignore"):
            yield

    def rational(self, p: int, q: int) -> Numbers:
        return np.array([mpf(p) / q], dtype=object)

    def to_mpf(self, number: Any) -> mpf:
        return number


@cache
def _double(name: str) -> Callable[..., Any]:
    if hasattr(np, name):
        function: Callable[..., Any] = getattr(np, name)
        return function
    if name == "sigmoid":
        return lambda x: 1 / (1 + np.exp(-x))
    from scipy import special  # a fifth of a second, which most models never need

    others: dict[str, Callable[..., Any]] = {
        "loggamma": special.gammaln,
        "polygamma": lambda order, x: special.polygamma(order.astype(int), x),
        "lowergamma": lambda s, x: special.gammainc(s, x) * special.gamma(s),
        "uppergamma": lambda s, x: special.gammaincc(s, x) * special.gamma(s),
        "Ei": special.expi,
    }
    return others.get(name) or getattr(special, name)


class Double(Arithmetic):
    """Hardware floats, for a few digits of integrals in three or more dimensions."""

    def __init__(self) -> None:
        super().__init__(53)

    @property
    def cost(self) -> float:
        return 0.006

    def scope(self) -> AbstractContextManager[object]:
        return np.errstate(all="ignore")

    def numbers(self, floats: Floats) -> Numbers:
        return floats

    def rational(self, p: int, q: int) -> Numbers:
        try:
            return np.array([p / q])
        except OverflowError:
            return np.array([math.nan])

    def apply(self, name: str, *args: Numbers) -> Numbers:
        result: Numbers = _double(name)(*args)
        return result

    @staticmethod
    def scalar(name: str) -> Callable[..., Any]:
        return _double(name)

    def log_abs(self, x: Numbers) -> Floats:
        logs: Floats = np.log(np.abs(x))
        return logs

    def to_mpf(self, number: Any) -> mpf:
        return mpf(float(number))

    def finer(self, extra: int) -> Arithmetic:
        return Arb(self.bits + extra)


ARITHMETICS: dict[str, type[Arithmetic]] = {"arb": Arb, "mpmath": Mpmath}
