"""The lower bound of six problems, as an expert would script it for `mpmath.quad` and for `acb.integral`.

Each integrand is rescaled to its peak, split there, cut off where it has died out, and written so that nothing
cancels. Symmetries are used, and so is a closed form for an inner integral where there is one.
"""

import math
import time
from contextlib import contextmanager
from itertools import pairwise

import flint
import mpmath
from flint import acb, arb

GUARD = 4


class TooSlow(Exception):
    pass


class Tool:
    """What the problems need of a library. `rules` are those for an outer integral and for an inner one."""

    def __init__(self, digits, rules=()):
        self.digits, self.rules, self.deadline = digits, rules, math.inf
        self.nats = (digits + 2) * math.log(10)

    def tick(self):
        if time.process_time() > self.deadline:
            raise TooSlow


class Quad(Tool):
    number, exp, sin, cos, sqrt, log = (
        mpmath.mpf,
        *map(staticmethod, (mpmath.exp, mpmath.sin, mpmath.cos, mpmath.sqrt, mpmath.log)),
    )
    erf, asin, gamma = map(staticmethod, (mpmath.erf, mpmath.asin, mpmath.gamma))

    def scope(self):
        return mpmath.workdps(self.digits + GUARD)

    def pi(self):
        return +mpmath.pi

    def expm1(self, x):
        # Four times as fast as mpmath's own.
        return mpmath.exp(x, prec=mpmath.mp.prec + max(0, -mpmath.mag(x))) - 1 if x else x

    def integral(self, f, points, level=-1):
        return mpmath.quad(lambda x: f(x, False), points, method=self.rules[level])

    def root(self, x, analytic):
        return mpmath.sqrt(x)

    def logarithm(self, x, analytic):
        return mpmath.log(x)

    def result(self, x):
        return x


class Balls(Tool):
    number = acb
    exp, sin, cos, sqrt, log = map(staticmethod, (acb.exp, acb.sin, acb.cos, acb.sqrt, acb.log))
    erf, asin, gamma, expm1 = map(staticmethod, (acb.erf, acb.asin, acb.gamma, acb.expm1))

    @contextmanager
    def scope(self):
        with flint.ctx.workdps(self.digits + 2 * GUARD), mpmath.workdps(self.digits + GUARD):
            yield

    def pi(self):
        return acb.pi()

    def integral(self, f, points, level=-1):
        goal = arb(10) ** -(self.digits + 2)
        pairs = pairwise(points)
        return sum(acb.integral(f, a, b, rel_tol=goal, abs_tol=goal) for a, b in pairs)

    def root(self, x, analytic):
        return x.sqrt(analytic=analytic)

    def logarithm(self, x, analytic):
        return x.log(analytic=analytic)

    def result(self, x):
        mantissa, exponent = x.real.mid().man_exp()
        return mpmath.ldexp(int(mantissa), int(exponent))


def least(t, a, b):
    """The smaller of two real numbers of either library."""
    a, b = t.number(a), t.number(b)
    return a if a.real < b.real else b


def gaussian_mean(t, size):
    """Δ = 1 − exp(−(w − w*)²/8) at w* = 3/10."""
    m, star = t.number(size), t.number(3) / 10
    unit, rate, exp, expm1 = t.sqrt(8 / m), -1 / m, t.exp, t.expm1
    reach = math.sqrt(-size * math.log1p(-t.nats / size)) if size < 1e15 else math.sqrt(t.nats)

    def f(u, _):
        w = star + unit * u
        return exp(m * expm1(rate * u * u) - w * w / 2)

    return -t.log(t.integral(f, [-reach, 0, reach]) * unit / t.sqrt(2 * t.pi()))


def _coin(t, size):
    """With w = sin²φ, Δ = 2 sin²((φ − φ*)/2) and the prior is sin 2φ. Returns the unit, the reach, and an integrand."""
    m, exp, sin = t.number(size), t.exp, t.sin
    unit = t.sqrt(2 / m)
    reach = math.sqrt(t.nats / (1 - t.nats / size))
    half, twice, rate = unit / 2, 2 * unit, -2 * m

    def integrand(star):
        centre, scale = 2 * star, 1 / sin(2 * star)

        def f(u, _):
            gap = sin(half * u)
            return exp(rate * gap * gap) * sin(centre + twice * u) * scale

        return f

    return unit, reach, integrand


