"""Running integrals and linear decays across one panel, from the polynomial through the values at its Gauss nodes."""

from functools import lru_cache

import numpy as np
from flint import arb, arb_mat

from derive.integrals.information.mesh import Pass, is_resolved
from numeric.arithmetic import Arithmetic, Floats, Mask, Numbers
from numeric.gauss import legendre


def _product(a: Numbers, b: Numbers) -> Numbers:
    if not isinstance(a.flat[0], arb):
        return np.asarray(a @ b)
    return np.array((arb_mat(a.tolist()) * arb_mat(b.tolist())).mid().tolist(), dtype=object)


@lru_cache(maxsize=64)
def _matrices(order: int, kind: type[Arithmetic], bits: int) -> tuple[Numbers, Numbers]:
    """From the terms of the rule: to the integral up to each node, and to the last value times the panel's length."""
    numbers = kind(bits)
    rule = legendre(order, numbers)
    with numbers.scope():
        x = numbers.centres(2 * rule.nodes[np.argsort(rule.places)] - 1)
        table = [0 * x + 1, x]
        for k in range(1, order):
            table.append(numbers.centres(((2 * k + 1) * x * table[k] - k * table[k - 1]) / (k + 1)))
        primitives = np.stack([x + 1, *(table[k + 1] - table[k - 1] for k in range(1, order))]) / 2
        last = sum((2 * k + 1) * table[k] for k in range(order))
        return _product(np.stack(table[:order]).T, primitives), np.asarray(last)


def order_for_polynomial(work: Pass, log_size: float) -> int:
    """A polynomial through the nodes has only half the digits of the rule. Shorter panels make up for the rest."""
    return 2 * (2 * work.order(log_size) // 3 + 2)


def is_polynomial(terms: Floats, wanted: Floats) -> Mask:
    return is_resolved(terms, np.where(wanted < 1, 0, 2 * wanted))


def running(work: Pass, terms: Numbers) -> Numbers:
    """For each row of terms, the integral from the start of the panel to each node."""
    work.spend(100, terms.size * (4 + terms.shape[1] / 5))
    return _product(terms, _matrices(terms.shape[1], type(work.numbers), work.numbers.bits)[0])


def decayed(work: Pass, start: Numbers, loss: Numbers, source: Numbers) -> Numbers:
    """y at the nodes, where y' = source − loss × y, both times the rule's weights. The loss may be of any size."""
    numbers, order = work.numbers, len(loss)
    integrals = _matrices(order, type(numbers), numbers.bits)[0].T
    matrix, right = integrals * loss, start + integrals @ source
    matrix[np.diag_indices(order)] += 1
    work.spend(200, order**3 / (6 if isinstance(matrix.flat[0], arb) else 1.5))
    if isinstance(matrix.flat[0], arb):
        found = arb_mat(matrix.tolist()).solve(arb_mat(right[:, None].tolist()), algorithm="approx")
        return np.array(found.mid().entries(), dtype=object)
    table = np.column_stack([matrix, right])
    for i in range(order):
        pivot = i + int(np.argmax(np.abs(table[i:, i])))
        table[[i, pivot]] = table[[pivot, i]]
        table[i, i:] /= table[i, i]
        others = np.arange(order) != i
        table[others, i:] -= np.outer(table[others, i], table[i, i:])
    return table[:, -1]


def primitive(work: Pass, terms: Numbers) -> Numbers:
    """The integral from the start of the panel, in falling powers of x, which runs from −1 to 1.

    They cancel by about a nat for each node.
    """
    numbers, order = work.numbers, len(terms)
    x = numbers.centres(work.rule((-1, 1), order)[0])
    shape, values = [np.append(0 * x, 0 * x[:1]) for _ in range(2)], [0 * x + 1, x]
    shape[0][0] = shape[1][1] = numbers.constant(1)[0]
    total = (shape[0] + shape[1]) * terms.sum()
    for k in range(1, order):
        shape.append(((2 * k + 1) * np.roll(shape[k], 1) - k * shape[k - 1]) / (k + 1))
        values.append(numbers.centres(((2 * k + 1) * x * values[k] - k * values[k - 1]) / (k + 1)))
        total = total + (shape[k + 1] - shape[k - 1]) * (terms * values[k]).sum()
    work.spend(100 * order, 14 * order**2)
    return numbers.centres(total[::-1] / 2)


def at_last(work: Pass, values: Numbers) -> Numbers:
    """At the end of the panel, as an array of one element."""
    terms = (
        values * work.rule((0, 1), len(values))[1] * _matrices(len(values), type(work.numbers), work.numbers.bits)[1]
    )
    return work.numbers.centres(terms.sum(keepdims=True))
