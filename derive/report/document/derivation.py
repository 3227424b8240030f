"""The proposition, and the steps of its derivation with their reasons.

Δ, J and the constants are displayed. A step that is mostly words is a sentence.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import sympy as sp

from derive.asymptotics.vectors.wide import MEAN_ANGLE
from derive.checker.models.growth import number
from derive.checker.models.told import Told, statements
from derive.language.steps import filled
from derive.language.vectors import starred, symbol
from derive.report.document.breaking import Breaker, width
from derive.report.document.files import cited
from derive.report.document.laws import fits_inline
from derive.report.document.paper import LINE_WIDTH, Paper
from derive.report.document.rows import Checker, Row, aligned
from derive.report.document.text import in_ascii, prose, sentence
from derive.results import Step
from numeric.approximation import Approximation

_LARGE_M = r"\quad (m \to \infty)"
_ON_LINES = r"The sign $\sim$ holds along each line to $w^*$ on which the right side is not zero"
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
        self.paper, self.result, self.checker = paper, paper.restated or paper.run.dimension, Checker(paper)
        self._show = paper.notation.formula
        self._told = statements(self.result)
        letters = [name for _, each in self._told if each for name in each.formula.free_symbols]
        used = "".join(map(self._show, [*(sp.Symbol(line.name) for line in paper.source.lines), *letters]))
        self._breaker = Breaker(self._show, next((c for c in "ABCUVKLRST" if c not in used), "Z"))
        self._labels: set[str] = set()
        self._quoted: list[str] = []

    def says(self, words: str, end: str = ".") -> str:
        return cited(sentence(words, self.paper.notation.word, end))

    @property
    def _is_degenerate(self) -> bool:
        """Whether the leading terms vanish in some directions, near which they need not be those of Δ."""
        return 0 < len(self.result.gamma or ()) < len(self.paper.truth)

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
        yield from ["\n".join([r"\paragraph{Derivation.}", steps, *self._quotations()])] * bool(steps)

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
        lines = [r"\begin{deriveproposition}" + rf"\label{{{paper.label('proposition')}}}", opening]
        lines.append(aligned(rows, paper.room))
        stated = {row.relation for row in rows if row.left == r"\Delta"}
        lines += [f"{_ON_LINES}."] * (self._is_degenerate and r"\sim" in stated)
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
            return bool(stems) and stems <= names and width(self._show(formula)) <= self.paper.room - 60

        delta, leading = self.result.delta, self.result.leading
        self.checker.notice(*filter(is_short, (delta, leading)))
        if delta is not None and is_short(delta) and not delta.has(sp.Integral, sp.Sum):
            yield Row(r"\Delta", "=", (self._show(delta),))
        if is_short(leading) and leading != delta and self.result.gamma is not None:
            lines = self._ended([self._show(leading)], self._limit)
            yield Row(r"\Delta", r"\sim", lines)

    def _ended(self, lines: list[str], tail: str) -> tuple[str, ...]:
        """With the conditions after the last line, or below it."""
        if tail and width(f"{lines[-1]} {tail}") > self.paper.room:
            return (*lines, tail.removeprefix(r"\quad "))
        return (*lines[:-1], f"{lines[-1]} {tail}".strip())

    @property
    def _limit(self) -> str:
        """w → w*, in the model's own names if it has one parameter, or has another use for w."""
        paper = self.paper
        names = [symbol(line.name) for line in paper.source.table("prior")]
        is_taken = any(paper.notation.name(line.name) == "w" for line in paper.source.lines)
        if len(names) > 1 and not is_taken:
            return r"\quad (w \to w^*)"
        points = [paper.truth.get(names[0], starred(names[0]))] if len(names) == 1 else map(starred, names)
        sides = (", ".join(map(self._show, side)) for side in (names, points))
        return r"\quad ({} \to {})".format(*(f"({side})" if len(names) > 1 else side for side in sides))

    def _exponents(self) -> Iterator[Row]:
        result, gammas = self.result, self.result.gamma or ()
        assert result.d is not None
        if len(set(gammas)) == 1:
            yield Row(r"\gamma", "=", (self._show(gammas[0]),))
        elif gammas:
            declared = {line.name for line in self.paper.source.lines}
            k = next((letter for letter in "kjlnN" if letter not in declared), "i")
            first, *rest = self._listed_exponents(gammas, k)
            yield from (replace(first, directives=(f"let gamma_{k} = gamma[{k} - 1]",)), *rest)
        value = self._digits(number(result.d)) if result.d.has(sp.Float) else self._show(result.d)
        yield Row("d", r"\le" if result.status == "bound" else "=", (value,), self._label("dimension"))

    def _listed_exponents(self, gammas: tuple[sp.Expr, ...], k: str) -> Iterator[Row]:
        each = [rf"\gamma_{{{at}}} = {self._show(gamma)}" for at, gamma in enumerate(gammas[: _MOST_LISTED + 1], 1)]
        if len(gammas) <= _MOST_LISTED and width(line := r", \qquad ".join(each)) <= self.paper.room:
            yield Row(r"\gamma_{1}", "=", (line.partition(" = ")[2],))
            return
        for gamma, run in groupby(enumerate(gammas, 1), lambda pair: pair[1]):
            (first, _), *rest = run
            span = rf" \quad ({k} = {first}, \ldots, {rest[-1][0]})" if rest else ""
            yield Row(rf"\gamma_{{{k if rest else first}}}", "=", (self._show(gamma) + span,))

    def _expansion(self, quantity: str, letter: str) -> Iterator[Row]:
        result = self.result
        if result.d is None or (result.status != "proved" and result.loglog is None):
            return
        exact, value = (result.constant, result.constant_value)
        if letter == "b":
            exact, value = result.information_constant, result.information_constant_value
        # A coefficient from quadrature has a letter, and its digits in a row of their own.
        loglog = result.loglog or sp.S.Zero
        terms = [(result.d, r"\ln m", "d"), (loglog, r"\ln \ln m", "d_{2}")]
        texts = [f"{own} {growth}" if c.has(sp.Float) else self._term(c, growth) for c, growth, own in terms if c != 0]
        rest = r"o(\ln m)" if result.loglog is None else "O(1)" if value is None else f"{letter} + o(1)"
        lines = self._ended([" + ".join([*texts, rest]).replace("+ -", "- ")], _LARGE_M)
        label = self._label("free-energy" if letter == "c" else "information")
        yield Row(quantity, r"\le" if result.status == "bound" else "=", lines, label)
        if loglog.has(sp.Float):
            yield Row("d_{2}", "=", (self._digits(number(loglog)),))
        if value is not None:
            yield from self._constant(letter, self._tidied(quantity, exact), value)

    def _tidied(self, quantity: str, exact: sp.Expr | None) -> sp.Expr | None:
        """The constant as the last step about this quantity has it, with its logarithms gathered."""
        steps = [step for step in self.result.steps if step.template.startswith(quantity)]
        return steps[-1].formulas[-1] if steps and re.search(r",  [bc] = \{\}", steps[-1].template) else exact

    def _term(self, coefficient: sp.Expr, growth: str) -> str:
        text = {1: "", -1: "-"}.get(coefficient) if coefficient in (1, -1) else self._show(coefficient) + " "
        return rf"\left({text}\right) {growth}" if coefficient.is_Add else f"{text}{growth}"

    @staticmethod
    def _digits(value: Approximation) -> str:
        """With a figure after the point, however many come before it."""
        return decimal(value, max(DIGITS, len(str(int(abs(value.value)))) + 1)) + r"\ldots"

    def _constant(self, letter: str, exact: sp.Expr | None, value: Approximation) -> Iterator[Row]:
        digits, room = self._digits(value), self.paper.room
        if exact is None or exact.has(sp.Integral, sp.Sum) or width(self._show(exact)) > 3 * LINE_WIDTH:
            yield Row(letter, "=", (digits,))
            return
        lines = self._breaker.lines(exact, room)
        yield from self._definitions()
        if exact.is_Integer:
            yield Row(letter, "=", tuple(lines))
        elif len(lines) == 1 and width(line := f"{lines[0]} = {digits}") <= room:
            yield Row(letter, "=", (line,))
        else:
            yield from (Row(letter, "=", tuple(lines)), Row("", "=", (digits,)))

    def _definitions(self) -> list[Row]:
        named = self._breaker.taken()
        self.checker.notice(*(each.meaning for each in named))
        return [Row(name, ":=", tuple(lines)) for name, lines, _ in named]

    def _steps(self) -> str:
        pieces: list[Row | str] = []
        for step, told in self._told:
            if told:
                pieces += self._rows(step, told)
                continue
            words, named = self._sentence(step), self._definitions()
            pieces += [*(replace(row, before="Write") for row in named[:1]), *named[1:], words]
        blocks = []
        for _, group in groupby(pieces, type):
            run = list(group)
            rows, sentences = [x for x in run if isinstance(x, Row)], [x for x in run if isinstance(x, str)]
            blocks.append("\n" + aligned(rows, self.paper.room) if rows else _paragraphs(sentences))
        return "\n".join(blocks).strip()

    def _rows(self, step: Step, told: Told) -> list[Row]:
        clauses = self._inline(*told.clauses) if told.clauses[0] else ""
        # A chain such as h·J h/8 = {} has its first link in the sentence.
        opening = f"{self._inline(*told.link)}. " if told.link[0] else ""
        if told.is_mean:
            inside = " ".join(self._breaker.lines(told.formula, self.paper.room / 2))
            lines = [rf"\left\langle {inside} \right\rangle"]
        else:
            lines = self._breaker.lines(told.formula, self.paper.room)
        region = told.region
        tail = rf"\quad ({self._show(MEAN_ANGLE)} \to 0)" if told.part == "infty" else self._limit
        tail = tail * (told.relation == "~") + rf" \quad \text{{for }} {self._show(region)}" * (region is not sp.true)
        kind = {"J": "fisher", "c": "constant"}.get(told.quantity, "distance" if told.relation == "=" else "leading")
        label = "" if told.part else self._label(kind)
        self.checker.notice(told.formula, region)
        sign = "=" if told.relation == "=" else r"\sim"
        rows = [*self._definitions(), Row(self._left(told), sign, self._ended(lines, tail.strip()), label)]
        reason = self.says(f"{told.heading}, " * bool(told.heading) + step.reason, "")
        opening = opening or "The leading terms are " * (reason.startswith("$h^") and told.relation == "~")
        reason += f". {_ON_LINES}" * (self._is_degenerate and told.relation == "~" and not told.part)
        words = opening + reason + (f". With {clauses}," if clauses else ":")
        return [replace(rows[0], before=words), *rows[1:]]

    def _left(self, told: Told) -> str:
        below = {"": "", "infty": r"_\infty"}.get(told.part, rf"_{{\mathrm{{{told.part}}}}}")
        if told.quantity == "Delta":
            return rf"\Delta{below}"
        first, *others = self.paper.source.table("prior")
        return f"{told.quantity}{below}({'w^*' if others else self.paper.notation.name(f'{first.name}_star')})"

    def _sentence(self, step: Step) -> str:
        template = step.template
        if (
            template.startswith(("F(m) = ", "I_m = "))
            and (name := "free-energy" if template[0] == "F" else "information") in self._labels
        ):
            return rf"{self.says(step.reason)} This gives~\eqref{{{self.paper.label(name)}}}."
        if template:
            statement = self._inline(template, step.formulas)
        elif fits_inline(step.latex, self.paper.room):
            statement = rf"$\displaystyle {in_ascii(step.latex)}$"
        else:
            statement = prose(step.display)
        statement = "So " * template.startswith("γ = ") + "Here " * template.startswith("rank") + statement
        statement = statement[0].upper() + statement[1:]
        return f"{statement.removesuffix(':')}. {self.says(step.reason)}"

    def _in_a_sentence(self, formula: sp.Basic) -> str:
        """Its parts are named only if TeX could not break it."""
        if fits_inline(whole := self._show(formula), self.paper.room):
            return whole
        if (short := " ".join(self._breaker.lines(formula, self.paper.room))) != whole:
            self.checker.notice(formula)
            self._quoted.append(short)
        return short

    def _quotations(self) -> list[str]:
        """Sentences are not read, so these tell the checker what the names that they use have to add up to."""
        return [f"% derive: quoted {formula}" for formula in self._quoted]

    def _inline(self, template: str, formulas: tuple[sp.Basic, ...]) -> str:
        """Words as words, so that the line can break among them."""
        texts, written = list(map(self._in_a_sentence, formulas)), ""
        for at, part in enumerate(re.split(r"(‹[^›]*›|,  )", template)):
            if at % 2:
                words = part.strip("‹›")
                written += " " * words.startswith(" ") + prose(words.strip()) + " " * words.endswith(" ")
            elif part.strip():
                count = part.count("{}")
                formula, texts = " ".join(in_ascii(filled(part.strip(), texts[:count])).split()), texts[count:]
                written += " " * part.startswith(" ") + f"${formula}$" + " " * part.endswith(" ")
        return " ".join(written.split())
