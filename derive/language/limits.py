"""Limits on input, far above real use, so that a slip of the finger is refused at once."""

FILE_BYTES = 10**6
NESTING = 200
LENGTH = 10**6
"""Of a `range` or a `size`, and of all the loops of one formula together."""
NUMBER_DIGITS = 10**5
EXPONENT = 10**6
DIGITS = 10**4
M_DIGITS = 10**4
"""m is at most 10 to this power."""
M_COUNT = 10**4
ORDER = 100
