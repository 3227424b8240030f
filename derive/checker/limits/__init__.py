"""Limits and asymptotic expansions. `scale.py` explains the method."""

from derive.checker.limits.estimates import estimate
from derive.checker.limits.expansions import judge_expansion, judge_limit
from derive.checker.limits.values import limit

__all__ = ["estimate", "judge_expansion", "judge_limit", "limit"]
