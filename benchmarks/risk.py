"""Does `risk` say who will be found? python benchmarks/risk.py

A forest on half of Students is audited twice, with 64 references each. Then 40 fresh forests, on
other halves, are attacked with LiRA at 1% false alarms, with references of a third seed.
"""

import warnings

import numpy as np
from scipy import stats
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier

import heteromia
from heteromia.attacks import lira
from heteromia.datasets.card import load_card
from heteromia.datasets.encoding import to_dataset
from heteromia.datasets.table import read_table
from heteromia.evaluation.references import train_references
from heteromia.models.estimators import Refits
from heteromia.models.outputs import Classes


def measured(trees=100, references=64, fresh=40):
    students = to_dataset(read_table(load_card("students")))
    X, y, rows = students.encode("unscaled"), students.labels, np.arange(len(students.labels))
    recipe, half = RandomForestClassifier(trees, random_state=0), rows % 2 == 0
    sides, model = (X[half], y[half], X[~half], y[~half]), clone(recipe).fit(X[half], y[half])
    settings = {"reference_models": references, "attacks": ["loss", "lira"], "workers": 1}
    with warnings.catch_warnings(action="ignore"):
        audits = [heteromia.audit(model, *sides, seed=s, **settings).records for s in (0, 1)]
    risk = np.empty(len(rows))
    risk[np.concatenate([rows[half], rows[~half]])] = audits[0]["risk"]
    learner = Refits(recipe, X, y, Classes(range(2)))
    attackers = train_references(learner, [rows], rows, count=references, seed=2)
    targets = train_references(learner, [rows], rows, count=fresh, seed=3)
    found = np.zeros(len(rows))
    for outputs, is_member in zip(targets.log_probabilities, targets.trained_on, strict=True):
        signals = lira.read_signals(outputs, attackers.log_probabilities, y)
        scores = lira.online_scores(*signals, attackers.trained_on)
        found += is_member & (scores > np.quantile(scores[~is_member], 0.99))
    by_risk = (found / targets.trained_on.sum(axis=0))[np.argsort(risk, kind="stable")]
    members, tenth = audits[0].query("member"), len(rows) // 10
    return {
        "found, top tenth": by_risk[-tenth:].mean(),
        "found, bottom tenth": by_risk[:tenth].mean(),
        "two seeds' rank correlation": stats.spearmanr(*(a["risk"] for a in audits)).statistic,
        "members' risk against ease": stats.spearmanr(members["risk"], members["loss"]).statistic,
    }


if __name__ == "__main__":
    for name, value in measured().items():
        print(f"{name}: {value:.2f}")
