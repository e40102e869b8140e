"""Whether a stand-in is fit to use in the original's place.

It is unfit if on some measure it is worse by more than that measure's margin, and by more than the
noise of a paired comparison. The noise comes from a bootstrap of people.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri

from heteromia.arrays import Floats, Ints, Mask
from heteromia.evaluation.groups import LABEL
from heteromia.runtime.limits import SMALLEST_SITE
from heteromia.statistics import ALPHA

SLOPE_MARGIN = 0.15
"""In how far the log of the calibration slope is from 0."""
MEAN_MARGIN = 0.05
"""In how far the mean answer is from the mean outcome, in the outcome's standard deviations."""
BRIER_LOSSES, SENSITIVITY_LOSSES = 2.0, 2.5
"""These margins are so many times the most loss. Brier's is a share of the outcome's variance."""
MOVES = (0.05, 0.1)
_DRAWS = 200
_MOST_BANDS, _ROWS_A_BAND = 10, 40
Name = Literal["auroc", "r2", "brier", "slope", "mean", "sensitivity", "recall"]
_Figure = Callable[[Floats, Floats], Floats]
"""From a model's answers and (draws, rows) weights to a figure for each draw."""


@dataclass(frozen=True)
class Cases:
    outcomes: Floats
    """(rows, classes) 1 in each row's own; or (rows, 1) numbers."""
    weights: Floats
    whose: Ints
    classes: Sequence[Any]
    groups: Sequence[tuple[str, Any, Mask]]


@dataclass(frozen=True)
class Comparison:
    measure: Name
    by: str | None
    value: Any
    original: float
    stand_in: float
    margin: float
    """NaN for a measure that only informs."""
    is_worse: bool


@dataclass(frozen=True)
class Likeness:
    comparisons: list[Comparison]
    curves: dict[str, pd.DataFrame]
    """For each of the two models, the mean `predicted` and `observed` in bands of its answers."""
    moved: dict[float, float]
    """For each of `MOVES`, the share of the people whose answer moves by more."""

    @property
    def shortfalls(self) -> list[Comparison]:
        return [each for each in self.comparisons if each.is_worse]


@dataclass(frozen=True)
class _Measure:
    name: Name
    figure: _Figure
    badness: Callable[[Floats], Floats]
    margin: float
    by: str | None = None
    value: Any = None
    tests: int = 1
    """How many groups get the same chance to look worse."""


def compared(
    cases: Cases, original: Floats, stand_in: Floats, max_loss: float, rng: np.random.Generator
) -> Likeness:
    people = cases.whose.max() + 1
    draws = np.vstack([np.ones(people), rng.poisson(size=(_DRAWS, people))])
    weights, comparisons = draws[:, cases.whose] * cases.weights, []
    for measure in _measures(cases, original, max_loss):
        with np.errstate(all="ignore"):
            figures = [measure.figure(answers, weights) for answers in (original, stand_in)]
        if np.isnan(figures[0][0]):  # such as an AUROC in a group that has one class
            continue
        is_worse = not np.isnan(measure.margin) and _is_worse(measure, *figures)
        about = measure.name, measure.by, measure.value
        comparisons.append(
            Comparison(*about, figures[0][0], figures[1][0], measure.margin, is_worse)
        )
    unit = 1.0 if cases.classes else cases.outcomes.std()
    moves = np.abs(stand_in - original).max(axis=1) / unit
    curves = {"original": _curve(cases, original), "stand-in": _curve(cases, stand_in)}
    return Likeness(comparisons, curves, {size: float(np.mean(moves > size)) for size in MOVES})


def _is_worse(measure: _Measure, original: Floats, stand_in: Floats) -> bool:
    """The first of the draws is the people as they are."""

    def is_beyond_noise(badness: Floats) -> bool:
        noise = -ndtri(ALPHA / measure.tests) * badness[np.isfinite(badness)].std()
        return not badness[0] <= measure.margin + noise

    harm = measure.badness(stand_in) - measure.badness(original)
    # In a small group, the outcomes can show that its mean is off, and not yet by how much more.
    is_surely_off = measure.name == "mean" and is_beyond_noise(measure.badness(stand_in))
    return is_beyond_noise(harm) or bool(is_surely_off and harm[0] > measure.margin)


def _measures(cases: Cases, original: Floats, max_loss: float) -> Iterator[_Measure]:
    y, everyone = cases.outcomes, np.ones(len(cases.whose), bool)
    is_large = [len({*cases.whose[own > 0]}) >= SMALLEST_SITE for own in y.T * cases.weights]
    large = [*np.flatnonzero(is_large)] if cases.classes else [0]
    # The first of two classes mirrors the second.
    scored = [1] if len(cases.classes) == 2 else large
    name: Name = "auroc" if cases.classes else "r2"
    utility = partial(_auroc, y, scored) if cases.classes else partial(_r2, y)

    def of_class(place: int) -> dict[str, Any]:
        is_named = len(cases.classes) > 2
        return (
            {"by": LABEL, "value": cases.classes[place], "tests": len(scored)} if is_named else {}
        )

    yield _Measure(name, partial(utility, everyone), np.negative, max_loss)
    if cases.classes:
        margin = BRIER_LOSSES * max_loss * y.var(axis=0).sum() / 2
        yield _Measure("brier", partial(_brier, y), np.positive, margin)
    for place in scored:
        slope = partial(_slope, y, place, bool(cases.classes))
        yield _Measure("slope", slope, _off_one, SLOPE_MARGIN, **of_class(place))
        mean, margin = partial(_excess, y, [place], everyone), MEAN_MARGIN * y[:, place].std()
        yield _Measure("mean", mean, np.abs, margin, **of_class(place))
    for place in large if cases.classes else ():
        about = LABEL, cases.classes[place], len(large)
        sensitivity = partial(_sensitivity, cases, place, original.argmax(axis=1) == place)
        yield _Measure(
            "sensitivity", sensitivity, np.negative, SENSITIVITY_LOSSES * max_loss, *about
        )
        yield _Measure("recall", partial(_recall, y, place), np.negative, np.nan, *about)
    for by, value, rows in cases.groups if scored else ():
        about = by, value, 2 * len(cases.groups)
        yield _Measure(name, partial(utility, rows), np.negative, max_loss, *about)
        margin = MEAN_MARGIN * y[:, scored].std(axis=0).max()
        yield _Measure("mean", partial(_excess, y, scored, rows), np.abs, margin, *about)


