"""Proofs that an expression is positive or nonnegative.

Each method turns the goal into simpler ones: by the signs of polynomials, by cases, by factors, by logarithms, by
differentiating from a point where the value is known, or by interval subdivision. Numbers only steer the search: a goal
that fails at a sample point is dropped at once. The search deepens step by step, so a short argument is found first.
"""

from collections.abc import Iterator
from itertools import product

import sympy as sp
from flint import arb, ctx
from sympy.utilities.iterables import uniq

from derive.algebra.patience import attempt
from derive.checker.anchors import bounds, roots, turning_points
from derive.checker.balls import Values, ball, sign, sign_at
from derive.checker.conditions import Condition, NonNegative, NonZero, Positive, Zero, all_of, branches, needs_of
from derive.checker.facts import Facts, in_order
from derive.checker.identities import vanishes
from derive.checker.normal import factored
from derive.checker.points import probes, samples
from derive.checker.reals import implied, impossible
from derive.checker.slopes import KINKS, STEPS, derivative, smooth
from derive.checker.subdivision import Subdivision
from derive.checker.terms import Limit, Operator, Undefined, written
from derive.errors import Undecided
from numeric.rigorous.intervals import between

POLYNOMIALS = "it follows from the signs of real polynomials"
_DEPTHS = (1, 2, 3, 4, 6, 9)
_BOXES = 400


def _has_sign(e: sp.Expr, strict: bool) -> Condition:
    return Positive(e) if strict else NonNegative(e)


def _brief(e: sp.Basic, otherwise: str) -> str:
    return text if len(text := written(e)) <= 60 else otherwise


