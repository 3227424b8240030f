"""A normal form in which most true identities become 0, reached by rules whose conditions are checked.

Logarithms and powers of products are split into factors of known sign. Exponentials, trigonometric functions and
symbolic powers all become exp(...), and gamma functions whose arguments differ by an integer are brought together.
What is left is a polynomial in such atoms, and it is zero if its terms cancel.
"""

from collections import defaultdict
from collections.abc import Callable

import sympy as sp

from derive.checker.terms import Operator, Pinned, Remainder

_MOST_SHIFT = 40
_MOST_FACTORED = 10**24


class UnknownSign(Exception):
    """The form depends on the sign of `factor`, which differs from point to point or could not be shown."""

    def __init__(self, factor: sp.Expr) -> None:
        self.factor = factor


class Normal:
    """`signs(e)` gives the signs that e may take where it is defined, as a subset of {-1, 0, 1}."""

    def __init__(self, signs: Callable[[sp.Expr], frozenset[int]]) -> None:
        self.signs = signs
        self._atoms: dict[sp.Expr, sp.Dummy] = {}
        self._gammas: list[sp.Expr] = []
        self._done: dict[sp.Expr, sp.Expr] = {}

    def is_zero(self, expression: sp.Expr) -> bool:
        top = sp.together(self.form(expression)).as_numer_denom()[0]
        for _ in range(4):
            # Multiplying out roots brings back sums, and with them denominators.
            top, before = sp.expand(top, power_base=False, log=False).as_numer_denom()[0], top
            if top in (0, before):
                break
        return bool(top == 0) or self._cancels(top)

    def restored(self, expression: sp.Expr) -> sp.Expr:
        back = {atom: sp.exp(exponent) for exponent, atom in self._atoms.items()}
        while expression.free_symbols & back.keys():
            expression = expression.xreplace(back)
        return expression

    def _cancels(self, total: sp.Expr) -> bool:
        """Whether the terms cancel once exponents are compared as rational functions."""
        exponents = {atom: exponent for exponent, atom in self._atoms.items()}
        if not total.free_symbols & exponents.keys():
            return False
        groups: dict[sp.Expr, list[sp.Expr]] = defaultdict(list)
        for term in sp.Add.make_args(total):
            powers = [factor.as_base_exp() for factor in sp.Mul.make_args(term)]
            exponent = sp.cancel(sp.Add(*(exponents[base] * n for base, n in powers if base in exponents)))
            groups[exponent].append(sp.Mul(*(base**n for base, n in powers if base not in exponents)))
        return all(sp.expand(sp.Add(*terms)) == 0 for terms in groups.values())

    def form(self, expression: sp.Expr) -> sp.Expr:
        if expression not in self._done:
            self._done[expression] = self._form(expression)
        return self._done[expression]

    def _form(self, e: sp.Expr) -> sp.Expr:
        if e is sp.E:
            return self._exp(sp.S.One)
        if e.is_Atom or isinstance(e, Operator | Remainder | sp.Piecewise):
            return e
        if isinstance(e, Pinned):
            return self.form(e.args[0]) if not e.args[0].is_Function else e
        if e.is_Add or e.is_Mul:
            return e.func(*map(self.form, e.args))
        if e.is_Pow:
            return self._power(*e.args)
        rule = getattr(self, f"_of_{type(e).__name__}", None)
        if rule is not None:
            return rule(*e.args)
        if isinstance(e, sp.sin | sp.cos | sp.tan | sp.cot | sp.sinh | sp.cosh | sp.tanh | sp.coth):
            return self._wave(e)
        return self._call(e.func, *e.args)

    def _tidy(self, argument: sp.Expr) -> sp.Expr:
        """One spelling for equal arguments of a function, free of this form's atoms."""
        tidy = self.restored(sp.cancel(sp.expand(self.form(argument), power_base=False, log=False)))
        return argument if tidy.has(sp.I) else tidy

    def _call(self, function: type, *args: sp.Expr) -> sp.Expr:
        value = function(*map(self._tidy, args))
        return value if value.has(function) else self.form(value)

    def _exp(self, exponent: sp.Expr) -> sp.Expr:
        """exp of something that is in normal form already."""
        factors = []
        for term in sp.Add.make_args(sp.expand(exponent, power_base=False, log=False)):
            count, rest = term.as_coeff_Mul()
            if isinstance(rest, sp.log):
                factors.append(self.form(rest.args[0]) ** count)
            elif rest == sp.I * sp.pi and (12 * count).is_Integer:
                factors.append(sp.cos(count * sp.pi) + sp.I * sp.sin(count * sp.pi))
            elif (turns := term / (sp.I * sp.pi)).is_integer:
                factors.append(self._alternating(turns))
            elif term != 0:
                factors.append(self._atoms.setdefault(rest, sp.Dummy(positive=True)) ** count)
        return sp.Mul(*factors)

    def _alternating(self, turns: sp.Expr) -> sp.Expr:
        """(-1)^turns, as a product of atoms whose squares are 1."""
        factors = []
        for term in sp.Add.make_args(sp.expand(turns)):
            count, rest = term.as_coeff_Mul()
            if not (count.is_Integer and rest.is_integer):
                return sp.S.NegativeOne ** sp.expand(turns)
            factors.append(sp.S.NegativeOne ** (rest * (count % 2)))
        return sp.Mul(*factors)

    def _wave(self, e: sp.Expr) -> sp.Expr:
        name, angle = type(e).__name__, self.form(e.args[0])
        unit = sp.S.One if name.endswith("h") else sp.I
        up = self._exp(unit * angle)
        odd, even = (up - 1 / up) / (2 * unit), (up + 1 / up) / 2
        return {"sin": odd, "cos": even, "tan": odd / even, "cot": even / odd}[name[:3]]

    def _factors(self, base: sp.Expr, strict: bool) -> list[tuple[sp.Expr, sp.Expr]]:
        """(f, n) with |base| = Π f^n and each f ≥ 0, or f > 0 if `strict`."""
        found: list[tuple[sp.Expr, sp.Expr]] = []
        formed = self.form(base)
        if formed.has(sp.I):
            real = sp.together(base)
            product = sp.factor(_by_cosines(real) if real.has(sp.sin) and real.has(sp.cos) else real)
        else:
            product = self.restored(factored(formed))
        for factor in sp.Mul.make_args(product):
            f, n = (factor, sp.S.One) if isinstance(factor, sp.exp) else factor.as_base_exp()
            if f.is_Rational:
                parts = sp.factorrat(abs(f)) if max(abs(f.p), f.q) < _MOST_FACTORED else {abs(f): 1}
                found += [(sp.S(1) * prime, n * k) for prime, k in parts.items()]
                continue
            signs = self.signs(f)
            if {-1, 1} <= signs or (strict and 0 in signs):
                raise UnknownSign(f)
            found.append((-f if -1 in signs else f, n))
        return found

    def _of_log(self, x: sp.Expr) -> sp.Expr:
        return sp.Add(*(self.form(n) * self._log(f) for f, n in self._factors(x, False)))

    def _log(self, factor: sp.Expr) -> sp.Expr:
        if isinstance(factor, sp.exp) or factor is sp.E:
            return self.form(factor.as_base_exp()[1])
        return sp.log(sp.expand(factor, power_base=False, log=False))

    def _power(self, base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
        if exponent.is_Integer:
            return self.form(base) ** exponent
        if exponent.is_Rational:
            return sp.Mul(*(self._root(f, n * exponent) for f, n in self._factors(base, False)))
        signs = self.signs(base)
        if len(signs) > 1:
            raise UnknownSign(base)
        if signs == {0}:
            return sp.Pow(0, exponent)
        size = self._exp(self.form(exponent) * self._of_log(base))
        return size if signs == {1} else size * self._alternating(exponent)

    def _root(self, factor: sp.Expr, exponent: sp.Expr) -> sp.Expr:
        if isinstance(factor, sp.exp) or not exponent.is_Rational:
            return self._exp(self.form(exponent) * self._log(factor))
        inner = self.form(factor)
        if inner.has(sp.I) and not exponent.is_Integer:
            return inner ** (exponent // 1) * factor ** (exponent % 1)
        return sp.expand(inner, power_base=False, log=False) ** exponent

    def _of_exp(self, x: sp.Expr) -> sp.Expr:
        return self._exp(self.form(x))

    def _of_Abs(self, x: sp.Expr) -> sp.Expr:
        return sp.Mul(*(self._root(f, n) for f, n in self._factors(x, False)))

    def _of_sign(self, x: sp.Expr) -> sp.Expr:
        if len(signs := self.signs(x)) > 1:
            raise UnknownSign(x)
        return sp.Integer(min(signs, default=0))

    def _of_Max(self, *args: sp.Expr) -> sp.Expr:
        a, b = args[0], sp.Max(*args[1:])
        return self.form(a if self._at_least(a, b) else b)

    def _of_Min(self, *args: sp.Expr) -> sp.Expr:
        a, b = args[0], sp.Min(*args[1:])
        return self.form(b if self._at_least(a, b) else a)

    def _at_least(self, a: sp.Expr, b: sp.Expr) -> bool:
        if {-1, 1} <= (signs := self.signs(a - b)):
            raise UnknownSign(a - b)
        return -1 not in signs

    def _of_asinh(self, x: sp.Expr) -> sp.Expr:
        return self._of_log(x + sp.sqrt(x**2 + 1))

    def _of_acosh(self, x: sp.Expr) -> sp.Expr:
        return self._of_log(x + sp.sqrt(x**2 - 1))

    def _of_atanh(self, x: sp.Expr) -> sp.Expr:
        return (self._of_log(1 + x) - self._of_log(1 - x)) / 2

    def _of_acos(self, x: sp.Expr) -> sp.Expr:
        return sp.pi / 2 - self._call(sp.asin, x)

    def _of_erfc(self, x: sp.Expr) -> sp.Expr:
        return 1 - self._call(sp.erf, x)

    def _of_LambertW(self, x: sp.Expr) -> sp.Expr:
        return sp.LambertW(x)

    def _of_factorial(self, n: sp.Expr) -> sp.Expr:
        return self._of_gamma(n + 1)

    def _of_loggamma(self, x: sp.Expr) -> sp.Expr:
        return self._of_log(sp.gamma(x))

    def _of_harmonic(self, n: sp.Expr, *order: sp.Expr) -> sp.Expr:
        return sp.harmonic(n, *order) if order else self._of_polygamma(sp.S.Zero, n + 1) + sp.EulerGamma

    def _of_binomial(self, n: sp.Expr, k: sp.Expr) -> sp.Expr:
        if k.is_Integer and 0 <= k <= _MOST_SHIFT:
            return self.form(sp.Mul(*((n - j) / (j + 1) for j in range(k))))
        for x in (k + 1, n - k + 1, n + 1):
            if x.is_integer and (signs := self.signs(x)) != {1}:
                if 1 in signs:
                    raise UnknownSign(x)
                # Below its range the coefficient is 0, and above it too unless the top is negative.
                return sp.S.Zero if x == k + 1 or self.signs(n + 1) == {1} else sp.binomial(n, k)
        return self._of_gamma(n + 1) / (self._of_gamma(k + 1) * self._of_gamma(n - k + 1))

    def _shifted(self, x: sp.Expr) -> tuple[sp.Expr, int]:
        """(y, k) with x = y + k, where y is shared by all arguments that differ by an integer and is off the poles."""
        x = sp.expand(self._tidy(x))
        for other in self._gammas:
            if (k := x - other).is_Integer and abs(k) <= _MOST_SHIFT:
                return other, int(k)
        if (x.is_integer and (signs := self.signs(x)) != {1}) and 1 in signs:
            raise UnknownSign(x)
        self._gammas.append(x)
        return x, 0

    def _of_gamma(self, x: sp.Expr) -> sp.Expr:
        if (expanded := sp.expand(x)).is_Rational:
            return sp.expand_func(sp.gamma(expanded))
        slope = (expanded - expanded.as_coeff_Add()[0]).as_content_primitive()[0]
        if slope.is_Integer and slope % 2 == 0 and self.signs(x) == {1}:
            # Legendre's duplication formula
            return self.form(2 ** (x - 1) * sp.gamma(x / 2) * sp.gamma((x + 1) / 2) / sp.sqrt(sp.pi))
        for other in self._gammas:
            if (expanded + other).is_Integer and not x.is_integer and (expanded + other) <= _MOST_SHIFT:
                # Euler's reflection formula
                return sp.pi / (self.form(sp.sin(sp.pi * x)) * self._of_gamma(1 - x))
        y, k = self._shifted(x)
        steps = sp.Mul(*(self.form(y) + j for j in range(min(k, 0), max(k, 0))))
        return sp.gamma(y) * (steps if k > 0 else 1 / steps)

    def _of_polygamma(self, order: sp.Expr, x: sp.Expr) -> sp.Expr:
        if not order.is_Integer:
            return sp.polygamma(order, x)
        if x.is_Rational and abs(x) <= _MOST_SHIFT:
            found = sp.expand_func(sp.polygamma(order, x))
            return found if found.has(sp.polygamma) else self.form(found)
        y, k = self._shifted(x)
        steps = sp.Add(*((self.form(y) + j) ** (-order - 1) for j in range(min(k, 0), max(k, 0))))
        return sp.polygamma(order, y) + (-1) ** order * sp.factorial(order) * (steps if k > 0 else -steps)


def factored(expression: sp.Expr) -> sp.Expr:
    """Factors over the rationals, with anything that is not a rational function of symbols held fixed."""
    held: dict[sp.Expr, sp.Dummy] = {}

    def hold(e: sp.Expr) -> sp.Expr:
        if e.is_Add or e.is_Mul or (e.is_Pow and e.exp.is_Integer):
            return e.func(*map(hold, e.args))
        if isinstance(e, sp.exp) and (parts := e.exp.as_coeff_Mul())[0].is_Integer and 1 < abs(parts[0]) <= 8:
            return hold(sp.exp(parts[1] * sp.sign(parts[0]))) ** abs(parts[0])
        return e if e.is_Rational or e.is_Symbol else held.setdefault(e, sp.Dummy())

    return sp.factor(hold(expression)).xreplace({dummy: e for e, dummy in held.items()})


def _by_cosines(expression: sp.Expr) -> sp.Expr:
    def is_sine_squared(e: sp.Expr) -> bool:
        return bool(e.is_Pow and isinstance(e.base, sp.sin) and e.exp.is_even and e.exp.is_Integer)

    return expression.replace(is_sine_squared, lambda e: (1 - sp.cos(e.base.args[0]) ** 2) ** (e.exp / 2))
