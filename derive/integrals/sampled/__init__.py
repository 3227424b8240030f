"""The bounds by sampling: a model's prior and potential as a target for `numeric.sampling`.

- `chart`: coordinates in which a prior is easy to walk in.
- `nodes`: a potential in doubles, with fixed random nodes for the integrals that have no closed form.
- `posterior`: the two together, for many w* at once.
- `far`: from an m that doubles resolve to any larger one.
- `free_energies`: F(m) from those, with samplers of the size that it needs.
- `general`, `trees`: that for any model, and for a tree of any size.
- `bounds`, `growth`: the paper's quantities from those, and their d.
- `crossings`: d and the ln ln m coefficient at a singular w*.
"""
