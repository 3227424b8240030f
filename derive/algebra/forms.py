"""Rewritings that need signs, and the search for a form that a person would write."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

import sympy as sp

from derive.algebra.branches import branch_switches, cases, on
from derive.algebra.domain import Domain
from derive.algebra.patience import attempt
from derive.errors import Undecided
from numeric.switches import factored, is_small

_MERGING_SECONDS = 2.0


def _size(base: sp.Expr, exponent: sp.Expr, domain: Domain) -> sp.Expr:
    """|base|, where base^exponent is real."""
    if not exponent.is_integer:
        return base
    sign = domain.sign(base, strict=False)
    return sign * base if sign else sp.Abs(base, evaluate=False)


def _powers(product: sp.Expr, domain: Domain) -> Iterable[tuple[sp.Expr, sp.Expr]]:
    """|product| as positive bases with their exponents."""
    for factor in sp.Mul.make_args(product):
        base, exponent = factor.as_base_exp()
        if (base.is_Mul or base.is_Pow) and all(
            domain.sign(part.as_base_exp()[0], strict=False) for part in sp.Mul.make_args(base)
        ):
            yield from ((inner, power * exponent) for inner, power in _powers(base, domain))
        else:
            yield _size(base, exponent, domain), exponent


def raised(product: sp.Expr, power: sp.Expr, domain: Domain) -> sp.Expr:
    """|product|^power, factor by factor."""
    return sp.Mul(*(base ** (exponent * power) for base, exponent in _powers(product, domain)))


def logarithm(product: sp.Expr, domain: Domain) -> sp.Expr:
    """ln |product|, as a sum over its factors."""
    terms = []
    for base, exponent in _powers(product, domain):
        if base.is_Rational and max(base.p, base.q) < 10**12:
            terms += [exponent * count * sp.log(prime) for prime, count in sp.factorrat(base).items()]
        elif isinstance(base, sp.gamma):
            terms.append(exponent * sp.loggamma(base.args[0], evaluate=False))
        else:
            terms.append(exponent * sp.log(base))
    return sp.Add(*terms)


def with_split_logs(expression: sp.Expr, domain: Domain) -> sp.Expr:
    """With the logarithms of products taken apart, so that like terms cancel."""
    whole = {node: node for node in expression.atoms(sp.Integral, sp.Sum)}
    return expression.xreplace({node: logarithm(node.args[0], domain) for node in expression.atoms(sp.log)} | whole)


def distributed(expression: sp.Expr) -> sp.Expr:
    """Products of sums multiplied out. Unlike `expand_mul`, it leaves denominators and integrands alone."""
    if expression.is_Add:
        return sp.Add(*map(distributed, expression.args))
    if not expression.is_Mul:
        return expression
    sums = (sp.Add.make_args(distributed(factor)) for factor in expression.args)
    return sp.Add(*(sp.Mul(*factors) for factors in itertools.product(*sums)))


def is_zero(expression: sp.Expr) -> bool:
    """Whether exact algebra shows it to vanish identically."""
    if expression == 0 or factored(expression) == 0:
        return True
    return bool(is_small(expression, 5000) and sp.expand(expression.as_numer_denom()[0]) == 0)


def _length(expression: sp.Basic) -> int:
    return (
        1 + sum(map(_length, expression.args)) if expression.args else 1 + (expression.is_Rational and expression.q > 1)
    )


def shortest(*forms: sp.Expr) -> sp.Expr:
    return min(forms, key=_length)


@lru_cache(maxsize=4096)
def compact(expression: sp.Expr, domain: Domain) -> sp.Expr:
    """The shortest of a few equal forms, from the leaves up. Far cheaper than `simplify`, and never slow."""
    if not expression.args or isinstance(expression, sp.Integral | sp.Sum) or expression.has(sp.nan):
        return expression
    if isinstance(expression, sp.Piecewise):
        return sp.Piecewise(*((compact(branch, domain), condition) for branch, condition in expression.args))
    if not isinstance(expression, sp.Expr) or isinstance(expression, sp.loggamma):
        return expression
    expression = expression.func(*(compact(arg, domain) for arg in expression.args))
    if isinstance(expression, sp.gamma) and _can_unshift(expression.args[0], 3, domain):
        return sp.expand_func(expression)
    if isinstance(expression, sp.polygamma) and expression.free_symbols and _can_unshift(expression.args[1], 2, domain):
        return sp.expand_func(expression)
    if expression.is_Pow and not expression.exp.is_integer and (expression.base.is_Mul or expression.base.is_Pow):
        return shortest(expression, raised(expression.base, expression.exp, domain))
    if expression.is_Mul:
        return _merged(_positive_factors(expression, domain), domain)
    if expression.is_Add and sp.oo in expression.args:
        return sp.oo
    if not expression.is_Add or expression.has(sp.oo) or _length(expression) > 300:
        return expression
    forms = [expression, _merged(_positive_factors(factored(expression), domain), domain), sp.factor_terms(expression)]
    if expression.has(sp.sin) and expression.has(sp.cos) and is_small(expression, 100):
        squares = {
            p: (1 - sp.sin(p.base.args[0]) ** 2) ** (p.exp // 2)
            for p in expression.atoms(sp.Pow)
            if isinstance(p.base, sp.cos) and p.exp.is_even
        }
        forms.append(sp.expand(expression.xreplace(squares), power_exp=False))
    if expression.has(sp.Abs, sp.exp):
        # SymPy divides one exponent by another, and either may be a number that is 0 in disguise.
        with suppress(ZeroDivisionError):
            forms += [sp.collect(expression, e, evaluate=True) for e in sorted(expression.atoms(sp.exp), key=str)[:2]]
    if all(not p.base.is_Add or not p.exp.is_Integer or p.exp < 5 for p in expression.atoms(sp.Pow)):
        forms.append(sp.expand_mul(expression, deep=False))
    return shortest(*forms)


def _can_unshift(argument: sp.Expr, most: int, domain: Domain) -> bool:
    """Whether it is x + n with a small n and x > 0. At other x, Γ(x + 1) = x Γ(x) would bring in 0 times a pole."""
    shift, x = argument.as_coeff_Add()
    return shift in range(1, most + 1) and domain.sign(x) == 1


def _positive_factors(product: sp.Expr, domain: Domain) -> sp.Expr:
    """1 - w for -(w - 1), where that is positive."""
    if not product.is_Mul:
        return product
    factors = []
    for factor in product.args:
        base, power = factor.as_base_exp()
        turned = base.is_Add and power.is_integer and _length(base) < 30 and domain.sign(base) == -1
        factors += [(-1) ** power, (-base) ** power] if turned else [factor]
    return sp.Mul(*factors)


def _merged(product: sp.Expr, domain: Domain) -> sp.Expr:
    """One exponential, and one root for all the factors under a root."""
    if not product.is_Mul:
        return product
    exponent, rest = sp.S.Zero, []
    for factor in product.args:
        if isinstance(factor, sp.exp):
            exponent += factor.exp
        else:
            rest.append(factor)
    plain = sp.powsimp(sp.Mul(*rest), combine="exp", deep=False)
    roots: dict[sp.Expr, list[sp.Expr]] = defaultdict(list)
    for factor in sp.Mul.make_args(plain):
        base, power = factor.as_base_exp()
        if factor.is_Pow and power.is_Rational and abs(power.p) == 1 and power.q > 1 and base.free_symbols:
            roots[sp.Rational(1, power.q)].append(base**power.p)
        else:
            roots[sp.S.One].append(factor)
    joined = sp.S.One
    for power, bases in roots.items():
        inside = sp.Mul(*bases)
        joined *= sp.Pow(1 / inside, -power) if sp.numer(inside) == 1 else sp.Pow(inside, power)
    return shortest(joined, plain) * sp.exp(compact(exponent, domain))


def with_fewest_branches(expression: sp.Expr, domain: Domain) -> sp.Expr:
    """Several branches on the same switch merged into one abs, min, max or where, if that is shorter."""
    expression = on(domain, expression)
    if not list(branch_switches(expression)):
        return expression
    try:
        found = cases(expression, domain)
    except Undecided:
        return expression
    merged = attempt(lambda: _rebuilt(found, domain), _MERGING_SECONDS) if len(found) <= 16 else None
    return expression if merged is None else shortest(expression, merged)


def _rebuilt(found: list[tuple[tuple[sp.Expr, ...], sp.Expr]], domain: Domain) -> sp.Expr:
    if len(found) == 1:
        return compact(found[0][1], domain)
    switch = found[0][0][0]
    above, below = (
        _rebuilt([(facts[1:], value) for facts, value in found if facts[0] == side], domain.given(side))
        for side in (switch, -switch)
    )
    if above == below:
        return above
    plus = sp.Add(*(term for term in sp.Add.make_args(switch) if not term.could_extract_minus_sign()))
    forms = [sp.Piecewise((above, plus > plus - switch), (below, True))]
    if above.has(sp.oo) or below.has(sp.oo):
        return forms[0]
    even, odd = (compact(sp.expand_mul((above + side * below) / 2), domain) for side in (1, -1))
    ratio = factored(odd / switch)
    if _length(ratio) < _length(odd):
        forms.append(even + ratio * sp.Abs(switch))
    elif _has_sign_of(odd, switch, domain):
        forms.append(even + sp.Abs(odd))
    if plus.is_Symbol and (minus := plus - switch).is_Symbol and is_zero(_swapped(above, plus, minus) - below):
        forms.append(above.xreplace({plus: sp.Max(plus, minus), minus: sp.Min(plus, minus)}))
    forms.append(_common_shell(above, below, switch))
    return shortest(*(form for form in forms if form is not None))


def _swapped(expression: sp.Expr, a: sp.Symbol, b: sp.Symbol) -> sp.Expr:
    return expression.xreplace({a: b, b: a})


def _has_sign_of(odd: sp.Expr, switch: sp.Expr, domain: Domain) -> bool:
    """Whether `odd` vanishes with the switch, and rises with it along one of its variables."""
    for variable in sorted(switch.free_symbols, key=str):
        slope = switch.diff(variable)
        if slope.is_number and domain.sign(slope * odd.diff(variable), strict=False) == 1:
            return is_zero(odd.xreplace({variable: variable - switch / slope}))
    return False


def _common_shell(above: sp.Expr, below: sp.Expr, switch: sp.Expr) -> sp.Expr | None:
    """One formula for both sides, if they differ only in the sign of the switch."""
    size = sp.Dummy(positive=True)
    for variable in sorted(switch.free_symbols, key=str):
        if (slope := switch.diff(variable)).is_number:
            zero = variable - switch / slope
            first, second = (f.xreplace({variable: zero + s * size / slope}) for f, s in ((above, 1), (below, -1)))
            if is_zero(first - second):
                return compact(first, Domain()).xreplace({size: sp.Abs(switch)})
    return None
