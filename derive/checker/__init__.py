"""Claims, and their proof or refutation."""
