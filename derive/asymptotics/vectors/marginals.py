"""The prior's density at w*, with a parameter that only the prior uses integrated out."""

from collections import Counter

import mpmath
import sympy as sp

from derive.algebra.domain import Domain
from derive.algebra.forms import logarithm
from derive.asymptotics.vectors.means import COMPONENT, density, is_continuous, log_density_at, row_log_density, support
from derive.asymptotics.vectors.standin import scalar_priors, scalar_truth
from derive.distance.subject import Subject
from derive.errors import Undecided
from derive.model.laws import Law
from derive.model.rows import Row, entry_of, names_in
from derive.model.scalars import Variable
from numeric.effort import Budget
from numeric.evaluate import values_at
from numeric.inert import Integral

_OWN_PARAMETERS = "the prior has parameters of its own, which could not be integrated out"


def log_prior(subject: Subject, weights: list[Row], scalars: list[Variable]) -> sp.Expr | None:
    """Of the components that are not on atoms. None on an edge of the prior."""
    truth, point = subject.truth, scalar_truth(subject, (v.symbol for v in scalars))
    assert truth is not None

    def is_known(law: Law) -> bool:
        return names_in(law) <= set(point)

    rows = [w for w in weights if not all(map(is_known, w.kinds))]
    logs = [row_log_density(w, truth, point) for w in weights if w not in rows]
    logs += [log_density_at(v.law, point[v.symbol], point) for v in scalars if is_known(v.law)]
    pairs = [(v.law, point[v.symbol]) for v in scalars if not is_known(v.law)]
    pairs += [pair for w in rows for pair in zip(w.laws or (), w.values(truth), strict=True)]
    if pairs:
        known = {law: law.rewritten(lambda f: f.xreplace(point)) for law in {law for law, _ in pairs}}
        logs.append(_marginal(subject, Counter((known[law], x) for law, x in pairs)))
    return None if None in logs else sp.Add(*logs)


def _marginal(subject: Subject, counts: Counter[tuple[Law, sp.Expr]]) -> sp.Expr:
    """Each law must have a positive density on the whole line, so that no edge moves with the parameter."""
    laws = {law for law, _ in counts}
    names = {name for law in laws for name in names_in(law)}
    if len(names) > 1 or any(entry_of(subject.model, name).shape for name in names):
        raise Undecided(_OWN_PARAMETERS)
    (t,) = scalar_priors(subject.model, names)
    if names_in(t.law) or not t.is_continuous:
        raise Undecided(_OWN_PARAMETERS)
    domain = Domain().extended(t.symbol, *support(t.law)).extended(COMPONENT, -sp.oo, sp.oo)
    for law in laws:
        whole = is_continuous(law) and all((p.low, p.high) == (-sp.oo, sp.oo) for p in law.parts)  # type: ignore[union-attr]
        if not whole or domain.sign(density(law)) != 1:
            raise Undecided(_OWN_PARAMETERS)
    log = sp.Add(*(n * logarithm(density(law).xreplace({COMPONENT: x}), domain) for (law, x), n in counts.items()))
    found = sp.log(Integral(density(t.law, t.symbol) * sp.exp(log), (t.symbol, *support(t.law))))
    if not mpmath.isfinite(values_at(found, [{}], 5, Budget(3e6))[0]):
        raise Undecided(f"with {t.symbol.name} integrated out, the prior's density seems to diverge at w*")
    return found
