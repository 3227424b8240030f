"""A smooth closed form in three variables, integrated cell by cell, whatever the shape of its valleys.

`combinations`  what the potential depends on, and how far from 0 those functions can be before exp(-mU) has died
`creases`       the division of the prior's range where one of them has a kink
`patches`       the prior's range as boxes on which the integrand is analytic
`pilots`        a look at one cell in doubles: its weight, and which rule may suit it
`charts`        the variables for which its level sets can be solved
`grids`         what a table of doubles says about the gaps between its points
`products`      a product of Legendre's rules, for a cell or a block that is small beside the valley's width
`shears`        which level sets to cut a cell along, where it has a kink or its valley is thin in one form only
`blocks`        the parts that such cuts leave
`fibres`        a rule along the level sets of the combinations, for a cell through which the valley runs straight
`orders`        how many nodes that rule is given
`slices`        the vertices of such level sets, and points on them
`polynomials`   Gauss nodes for a given weight, and interpolation through them
`weights`       exp(-mU), less the plateau on which a narrow valley lies at small m
`pyramids`      coordinates around a singular point of the valley
`partition`     the splitting of cells until each has a rule or is too light to matter
"""
