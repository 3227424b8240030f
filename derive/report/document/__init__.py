"""Results as LaTeX that goes into a paper, and that `derive check` reads back.

`paper` holds what is known of a model, and `sections` writes it, with `laws`, `derivation` and `tables`. `notation`
names the symbols, `breaking` fits formulas to the line, and `text` keeps words as words. `reviews` writes the verdicts
of `check` and `paper`. `files` wraps any of these as a fragment and as a whole document.
"""
