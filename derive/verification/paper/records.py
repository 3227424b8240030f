"""A claim of the paper as data, and the verdict that follows from the evidence on it."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

from derive.results import Finding, Judgement

Role = Literal["claim", "correction", "condition", "further", "values"]
Verdict = Literal["holds", "holds with condition", "slip", "contradicted", "undecided"]
HOLDING = ("proved", "supported")


class Method:
    """A way to give the names in a relation their meaning, and to decide it."""

    name: ClassVar[str]

    @property
    def setting(self) -> str:
        """The model or the assumptions that a relation is about."""
        return ""

    @property
    def meanings(self) -> Mapping[str, str]:
        """A line on each name that it brings."""
        return {}

    def judge(self, relation: str, definitions: tuple[str, ...]) -> Judgement:
        raise NotImplementedError

    def __call__(self, *relations: str) -> tuple["Evidence", ...]:
        return tuple(Evidence(relation, self) for relation in relations)


@dataclass(frozen=True)
class Evidence:
    relation: str
    method: Method
    judgement: Judgement = Judgement("undecided", "it has not been computed")  # noqa: RUF009  (it is frozen)


@dataclass(frozen=True)
class Statement:
    """Words, and the relations that they come to.

    The `claim` is the paper's, read literally and without any `condition`. The other roles are the audit's own.
    """

    role: Role
    text: str
    evidence: tuple[Evidence, ...]

    @property
    def finding(self) -> Finding:
        """That of its weakest relation."""
        found = {item.judgement.verdict for item in self.evidence}
        if "refuted" in found:
            return "refuted"
        if not found or not found <= {*HOLDING}:
            return "undecided"
        return "supported" if "supported" in found else "proved"


@dataclass(frozen=True)
class Claim:
    """`definitions` are `let` lines that its relations share.

    It is `exhaustive` if its relations say all that its words do. Otherwise they are instances, and proving them only
    tests it.
    """

    key: str
    place: str
    statements: tuple[Statement, ...]
    definitions: tuple[str, ...] = ()
    exhaustive: bool = False

    @property
    def complete(self) -> bool:
        return all(item.judgement.verdict in (*HOLDING, "refuted") for s in self.statements for item in s.evidence)

    @property
    def _amendment(self) -> Statement | None:
        return next((s for s in self.statements if s.role in ("correction", "condition")), None)

    @property
    def verdict(self) -> Verdict:
        """`contradicted` if it fails with nothing to mend it, or if anything that the audit adds to it fails."""
        literal, *added = (statement.finding for statement in self.statements)
        if "refuted" in added or (literal == "refuted" and self._amendment is None):
            return "contradicted"
        if literal in HOLDING:
            return "holds"
        if literal == "refuted" and self._amendment and self._amendment.finding in HOLDING:
            return "slip" if self._amendment.role == "correction" else "holds with condition"
        return "undecided"

    @property
    def basis(self) -> Literal["proved", "tested"] | None:
        """How far to trust the form of the claim that holds."""
        if self.verdict in ("contradicted", "undecided"):
            return None
        true = self._amendment if self._amendment and self.verdict != "holds" else self.statements[0]
        return "proved" if self.exhaustive and true.finding == "proved" else "tested"

    def explained(self, evidence: Iterable[Evidence]) -> list[str]:
        """A line on each name that these relations use, directly or through a definition."""
        defined = {_words(line)[1]: line.removeprefix("let ") for line in self.definitions}
        lines: dict[str, str] = {}
        for item in evidence:
            names = _words(f"{item.relation} {getattr(item.method, 'given', '')}")
            for name in names:
                if name in defined:
                    lines.setdefault(name, defined[name])
                    head, _, body = defined[name].partition("=")
                    names += [word for word in _words(body) if word not in (*names, *_words(head))]
                elif name in item.method.meanings:
                    lines.setdefault(name, item.method.meanings[name])
        return list(lines.values())

    def judged(self, judge: Callable[[Evidence, tuple[str, ...]], Judgement]) -> "Claim":
        def of(statement: Statement) -> Statement:
            found = (replace(item, judgement=judge(item, self.definitions)) for item in statement.evidence)
            return replace(statement, evidence=tuple(found))

        return replace(self, statements=tuple(map(of, self.statements)))


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text)


def _statement(role: Role) -> Callable[..., Statement]:
    def made(text: str, *groups: tuple[Evidence, ...]) -> Statement:
        return Statement(role, text, sum(groups, ()))

    return made


says, correction, condition = _statement("claim"), _statement("correction"), _statement("condition")
further, values = _statement("further"), _statement("values")


def claim(
    key: str, place: str, literal: Statement, *added: Statement, let: tuple[str, ...] = (), exhaustive: bool = False
) -> Claim:
    return Claim(key, place, (literal, *added), tuple(f"let {line}" for line in let), exhaustive)
