"""Worked examples. These are not in the paper: they put numbers to its bounds, its committee and its replica value."""

from derive.verification.paper.claims.shared import THREE_BITS, THRESHOLD, VALUE, numeric, one_parameter
from derive.verification.paper.methods import Example, Numeric, Random, Symbolic
from derive.verification.paper.records import Evidence, claim, further, says, values


def _table(*columns: str, rows: str) -> tuple[str, ...]:
    """A relation for each cell. A row starts with the value that takes the place of `{}` in each column."""
    cells = [line.split() for line in rows.strip().splitlines()]
    return tuple(
        f"{column.format(key)} ≈ {cell}" for key, *row in cells for column, cell in zip(columns, row, strict=True)
    )


def _exact(method: Numeric, information: str, gibbs: str, *sizes: int) -> tuple[Evidence, ...]:
    """The formulas against the numeric half. `{m}` stands for each size in turn."""
    return method(
        *(f"{left}({m}) = {right.format(m=m)}" for m in sizes for left, right in (("I", information), ("gibbs", gibbs)))
    )


_G_OF_GAMMA = "g(a) = a + loggamma(a) + (1 - a)*digamma(a)"
_PLANE = Numeric(one_parameter("Normal(0, 2, size=2)", "Normal(w, 1)"))
_WIDE = numeric("tree-committee", "N=10100, h=101", 2)
_WIDENED = numeric("uniform-location", q="y=Uniform(theta - 1/(2*m), theta + 1 + 1/(2*m))")

