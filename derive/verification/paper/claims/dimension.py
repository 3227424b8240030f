"""Equations (10) and (11): the dimension d, and its value for particular rules."""

from dataclasses import replace

from derive.verification.paper.claims.shared import (
    ALGEBRA,
    ANY,
    BIT_TABLE,
    GAUSSIAN,
    THREE_BITS,
    THRESHOLD,
    VALUE,
    numeric,
    one_parameter,
)
from derive.verification.paper.methods import Checker, Example, Numeric, Symbolic
from derive.verification.paper.records import claim, condition, correction, further, says, values

_PRODUCT = Example(
    "y ~ Normal(ab, 1) with a and b uniform on [0, 1]",
    at="a=1/2, b=1/2",
    text='[prior]\na = "Uniform(0, 1)"\nb = "Uniform(0, 1)"\n[output]\ny = "Normal(a*b, 1)"',
)
_THIN_PRIOR, _STEEP_PRIOR = (one_parameter(prior, "Normal(w, 1)", "w=0") for prior in ("Beta(2, 1)", "Beta(1/2, 1)"))
_FLAT_TWIN = one_parameter("Uniform(-1, 2)", "Normal(w^2*(w - 1), 1)", "w=1")
_CROSS = replace(_PRODUCT, at="a=0, b=0")
_UNITS = "integer(h), integer(N/h), h >= 2, N >= 2*h"
_PERCEPTRON = Symbolic(Example("perceptron"), ("N",), "integer(N), N >= 2")
_COMMITTEE = Symbolic(Example("tree-committee"), ("N", "h"), f"{_UNITS}, integer((h - 1)/2)")
_PARITY = Symbolic(Example("tree-parity"), ("N", "h"), _UNITS)

