"""Seeded random formulas, integrals and sums. Expected values are mpmath's, of a function built beside the text."""

from contextlib import suppress
from itertools import islice
from random import Random

import mpmath as mp
import pytest
import sympy as sp

from derive.algebra.patience import in_time
from derive.checker import meaning
from derive.checker.conditions import TRUE
from derive.checker.judgement import judge
from derive.checker.limits.cases import whole_case
from derive.checker.limits.comparisons import compare
from derive.checker.limits.numerical import by_numbers
from derive.checker.limits.paths import Path, routes
from derive.errors import Undecided

# Each takes positive values to positive values.
FUNCTIONS = {
    "log(1 + {})": mp.log1p,
    "sqrt({})": mp.sqrt,
    "1/({})": lambda u: 1 / u,
    "({})^2": lambda u: u**2,
    "atan({})": mp.atan,
    "asinh({})": mp.asinh,
    "acos(1/(1 + {}))": lambda u: mp.acos(1 / (1 + u)),
    "exp(1/(1 + {}))": lambda u: mp.exp(1 / (1 + u)),
    "erf(atan({}))": lambda u: mp.erf(mp.atan(u)),
    "gamma(atan({}))": lambda u: mp.gamma(mp.atan(u)),
    "loggamma(3 + {})": lambda u: mp.loggamma(3 + u),
    "digamma(2 + {})": lambda u: mp.digamma(2 + u),
    "lambertw({})": mp.lambertw,
    "(1 + 1/({0}))^({0})": lambda u: mp.exp(u * mp.log1p(1 / u)),
}


def formula(random, depth, name="x"):
    if depth == 0:
        c = random.randint(1, 3)
        return f"{c}*{name}", lambda x: c * x
    (a, f), (b, g) = formula(random, depth - 1, name), formula(random, random.randrange(depth), name)
    text, outer = random.choice(list(FUNCTIONS.items()))
    return random.choice(
        [(text.format(a), lambda x: outer(f(x)))] * 4
        + [(f"({a}) + ({b})", lambda x: f(x) + g(x)), (f"({a})/({b})", lambda x: f(x) / g(x))]
    )


def expansion(text, point, count):
    """Up to `count` terms, and the size of the next, as functions for mpmath. None if there is none."""
    claim, facts = meaning.claim(
        f"{text} = O(1) as x -> {point}", ["x integer"] * ("summation" in text and point == "oo")
    )
    path = Path(claim.approach, routes(claim.approach, claim.left.needs)[0], whole_case(facts.about(()), ()), 1)
    try:
        leads = in_time(lambda: list(islice(path.terms(path.tame(claim.left.value)), count + 1)), 20)
    except Undecided:
        return None
    ranges = path.scale.ranges.items()
    measured = {w: (low + high) / 2 for w, (low, high) in ranges if path.scale.wanderers[w] == "measured"}
    known = next((k for k, lead in enumerate(leads) if path.scale.wanders(path.scale.plain(lead.term))), count)
    size = leads[min(known, len(leads) - 1)].monomial
    parts = (sp.Add(*(lead.term for lead in leads[:known])).xreplace(measured), size)
    x = claim.approach.variable
    return [lambda v, g=g: mp.mpf(g.evalf(mp.mp.dps, subs={x: sp.Float(v, mp.mp.dps)})) for g in map(path.plain, parts)]


def errors(found, f, places):
    terms, size = found
    return [abs(f(x) - terms(x)) / size(x) for x in map(mp.mpf, places)]


def check_formula(seed):
    random = Random(seed)
    (a, f), (b, g), point = formula(random, 3), formula(random, 2), random.choice(("0+", "oo"))
    with mp.workdps(600):
        places = [mp.mpf(10) ** (k if point == "oo" else -k) for k in (8, 16, 32)]
        ratios = [f(x) / g(x) for x in places]
        for kind in "Oo":
            verdict = judge(f"{a} = {kind}({b}) as x -> {point}").verdict
            steps = [ratios[1] / ratios[0], ratios[2] / ratios[1]]
            if min(steps) > 1.3 or (kind == "o" and max(abs(step - 1) for step in steps) < 1e-4):
                assert verdict in ("refuted", "undecided"), (a, kind, b, point)
            elif max(steps) < 0.75 or max(abs(step - 1) for step in steps) < 1e-4:
                assert verdict != "refuted", (a, kind, b, point)
        if found := expansion(f"{a} - ({b})", point, 2) if a != b else None:
            near, _, far = errors(found, lambda x: f(x) - g(x), places)
            assert far < 2 * near + 1e-9 or far < 10, (a, b, point)
    return found is not None


