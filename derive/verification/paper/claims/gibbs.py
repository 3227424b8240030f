"""Equation (12) and what follows it: the error of the Gibbs algorithm."""

from derive.verification.paper.claims.shared import (
    ANY,
    BIT_TABLE,
    COINS,
    DETERMINISTIC,
    ENTROPY,
    NOISY,
    THREE_BITS,
    THRESHOLD,
    TWO_COINS,
    VALUE,
    numeric,
)
from derive.verification.paper.draws import all_but_one, bit_table, coins, flipped
from derive.verification.paper.methods import Checker, Example, Finite, Random, Symbolic
from derive.verification.paper.records import claim, condition, correction, further, says, values

_CIRCLE = numeric("perceptron", "N=2")
_RATE = Checker("0 < η < 1/2")

CLAIMS = (
    claim(
        "gibbs",
        "(12)",
        says(
            "For a deterministic rule, ε_m is the 0-1 error of the Gibbs algorithm.",
            DETERMINISTIC("gibbs(m) = missed(m)"),
        ),
        further(
            "For any model it is the mean Δ between two draws from the posterior: ⟨1 − Σ_y (mean of √P_w(y))²⟩.",
            ANY("gibbs(m) = root_variance(m)"),
        ),
        values("Two coins.", COINS("gibbs(3) ≈ 0.032483726524"), TWO_COINS("gibbs(3) ≈ 0.032483726524")),
    ),
    claim(
        "gibbs-binary",
        "after (12)",
        says(
            "For a deterministic binary rule, ε_m ≤ ΔI_m/(2 ln 2).",
            Random(("deterministic",), "K = 2")("gibbs(m) <= gain(m)/(2*log(2))"),
        ),
        further(
            "The sharp form is ε_m ≤ ΔI_{m+1}/(2 ln 2), from m = 0 on, and a table of bits gives equality. It holds "
            "for any number of labels, but not with noise.",
            Random(("deterministic", "many labels"))("gibbs(m - 1) <= gain(m)/(2*log(2))"),
            Checker("0 < p <= 1/2")("2*p*(1 - p) <= entropy(p)/(2*log(2))"),
            THREE_BITS("gibbs(0) = gain(1)/(2*log(2))", "gibbs(3) = gain(4)/(2*log(2))"),
            Finite(coins("0.001", "0.5", prior="0.9"))("gibbs(0) > gain(1)/(2*log(2))"),
        ),
        let=(ENTROPY,),
    ),
    claim(
        "gibbs-general",
        "after (12)",
        says("For any model, ε_m ≤ 2ΔI_m.", ANY("gibbs(m) <= 2*gain(m)")),
        further(
            "The factor 2 is not needed: ε_m ≤ 1 − exp(−ΔI_{m+1}) ≤ ΔI_{m+1}. The first step can be an equality, and "
            "the constant 1 is the best possible.",
            ANY("gibbs(m - 1) <= 1 - exp(-gain(m)) <= gain(m)"),
            Finite(all_but_one(10))("1/K = gibbs(0) = 1 - exp(-gain(1))", "gain(1) = log(K/(K - 1))"),
            Checker()("limit((1/K)/log(K/(K - 1)), K, oo) = 1"),
        ),
        values("With 100 values.", Finite(all_but_one(100))("root_variance(0)/gain(1) ≈ 0.994992")),
    ),
    claim(
        "gibbs-constant",
        "after (12)",
        says(
            "For a deterministic binary rule, ε_m is asymptotically at most 0.721 d/m.",
            VALUE("1e40*table_gibbs(0.01, 1e40)/table_d(0.01) <= 1/(2*log(2))"),
        ),
        condition(
            "m ΔI_m must converge, as for (11). The constant is 1/(2 ln 2).",
            THRESHOLD("1e12*gibbs(1e12) <= 1e12*gain(1e12)/(2*log(2))", "1e12*gain(1e12)/(2*log(2)) ≈ 0.721"),
            _CIRCLE("1e12*gibbs(1e12) <= 1/(2*log(2))"),
        ),
        further(
            "0.721 is rounded down, and is not itself a bound. A table of bits with q = ½ stays above it.",
            VALUE("1/(2*log(2)) ≈ 0.721347520444"),
            VALUE(
                *(f"{m}*table_gibbs(1/2, {m})/table_d(1/2) ≈ 0.72135 ± 0.00001" for m in ("1e12", "1.3e12", "1.6e12"))
            ),
        ),
        values(
            "The height that m ε_m/d reaches at q = 0.01.",
            VALUE("1.038e40*table_gibbs(0.01, 1.038e40)/table_d(0.01) ≈ 1.2557"),
        ),
        let=BIT_TABLE,
    ),
    claim(
        "replica",
        "after (12)",
        says(
            "The replica method gives ε_m ≃ 0.62 d/m for many models.",
            THRESHOLD("1e12*gibbs(1e12) ≈ 0.62"),
            VALUE("zero_cell(100000)/2 ≈ 0.62"),
        ),
        condition(
            "It is the limit N → ∞, and not the constant at a finite d. It is computed here for the perceptron alone, "
            "assuming replica symmetry, and is 0.624658.",
            numeric("perceptron", "N=10", 24)("1e12*gibbs_replica(1e13) ≈ 0.624658192138565"),
        ),
        values(
            "The constant in two more ways; then the limit of m ε_m/d at d = 1, and by simulation at d = 2.",
            VALUE(
                "c ≈ 2.26397985357628641970",
                "sqrt(2)/c ≈ 0.62465819213856450149",
                "1/(sqrt(pi)*integrate(-H(t)*log(H(t)), (t, -oo, oo))) ≈ 0.62465819213856450149",
            ),
            _CIRCLE("1e12*gibbs(1e12) ≈ 0.666667"),
            VALUE("zero_cell(100000)/2 ≈ 0.652 ± 0.002"),
        ),
        let=("H(t) = erfc(t/sqrt(2))/2", "c = integrate(exp(-t^2)/(sqrt(2*pi)*H(t)), (t, -oo, oo))"),
    ),
    claim(
        "noise-free-label",
        "output noise",
        says(
            "Under output noise, the Gibbs algorithm predicts the correct noise-free output with a probability of at "
            "most const × d/m, which tends to 0.",
            NOISY("1 - missed(m) < 1/2"),
        ),
        correction(
            "Read `wrong`. Two draws from one posterior agree at least half of the time, at any m. It is the chance of "
            "missing the noise-free output that is bounded.",
            Checker("0 <= p <= 1")("p^2 + (1 - p)^2 >= 1/2"),
            NOISY("1 - missed(m) >= 1/2", "missed(m) <= 2*gain(m)/κ(η)"),
        ),
        let=("κ(η) = 1 - 2*sqrt(η*(1 - η))",),
    ),
    claim(
        "noise-constant",
        "output noise",
        says(
            "That bound has a constant, which grows with the rate of noise.",
            Finite(flipped(bit_table("1"), "1/2"))("missed(3) <= 1e100*gain(3)"),
        ),
        condition(
            "The rate η must be known, and below ½. Then Δ is κ = 1 − 2√(η(1 − η)) times the disagreement, so d is "
            "unchanged, and the paper's route gives the constant 2/κ.",
            NOISY("Δ(1, 2) = κ(η)*disagreement(1, 2)", "missed(m - 1) <= 2*gain(m)/κ(η)"),
            Symbolic(Example("noisy-perceptron"), ("N",))("d = N - 1"),
            _RATE("diff(2/κ(η), η) > 0"),
        ),
        further(
            "The chance of a miss is at most ΔI_{m+1}/κ, and, better still, at most ΔI_{m+1}/(2(ln 2 − h₂(η))).",
            NOISY("missed(m - 1) <= best(η)*gain(m) <= gain(m)/κ(η)"),
        ),
        values(
            "The three constants at η = 0.1 and 0.25.",
            VALUE("κ(0.1) = 0.4", "2/κ(0.1) = 5", "best(0.1) ≈ 1.358458633743"),
            VALUE("2/κ(0.25) ≈ 14.928203", "1/κ(0.25) ≈ 7.464102", "best(0.25) ≈ 3.822278"),
        ),
        let=("κ(η) = 1 - 2*sqrt(η*(1 - η))", ENTROPY, "best(η) = 1/(2*(log(2) - entropy(η)))"),
    ),
)
