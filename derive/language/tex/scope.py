"""What the document has said so far about its names. It decides, for one, whether f(x + 1) is a call or a product."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from derive.language.tex.vocabulary import INDICES, VARIANTS

MODEL_NAMES = frozenset({"Delta", "D", "D_Q", "D_P", "d", "gamma", "J"})


@dataclass(frozen=True)
class Definition:
    """`parameters` is empty for a value, and `names` are the other variables on which it depends."""

    name: str
    parameters: tuple[str, ...] = ()
    names: frozenset[str] = frozenset()
    indexed: bool = False
    """Whether the first parameter is written as a subscript, as in a_n."""
    partial: bool = False
    """Whether it was given under a condition."""


@dataclass
class Scope:
    shapes: frozenset[str] = frozenset()
    """Those of varphi, varepsilon and the like that the text uses beside the letter's other shape."""
    definitions: dict[str, Definition] = field(default_factory=dict)
    sequences: dict[str, Definition] = field(default_factory=dict)
    """Definitions that take a subscript, by the name without it."""
    assumed: set[str] = field(default_factory=set)
    used: set[str] = field(default_factory=set)
    """The variables of the claims so far."""
    unsettled: dict[str, int] = field(default_factory=dict)
    """Names that seem to have a meaning which was not read, each with the line that gives it."""
    mentioned: dict[str, tuple[int, list[str]]] = field(default_factory=dict)
    """The latest conditions that the prose or a definition has put on each variable, with their line."""
    model: bool = False
    quantities: set[str] = field(default_factory=set)
    """The model's further names, such as F, which are its own once a display has spoken of its free energy."""
    tending: bool = False
    """Whether an assumption says what tends where."""
    bare: set[str] = field(default_factory=set)
    """Names that stand somewhere in the present display with no bracket after them, and so are not functions."""
    called: set[str] = field(default_factory=set)
    """Names that stand somewhere in the present display as only a function does."""
    functions: set[str] = field(default_factory=set)
    """Names that have stood so anywhere in the document until now, its prose included."""
    increments: set[str] = field(default_factory=set)
    """Names of two letters, such as DeltaI for ΔI, that the document defines."""
    bound: list[str] = field(default_factory=list)
    integrated: str = ""
    """The variable of the last integral, which is also that of a following [F]_a^b."""
    depth: int = 0

    def letter(self, name: str) -> str:
        return name if name in self.shapes else VARIANTS.get(name, name)

    def define(self, definition: Definition, family: str) -> None:
        self.definitions[definition.name] = definition
        self.unsettled.pop(definition.name, None)
        # f(n) may be called as f_3, but the 1 of A_1(n) is part of its name.
        is_plain = len(definition.parameters) == 1 and definition.name == family
        if definition.indexed or (is_plain and definition.parameters[0] in INDICES):
            self.sequences[family] = definition

    def forget(self, name: str) -> None:
        self.definitions.pop(name, None)
        self.sequences = {family: found for family, found in self.sequences.items() if found.name != name}

    def function(self, name: str) -> Definition | None:
        found = self.definitions.get(name)
        return found if found and found.parameters and name not in self.bound else None

    def is_defined(self, name: str) -> bool:
        return name in self.definitions or (self.model and name in MODEL_NAMES) or name in self.quantities

    def is_declared(self, name: str) -> bool:
        return self.is_defined(name) or name in self.assumed or name in self.bound

    def is_variable(self, name: str) -> bool:
        return self.is_declared(name) or name in self.bare

    def is_new(self, name: str) -> bool:
        """Whether an equation with this name alone on one side can only be its definition."""
        return not (self.is_declared(name) or name in self.used or name in ("e", "pi", "euler_gamma"))

    @contextmanager
    def binding(self, *names: str) -> Iterator[None]:
        count = len(self.bound)
        self.bound += names
        try:
            yield
        finally:
            del self.bound[count:]
