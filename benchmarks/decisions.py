"""How often a decision is wrong, or out of reach: python benchmarks/decisions.py FOLDER [SCALE]

FOLDER holds stroke-trial/ist.csv and uci-adult/adult.data. Each sample takes eight to ten random
columns of one table, trains a model on random rows, and audits it with the default settings: with
honest lists, and with wrong ones. SCALE multiplies the number of samples.

A model's true AUC is that of its worst class, under its best attack, against 4,000 rows that no
audit sees. An attack's strength depends on the members' share, so those rows are taken in parts as
large as the audit's non-members, each with references of its own, and the parts are averaged.
"""

import sys
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import heteromia
from heteromia.adapters.registry import adapter_for
from heteromia.arrays import generator
from heteromia.auditing import model_answers
from heteromia.auditing.attack_runner import AttackRunner
from heteromia.auditing.settings import AuditSettings
from heteromia.auditing.subjects import inputs
from heteromia.runtime.pool import LocalPool, ThreadPool
from heteromia.statistics import auc

HELD_BACK = 4_000
EXCESSES = np.linspace(0.03, 0.08, 6)
"""How far the true AUC is over the limit. Each model is held to every such limit above 0.5."""
STRONGEST = ["loss", "lira", "lira-joint", "lira-offline", "rmia", "rmia-offline"]
"""An audit's attacks but `shadow`, which is slow and weak."""
ALARMS = {"wrong-lists", "excess-leak", "unchecked-lists", "wrong-totals", "label-in-column"}
ROWS, LIMITS, SAMPLES_A_SIZE = (500, 1_000, 2_000, 5_000, 10_000), (0.55, 0.6, 0.65, 0.7), 12
RATES = ["alarms", "under its bound", "passes 0.65", "passes 0.6", "a group is over 0.65"]
SAMPLES = {
    # model, members, non-members
    ("logistic", 800, 200): 40,
    ("logistic, raw one-hot", 800, 200): 20,
    ("tree", 800, 200): 15,
    ("logistic", 1_000, 1_000): 12,
    ("tree", 1_000, 1_000): 12,
    ("logistic", 1_800, 200): 8,
    ("encoded", 1_000, 1_000): 30,
    ("encoded", 800, 200): 20,
    ("selected", 1_000, 1_000): 15,
    ("selected", 800, 200): 10,
}


def table(folder, name, is_raw):
    """Standardised columns with the numeric ones first, a column of many codes, and the label.

    Raw one-hot columns have every level. Otherwise rare and redundant ones are left out, so that
    each column is one more thing to learn, and the model leaks more.
    """
    if name == "stroke":
        rows = pd.read_csv(folder / "stroke-trial/ist.csv").query("FDEAD in ('Y', 'N')")
        codes, label = rows["HOSPNUM"], rows["FDEAD"] == "Y"
        rows = rows.drop(columns=["HOSPNUM", "COUNTRY", "FDEAD"])
    else:
        rows = pd.read_csv(folder / "uci-adult/adult.data", header=None).drop_duplicates()
        codes, label = rows[6] + rows[0].astype(str), rows[14].str.contains(">")  # job and age
        rows = rows.drop(columns=14).rename(columns=str)
    numbers = rows.select_dtypes("number")
    words = pd.get_dummies(rows.drop(columns=numbers.columns), drop_first=not is_raw, dtype=float)
    if not is_raw:
        words = words.loc[:, words.mean().between(0.05, 0.95)]
    features = pd.concat([numbers, words], axis=1)
    features = ((features - features.mean()) / features.std()).to_numpy()
    return features, numbers.shape[1], pd.factorize(codes)[0], label.to_numpy(int)


class MeanLabel:
    """Replaces the last column, of codes, with the mean label of the rows that have each."""

    def __init__(self, X, y):
        codes, size = X[:, -1].astype(int), 1_000
        counts, sums = np.bincount(codes, minlength=size), np.bincount(codes, y, size)
        self.means = np.where(counts, sums / np.maximum(counts, 1), y.mean())

    def __call__(self, X):
        return np.column_stack([X[:, :-1], 5 * self.means[X[:, -1].astype(int)]])


