"""One model's part of a paper: the model, the proposition, the derivation, the numbers and the figures."""

from collections.abc import Iterator

from derive.report.document.derivation import Derivation, decimal
from derive.report.document.files import cited
from derive.report.document.laws import model_table
from derive.report.document.notation import macro_stem
from derive.report.document.paper import Paper
from derive.report.document.rows import Row, aligned
from derive.report.document.tables import bounds_table, number
from derive.report.document.text import prose, text
from derive.report.wording import conditions, consequence, further_checks, measured_text

_PROPOSITION = (
    r"\ifdefined\deriveproposition\else\ifdefined\proposition" + "\n"
    r"  \newenvironment{deriveproposition}{\begin{proposition}}{\end{proposition}}" + "\n"
    r"\else\newtheorem{deriveproposition}{Proposition}\fi\fi"
)
"""A paper's own `proposition` is used if it has one, so that the numbering is shared."""

_HELLINGER = r"1 - \Bigl\langle \sum_y \sqrt{P(y \mid w, x) \, P(y \mid w^*, x)} \Bigr\rangle_x"
_FIGURE_WIDTH = 242.0
_ANSWERS = {"yes": "Holds", "no": "Fails", "open": "Open"}


def macros(paper: Paper) -> str:
    """The headline numbers. One that was not found has no macro, so that a paper cannot print a stale or empty one."""
    result, verdict, show = paper.run.dimension, paper.run.verify, paper.notation.formula
    values = {
        {"bound": "DimensionBound", "estimated": "DimensionEstimate"}.get(result.status, "Dimension"): result.d
        is not None
        and show(result.d),
        "Gamma": result.gamma and ", ".join(map(show, dict.fromkeys(result.gamma))),
        "LogLog": result.loglog is not None and show(result.loglog),
        "Constant": result.constant_value and decimal(result.constant_value, 7),
        "InformationConstant": result.information_constant_value and decimal(result.information_constant_value, 7),
        "Measured": verdict.measured and number(measured_text(verdict.measured)),
    }
    written = {name: rf"\ensuremath{{{value}}}" for name, value in values.items() if value}
    written |= {"Name": text(paper.title), "Verdict": verdict.verdict}
    return "\n".join(
        rf"\providecommand{{\{macro_stem(paper.prefix)}{name}}}{{{value}}}" for name, value in written.items()
    )


def definitions(paper: Paper) -> str:
    return f"{macros(paper)}\n{_PROPOSITION}"


def body(paper: Paper) -> str:
    derivation = Derivation(paper)
    parts = [*_model(paper), *derivation.written()]
    parts += _conditions(paper, derivation)
    parts.append(r"\paragraph{Numerical check.}" + "\n" + _verdict(paper, derivation) + "\n" + bounds_table(paper))
    page = "\n\n".join([*parts, *_figures(paper)])
    return "\n".join([*derivation.checker.preamble(text(paper.title) + page), "", page])


