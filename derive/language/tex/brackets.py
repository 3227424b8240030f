"""Pairs brackets and bars into groups. A bracket without a partner spoils only its own side of a relation."""

from dataclasses import replace

from derive.language.tex.items import APART, DEPTH, Item, Items
from derive.language.tex.vocabulary import BRACKETS

_PARTNERS: dict[str, tuple[str, ...]] = {opening: (closing,) for opening, closing in BRACKETS.items()}
# Round and square brackets pair with each other for the sake of intervals.
_PARTNERS |= {"(": (")", "]"), "[": (")", "]"), "|": ("|",), ".": ("|",)}


def paired(items: Items) -> list[Item]:
    levels: list[list[Item]] = [[]]
    items = _without_blanks(items)
    for at, item in enumerate(items):
        if item.kind == "row" and any(each.kind == "relation" for each in _after_spacing(items, at)):
            _abandon(levels)
        if item.kind == "opening":
            if len(levels) > DEPTH:
                raise item.refusal(f"the formula is nested too deeply: the limit is {DEPTH} levels")
            levels.append([item])
        elif item.kind == "closing" and len(levels) > 1 and item.text in _PARTNERS[levels[-1][0].text]:
            opening, *inside = levels.pop()
            levels[-1].append(_group(opening, _bars(inside), item))
        elif item.matches("closing", "|", r"\rvert"):
            levels[-1].append(replace(item, kind="bar", text="|"))
        else:
            levels[-1].append(item)
    _abandon(levels)
    return _bars(levels[0])


def _after_spacing(items: Items, at: int) -> list[Item]:
    return [item for item in items[at + 1 : at + 8] if item.kind not in ("gap", "cell")][:1]


def _abandon(levels: list[list[Item]]) -> None:
    """Put back, as they stand, the contents of brackets that are never closed."""
    for opening, *inside in levels[1:]:
        levels[0] += [replace(opening, kind="bad", text=f"`{opening.text}` is never closed"), *inside]
    del levels[1:]


def _without_blanks(items: Items) -> list[Item]:
    """Drop \\left. and \\right., which carry a bracket over a line's end, but keep the \\left. of an evaluation bar."""
    opened, kept = list[int](), set[int]()
    for at, item in enumerate(items):
        if item.kind == "opening" and item.closing == r"\left":
            opened.append(at)
        elif item.kind == "closing" and item.closing == r"\right" and opened:
            first, scripts = opened.pop(), items[at + 1 : at + 3]
            if item.text in ("|", r"\rvert") and any(each.matches("script", "_") for each in scripts):
                kept |= {first, at} if items[first].text == "." else set()
    return [
        replace(item, text="|") if at in kept and item.kind == "closing" else item
        for at, item in enumerate(items)
        if at in kept or item.text != "." or item.kind not in ("opening", "closing")
    ]


def _group(opening: Item, inside: Items, closing: Item) -> Item:
    kept, space = list[Item](), 0
    for item in inside:
        if item.kind in ("row", "cell", "gap"):
            space = APART
        else:
            kept.append(replace(item, space=space) if space else item)
            space = 0
    text, last = ("|", "|") if opening.text == r"\lvert" else (opening.text, closing.text)
    return Item("group", text, opening.start, closing.end, (kept,), opening.space, last)


def _bars(items: list[Item]) -> list[Item]:
    """Bars that do not say which way they face. Each closes the last one of its size if it can, and else opens."""
    bars = [at for at, item in enumerate(items) if item.kind == "bar"]
    if len(bars) < 2:
        return items
    for eager in (True, False):
        if (result := _paired_bars(items, eager)) is not None:
            return result
    cause = r"these bars can be paired in more than one way, or in none. Write `\left| ... \right|`"
    return [replace(item, kind="bad", text=cause) if item.kind == "bar" else item for item in items]


def _paired_bars(items: list[Item], eager: bool) -> list[Item] | None:
    """Unless `eager`, a bar that has a value on both sides opens, as the second does in |1 - 2|x||."""
    levels: list[list[Item]] = [[]]
    for at, item in enumerate(items):
        if item.kind != "bar":
            if item.kind == "relation" and len(levels) > 1:
                return None
            levels[-1].append(item)
            continue
        level, ahead = levels[-1], items[at + 1 : at + 3]
        after_value = len(level) > (len(levels) > 1) and level[-1].ends_value
        before_value = bool(ahead) and ahead[0].starts_value
        if len(levels) > 1 and level[0].closing == item.closing and after_value and (eager or not before_value):
            levels.pop()
            levels[-1].append(_group(level[0], level[1:], item))
        elif ahead and ahead[0].kind == "script" and any(each.matches("script", "_") for each in ahead):
            level.append(item)
        elif len(levels) > DEPTH or (after_value and ahead and ahead[0].matches("sign", "+", "-") and _has_bars(level)):
            return None
        else:
            levels.append([item])
    return levels[0] if len(levels) == 1 else None


def _has_bars(items: Items) -> bool:
    """Whether the last term has a pair of bars, with something after it."""
    for item in reversed(items[-20:-1]):
        if item.kind in ("sign", "relation") or item.matches("group", "|"):
            return item.kind == "group"
    return False
