"""A costly U(w, w*) of one parameter, tabulated in both arguments once for every m of an average.

`spans`    the prior's range, as distances from its cuts
`tiles`    products of two spans, and the points in them
`fits`     a Chebyshev series on a tile, and what its coefficients say about its error
`nodes`    U at the points of a tile
`table`    which tiles are made, and the points that they serve
"""
