"""Numbers that carry their error, and the quadrature that produces them.

Nothing here knows of models or derivations. From the ground up:

- `arithmetic`: arrays of Arb balls, mpmath numbers or doubles behind one interface.
- `frames`: SymPy expressions evaluated on such arrays by walking their tree.
- `pairs`, `elementary`, `paired`: the same for up to 28 digits, in pairs of doubles that carry their rounding.
- `switches`, `companions`, `cuts`: where an integrand stops being analytic.
- `panels`, `survey`, `stretches`: where the mass of many one-dimensional integrals lies.
- `gauss`, `pieces`, `trapezoid`, `quadrature`: the rules that sum them.
- `sheets`, `layers`, `fades`, `reaches`, `dense`, `definite`: the integrals and sums inside an expression.
- `humps`, `logscale`, `overlap`: those that compare two laws, with no part of either missed.
- `offset`, `ratios`, `interpolation`, `series`: a costly potential, tabulated once or expanded at each w*.
- `spectra`, `matrices`, `surface`: or tabulated in both w and w*.
- `problem`: a potential U, a prior, and the cuts on each axis.
- `free_energy`: -ln ∫dw exp(-m U(w)), at one true point or averaged, by nesting those. It assumes the least.
- `narrowness`, `tails`, `plateau`, `ordering`: how deep and how far it looks, what it takes off, and what it nests.
- `landscape`, `knees`, `program`, `monomials`, `laplace`: the same in one dimension, from a map made once for every m.
- `rulers`, `zeros`, `terrain`, `mapping`, `products`, `sides`, `cubature`: and in several, by product rules.
- `cells`, `lines`, `merging`, `levels`, `ridges`: and along a ridge, in pieces or in coordinates that it leaves fixed.
- `substitution`, `gaussians`, `scatter`, `windows`, `mixtures`: the changes of variable, range and prior behind those.
- `exchangeable`: and in several that can change places, by one rule for all of them.
- `attempts`, `precision`: which of these to try, and with how many digits.

These modules serve `derive` and are not a public interface.
"""
