"""Signs, integrals and leading terms. SymPy proposes, and numbers check before anything is used."""
