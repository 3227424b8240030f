"""Claims about a model that no closed form in a few real variables can settle.

`claims` sorts them. `definitions` compares the general formulas for Δ and F with the model's. `growth` judges the
expansions of F and I_m and their constants, and `pointwise` judges Δ, its leading terms, J and c(w*). Both compare with
what the derivation says, in `told`, and with numbers that do not rest on it, from `remainders` and `distances`.
`formulas` reads vectors, and `samples` gives points (w, w*).
"""
