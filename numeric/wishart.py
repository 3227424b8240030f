"""The mean of Σ f(x) over the eigenvalues of a real Wishart matrix, for f(x) = ½ ln(1 + sx) + c sx/(1 + sx).

The matrix is XᵀX, where X has m × n standard normal entries and m ≥ n. If m is much larger than n, the eigenvalues
crowd about m, and a series in their exact moments serves. Otherwise f is integrated against their density.
"""

import math
from collections.abc import Iterator
from itertools import islice, pairwise

import mpmath
import numpy as np
import sympy as sp
from sympy.codegen.cfunctions import log1p

from numeric.approximation import Approximation
from numeric.arithmetic import Arithmetic, Numbers
from numeric.effort import OutOfReach
from numeric.evaluate import frame_at
from numeric.formulas import Aim, widened

_X = sp.Symbol("eigenvalue x", positive=True)
_MOST_HALVINGS = 14


def mean_trace(n: int, m: int, s: sp.Expr, c: sp.Rational, aim: Aim) -> Approximation:
    return _by_moments(n, m, s, c, aim) or _by_density(n, m, log1p(s * _X) / 2 + c * s * _X / (1 + s * _X), aim)


def _moments(n: int, m: int) -> Iterator[int]:
    """⟨tr (XᵀX)^k⟩ from k = 0 on, by a recurrence that runs beside that of the complex matrix one size smaller."""
    p, q, gap = n - 1, m - 1, (m - n) ** 2
    real, unitary, k = (n * m, n * m * (n + m + 1)), (p * q, p * q * (p + q)), 2
    yield from (n, *real)
    while True:
        following = ((2 * k + 1) * (p + q) * unitary[1] + (k - 1) * (k * k - gap) * unitary[0]) // (k + 2)
        source = 3 * ((m + n - k - 1) * unitary[1] - following) // (k - 1)
        real = real[1], 2 * (m + n - 1) * real[1] + (1 - gap + 4 * k * (k - 1)) * real[0] + source
        unitary, k = (unitary[1], following), k + 1
        yield real[1]


def _by_moments(n: int, m: int, s: sp.Expr, c: sp.Rational, aim: Aim) -> Approximation | None:
    """In powers of z = s(x − m)/(1 + sm). After K terms, K even, the rest is at most z^K (1 + ln(1 + sm) + |c|)."""
    nats = aim.nats + math.log(n * (1 + abs(c)) * (50 + math.log(m)))
    if m < 8 * n + 10 * nats:
        return None
    # The k-th moment of (x − m)/m is about the larger of the bulk's edge and a Gaussian tail, to the power k.
    sizes = (k * (math.log(m) - math.log(6 * n + 2 * k)) / 2 for k in range(2, math.ceil(4 * nats), 2))
    count = next((2 * i + 4 for i, size in enumerate(sizes) if size > nats), None)
    if count is None:
        return None
    central, row = [], list(islice(_moments(n, m), count + 1))
    aim.budget.spend(count**2 * (0.1 + count * math.log(m) / 2e4))
    while row:
        central.append(row[0])
        row = [after - m * before for before, after in pairwise(row)]
    size = s * aim.held(m)
    numbers = aim.numbers(aim.nats + 50)
    # Rounded in advance, since their size would be taken for digits that may cancel.
    shifts = [max(moment.bit_length() - numbers.bits, 0) for moment in central]
    two, z = aim.held(2), size / (1 + size) / aim.held(m)
    powers = [
        (moment >> shift) * two**shift * z**k for k, (moment, shift) in enumerate(zip(central, shifts, strict=True))
    ]
    terms = ((-1) ** (k + 1) * (sp.Rational(1, 2 * k) + c / (1 + size)) * powers[k] for k in range(1, count))
    total = n * (log1p(size) / 2 + c * size / (1 + size)) + sp.Add(*terms)
    rounding = sp.Add(*(two**shift * z**k for k, shift in enumerate(shifts) if shift))
    found = widened(aim.value(total), aim.value((powers[count] + rounding) * (1 + log1p(size) + abs(c))))
    return found if found.reaches(aim.digits) else None


def _density(n: int, a: int, x: Numbers, numbers: Arithmetic) -> Numbers:
    """That of the complex matrix of size n − 1, and a term of rank one. They are built from Laguerre's L_j^a.

    With e_j = x^((a−1)/2) exp(−x/2) L_j, the integrals E_j of e_j from 0 obey (j+1) E_{j+1} = 2x e_j + (j+a) E_{j−1}.
    """
    apply, shape = numbers.apply, numbers.rational(a + 1, 2)
    two_to_shape = apply("power", numbers.constant(2), shape)
    norm, whole = apply("gamma", numbers.constant(a + 1)), two_to_shape * apply("gamma", shape)
    before, here = 0 * x, apply("exp", (shape - 1) * apply("log", x) - x / 2)
    area = 0 * x if n % 2 else two_to_shape * apply("lowergamma", shape, x / 2) - whole / 2
    total = 0 * x
    for j in range(n - 1):
        total = total + x * here * here / norm
        if j % 2 != n % 2 and j < n - 2:
            area = (2 * x * here + (j + a) * area) / (j + 1)
        if j % 2:
            whole = whole * (j + a) / (j + 1)
        before, here = here, numbers.centres(((2 * j + a + 1 - x) * here - (j + a) * before) / (j + 1))
        norm = norm * (j + a + 1) / (j + 1) if j < n - 2 else norm
    density: Numbers = total + here * (n % 2 / whole - (n - 1) * area / (2 * norm))
    return density


def _by_density(n: int, m: int, f: sp.Expr, aim: Aim) -> Approximation:
    """The trapezoid rule in τ, where √x = ln(1 + exp(τ − exp(τ₀ − τ))): the density oscillates evenly in √x."""
    nats = aim.nats + math.log(n)
    # Singular values pass √m ± (√n + t) with a chance below exp(−t²/2).
    reach = math.sqrt(n) + math.sqrt(2 * nats + 20)
    first, last = max(math.sqrt(m) - reach, -2 - math.log(nats + 10)), math.sqrt(m) + reach + 1
    first, last = math.floor(first - 1), math.ceil(last)
    numbers = aim.numbers(nats + 60 + (min(m, 8 * nats) if n % 2 == 0 else 0))
    with numbers.scope(), mpmath.workprec(numbers.bits):
        value = mass = mpmath.mpf(0)
        for level in range(_MOST_HALVINGS):
            step = 0.5**level
            tau = numbers.numbers(np.arange(first + step * (level > 0), last, 2 * step if level else step))
            aim.budget.spend(len(tau) * (10 * n + 200) * numbers.cost)
            bend = numbers.apply("exp", -2 - tau)
            rise = numbers.apply("exp", tau - bend)
            root = numbers.apply("log1p", rise)
            x = numbers.centres(root * root)
            weights = _density(n, m - n, x, numbers) * 2 * root * rise / (1 + rise) * (1 + bend)
            outer = frame_at(numbers, [{}], nats, nats, aim.budget)
            heights = outer.child({_X: x}, np.zeros(len(x), dtype=np.intp), np.full(len(x), nats)).values(f)
            before, value = value, value / 2 + step * numbers.to_mpf((weights * heights).sum())
            mass = mass / 2 + step * numbers.to_mpf(weights.sum())
            allowed = mpmath.exp(-aim.nats) * max(1, abs(value))
            if level and abs(value - before) < allowed and abs(mass / n - 1) < mpmath.exp(-aim.nats):
                return Approximation(value, 2 * allowed)
    raise OutOfReach("the integral over the eigenvalues does not converge")
