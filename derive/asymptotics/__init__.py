"""The symbolic half: how Δ grows near its zeros, and from that γ, d and the constant in F(m) = d ln m + c + o(1).

Near a zero, in suitable coordinates, Δ ≈ Σ C_j |t_j|^γ_j. Laplace's method then gives

    ∫dw exp(-mΔ) ≈ (prior density) × Π 2 Γ(1 + 1/γ_j) (m C_j)^(-1/γ_j),    so that d = Σ 1/γ_j.

- `regions` cuts the prior into cells on which the model is analytic in w, and `atlas` holds them.
- `breaks`, `cusps`, `faces` and `tails` find what is not smooth. Each pins coordinates, with γ ≤ 2.
- `smooth` gives the remaining coordinates γ = 2, as many as the scores have rank.
- `expansion` puts these together at one zero. `zeros` finds the other zeros, and `fibres` follows manifolds of them.
- `averaged` takes the mean over w*. `pointwise` stays at one, where `shares` adds the `corners` of the prior.
- `vectors` has the methods that keep long vectors whole, and `singular` resolves the zeros that are not of this form.
- `series` gives the later terms of Δ, and `hypotheses` checks the paper's conditions.
"""