class BestColumns:
    """Keeps the ten columns that follow the label most closely."""

    def __init__(self, X, y):
        strengths = np.abs((y - y.mean()) @ X) / (X.std(axis=0) + 1e-9)
        self.kept = np.argsort(-strengths)[:10]

    def __call__(self, X):
        return X[:, self.kept]


@dataclass
class WithStep:
    """A logistic model behind a step that is fitted with it."""

    step: object
    model: LogisticRegression
    classes_ = (0, 1)

    def predict_proba(self, X):
        return self.model.predict_proba(self.step(X))


def drawn(folder, kind, rng):
    """The features, the labels, and the function that fits the whole recipe."""
    features, numeric, codes, y = table(folder, rng.choice(["stroke", "adult"]), "raw" in kind)
    others = numeric + rng.permutation(features.shape[1] - numeric)
    X = features[:, np.r_[:numeric, others][: rng.integers(8, 11)]]
    depth = int(rng.integers(3, 6))
    if kind == "encoded":
        X = np.column_stack([X, codes % rng.choice([10, 20, 40, 80, 160])])
    if kind == "selected":  # among products of two columns, few of which matter
        pairs = rng.integers(features.shape[1], size=(2, 200))
        X = features[:, pairs[0]] * features[:, pairs[1]]
        X = (X - X.mean(axis=0)) / (X.std(axis=0) + 1e-9)

    def train(X, y, seed):
        if kind == "tree":
            return DecisionTreeClassifier(max_depth=depth, random_state=seed).fit(X, y)
        if kind.startswith("logistic"):
            return LogisticRegression().fit(X, y)
        step = (MeanLabel if kind == "encoded" else BestColumns)(X, y)
        return WithStep(step, LogisticRegression().fit(step(X), y))

    return X, y, train


def true_auc(model, train, X, y, members, parts):
    """Of the worst class, or of everyone, under the attack that does best there."""
    found = []
    for seed, part in enumerate(parts):
        sides = (X[members], X[part]), (y[members], y[part])
        sample = inputs.sample_of(*sides, sites=(None, None), persons=(None, None))
        model = adapter_for(model)
        outputs = model_answers.outputs_of(model, sample, has_train=True)
        settings = AuditSettings(64, 1_000 + seed, 1, STRONGEST, train)
        runner = AttackRunner(model, outputs, settings, ThreadPool(1))
        target = model_answers.target_of(model, outputs, sample, has_train=True)
        scores = runner.attack(target, runner.references(sample, sample.member_share), sample)
        groups, inside = [sample.labels >= 0, *(sample.labels == [[0], [1]])], sample.is_member
        found.append(
            [[auc(s[g & inside], s[g & ~inside]) for s in scores.values()] for g in groups]
        )
    return np.mean(found, axis=0).max(axis=1)


