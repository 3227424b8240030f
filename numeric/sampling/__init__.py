"""Free energies by Monte Carlo, for integrals in too many dimensions for quadrature.

- `doubles`, `inversion`: formulas and quantile functions in hardware floats.
- `target`: what a sampler needs to know of a problem.
- `moves`, `tempering`: sequential Monte Carlo, which carries particles from the prior to any m.
- `mixtures`: importance sampling on scrambled Sobol points, from laws fitted to those particles.
- `basin`: the neighbourhood of the origin, where those particles may have missed it.
- `estimates`: F(m) and its slope from all three, with their errors.
- `crossings`: the growth of F where the zeros of polynomials cross.
- `slopes`: the limit of the slope where other zeros do.
- `angles`: many exchangeable angles, under a potential that is linear in each.
"""
