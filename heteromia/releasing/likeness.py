"""A stand-in's answers beside the original's, for people whom neither was trained on."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from heteromia.arrays import Floats, Mask, generator
from heteromia.evaluation.fitness import Cases, Likeness, compared
from heteromia.evaluation.groups import SITE
from heteromia.evaluation.metrics import auroc
from heteromia.evaluation.sample import Sample
from heteromia.models.observed import safe_log
from heteromia.models.outputs import Classes, Outputs
from heteromia.releasing.original import Original
from heteromia.runtime.limits import SMALLEST_GROUP, SMALLEST_SITE
from heteromia.statistics import concordance

_MOST_ROWS = 20_000
_MIDDLE = 1
"""Among a survival model's horizons."""


def utility_of(answers: Floats, sample: Sample, outputs: Outputs) -> float:
    """The AUROC, R² or concordance."""
    labels = sample.labels
    if sample.has_events:
        return concordance(
            answers[:, _MIDDLE], labels["time"].to_numpy(), labels["event"].to_numpy()
        )
    if isinstance(outputs, Classes):
        return auroc(safe_log(answers), outputs.encode(labels))
    outcomes = np.asarray(labels, float)
    return float(1 - np.square(answers[:, 0] - outcomes).mean() / (outcomes.var() or np.nan))


def likeness(
    original: Original, sample: Sample, answers: tuple[Floats, Floats], max_loss: float
) -> Likeness:
    """`answers` are the original's and the stand-in's, for the rows of `sample`."""
    rng = generator(original.settings.seed, "likeness")
    kept = np.sort(rng.permutation(len(sample.records))[:_MOST_ROWS])
    sample, own, other = sample.take(kept), answers[0][kept], answers[1][kept]
    weights: Floats = np.ones(len(kept))
    classes = original.classes
    if sample.has_events:
        outcomes, weights = _by_the_horizon(sample.labels, original.horizons[_MIDDLE])
        own, other = (np.column_stack([1 - x[:, _MIDDLE], x[:, _MIDDLE]]) for x in (own, other))
        classes = ["no event", "event"]
    elif classes:
        outcomes = np.eye(len(classes))[original.outputs.encode(sample.labels)]
    else:
        outcomes = np.asarray(sample.labels, float)[:, None]
    whose = pd.factorize(sample.records.get("person", sample.records.index))[0]
    groups = [*_large_groups(sample, whose, original.members)]
    return compared(Cases(outcomes, weights, whose, classes, groups), own, other, max_loss, rng)


def _by_the_horizon(labels: pd.DataFrame, horizon: float) -> tuple[Floats, Floats]:
    """Who had the event by then. Those whose fate is known are weighted to stand for the rest."""
    times, is_event = labels["time"].to_numpy(float), labels["event"].to_numpy(bool)
    has_had_it = is_event & (times <= horizon)
    staying = stats.ecdf(stats.CensoredData.right_censored(times, is_event)).sf
    chances = staying.evaluate(np.where(has_had_it, np.nextafter(times, -np.inf), horizon))
    is_known = has_had_it | (times > horizon)
    return np.eye(2)[1 * has_had_it], is_known / chances.clip(1e-3)


def _large_groups(sample: Sample, whose: Any, members: Sample) -> Iterator[tuple[str, Any, Mask]]:
    """None is so small that its name would give someone away."""

    def groupings(of: Sample) -> pd.DataFrame:
        sites = of.records.filter([SITE]).reset_index(drop=True)
        return pd.concat([sites, of.groupings.reset_index(drop=True)], axis=1)

    of_members = groupings(members)
    for place, (by, values) in enumerate(groupings(sample).items()):
        people = pd.Series(whose).groupby(values).nunique()
        in_members = pd.Series(members.whose).groupby(of_members.iloc[:, place]).nunique()
        for value in people.index[people >= SMALLEST_SITE]:
            if in_members.get(value, 0) not in range(1, SMALLEST_GROUP):
                yield by, value, (values == value).to_numpy()
