"""Free energies by Monte Carlo, for integrals in too many dimensions for quadrature."""
