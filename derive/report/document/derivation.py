"""The proposition, and the steps of its derivation with their reasons.

Δ, J and the constants are displayed. A step that is mostly words is a sentence.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import sympy as sp

from derive.language.steps import filled
from derive.report.document.breaking import Breaker, width
from derive.report.document.files import cited
from derive.report.document.laws import fits_inline
from derive.report.document.paper import Paper
from derive.report.document.rows import ON_INTEGRALS, ON_PRIOR, ROOM, Checker, Row, aligned
from derive.report.document.text import in_ascii, prose, sentence
from derive.results import Step
from numeric.approximation import Approximation

_DISPLAYED = re.compile(r"(Δ|Δ\(w, w\*\)|J\(w\*\)|c\(w\*\)) ([=≈]) ([^‹]*?)(?: ‹for› (\{\}))?")
_REGION = "‹For ›{}‹, of prior mass ›{}‹:›"
_RELATIONS = {"bound": r"\le", "estimated": r"\approx"}
_REPEATED = "it is checked in the derivation"
_NEAR = r"\quad (w \to w^*)"
_MOST_LISTED = 4
DIGITS = 12


def decimal(number: Approximation, digits: int = DIGITS) -> str:
    return number.supported(digits).replace("±", r"\pm")


def _paragraphs(sentences: list[str]) -> str:
    """A long run of short steps, as in a resolution of singularities, is easier to follow as a list."""
    if len(sentences) <= _MOST_LISTED:
        return "\n\n".join(sentences)
    items = (rf"  \item {each}" for each in sentences)
    return "\n".join([r"\leavevmode\begin{enumerate}\setlength{\itemsep}{0pt}", *items, r"\end{enumerate}"])


class Derivation:
    def __init__(self, paper: Paper) -> None:
        self.paper, self.result, self.checker = paper, paper.run.dimension, Checker(paper)
        self._show = paper.notation.formula
        used = "".join(self._show(sp.Symbol(line.name)) for line in paper.source.lines)
        self._breaker = Breaker(self._show, next((c for c in "ABCUVKLRST" if c not in used), "Z"))
        self._region: sp.Basic | None = sp.true
        """Where the steps now hold, or None if that is said in words alone."""
        self._labels: set[str] = set()

    def says(self, words: str, end: str = ".") -> str:
        return cited(sentence(words, self.paper.notation.word, end))

    def _label(self, name: str) -> str:
        """For the first row of its kind."""
        first = name not in self._labels
        self._labels.add(name)
        return self.paper.label(name) * first

    def written(self) -> Iterator[str]:
        """The proposition's rows come first, since a part is named where it is first used."""
        result = self.result
        rows = list(self._claims()) if result.d is not None else []
        steps = self._steps()
        unknown = rf"\noindent The dimension $d$ was not derived. {self.says(result.reason)}"
        yield self._proposition(rows) if rows else unknown
        yield from [f"\\paragraph{{Derivation.}}\n{steps}"] * bool(steps)

    def _claims(self) -> Iterator[Row]:
        yield from (*self._short_distance(), *self._exponents(), *self._expansion("F(m)", "c"))
        if any(step.template.startswith("I_m = ") for step in self.result.steps):
            yield from self._expansion("I_m", "b")

    def _proposition(self, rows: list[Row]) -> str:
        result, paper = self.result, self.paper
        hypotheses = dict.fromkeys(each for step in result.steps for each in step.assuming)
        listed = [cited(prose(each, paper.notation.word)) for each in hypotheses]
        if len(listed) > 1:
            items = (rf"  \item {each}{';' if at < len(listed) else '.'}" for at, each in enumerate(listed, 1))
            opening = "\n".join(["Assume that", r"\begin{enumerate}", *items, r"\end{enumerate}", "Then"])
        else:
            opening = f"Assume that {listed[0]}. Then" if listed else "For this model,"
        lines = [r"\begin{deriveproposition}" + rf"\label{{{paper.label('proposition')}}}", opening, aligned(rows)]
        stated = {row.relation for row in rows if row.left == r"\Delta"}
        places = (("distance", "=", r"$\Delta$ itself"), ("leading", r"\sim", r"the leading terms of $\Delta$"))
        below = [
            rf"\eqref{{{paper.label(name)}}} for {what}"
            for name, relation, what in places
            if name in self._labels and relation not in stated
        ]
        lines += [f"See~{' and '.join(below)}."] * bool(below)
        if result.status != "proved" or result.reason:
            standing = {"bound": "Only this bound on $d$ is proved.", "estimated": "This $d$ comes from quadrature."}
            lines += filter(None, (standing.get(result.status), self.says(result.reason)))
        return "\n".join([*lines, r"\end{deriveproposition}"])

    def _short_distance(self) -> Iterator[Row]:
        """Δ and its leading terms, if each is one line in the model's own names."""
        names = {line.name for line in self.paper.source.lines}

        def is_short(formula: sp.Expr | None) -> bool:
            stems = {s.name.partition("[")[0].removesuffix("_star") for s in formula.free_symbols} if formula else set()
            return bool(stems) and stems <= names and width(self._show(formula)) <= ROOM - 60

        delta, leading = self.result.delta, self.result.leading
        if delta is not None and is_short(delta) and not delta.has(sp.Integral, sp.Sum):
            yield Row(r"\Delta", "=", (self._show(delta),), self.checker.why_not("Delta", delta))
        if is_short(leading) and leading != delta and self.result.gamma is not None:
            own = {w.name for w in self.paper.truth} <= names
            limit = self.checker.limit * own
            why = self.checker.why_not("Delta", leading) or self._why_not_closed or _REPEATED * (not limit)
            yield Row(r"\Delta", r"\sim", (f"{self._show(leading)} {limit or _NEAR}",), why)

    def _exponents(self) -> Iterator[Row]:
        result, gammas = self.result, self.result.gamma or ()
        unproved = "only a proved $d$ is known to the checker" * (result.status != "proved")
        if gammas:
            why = unproved or self.checker.why_not("gamma")
            if len(set(gammas)) == 1:
                yield Row(r"\gamma", "=", (self._show(gammas[0]),), why or self.checker.why_not("gamma", gammas[0]))
            elif len(gammas) <= _MOST_LISTED:
                rest = (rf"\gamma_{{{k}}} = {self._show(gamma)}" for k, gamma in enumerate(gammas[1:], 2))
                named = tuple(f"let gamma_{k + 1} = gamma[{k}]" for k in range(len(gammas)))
                why = why or self.checker.why_not("gamma_1") or self.checker.why_not("gamma_2")
                line = r", \qquad ".join([self._show(gammas[0]), *rest])
                yield Row(r"\gamma_{1}", "=", (line,), why, directives=() if why else named)
            else:
                counts = {gamma: gammas.count(gamma) for gamma in gammas}
                each = (self._show(g) + rf" \text{{ ({n} times)}}" * (n > 1) for g, n in counts.items())
                yield Row(r"\gamma", "=", (", ".join(each),), "it is a list, with an exponent for each direction")
        value = self._show(result.d)
        relation = _RELATIONS.get(result.status, "=")
        yield Row("d", relation, (value,), unproved or self.checker.why_not("d"), self._label("dimension"))

    def _expansion(self, quantity: str, letter: str) -> Iterator[Row]:
        result = self.result
        if result.status != "proved" and result.loglog is None:
            return
        exact, value = (result.constant, result.constant_value)
        if letter == "b":
            exact, value = result.information_constant, result.information_constant_value
        terms = [(result.d, r"\ln m"), (result.loglog or 0, r"\ln \ln m")]
        texts = [self._term(c, growth) for c, growth in terms if c != 0]
        rest = r"o(\ln m)" if result.loglog is None else "O(1)" if value is None else f"{letter} + o(1)"
        line = " + ".join([*texts, rest]).replace("+ -", "- ")
        label = self._label("free-energy" if letter == "c" else "information")
        yield Row(quantity, _RELATIONS.get(result.status, "="), (line,), ON_PRIOR, label)
        if value is not None:
            yield from self._constant(letter, self._tidied(quantity, exact), value)

    def _tidied(self, quantity: str, exact: sp.Expr | None) -> sp.Expr | None:
        """The constant as the last step about this quantity has it, with its logarithms gathered."""
        steps = [step for step in self.result.steps if step.template.startswith(quantity)]
        return steps[-1].formulas[-1] if steps and re.search(r",  [bc] = \{\}", steps[-1].template) else exact

    def _term(self, coefficient: sp.Expr, growth: str) -> str:
        text = {1: "", -1: "-"}.get(coefficient) if coefficient in (1, -1) else self._show(coefficient) + " "
        return rf"\left({text}\right) {growth}" if coefficient.is_Add else f"{text}{growth}"

    def _constant(self, letter: str, exact: sp.Expr | None, value: Approximation) -> Iterator[Row]:
        digits = decimal(value) + r"\ldots" * ("pm" not in decimal(value))
        if exact is None or exact.has(sp.Integral, sp.Sum) or width(self._show(exact)) > 4 * ROOM:
            yield Row(letter, "=", (digits,), ON_PRIOR)
            return
        lines = self._breaker.lines(exact, ROOM)
        why = self.checker.why_not(letter, exact)
        yield from self._definitions()
        if exact.is_Integer:
            yield Row(letter, "=", tuple(lines), why)
        elif len(lines) == 1 and width(line := f"{lines[0]} = {digits}") <= ROOM:
            yield Row(letter, "=", (line,), why)
        else:
            yield from (Row(letter, "=", tuple(lines), why), Row("", "=", (digits,), why))

    def _definitions(self) -> list[Row]:
        """A later row that is checked may use them, whether or not the next one is."""
        named = self._breaker.taken()
        return [Row(name, ":=", tuple(lines), self.checker.why_not("", meaning)) for name, lines, meaning in named]

    def _steps(self) -> str:
        pieces: list[Row | str] = []
        for step in self.result.steps:
            if found := self._rows(step):
                pieces += found
                continue
            words, named = self._sentence(step), self._definitions()
            pieces += [*(replace(row, before="Write") for row in named[:1]), *named[1:], words]
        blocks = []
        for _, group in groupby(pieces, type):
            run = list(group)
            rows, sentences = [x for x in run if isinstance(x, Row)], [x for x in run if isinstance(x, str)]
            blocks.append("\n" + aligned(rows) if rows else _paragraphs(sentences))
        return "\n".join(blocks).strip()

    def _rows(self, step: Step) -> list[Row]:
        first, *others = step.template.split(",  ")
        if not (match := _DISPLAYED.fullmatch(first)) or any("‹" in other for other in others):
            return []
        quantity, relation, right, proviso = match.groups()
        count = right.count("{}")
        formulas, rest = step.formulas[:count], step.formulas[count + bool(proviso) :]
        if not formulas:
            return []
        clauses = self._inline(",  ".join(others), rest) if others else ""
        named_in_clauses = self._definitions()
        # A chain such as h·J h/8 = {} has its first link in the sentence.
        lead, _, right = right.rpartition(" = ")
        lead_count = lead.count("{}")
        opening = f"{self._inline(f'{quantity} {relation} {lead}', formulas[:lead_count])}. " if lead else ""
        formulas = formulas[lead_count:]
        region = step.formulas[count] if proviso else sp.true if quantity == "c(w*)" else self._region
        left, why, tail, directives = self._claim(quantity, relation, formulas, region)
        if right == "{}":
            lines = self._breaker.lines(formulas[0], ROOM)
        else:
            why = why or "the checker has no such notation"
            lines = [filled(right, (" ".join(self._breaker.lines(each, ROOM / 2)) for each in formulas))]
        if width(f"{lines[-1]} {tail}") > ROOM and tail:
            lines.append(tail.removeprefix(r"\quad "))
        else:
            lines[-1] = f"{lines[-1]} {tail}".strip()
        kind = {"J(w*)": "fisher", "c(w*)": "constant"}.get(quantity, "distance" if relation == "=" else "leading")
        sign = "=" if relation == "=" else r"\sim"
        rows = [
            *named_in_clauses,
            *self._definitions(),
            Row(left, sign, tuple(lines), why, self._label(kind), directives),
        ]
        reason = self.says(step.reason, "")
        opening = opening or "The leading terms are " * (reason.startswith("$h^") and relation == "≈")
        words = opening + reason + (f". With {clauses}," if clauses else ":")
        return [replace(rows[0], before=words), *rows[1:]]

    def _claim(
        self, quantity: str, relation: str, formulas: tuple[sp.Basic, ...], region: sp.Basic | None
    ) -> tuple[str, str, str, tuple[str, ...]]:
        """The left side, why it goes unchecked, the conditions after it, and the directives before it."""
        checker, truth = self.checker, self.paper.truth
        tail = "" if region in (None, sp.true) else rf"\quad \text{{for }} {self._show(region)}"
        outside = "it holds only in a part of the prior" * (region is None)
        star = self.paper.notation.name(f"{next(iter(truth)).name}_star") if self._is_scalar else "w^*"
        if quantity == "c(w*)":
            return f"c({star})", ON_PRIOR, tail, ()
        if quantity == "J(w*)":
            regular = self._is_scalar and set(self.result.gamma or ()) <= {2}
            why = checker.why_not("J", *formulas) or outside or "it is for some directions only" * (not regular)
            return f"J({star})", why, tail, ()
        why = checker.why_not("Delta", *formulas) or outside or self._why_not_closed
        if relation == "=":
            return r"\Delta", why, tail, ()
        return r"\Delta", why, f"{checker.limit} {tail}".strip(), () if why or checker.limit else checker.ray()

    @property
    def _why_not_closed(self) -> str:
        delta = self.result.delta
        return ON_INTEGRALS * (delta is None or delta.has(sp.Integral, sp.Sum))

    @property
    def _is_scalar(self) -> bool:
        prior = self.paper.source.table("prior")
        return [w.name for w in self.paper.truth] == [line.name for line in prior] and len(prior) == 1

    def _sentence(self, step: Step) -> str:
        template = step.template
        if template.endswith(":›"):
            self._region = step.formulas[0] if template == _REGION else None
        if (
            template.startswith(("F(m) = ", "I_m = "))
            and (name := "free-energy" if template[0] == "F" else "information") in self._labels
        ):
            return rf"{self.says(step.reason)} This gives~\eqref{{{self.paper.label(name)}}}."
        if template:
            statement = self._inline(template, step.formulas)
        elif fits_inline(step.latex, ROOM):
            statement = rf"$\displaystyle {in_ascii(step.latex)}$"
        else:
            statement = prose(step.display)
        statement = "So " * template.startswith("γ = ") + "Here " * template.startswith("rank") + statement
        statement = statement[0].upper() + statement[1:]
        return f"{statement.removesuffix(':')}. {self.says(step.reason)}"

    def _inline(self, template: str, formulas: tuple[sp.Basic, ...]) -> str:
        """Words as words, so that the line can break among them."""
        texts, written = [" ".join(self._breaker.lines(each, ROOM)) for each in formulas], ""
        for at, part in enumerate(re.split(r"(‹[^›]*›|,  )", template)):
            if at % 2:
                words = part.strip("‹›")
                written += " " * words.startswith(" ") + prose(words.strip()) + " " * words.endswith(" ")
            elif part.strip():
                count = part.count("{}")
                formula, texts = " ".join(in_ascii(filled(part.strip(), texts[:count])).split()), texts[count:]
                written += " " * part.startswith(" ") + f"${formula}$" + " " * part.endswith(" ")
        return " ".join(written.split())
