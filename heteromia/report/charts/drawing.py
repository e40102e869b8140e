"""Line charts in colours that stay apart for colour-blind readers, and markers that do in print."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any

import matplotlib
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from heteromia.names import printable
from heteromia.report.charts.chart_parts import LONGEST_LEGEND, Axis, Series

_OKABE_ITO = [
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#000000",
    "#999999",
]
_MARKERS = "osD^vP*X<"
# The usual attacks look the same in every figure.
_FIXED_LOOKS = {"nasr": 0, "loss": 1, "blind": 2, "lira": 3, "rmia": 4, "insider": 6}
_STYLE: Any = {
    "text.parse_math": False,  # a dollar sign in a user's name is a dollar sign
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "pdf.fonttype": 42,
}


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def draw(x: Axis, y: Axis, series: Sequence[Series]) -> tuple[bytes, bytes]:
    """As PNG and as PDF."""
    with _styled():
        canvas = Canvas(figsize=(5.2, 3.3 + 0.2 * ((len(series) + 1) // 2)), layout="constrained")
        axes = canvas.subplots()
        handles = [_draw(axes, *each) for each in zip(series, _looks(series), strict=True)]
        for name, axis in (("x", x), ("y", y)):
            _set_axis(axes, name, axis)
        axes.grid(alpha=0.25, linewidth=0.5)
        labels = [printable(each.label)[:LONGEST_LEGEND] for each in series]
        canvas.legend(handles, labels, loc="outside lower center", ncols=2)
        canvas.draw_without_rendering()  # or each format would lay it out again
        canvas.set_layout_engine(None)
        png, pdf = io.BytesIO(), io.BytesIO()
        canvas.savefig(png, format="png", dpi=150, metadata={"Software": None})
        canvas.savefig(pdf, format="pdf", metadata={"CreationDate": None, "Creator": None})
    return png.getvalue(), pdf.getvalue()


def _looks(series: Sequence[Series]) -> list[int]:
    fixed = [_FIXED_LOOKS.get(each.label.removesuffix(", informed")) for each in series]
    free = (look for look in count() if look not in fixed)
    return [next(free) if look is None else look for look in fixed]


def _draw(axes: Any, series: Series, look: int) -> Any:
    if series.is_guide:
        return axes.plot(series.x, series.y, series.line, color="#666666", linewidth=1)[0]
    colour, marker = _OKABE_ITO[look % len(_OKABE_ITO)], _MARKERS[look % len(_MARKERS)]
    if series.low is not None and series.line:
        axes.fill_between(series.x, series.low, series.high, color=colour, alpha=0.12, linewidth=0)
    elif series.low is not None:
        axes.vlines(series.x, series.low, series.high, color=colour, linewidth=1)
    if series.x_range:
        axes.hlines(series.y, *series.x_range, color=colour, linewidth=1)
    drawn = {"linestyle": series.line, "color": colour, "marker": marker, "markersize": 4.5}
    return axes.plot(series.x, series.y, **drawn)[0]


def _set_axis(axes: Any, name: str, axis: Axis) -> None:
    axes.set(**{f"{name}label": axis.label, f"{name}scale": "log" if axis.is_log else "linear"})
    if axis.limits:
        axes.set(**{f"{name}lim": axis.limits})
    drawn = getattr(axes, f"{name}axis")
    if len(axis.ticks):
        drawn.set_ticks(list(axis.ticks))
    elif axis.is_whole:
        drawn.set_major_locator(MaxNLocator(integer=True))
    drawn.set_major_formatter(
        FuncFormatter(lambda v, _: f"{100 * v:g}%" if axis.is_percent else f"{v:,g}")
    )
    drawn.set_minor_formatter(NullFormatter())
    if axis.names:
        names = [printable(each)[:16] for each in axis.names]
        drawn.set_ticklabels(names, rotation=90 if len("  ".join(names)) > 55 else 0)
