"""A strict reader of LaTeX. It translates into the checker's plain language, which is also the reading shown.

It consumes all of a formula or refuses it, and names an ambiguity instead of guessing. The stages are `tokens`,
`macros`, `document` (which finds the displays), `layout` and `brackets` (what is on the page), `rows` (claims,
conditions and remarks), `expressions` (one side), and `chains` (the Lines). `scope` holds what is known of each name,
from the displays, the `comments` and the `prose`. `writing` goes the other way.
"""

from derive.language.tex.reading import formula, lines
from derive.language.tex.writing import written

__all__ = ["formula", "lines", "written"]
