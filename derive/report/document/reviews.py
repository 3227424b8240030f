"""The verdicts on a derivation, and the audit of the paper, as LaTeX."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from derive.errors import InputError
from derive.language import tex
from derive.language.claims import Chain, statement
from derive.language.syntax import Node
from derive.report.document.laws import fits_inline
from derive.report.document.text import code, in_ascii, prose, sentence, text
from derive.report.review import summary
from derive.results import Judgement, Review
from derive.verification.paper.records import HOLDING, Claim, Statement

_ROOM = 280.0
_SIGNS = {"<=": r"\le", ">=": r"\ge", "!=": r"\ne", "~": r"\sim", "->": r"\to"}
_ROLES = {"correction": "Correction", "condition": "Condition", "further": "Further", "values": "Values"}


def _relation(plain: str) -> str:
    """Typeset if it can be read and broken to fit, and otherwise as it was typed."""
    try:
        read = statement(plain if "=" in plain else plain.replace("≈", "="))
    except InputError:
        return code(plain)
    if not isinstance(read, Chain) or read.first is None:
        return code(plain)
    signs = _SIGNS | ({"=": r"\approx"} if "≈" in plain else {})
    links = "".join(f" {signs.get(sign, sign)} {tex.written(side.node)}" for sign, side in read.links)
    parts = [("", tex.written(read.first.node) + links)]
    if read.tendency:
        variable = tex.written(Node("name", read.tendency.variable))
        parts.append(("as", rf"{variable} \to {tex.written(read.tendency.point.node)}"))
    parts += [("and" if at else "for", tex.written(node)) for at, node in enumerate(read.proviso.conditions)]
    if not all(fits_inline(formula, _ROOM) for _, formula in parts):
        return code(plain)
    return " ".join(rf"{word} $\displaystyle {in_ascii(formula)}$" for word, formula in parts).strip()


def _step(step: Judgement) -> str:
    claim = code(step.reading) if step.verdict == "unread" else _relation(step.reading)
    # The reason for an unread line quotes the source, which is not mathematics of ours.
    reasons = map(text if step.verdict == "unread" else sentence, filter(None, (step.reason, step.suggestion)))
    return f"  \\item[Line {step.line}, {step.verdict}.] {claim}\n\n  {{\\small {' '.join(reasons)}\\par}}"


def review(result: Review) -> str:
    opening = f"{text(summary(result))}."
    if any(step.verdict == "supported" for step in result.steps):
        opening += r" A step is \emph{supported} if it has no proof here, and a search found no counterexample."
    return "\n".join(
        [rf"\noindent {opening}", r"\begin{description}\raggedright", *map(_step, result.steps), r"\end{description}"]
    )


def audit(claims: Sequence[Claim], in_full: bool) -> str:
    """Unless `in_full`, relations that hold come without their arguments, and worked values are only counted."""
    tally = "; ".join(f"{verdict}: {count}" for verdict, count in Counter(c.verdict for c in claims).most_common())
    opening = (
        rf"\noindent Claims of Opper and Haussler~\cite{{opper1995bounds}}, recomputed ({tally}). Equation numbers are "
        r"the paper's. \emph{Proved} or \emph{tested} is said of the form of a claim that holds. \emph{Tested} means "
        "that it was tried on examples or on random finite models, and not proved."
    )
    rows = [rf"  {text(c.key)} & {text(c.place)} & {_verdict(c)} \\" for c in claims]
    head = [
        r"\begin{center}\footnotesize",
        r"\begin{tabular}{@{}lll@{}}",
        r"  \toprule",
        r"  Claim & Place & Verdict \\",
    ]
    table = [*head, r"  \midrule", *rows, r"  \bottomrule", r"\end{tabular}", r"\end{center}"]
    return "\n\n".join([opening, "\n".join(table), *("\n".join(_claim(claim, in_full)) for claim in claims)])


def _verdict(claim: Claim) -> str:
    notes = [claim.basis or "", "incomplete" * (not claim.complete and claim.verdict != "undecided")]
    return f"{claim.verdict} ({', '.join(filter(None, notes))})" if any(notes) else claim.verdict


def _claim(claim: Claim, in_full: bool) -> Iterator[str]:
    yield rf"\subsubsection*{{\raggedright {text(claim.key)}, {text(claim.place)}: {_verdict(claim)}}}"
    yield r"\begin{description}\raggedright\setlength{\itemsep}{0pt}"
    for each in claim.statements:
        yield rf"  \item[{_ROLES.get(each.role, 'Claim')}.] {prose(each.text)}"
        if each.role == "values" and each.finding in HOLDING and not in_full:
            yield f"  {len(each.evidence)} recomputed, and in agreement."
        elif each.evidence:
            yield from _evidence(claim, each, in_full)
    if names := claim.explained(item for each in claim.statements for item in each.evidence):
        yield r"  \item[Where.]\small " + "\n  \\par ".join(map(prose, names))
    yield r"\end{description}"


def _evidence(claim: Claim, said: Statement, in_full: bool) -> Iterator[str]:
    bare = said.role == "claim" and any(other.role == "condition" for other in claim.statements)
    yield r"  \begin{itemize}\small"
    for method, group in groupby(said.evidence, lambda item: item.method):
        how = ", ".join(filter(None, ("without the condition" * bare, method.name, method.setting)))
        yield rf"    \item {sentence(how)}"
        for item in group:
            verdict, reason = item.judgement.verdict, item.judgement.reason
            why = f" {sentence(reason)}" * (in_full or verdict != "proved")
            yield rf"    \par\emph{{{verdict.capitalize()}}}: {_relation(item.relation)}.{why}"
    yield r"  \end{itemize}"
