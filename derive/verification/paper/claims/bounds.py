"""Equations (1) to (9): the information, and its bounds at a finite m."""

from derive.verification.paper.claims.shared import (
    ALGEBRA,
    ANY,
    COINS,
    DETERMINISTIC,
    GAUSSIAN,
    NOISY,
    THRESHOLD,
    TWO_COINS,
    VALUE,
    G,
    numeric,
    one_parameter,
)
from derive.verification.paper.draws import coins, rare_dissent, revealing
from derive.verification.paper.methods import Checker, Example, Finite, Numeric, Random, Symbolic
from derive.verification.paper.records import claim, condition, correction, further, says, values

_RULED_OUT = Random(("deterministic", "partly zero"), "least_ratio = 0")

CLAIMS = (
    claim(
        "information",
        "(1) to (3)",
        says(
            "The posterior predictive (2) minimises the prior average of the entropic error (1), and these errors add "
            "up to the mutual information (3).",
            ANY("gain(m) <= rival(m)", "summation(gain(t), (t, 1, m)) = I(m)"),
        ),
        further("ΔI_m never increases with m.", ANY("gain(m + 1) <= gain(m)")),
        values(
            "Two coins, by enumeration and by the numeric half.",
            COINS("I(3) ≈ 0.312766616571", "gain(4) ≈ 0.064402535561", "Δ(1, 2) ≈ 0.135936312766"),
            TWO_COINS("I(3) ≈ 0.312766616571", "gain(4) ≈ 0.064402535561"),
        ),
    ),
    claim(
        "boltzmann",
        "after (3)",
        says("If P ∝ exp(−βE), then I_m = ⟨−ln ∫dw exp(−βE(w)) − βE(w*)⟩.", COINS("by_odds(3) = I(3)")),
        condition(
            "The factor hidden in ∝ must not depend on w. Label noise qualifies, with E the number of errors and "
            "β = ln((1 − η)/η). A coin with βE = −(number of ones) logit(w) does not.",
            NOISY("by_errors(m) = I(m)"),
            ANY("summation(prior(w)*(free_quenched(m, w) - energy(m, w)), (w, 1, rules)) = I(m)"),
        ),
        values("The coins' Boltzmann form is even negative.", COINS("by_odds(3) ≈ -0.196175")),
    ),
    claim(
        "free-energy",
        "(4)",
        says(
            "At any w*, the quenched free energy lies between the annealed and the high-temperature one.",
            ANY("free_annealed(m, 1) <= free_quenched(m, 1) <= free_high_temperature(m, 1)"),
        ),
        further(
            "These bound I_m only once β⟨E(w*)⟩ is subtracted. With noise the lower one can then be negative, and for "
            "a deterministic rule the upper one is infinite.",
            ANY("from_below(m) <= I(m) <= from_above(m)"),
            Finite(coins("0.2", "0.3"))("from_below(3) < 0"),
            THRESHOLD("free_high_temperature(10) = oo"),
        ),
        values(
            "Two coins, with w* = 0.2 and βE = −ln likelihood.",
            COINS("free_annealed(3, 1) ≈ 1.689282306", "free_quenched(3, 1) ≈ 1.818819764"),
            COINS("free_high_temperature(3, 1) ≈ 2.010845135"),
        ),
        let=(
            "from_below(m) = summation(prior(w)*(free_annealed(m, w) - energy(m, w)), (w, 1, rules))",
            "from_above(m) = summation(prior(w)*(free_high_temperature(m, w) - energy(m, w)), (w, 1, rules))",
        ),
    ),
    claim(
        "variational",
        "(5), (6)",
        says("For any normalised Q, I_m ≤ −∫dw* ln ∫dw exp(−m D_Q).", ANY("I(m) <= with_q(m) <= upper_q(m)")),
        further(
            "The bound may be +∞. The inputs must be identically distributed, and not only independent: if the second "
            "tells the rules apart and D_Q is taken over the law of the first, which does not, the bound fails.",
            numeric("threshold", q="y=sign(x - w)")("upper_q(10) = oo"),
            Finite(rare_dissent("two rules that differ only at the second input", "1/2", "0"))(
                "information_at(1, 2) > upper_q(2)"
            ),
        ),
        values("Two coins, with Q = P.", COINS("upper_q(3) ≈ 0.521136419207"), TWO_COINS("upper(3) ≈ 0.521136419207")),
    ),
    claim(
        "unbounded-ratio",
        "after (6)",
        says(
            "With Q = P, D_Q diverges when the ratio P_w/P_w* is not bounded.",
            numeric("gaussian-mean", q="y=Normal(w, 1)")("upper_q(10) = oo"),
        ),
        correction(
            "It may diverge, and does if P_w vanishes where P_w* does not. Gaussians have an unbounded ratio and a "
            "finite D_Q.",
            Random(given="ratio(1, 2) = 0")("divergence(1, 2) = oo"),
            Checker("u > 0")(
                "limit(normal(y - u)/normal(y), y, oo) = oo",
                "integrate(normal(y)*((y - u)^2 - y^2)/2, (y, -oo, oo)) = u^2/2",
            ),
        ),
        values(
            "For the Gaussian mean, (6) is I_m + (N/2) ms/(1 + ms), where s is the prior's variance.",
            GAUSSIAN("upper(10) = I(10) + (10/11)/2", "upper(10) ≈ 1.653493090945"),
            Numeric(one_parameter("Normal(0, 2)", "Normal(w, 1)"))("upper(10) = I(10) + (40/41)/2"),
        ),
        let=("normal(y) = exp(-y^2/2)/sqrt(2*pi)",),
    ),
    claim(
        "g-function",
        "before (7)",
        says(
            "G(z) decreases, and is proportional to −ln z for small z.",
            Checker("z > 0")("diff(G(z), z) < 0", "G(z) ~ -2*log(z) as z -> 0+"),
        ),
        further(
            "G(1) = 4 is a removable 0/0, G(∞) = 2, and G(z) = −2 ln z − 2 + o(1) at 0.",
            ALGEBRA(
                "limit(G(z), z, 1) = 4",
                "G(1 + u) = 4 - 2*u/3 + 5*u^2/12 + O(u^3) as u -> 0",
                "limit(G(z), z, oo) = 2",
                "G(z) = -2*log(z) - 2 + o(1) as z -> 0+",
            ),
        ),
        values(
            "G at four points.",
            VALUE("G(1e-6) ≈ 25.6823621579", "G(0.01) ≈ 8.92634613824"),
            VALUE("G(1/4) ≈ 5.09035488896", "G(4) ≈ 3.22741127776"),
        ),
        let=(G,),
        exhaustive=True,
    ),
    claim(
        "kl-hellinger",
        "before (7)",
        says(
            "KL(P*‖Q) ≤ G(z) × ½ Σ (√P* − √Q)², where z is the least Q/P*.",
            Random(given="0 < ratio(1, 2) < 1")("divergence(1, 2) <= G(ratio(1, 2))*Δ(1, 2)"),
            Checker("p > 0, q > 0")("p*log(p/q) - p + q = G(q/p)*(sqrt(p) - sqrt(q))^2/2"),
        ),
        let=(G,),
    ),
    claim(
        "smoothing",
        "before (7)",
        says("For Q = (1 − δ)P + δ/K, D_Q ≤ G(δ/K)(Δ + 3√δ).", ANY("smoothed(1, 2) <= G(δ/K)*(Δ(1, 2) + 3*sqrt(δ))")),
        further(
            "It is loose: 3√δ can be replaced by (1 − √(1 − δ))(1 − Δ), which is at most δ. So δ = m⁻² would do in "
            "place of m⁻⁴, and halves c(m).",
            ANY(
                "smoothed(1, 2) <= G(δ/K)*(Δ(1, 2) + (1 - sqrt(1 - δ))*(1 - Δ(1, 2)))",
                "I(m) <= F(m*G(1/(K*m^2))) + G(1/(K*m^2))/m",
            ),
            Checker("0 < δ <= 1")("1 - sqrt(1 - δ) <= δ"),
            Checker("K >= 2")("limit(G(1/(K*m^2))/G(1/(K*m^4)), m, oo) = 1/2"),
        ),
        let=(G,),
    ),
    claim(
        "upper-bound",
        "(7)",
        says(
            "I_m ≤ −∫dw* ln ∫dw exp(−m c(m) Δ + o(1)), with c(m) = O(ln m).",
            Checker("t > 0")("limit(log(K) - revealed_F(K, t), K, oo) <= 1"),
        ),
        condition(
            "There must be K < ∞ outputs, as the paper says. If y = w is uniform on K values, then I_m = ln K, and no "
            "c will do for every K.",
            ANY("I(m) <= F(m*c(m, K)) + 3*c(m, K)/m"),
            Finite(revealing(12))("I(2) = log(K)", "F(5) = revealed_F(K, 5)"),
        ),
        further(
            "The o(1) in the exponent is −3c/m, with c = G(1/(K m⁴)) = 8 ln m + 2 ln K − 2 + o(1). At a finite m it "
            "cannot be dropped.",
            Finite(rare_dissent("a rule of prior mass 1e-12 that differs with chance 1e-6", "1e-12", "1e-6"))(
                "I(2) > F(2*c(2, K))"
            ),
            Checker("K >= 2")("c(m, K) = 8*log(m) + 2*log(K) - 2 + o(1) as m -> oo", "limit(3*c(m, K)/m, m, oo) = 0"),
        ),
        values(
            "For K = 2, the o(1) is still over a nat at m = 100.",
            VALUE("c(10, 2) ≈ 18.061601645", "c(100, 2) ≈ 36.2327797667", "c(1000, 2) ≈ 54.6484138775"),
            THRESHOLD("hellinger_remainder(10) ≈ 5.418480494", "hellinger_remainder(100) ≈ 1.086983393"),
            THRESHOLD("hellinger_remainder(1000) ≈ 0.1639452416"),
        ),
        let=(G, "c(m, K) = G(1/(K*m^4))", "revealed_F(K, t) = -log(1/K + (1 - 1/K)*exp(-t))"),
    ),
    claim(
        "bounded-ratio",
        "after (7)",
        says(
            "If P_w/P_w* is bounded, (7) holds with a constant c and no o(1).",
            Random(given="0 < least_ratio < 1")("I(m) <= F(m*G(least_ratio))"),
        ),
        further(
            "The constant is G(b), where P_w/P_w* ≥ b > 0 for all w, w*, x and y. Gaussian, Poisson and Beta-Bernoulli "
            "models have no such b.",
            *(Symbolic(Example(name))("bounded_ratio = 0") for name in ("gaussian-mean", "poisson", "bernoulli-beta")),
        ),
        values(
            "Two coins.",
            COINS("least_ratio = 2/7", "G(least_ratio) ≈ 4.970498444539", "F(3*G(least_ratio)) ≈ 0.569401233576"),
            TWO_COINS("upper_ratio(3) ≈ 0.569401233576"),
        ),
        let=(G,),
    ),
    claim(
        "tempering",
        "(8)",
        says("J_m(λ) is greatest at λ = 1, where it is the mutual information.", ANY("J(m, λ) <= J(m, 1) = I(m)")),
        further(
            "For λ > 0 the shortfall is the mean relative entropy from the posterior to the tempered one. For "
            "deterministic rules that is 0, so the maximum is not strict.",
            ANY("J(m, 1) - J(m, λ) = tempering_loss(m, λ)"),
            DETERMINISTIC("J(m, λ) = I(m)"),
        ),
        values(
            "Two coins.",
            COINS("J(3, 1/2) ≈ 0.259922952439", "J(3, 2) ≈ 0.227857925930"),
            TWO_COINS("J(3, 1/2) ≈ 0.259922952439"),
        ),
    ),
    claim(
        "negative-tempering",
        "(8), λ ≤ 0",
        says("(8) gives λ no range, so J_m(λ) is a number, at most I_m, for λ ≤ 0 too.", ANY("-oo < J(m, -λ) <= I(m)")),
        condition(
            "It is finite for λ < 0 only if no data can rule a rule out. Then J_m(0) = 0 and J_m(λ) < 0 for λ < 0.",
            Random(given="0 < least_ratio < 1")("-oo < J(m, -λ) < J(m, 0) = 0"),
        ),
        further(
            "Otherwise J_m is −∞ for λ < 0, and jumps at 0 if 0⁰ = 1. The maximum is at λ = 1 either way.",
            _RULED_OUT("J(m, -λ) = -oo", "J(m, 0) = 0 < 1e-20 < J(m, 1e-40)"),
        ),
        values("Two coins.", COINS("J(3, -1) ≈ -1.362427549560")),
    ),
    claim(
        "lower-bound",
        "(9)",
        says(
            "I_m ≥ J_m(½) ≥ −∫dw* ln ∫dw (1 − Δ)^m ≥ −∫dw* ln ∫dw exp(−mΔ). For a deterministic rule, Δ is the 0-1 "
            "error and the third form is the annealed value.",
            ANY("I(m) >= J(m, 1/2) >= annealed(m) >= F(m)"),
            Checker("0 <= t < 1")("log(1 - t) <= -t"),
            DETERMINISTIC(
                "Δ(1, 2) = disagreement(1, 2)",
                "annealed(m) = summation(prior(w)*free_annealed(m, w), (w, 1, rules))",
            ),
        ),
        further(
            "It needs no finite K. For a deterministic rule the first link is an equality.",
            GAUSSIAN("I(10) > J(10, 1/2) > annealed(10) > F(10)"),
            DETERMINISTIC("I(m) = J(m, 1/2)"),
        ),
        values(
            "Two coins.",
            COINS("annealed(3) ≈ 0.195336779760", "F(3) ≈ 0.183258429748"),
            TWO_COINS("annealed(3) ≈ 0.195336779760", "F(3) ≈ 0.183258429748"),
        ),
    ),
)
