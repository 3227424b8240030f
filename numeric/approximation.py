"""A number together with how far to trust it."""

import math
from dataclasses import dataclass
from typing import Literal

import mpmath
from mpmath import mpf

Kind = Literal["enclosure", "estimate", "sampled"]


def exponential(log_size: float) -> mpf:
    """A size from its logarithm, rounded up, and far beyond the range of doubles if need be."""
    exponent = math.floor(log_size / math.log(2)) - 20
    mantissa = math.ceil(math.exp(log_size - exponent * math.log(2)))
    return mpmath.make_mpf(mpmath.libmp.from_man_exp(mantissa, exponent))


@dataclass(frozen=True)
class Approximation:
    """The true value lies within `error` of `value`: provably (`enclosure`), or judged by convergence (`estimate`)."""

    value: mpf
    error: mpf
    kind: Kind = "estimate"

    def reaches(self, digits: int) -> bool:
        """Whether the error is at most 10^-digits × max(1, |value|), with room to round for print."""
        _, mantissa, exponent, length = self.error._mpf_
        _, _, value_exponent, value_length = self.value._mpf_
        if mantissa and exponent + length + 1 + digits * math.log2(10) < max(value_exponent + value_length - 1, 0):
            return True
        with mpmath.workprec(53):
            return bool(2 * self.error <= mpf(10) ** -digits * max(1, abs(self.value)))

    def decimals(self) -> tuple[str, str]:
        """Value and error as text. The error is rounded up, and covers the rounding of the value."""
        if self.error == 0 and mpmath.isint(self.value):
            return str(int(self.value)), "0"
        with mpmath.workprec(53):
            error = self.error or abs(self.value) * mpf(2) ** -max(53, self.value.bc)
            last = int(mpmath.floor(mpmath.log10(error))) - 1
            units = int(mpmath.ceil(error / mpf(10) ** last + 0.51))
            return self._rounded(last), mpmath.nstr(units * mpf(10) ** last, 3, min_fixed=0, max_fixed=0)

    def supported(self, most: int) -> str:
        """At most `most` significant digits, the last of them off by no more than one."""
        with mpmath.workprec(53):
            last = int(mpmath.floor(mpmath.log10(max(1, abs(self.value))))) + 1 - most
            if self.error:
                last = max(last, int(mpmath.ceil(mpmath.log10(2 * self.error))))
        return self._rounded(last) if last <= 0 else f"{self._rounded(0)} ± {mpmath.nstr(self.error + 1, 2)}"

    def _rounded(self, last: int) -> str:
        """The value, rounded to a multiple of 10^last."""
        with mpmath.workprec(max(self.value.bc, 53) + 4 * abs(last) + 20):
            units = int(mpmath.nint(self.value / mpf(10) ** last))
        # mpmath's printer, since Python's refuses integers of over 4,300 digits.
        figures = str(mpmath.libmp.numeral(abs(units), 10))
        sign = "-" if units < 0 else ""
        if last >= 0:
            return sign + figures + (f"e{last}" if last and units else "")
        figures = figures.rjust(1 - last, "0")
        return f"{sign}{figures[:last]}.{figures[last:]}"

    def __str__(self) -> str:
        return " ± ".join(self.decimals())
