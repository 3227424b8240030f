"""The document's own macros: their definitions are recorded, and their uses expanded, as TeX would."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from derive.errors import InputError
from derive.language.tex import packages
from derive.language.tex.tokens import DIRECTIVE, FAILED, Stream, Token, Unreadable, scan
from derive.language.tex.vocabulary import words

_MOST_IN_ONE_USE = 20_000
_MOST_IN_ALL = 2_000_000
_MOST_FILES = 50
_LONGEST_GROUP = 200
_READ_AS = re.compile(r"\s*read\s+(\{.+\})\s+as\s+([^%\s][^%]*)(?:%.*)?", re.IGNORECASE)
_LOADING = {r"\input": ".tex", r"\usepackage": ".sty", r"\RequirePackage": ".sty"}
_COMMANDS = (r"\newcommand", r"\renewcommand", r"\providecommand", r"\DeclareRobustCommand")
_OF_TWO = (r"\frac", r"\tfrac", r"\dfrac", r"\binom", r"\tbinom", r"\dbinom")
# Tests that TeX closes with \fi. Other commands that start with "if", such as \iff and \ifthenelse, have none.
_TESTS = {"\\if" + name for name in ["", *words("true false x num dim odd case mmode defined cat vmode hmode pdf")]}


@dataclass(frozen=True)
class _Macro:
    body: list[Token]
    count: int = 0
    default: list[Token] | None = None
    """The first argument, where that is optional."""
    sized: bool = False
    """Whether a star or a size may follow, as with a paired delimiter."""
    final: bool = False
    """Whether the body is a command as LaTeX has it, whatever the document later makes of that name."""
    refusal: str = ""


def read_as(token: Token) -> re.Match[str] | None:
    """The group and the name in `% derive: read {group} as name`."""
    return _READ_AS.fullmatch(token.text, len(DIRECTIVE)) if token.text.startswith(DIRECTIVE) else None


def _typed(tokens: list[Token]) -> str:
    return "".join(" " * token.spaced + token.text for token in tokens).strip()


class Macros:
    """`files` gives the text of a file that the preamble loads, or nothing if it is not the author's own."""

    def __init__(self, files: Callable[[str], str] | None = None) -> None:
        self._files, self._loaded = files, set[str]()
        self._known: dict[str, _Macro] = {}
        self._spent = 0
        self._groups: dict[int, dict[str, list[Token]]] = {}
        """By their number of tokens, the groups that are read as names."""

    def defines(self, name: str) -> bool:
        return name in self._known

    def expand(self, tokens: list[Token]) -> Iterator[Token]:
        """The tokens without definitions and macros. A use that cannot be expanded becomes one FAILED token."""
        stream = Stream(tokens)
        # `floor` counts the source's own tokens that are left; those above it come from the macro `use`.
        floor, spent, use = len(tokens), 0, stream.last
        while stream:
            fresh = len(stream.pending) <= floor
            token = stream.take()
            if fresh:
                floor, spent, use = len(stream.pending), self._spent, token
            if token.text[0] != "\\":
                yield from self._named(token, stream)
                floor = min(floor, len(stream.pending))
                continue
            try:
                done, again = self._step(token, stream)
                floor = min(floor, len(stream.pending))
                stream.push(again)
                if self._spent - spent > _MOST_IN_ONE_USE:
                    raise Unreadable(f"`{use.text}` expands without end, or to more than can be read", use.start)
                yield from done
            except Unreadable as failure:
                if not stream:
                    raise
                del stream.pending[floor:]
                yield token._replace(text=FAILED + failure.cause)
            if self._spent > _MOST_IN_ALL:
                raise InputError(f"the macros expand to too much text: the limit is {_MOST_IN_ALL:,} tokens")

    def _named(self, token: Token, stream: Stream) -> list[Token]:
        """The token itself, or the name for the group that it opens."""
        if (match := read_as(token)) and len(group := scan(match[1])) <= _LONGEST_GROUP:
            self._groups.setdefault(len(group), {})[_typed(group)] = scan(match[2].strip())[:_LONGEST_GROUP]
        for length, names in self._groups.items() if token.text == "{" else ():
            if name := names.get(_typed([token, *stream.pending[:-length:-1]])):
                del stream.pending[1 - length :]
                return [token._replace(text=each.text) for each in name]
        return [token]

    def _step(self, token: Token, stream: Stream) -> tuple[list[Token], list[Token]]:
        """What a command leaves: tokens that are finished, and tokens to read again."""
        name = token.text
        if name in _LOADING and self._files:
            self._load(name, "".join(each.text for each in stream.pending[:-200:-1]), self._files)
        if name in (r"\begin", r"\end") and stream.peek() == "{":
            ahead = "".join(each.text for each in stream.pending[:-40:-1])
            self._files = None if ahead.startswith("{document}") else self._files
            if (key := name + ahead[: ahead.find("}") + 1]) in self._known:
                stream.argument()
                name = key
        if macro := self._known.get(name):
            body = self._use(token, macro, stream)
            return (body, []) if macro.final else ([], body)
        if (printed := packages.expansion(token, stream)) is not None:
            self._spent += len(printed)
            return [], printed
        if name == r"\iffalse":
            return [], _otherwise(stream)
        if name in _OF_TWO or (name == r"\sqrt" and stream.peek() in self._known):
            return [token], self._braced(stream, 1 if name == r"\sqrt" else 2)
        return ([], []) if self._define(name, stream) else ([token], [])

    def _load(self, command: str, ahead: str, files: Callable[[str], str]) -> None:
        """Only the file's macros are kept."""
        match = re.match(r"(?:\[[^]]*\])?\{([^{}]*)\}|([\w./-]+)\n", ahead)
        for stem in (match[1] or match[2] or "").split(",") if match else ():
            name = stem if stem.endswith((".tex", ".sty")) else stem + _LOADING[command]
            if name in self._loaded or len(self._loaded) >= _MOST_FILES or not (text := files(name)):
                continue
            self._loaded.add(name)
            with suppress(Unreadable):
                for token in self.expand(scan(text)):
                    if token.text.startswith(DIRECTIVE):
                        raise InputError(f"the `% derive:` comments of `{name}` are not read", "Move them to this file")

    def _braced(self, stream: Stream, count: int) -> list[Token]:
        """Arguments with a macro among them in braces, since in \\frac\\a\\b each macro is one whole argument."""
        tokens = list[Token]()
        for _ in range(count):
            if stream.peek() == "{":
                ahead, depth = stream.pending[:-200:-1], 0
                for length, token in enumerate(ahead, 1):
                    depth += (token.text == "{") - (token.text == "}")
                    if depth == 0 and token.text == "}":
                        tokens += [stream.take() for _ in range(length)]
                        break
            elif stream.peek() in self._known:
                token = stream.next()
                tokens += [token._replace(text="{"), token, token._replace(text="}")]
            elif stream.peek().isalnum():
                tokens.append(stream.next())
        return tokens

    def _use(self, use: Token, macro: _Macro, stream: Stream) -> list[Token]:
        if macro.refusal:
            raise Unreadable(f"`{use.text}` {macro.refusal}", use.start)
        if macro.sized and not stream.accept("*"):
            stream.optional()
        arguments = []
        if macro.default is not None:
            given = stream.optional()
            arguments.append([Token(t.text, use.start, use.end) for t in macro.default] if given is None else given)
        arguments += [stream.argument() for _ in range(macro.count - len(arguments))]
        end, body, parts = max(use.end, stream.last.end), list[Token](), iter(macro.body)
        for part in parts:
            if part.text == "#" and (part := next(parts, part)).text in list("123456789"[: len(arguments)]):
                body += arguments[int(part.text) - 1]
            else:
                body.append(Token(part.text, use.start, end, part.spaced or not body))
            if len(body) > _MOST_IN_ONE_USE:
                break
        self._spent += len(body) + sum(map(len, arguments)) + 1
        return body

    def _define(self, command: str, stream: Stream) -> bool:
        """Record the definition that this command starts, if it starts one."""
        if command in _COMMANDS:
            stream.accept("*")
            name, macro = stream.word(), _with_arguments(stream)
            if command != r"\providecommand" or name not in self._known:
                self._known[name] = macro
        elif command in (r"\newenvironment", r"\renewenvironment"):
            stream.accept("*")
            name = stream.word()
            self._known[rf"\begin{{{name}}}"] = _with_arguments(stream)
            self._known[rf"\end{{{name}}}"] = _Macro(_body(stream))
        elif command in (r"\def", r"\gdef", r"\edef"):
            name = stream.next().text
            pattern = "".join(token.text for token in stream.until("{")).strip()
            simple = "#1#2#3#4#5#6#7#8#9".startswith(pattern) and command != r"\edef"
            refusal = "" if simple else r"is defined in a way that is not read: use \newcommand"
            self._known[name] = _Macro(stream.until("}"), len(pattern) // 2, refusal=refusal)
        elif command == r"\let":
            name = stream.next().text
            stream.accept("=")
            meaning = stream.next()
            self._known[name] = self._known.get(meaning.text, _Macro([meaning], final=True))
        elif command == r"\DeclareMathOperator":
            stream.accept("*")
            name = stream.word()
            self._known[name] = _Macro([*scan(r"\operatorname{"), *_body(stream), *scan("}")])
        elif command == r"\DeclarePairedDelimiter":
            name = stream.word()
            body = [*scan(r"\left"), *_body(stream), *scan(r"#1\right"), *_body(stream)]
            self._known[name] = _Macro(body, 1, sized=True)
        elif command in (r"\NewDocumentCommand", r"\RenewDocumentCommand", r"\DeclareDocumentCommand"):
            name, pattern = stream.word(), stream.word()
            refusal = "" if set(pattern) <= {"m"} else r"is defined in a way that is not read: use \newcommand"
            self._known[name] = _Macro(_body(stream), len(pattern), refusal=refusal)
        else:
            return False
        return True


def _body(stream: Stream) -> list[Token]:
    return [token for token in stream.argument() if token.text != "\n"]


def _with_arguments(stream: Stream) -> _Macro:
    """The rest of a \\newcommand: [count][default]{body}."""
    count = "".join(token.text for token in stream.optional() or [])
    default = stream.optional()
    return _Macro(_body(stream), int(count) if count in list("123456789") else 0, default)


def _otherwise(stream: Stream) -> list[Token]:
    """Pass over what \\iffalse hides."""
    depth = 0
    while stream:
        text = stream.take().text
        if depth == 0 and text in (r"\fi", r"\else"):
            return []
        depth += (text in _TESTS) - (text == r"\fi")
    raise Unreadable(r"`\iffalse` is never closed", stream.last.start)
