"""Numbers that carry their error, and the quadrature that produces them.

Nothing here knows of models or derivations. From the ground up:

- `arithmetic`: arrays of Arb balls, mpmath numbers or doubles behind one interface.
- `frames`: SymPy expressions evaluated on such arrays by walking their tree.
- `switches`, `cuts`: where an integrand stops being analytic.
- `panels`, `survey`, `quadrature`: many one-dimensional integrals at once.
- `definite`: the integrals and sums inside an expression.
- `offset`, `interpolation`: a costly potential of one variable, tabulated once.
- `free_energy`: -ln ∫dw exp(-m U(w)), at one true point or averaged.

These modules serve `derive` and are not a public interface.
"""
