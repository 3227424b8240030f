"""Δ, D_Q and the Fisher information of a model: in closed form where one is found, and as integrals otherwise.

This is all that the symbolic half and the numeric half have in common.
"""
