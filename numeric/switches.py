"""Where an expression stops being analytic, as functions that vanish there, and the solutions of such functions."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import combinations

import sympy as sp
from sympy.codegen.cfunctions import expm1, log1p
from sympy.core.relational import Relational

from numeric.stable import divergence, root_gap, sigmoid

Switches = tuple[sp.Expr, ...]
_MOST_BRANCHES = 64
_MOST_CONSTANTS = 2


def derivative(expression: sp.Expr, variable: sp.Symbol) -> sp.Expr:
    """The derivative between the switches: steps count as flat."""
    if not expression.has(variable):
        return sp.S.Zero
    frozen = {step: sp.Dummy(real=True) for step in expression.atoms(sp.sign, sp.Heaviside, sp.floor, sp.ceiling)}
    # SymPy differentiates |u| through re and im unless it can tell that u is real.
    for size in expression.atoms(sp.Abs):
        frozen[sp.sign(size.args[0], evaluate=False)] = sp.Dummy(real=True)
    smooth = expression.xreplace({k: v for k, v in frozen.items() if expression.has(k)})
    thawed = {v: k for k, v in frozen.items()}
    while sizes := [size for size in smooth.atoms(sp.Abs) if size.has(variable)]:
        signs = {size: sp.Dummy(real=True) for size in sizes}
        thawed |= {sign: sp.sign(size.args[0].xreplace(thawed)) for size, sign in signs.items()}
        smooth = smooth.xreplace({size: sign * size.args[0] for size, sign in signs.items()})
    return smooth.diff(variable).xreplace(thawed)


def branching(node: sp.Basic) -> list[sp.Expr]:
    """Functions whose signs choose this one node's branch."""
    if isinstance(node, Relational):
        return [node.lhs - node.rhs]
    if isinstance(node, sp.Abs | sp.sign | sp.Heaviside):
        return [node.args[0]]
    if isinstance(node, sp.Max | sp.Min):
        return [a - b for a, b in combinations(node.args, 2)]
    return []


def has_branches(expression: sp.Basic) -> bool:
    return any(map(branching, sp.preorder_traversal(expression)))


def singular(node: sp.Basic) -> list[sp.Expr]:
    """Functions that vanish at this one node's poles and branch points."""
    if node.is_Pow and not (node.exp.is_Integer and node.exp > 0):
        return [node.base]
    if isinstance(node, sp.log):
        return [node.args[0]]
    if isinstance(node, root_gap | divergence):
        return [
            factor for p in node.args for factor in sp.Mul.make_args(p) if not factor.has(sp.exp, sigmoid, sp.factorial)
        ]
    if isinstance(node, sp.asin | sp.acos | sp.atanh | sp.acosh):
        return [node.args[0] - 1, node.args[0] + 1]
    if isinstance(node, sp.tan):
        return [sp.cos(node.args[0])]
    if isinstance(node, sp.floor | sp.ceiling):
        return [sp.sin(sp.pi * node.args[0])]
    return []


@lru_cache(maxsize=4096)
def landmarks(expression: sp.Basic) -> Switches:
    """Centres of bumps and of smooth steps. A narrow one on a broad background is invisible to any grid."""
    if isinstance(expression, sp.Integral | sp.Sum):
        return ()
    own = []
    if isinstance(expression, sigmoid | sp.tanh | sp.erf | sp.erfc | sp.atan):
        own = [expression.args[0]]
    elif isinstance(expression, sp.exp | expm1) or (expression.is_Pow and expression.exp.is_negative):
        own = [power.base for power in expression.args[0].atoms(sp.Pow) if power.exp.is_even and power.exp > 0]
        own = [mark for mark in own if mark.free_symbols <= expression.free_symbols]
    return tuple(dict.fromkeys([*(mark for arg in expression.args for mark in landmarks(arg)), *irreducible(own)]))


@lru_cache(maxsize=4096)
def spikes(expression: sp.Basic) -> Switches:
    """Those landmarks that belong to one term of a sum, where the others may dwarf it."""
    if isinstance(expression, sp.Integral | sp.Sum):
        return ()
    if expression.is_Add and not expression.has(sigmoid):
        return landmarks(expression)
    return tuple(dict.fromkeys(mark for arg in expression.args for mark in spikes(arg)))