def audits(folder, kind, m, n, seed):
    """One model's true AUCs (everyone's, and each class's), and an audit for each kind of list."""
    rng = generator(seed, kind, m, n)
    X, y, train = drawn(folder, kind, rng)
    members, others, more, strangers, held_back = np.split(
        rng.permutation(len(y))[: 2 * (m + n) + HELD_BACK], np.cumsum([m, n, n, m])
    )
    model = train(X[members], y[members], 0)
    truth = true_auc(model, train, X, y, members, held_back.reshape(-1, n))
    lists = {"honest": (members, others), "honest again": (members, more)}
    if isinstance(model, WithStep):  # the audit gets the step's output, and the rest of the model
        X, model, train, lists = model.step(X), model.model, None, {"outside": (members, others)}
    else:
        lists["swapped"], lists["strangers"] = (others, members), (strangers, others)
        lists["merged"] = np.split(members, [m * m // (m + n)])
    how = {"seed": seed, "workers": 1, "train": train, "limit": 1.0, "sharing": "answers"}
    return truth, {
        name: heteromia.audit(model, X[ins], y[ins], X[outs], y[outs], **how)
        for name, (ins, outs) in lists.items()
    }


def rows_of(folder, kind, m, n, seed):
    with warnings.catch_warnings(action="ignore"):
        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            truth, found = audits(folder, kind, m, n, seed)
        return [
            {"model": kind, "size": f"{m}/{n}", "lists": name.split()[0]} | figures(truth, audit)
            for name, audit in found.items()
        ]


def figures(truth, audit):
    def passes(limit):
        return audit.concluded(limit).verdict.decision == "pass"

    limits = [limit for limit in truth.max() - EXCESSES if limit > 0.5]
    bounds = zip(audit.expected.groups, truth, strict=True)
    return {
        "truth": truth.max(),
        "limits": len(limits),
        "false passes": sum(map(passes, limits)),
        "alarms": bool(ALARMS & {blocker.code for blocker in audit.blockers}),
        "under its bound": np.mean([real <= group.auc_high for group, real in bounds]),
        "passes 0.65": passes(0.65),
        "passes 0.6": passes(0.6),
        "has a fifth": audit.records["label"].mean() >= 0.2,
        "a group is over 0.65": audit.groups["auc"].max() > 0.65,
    }


def passes_with(folder, rows, seed):
    """Whether an honest logistic model passes each limit, with a fifth of its rows held out."""
    rng = generator(seed, "rows", rows)
    X, y, train = drawn(folder, "logistic", rng)
    ins, outs = np.split(rng.permutation(len(y))[:rows], [4 * rows // 5])
    sides = train(X[ins], y[ins], 0), X[ins], y[ins], X[outs], y[outs]
    with warnings.catch_warnings(action="ignore"):
        audit = heteromia.audit(
            *sides, seed=seed, workers=1, train=train, limit=1.0, sharing="answers"
        )
    found = {limit: audit.concluded(limit).verdict.decision == "pass" for limit in LIMITS}
    return {"rows": rows, "expected": max(group.auc for group in audit.expected.groups)} | found


def report(found):
    def rates(rows):
        return pd.Series(
            {"audits": len(rows), "true AUC": rows["truth"].mean()}
            | {"false passes": rows["false passes"].sum() / max(rows["limits"].sum(), 1)}
            | rows[RATES].mean().to_dict()
        )

    is_outside, honest = found["lists"] == "outside", found.query("lists == 'honest'")
    harmless = honest.query("model != 'tree' and size == '800/200' and `has a fifth`")
    pooled = {
        "honest lists": honest,
        "honest, swapped, merged and strangers' lists": found[~is_outside],
        **{f"a step outside, {size}": rows for size, rows in found[is_outside].groupby("size")},
        "logistic of both kinds, 800/200, a fifth in each class": harmless,
        **{f"  of which {model}": rows for model, rows in harmless.groupby("model")},
        "  of which the true AUC is under 0.6": harmless.query("truth < 0.6"),
    }
    print(found.groupby(["model", "size", "lists"], sort=False).apply(rates).round(3).to_string())
    print(pd.DataFrame({name: rates(rows) for name, rows in pooled.items()}).T.round(3).to_string())


if __name__ == "__main__":
    folder, scale = Path(sys.argv[1]), float(sys.argv[2]) if sys.argv[2:] else 1
    cases = [(folder, *case, s) for case, n in SAMPLES.items() for s in range(round(scale * n))]
    start = time.perf_counter()
    with LocalPool() as pool:
        report(pd.DataFrame([row for rows in pool.map(rows_of, cases) for row in rows]))
        sizes = [(folder, n, s) for n in ROWS for s in range(round(scale * SAMPLES_A_SIZE))]
        print(pd.DataFrame(pool.map(passes_with, sizes)).groupby("rows").mean().round(2))
    print(f"{len(cases) + len(sizes)} models in {(time.perf_counter() - start) / 60:.0f} minutes")
