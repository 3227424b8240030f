"""A closed form in three variables, integrated line by line. Doubles choose the panels, and pairs sum the heavy ones.

A valley is a peak at a cut of each line, however it bends or branches. So the cost grows only as a power of the
logarithm of its thinness, but doubles must be able to resolve it.

`heights`   exp(-mU) without its plateau, and guides to the layers of it that are too faint for doubles
`overflow`  what doubles cannot compute
`panels`    stretches of lines
`ranges`    the first panels of a variable's lines, and the prior on them
`looks`     the integrand on some panels, in doubles
`meshes`    how panels are trimmed, split and joined
`plans`     rounds of that, until each panel is summed or has an order
`sums`      the heavy panels, in pairs
`nest`      the order of the variables, and the runs that must agree
"""