@lru_cache(maxsize=4096)
def switches(expression: sp.Basic) -> Switches:
    """Functions whose zeros hold every kink, jump and pole. Too many cost time; too few cost digits."""
    if isinstance(expression, sp.Integral | sp.Sum):
        found = switches(expression.function)
        for variable, low, high in expression.limits:
            if isinstance(expression, sp.Sum):
                points = [
                    low + k
                    for k in range(high - low + 1 if (high - low).is_Integer and high - low < _MOST_BRANCHES else 0)
                ]
                found = irreducible(
                    [
                        *(s for s in found if not s.has(variable)),
                        *(s.xreplace({variable: k}) for s in found for k in points),
                    ]
                )
            else:
                found = projected(found, variable, (low, high), near=False)
            found += switches(low) + switches(high)
        return found
    inner = [switch for arg in expression.args for switch in switches(arg)]
    # A sum of exponentials below a line or a root is a mixture's density. Searching it for zeros is all cost.
    poles = (s for s in irreducible(singular(expression)) if sum(term.has(sp.exp) for term in sp.Add.make_args(s)) < 2)
    own = (*irreducible(branching(expression)), *poles)
    return tuple(dict.fromkeys([*inner, *own]))


def irreducible(functions: Iterable[sp.Expr]) -> Switches:
    """Simpler functions, free of branches, that between them have all the zeros of these."""
    return tuple(dict.fromkeys(factor for function in functions for factor in _irreducible(function)))


@lru_cache(maxsize=8192)
def _irreducible(function: sp.Expr) -> Switches:
    if not function.free_symbols or function.has(sp.oo, -sp.oo, sp.nan, sp.zoo, sp.I, sp.Integral, sp.Sum):
        return ()
    return tuple(dict.fromkeys(factor for branch in _branches(function) for factor in factors(branch)))


def _branches(function: sp.Expr) -> list[sp.Expr]:
    done: list[sp.Expr] = []
    pending = [function]
    while pending and len(done) < _MOST_BRANCHES:
        current = pending.pop()
        node = next((n for n in sp.preorder_traversal(current) if _choices(n)), None)
        if node is None:
            done.append(current)
        else:
            pending += [current.xreplace({node: choice}) for choice in _choices(node)]
    return done


def _choices(node: sp.Basic) -> list[sp.Expr]:
    if isinstance(node, sp.Piecewise):
        return [branch for branch, _ in node.args]
    if isinstance(node, sp.Max | sp.Min):
        return list(node.args)
    if isinstance(node, sp.Abs):
        return [node.args[0], -node.args[0]]
    if isinstance(node, sp.sign):
        return [sp.S.One, sp.S.NegativeOne]
    return [sp.S.Zero, sp.S.One] if isinstance(node, sp.Heaviside) else []


def factors(function: sp.Expr) -> Iterator[sp.Expr]:
    """The factors of a branch-free function that can vanish or have a pole, each up to sign."""
    if not function.free_symbols or function.is_positive or function.is_negative or _never_zero(function):
        return
    if function.is_Mul or function.is_Pow or _adds_precisions(function):
        for part in [function.base] if function.is_Pow else function.args:
            yield from factors(part)
        return
    if function.is_Add:
        product = factored(function)
        if not product.as_coeff_Mul()[1].is_Add:
            yield from (f for part in sp.Mul.make_args(product) for f in _factors_of_factor(part))
            return
        function = product.as_coeff_Mul()[1]
        if (inside := _between_arguments(function)) is not None:
            yield from factors(inside)
            return
    yield -function if function.could_extract_minus_sign() else function


def _adds_precisions(function: sp.Expr) -> bool:
    """Whether it is like 1/a² + 1/b², which is singular only with a or b. Multiplied out, it would need a search."""
    terms = [term.as_coeff_Mul() for term in function.args] if function.is_Add else []
    return bool(terms) and all(c > 0 and f.is_Pow and f.exp.is_even and f.exp.is_negative for c, f in terms)


def _between_arguments(function: sp.Expr) -> sp.Expr | None:
    """A function with the zeros of f(u) - f(v) that does not cancel, if f levels off or is a sine or a cosine."""
    for wave in (term for term in function.args if isinstance(term, sp.sin | sp.cos)):
        if type(other := wave - function) is type(wave):
            gap, middle = (sp.expand_mul((wave.args[0] + way * other.args[0]) / 2) for way in (-1, 1))
            return sp.sin(gap) * (sp.cos if isinstance(wave, sp.sin) else sp.sin)(middle)
    plus = [term for term in sp.Add.make_args(function) if isinstance(term, sp.tanh | sp.erf | sp.erfc | sigmoid)]
    if len(plus) == 1 and type(other := plus[0] - function) is type(plus[0]):
        return plus[0].args[0] - other.args[0]
    return None


def _factors_of_factor(part: sp.Expr) -> Iterator[sp.Expr]:
    base = part.base if part.is_Pow else part
    if not base.is_Add:
        yield from factors(base)
    elif base.free_symbols and not (base.is_positive or base.is_negative):
        yield -base if base.could_extract_minus_sign() else base


