"""Wall time of `derive check` on single claims, beside a peer in the same run.

    python benchmarks/checking.py

The peer is a Python that only imports SymPy, NumPy and mpmath. Each claim's time goes to standard error, and the table
to standard output. The exit status is 1 if the target is missed, or if a claim gets the wrong verdict.
"""

import statistics
import sys

from processes import DERIVE, IMPORTS, compared

REPEATS = 3
MEDIAN_TARGET = 2.0
TRUE = [
    ("(sqrt(p) - sqrt(q))^2/2 = (p + q)/2 - sqrt(p*q)", "p, q > 0"),
    ("sigmoid(x)*(1 - sigmoid(x)) = 1/(4*cosh(x/2)^2)", ""),
    ("diff(log(1 + exp(x)), x, 2) <= 1/4", ""),
    ("(1 + u)*log(1 + u) - u >= u^2/(2 + 2*u/3)", "u >= 0"),
    ("p*log(p/q) + (1 - p)*log((1 - p)/(1 - q)) >= 2*(p - q)^2", "0 < p, q < 1"),
    ("erfc(x/sqrt(2))/2 >= x/(1 + x^2)*exp(-x^2/2)/sqrt(2*pi)", "x > 0"),
    ("acos(x)/pi >= 0.878*(1 - x)/2", "-1 <= x <= 1"),
    ("factorial(n) >= sqrt(2*pi*n)*(n/e)^n", "n in N"),
    ("a*b <= a^p/p + b^q/q", "a, b > 0, p > 1, 1/p + 1/q = 1"),
    ("integrate(x^(a - 1)*exp(-b*x), (x, 0, oo)) = gamma(a)/b^a", "a, b > 0"),
    ("integrate(exp(-abs(y)/2 - abs(y - h)/2)/2, (y, -oo, oo)) = (1 + h/2)*exp(-h/2)", "h > 0"),
    ("summation(k*p*(1 - p)^(k - 1), (k, 1, oo)) = 1/p", "0 < p < 1"),
    ("limit((1 - x/m)^m, m, oo) = exp(-x)", ""),
    ("loggamma(x) = (x - 1/2)*log(x) - x + log(2*pi)/2 + O(1/x) as x -> oo", ""),
    ("erfc(x) ~ exp(-x^2)/(x*sqrt(pi)) as x -> oo", ""),
]
FALSE = [
    ("(a - b)^2 = a^2 + 2*a*b + b^2", ""),
    ("log(x*y) = log(x) + log(y)", ""),
    ("exp(x) <= 1 + x + x^2", "x <= 1.8"),
    ("acos(x)/pi >= 0.879*(1 - x)/2", "-1 <= x <= 1"),
    ("2^n >= n^2", "n in N"),
    ("integrate(exp(-m*w^2/8), (w, -oo, oo)) = sqrt(2*pi/m)", "m > 0"),
    ("integrate(exp(-a*x), (x, 0, oo)) = 1/a", ""),
    ("summation(k*x^k, (k, 0, oo)) = 1/(1 - x)^2", "0 < x < 1"),
    ("limit((1 - cos(x))/x^2, x, 0) = 1", ""),
    ("sqrt(1 + h) = 1 + h/2 + O(h^3) as h -> 0", ""),
]


def main() -> bool:
    costs = []
    for status, claims in enumerate((TRUE, FALSE)):
        for claim, assumption in claims:
            command = [*DERIVE, "check", "--claim", claim, *(["--assume", assumption] if assumption else [])]
            own, peer = compared(command, IMPORTS, REPEATS, status)
            costs.append((own.seconds, own.seconds / peer.seconds))
            print(f"{own.seconds:5.2f} s {costs[-1][1]:5.1f} × peer  {claim}", file=sys.stderr, flush=True)
    median, ratio = map(statistics.median, zip(*costs, strict=True))
    print(f"| Of {len(costs)} claims | Seconds | Target | Time ÷ peer |\n| --- | --: | --: | --: |")
    print(f"| The median | {median:.2f} | {MEDIAN_TARGET} | {ratio:.1f} |")
    print("| The slowest | {:.2f} | | {:.1f} |".format(*max(costs)))
    return median >= MEDIAN_TARGET


if __name__ == "__main__":
    sys.exit(main())
