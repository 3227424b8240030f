"""Sweeps: plans, the store of results, the executors, and what is exported."""
