"""From the text of a derivation to its steps."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path

from derive.checker.judgement import require_points
from derive.checker.meaning import Context
from derive.checker.steps import Step
from derive.checker.vocabulary import ModelVocabulary, in_names, renamed
from derive.errors import InputError
from derive.language import limits, tex
from derive.language.claims import Assumption, Chain, Definition, ModelLine, Side, continues, keyword, statement
from derive.language.lines import Line
from derive.language.syntax import Node
from derive.model import files
from derive.model.source import assignments, checked_name
from derive.results import Judgement

_KEYWORDS = dict.fromkeys(("assume", "assuming", "assumption", "suppose", "given"), "assume")
_KEYWORDS |= {"let": "let", "define": "let", "def": "let", "model": "model"}


@dataclass(frozen=True)
class Derivation:
    """`source` is the file that the text comes from, or nothing. `given` holds further assumptions, from `option`."""

    text: str
    latex: bool = False
    source: str = ""
    given: tuple[str, ...] = ()
    option: str = "assume"

    def beside(self, name: str) -> str:
        """The text of a file of macros, or nothing. A macro that is then missing is named where it is used."""
        path = Path(self.source).parent / name
        with suppress(OSError, ValueError):
            if self.source and path.is_file() and path.stat().st_size <= limits.FILE_BYTES:
                return files.decoded(path.read_bytes(), name)
        return ""


def plain_lines(text: str) -> Iterator[Line]:
    """Without comments, and with a formula that runs over several lines in one piece."""
    pending: Line | None = None
    for number, raw in enumerate(re.split(r"\r\n|\r|\n", text), 1):
        raw = re.sub(r"^\s*%+ *derive *:", "", raw)
        line = re.sub(r"""^((?:[^#"“]|["“][^"”]*["”])*)#.*|^\s*%.*""", r"\1", raw).strip()
        if pending and line and not keyword(line) and not continues(line) and _runs_on(pending.text, line, raw):
            pending = replace(pending, text=f"{pending.text.removesuffix(chr(92))} {line}")
        elif line or not raw.strip():
            yield from [pending] if pending else []
            pending = Line(number, line) if line else None
    yield from [pending] if pending else []


def _runs_on(above: str, line: str, raw: str) -> bool:
    unclosed = sum(map(above.count, "([")) > sum(map(above.count, ")]"))
    one_sided = re.search(r"(?:->|→)\s*[^\s]+[+-]$", above)
    unfinished = above.endswith((*"+-*/^=<>~\\",)) and not one_sided
    further_term = line[0] in "+*/" or (line[0] == "-" and raw[0].isspace() and not re.search("[=<>~≤≥≠]", line))
    return unclosed or unfinished or further_term or re.match(r"(?:as|for)\s+\w", line) is not None


def steps_of(derivation: Derivation) -> list[Step | Judgement]:
    """A line that cannot be read is a Judgement already. A bad `assume`, `let` or `model` is bad input."""
    reader = _Reader(derivation)
    given = [_given(text, derivation) for text in derivation.given]
    for text in given:
        reader.declare(text, derivation.option)
    try:
        lines = (
            tex.lines(derivation.text, given, derivation.beside)
            if derivation.latex
            else list(plain_lines(derivation.text))
        )
    except InputError as error:
        raise InputError(error.cause, error.hint, reader.place(error.place) if error.place else "") from None
    reader.read(lines)
    if not reader.steps:
        hint = "Formulas are read from displays, such as equation and align" if derivation.latex else ""
        raise InputError("there is no claim to check", hint, derivation.source)
    return reader.steps


def _given(text: str, derivation: Derivation) -> str:
    """In the plain language, with its keyword."""
    if keyword(text):
        return text
    if derivation.latex and re.search(r"[\\{]|\^\*", text):
        try:
            text = tex.formula(text)
        except InputError as error:
            raise InputError(error.cause, error.hint, derivation.option) from None
    return text if keyword(text) else f"assume {text}"


def claim_of(derivation: Derivation) -> list[Step | Judgement]:
    """The steps of a text that is one claim, which in LaTeX needs no display around it."""
    if not derivation.latex or re.search(r"% *derive:|\\begin\{document\}", derivation.text):
        return steps_of(derivation)
    given = tuple(_given(text, derivation) for text in derivation.given)
    return steps_of(replace(derivation, text=tex.formula(derivation.text, given), latex=False, given=given))


@dataclass
class _Reader:
    derivation: Derivation
    context: Context = field(default_factory=Context)
    steps: list[Step | Judgement] = field(default_factory=list)
    chain: list[tuple[Line, Chain, Context]] = field(default_factory=list)
    inferred: list[tuple[int, Definition]] = field(default_factory=list)
    """The equations that were taken as definitions, each with its line."""
    broken: bool = False
    """Whether the line above could not be read."""

    def read(self, lines: Iterable[Line]) -> None:
        for line in lines:
            if not line.unread and keyword(line.text):
                self._directive(line)
                continue
            try:
                if line.unread:
                    raise InputError(line.unread)
                read = statement(line.text)
            except InputError as error:
                self._refuse_misspelt(line)
                self._close()
                self._unread(line, str(error))
                self.broken = True
                continue
            assert isinstance(read, Chain)
            if read.first is not None:
                self._close()
            elif not self.chain:
                why = "could not be read" if self.broken else "is missing"
                self._unread(line, f"the line that this one continues {why}")
                read = replace(read, first=read.links[0][1], links=read.links[1:])
                line = replace(line, unread="in part")
            if read.first is not None and read.links and self.context.vocabulary:
                from derive.checker.models.claims import introduced

                for letter in introduced(read.first.node, read.links[0][1].node, self.context):
                    self.context = self.context.after(letter)
                    self.inferred.append((line.number, letter))
            self.chain.append((line, read, self.context))
            self.broken = False
        self._close()

    def place(self, line: int | str) -> str:
        return f"{self.derivation.source}:{line}" if self.derivation.source else f"line {line}"

    def _directive(self, line: Line) -> None:
        """A paper's own equation that fails as a definition is only unread. So are the steps that use it."""
        read = statement(line.text) if line.inferred else None
        try:
            self.declare(line.text, self.place(line.number))
        except InputError as error:
            if read is None:
                raise
            self._close()
            self._unread(line, error.cause)
        if isinstance(read, Definition):
            self.inferred.append((line.number, read))

    def _refuse_misspelt(self, line: Line) -> None:
        """Passing over `asume x > 0` would refute the true lines after it."""
        opening = None if line.unread else re.match(r"([A-Za-z]{3,})(?:(:)|\s+[\w(\"])", line.text)
        if opening and (close := get_close_matches(opening[1].lower(), _KEYWORDS, 1, 0.75)):
            hint = f"Did you mean `{_KEYWORDS[close[0]]}`?"
            raise InputError(f"`{opening[1]}{opening[2] or ''}` starts no statement", hint, self.place(line.number))

    def _unread(self, line: Line, reason: str) -> None:
        self.steps.append(Judgement("unread", reason, line=line.number, reading=" ".join(line.text.split())[:300]))

    def declare(self, text: str, place: str) -> None:
        try:
            read = statement(text)
            if isinstance(read, ModelLine):
                self.context = replace(self.context, vocabulary=self._vocabulary(read))
            else:
                assert isinstance(read, Assumption | Definition)
                self.context = self.context.after(read)
            interpreter, facts = self.context.interpreter()
            if isinstance(read, Definition):
                arguments = tuple(Node("name", name) for name in read.parameters or ())
                try:
                    interpreter.term(Node("name" if read.parameters is None else "call", read.name, arguments))
                except InputError:
                    from derive.checker.models.claims import can_read

                    if not can_read(read, self.context):
                        raise
            require_points(facts)
        except InputError as error:
            raise error.at(place) from None

    def _vocabulary(self, line: ModelLine) -> ModelVocabulary:
        beside = Path(self.derivation.source).parent / line.source
        names = {old: checked_name(new, "") for old, new in assignments(line.naming, "").items()}
        truth = tuple((in_names(name, names), in_names(x, names)) for name, x in assignments(line.at, "").items())
        return ModelVocabulary(renamed(files.read(beside if beside.exists() else line.source), names), truth)

    def _close(self) -> None:
        """Turns the chain into steps. An `as` or a `for` on one of its lines holds for those that have none."""
        lines, self.chain = self.chain, []
        reads = [read for _, read, _ in lines]
        if len(lines) == 1 and not reads[0].links and not lines[0][0].unread:
            self._unread(lines[0][0], "there is no relation here, such as = or <=")
        tendencies = {(t.variable, t.point.text): t for read in reads if (t := read.tendency)}
        provisos = {read.proviso_text: read for read in reads if read.proviso_text}
        left: Side | None = None
        for line, read, context in lines:
            tendency = read.tendency or (next(iter(tendencies.values())) if len(tendencies) == 1 else None)
            bound = read if read.proviso_text or len(provisos) != 1 else next(iter(provisos.values()))
            left = read.first or left
            for relation, right in read.links:
                assert left is not None
                here = context.after(bound.proviso)
                step = Step(line.number, left, relation, right, here, tendency, bound.proviso_text)
                self.steps.append(replace(step, mentioned=line.mentioned, inferred=self._inferred(step)))
                left = right

    def _inferred(self, step: Step) -> tuple[tuple[int, str], ...]:
        pending, names = [step.left.node, step.right.node], set[str]()
        while pending:
            node = pending.pop()
            names.add(node.text)
            pending += node.parts
        live = step.context.definitions
        return tuple((at, d.name) for at, d in self.inferred if d.name in names and live.get(d.name) == d)
