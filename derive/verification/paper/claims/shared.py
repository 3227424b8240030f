"""Models, methods and definitions that several claims use."""

from derive.verification.paper.draws import bit_table, coins
from derive.verification.paper.methods import Checker, Evaluation, Example, Finite, Numeric, Random

G = "G(z) = 2*(z - log(z) - 1)/(1 - sqrt(z))^2"
ENTROPY = "entropy(p) = -p*log(p) - (1 - p)*log(1 - p)"
BIT_TABLE = (
    "chance(q, j) = (1 - q)*q^(j - 1)",
    "unseen(q, m) = summation(chance(q, j)*power(1 - chance(q, j), m), (j, 1, 100))",
    "table_gain(q, m) = log(2)*unseen(q, m - 1)",
    "table_gibbs(q, m) = unseen(q, m)/2",
    "table_d(q) = log(2)/log(1/q)",
)
"""w is a string of fair bits, and an input reads bit j. Bits past the 100th add less than q¹⁰⁰."""

ALGEBRA, VALUE, ANY = Checker(), Evaluation(), Random()
DETERMINISTIC, NOISY = Random(("deterministic",)), Random(("label noise",))
COINS, THREE_BITS = Finite(coins("0.2", "0.7")), Finite(bit_table("0.9", "0.09", "0.01"))


def numeric(name: str, constants: str = "", digits: int = 14, q: str = "", at: str = "") -> Numeric:
    return Numeric(Example(name, constants, at), digits, q)


def one_parameter(prior: str, output: str, at: str = "") -> Example:
    """A model whose parameter is called w."""
    return Example(f"y ~ {output} with w ~ {prior}", at=at, text=f'[prior]\nw = "{prior}"\n[output]\ny = "{output}"')


THRESHOLD, GAUSSIAN, TWO_COINS = numeric("threshold", digits=12), numeric("gaussian-mean"), numeric("two-coins")
