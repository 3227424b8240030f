"""From tokens to items: commands take their arguments, synonyms merge, and what is only for the eye is dropped."""

import re
import unicodedata
from dataclasses import replace

from derive.language.tex import vocabulary as known
from derive.language.tex.brackets import paired
from derive.language.tex.items import APART, DEPTH, Item, Items, relations, spelling, split, trimmed
from derive.language.tex.tokens import FAILED, Stream, Token, Unreadable

_ALIGNED = ("split", "aligned", "alignedat", "gathered", "multlined", "array")
_DIMENSION = re.compile(r"\[-?[0-9.]*(pt|em|ex|mm|cm|in|mu|bp|\\[a-z]+)\]")
_DEFINING = re.compile(r"(def|df|defn|definition)\.?|Delta|.*triangle.*")
_SWITCHES = {r"\rm": r"\mathrm", r"\it": r"\mathit", r"\sf": r"\mathsf", r"\cal": r"\mathcal", r"\bf": r"\mathbf"}
_DIGRAPHS = {":=": ":=", "=:": "=:", "<=": "<=", ">=": ">=", "==": "=", "->": "->", "<<": r"\ll", ">>": r"\gg"}
_AS_WORDS = {r"\forall": "for", r"\therefore": "so", r"\because": "because", r"\lor": "or", r"\land": "and"}
_AS_WORDS |= {r"\dd": "d", r"\diff": "d"}
_RAISED = dict(zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-", strict=True))


def layout(tokens: list[Token]) -> list[Item]:
    """The items of one display."""
    return _Layout(tokens, 0).finished()


class _Layout:
    def __init__(self, tokens: list[Token], depth: int) -> None:
        if depth > DEPTH:
            raise Unreadable(
                f"the formula is nested too deeply: the limit is {DEPTH} levels", tokens[0].start if tokens else 0
            )
        self.stream, self.depth = Stream([token for token in tokens if token.text != "\n"]), depth
        self.items: list[Item] = []
        self.space = 0
        self.token = self.stream.last

    def flat(self) -> list[Item]:
        while self.stream:
            self._step()
        return self.items

    def finished(self) -> list[Item]:
        items = self.flat()
        for at, item in enumerate(items):
            if item.kind == "infix":
                above, below = items[:at], [each for each in items[at + 1 :] if each.kind != "infix"]
                if len(above) + len(below) + 1 < len(items) or relations(paired(items)):
                    raise item.refusal(f"`{item.text}` needs braces round its two parts")
                kind = "frac" if item.text == r"\over" else "binom"
                return [Item(kind, "", items[0].start, items[-1].end, (_inline(above), _inline(below)))]
        return paired(items)

    def _inner(self, tokens: list[Token]) -> "_Layout":
        return _Layout(tokens, self.depth + 1)

    def _add(self, kind: str, text: str = "", *parts: Items, closing: str = "") -> None:
        start = self.token.start
        self.items.append(
            Item(kind, text, start, max(self.token.end, self.stream.last.end), parts, self.space, closing)
        )
        self.space = 0

    def _splice(self, items: Items) -> None:
        if items:
            self.items += [replace(items[0], space=max(self.space, items[0].space)), *items[1:]]
            self.space = 0

    def _argument(self) -> list[Item]:
        """As TeX takes it: a group, a token, or a command with its own arguments, as in x^\\frac12."""
        if self.stream.peek() in ("{", "}", ""):
            return _unspaced(self._inner(self.stream.argument()).finished())
        inner = self._inner([self.token])
        inner.stream = self.stream
        while not inner.items and inner.stream:
            inner._step(alone=True)
        return inner.items

    def _step(self, alone: bool = False) -> None:
        self.token = self.stream.take()
        text = known.SYNONYMS.get(self.token.text, self.token.text)
        self.space = max(self.space, self.token.spaced)
        pair = text + self.stream.peek()
        if text in known.SPACES:
            self.space = APART
        elif pair in _DIGRAPHS and not alone:
            self.stream.take()
            self._add("relation", _DIGRAPHS[pair])
        elif pair == "!=" and self.token.spaced and not self.stream.pending[-1].spaced:
            self._add("bad", r"`!=` may be a factorial or an inequality. Write `\ne`, or `! =`")
        elif pair == ".." and len(self.stream.pending) > 1 and self.stream.pending[-2].text == ".":
            del self.stream.pending[-2:]
            self._add("sign", "...")
        elif not (self._symbol(text) or self._spacing(text) or self._bracket(text) or self._structure(text)):
            self._font(text)

    def _symbol(self, text: str) -> bool:
        if text in known.RELATIONS:
            self._add("relation", known.RELATIONS[text])
        elif text in known.SIGNS:
            self._add("mark" if known.SIGNS[text] == "'" else "sign", known.SIGNS[text])
        elif letter := known.LETTERS.get(text) or known.GREEK_CHARACTERS.get(text):
            self._add("letter", letter)
        elif text.isascii() and text.isalnum():
            self._add("letter" if text.isalpha() else "digit", text)
        elif text in known.OPERATORS:
            self._add("command", text)
        elif text in _AS_WORDS:
            self._add("word", _AS_WORDS[text])
        elif text[0] == "\\" and text[1:] in known.FUNCTIONS:
            self._add("function", text[1:])
        elif text in (r"\over", r"\choose"):
            self._add("infix", text)
        else:
            return False
        return True

    def _spacing(self, text: str) -> bool:
        stream = self.stream
        if text in known.GAPS:
            self._add("gap")
        elif text == "&":
            self._add("cell")
        elif text == "\\\\":
            if command := _doubled(self.token, stream):
                self._add("bad", f"the backslash before `{command}` is doubled")
                return True
            stream.accept("*")
            if size := _DIMENSION.match("".join(token.text for token in stream.pending[:-12:-1])):
                stream.take()
                stream.until(size[0][-1])
            self._add("row")
        elif text in (r"\hspace", r"\mspace"):
            stream.accept("*")
            if not (size_given := stream.word()).startswith("-"):
                self.space = APART
                if re.match(r"[1-9][0-9.]*(em|cm|in)|[0-9]{2}[0-9.]*(pt|mm)|[0.]+[3-9][0-9]*(cm|in)", size_given):
                    self._add("gap")
        elif text in known.IGNORED_WITH_ARGUMENT:
            stream.accept("*")
            stream.argument()
        elif text in (r"\MoveEqLeft", r"\displaybreak"):
            stream.optional()
        elif text == r"\eqno":
            stream.pending.clear()
        elif text in known.REFERENCES:
            stream.optional()
            stream.argument()
            self._add("word", "see")
        else:
            return text in known.IGNORED
        return True

    def _bracket(self, text: str) -> bool:
        size = ""
        if text in (r"\left", r"\right") or text in known.SIZES:
            size, text = text, self.stream.argument()[0].text if self.stream.peek() != "{" else self.stream.word()
            text = {"<": r"\langle", ">": r"\rangle"}.get(text, known.SYNONYMS.get(text, text))
        opens, closes = size == r"\left" or size.endswith("l"), size == r"\right" or size.endswith("r")
        if text in known.BRACKETS or (text in ("|", ".") and opens):
            self._add("opening", text, closing=size)
        elif text in known.BRACKETS.values() or (text in ("|", ".") and closes):
            self._add("closing", text, closing=size)
        elif text == "|":
            self._add("bar", text, closing=size)
        elif size and text:
            self.stream.push([self.token._replace(text=text)])
        else:
            return False
        return True

    def _structure(self, text: str) -> bool:
        if text == "{":
            self._group(self.stream.until("}"))
        elif text in ("^", "_"):
            self._script(text, self._argument())
        elif text in _RAISED:
            while self.stream.peek() in _RAISED:
                text += self.stream.take().text
            self._script("^", self._inner([self.token._replace(text=_RAISED[each]) for each in text]).finished())
        elif text in (r"\frac", r"\binom"):
            self._add(text[1:], "", self._argument(), self._argument())
        elif text == r"\sqrt":
            index = self._inner(self.stream.optional() or []).finished()
            self._add("root", "", self._argument(), index)
        elif text in (r"\stackrel", r"\overset", r"\underset", r"\xrightarrow"):
            self._annotated(text)
        elif text == r"\not" and self.stream.accept("="):
            self._add("relation", "!=")
        elif text == r"\not":
            self.stream.argument()
            self._add("relation", text)
        elif text == r"\begin":
            self._environment(self.stream.word())
        elif text in (r"\underbrace", r"\overbrace"):
            self._add("group", "{", self._argument(), closing="}")
            if self.stream.accept("_" if text == r"\underbrace" else "^"):
                self.stream.argument()
        elif text == r"\resizebox":
            *_, content = (self.stream.argument() for _ in range(3))
            self._splice(self._inner([token for token in content if token.text != "$"]).flat())
        elif text in known.WRAPPERS or text == r"\textcolor":
            self.stream.optional()
            if text == r"\textcolor":
                self.stream.argument()
            self._group(self.stream.argument())
        else:
            return False
        return True

    def _group(self, tokens: list[Token]) -> None:
        """Braces print nothing, so they are kept only where they hold a value together."""
        if len(tokens) == 1 and tokens[0].text == ",":
            self._add("sign", "{,}")
            return
        inner = self._inner(tokens)
        items = inner.finished()
        loose = any(item.kind in ("relation", "opening", "closing", "bar", "row") for item in items)
        before = [item.kind for item in self.items[-3:] if item.kind != "script"]
        if loose:
            self._splice(inner.items)
        elif before[-1:] == ["function"] and any(item.starts_value for item in items):
            self._add("group", "{", _unspaced(items), closing="}")
        elif (
            (len(items) == 1 and not items[0].is_bracket)
            or not any(item.starts_value for item in items)
            or (items[0].kind == "word" and all(item.kind == "word" for item in items))
        ):
            self._splice(items)
        else:
            self._add("group", "{", _unspaced(items), closing="}")

    def _script(self, sign: str, items: list[Item]) -> None:
        """A star or a prime is part of a name, even where it shares a script with a power, as in w^{*2}."""
        marks = 0
        while marks < len(items) and items[marks].text in ("*", r"\star", "'"):
            self._add("mark", "'" if items[marks].text == "'" else "*")
            marks += 1
        if self.items and self.items[-1].matches("relation", "~", "->", "=") and _is_limit(items):
            self.items[-1] = replace(self.items[-1], parts=(items,))
        elif items[marks:]:
            self._add("script", sign, items[marks:])

    def _annotated(self, command: str) -> None:
        """A relation with a note on it: a label, `def`, or the limit under an arrow."""
        if command == r"\xrightarrow":
            below = self._inner(self.stream.optional() or []).finished()
            self._add("relation", "->", [*below, *self._argument()])
            return
        note, base = self._argument(), self._argument()
        if spelling(base) == r"\lim":
            self._splice(base)
            self._script("_", note)
        elif len(base) != 1 or base[0].kind != "relation":
            self._add("bad", f"`{command}` is read only on a relation")
        elif base[0].text == "=" and _DEFINING.fullmatch(spelling(note)):
            self._add("relation", ":=")
        elif spelling(note).replace(".", "") in ("d", "D", "calD", "p", "P", "as", "iid", "law", "!"):
            self._add("relation", f"{command}{{{spelling(note)}}}{{{base[0].text}}}")
        else:
            self._add("relation", base[0].text, *([note] if _is_limit(note) else []))

    def _environment(self, name: str) -> None:
        body, depth = list[Token](), 0
        if name in _ALIGNED and "".join(token.text for token in self.stream.pending[:-4:-1]) in ("[t]", "[b]", "[c]"):
            self.stream.optional()
        if name in ("array", "alignedat"):
            self.stream.argument()
        while depth or self.stream.peek() != r"\end":
            if not self.stream:
                raise Unreadable(rf"`\begin{{{name}}}` is never closed", self.token.start)
            body.append(self.stream.take())
            depth += (body[-1].text == r"\begin") - (body[-1].text == r"\end")
        self.stream.take()
        self.stream.argument()
        braced = self.items and self.items[-1].matches("opening", r"\{")
        braced = braced and [token.text for token in self.stream.pending[:-3:-1]] == [r"\right", "."]
        if braced:
            del self.items[-1], self.stream.pending[-2:]
        if braced or name.rstrip("*") in ("cases", "dcases"):
            rows = [split(trimmed(row), "cell") for row in split(self._inner(body).finished(), "row") if trimmed(row)]
            parts = [(trimmed(value), [item for cell in rest for item in cell]) for value, *rest in rows]
            if any(relations(row[0]) or not row[1:] or relations(row[1][:1]) for row in rows):
                self._add("bad", "a system of equations is not read, and each case needs `&` before its condition")
            else:
                self._add("cases", "", *(part for row in parts for part in row))
        elif name in _ALIGNED and not (name == "array" and self.items and self.items[-1].kind == "opening"):
            self._splice(self._inner(body).flat())
        elif name in ("pmatrix", "bmatrix"):
            lines = filter(None, split(_unspaced(self._inner(body).finished()), "row"))
            self._add("bad", f"the environment `{name}` is not read", *lines, closing="matrix")
        else:
            self._add("bad", f"the environment `{name[:40]}` is not read")

    def _font(self, text: str) -> None:
        if text in _SWITCHES:
            rest, self.stream.pending = self.stream.pending[::-1], []
            self.stream.push([self.token._replace(text="{"), *rest, self.token._replace(text="}")])
            text = _SWITCHES[text]
        if text in known.ACCENTS:
            self._add("accent", known.ACCENTS[text], self._argument())
        elif text in known.BOLD:
            self._add("bold", text, self._argument())
        elif text in known.TEXT or text in known.UPRIGHT:
            self.stream.accept("*")
            self._words(text, self.stream.argument())
        elif text.startswith(FAILED):
            self._add("bad", text.removeprefix(FAILED))
        elif text in known.REFUSED:
            self._add("bad", f"`{text}` {known.REFUSED[text]}", closing=text)
        elif text[0] == "\\" and text[1:].isalpha():
            self._add("bad", f"unknown command `{text[:40]}`. Define it with `\\newcommand` in this file")
        else:
            self._add("bad", f"unexpected `{text}`" if text.isprintable() else f"unexpected U+{ord(text[-1]):04X}")

    def _words(self, font: str, tokens: list[Token]) -> None:
        """Runs of letters become words. In text, $...$ is mathematics again."""
        inner = self._inner(tokens)
        stream, prose = inner.stream, font in known.TEXT
        while stream:
            if stream.peek() in ("$", r"\("):
                maths = stream.until("$" if stream.take().text == "$" else r"\)")
                inner._splice(inner._inner(maths).flat())
            elif stream.peek() in _SWITCHES or (prose and stream.peek() in ("{", "}")):
                stream.take()
            elif _is_letter(stream.peek()):
                inner.token = stream.take()
                word = inner.token.text
                while _continues_word(stream, prose):
                    word += stream.take().text.lstrip("\\")
                inner.space = max(inner.space, inner.token.spaced * APART)
                inner._add(_kind_of_word(word, font), word)
            else:
                inner._step()
        self._splice(inner.items)
        self.space = max(self.space, inner.space)


def _doubled(token: Token, stream: Stream) -> str:
    """The command whose name comes straight after \\\\, as it does in text that was quoted once too often."""
    name, end = "", token.end
    for each in stream.pending[:-12:-1]:
        if not each.text.isalpha() or each.start != end:
            break
        name, end = name + each.text, each.end
    tables = (known.LETTERS, known.RELATIONS, known.OPERATORS, known.SYNONYMS, known.UPRIGHT, known.SIGNS)
    is_known = name in (*known.FUNCTIONS, "frac", "sqrt", "left") or any("\\" + name in table for table in tables)
    return name if is_known else ""


def _is_limit(items: Items) -> bool:
    return any(item.text.startswith("->") for item in relations(items))


def _is_letter(text: str) -> bool:
    return len(text) == 1 and unicodedata.name(text, "").startswith("LATIN") and text.isalpha()


def _continues_word(stream: Stream, prose: bool) -> bool:
    if not stream or (prose and stream.pending[-1].spaced):
        return False
    return _is_letter(text := stream.peek()) or text == r"\_" or (text.isascii() and text.isdigit())


def _kind_of_word(word: str, font: str) -> str:
    if word in known.FUNCTIONS:
        return "function"
    if len(word) == 1 and (font == r"\mathit" or (word not in "diEP" and font != r"\operatorname")):
        return "letter"
    return "name" if font == r"\mathit" else "operator" if font == r"\operatorname" and word != "d" else "word"


def _unspaced(items: Items) -> list[Item]:
    return [item for item in items if item.kind != "gap"]


def _inline(items: list[Item]) -> list[Item]:
    return _unspaced(paired(items))