def _mean(values: Floats, weights: Floats) -> Floats:
    return np.asarray(weights @ values / weights.sum(axis=1))


def _auroc(y: Floats, places: list[int], rows: Mask, answers: Floats, weights: Floats) -> Floats:
    found = []
    for place in places:
        order = np.flatnonzero(rows)[np.argsort(answers[rows, place])]
        starts = np.unique(answers[order, place], return_index=True)[1]
        ins, outs = (
            np.add.reduceat(weights[:, order] * side, starts, axis=1)
            for side in (y[order, place], 1 - y[order, place])
        )
        beaten = (ins * (outs.cumsum(axis=1) - outs / 2)).sum(axis=1)
        found.append(beaten / ins.sum(axis=1) / outs.sum(axis=1))
    return np.asarray(pd.DataFrame(found, columns=range(len(weights)), dtype=float).mean())


def _r2(y: Floats, rows: Mask, answers: Floats, weights: Floats) -> Floats:
    errors = _mean(np.square(answers - y)[rows, 0], weights[:, rows])
    return np.asarray(1 - errors / (y[rows].var() or np.nan))


def _brier(y: Floats, answers: Floats, weights: Floats) -> Floats:
    return _mean(np.square(answers - y).sum(axis=1) / 2, weights)


def _excess(y: Floats, places: list[int], rows: Mask, answers: Floats, weights: Floats) -> Floats:
    """The mean answer less the mean outcome, for the class where they are furthest apart."""
    gaps = np.array([_mean((answers - y)[rows, place], weights[:, rows]) for place in places])
    return np.asarray(gaps[np.abs(gaps[:, 0]).argmax()])


def _slope(y: Floats, place: int, is_class: bool, answers: Floats, weights: Floats) -> Floats:
    """Of a regression of the outcome on the answer; for a class, a logistic one on its logit."""
    x = logit(answers[:, place].clip(1e-3, 1 - 1e-3)) if is_class else answers[:, place]
    terms = np.column_stack([np.ones(len(x)), (x - x.mean()) / (x.std() or 1)])
    products = (terms[:, :, None] * terms[:, None]).reshape(len(x), 4)
    fit = np.zeros((len(weights), 2))
    for _ in range(10 if is_class else 1):  # Newton's steps, for all the draws at once
        means = expit(fit @ terms.T) if is_class else fit @ terms.T
        curvatures = (weights * (means * (1 - means) if is_class else 1)) @ products
        gradients = (weights * (y[:, place] - means)) @ terms
        fit += (np.linalg.pinv(curvatures.reshape(-1, 2, 2)) @ gradients[:, :, None])[:, :, 0]
    return np.asarray(fit[:, 1] / (x.std() or 1))


def _off_one(slopes: Floats) -> Floats:
    return np.asarray(np.abs(np.log(slopes.clip(0.01))))


def _sensitivity(cases: Cases, place: int, named: Mask, answers: Floats, weights: Floats) -> Floats:
    """At the cut where it names as many of the other classes' people as the original does."""
    is_own, scores = cases.outcomes[:, place] == 1, answers[:, place]
    order = np.argsort(-scores)
    ends = np.append(np.flatnonzero(np.diff(scores[order])), len(order) - 1)
    hits, alarms = (
        (weights * side)[:, order].cumsum(axis=1)[:, ends] for side in (is_own, ~is_own)
    )
    allowed = weights @ (named & ~is_own)
    curves = zip(allowed, alarms, hits, strict=True)
    found = [np.interp(at, np.append(0, x), np.append(0, height)) for at, x, height in curves]
    return np.asarray(found / (weights @ is_own))


def _recall(y: Floats, place: int, answers: Floats, weights: Floats) -> Floats:
    return _mean(1.0 * (answers.argmax(axis=1) == place), weights * y[:, place])


def _curve(cases: Cases, answers: Floats) -> pd.DataFrame:
    """Of a number; of the second of two classes; or of the likeliest of more."""
    places = answers.argmax(axis=1) if answers.shape[1] > 2 else np.full(len(answers), -1)
    predicted, observed = (x[np.arange(len(x)), places] for x in (answers, cases.outcomes))
    rows = pd.DataFrame({"predicted": predicted, "observed": observed})
    order = np.argsort(predicted, kind="stable")
    count = int(np.clip(len({*cases.whose}) // _ROWS_A_BAND, 1, _MOST_BANDS))
    bands, weights = np.arange(len(rows)) * count // len(rows), cases.weights[order]
    sums = rows.iloc[order].mul(weights, axis=0).groupby(bands).sum()
    return sums.div(np.bincount(bands, weights), axis=0)
