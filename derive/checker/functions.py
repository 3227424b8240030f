"""The functions that a claim may use, each with the condition under which it is defined and real."""

from collections.abc import Callable

import sympy as sp

from derive.checker.balls import ball, sign, sign_at
from derive.checker.conditions import TRUE, Condition, NonZero, Positive, all_of, function_needs, power_needs
from derive.checker.terms import Pinned, Term
from derive.errors import InputError
from derive.language import numbers

CONSTANTS: dict[str, sp.Expr] = {"pi": sp.pi, "π": sp.pi, "e": sp.E, "euler_gamma": sp.EulerGamma}
INFINITIES = ("oo", "inf", "infinity")
_COMPLEX = (sp.re, sp.im, sp.arg, sp.conjugate, sp.atan2)
_MOST_ORDER = 1000


def magnitude(x: sp.Expr) -> sp.Expr:
    """|x|. Where SymPy cannot see that x is real it brings in real and imaginary parts, which max(x, -x) avoids."""
    found = sp.Abs(x)
    return found if not found.has(*_COMPLEX) else sp.Max(x, -x)


def _cube_root(x: sp.Expr) -> sp.Expr:
    return sp.sign(x) * magnitude(x) ** sp.Rational(1, 3)


def _small(function: Callable[..., sp.Expr]) -> Callable[..., sp.Expr]:
    """Left as it is at large whole numbers, where SymPy would work out a huge fraction."""

    def guarded(*args: sp.Expr) -> sp.Expr:
        large = any(arg.is_Rational and abs(arg) > _MOST_ORDER for arg in args)
        return function(*args, evaluate=not large)

    return guarded


_gamma = numbers.FUNCTIONS["gamma"][0]
FUNCTIONS: dict[str, tuple[Callable[..., sp.Expr], int, int]] = numbers.FUNCTIONS | {
    "abs": (magnitude, 1, 1),
    "sgn": (sp.sign, 1, 1),
    "ceiling": (sp.ceiling, 1, 1),
    "cbrt": (_cube_root, 1, 1),
    "csch": (lambda x: 1 / numbers.FUNCTIONS["sinh"][0](x), 1, 1),
    "log2": (lambda x: sp.log(x) / sp.log(2), 1, 1),
    "log10": (lambda x: sp.log(x) / sp.log(10), 1, 1),
    "min": (sp.Min, 2, 100),
    "max": (sp.Max, 2, 100),
    "beta": (lambda a, b: _gamma(a) * _gamma(b) / _gamma(a + b), 2, 2),
    "digamma": (lambda x: _small(sp.polygamma)(sp.S.Zero, x), 1, 1),
    "trigamma": (lambda x: _small(sp.polygamma)(sp.S.One, x), 1, 1),
    "zeta": (_small(sp.zeta), 1, 2),
    "loggamma": (_small(sp.loggamma), 1, 1),
    "harmonic": (_small(sp.harmonic), 1, 1),
    "lambertw": (sp.LambertW, 1, 1),
    "besseli": (sp.besseli, 2, 2),
    "besselj": (sp.besselj, 2, 2),
    "besselk": (sp.besselk, 2, 2),
}
_KINDS = {"ln": "log", "log2": "log", "log10": "log", "digamma": "gamma", "trigamma": "gamma", "lambertw": "LambertW"}


def _needs(name: str, args: tuple[sp.Expr, ...]) -> Condition:
    if name == "sqrt":
        return power_needs(args[0], sp.S.Half)
    if name == "log" and len(args) == 2:
        return all_of(*map(Positive, args), NonZero(args[1] - 1))
    if name == "beta":
        return all_of(*(function_needs(sp.gamma, (x,)) for x in (*args, sp.Add(*args))))
    kind = getattr(sp, _KINDS.get(name, name.replace("arc", "a")), None)
    return function_needs(kind, args) if isinstance(kind, type) else TRUE


def applied(name: str, arguments: list[Term]) -> Term:
    function, least, most = FUNCTIONS[name]
    args = tuple(argument.value for argument in arguments)
    if not least <= len(args) <= most:
        wanted = f"{least} argument{'s' * (least > 1)}" + (" or more" if most > least + 1 else "")
        raise InputError(f"{name} takes {wanted}, not {len(args)}")
    needs = all_of(*(argument.needs for argument in arguments), _needs(name, args))
    if name in ("abs", "sign", "sgn", "floor", "ceil", "ceiling", "min", "max") and all(a.is_number for a in args):
        # These decide by a rough numerical comparison, which exp(pi*sqrt(163)) defeats.
        args = tuple(arg if arg.is_Rational or arg.is_infinite else Pinned(arg) for arg in args)
        return Term(_settled(function(*args)), needs)
    return Term(pinned(function(*args)), needs)


def _settled(value: sp.Expr) -> sp.Expr:
    """A choice between constants, made in ball arithmetic if that can tell."""
    if isinstance(value, sp.Abs) and (known := sign_at(value.args[0])) is not None:
        return pinned(known * _bare(value.args[0]))
    if isinstance(value, sp.Min | sp.Max):
        direction = 1 if isinstance(value, sp.Max) else -1
        for arg in value.args:
            if all(sign_at(arg - other) == direction for other in value.args if other != arg):
                return pinned(_bare(arg))
    elif (found := ball(value, bits=1024)).is_integer() and abs(found) < 2**1000:
        return sp.Integer(int(found.unique_fmpz()))
    return value


def _bare(value: sp.Expr) -> sp.Expr:
    return value.args[0] if isinstance(value, Pinned) else value


def pinned(value: sp.Expr) -> sp.Expr:
    """The value, hidden from SymPy if it is a constant whose sign SymPy gets wrong, as it does for acos(1 - 1e-7)."""
    if value.is_Atom or not value.is_number or not (true := sign(ball(value))):
        return value
    rough = value.evalf(2)
    return value if rough.is_Number and int(sp.sign(rough)) == true else Pinned(value)
