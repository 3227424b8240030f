"""The growth of F where the zeros of a potential cross, by importance sampling in the logarithms of polynomials.

- `polynomials`: their values at many points, in long numbers.
- `region`: where the variables range, and the scales that the polynomials have there.
- `integrand`: the prior and the potential, in logarithms.
- `charts`: coordinates that follow the valleys through a point.
- `proposals`: a law for the coordinates of one chart.
- `rounds`: one estimate of the integral, from the laws of all charts.
- `ladder`: F at five values of m up to 1e1000.
- `asymptote`: d and the ln ln m coefficient from those.
"""
