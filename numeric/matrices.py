"""Products of matrices of `Pairs` by BLAS. Each matrix is cut into slices whose leading products are exact."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from numeric.arithmetic import Floats
from numeric.pairs import Pairs, added

_BITS = 22
"""Of a slice. Sums of 256 products of two slices fit in a double."""


@dataclass(frozen=True)
class Sliced:
    """The sum of three matrices. A product is good to some 27 digits of the largest entries, and carries no radius."""

    first: Floats
    second: Floats
    rest: Floats

    @classmethod
    def of(cls, matrix: Pairs) -> "Sliced":
        shift = math.ldexp(1.5, math.frexp(np.abs(matrix.high).max())[1] + 52 - _BITS)
        first = (matrix.high + shift) - shift
        second = ((left := matrix.high - first) + shift / 2**_BITS) - shift / 2**_BITS
        return cls(first, second, (left - second) + matrix.low)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.first.shape

    @property
    def T(self) -> "Sliced":
        return Sliced(self.first.T, self.second.T, self.rest.T)

    def __getitem__(self, index: Any) -> "Sliced":
        return Sliced(self.first[index], self.second[index], self.rest[index])

    def __matmul__(self, other: "Sliced") -> Pairs:
        small = self.first @ other.rest + self.rest @ other.first
        small += (self.second + self.rest) @ (other.second + other.rest)
        middle = self.first @ other.second + self.second @ other.first
        return Pairs(*added((self.first @ other.first, small), (middle, np.zeros(1))), np.zeros(middle.shape))
