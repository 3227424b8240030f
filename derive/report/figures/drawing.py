"""A plot as PDF, SVG and PNG. Curves differ in line and marker as well as in shade, so greyscale loses nothing."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from derive.report.figures.plots import Curve, Plot

FORMATS = ("pdf", "svg", "png")
_INCHES = (3.35, 2.45)
"""One column of a two-column journal, 8.5 cm wide, with its lettering at full size."""

_LOOKS = (("#d55e00", "--", "v"), ("#000000", "-", "o"), ("#0060a0", "-.", "^"), ("#707070", "-", "s"))
_GUIDES = ((0, (1, 1.5)), (0, (5, 2)), (0, (4, 1.5, 1, 1.5, 1, 1.5)))
_STYLE: dict[Any, Any] = {
    "font.family": ["cmr10", "DejaVu Serif"],
    "font.size": 9,
    "mathtext.fontset": "cm",
    "axes.formatter.use_mathtext": True,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.fontsize": 8.5,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "svg.hashsalt": "derive",
}
_UNDATED: dict[str, dict[str, Any]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}


def can_draw(mathematics: str) -> bool:
    """Matplotlib knows only a part of LaTeX."""
    from matplotlib.mathtext import MathTextParser

    try:
        with warnings.catch_warnings(action="ignore"):
            MathTextParser("path").parse(f"${mathematics}$")
    except ValueError:
        return False
    return True


@contextmanager
def _quiet_fonts() -> Iterator[None]:
    """fontTools remarks on the dates in the Computer Modern files each time that one is embedded."""
    logger = logging.getLogger("fontTools")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def drawn(plot: Plot) -> dict[str, bytes]:
    """The file in each format. The same numbers give the same bytes, and the caller's settings are left alone."""
    import matplotlib.style
    from matplotlib.figure import Figure
    from matplotlib.ticker import FuncFormatter, MaxNLocator

    with matplotlib.style.context(["default", _STYLE]), _quiet_fonts():
        figure = Figure(figsize=_INCHES, layout="constrained")
        axes = figure.add_subplot(xlabel=plot.x_label, ylabel=plot.y_label)
        computed = [curve for curve in plot.curves if not curve.guide]
        looks = _LOOKS[1:2] if len(computed) == 1 else _LOOKS[1:3] if len(computed) == 2 else _LOOKS
        for curve, look in zip(computed, looks, strict=False):
            _draw(axes, curve, *look)
        for curve, dashes in zip((curve for curve in plot.curves if curve.guide), _GUIDES, strict=False):
            axes.plot(curve.x, curve.y, color="#505050", linestyle=dashes, linewidth=1, label=curve.label)
        for axis in (axes.xaxis, axes.yaxis) if plot.decades else ():
            low, high = axis.get_view_interval()
            whole = high - low >= 2
            axis.set_major_locator(MaxNLocator(6, integer=whole, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(FuncFormatter(lambda power, _: f"$10^{{{round(power, 6) + 0:g}}}$"))
        axes.legend(handlelength=2.6)
        files = {}
        for kind in FORMATS:
            figure.savefig(buffer := io.BytesIO(), format=kind, dpi=300, metadata=_UNDATED[kind])
            files[kind] = buffer.getvalue()
        return files


def _draw(axes: Any, curve: Curve, colour: str, line: str, marker: str) -> None:
    style = {"linestyle": line, "linewidth": 1, "marker": marker, "markersize": 3.5, "markeredgewidth": 0.7}
    axes.plot(curve.x, curve.y, color=colour, markerfacecolor="white", label=curve.label, **style)
    if curve.sampled:
        axes.errorbar(curve.x, curve.y, curve.error, fmt="none", ecolor=colour, elinewidth=0.7, capsize=1.5)
