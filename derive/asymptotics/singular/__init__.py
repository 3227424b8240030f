"""Singular models: d is the real log canonical threshold λ, and `loglog` is 1 minus its multiplicity.

Watanabe's theory gives F = λ ln m - (multiplicity - 1) ln ln m + O(1). Both depend on Δ only up to constant factors.

- `ideals` finds K, a sum of products of powers of polynomials, within constant factors of Δ. It uses `sizes`,
  `kernels` and `mixtures`. `priors` gives the weight and the walls, and `translation` makes a first chart of it all.
- `search` resolves K by the moves in `charts`, as `strategy` chooses them. `simplification`, `separation`,
  `symmetry` and `newton` are its short cuts, and `polyhedra` has the order of a sum of monomials.
- `polynomials`, `fields` and `reals` are the exact arithmetic. No step rests on floating point.
- `generic` averages a polynomial regression over w*, where nothing is singular.
- `route` puts these together, `narration` writes the proof, and `constants` finds the constant where it can.
"""
