"""The two ways in which work stops short: the input is bad, or no method here covers it."""


class InputError(ValueError):
    """Bad input. `place` is a file and line or an option, and `hint` the likely fix."""

    def __init__(self, cause: str, hint: str = "", place: str = "") -> None:
        super().__init__(cause, hint, place)
        self.cause, self.hint, self.place = cause, hint, place

    def at(self, place: str) -> "InputError":
        """The same error, placed here unless it has a place already."""
        return InputError(self.cause, self.hint, self.place or place)

    def __str__(self) -> str:
        return f"{self.place + ': ' if self.place else ''}{self.cause}{'. ' + self.hint if self.hint else ''}"


class Undecided(Exception):
    """No method here can answer. The message is the reason that the user sees."""
