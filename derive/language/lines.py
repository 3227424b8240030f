"""A line of a derivation in the plain language, with the place in the user's file that it comes from."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Line:
    """`text` is an `assume`, `let` or `model` line, a claim, or a continuation that starts with a relation.

    Where the source could not be read, `unread` says why and where, and `text` holds the source.
    """

    number: int
    text: str
    unread: str = ""
