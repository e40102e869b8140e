"""Each attack's AUC against the number of reference models: python benchmarks/references.py FOLDER

FOLDER holds uci-adult/adult.data, uci-wine/winequality-white.csv and stroke-trial/ist.csv. LiRA's
borrowing was tuned on none of them, and nothing at all on the last. Each gives 1,000 random rows,
of which a half trains a target, sixteen times. The chart goes to docs/references.png.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from heteromia.attacks import lira
from heteromia.attacks.protocol import Attack
from heteromia.attacks.registry import built_in
from heteromia.evaluation.references import train_references
from heteromia.evaluation.views import Knowledge, TrainedTarget, run_attack, view_for
from heteromia.models.learner import learner_for
from heteromia.models.observed import References
from heteromia.models.recipe import Model
from heteromia.report.charts.plots import Axis, Series, chart
from heteromia.runtime.pool import LocalPool
from heteromia.statistics import auc, tpr_at_fpr

COUNTS, ROWS, TARGETS = (4, 8, 16, 64), 1_000, 16
ATTACKS = ("lira-joint", "lira", "rmia", "rmia-offline", "lira-offline", "shadow", "loss")


def plain_lira(view, rng):
    """Each record's own means, with variances pooled over all records, as in BaVarIA-n."""
    target, signals, trained_on = lira.signals_of(view)
    fits = (lira.moments(signals, side) for side in (trained_on, ~trained_on))
    return np.subtract(*(stats.norm.logpdf(target, mean, np.sqrt(var)) for mean, var in fits))


PLAIN = Attack("lira, plain means", "As lira.", frozenset({"outputs", "online"}), plain_lira)


def tables(folder: Path):
    adult = pd.read_csv(folder / "uci-adult/adult.data", header=None)
    wine = pd.read_csv(folder / "uci-wine/winequality-white.csv", sep=";")
    stroke = pd.read_csv(folder / "stroke-trial/ist.csv").drop(columns=["HOSPNUM", "COUNTRY"])
    for name, table, is_positive in (
        ("Adult", adult.drop(columns=14), adult[14].str.contains(">")),
        ("Wine", wine.drop(columns="quality"), wine["quality"] > 5),
        ("Stroke", stroke.drop(columns="FDEAD"), stroke["FDEAD"] == "Y"),
    ):
        rows = table.drop_duplicates().sample(ROWS, random_state=0)
        features = pd.get_dummies(rows, dtype=float)
        features = ((features - features.mean()) / features.std()).fillna(0)
        yield name, features.to_numpy("float32"), is_positive[rows.index].to_numpy(int)


def measured(features, labels, kind: str, pool: LocalPool):
    """The models come in complementary pairs, so the first few of them are balanced too."""
    learner, rows = learner_for(Model(kind=kind), features, labels, 2), np.arange(ROWS)
    models = train_references(learner, [rows], rows, count=64 + TARGETS, seed=0, pool=pool)
    outputs, trained_on = models.log_probabilities, models.trained_on
    for number in range(64, 64 + TARGETS):
        target, is_member = TrainedTarget(features, labels, outputs[number]), trained_on[number]
        for count in COUNTS:
            some = slice(start := number * count % 64, start + count)
            references = References(outputs[some], trained_on[some])
            for attack in (*(built_in()[name] for name in ATTACKS), PLAIN):
                view = view_for(attack, target, Knowledge.none(ROWS), references)
                scores = run_attack(attack, view, number)
                sides = scores[is_member], scores[~is_member]
                yield attack.name, count, auc(*sides), tpr_at_fpr(*sides, 0.01)


def main(folder: Path) -> None:
    warnings.simplefilter("ignore")
    with LocalPool() as pool:
        found = pd.DataFrame(
            [
                (table, kind, *row)
                for table, features, labels in tables(folder)
                for kind in ("central", "forest")
                for row in measured(features, labels, kind, pool)
            ],
            columns=["table", "model", "attack", "references", "auc", "tpr"],
        )
    print(found.pivot_table("auc", ["attack", "table", "model"], "references").round(3).to_string())
    means = found.pivot_table(["auc", "tpr"], "attack", "references")
    print(means.round(3))
    series = [Series(name, COUNTS, means.loc[name, "auc"]) for name in (*ATTACKS, PLAIN.name)]
    figure = chart("", "", "", Axis("Reference models", True, ticks=COUNTS), Axis("AUC"), series)
    (Path(__file__).parent.parent / "docs/references.png").write_bytes(figure.png)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
