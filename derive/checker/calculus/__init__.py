"""Integrals, sums and products: closed forms with their arguments, enclosures, and relations between them.

- `cases`, `inner`, `ends`: signs of the parameters, operators inside operators, and limits and convergence at an end.
- `stretches`, `zeros`: a range of integration cut where the integrand is not analytic. `runs` does so for a sum.
- `forms`: closed forms. `integrals` finds them by `kernels` or `finite_parts` on `shapes` after `substitutions`, or by
  `antiderivatives`.
- `sums`: those of sums and products, by `series`, `hypergeometric` and telescoping.
- `enclosures`: balls, by `quadrature` on `formulas` made `steady`, `nested` and `tails`; or else by `estimates`.
- `relations`: proofs without closed forms, by `convergence`, `parts`, `alignment`, `bounds`, `induction` and `leibniz`.

SymPy only proposes. A formula is used where its conditions are proved, and a proposal once it is checked.
"""

from derive.checker.calculus.enclosures import enclose
from derive.checker.calculus.forms import closed
from derive.checker.calculus.leibniz import differentiated
from derive.checker.calculus.relations import related

__all__ = ["closed", "differentiated", "enclose", "related"]
