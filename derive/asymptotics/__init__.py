"""The symbolic half: how Δ grows near its zeros, and from that γ, d and the constant in F(m) = d ln m + c + o(1).

Near a zero, in suitable coordinates, Δ ≈ Σ C_j |t_j|^γ_j. Laplace's method then gives

    ∫dw exp(-mΔ) ≈ (prior density) × Π 2 Γ(1 + 1/γ_j) (m C_j)^(-1/γ_j),    so that d = Σ 1/γ_j.

- `regions` cuts the prior into cells on which the model is analytic in w.
- `breaks` finds the jumps, poles and cusps that move with w. Each pins a coordinate, with γ < 2.
- `smooth` gives the remaining coordinates γ = 2, as many as the scores have rank.
- `expansion` puts these together at one zero, `zeros` finds the other zeros, and `dimension` sums them.
- `perceptron`, `one_parameter` and `potentials` cover behaviour that needs another argument.
"""
