"""The growth of F at one w* where the zeros of Δ cross, from a potential K that is built from polynomials.

- `residuals`: K, which is at most a constant times Δ.
- `potentials`: K for a potential that is given outright.
- `priors`: what matters of the prior.
- `comparison`: the check that Δ, or the relative entropy, is at most a constant times K where the posterior lies.
- `growth`: the problem for `numeric.sampling.crossings`, and what it measures.
"""
