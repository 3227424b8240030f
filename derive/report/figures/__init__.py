"""Figures for one column of a paper. `plots` says what each shows, and `drawing` draws it with Matplotlib."""
