"""A report's charts. Drawing is slow, so a run shares it out and keeps the result."""

import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import numpy as np

from heteromia.report.charts.chart_parts import Axis, Series
from heteromia.report.documents.document import Figure
from heteromia.runtime.cache import Cache
from heteromia.runtime.pool import Pool
from heteromia.runtime.processes import loading

__all__ = ["Axis", "Series", "chart", "drawn_in", "load_matplotlib", "roc_chart"]

_Drawer = Callable[[Axis, Axis, Sequence[Series]], Callable[[], Sequence[bytes]]]
_drawer: ContextVar[_Drawer | None] = ContextVar("drawer", default=None)


@contextmanager
def drawn_in(pool: Pool, cache: Cache) -> Iterator[None]:
    """Charts made within are drawn side by side, unless the cache has them."""
    code = version("matplotlib"), Path(__file__).with_name("drawing.py").read_bytes()

    def images(x: Axis, y: Axis, series: Sequence[Series]) -> list[bytes]:
        def drawn() -> list[np.ndarray]:
            return [np.frombuffer(image, np.uint8) for image in pool.call(_draw, x, y, series)]

        shown = [[np.asarray(v).tolist() for v in vars(each).values()] for each in (x, y, *series)]
        return [image.tobytes() for image in cache.get("figure", (shown, code), drawn)]

    threads = ThreadPoolExecutor(pool.workers)
    token = _drawer.set(lambda *parts: threads.submit(images, *parts).result)
    try:
        yield
    finally:
        _drawer.reset(token)
        threads.shutdown(wait=False, cancel_futures=True)


def load_matplotlib() -> None:
    with loading():
        import_module("heteromia.report.charts.drawing")


def _draw(x: Axis, y: Axis, series: Sequence[Series]) -> tuple[bytes, bytes]:
    from heteromia.report.charts.drawing import draw  # which loads Matplotlib

    return draw(x, y, series)


def chart(key: str, title: str, caption: str, x: Axis, y: Axis, series: Sequence[Series]) -> Figure:
    if drawer := _drawer.get():
        return Figure(key, title, caption, drawer(x, y, series))
    return Figure(key, title, caption, functools.cache(lambda: _draw(x, y, series)))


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
