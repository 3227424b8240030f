"""Claims about a model that no closed form in a few real variables can settle.

`claims` sorts them. `definitions` compares the general formulas for Δ and F with the model's. `growth` judges the
expansions of F and I_m and their constants, `distances` judges Δ, its leading terms and J, and both ask the integrals
first or as well. `told` has what the derivation says, `formulas` reads vectors, and `samples` gives points (w, w*).
"""
