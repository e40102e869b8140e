"""The rows of a run's tables, made from the workbench's results."""

import json
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from heteromia import scoring
from heteromia.attacks.registry import all_attacks
from heteromia.distance.names import Distance
from heteromia.errors import AttackFailed
from heteromia.plan import Setting
from heteromia.splits.partition import Group
from heteromia.trial import scored_rows, threshold_for
from heteromia.workbench import Workbench

Row = dict[str, Any]
_MOST_IDENTIFIABLE = 10


def cell_rows(
    bench: Workbench, setting: Setting, seed: int, ratio: float
) -> Iterator[Row | AttackFailed]:
    trained = bench.target(setting, seed)
    rows = scored_rows(trained)
    members, non_members = rows.challenge(ratio)
    all_members, held_out, third_party = (rows.positions(Group(group)) for group in range(3))
    is_right = trained["outputs"].argmax(axis=1) == trained["labels"]
    is_commonest = trained["labels"] == np.bincount(trained["labels"][all_members]).argmax()
    for name in bench.plan.attacks[setting][ratio]:
        attack = all_attacks()[name]
        for knowledge in bench.study.knowledge:
            known_ratio = ratio if knowledge == "informed" else 0.0
            try:
                scores = bench.scores(setting, seed, trained, name, known_ratio)
            except AttackFailed as failure:
                yield failure
                continue
            threshold = threshold_for(scores, rows, known_ratio)
            accuracy = scoring.accuracy(scores[members], scores[non_members], threshold)
            yield {
                "ratio": ratio,
                "seed": seed,
                "attack": name,
                "knowledge": knowledge,
                "n_members": len(members),
                "n_non_members": len(non_members),
                "accuracy": accuracy,
                "advantage": 2 * accuracy - 1,
                "auc": scoring.auc(scores[members], scores[non_members]),
                "tpr_at_1pct_fpr": scoring.tpr_at_fpr(scores[members], scores[non_members], 0.01),
                "auc_membership": scoring.auc(scores[all_members], scores[held_out]),
                "auc_site": scoring.auc(scores[held_out], scores[third_party]),
                "train_accuracy": is_right[all_members].mean(),
                "test_accuracy": is_right[held_out].mean(),
                "baseline_accuracy": is_commonest[held_out].mean(),
                "n_duplicates": rows.duplicates,
                "control": attack.is_control,
                "epsilon": setting.model.epsilon or np.nan,
                "delta": setting.model.delta if setting.model.epsilon else np.nan,
            }


def heterogeneity_rows(
    bench: Workbench, setting: Setting, seed: int, metric: Distance
) -> Iterator[Row]:
    found = bench.heterogeneity(setting, seed, metric)
    yield {"seed": seed} | {
        key: json.dumps(value) if isinstance(value, dict | list) else value
        for key, value in found.items()
    }


def fdi_rows(bench: Workbench, setting: Setting, seed: int) -> Iterator[Row]:
    found = bench.fdi(setting, seed)
    for (i, retain), (j, k) in product(enumerate(found["retain"]), enumerate(found["k"])):
        rates = {name: found[name][i, j] for name in ("measured", "guaranteed", "paper_bound")}
        yield {"kind": "top_k", "seed": seed, "retain": retain, "k": k} | rates
    for column, bits in zip(found["columns"].tolist(), found["column_bits"], strict=True):
        yield {"kind": "column", "seed": seed, "column": column, "bits": bits}
    about = {"kind": "record", "seed": seed, "retain": bench.study.fdi.retain, "k": found["k"][0]}
    for place in np.argsort(-found["record_guarantee"], kind="stable")[:_MOST_IDENTIFIABLE]:
        file, row = bench.origins[setting.dataset][found["records"][place]]
        yield about | {"file": file, "row": row, "guaranteed": found["record_guarantee"][place]}


def new_user_rows(
    bench: Workbench, setting: Setting, seeds: list[int], ratio: float
) -> Iterator[Row]:
    for seed in seeds:
        found = bench.fdi(setting, seed)
        members, non_members = (
            found["closeness"][side] for side in scored_rows(found).challenge(ratio)
        )
        about = {"kind": "new_user", "seed": seed, "ratio": ratio, "retain": bench.study.fdi.retain}
        yield about | {"auc": scoring.auc(members, non_members)}
