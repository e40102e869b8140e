"""The account of a scenario's file, from the model of one of its trials."""

from dataclasses import asdict, replace
from itertools import pairwise
from typing import Any, cast

import numpy as np
import pandas as pd

from heteromia.arrays import generator
from heteromia.benchmark.trial import dealt
from heteromia.datasets.encoding import Dataset
from heteromia.evaluation.assessment import Part
from heteromia.evaluation.counting import Counted, counted, separation_of
from heteromia.evaluation.evidence import one_row_each
from heteromia.evaluation.sample import Sample
from heteromia.inspection.procedure import Inspector
from heteromia.inspection.remakes import Remakes
from heteromia.models.estimators import Refits, take
from heteromia.models.privacy import advantage_bound
from heteromia.models.recipe import Model
from heteromia.store.tables import FileAccount
from heteromia.study.plan import Trial


def account_for_file(dataset: Dataset, trial: Trial, was_attacked: bool) -> FileAccount:
    """Its members are all the rows that it trained on, and the other scored rows are not."""
    dataset, _, rows, learner = dealt(dataset, trial)
    trained, model = np.concatenate(rows.clients), trial.scenario.model
    in_play = np.append(trained, np.setdiff1d(rows.scored, trained))
    records = pd.DataFrame({"member": np.arange(len(in_play)) < len(trained), "row": in_play})
    records["label"] = np.array(dataset.classes)[dataset.labels[in_play]]
    if dataset.persons is not None:
        records["person"] = dataset.persons[in_play]
    people = one_row_each(records)
    groupings, is_member = people[["label"]].astype(str), people["member"].to_numpy()
    if model.is_network:
        sizes = len(dataset.sources(model.encoding)), *model.hidden, len(dataset.classes)
        weights = sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes))
        count = counted(weights, np.zeros(len(people)), is_member, groupings, has_trees=False)
        if dataset.persons is None:  # its guarantee is for one row
            count = _within_its_guarantee(count, model)
        return _stored([Part("its weights", weights, "counted")], count, [])
    whole = cast(Refits, learner)
    refits = replace(whole, features=take(whole.features, in_play), labels=whole.labels[in_play])
    sample = Sample(refits.features, refits.labels, records, records[[]], {})
    with refits.as_the_caller():
        fitted = refits.fitted(np.arange(len(trained)), generator(trial.seed, "target"))[0]
        inspector = Inspector(
            Remakes(fitted, replace(refits, estimator=fitted), sample, trial.seed)
        )
        account = inspector.account()
        findings = inspector.counted(account.findings, groupings, is_member, was_attacked)
    assert findings.counted
    return _stored(findings.parts, findings.counted, account.concerns)


def _within_its_guarantee(count: Counted, model: Model) -> Counted:
    """A bound a on TPR − FPR leaves the ROC curve an area of at most 1 − (1 − a)² / 2."""
    if model.epsilon is None:
        return count
    most = separation_of(1 - (1 - advantage_bound(model.epsilon, model.delta)) ** 2 / 2)
    groups = [replace(group, unattacked=min(group.unattacked, most)) for group in count.groups]
    return replace(count, groups=groups)


def _stored(parts: list[Part], count: Counted, concerns: list[Any]) -> FileAccount:
    blockers = [concern.to_dict() for concern in concerns]
    return FileAccount([*map(asdict, parts)], asdict(count), blockers)