def _model(paper: Paper) -> Iterator[str]:
    description = text(paper.source.description)
    yield "\n".join(filter(None, (r"\paragraph{Model.}", description or r"\mbox{}", model_table(paper))))
    notation = paper.notation
    names = [notation.name(line.name) for line in paper.source.table("prior")]
    listed = ", ".join(f"${name}$" for name in names)
    words = [r"\noindent"]
    if names != ["w"]:
        words.append(f"In general formulas, $w$ stands for the parameter{'s' * (len(names) > 1)} {listed}.")
    words += [f"The model's \\texttt{{{text(name)}}} is written ${shown}$." for name, shown in notation.marked.items()]
    energy = r"\ln \int \mathrm{d}w \, e^{-m \Delta(w, w^*)}"
    starred = paper.has_truth
    words.append(
        "A star marks the true value. " * starred + r"The integral $\int \mathrm{d}w$ averages over the prior."
    )
    energy = rf"-\int \mathrm{{d}}w^* \, {energy}" if starred and not paper.at else f"-{energy}"
    rows = [Row("F(m)", "=", (energy,), paper.label("definition"))]
    if paper.is_potential:
        words.append(r"Following Opper and Haussler~\cite{opper1995bounds}, the potential has the free energy")
        yield " ".join(words) + "\n" + aligned(rows, paper.room)
        return
    hellinger = _HELLINGER
    if not paper.source.table("inputs"):
        hellinger = r"1 - \sum_y \sqrt{P(y \mid w) \, P(y \mid w^*)}"
    words.append("The squared Hellinger distance and its free energy are")
    rows.insert(0, Row(r"\Delta(w, w^*)", "=", (hellinger,)))
    bound = "Its average over $w^*$ is" if paper.at else "$F(m)$ is"
    closing = (
        rf"For a density the sum is an integral. {bound} a lower bound on the information $I_m$ that $m$ examples give "
        r"about $w^*$~\cite[Eq.~(9)]{opper1995bounds}. A relative entropy in place of $\Delta$ gives an upper "
        r"bound~\cite[Eq.~(6)]{opper1995bounds}."
    )
    yield "\n".join([" ".join(words), aligned(rows, paper.room), closing])


def _listed(answers: list[tuple[str, str]], paper: Paper) -> str:
    items = (rf"  \item \emph{{{_ANSWERS[a]}}}: {cited(prose(words, paper.notation.word))}." for a, words in answers)
    return "\n".join([r"\begin{itemize}\setlength{\itemsep}{0pt}", *items, r"\end{itemize}"])


def _conditions(paper: Paper, derivation: Derivation) -> Iterator[str]:
    if known := conditions(paper.run.dimension):
        heading = (
            r"\paragraph{Conditions.}" + "\n" + r"Those of Opper and Haussler~\cite{opper1995bounds} stand as follows."
        )
        answers = [(answer, words.replace(": ", ". ", 1)) for answer, words in known]
        answers = [(a, w.partition(". ")[0] + " (" + w.partition(". ")[2] + ")") for a, w in answers]
        yield "\n".join([heading, _listed(answers, paper), derivation.says(consequence(paper.run.dimension))]).strip()


def _verdict(paper: Paper, derivation: Derivation) -> str:
    verdict = paper.run.verify
    sides = (("lower", verdict.measured), ("upper", verdict.measured_upper))
    growth = [f"${number(measured_text(value))}$ for the {side} bound" for side, value in sides if value]
    lines = []
    if growth:
        lines.append(rf"The integrals alone give the coefficient of $\ln m$ as {', and '.join(growth)}.")
    lines.append(rf"The verdict is \emph{{{verdict.verdict}}}: {cited(prose(verdict.reason, paper.notation.word))}.")
    lines += map(derivation.says, verdict.notes)
    if checks := further_checks(verdict):
        lines += ["These were compared too.", _listed(checks, paper)]
    return "\n".join(lines)


def _figures(paper: Paper) -> Iterator[str]:
    if paper.plots:
        first, last = (rf"\ref{{{paper.label('figure:' + plot.name)}}}" for plot in (paper.plots[0], paper.plots[-1]))
        yield f"See Figure~{first}." if first == last else f"See Figures~{first} to~{last}."
    yield from ["\n".join(f"% {reason.encode('ascii', 'replace').decode()}" for reason in paper.missing)] * bool(
        paper.missing
    )
    narrowed = r"[width=\linewidth]" * (paper.width < _FIGURE_WIDTH)
    for plot in paper.plots:
        lines = [
            r"\begin{figure}[htbp]",
            r"  \centering",
            rf"  \includegraphics{narrowed}{{{paper.stem}-{plot.name}.pdf}}",
            rf"  \caption{{{text(paper.title[:200])}: {plot.caption}}}\label{{{paper.label('figure:' + plot.name)}}}",
            r"\end{figure}",
        ]
        yield "\n".join(lines)
