"""Rows of Gauss nodes for rows of weights, and the polynomials through values at such nodes."""

import numpy as np

from numeric.arithmetic import Floats
from numeric.pairs import ONE, ZERO, Pairs


def gauss_nodes(places: Floats, masses: Floats, count: int) -> Floats:
    """For each row of masses at these places, by Lanczos's method."""
    p, before, beside = np.sqrt(masses / masses.sum(axis=1, keepdims=True)), 0 * masses, np.zeros(len(masses))
    jacobi = np.zeros((len(masses), count + 1, count + 1))
    for k in range(count):
        jacobi[:, k, k] = mean = (p * p) @ places
        following = (places - mean[:, None]) * p - beside[:, None] * before
        jacobi[:, k + 1, k] = beside = np.linalg.norm(following, axis=1)
        before, p = p, following / beside[:, None]
    return np.linalg.eigvalsh(jacobi[:, :count, :count]).astype(float)


def interpolated(nodes: Floats, values: Pairs, places: Pairs) -> Pairs:
    """The polynomial through each row of values, at the places. There is one row of nodes, or one for each."""
    x, count = Pairs.exactly(nodes), nodes.shape[1]
    below = ONE
    for k in range(count):
        below = below * (x - x[:, k, None] + Pairs.exactly(np.eye(count)[k]))
    shares, total, product = values * below.reciprocal(), ZERO, ONE
    for k in range(count):
        gap = places - x[:, k, None]
        total, product = total * gap + shares[:, k, None] * product, product * gap
    return total