CLAIMS = (
    claim(
        "threshold",
        "example",
        says(
            "For the threshold on [0, 1], the bounds come in order about I_m. At m = 10, (7) is worse than m ln 2.",
            THRESHOLD(
                *(f"F({m}) < annealed({m}) < I({m}) < upper({m}) < upper_hellinger({m})" for m in (10, 100, 1000))
            ),
            THRESHOLD("upper_hellinger(10) > 10*log(2)"),
        ),
        further(
            "For a deterministic binary rule, D_Q is exactly linear in Δ.",
            Random(("deterministic",), "K = 2")("smoothed(1, 2) = -(1 - Δ(1, 2))*log(1 - δ/2) - Δ(1, 2)*log(δ/2)"),
        ),
        values(
            "`upper` is (6) with the best δ, and `upper_q` is (6) with δ = m⁻⁴.",
            THRESHOLD(
                *_table(
                    *("F({})", "annealed({})", "I({})", "upper({})", "upper_hellinger({})"),
                    rows="""
                    10    1.725894401  1.802444336  2.019877345  3.192268167  9.928153909
                    100   3.923667816  3.933398521  4.197278508  5.935801004  8.589292015
                    1000  6.215772579  6.216769845  6.486469862  8.534654085  10.37949484
                    """,
                )
            ),
            numeric("threshold", q="y=Flip(sign(x - w), 1/(2*m^4))")(
                "upper_q(10) ≈ 3.914578201", "upper_q(100) ≈ 6.863044788", "upper_q(1000) ≈ 9.558364655"
            ),
        ),
    ),
    claim(
        "committee-distance",
        "example",
        says(
            "In a tree committee, unit k flips with chance θ_k/π, and Δ is the chance that the vote is overturned.",
            VALUE("by_flips(5, 0.3, 0.6, 0.9, 1.2, 1.5) = committee(5, 0.3, 0.6, 0.9, 1.2, 1.5)"),
            VALUE("by_flips(31, 0.2, 2) = committee(31, 0.2, 2)", "by_flips(5, 0.3, 0.6, 0.9, 1.2, 1.5) ≈ 0.34544945"),
            Symbolic(Example("tree-committee", "N=10, h=5"))("Δ(0.3, 0.6, 0.9, 1.2, 1.5) ≈ 0.34544945"),
            VALUE("overturned(5, 1) = overturned(5, 2) = 3/8", "overturned(5, 3) = overturned(5, 4) = 5/8"),
        ),
        further(
            "As h → ∞, Δ = arccos(1 − 2θ̄/π)/π, where θ̄ is the mean angle and not the angle of the mean overlap.",
            VALUE(
                "committee(1001, 0.5, 0.1, 0.9) - wide(0.5) ≈ 0.000",
                "committee(1001, 0.5, 0.1, 0.9) - wide(acos((cos(0.5) + cos(0.1) + cos(0.9))/3)) ≈ -0.02",
                "wide(0.5) = acos(2/pi*asin(cos(0.5)))/pi",
            ),
            Symbolic(Example("tree-committee"))("wide_Δ(θ) = wide(θ)"),
        ),
        further(
            "With L = Σθ_k/π, Δ is linear in a small L. For large h it is √(2/(πh)) L exp(−L)(B₀ + B₁), in modified "
            "Bessel functions of L, so the local γ is B₀/(B₀ + B₁). The asymptotes meet at θ̄ = 2/h and Δ ≈ 0.508/√h.",
            VALUE(
                "committee(11, pi*1e-12/11)/(binomial(10, 5)*2^-10*1e-12) ≈ 1.000000",
                *(f"committee(3001, pi*{size}/3001)/bessel_form(3001, {size}) ≈ 1.000" for size in ("0.1", "1", "5")),
                "log(committee(3001, pi*0.70755/3001)/committee(3001, pi*0.70753/3001))/log(0.70755/0.70753) ≈ 0.750",
                "local_γ(0.707535) > 3/4 > local_γ(0.707545)",
                "2*sqrt(2)/pi^(3/2) ≈ 0.508",
            ),
            Symbolic(Example("tree-committee"), ("N", "h"), "h > 0")(
                "wide_crossover = 2/h", "2*sqrt(wide_crossover)/pi^(3/2) = sqrt(2/(pi*h))*h*wide_crossover/pi"
            ),
        ),
        values(
            "Δ at θ = 0.5.",
            VALUE("committee(3, 0.5) ≈ 0.204768413", "committee(11, 0.5) ≈ 0.246073397"),
            VALUE("committee(101, 0.5) ≈ 0.259763506", "wide(0.5) ≈ 0.261245244"),
        ),
        let=(
            "wide(θ) = acos(1 - 2*θ/pi)/pi",
            "bessel_form(h, L) = sqrt(2/(pi*h))*L*exp(-L)*(besseli(0, L) + besseli(1, L))",
            "local_γ(L) = besseli(0, L)/(besseli(0, L) + besseli(1, L))",
        ),
    ),
    claim(
        "committee-hump",
        "example",
        says(
            "With α = m/(N − h) and N/h large, the slope of F has a hump and no plateau. For large h it exceeds "
            "1.5(N − h) only for about 4.7 < α < 2.5√h. The same is not tested for m ΔI_m itself.",
            VALUE(*(f"rises_past({h}, 1.5) ≈ 4.7 ± 0.2" for h in (101, 3001))),
            VALUE(*(f"falls_past({h}, 1.5)/sqrt({h}) ≈ 2.5 ± 0.1" for h in (101, 3001))),
        ),
        further(
            "By that saddle point, h = 101 reaches 1.8 N once N/h ≥ 35, and h = 301 reaches 1.9 N once N/h ≥ 90.",
            VALUE("peak(101)*(1 - 1/35) > 1.8", "peak(301)*(1 - 1/90) > 1.9"),
        ),
        values(
            "The peak of slope/(N − h), its α, and the range of α in which it exceeds 1.8.",
            VALUE(
                *_table("peak({})", "peak_load({})", rows="3 1.075 6.0\n11 1.460 6.1\n31 1.707 8.6"),
                *_table(
                    *("peak({})", "peak_load({})", "rises_past({}, 1.8)", "falls_past({}, 1.8)"),
                    rows="""
                    101   1.854  11.9  8.3  16.6
                    301   1.922  15.5  7.8  29.9
                    1001  1.959  20.4  7.7  55.2
                    3001  1.977  26.2  7.7  95.8
                    """,
                ),
            ),
        ),
        values(
            "Sampled with unequal angles. With two weights in a unit, the slope at α = 10 is only 0.94 N.",
            _WIDE("slope(20*9999)/9999 ≈ 1.695 ± 0.002", "slope(100*9999)/9999 ≈ 1.071 ± 0.002"),
            numeric("tree-committee", "N=1010, h=101", 2)("slope(10*909)/909 ≈ 1.842 ± 0.002"),
            numeric("tree-committee", "N=202, h=101", 2)("slope(1010)/101 ≈ 1.882 ± 0.002", "slope(1010)/202 ≈ 0.94"),
        ),
    ),
    claim(
        "replica-curve",
        "example",
        says(
            "The perceptron's replica-symmetric overlap solves q/√(1 − q) = (α/π) ∫Dt exp(−qt²/2)/H(t√q) at α = m/N, "
            "and ε = arccos(q)/π. Its gain satisfies (11).",
            VALUE("load(0.48626363702) ≈ 1.0000000000", "acos(0.48626363702)/pi ≈ 0.33835946842"),
            VALUE("load(1 - 1e-12)*gain_at(1 - 1e-12) ≈ 1.00000"),
            numeric("perceptron", "N=10")(
                *_table(
                    "gibbs_replica(10*{})",
                    rows="1 0.33835946842\n2 0.24031159407\n5 0.11800603330\n10 0.061525274063\n100 0.0062456129958",
                )
            ),
        ),
        let=(
            "H(t) = erfc(t/sqrt(2))/2",
            "load(q) = pi*q/sqrt(1 - q)/integrate(exp(-(1 + q)*t^2/2)/(sqrt(2*pi)*H(t*sqrt(q))), (t, -oo, oo))",
            "gain_at(q) = -2*sqrt((1 - q)/(2*pi*q))*integrate(exp(-(1 - q)*t^2/(2*q))*H(t)*log(H(t)), (t, -oo, oo))",
        ),
    ),
    claim(
        "exact-rules",
        "example",
        says(
            "Thresholds, sliding windows, the perceptron with N = 2 and bit tables have I_m and ε_m in closed form.",
            _exact(THRESHOLD, "harmonic({m} + 1) - 1", "2/(3*({m} + 2))", 1, 10),
            _exact(numeric("uniform-location"), "harmonic({m} + 1) - 1", "2/(3*({m} + 2))", 1, 10),
            _exact(numeric("perceptron", "N=2"), "log(2) + harmonic({m}) - 1", "2/(3*({m} + 1))", 1, 10),
            THREE_BITS(
                "I(3) = log(2)*(3 - 0.1^3 - 0.91^3 - 0.99^3)", "gibbs(3) = (0.9*0.1^3 + 0.09*0.91^3 + 0.01*0.99^3)/2"
            ),
        ),
        values(
            "Their d, and I_10.",
            Symbolic(Example("perceptron", "N=2"))("d = 1"),
            Symbolic(Example("uniform-location"))("d = 1"),
            THRESHOLD("I(10) ≈ 2.019877344877"),
            numeric("perceptron", "N=2")("I(10) ≈ 2.622115434528"),
        ),
    ),
    claim(
        "exact-conjugate",
        "example",
        says(
            "So have models with conjugate priors, in the digamma and the beta function.",
            _exact(numeric("gaussian-mean"), "log(1 + {m})/2", "1 - (1 + 1/(2*(1 + {m})))^(-1/2)", 10),
            _exact(numeric("bernoulli"), "coin_I({m}, 1, 1)", "coin_gibbs({m}, 1, 1)", 10),
            numeric("poisson")("I(1) - count_I(1, 2, 1) ≈ 0 ± 1e-10", "gibbs(1) - count_gibbs(1, 2, 1) ≈ 0 ± 1e-10"),
            _exact(numeric("exponential"), "wait_I(2, 2 + {m})", "wait_gibbs(2 + {m})", 10),
            _exact(numeric("uniform-pareto"), "log(1 + {m}/2)", "1/(2*(2 + {m}) + 1)", 10),
        ),
        further(
            "The formulas hold under other priors of those families.",
            _exact(_PLANE, "(2/2)*log(1 + 4*{m})", "1 - (1 + 4/(2*(1 + 4*{m})))^(-2/2)", 7),
            _exact(numeric("bernoulli-beta", "a=2, b=3/2"), "coin_I({m}, 2, 3/2)", "coin_gibbs({m}, 2, 3/2)", 7),
            Numeric(one_parameter("Gamma(3, 1/4)", "Poisson(w)"))(
                "I(3) - count_I(3, 3, 4) ≈ 0 ± 1e-10", "gibbs(3) - count_gibbs(3, 3, 4) ≈ 0 ± 1e-10"
            ),
            _exact(
                Numeric(one_parameter("Gamma(7/2, 3)", "Exponential(w)")), "wait_I(7/2, 21/2)", "wait_gibbs(21/2)", 7
            ),
            _exact(numeric("uniform-pareto", "a=5"), "log(1 + {m}/5)", "1/(2*(5 + {m}) + 1)", 7),
        ),
        values(
            "I_10, ε_10 and d.",
            *(
                numeric(name)(f"I(10) ≈ {information}", f"gibbs(10) ≈ {gibbs}") + Symbolic(Example(name))(f"d = {d}")
                for name, information, gibbs, d in (
                    ("gaussian-mean", "1.198947636399", "0.021980706156", "1/2"),
                    ("bernoulli", "0.853997345529", "0.019916461519", "1/2"),
                    ("poisson", "1.152639512900", "0.021771854071", "1/2"),
                    ("exponential", "0.964063643639", "0.020611927011", "1/2"),
                    ("uniform-pareto", "1.791759469228", "0.040000000000", "1"),
                )
            ),
        ),
        let=(
            "r(m, k, a, b) = beta(a + k, b + m - k)/beta(a, b)",
            "heads(m, k, a, b) = binomial(m, k)*r(m, k, a, b)",
            "noise(a, b) = digamma(a + b + 1) - (a*digamma(a + 1) + b*digamma(b + 1))/(a + b)",
            "coin_I(m, a, b) = -summation(heads(m, k, a, b)*log(r(m, k, a, b)), (k, 0, m)) - m*noise(a, b)",
            "roots(u, v) = (beta(u + 1/2, v)^2 + beta(u, v + 1/2)^2)/beta(u, v)^2",
            "coin_gibbs(m, a, b) = 1 - summation(heads(m, k, a, b)*roots(a + k, b + m - k), (k, 0, m))",
            _G_OF_GAMMA,
            "counts(m, k, a, b) = binomial(a + k - 1, k)*b^a*m^k/(b + m)^(a + k)",
            "count_I(m, a, b) = log(1 + m/b) + g(a) - summation(counts(m, k, a, b)*g(a + k), (k, 0, 60))",
            "root(u, v, y) = v^u*gamma(u + y/2)/(gamma(u)*(v + 1/2)^(u + y/2))",
            "overlap(u, v) = summation(root(u, v, y)^2/factorial(y), (y, 0, 70))",
            "count_gibbs(m, a, b) = 1 - summation(counts(m, k, a, b)*overlap(a + k, b + m), (k, 0, 45))",
            "wait_I(a, A) = loggamma(a) - loggamma(A) + A*digamma(A) - a*digamma(a) - (A - a)",
            "wait_gibbs(A) = 1 - gamma(A + 1/2)^2/(A*gamma(A)^2)",
        ),
    ),
    claim(
        "regression",
        "example",
        says(
            "Linear regression on Gaussian inputs has I_m = ½⟨ln det(1 + XᵀX)⟩. That is symmetric in m and N, and is "
            "one integral over the eigenvalues.",
            VALUE("integrate(log(1 + x)*x^4*exp(-x/2)/(2^5*gamma(5)), (x, 0, oo))/2 ≈ 1.157601793449"),
            numeric("linear-regression", "N=10")("I(1) ≈ 1.157601793449", "I(3) ≈ 3.335456266249"),
            numeric("linear-regression", "N=3")("I(10) ≈ 3.335456266249"),
            numeric("linear-regression", "N=2")("I(10) ≈ 2.270360202556"),
            VALUE("wishart(10, 2) ≈ 2.2703602026", "wishart(10, 3) ≈ 3.3354562662"),
        ),
        values("Its Gibbs error is simulated.", numeric("linear-regression", "N=3", 2)("gibbs(10) ≈ 0.0785 ± 0.0001")),
    ),
    claim(
        "clarke-barron",
        "example",
        says(
            "In a regular model, I_m − (N/2) ln m tends to the prior's entropy + ½⟨ln det Fisher⟩ − (N/2) ln(2πe).",
            *(
                Symbolic(Example(name))(f"information_constant ≈ {constant}")
                + numeric(name)(f"I(1e30) - log(1e30)/2 ≈ {constant}")
                for name, constant in (
                    ("gaussian-mean", "0.000000000000"),
                    ("bernoulli", "-0.418938533205"),
                    ("bernoulli-beta", "-0.274208647355"),
                    ("poisson", "-0.053115035852"),
                    ("exponential", "-0.264507203402"),
                )
            ),
            Symbolic(Example("linear-regression", "N=3, sigma=1/2"))("information_constant = 3*log(4)/2"),
        ),
        further(
            "Under Jeffreys' prior it converges only like 1/√m.",
            numeric("bernoulli-beta")("excess(1e4) ≈ -0.269025"),
            numeric("bernoulli-beta")("(excess(1e4) - excess(1e30))/(excess(1e6) - excess(1e30)) ≈ 10.0 ± 0.1"),
        ),
        values(
            "The constants of the Poisson and the exponential rate, under Gamma(a, b) with a = 2 and b = 1.",
            VALUE("g(2) - digamma(2)/2 - log(2*pi*exp(1))/2 ≈ -0.053115035852"),
            VALUE("g(2) - digamma(2) - log(2*pi*exp(1))/2 ≈ -0.264507203402"),
        ),
        let=("excess(m) = I(m) - log(m)/2", _G_OF_GAMMA),
    ),
    claim(
        "moving-support",
        "example",
        says(
            "For Uniform(0, θ), (6) needs no repair: with Q = P and a Pareto prior it is I_m + 1. For "
            "Uniform(θ, θ + 1) it is +∞ with Q = P, and finite once Q is widened by 1/(2m) on each side.",
            numeric("uniform-pareto", q="y=Uniform(0, theta)")("upper_q(1) = I(1) + 1", "upper_q(10) = I(10) + 1"),
            numeric("uniform-location", q="y=Uniform(theta, theta + 1)")("upper_q(10) = oo"),
            _WIDENED("upper_q(10) = widened(10)", "upper_q(1000) = widened(1000)"),
        ),
        further(
            "The gap to I_m then tends to a constant, with no term in ln ln m.",
            _WIDENED("upper_q(1e6) - I(1e6) ≈ 1.4228"),
            VALUE("widened(1e30) - (harmonic(1e30 + 1) - 1) ≈ 1.4228"),
        ),
        values(
            "The widened bound.",
            VALUE("widened(10) ≈ 3.286372172981", "widened(100) ≈ 5.603271799499", "widened(1000) ≈ 7.907562464885"),
        ),
        let=("widened(m) = log(m) + m*log(1 + 1/m) + (1 - log(2))/m",),
    ),
)
