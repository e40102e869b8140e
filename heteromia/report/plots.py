"""Line charts in colours that stay apart for colour-blind readers, and markers that do in print."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Self

import matplotlib
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from heteromia.names import printable
from heteromia.report.document import Figure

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


@dataclass(frozen=True)
class Series:
    label: str
    x: Any
    y: Any
    low: Any = None
    high: Any = None
    line: str = "-"
    """A Matplotlib line style; "" draws points, with error bars."""
    is_guide: bool = False
    """A grey line without markers, such as chance or a bound."""
    x_range: tuple[float, float] | None = None
    """A single point's interval."""

    @classmethod
    def of(cls, label: str, x: Any, means: Any, name: str, line: str = "-") -> Self:
        """A frame's column, with its interval."""
        return cls(label, x, means[name], means[f"{name}_low"], means[f"{name}_high"], line)


@dataclass(frozen=True)
class Axis:
    label: str
    is_log: bool = False
    is_percent: bool = False
    limits: tuple[float, float] | None = None
    ticks: Sequence[float] = field(default=())
    names: Sequence[str] = ()
    """In place of the ticks' numbers."""
    is_whole: bool = False


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def chart(key: str, title: str, caption: str, x: Axis, y: Axis, series: Sequence[Series]) -> Figure:
    with _styled():
        canvas = Canvas(figsize=(5.2, 3.3 + 0.2 * ((len(series) + 1) // 2)), layout="constrained")
        axes = canvas.subplots()
        handles = [_draw(axes, *each) for each in zip(series, _looks(series), strict=True)]
        for name, axis in (("x", x), ("y", y)):
            _set_axis(axes, name, axis)
        axes.grid(alpha=0.25, linewidth=0.5)
        labels = [printable(each.label)[:34] for each in series]
        canvas.legend(handles, labels, loc="outside lower center", ncols=2)
        png, pdf = io.BytesIO(), io.BytesIO()
        canvas.savefig(png, format="png", dpi=150, metadata={"Software": None})
        canvas.savefig(pdf, format="pdf", metadata={"CreationDate": None, "Creator": None})
    return Figure(key, title, caption, png.getvalue(), pdf.getvalue())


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
        drawn.set_ticklabels(names, rotation=90 * (len("  ".join(names)) > 55))


def roc_chart(key: str, title: str, curves: Sequence[Series]) -> Figure:
    lowest = min(min(curve.x) for curve in curves)
    ticks = [tick for tick in (0.001, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1) if tick >= lowest]
    return chart(
        key,
        title,
        "Above the diagonal an attack beats chance. The left end matters most: members found "
        "with few false accusations. It stops where non-members are too few to measure.",
        Axis("False positive rate", True, True, ticks=ticks if len(ticks) < 7 else ()),
        Axis("True positive rate", True, True, (lowest / 2, 1.1)),
        [*curves, Series("chance", [lowest, 1], [lowest, 1], line=":", is_guide=True)],
    )
