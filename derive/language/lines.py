"""A line of a derivation in the plain language, with the place in the user's file that it comes from."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Line:
    """`text` is an `assume`, `let` or `model` line, a claim, or a continuation that starts with a relation.

    Where the source could not be read, `unread` says why and where, and `text` holds the source. A `let` is `inferred`
    if the user wrote it as an equation. `mentioned` holds conditions that the text has put on a claim's variables
    earlier on, each with its line: they may or may not still be meant.
    """

    number: int
    text: str
    unread: str = ""
    inferred: bool = False
    mentioned: tuple[tuple[int, str], ...] = ()
