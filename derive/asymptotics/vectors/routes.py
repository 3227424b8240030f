"""Which method for whole vectors fits a model's structure."""

from collections.abc import Iterator
from dataclasses import replace

import sympy as sp

from derive.asymptotics.vectors.along import Along, is_one_gaussian_field
from derive.asymptotics.vectors.conditions import of_arrangement, of_one_field, of_predicted
from derive.asymptotics.vectors.finite import finitely_many
from derive.asymptotics.vectors.halfspaces import Arrangement, half_spaces
from derive.asymptotics.vectors.networks import network
from derive.asymptotics.vectors.predictors import predicted
from derive.asymptotics.vectors.products import Products
from derive.asymptotics.vectors.regression import Regression, uniform_growth
from derive.asymptotics.vectors.simplex import categorical, simplex_of
from derive.asymptotics.vectors.standin import Derive
from derive.asymptotics.vectors.trees import tree
from derive.distance.fields import Fields, fields_of
from derive.distance.signs import in_signs
from derive.distance.subject import Subject
from derive.errors import Undecided
from derive.model.blocks import blocks_of
from derive.results import Dimension

_MOST_KINDS_OF_BLOCK = 64


def whole(subject: Subject, local: bool, derive: Derive) -> Iterator[Dimension]:
    """Ever fuller results, and none if no method fits. `derive` is called on stand-ins."""
    model = subject.model
    if model.potential is not None:
        return
    if (blocks := blocks_of(model, subject.truth, _MOST_KINDS_OF_BLOCK)) and (
        blocks.own or not blocks.shared[1:] or len(blocks.kinds) == 1
    ):
        yield Products(subject, blocks, local, derive).result()
    elif subject.symmetry:
        seen = fields_of(model)
        assert seen is not None
        found = of_arrangement(
            Arrangement(subject, seen, subject.symmetry.outputs, dict.fromkeys(subject.symmetry.units, sp.S.Zero)), True
        )
        yield replace(tree(subject, subject.symmetry, local), hypotheses=found)
    elif entry := simplex_of(model):
        yield categorical(subject, entry)
    elif seen := fields_of(model):
        yield from _with_reduction(subject, seen, local, derive)


def _with_reduction(subject: Subject, seen: Fields, local: bool, derive: Derive) -> Iterator[Dimension]:
    """One Gaussian field has a method that asks nothing of the law, but gives no constant. So it comes last."""
    reducible, result = is_one_gaussian_field(seen), Dimension("undecided")
    try:
        for result in _through_fields(subject, seen, local, derive):
            yield result
    except Undecided:
        if not reducible or result.status == "proved":
            raise
    if reducible and result.status != "proved":
        start = Dimension("undecided", hypotheses=result.hypotheses or of_one_field(subject, seen))
        yield Along(subject, seen, local, derive).result(start)


def _through_fields(subject: Subject, seen: Fields, local: bool, derive: Derive) -> Iterator[Dimension]:
    signs = in_signs(seen.outputs, seen.fields)
    if finite := finitely_many(subject, seen, signs is not None):
        yield finite
    elif signs is not None and signs[1]:
        arrangement = Arrangement(subject, seen, *signs)
        result = half_spaces(arrangement, Dimension("undecided"), local, derive)
        yield replace(result, hypotheses=of_arrangement(arrangement, False))
    else:
        model = predicted(subject, seen)
        start = Dimension("undecided", hypotheses=of_predicted(model, seen))
        model = model.without_shift() or model
        if (growth := uniform_growth(model)) is not None:
            yield from Regression(model, growth, local, derive).results(start)
        else:
            yield network(predicted(subject, seen) if model.idle else model, start, local)
