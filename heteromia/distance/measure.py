"""The distance between two groups of rows, with its noise floor and p-value."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy

from heteromia.arrays import Floats, Ints, generator, near_one
from heteromia.datasets.encoding import Dataset, Style
from heteromia.distance import gaussian
from heteromia.distance.gaussian import fit, wasserstein
from heteromia.distance.names import Distance
from heteromia.errors import Skip

_SHRUNK = {
    "hellinger": gaussian.hellinger,
    "bhattacharyya": gaussian.bhattacharyya,
    "symmetric-kl": gaussian.symmetric_kl,
}
_AUTHORS_PAIRS = 10_000_000
_Sides = tuple[Floats, int]
"""One class's rows from both sides, and how many of them are the first side's."""
_Pairs = Iterator[tuple[Floats, Floats]]
_Shuffler = Callable[[Floats, int, int], _Pairs]


@dataclass(frozen=True)
class Measurement:
    metric: str
    distance: float
    noise_floor: float
    """The mean distance when site labels are shuffled within each class."""
    p_value: float
    label_skew: float
    """Total variation between the two sides' class shares."""
    per_class: dict[str, float]
    classes_left_out: list[str]
    """Those with under two rows on a side, or too few for the distance."""
    drivers: dict[str, float]
    """Each column's share of the squared Wasserstein distance, largest first."""


def measure(
    dataset: Dataset,
    a: Ints,
    b: Ints,
    *,
    metric: Distance = "wasserstein",
    permutations: int = 199,
    style: Style = "standardised",
    on_shuffle: Callable[[float], object] = lambda share: None,
) -> Measurement:
    """`on_shuffle` is told what share of the work each step was."""
    counts = np.array(
        [np.bincount(dataset.labels[s], minlength=len(dataset.classes)) for s in (a, b)]
    )
    shared: list[int] = np.flatnonzero(counts.min(axis=0) >= 2).tolist()
    if not shared:
        raise Skip("no class has two rows on each side")
    floor = p_value = np.nan
    drivers: dict[str, float] = {}
    if metric == "authors":
        parts = dict(zip(shared, _authors_recipe(dataset, a, b, shared), strict=True))
    else:
        # The other distances do not depend on the columns' units.
        style = style if metric == "wasserstein" else "standardised"
        by_class = {label: _of_class(dataset, a, b, label, style) for label in shared}
        step = partial(on_shuffle, 1 / len(shared) / (permutations + 1))
        shuffled = partial(_shuffled, count=permutations, step=step)
        if metric == "wasserstein":
            draws, movement = _wasserstein(by_class, shuffled)
            for name, share in zip(dataset.sources(style), movement, strict=False):
                drivers[name] = drivers.get(name, 0.0) + float(share)
        else:
            draws = _with_densities(by_class, metric, shuffled)
        parts = {label: each[0] for label, each in draws.items()}
        means = np.mean(list(draws.values()), axis=0)
        floor, p_value = means[1:].mean(), np.mean(means >= means[0] * (1 - 1e-9))
    shares = counts / counts.sum(axis=1, keepdims=True)
    return Measurement(
        metric=metric,
        distance=float(np.mean(list(parts.values()))),
        noise_floor=float(floor),
        p_value=float(p_value),
        label_skew=float(np.abs(shares[0] - shares[1]).sum() / 2),
        per_class={dataset.classes[c]: float(part) for c, part in parts.items()},
        classes_left_out=[name for c, name in enumerate(dataset.classes) if c not in parts],
        drivers=dict(sorted(drivers.items(), key=lambda item: -item[1])),
    )


def _of_class(dataset: Dataset, a: Ints, b: Ints, label: int, style: Style) -> _Sides:
    sides = [side[dataset.labels[side] == label] for side in (a, b)]
    sides.sort(key=lambda side: side[0])  # so that a against b equals b against a
    return dataset.encode(style, np.concatenate(sides), np.float64), len(sides[0])


def _shuffled(rows: Floats, cut: int, label: int, count: int, step: Callable[[], object]) -> _Pairs:
    """The two sides as observed, and then dealt at random."""
    rng, order = generator(0, "permutations", label), np.arange(len(rows))
    for _ in range(count + 1):
        yield rows[order < cut], rows[order >= cut]
        rng.shuffle(order)
        step()


def _wasserstein(
    by_class: dict[int, _Sides], shuffled: _Shuffler
) -> tuple[dict[int, Floats], Floats]:
    """Each class's distances, and each feature's share of the squares if they are not all 0."""
    exponent = max(near_one(rows)[1] for rows, _ in by_class.values())
    draws, movements = {}, []
    for label, (unscaled, cut) in by_class.items():
        rows = np.ldexp(unscaled, -exponent)
        pairs = shuffled(rows, cut, label)
        draws[label] = np.ldexp([wasserstein(fit(a), fit(b)) for a, b in pairs], exponent)
        movements.append(gaussian.wasserstein_by_feature(fit(rows[:cut]), fit(rows[cut:])))
    movement = np.sum(movements, axis=0)
    return draws, movement / movement.sum() if movement.any() else movement[:0]


def _with_densities(
    by_class: dict[int, _Sides], metric: str, shuffled: _Shuffler
) -> dict[int, Floats]:
    draws = {}
    for label, (rows, cut) in by_class.items():
        white = gaussian.whiten(rows)
        # n rows that span n − 1 directions whiten to a regular simplex, in which all splits agree.
        if len(white) > white.shape[1] + 1:
            pairs = shuffled(white, cut, label)
            draws[label] = np.array([_SHRUNK[metric](*map(gaussian.fit_shrunk, p)) for p in pairs])
    if not draws:
        raise Skip(f"{metric} needs more rows than columns in a class; wasserstein does not")
    return draws


def _yeo_johnson(column: Floats) -> Floats:
    """At the λ that scikit-learn found in the paper's day. It has since bounded the search."""
    if not np.ptp(column):
        return column
    jacobian = np.sum(np.sign(column) * np.log1p(np.abs(column)))

    def cost(power: float) -> float:
        if (variance := scipy.stats.yeojohnson(column, power).var()) < np.finfo(float).tiny:
            return np.inf
        return float(len(column) / 2 * np.log(variance) - (power - 1) * jacobian)

    return np.asarray(scipy.stats.yeojohnson(column, scipy.optimize.brent(cost, brack=(-2, 2))))


def _authors_recipe(dataset: Dataset, a: Ints, b: Ints, shared: list[int]) -> Iterator[float]:
    """As the paper's code: Yeo-Johnson on each side alone, then the earth mover's distance."""
    import ot
    from scipy.spatial.distance import cdist

    if len(a) * len(b) > _AUTHORS_PAIRS:
        raise Skip(
            f"the authors' recipe compares all pairs of rows, and stops at {_AUTHORS_PAIRS:,}"
        )
    overflow = Skip("the authors' recipe overflows on these columns")
    sides = [dataset.encode("integers", side, np.float64) for side in (a, b)]
    try:
        with warnings.catch_warnings(action="ignore"):
            first, second = (np.apply_along_axis(_yeo_johnson, 0, side) for side in sides)
    except (ValueError, ArithmeticError, RuntimeError):
        raise overflow from None
    for label in shared:
        costs = cdist(first[dataset.labels[a] == label], second[dataset.labels[b] == label])
        scale = costs.max() or 1.0
        if not np.isfinite(scale):
            raise overflow
        yield float(ot.emd2([], [], costs / scale, numItermax=10_000_000) * scale)
