"""The two halves against each other."""
