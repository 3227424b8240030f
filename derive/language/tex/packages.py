"""Commands of the physics package and its like, as the plain LaTeX that they print."""

from derive.language.tex.tokens import Stream, Token, scan

_FENCES = {
    r"\abs": ("|", "|"),
    r"\vqty": ("|", "|"),
    r"\pqty": ("(", ")"),
    r"\bqty": ("[", "]"),
    r"\floor": (r"\lfloor", r"\rfloor"),
    r"\ceil": (r"\lceil", r"\rceil"),
    r"\eval": (".", "|"),
    r"\order": ("(", ")"),
}
_DERIVATIVES = {r"\dv": r"\mathrm{d}", r"\odv": r"\mathrm{d}", r"\pdv": r"\partial"}


def expansion(use: Token, stream: Stream) -> list[Token] | None:
    """What the command stands for, with its arguments taken from the stream; or None if it is not one of these."""

    def own(text: str) -> list[Token]:
        return [use._replace(text=token.text, spaced=False) for token in scan(text)]

    if use.text == r"\qty" and stream.peek() in ("(", "["):
        return []
    if use.text in _FENCES and stream.peek() in ("{", "*"):
        stream.accept("*")
        opening, closing = _FENCES[use.text]
        name = "O" * (use.text == r"\order")
        return [*own(rf"{name}\left{opening}"), *stream.argument(), *own(rf"\right{closing}")]
    if use.text not in _DERIVATIVES:
        return None
    stream.accept("*")
    order, arguments = stream.optional(), [stream.argument()]
    while stream.peek() == "{" and len(arguments) < 2 + (use.text == r"\pdv"):
        arguments.append(stream.argument())
    body, *variables = arguments if arguments[1:] else [[], *arguments]
    d, power = own(_DERIVATIVES[use.text]), [*own("^{"), *order, *own("}")] if order else []
    below = [token for variable in variables for token in (*d, *variable, *power)]
    return [*own(r"\frac{"), *d, *(own("^2") if variables[1:] else power), *body, *own("}{"), *below, *own("}")]