def _never_zero(function: sp.Expr) -> bool:
    constant, rest = function.as_coeff_Add()
    factor, step = rest.as_coeff_Mul()
    if isinstance(step, sp.erf | sp.tanh):
        return bool(abs(constant) >= abs(factor))
    if isinstance(step, sp.sin | sp.cos):
        return bool(abs(constant) > abs(factor))
    if function.is_Add:
        return all(term.as_coeff_Mul()[0] > 0 and _positive_part(term.as_coeff_Mul()[1]) for term in function.args)
    return isinstance(function, sp.exp | sp.gamma | sp.factorial | sp.cosh | sp.erfc | sigmoid)


def _positive_part(term: sp.Expr) -> bool:
    return all(f.is_positive or isinstance(f, sp.exp | sigmoid) for f in sp.Mul.make_args(term))


def is_small(function: sp.Expr, most_terms: int = 1500) -> bool:
    """Whether it is safe to put it over one denominator and multiply out."""
    return bool(sp.count_ops(function) < 600 and sum(_terms(function)) <= most_terms)


@lru_cache(maxsize=1 << 14)
def _terms(f: sp.Expr) -> tuple[float, float]:
    """Upper bounds on the terms of the numerator and of the denominator."""
    if f.is_Mul:
        tops, bottoms = zip(*map(_terms, f.args), strict=True)
        return math.prod(tops), math.prod(bottoms)
    if f.is_Add:
        denominators = {factor for term in f.args for factor in sp.Mul.make_args(term) if _terms(factor)[1] > 1}
        common = math.prod(_terms(factor)[1] for factor in denominators)
        return sum(top * common / bottom for top, bottom in map(_terms, f.args)), common
    if f.is_Pow and f.exp.is_Rational and (n := abs(f.exp.p) // f.exp.q):
        if n > 24:
            return math.inf, 1
        top, bottom = (math.comb(n + math.ceil(min(k, 1e6)) - 1, n) for k in _terms(f.base))
        return (float(top), float(bottom)) if f.exp > 0 else (float(bottom), float(top))
    return 1, 1


@lru_cache(maxsize=8192)
def factored(function: sp.Expr) -> sp.Expr:
    """Factored as a rational function, whatever else it holds being kept whole. A large one is left as it is."""
    if function.has(sp.oo, -sp.oo, sp.nan, sp.zoo) or not is_small(function):
        return function
    hidden: dict[sp.Expr, sp.Symbol] = {}

    def hide(node: sp.Expr) -> sp.Expr:
        if node.is_Add or node.is_Mul:
            return node.func(*map(hide, node.args))
        if node.is_Pow and node.exp.is_Integer:
            return hide(node.base) ** node.exp
        return node if node.is_Symbol or node.is_Rational else hidden.setdefault(node, sp.Dummy())

    return sp.factor(hide(function)).xreplace({dummy: node for node, dummy in hidden.items()})


_INVERSES = {
    sp.exp: sp.log,
    sp.log: sp.exp,
    sp.sinh: sp.asinh,
    sp.asinh: sp.sinh,
    sp.tanh: sp.atanh,
    sp.atanh: sp.tanh,
    sp.atan: sp.tan,
    sp.asin: sp.sin,
    sp.acos: sp.cos,
    expm1: log1p,
    log1p: expm1,
    sigmoid: lambda p: sp.log(p / (1 - p)),
}


@lru_cache(maxsize=8192)
def solutions(function: sp.Expr, variable: sp.Symbol) -> Switches | None:
    """Formulas that include every zero in `variable`, or None. Some may be complex or spurious."""
    if not function.has(variable):
        return ()
    slope = function.diff(variable)
    if not slope.has(variable):
        return (-function.xreplace({variable: sp.S.Zero}) / slope,) if slope != 0 else ()
    factor, rest = function.as_independent(variable, as_Add=False)
    if factor != 1:
        return solutions(rest, variable)
    constant, rest = function.as_independent(variable, as_Add=True)
    factor, core = rest.as_independent(variable, as_Add=False)
    if (inverses := _inverted(core, -constant / factor, variable)) is not None:
        parts = [solutions(equation, variable) for equation in inverses if not equation.has(sp.I, sp.zoo, sp.oo)]
        return None if None in parts else tuple(root for part in parts if part for root in part)
    if function.is_polynomial(variable) and is_small(function):
        coefficients = sp.Poly(function, variable).all_coeffs()
        if len(coefficients) == 2:
            return (-coefficients[1] / coefficients[0],)
        if len(coefficients) == 3:
            a, b, c = coefficients
            root = sp.sqrt(sp.expand(b**2 - 4 * a * c))
            return () if root.has(sp.I) else ((-b - root) / (2 * a), (-b + root) / (2 * a))
    return None


def _inverted(core: sp.Expr, value: sp.Expr, variable: sp.Symbol) -> list[sp.Expr] | None:
    """Equations, one level simpler, that follow from core = value."""
    if isinstance(value, type(core)) and type(core) in {*_INVERSES, sp.erf, sp.erfc}:
        return [core.args[0] - value.args[0]]
    if type(core) in _INVERSES:
        return [core.args[0] - _INVERSES[type(core)](value)]
    if isinstance(core, sp.erf) and value == 0:
        return [core.args[0]]
    if core.is_Pow and not core.base.has(variable):
        return [core.exp - sp.log(value) / sp.log(core.base)]
    if core.is_Pow and not core.exp.has(variable):
        if core.exp.is_odd:
            return [core.base - sp.sign(value) * sp.Abs(value) ** (1 / core.exp)]
        root = value ** (1 / core.exp)
        return [core.base - root, core.base + root] if core.exp.is_even else [core.base - root]
    return None


def with_turning_points(functions: Switches, variable: sp.Symbol) -> Switches:
    """These functions and their derivatives: at a turning point a function can come close to 0 and not cross."""
    slopes = irreducible(derivative(f, variable) for f in functions if f.has(variable))
    return tuple(dict.fromkeys([*functions, *(slope for slope in slopes if slope.has(variable))]))


@lru_cache(maxsize=1024)
def projected(functions: Switches, variable: sp.Symbol, ends: tuple[sp.Expr, ...], near: bool = True) -> Switches:
    """The switches that remain once `variable` is integrated out: where two cuts meet, or a cut meets an end.

    With `near`, turning points count as cuts. That adds no kink, only places where a narrow peak may meet one.
    """
    functions = irreducible(g for f in functions for g in _without_root(f))
    every = [f for f in with_turning_points(functions, variable) if f.has(variable)]
    moving = [f for f in every if near or f in functions]
    found = [f for f in functions if not f.has(variable)]
    found += [f.xreplace({variable: end}) for f in moving for end in ends if end.is_finite is not False]
    found += [slope for f in every if not (slope := derivative(f, variable)).has(variable)]
    touching = [(f, g) for f in moving for g in with_turning_points((f,), variable) if g not in moving]
    for pair in (*combinations(moving, 2), *touching):
        if (meeting := _resultant(*pair, variable)) is not None:
            found.append(meeting)
            continue
        solved = ((_solutions_between(f, variable, ends), other) for f, other in (pair, pair[::-1]))
        if options := [(roots, other) for roots, other in solved if roots is not None]:
            roots, other = min(options, key=lambda option: sp.count_ops(option[0]))
            found += [other.xreplace({variable: root}) for root in roots]
    return irreducible(found)


def _solutions_between(function: sp.Expr, variable: sp.Symbol, ends: tuple[sp.Expr, ...]) -> Switches | None:
    """As `solutions`, and also for a sine or a cosine that has few zeros between the ends."""
    if isinstance(function, sp.sin | sp.cos) and function.args[0].diff(variable).is_Rational:
        turns = (function.args[0] / sp.pi - (sp.S.Half if isinstance(function, sp.cos) else 0)).expand()
        limits = [turns.xreplace({variable: end}) for end in ends]
        if all(limit.is_number and limit.is_finite for limit in limits) and max(limits) - min(limits) < 12:
            whole = range(math.ceil(min(limits)), math.floor(max(limits)) + 1)
            return tuple(root for k in whole for root in solutions(turns - k, variable) or ())
    return solutions(function, variable)


def _resultant(first: sp.Expr, second: sp.Expr, variable: sp.Symbol) -> sp.Expr | None:
    """Of two curved polynomials. Their roots have radicals or no formula, and radicals nest at the next level."""
    if not all(f.is_polynomial() and is_small(f, 200) for f in (first, second)):
        return None
    degrees = sp.degree(first, variable), sp.degree(second, variable)
    # With many irrational coefficients, SymPy would simplify for hours.
    constants = [f for f in sp.Tuple(first, second).atoms(sp.Function, sp.Pow) if f.is_number]
    is_modest = min(degrees) > 1 and math.prod(degrees) <= 16 and len(constants) <= _MOST_CONSTANTS
    return sp.resultant(first, second, variable) if is_modest else None


def _without_root(function: sp.Expr) -> Switches:
    """If it is a + b√c with polynomials a, b and c, then a² - b²c and c. Otherwise itself."""
    roots = [power for power in function.atoms(sp.Pow) if power.exp == sp.S.Half and power.free_symbols]
    if len(roots) == 1 and is_small(function, 200):
        plain = function.xreplace({roots[0]: (r := sp.Dummy())})
        if plain.is_polynomial() and roots[0].base.is_polynomial() and sp.degree(plain, r) == 1:
            return sp.expand(plain.xreplace({r: sp.S.Zero}) ** 2 - plain.diff(r) ** 2 * roots[0].base), roots[0].base
    return (function,)