def bernoulli(t, size):
    unit, reach, integrand = _coin(t, size)
    star = t.asin(t.sqrt(t.number(3) / 10))
    ends = [-least(t, reach, star / unit), 0, least(t, reach, (t.pi() / 2 - star) / unit)]
    return -t.log(t.integral(integrand(star), ends) * unit * t.sin(2 * star))


def perceptron(t, size, n=100):
    """Δ = θ/π, and θ has the density sin^(N−2) θ."""
    k, unit, exp, sin = n - 2, t.pi() / size, t.exp, t.sin
    scale = 1 / sin(unit * k)
    low, high = 1e-9, 4.0 * k
    for _ in range(30):
        low, high = k * math.exp((low - k - t.nats) / k), k + t.nats + k * math.log(high / k)
    mass = t.integral(lambda u, _: (sin(unit * u) * scale) ** k * exp(k - u), [low, k, min(high, size)])
    norm = t.gamma(t.number(n) / 2) / (t.gamma(t.number(n - 1) / 2) * t.sqrt(t.pi()))
    return k * (1 + t.log(scale)) - t.log(mass * unit * norm)


def mean_and_scale(t, size):
    """At μ* = 0 and σ* = 1, 1 − Δ = A exp(−μ²/(4(1 + σ²))), with A² = 2σ/(1 + σ²). It is even in μ."""
    m, exp, expm1 = t.number(size), t.exp, t.expm1
    unit, reach = 2 / t.sqrt(m), math.sqrt(t.nats) * (1 + 2 * math.sqrt(t.nats / size))
    width = least(t, math.sqrt(2) * reach, 1 / unit)

    def outer(v, analytic):
        t.tick()
        spread = 1 + (1 + unit * v) ** 2
        affinity = t.root(2 * (1 + unit * v) / spread, analytic)
        weight, rate = m * affinity, -1 / (m * spread)
        line = t.integral(lambda u, _: exp(weight * expm1(rate * u * u)), [0, width])
        return line * exp(-4 * v * v / (spread * (1 + affinity)))

    ends = [-least(t, reach, 1 / (2 * unit)), 0, least(t, reach, 1 / unit)]
    return -t.log(t.integral(outer, ends, 0) * unit * unit * 2 / 3)


def monomial(t, size):
    """Δ = a²b⁴. The integral over a is an error function, which is 1 beyond u = m^(1/4) b = nats^(1/4)."""
    whole, erf = t.sqrt(t.sqrt(t.number(size))), t.erf
    reach, start = least(t, t.nats**0.25, whole), t.number(10) ** -(t.digits // 5 + 1)
    # Below `start` the integrand is its limit. Balls could not bound 0/0 there.
    mass = t.integral(lambda u, _: erf(u * u) / (u * u), [start, 1, reach]) + 1 / reach - 1 / whole
    return -t.log((mass * t.sqrt(t.pi()) / 2 + start) / whole)


def bernoulli_averaged(t, size):
    """Over φ* up to π/4, by symmetry. The edge of the prior is felt in a layer of the peak's own width."""
    unit, reach, integrand = _coin(t, size)
    quarter, log_unit = t.pi() / 4, t.log(unit)
    layer = least(t, reach * unit, quarter)
    far = least(t, reach, quarter / unit) == reach

    def outer(in_layer):
        def f(star, analytic):
            t.tick()
            ends = [-star / unit if in_layer else -reach, 0, reach if far else (2 * quarter - star) / unit]
            line = t.integral(integrand(star), ends) * t.sin(2 * star)
            return t.logarithm(line, analytic) * t.sin(2 * star)

        return f

    start = t.number(10) ** -(t.digits // 2 + 2)
    total = t.integral(outer(True), [start, least(t, unit, layer), layer], 0) if layer.real > start.real else 0
    if far:
        total += t.integral(outer(False), [layer if total else start, quarter], 0)
    return -2 * total - log_unit