CLAIMS = (
    claim(
        "local-dimension",
        "(10)",
        says(
            "−ln ∫dw exp(−mΔ)/ln m tends to the local dimension d(w*), so that the bounds match.",
            VALUE("abs(sparse(exp(1034))/1034 - sparse(exp(1024))/1024) < 1"),
        ),
        condition(
            "d(w*) must exist, as the paper says. With rules at Δ = ε_j = exp(−4^j), of mass in proportion to ε_j, the "
            "ratio swings between 1 and 4.",
            Checker("d > 0")(
                "integrate(d*t^(d - 1)*exp(-m*t), (t, 0, oo)) = gamma(d + 1)/m^d for m > 0",
                "limit(-log(gamma(d + 1)/m^d)/log(m), m, oo) = d",
            ),
            THRESHOLD("lower_growth ≈ 1.00", "upper_growth ≈ 1.00 ± 0.02"),
            numeric("gaussian-mean", at="w=0")("volume_exponent(1e30) ≈ 0.500000", "lower_growth ≈ 0.500000"),
        ),
        further(
            "The bounds match in ratio only: the gap between (7) and (9) grows like d ln ln m. F/ln m usually has an "
            "error of order 1/ln m, and the slope dF/d ln m converges far faster.",
            THRESHOLD(
                "(upper_hellinger(1e100) - F(1e100) - upper_hellinger(1e10) + F(1e10))/log(10) ≈ 1.00",
                "(F(1e6)/log(1e6) - 1)*log(1e6) ≈ -0.6931",
                "slope(1e6) ≈ 1.00000",
            ),
        ),
        further(
            "At a singular point F can have a term in ln ln m. Then F/ln m has an error of order (ln ln m)/ln m, and "
            "the slope one of order 1/ln m.",
            Numeric(_CROSS, 4)("(slope(1e30) - 1/2)*log(1e30) ≈ -1.0"),
        ),
        values(
            "The threshold has d = 1. The two upper bounds are (7), and (6) with the best δ.",
            THRESHOLD("F(1e6)/log(1e6) ≈ 0.9498", "upper_hellinger(1e6)/log(1e6) ≈ 1.2900"),
            THRESHOLD("upper(1e6)/log(1e6) ≈ 1.1576"),
        ),
        let=(
            "mass(m) = summation(exp(-4^j - m*exp(-4^j)), (j, 1, 8))",
            "sparse(m) = -log(mass(m)/mass(0))",
        ),
    ),
    claim(
        "growth",
        "after (10)",
        says(
            "I_m ≃ d ln m, where d is the prior average of d(w*).",
            VALUE("(blocks(1e6) - blocks(1e4))/log(100) ≈ 0.0"),
        ),
        condition(
            "The limit and the average over w* must commute, as the paper assumes. In blocks j of 2^j rules, with mass "
            "1/(j(j + 1)) and every Δ = ½, each d(w*) is 0 and yet I_m ≳ ln 2 × ln m.",
            Symbolic(Example("threshold"))("d = 1"),
            THRESHOLD("(I(1e60) - I(1e30))/log(1e30) ≈ 1.000000"),
            Symbolic(Example("bernoulli"))("d = 1/2"),
            numeric("bernoulli", digits=8)("(I(1e60) - I(1e30))/log(1e30) ≈ 0.500000"),
        ),
        further(
            "The paper proves the upper half only for finitely many outputs or a bounded ratio. The Gaussian mean has "
            "neither, and still grows like d ln m.",
            GAUSSIAN("(I(1e60) - I(1e30))/log(1e30) ≈ 0.500000"),
        ),
    ),
    claim(
        "exchange",
        "footnote 19",
        says(
            "If V_ε(w*) ≥ ε^c(w*) for all ε < ε₀, and c is integrable, the limit and the average commute. (The "
            "ratio in (10) is then at most c(w*) + 1/ln m, so convergence is dominated.)",
            ANY("F_at(10^m, 1) <= 1 - log(volume(10^-m, 1))"),
            Checker("m > 1, c > 0")("(1 - log((1/m)^c))/log(m) = c + 1/log(m)"),
        ),
        values(
            "Some condition is needed. This is the third form in (9) for the blocks, whose d is 0.",
            VALUE("blocks(100) ≈ 5.523488", "blocks(1e4) ≈ 8.828485", "blocks(1e6) ≈ 12.022526"),
            VALUE("(blocks(1e6) - blocks(1e4))/log(100) ≈ 0.69"),
        ),
    ),
    claim(
        "limit-of-gain",
        "before (11)",
        says(
            "The limit on which (11) rests is lim m I_m.",
            ALGEBRA("limit(m*(harmonic(m + 1) - 1), m, oo) = 1"),
            THRESHOLD("1e6*I(1e6) ≈ 1.000"),
        ),
        correction(
            "Read lim m ΔI_m. Since I_m never decreases, m I_m diverges. The threshold has I_m = H_{m+1} − 1 and "
            "m ΔI_m = m/(m + 1).",
            ANY("I(m + 1) >= I(m)"),
            THRESHOLD("I(100) = harmonic(101) - 1", "100*gain(100) = 100/101", "1e6*gain(1e6) ≈ 1.000"),
            ALGEBRA("limit(m/(m + 1), m, oo) = 1"),
        ),
    ),
    claim(
        "gain",
        "(11), abstract",
        says(
            "The information gain decreases universally like d/m.",
            VALUE("swing(1e40)/table_d(0.01) ≈ 1.0", "swing(1e41)/table_d(0.01) ≈ 1.0"),
        ),
        condition(
            "m ΔI_m must converge, and it need not, even under footnote 19. In a table of fair bits, whose bit j is "
            "read with chance (1 − q)q^(j−1), it oscillates for ever about d = ln 2/ln(1/q).",
            THRESHOLD("1e12*gain(1e12) ≈ 1.000000"),
            GAUSSIAN("1e12*gain(1e12) ≈ 0.500000"),
            numeric("uniform-pareto")("1e12*gain(1e12) ≈ 1.000000"),
        ),
        further(
            "Its limit is d only if I_m ≃ d ln m. The blocks of `growth` have d = 0, and a lower bound that "
            "gains about 0.7/m.",
            VALUE("1e4*(blocks(10100) - blocks(9900))/200 ≈ 0.7"),
        ),
        values(
            "The table's formulas against enumeration; its d from F; and the swing of m ΔI_m at q = 0.01.",
            THREE_BITS(
                "gain(3) = log(2)*(0.9*0.1^2 + 0.09*0.91^2 + 0.01*0.99^2)",
                "F(3) = bit(2.7) + bit(0.27) + bit(0.03)",
            ),
            VALUE(
                "table_d(0.01) ≈ 0.150515",
                "(table_F(0.01, 1e42) - table_F(0.01, 1e40))/log(100) ≈ 0.150515",
                "swing(1e4) ≈ 0.261858",
                "swing(1e5) ≈ 0.063190",
                "swing(1.038e40) ≈ 0.262021",
                "swing(6.478e40) ≈ 0.049430",
                "swing(1.037e40) < swing(1.038e40) > swing(1.039e40)",
                "swing(6.477e40) > swing(6.478e40) < swing(6.479e40)",
            ),
        ),
        let=(
            *BIT_TABLE,
            "swing(m) = m*table_gain(0.01, m)",
            "bit(t) = -log((1 + exp(-t))/2)",
            "table_F(q, m) = summation(bit(m*chance(q, j)), (j, 1, 100))",
        ),
    ),
    claim(
        "regular",
        "after (11)",
        says(
            "A smooth model with N parameters has a quadratic Δ and, under a well behaved prior, d = N/2.",
            Symbolic(_PRODUCT)("d = 2/2"),
            *(Symbolic(model)("d = 1/2") for model in (_THIN_PRIOR, _STEEP_PRIOR, _FLAT_TWIN)),
        ),
        condition(
            "C, which is the Fisher matrix over 8, must be positive definite, and the prior's density positive and "
            "bounded, at every zero of Δ and not only at w*. Redundant parameters do not count.",
            Symbolic(Example("linear-regression"), ("N",))("d = N/2"),
            Symbolic(Example("mean-and-scale"))("d = 2/2"),
            Symbolic(Example("bernoulli"), assume="0 < p < 1")("Δ(p + u, p) = u^2/(8*p*(1 - p)) + O(u^3) as u -> 0"),
        ),
        values(
            "The slope where only a product counts, and where Δ has a second, flatter zero.",
            Numeric(_PRODUCT, 8)("slope(1e6) ≈ 0.50002"),
            Numeric(_FLAT_TWIN, 8)("slope(1e30) ≈ 0.25000"),
        ),
    ),
    claim(
        "perceptron",
        "after (11)",
        says("The perceptron with N weights has γ = 1 and d = N.", _PERCEPTRON("γ = 1", "d = N")),
        correction(
            "d = N − 1, since Δ = θ/π ignores the length of w. The printed value is right to leading order in N.",
            _PERCEPTRON("Δ(θ) = θ/pi", "d = N - 1"),
        ),
        values(
            "The slope of the lower bound.",
            numeric("perceptron", "N=2")("slope(1e4) ≈ 1.0000000"),
            numeric("perceptron", "N=3")("slope(1e4) ≈ 1.9999998"),
            numeric("perceptron", "N=10")("slope(1e4) ≈ 8.9999763"),
        ),
        exhaustive=True,
    ),
    claim(
        "committee",
        "after (11)",
        says("The tree committee has γ = 1 and d = N, whatever its number of units h.", _COMMITTEE("γ = 1", "d = N")),
        correction(
            "d = N − h, for odd h and N/h ≥ 2, since each unit loses its length. So d does depend on h, but not to "
            "leading order in N/h.",
            _COMMITTEE("d = N - h"),
            Symbolic(Example("tree-committee", "N=1010, h=101"))("d = 1010 - 101"),
        ),
        values(
            "The slope at h = 3. Δ has one zero, which at N = 6 gives m³ exp(−F) → 2³.",
            numeric("tree-committee", "N=6", 8)("slope(1e4) ≈ 3.0006004", "1e24*exp(-F(1e8)) ≈ 8.0000"),
            numeric("tree-committee", "N=9", 8)("slope(1e4) ≈ 6.0024007"),
        ),
    ),
    claim(
        "parity",
        "after (11)",
        says("The tree parity machine has γ = 1 and d = N, whatever its h.", _PARITY("γ = 1", "d = N")),
        correction(
            "d = N − h, with Δ = (1 − Π(1 − 2θ_k/π))/2.",
            _PARITY("d = N - h", "Δ(a, b, c) = (1 - (1 - 2*a/pi)*(1 - 2*b/pi)*(1 - 2*c/pi))/2"),
            Symbolic(Example("tree-parity", "N=40, h=8"))("d = 40 - 8"),
        ),
        further(
            "Negating an even number of units gives 2^(h−1) zeros of Δ, which lower F by (h − 1) ln 2 and "
            "leave d alone.",
            Symbolic(Example("tree-parity", "N=6, h=3"))("constant = -(3 - 1)*log(2)"),
            Symbolic(Example("tree-parity", "N=10, h=5"))("constant = -(5 - 1)*log(2)"),
            numeric("tree-parity", "N=6", 8)("1e24*exp(-F(1e8)) ≈ 4.0000"),
        ),
        values(
            "The slope at h = 3.",
            numeric("tree-parity", "N=6", 8)("slope(1e4) ≈ 3.0006005"),
            numeric("tree-parity", "N=9", 8)("slope(1e4) ≈ 6.0024031"),
        ),
    ),
    claim(
        "wide-committee",
        "after (11)",
        says(
            "A tree committee with many units and h/N → 0 has γ = ½ and d ≃ 2N.",
            Symbolic(Example("tree-committee", "N=10100, h=101"))("γ = 1/2", "d/10100 ≈ 2.0"),
        ),
        condition(
            "h → ∞ must come before m/N → ∞, and the value is 2(N − h). At any finite h it is a hump in the slope, "
            "after which γ = 1 and d = N − h.",
            _COMMITTEE("wide_γ = 1/2", "wide_d = 2*(N - h)", "wide_Δ(θ) ~ 2*sqrt(θ)/pi^(3/2) as θ -> 0+"),
            numeric("tree-committee", "N=10100, h=101", 2)("slope(99990)/9999 ≈ 1.842 ± 0.002"),
            numeric("tree-committee", "N=10100, h=101", 2)("slope(9999000)/9999 ≈ 1.006 ± 0.002"),
        ),
    ),
)
