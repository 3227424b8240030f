"""Free energies with proved error bounds, in ball arithmetic.

- `intervals`: real intervals whose ends may be infinite, for wide cells and tails.
- `branches`: an expression with every kink as one kind of node, and its analytic pieces.
- `formula`: such an expression on intervals, on balls and on complex boxes, with Taylor forms against cancellation.
- `sides`: a range as copies of (0, 1], each with its one awkward point at 0.
- `gauss`: Gauss–Legendre quadrature with its error bound.
- `pieces`, `partition`: the integrand on one cell, and the choice of cells.
- `families`: one rule for an inner integral at every t of a cell.
- `averages`, `nested`: with that, the average over w*, and a potential that is itself an integral.
- `levels`: where a potential crosses a level.
- `energy`: from a `Problem` to an enclosure.

Heuristics choose only where to cut and how hard to work. A comparison of balls is false when it is unknown, so every
test here is written so that false is the safe answer. All of it runs inside `flint.ctx.workprec`.
"""
