"""A report's charts. Drawing is slow, so a run keeps them in its cache."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.metadata import version
from pathlib import Path

import numpy as np

from heteromia.report.chart_parts import Axis, Series
from heteromia.report.document import Figure
from heteromia.runtime.cache import Cache

__all__ = ["Axis", "Series", "chart", "kept_in", "roc_chart"]

_cache: ContextVar[Cache | None] = ContextVar("figures", default=None)


@contextmanager
def kept_in(folder: Path) -> Iterator[None]:
    token = _cache.set(Cache(folder))
    try:
        yield
    finally:
        _cache.reset(token)


def chart(key: str, title: str, caption: str, x: Axis, y: Axis, series: Sequence[Series]) -> Figure:
    def drawn() -> list[np.ndarray]:
        from heteromia.report.drawing import draw

        return [np.frombuffer(image, np.uint8) for image in draw(x, y, series)]

    shown = [
        [np.asarray(value).tolist() for value in vars(each).values()] for each in (x, y, *series)
    ]
    code = version("matplotlib"), Path(__file__).with_name("drawing.py").read_bytes()
    png, pdf = cache.get("figure", (shown, code), drawn) if (cache := _cache.get()) else drawn()
    return Figure(key, title, caption, png.tobytes(), pdf.tobytes())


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
