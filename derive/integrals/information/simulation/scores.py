"""For each trial, two numbers whose means lie on either side of a quantity.

The drawn rules alone make a learner that is no better than Bayes, so it overestimates I_m, the gain and the Gibbs
error. With w* hidden among them they make a learner with a hint, which underestimates all three. A proposal that
misses a mode gives w* a large weight, and so widens the bracket. The high end is ∞ where no drawn rule fits.
"""

import math
from collections.abc import Callable

import numpy as np

from derive.integrals.information.simulation.posterior import Learner, Weighted, normalised
from derive.integrals.information.simulation.proposal import log_sum
from numeric.arithmetic import Floats

_LEAST_TESTS = 24


def tempered(learner: Learner, rules: Weighted) -> Floats:
    """The mean over the posterior stands for ln P(examples | w*). It has the same expectation, and less variance."""
    power, logs, count = learner.power, rules.logs(), rules.z.shape[1]
    fit = power * np.where(rules.weights > 0, rules.weights * rules.log_likelihoods, 0).sum(axis=1)
    hinted, blind = log_sum(logs, 1) - math.log(count), log_sum(logs[:, 1:], 1) - math.log(count - 1)
    if power == 1:
        return np.array([fit - hinted, fit - blind])
    # w* is no draw from the tempered posterior, so the low end only allows for the usual bias and for a missed mode.
    logs = rules.logs(power)
    high = fit - log_sum(logs[:, 1:], 1) + math.log(count - 1)
    low = fit - log_sum(logs, 1) + math.log(count) - (power > 1) * (normalised(logs) ** 2).sum(axis=1)
    return np.array([np.where(np.isfinite(high), np.minimum(low, high - hinted + blind), low), high])


def tested(score: Callable[[Floats, Floats], Floats], m: int, learner: Learner, rules: Weighted) -> Floats:
    """The mean score on fresh examples. They must be many, as only one in m/d tells deterministic rules apart."""
    count = max(m, _LEAST_TESTS)
    examples, total = learner.examples(rules.z[:, :1], count), np.zeros((2, len(rules.z)))
    for trials, terms in learner.teacher.terms(rules.z, examples):
        ratios = np.exp(np.minimum(terms - terms[:, :1], 600))
        if examples.counts:
            masses = examples.counts.masses[trials]
            ratios /= np.maximum(ratios @ masses[..., None], 1e-300)
            total[:, trials] += (score(rules.weights[trials, None], ratios) * masses).sum(axis=2)
        else:
            total[:, trials] += score(rules.weights[trials, None], ratios).sum(axis=2) / count
    learner.spent += rules.weights.size * examples.count * (learner.teacher.term_cost + 2e-8)
    low, gap = total
    return np.array([low, np.where((rules.log_likelihoods[:, 1:] > -np.inf).any(axis=1), low + gap, np.inf)])


def _blind(weights: Floats) -> Floats:
    """The weights without w*."""
    return np.asarray(weights[..., 1:] / np.maximum(weights[..., 1:].sum(axis=2, keepdims=True), 1e-300))


def gains(weights: Floats, ratios: Floats) -> Floats:
    """The mean relative entropy of the rules from their mixture, and how much more the blind mixture loses.

    Where no drawn rule allows the output, the loss is cut at a chance far below that of one draw.
    """
    mean = weights @ ratios
    shares = ratios / mean
    low = weights @ (shares * np.log(shares + 1e-300) - shares + 1)
    blind = _blind(weights) @ ratios[:, 1:]
    least = np.minimum(weights[..., :1], 1e-2) * 1e-2
    return np.array([low[:, 0], np.log(mean / np.maximum(blind, least * np.minimum(mean, 1) + 1e-300))[:, 0]])


def errors(weights: Floats, ratios: Floats) -> Floats:
    """The variance of √P over the rules. Without the hint it grows by the factor 1/(1 − weight of w*)²."""
    roots, hint = np.sqrt(ratios), weights[..., :1]
    low = 1 - (weights @ roots) ** 2 / (weights @ ratios)
    distance = _blind(weights) @ ((1 - roots[:, 1:]) ** 2 / (1 + ratios[:, 1:]))
    return np.array([low[:, 0], (2 * hint * (2 - hint) * distance + (hint == 1))[:, 0]])
