"""How a stand-in compares with the original on the non-members, overall and in each group."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from heteromia.adapters.protocol import Adapter
from heteromia.arrays import Floats
from heteromia.auditing import model_answers
from heteromia.evaluation.groups import LABEL, SITE, outcome_classes
from heteromia.evaluation.release import Likeness
from heteromia.evaluation.sample import Sample
from heteromia.evaluation.views import TrainedTarget
from heteromia.models.outputs import Outputs, Regression
from heteromia.runtime.limits import SMALLEST_GROUP, SMALLEST_SITE

_MOST_BANDS, _ROWS_A_BAND = 10, 40
_Figure = tuple[str, str | None, Any, float]


def likeness(original: Adapter, stand_in: Adapter, outputs: Outputs, sample: Sample) -> Likeness:
    figures, curves = {}, {}
    for name, model in (("original", original), ("released", stand_in)):
        target = model_answers.target_of(model, outputs, sample, has_train=True)
        found = [*_utilities(model, target, sample)]
        if not sample.has_events:
            curves[name] = _calibration(target, outputs, sample)
            gaps = curves[name]["predicted"] - curves[name]["observed"]
            found += [("calibration", None, None, gaps.abs().mean())]
            found += _errors(target, outputs, sample)
        figures[name] = [figure for *_, figure in found]
    about = pd.DataFrame(
        [each[:3] for each in found], columns=["measure", "by", "value"], dtype=object
    )
    return Likeness(about.assign(**figures), curves)


def _large_groups(sample: Sample, values: pd.Series) -> Iterator[tuple[Any, Any]]:
    """With their non-members' rows. None is so small that its name would give someone away."""
    whose = sample.records.get("person", sample.records.index.to_series())
    for value in sorted(values.unique()):
        is_in = (values == value).to_numpy()
        members, others = (whose[is_in & (sample.is_member == side)].nunique() for side in (1, 0))
        if others >= SMALLEST_SITE and members not in range(1, SMALLEST_GROUP):
            yield value, is_in & ~sample.is_member


def _utilities(model: Adapter, target: TrainedTarget, sample: Sample) -> Iterator[_Figure]:
    whole = model_answers.utility_of(model, target, sample)
    yield whole.metric, None, None, whole.value
    for site, is_in in (
        _large_groups(sample, sample.records[SITE]) if SITE in sample.records else ()
    ):
        rows = np.flatnonzero(is_in | sample.is_member)
        part = TrainedTarget(np.empty(0), target.labels[rows], target.outputs[rows])
        yield (
            whole.metric,
            SITE,
            site,
            model_answers.utility_of(model, part, sample.take(rows)).value,
        )


def _errors(target: TrainedTarget, outputs: Outputs, sample: Sample) -> Iterator[_Figure]:
    classes = sample.records[LABEL]
    if isinstance(outputs, Regression):
        squares = np.square(outputs.scale * (target.outputs[:, 0] - target.labels))
        for value, is_in in _large_groups(sample, outcome_classes(classes, len(classes))):
            yield "rmse", LABEL, value, np.sqrt(squares[is_in].mean())
        return
    chances = np.exp(target.outputs)
    squares = np.square(chances - np.eye(chances.shape[1])[target.labels]).sum(axis=1) / 2
    yield "brier", None, None, squares[~sample.is_member].mean()
    for value, is_in in _large_groups(sample, classes):
        yield "recall", LABEL, value, (chances.argmax(axis=1) == target.labels)[is_in].mean()


def _calibration(target: TrainedTarget, outputs: Outputs, sample: Sample) -> pd.DataFrame:
    """Of a number; of the second of two classes; or of the likeliest of more."""
    answers, labels = target.outputs[~sample.is_member], target.labels[~sample.is_member]
    pair: tuple[Floats, Any]
    if isinstance(outputs, Regression):
        pair = (
            outputs.centre + outputs.scale * answers[:, 0],
            outputs.centre + outputs.scale * labels,
        )
    elif answers.shape[1] == 2:
        pair = np.exp(answers[:, 1]), labels == 1
    else:
        pair = np.exp(answers.max(axis=1)), labels == answers.argmax(axis=1)
    rows = pd.DataFrame({"predicted": pair[0], "observed": pair[1].astype(float)})
    bands = int(np.clip(len(rows) // _ROWS_A_BAND, 1, _MOST_BANDS))
    rows = rows.sort_values("predicted", kind="stable")
    return rows.groupby(np.arange(len(rows)) * bands // len(rows)).mean()
