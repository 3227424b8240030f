"""Models: from a file, to laws, to the scalar form that distances are computed from."""
