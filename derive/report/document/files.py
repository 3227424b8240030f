"""A body of LaTeX as a fragment to \\input and as a whole document, and the works that it may cite."""

import re

MARK = "Written by derive. It is replaced when the command is run again."
BIBLIOGRAPHY = "derive"
_PACKAGES = ("amsmath", "amssymb", "amsthm", "booktabs", "graphicx")

_ENTRIES = {
    "opper1995bounds": """@article{opper1995bounds,
  author  = {Opper, Manfred and Haussler, David},
  title   = {Bounds for Predictive Errors in the Statistical Mechanics of Supervised Learning},
  journal = {Physical Review Letters},
  volume  = {75},
  number  = {20},
  pages   = {3772--3775},
  year    = {1995},
}""",
    "clarke1994jeffreys": """@article{clarke1994jeffreys,
  author  = {Clarke, Bertrand S. and Barron, Andrew R.},
  title   = {{J}effreys' Prior is Asymptotically Least Favorable under Entropy Risk},
  journal = {Journal of Statistical Planning and Inference},
  volume  = {41},
  number  = {1},
  pages   = {37--60},
  year    = {1994},
  doi     = {10.1016/0378-3758(94)90153-8},
}""",
    "watanabe2009algebraic": """@book{watanabe2009algebraic,
  author    = {Watanabe, Sumio},
  title     = {Algebraic Geometry and Statistical Learning Theory},
  publisher = {Cambridge University Press},
  year      = {2009},
}""",
}
_MENTIONS = {
    r"(?<=Clarke and Barron)(?!')": r"~\\cite{clarke1994jeffreys}",
    r"Watanabe(?:'s theorem)?": r"\g<0>~\\cite{watanabe2009algebraic}",
    r" \(footnote (\d+)\)": r"~\\cite[note~\1]{opper1995bounds}",
    # The paper's equation numbers would be taken for the document's own.
    r"(?<=\s)\((1[0-2]|[1-9])\)(?=[\s,.;:]|$)(?=[^$]*(?:\$[^$]*\$[^$]*)*$)": r"\\cite[Eq.~(\1)]{opper1995bounds}",
}


def cited(written: str) -> str:
    """One of the program's own sentences, in LaTeX, with a citation for each theorem that it names."""
    for mention, citation in _MENTIONS.items():
        written = re.sub(mention, citation, written)
    return written


def bibliography(*texts: str) -> str:
    """The entries whose keys these texts have."""
    entries = (entry for key, entry in _ENTRIES.items() if any(key in text for text in texts))
    return "\n\n".join([f"% {MARK}", *entries]) + "\n"


def _group(body: str, *settings: str) -> list[str]:
    return [
        r"\begingroup",
        r"\allowdisplaybreaks\setlength{\emergencystretch}{4em}",
        *settings,
        "",
        body,
        "",
        r"\par\endgroup",
    ]


def fragment(body: str, definitions: str = "") -> str:
    """It finds its figures beside itself, from whatever folder it is read."""
    needs = rf"% It needs \usepackage{{{','.join(_PACKAGES)}}}" + rf" and \bibliography{{{BIBLIOGRAPHY}}}" * (
        r"\cite" in body
    )
    beside = r"\ifdefined\CurrentFilePath\ifx\CurrentFilePath\empty\else\graphicspath{{\CurrentFilePath/}}\fi\fi"
    group = _group(body, *[beside] * (r"\includegraphics" in body))
    return "\n".join(filter(None, [f"% {MARK}", f"{needs}.", definitions, "\n".join(group)])) + "\n"


def document(title: str, body: str, definitions: str = "") -> str:
    """It holds the body itself, since the checker follows no \\input."""
    head = [f"% {MARK}", r"\documentclass[a4paper]{article}", r"\usepackage[margin=28mm]{geometry}"]
    head += [rf"\usepackage{{{','.join(_PACKAGES)}}}", *filter(None, [definitions]), r"\begin{document}", ""]
    references = [r"\bibliographystyle{plain}", rf"\bibliography{{{BIBLIOGRAPHY}}}"] * (r"\cite" in body)
    heading = rf"\section*{{\raggedright {title}}}"
    return "\n".join([*head, heading, *_group(body), "", *references, r"\end{document}"]) + "\n"