class Inequalities:
    """Every goal is about the points of the facts at which the expression is defined."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._found: dict[tuple[sp.Expr, bool, Facts], str] = {}
        self._failed: dict[tuple[sp.Expr, bool, Facts], int] = {}

    def prove(self, e: sp.Expr, strict: bool, facts: Facts) -> str | None:
        """That e > 0, or e ≥ 0, at every point of the facts, and so that it is defined there."""
        if not self._holds(needs_of(e), facts, 2):
            return None
        return next(filter(None, (self._prove(e, strict, facts, depth) for depth in _DEPTHS)), None)

    def signed(self, e: sp.Expr, facts: Facts) -> str | None:
        """That e ≠ 0."""
        if len(seen := self._seen(e, facts)) == 1:
            return self.prove(seen.pop() * e, True, facts)
        for x in in_order(e.free_symbols):
            for root in [*roots(e, x), sp.S.Zero, sp.S.One]:
                halves = [facts.also(Positive(s * (x - root))) for s in (1, -1)]
                apart = all(len(self._seen(e, half)) == 1 for half in halves) and implied(NonZero(x - root), facts)
                if apart and all(self.signed(e, half) for half in halves):
                    return f"it has one sign on each side of {written(x)} = {written(root)}"
        return None

    def constant(self, e: sp.Expr, facts: Facts) -> str | None:
        """That e = 0, because it neither rises nor falls from a point where it is 0."""
        if (reason := self.prove(e, False, facts)) and self.prove(-e, False, facts):
            return reason
        return None

    def _seen(self, e: sp.Expr, facts: Facts) -> set[int]:
        points = probes(facts, e.free_symbols, 14 + 8 * min(len(e.free_symbols), 4))
        return {found for point in points if (found := sign_at(e, point, 128))}

    def _holds(self, condition: Condition, facts: Facts, depth: int) -> bool:
        if implied(condition, facts):
            return True
        for part in Facts([condition]).conditions:
            e, there = part.args[0] if part.args else sp.S.Zero, facts.about(part.free_symbols)
            if implied(part, there):
                continue
            if isinstance(part, NonZero) and len(seen := self._seen(e, there)) == 1:
                part = Positive(seen.pop() * e)
            elif options := [c for c in part.args if isinstance(c, Positive)]:
                part = options[0] if not isinstance(part, type(all_of())) else part
            if not isinstance(part, Positive | NonNegative) or depth < 1:
                return False
            if not self._holds(needs_of(part.expression), there, depth - 1):
                return False
            if not self._prove(part.expression, isinstance(part, Positive), there, min(depth, 2)):
                return False
        return True

    def _prove(self, e: sp.Expr, strict: bool, facts: Facts, depth: int) -> str | None:
        values, facts = facts.solved
        if (e := e.xreplace(values)).has(sp.nan, sp.zoo):
            return "there is no such point" if impossible(facts) else None
        if not e.free_symbols and (known := sign_at(e)) is not None and (known > 0 or (known == 0 and not strict)):
            return "ball arithmetic decides it" if known else "the two sides are equal"
        key = (e, strict, facts.about(e.free_symbols))
        if key not in self._found and self._failed.get(key, -1) < depth:
            self._failed[key] = depth
            if reason := self._search(e, strict, key[2].also(needs_of(e)), depth, key):
                self._found[key] = reason
        return self._found.get(key) or ("there is no such point" if facts != key[2] and impossible(facts) else None)

    def _search(
        self, e: sp.Expr, strict: bool, facts: Facts, depth: int, key: tuple[sp.Expr, bool, Facts]
    ) -> str | None:
        seen = self._seen(e, facts)
        if -1 in seen:
            self._failed[key] = 100
            return None
        if not seen and not strict and vanishes(e, facts, self.seconds / 4):
            return "it is 0"
        if implied(_has_sign(e, strict), facts, 1 if depth < 3 else 5):
            return POLYNOMIALS
        if not depth or not e.free_symbols:
            return None
        if kinks := [k for k in sp.postorder_traversal(e) if isinstance(k, KINKS) and k.free_symbols <= e.free_symbols]:
            return self._by_cases(e, kinks[0], strict, facts, depth)
        methods = (self._by_factors, self._by_terms, self._by_slope, self._by_logarithms, self._by_subdivision)
        return next(filter(None, (method(e, strict, facts, depth) for method in (*methods, self._by_pieces))), None)

    def _by_cases(self, e: sp.Expr, kink: sp.Expr, strict: bool, facts: Facts, depth: int) -> str | None:
        u, cases = kink.args[0], list[tuple[sp.Expr, Condition]]()
        if isinstance(kink, sp.Piecewise):
            cases = branches(kink)
        elif isinstance(kink, sp.Abs):
            cases = [(u, NonNegative(u)), (-u, Positive(-u))]
        elif isinstance(kink, sp.sign):
            cases = [(sp.S.One, Positive(u)), (-sp.S.One, Positive(-u)), (sp.S.Zero, Zero(u))]
        else:
            rest, lead = kink.func(*kink.args[1:]), 1 if isinstance(kink, sp.Max) else -1
            cases = [(u, NonNegative(lead * (u - rest))), (rest, Positive(lead * (rest - u)))]
        found = self._each([(e.xreplace({kink: value}), facts.also(taken)) for value, taken in cases], strict, depth)
        return found and f"in each case of {_brief(kink, 'its kinks')}, {found}"

    def _each(self, cases: list[tuple[sp.Expr, Facts]], strict: bool, depth: int) -> str | None:
        """The fullest of the arguments, if every case that can occur has one."""
        reasons = ["there is no such point"]
        for e, facts in cases:
            if not impossible(facts):
                if (reason := self._prove(e, strict, facts, depth)) is None:
                    return None
                reasons.append(reason)
        return max(reasons, key=len)

    def _by_factors(self, e: sp.Expr, strict: bool, facts: Facts, depth: int) -> str | None:
        whole = attempt(lambda: factored(_with_roots_shared(e)), self.seconds / 8) or e
        pairs = [f.as_base_exp() if f.is_Pow and f.exp.is_Integer else (f, sp.S.One) for f in sp.Mul.make_args(whole)]
        if len([f for f, _ in pairs if f.free_symbols]) < 2 and all(n == 1 for _, n in pairs):
            return None
        pairs.sort(key=lambda pair: sp.count_ops(pair[0]))
        reasons, total = [POLYNOMIALS], 1
        for index, (factor, n) in enumerate(pairs):
            if n.is_even and (not strict or n < 0):
                continue
            seen = self._seen(factor, facts)
            if len(seen) == 2 and index < len(pairs) - 1:
                halves = (Positive(factor), Positive(-factor), Zero(factor))
                found = self._each([(e, facts.also(half)) for half in halves], strict, depth - 1)
                return found and f"for each sign of {_brief(factor, 'one factor')}, {found}"
            if len(seen) != 1:
                return None
            direction = seen.pop()
            total *= 1 if n.is_even else direction
            if (reason := self._prove(direction * factor, strict and n > 0, facts, depth)) is None:
                return None
            if reason != POLYNOMIALS and factor.free_symbols:
                name = _brief(direction * factor, "the main one")
                reasons.append(f"its factors have fixed signs, and for {name}, {reason}")
        return max(reasons, key=len) if total > 0 else None

    def _by_terms(self, e: sp.Expr, strict: bool, facts: Facts, depth: int) -> str | None:
        terms = sp.Add.make_args(e)
        if len(terms) < 2 or any(-1 in self._seen(term, facts) for term in terms):
            return None
        if not all(self._prove(term, False, facts, depth - 1) for term in terms):
            return None
        lifted = not strict or any(self._prove(term, True, facts, depth - 1) for term in terms)
        return "each of its terms is nonnegative" if lifted else None

    def _by_logarithms(self, e: sp.Expr, strict: bool, facts: Facts, depth: int) -> str | None:
        """A ≥ B from log A ≥ log B, which frees the exponents."""
        if not (e.has(sp.exp) or any(not power.exp.is_Rational for power in e.atoms(sp.Pow))):
            return None
        for term in sorted(sp.Add.make_args(e), key=sp.count_ops, reverse=True)[:3] if e.is_Add else ():
            if not (term.has(sp.exp) or any(not power.exp.is_Rational for power in term.atoms(sp.Pow))):
                continue
            direction = -1 if term.could_extract_minus_sign() else 1
            lone, rest = direction * term, direction * (term - e)
            bases = [f.as_base_exp()[0] for side in (lone, rest) for f in sp.Mul.make_args(side)]
            cases = [(b, s) for b in bases if not implied(Positive(b), facts) for s in [self._seen(b, facts)]]
            if cases:
                base, seen = cases[0]
                halves = [Positive(base), Zero(base), Positive(-base)]
                fresh = 1 in seen and not set(halves) & set(facts.conditions)
                if fresh and (found := self._each([(e, facts.also(half)) for half in halves], strict, depth - 1)):
                    return f"for each sign of {_brief(base, 'one factor')}, {found}"
                continue
            gap = direction * (_logarithm(lone) - _logarithm(rest))
            if reason := self._prove(gap, strict, facts, depth - 1):
                return f"taking logarithms leaves {_brief(_has_sign(gap, strict), 'a new difference')}, and {reason}"
        return None

    def _isolated(self, e: sp.Expr, x: sp.Symbol, facts: Facts) -> Iterator[sp.Expr]:
        """Positive multiples of e whose derivative may be simpler, because a logarithm or the like stands alone."""
        calls = [c for c in sorted(e.atoms(sp.Function), key=sp.default_sort_key) if c.has(x)]
        for call in calls if len(calls) <= 2 else ():
            mark = sp.Dummy(real=True)
            weight = derivative(line := e.xreplace({call: mark}), mark)
            if weight.has(mark):
                continue
            rest = line.xreplace({mark: 0})
            # An exponential survives differentiation, so it goes to the other terms instead.
            scale = call if isinstance(call, sp.exp | sp.erfc) and not rest.has(sp.erf, sp.erfc) else weight
            scale = weight if isinstance(call, sp.erfc) else scale
            for direction in self._seen(scale, facts) if scale.has(x) else ():
                if implied(Positive(direction * scale), facts):
                    yield direction * (rest / scale + call * weight / scale)
        yield e

    def _by_slope(self, e: sp.Expr, strict: bool, facts: Facts, depth: int) -> str | None:
        if e.has(*STEPS, Operator):
            return None
        for x in sorted(in_order(e.free_symbols), key=e.count):
            for f in self._isolated(e, x, facts):
                try:
                    slope = derivative(f, x)
                except Undecided:
                    continue
                for anchor in self._anchors(f, slope, x, facts):
                    if reason := self._from_anchor(f, slope, x, anchor, strict, facts, depth):
                        return reason if f == e else f"it has the sign of {_brief(f, 'a multiple')}, and {reason}"
        return None

    def _anchors(self, f: sp.Expr, slope: sp.Expr, x: sp.Symbol, facts: Facts) -> Iterator[sp.Expr]:
        """Points that f falls towards, from each side, at every sample."""
        lows, highs = ([end for end, _ in side] for side in bounds(x, facts))
        points = samples(facts, f.free_symbols, 12)
        slopes = [sign_at(slope, point, 128) for point in points]
        others = [*in_order(f.free_symbols - {x}), sp.S.Zero, sp.S.One]

        def candidates() -> Iterator[sp.Expr]:
            yield from (*(lows or [-sp.oo]), *(highs or [sp.oo]), *others)
            if {-1, 1} <= set(slopes):
                yield from roots(slope, x)
                yield from turning_points(slope, x, *_constant_ends(x, facts)) if f.free_symbols == {x} else ()

        for anchor in uniq(candidates()):
            sides = [sign(ball(x - anchor, p)) if not anchor.is_infinite else -int(sp.sign(anchor)) for p in points]
            if all(not rise or rise == side or side == 0 for rise, side in zip(slopes, sides, strict=True)):
                yield anchor

    def _from_anchor(
        self, f: sp.Expr, slope: sp.Expr, x: sp.Symbol, anchor: sp.Expr, strict: bool, facts: Facts, depth: int
    ) -> str | None:
        """That f ≥ 0, because it is so at the anchor and grows with the distance from it."""
        lows, highs = bounds(x, facts)
        meeting = [Positive(h - low) if Positive in (type(a), type(b)) else NonNegative(h - low)
                   for (low, a), (h, b) in product(lows, highs)]  # fmt: skip
        others = Facts([*(c for c in facts.with_flags().conditions if not c.has(x)), *meeting])
        if not anchor.is_infinite and not self._holds(needs_of(anchor), others, 0):
            return None
        told = []
        for side, far in ((1, highs), (-1, lows)):
            beyond = Positive(side * (x - anchor)) if not anchor.is_infinite else all_of()
            if anchor == side * sp.oo or impossible(facts.also(beyond)):
                continue
            # The path from the anchor may leave the facts, and it runs through fractions even if x is whole.
            path = others.also(beyond, *(condition for _, condition in far))
            t = sp.Dummy(x.name, real=True)
            if implied(Positive(t), Facts(c.xreplace({x: t}) for c in path.conditions)):
                t = sp.Dummy(x.name, positive=True)
            t = x if x.assumptions0 == t.assumptions0 else t
            path, g, rise = (
                Facts(c.xreplace({x: t}) for c in path.conditions),
                f.xreplace({x: t}),
                slope.xreplace({x: t}),
            )
            if not self._holds(smooth(g, t), path, 1) or (start := self._start(g, t, anchor, side, path)) is None:
                return None
            there = others.also(*(NonNegative(side * (end - anchor)) for end, _ in far if not anchor.is_infinite))
            lifted = strict and (start is sp.oo or bool(self._prove(start, True, there, depth - 1)))
            if not (lifted or start is sp.oo or self._prove(start, False, there, depth - 1)):
                return None
            # An analytic function that is not constant cannot stay level.
            lifted |= g.free_symbols == {t} and bool(self._seen(rise, path))
            if (reason := self._prove(side * rise, strict and not lifted, path, depth - 1)) is None:
                return None
            told.append((side, start, reason))
        if not anchor.is_infinite and not self._each([(f, facts.also(Zero(x - anchor)))], strict, depth - 1):
            return None
        return _monotonic(x, anchor, slope, told)

    def _start(self, f: sp.Expr, x: sp.Symbol, anchor: sp.Expr, side: int, path: Facts) -> sp.Expr | None:
        """The limit of f at the anchor."""
        others = Facts(c for c in path.conditions if not c.has(x))
        if not anchor.is_infinite:
            bases = [Positive(power.base) for power in f.atoms(sp.Pow) if power.exp.has(x)]
            bases += [
                Positive(p.exp) for p in f.atoms(sp.Pow) if not p.exp.is_Rational and p.base.xreplace({x: anchor}) == 0
            ]
            continuous = all_of(needs_of(f), *bases).xreplace({x: anchor})
            if not continuous.has(sp.nan, sp.zoo) and self._holds(continuous, others, 0):
                return f.xreplace({x: anchor})
        from derive.checker.operators import value_of  # limits need signs in their turn

        t = sp.Dummy(x.name, real=True)
        try:
            value = value_of(Limit(f.xreplace({x: t}), t, anchor, side), others).value
        except (Undecided, Undefined):
            return None
        return value if value is sp.oo or not value.has(sp.oo, -sp.oo) else None

    def _by_subdivision(self, e: sp.Expr, strict: bool, facts: Facts, depth: int) -> str | None:
        if len(symbols := in_order(e.free_symbols)) > 3 or e.has(Operator):
            return None
        ends = {x: _constant_ends(x, facts) for x in symbols}
        search = Subdivision(e, symbols)
        with ctx.workprec(128):
            box = {x: between(*(arb(Values({}).of(end)) for end in ends[x])) for x in symbols}
        if search.positive(box, _BOXES * depth * len(symbols) ** 2):
            parts = f"each of {search.count // 2 + 1} parts of " if search.count > 1 else ""
            return f"interval arithmetic shows it positive on {parts}the range"
        return None

    def _by_pieces(self, e: sp.Expr, strict: bool, facts: Facts, depth: int) -> str | None:
        """Cuts the line near a zero or an end, where subdivision cannot work but derivatives may."""
        if len(e.free_symbols) != 1 or depth < 3:
            return None
        (x,) = e.free_symbols
        low, high = _constant_ends(x, facts)
        inner = [
            c for c in (sp.S.Zero, sp.S.One, *roots(e, x)) if _inside(low, c, high) and not sign_at(e, {x: c}, 128)
        ]
        if inner:
            cuts = inner[:1]
        elif high is sp.oo or low is -sp.oo:
            direction = 1 if high is sp.oo else -1
            start = low if high is sp.oo else high
            cuts = [sp.S.Zero] if start.is_infinite else [start + direction * step for step in (1, 4, 16)]
        else:
            cuts = [low + (high - low) * sp.Rational(k, 8) for k in (4, 1, 7)]
        for cut in cuts:
            halves = [(e, facts.also(NonNegative(x - cut))), (e, facts.also(NonNegative(cut - x)))]
            if self._each(halves, strict, depth - 1):
                told = [self._prove(e, strict, half, depth - 1) or "there is no such point" for _, half in halves]
                return f"for {written(x)} <= {written(cut)}, {told[1]}; beyond that, {told[0]}"
        return None


def _inside(low: sp.Expr, point: sp.Expr, high: sp.Expr) -> bool:
    return all(end.is_infinite or sign_at(s * (point - end)) == 1 for end, s in ((low, 1), (high, -1)))


def _constant_ends(x: sp.Symbol, facts: Facts) -> list[sp.Expr]:
    sides = zip(bounds(x, facts), (-sp.oo, sp.oo), strict=True)
    return [next((end for end, _ in ends if not end.free_symbols), otherwise) for ends, otherwise in sides]


def _logarithm(product: sp.Expr) -> sp.Expr:
    """Of a product whose bases are positive."""
    return sp.Add(*(n * sp.log(base) for base, n in (factor.as_base_exp() for factor in sp.Mul.make_args(product))))


def _with_roots_shared(e: sp.Expr) -> sp.Expr:
    """Over one denominator and multiplied out, so that √x √x is seen to be x."""
    top, bottom = sp.together(e).as_numer_denom()
    return sp.expand(top, power_base=False, power_exp=False, log=False) / bottom


def _monotonic(x: sp.Symbol, anchor: sp.Expr, slope: sp.Expr, told: list[tuple[int, sp.Expr, str]]) -> str:
    if not told:
        return "there is only one point"
    name, start, reason = written(x), told[0][1], max((reason for _, _, reason in told), key=len)
    place = f"as {name} -> {written(anchor)}" if anchor.is_infinite else f"at {name} = {written(anchor)}"
    value = "0" if not ball(start).is_finite() and start.expand() == 0 else _brief(start, "nonnegative")
    value = "nonnegative" if start.has(*KINKS) else value
    if slope == 0 or reason in ("it is 0", "the two sides are equal"):
        return f"it is {value} {place}, and its derivative in {name} is 0"
    way = "is negative before that and positive after" if len(told) == 2 else f"is {'>=' if told[0][0] > 0 else '<='} 0"
    why = "by the signs of real polynomials" if reason == POLYNOMIALS else f"(of that derivative: {reason})"
    return f"it is {value} {place}, and its derivative in {name} {way} {why}"
