"""The same results for a terminal, for scripts and for notebooks."""
