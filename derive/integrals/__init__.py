"""The numeric half: a model's bounds as integrals. It is told Δ, D_Q and the prior, and never d, γ or the constant."""
