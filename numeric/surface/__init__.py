"""A costly U(w, w*) of one parameter, tabulated in both arguments once for every m of an average.

`spans`     the parameter's range, as distances from its cuts
`tiles`     products of two spans, and the points in them
`outline`   the cuts, kinks and valleys that the formula shows
`pairings`  an integrand at many pairs (w*, w) and the same nodes
`rules`     those nodes for an integral, and `lattices` for a sum
`together`  U from them
`nodes`     U on the grid of a tile, and at the points that check it
`fits`      a Chebyshev series on a tile, and what its coefficients say about its error
`tiling`    which tiles are fitted and which are split
`table`     the points that they serve
"""
