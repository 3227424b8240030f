"""Which method for whole vectors fits a model's structure."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import sympy as sp

from derive.asymptotics.vectors.along import Along, is_one_gaussian_field
from derive.asymptotics.vectors.boxes import box_of, in_box
from derive.asymptotics.vectors.conditions import of_arrangement, of_one_field, of_predicted
from derive.asymptotics.vectors.finite import finitely_many
from derive.asymptotics.vectors.growth import uniform_growth
from derive.asymptotics.vectors.halfspaces import Arrangement, half_spaces
from derive.asymptotics.vectors.networks import network
from derive.asymptotics.vectors.predictors import predicted
from derive.asymptotics.vectors.products import Products
from derive.asymptotics.vectors.regression import Regression
from derive.asymptotics.vectors.simplex import categorical, simplex_of
from derive.asymptotics.vectors.sparse import is_sparse, sparse_half_space
from derive.asymptotics.vectors.standin import Derive
from derive.asymptotics.vectors.sums import long_sum_of, through_sum
from derive.asymptotics.vectors.trees import tree
from derive.distance.fields import fields_of, overlap
from derive.distance.signs import in_signs
from derive.distance.subject import Subject
from derive.errors import Undecided
from derive.model.blocks import blocks_of
from derive.results import Dimension

_MOST_KINDS_OF_BLOCK = 64

Method = Callable[[Subject, bool, Derive], Iterator[Dimension]]
"""It yields nothing if the model lacks the structure that it needs."""


def whole(subject: Subject, local: bool, derive: Derive) -> Iterator[Dimension]:
    """Ever fuller results, and none if no method fits. `derive` is called on stand-ins."""
    methods: list[Method] = [_by_blocks, _by_symmetry, _on_simplex, _through_fields, _along_truth, _as_sum, _as_box]
    best, objections = None, []
    for method in methods if subject.model.potential is None else ():
        try:
            for result in method(subject, local, derive):
                if best is None or result.status == "proved":
                    yield (best := result)
        except Undecided as why:
            objections.append(why)
        if best is not None and best.status == "proved":
            return
    if objections and best is None:
        raise objections[0]


def _by_blocks(subject: Subject, local: bool, derive: Derive) -> Iterator[Dimension]:
    blocks = blocks_of(subject.model, subject.truth, _MOST_KINDS_OF_BLOCK)
    if blocks and (blocks.own or not blocks.shared[1:] or len(blocks.kinds) == 1):
        yield Products(subject, blocks, local, derive).result()


def _by_symmetry(subject: Subject, local: bool, _: Derive) -> Iterator[Dimension]:
    if (found := subject.symmetry) and (seen := fields_of(subject.model)):
        arrangement = Arrangement(subject, seen, found.outputs, dict.fromkeys(found.units, sp.S.Zero))
        yield replace(tree(subject, found, local), hypotheses=of_arrangement(arrangement, True))


def _on_simplex(subject: Subject, _local: bool, _: Derive) -> Iterator[Dimension]:
    if entry := simplex_of(subject.model):
        yield categorical(subject, entry)


def _through_fields(subject: Subject, local: bool, derive: Derive) -> Iterator[Dimension]:
    if (seen := fields_of(subject.model)) is None:
        return
    signs = in_signs(seen.outputs, seen.fields)
    if finite := finitely_many(subject, seen, signs):
        yield finite
    elif any(overlap([field.x], seen.loose) for field in seen.fields.values()) and long_sum_of(subject.model):
        return
    elif signs is not None and signs[1]:
        arrangement = Arrangement(subject, seen, *signs)
        result = (
            sparse_half_space(arrangement, local) if is_sparse(arrangement) else half_spaces(arrangement, local, derive)
        )
        yield replace(result, hypotheses=of_arrangement(arrangement, False))
    else:
        model = predicted(subject, seen)
        start = Dimension("undecided", hypotheses=of_predicted(model, seen))
        if (growth := uniform_growth(model.without_shift() or model)) is not None:
            yield from Regression(growth, local, derive).results(start)
        else:
            yield network(model, start, local)


def _along_truth(subject: Subject, local: bool, derive: Derive) -> Iterator[Dimension]:
    """This asks nothing of the law but gives no constant, so it comes after the methods that do."""
    if (seen := fields_of(subject.model)) and is_one_gaussian_field(seen):
        yield replace(Along(subject, seen, local, derive).result(), hypotheses=of_one_field(subject, seen))


def _as_sum(subject: Subject, local: bool, derive: Derive) -> Iterator[Dimension]:
    if found := long_sum_of(subject.model):
        yield through_sum(subject, found, local, derive)


def _as_box(subject: Subject, local: bool, derive: Derive) -> Iterator[Dimension]:
    if found := box_of(subject.model):
        yield in_box(subject, found, local, derive)