def ranged(random):
    """The text, the point, the function, and two places at which it can be worked out."""
    text, g = formula(random, 1, "y")
    p, q = random.choice((1, 2, 4)), random.randint(0, 2)
    phi, rise = formula(random, 1, "y")
    cuts = [0, *(mp.mpf(4) ** -k for k in range(16, -1, -1))]
    options = [
        (
            f"integrate(y^{q + 1}*({text})*exp(-x*y^{p}*(1 + y^2*({phi}))), (y, 0, 1))",
            "oo",
            lambda x: mp.quad(lambda y: y ** (q + 1) * g(y) * mp.exp(-x * y**p * (1 + y**2 * rise(y))), cuts),
            (10**4, 10**6),
        ),
        (
            f"integrate(exp(-y)*({formula_text(text, f'(1 + x*y^{q + 1})')}), (y, 0, oo))",
            "0+",
            lambda x: mp.quad(lambda y: mp.exp(-y) * g(1 + x * y ** (q + 1)), [0, 1, 10, 40, 200]),
            (1e-5, 1e-7),
        ),
        (
            f"integrate(({formula_text(text, '(1 + x*y)')})/(1 + y)^{q + 3}, (y, 0, oo))",
            "0+",
            lambda x: mp.quad(lambda y: g(1 + x * y) / (1 + y) ** (q + 3), [0, *(10**k for k in range(10)), mp.inf]),
            (1e-3, 1e-7),
        ),
        (
            f"integrate(({text})/y^{q}, (y, x, 2*x))",
            (point := random.choice(("0+", "oo"))),
            lambda x: mp.quad(lambda y: g(y) / y**q, [x, 2 * x]),
            (1e3, 1e6) if point == "oo" else (1e-3, 1e-6),
        ),
        (
            f"summation(({text})/y^{q}, (y, x, 3*x))",
            "oo",
            lambda x: mp.fsum(g(mp.mpf(y)) / y**q for y in range(int(x), 3 * int(x) + 1)),
            (50, 1000),
        ),
        (
            f"summation({formula_text(text, '(1 + y/x)')}, (y, {q}, x))",
            "oo",
            lambda x: mp.fsum(g(1 + y / x) for y in range(q, int(x) + 1)),
            (50, 1000),
        ),
    ]
    return random.choice(options)


def formula_text(text, argument):
    return text.replace("*y", f"*{argument}")


def check_ranged(seed):
    text, point, f, places = ranged(Random(seed))
    with mp.workdps(50):
        if found := expansion(text, point, 3):
            near, far = errors(found, f, places)
            assert far < 2 * near + 1e-9, text
    return found is not None


def check_numbers(seed):
    """How many of the claims the search by numbers settles. It shares nothing with the expansions that check it."""
    random, settled = Random(seed), 0
    a, b, point = formula(random, 3)[0], formula(random, 2)[0], random.choice(("0+", "oo"))
    power = random.choice(("1", "x", "1/x", "sqrt(x)", "log(x)", "1/log(x)"))
    for right in f"= O({b})", f"= o({b})", f"~ {b}", f"= o({power})", f"= {b} + O({power})", f"<= {b}":
        text = f"{a} {right} as x -> {point}"
        claim, facts = meaning.claim(text)
        with suppress(Undecided):
            found = by_numbers(claim, TRUE)
            exact = compare(Path(claim.approach, routes(claim.approach, TRUE)[0], whole_case(facts, ())),
                            claim.left.value, claim.relation, claim.right.value)  # fmt: skip
            assert found.holds == exact.holds, (text, found.reason, exact.reason)
            settled += 1
    return settled


@pytest.mark.slow
def test_the_search_by_numbers():
    assert sum(map(check_numbers, range(6))) >= 12


@pytest.mark.slow
def test_formulas():
    assert sum(map(check_formula, range(8))) >= 4


@pytest.mark.slow
def test_integrals_and_sums():
    assert sum(map(check_ranged, range(5))) >= 2
