"""What a tree model's file gives away: python benchmarks/file.py FOLDER [PART]...

FOLDER holds stroke-trial/ist.csv. The parts are strength, scale and sites.
"""

import resource
import sys
import time
import warnings
from dataclasses import replace
from importlib.resources import files

import numpy as np
import pandas as pd
import stroke
from lightgbm import LGBMClassifier
from scipy import stats
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from xgboost import XGBClassifier

from heteromia.adapters.registry import adapter_for
from heteromia.attacks import file
from heteromia.attacks.protocol import View
from heteromia.inspection.totals.trees import ensembles_of, equations_of
from heteromia.models.totals import Totals
from heteromia.statistics import auc

SIDE, OTHERS = 700, 4_000
XGBOOST = XGBClassifier(n_estimators=100, max_depth=3, learning_rate=0.1)
LIGHTGBM = LGBMClassifier(verbose=-1)
RESTRAINED = {"num_leaves": 8, "min_child_samples": 50, "learning_rate": 0.02}


def values_only(ensemble, noise=0.0):
    rng = np.random.default_rng(0)
    trees = [
        replace(tree, covers=None, values=tree.values + rng.normal(0, noise, len(tree.values)))
        for tree in ensemble.trees
    ]
    return replace(ensemble, trees=trees)


def changed(model, **settings):
    return clone(model).set_params(**settings)


ROWS = {
    "XGBoost, 100 trees of depth 3": (XGBOOST, None),
    "The same, leaf values only": (XGBOOST, values_only),
    "The same, and noise of 0.01": (XGBOOST, lambda trees: values_only(trees, 0.01)),
    "XGBoost, subsample 0.8": (changed(XGBOOST, subsample=0.8), None),
    "XGBoost, 200 stumps": (changed(XGBOOST, n_estimators=200, max_depth=1), None),
    "LightGBM's defaults, counts only": (LIGHTGBM, lambda trees: replace(trees, loss=None)),
    "LightGBM, 200 trees of 8 leaves": (
        changed(LIGHTGBM, n_estimators=200, colsample_bytree=0.5, **RESTRAINED),
        None,
    ),
    "Extra trees, leaves of 40": (ExtraTreesClassifier(min_samples_leaf=40, random_state=0), None),
    "Forest, leaves of 20": (RandomForestClassifier(min_samples_leaf=20, random_state=0), None),
    "Forest, leaves of 80": (RandomForestClassifier(min_samples_leaf=80, random_state=0), None),
}


def scores(attack, model, X, y, members, known=(), edit=None):
    """The first `members` rows are said to be the members. The `known` ones are the attacker's."""
    (trees,) = ensembles_of(adapter_for(model), X)
    systems, _ = equations_of([edit(trees) if edit else trees], y, y[:members].to_numpy())
    totals = Totals(systems, members)
    known = np.asarray(known, int)
    is_known = np.isin(np.arange(len(y)), known)
    view = View(X.to_numpy(), y.to_numpy(), is_known, known, known < 0, _totals=totals)
    return attack(view, np.random.default_rng(0)), len(totals.systems[0].totals)


def both_attacks(model, X, y, edit=None, side=SIDE):
    listed, every = slice(2 * side), slice(2 * side + OTHERS)
    with_list, equations = scores(file.with_a_list, model, X[listed], y[listed], side, edit=edit)
    others = np.arange(OTHERS) + 2 * side
    alone, _ = scores(file.alone, model, X[every], y[every], side, others, edit)
    surety = model.predict_proba(X[listed])[np.arange(2 * side), y[listed]]
    found = {"loss": surety, "file": with_list, "file-alone": alone}
    aucs = {name: auc(each[:side], each[side : 2 * side]) for name, each in found.items()}
    return {"equations": equations, **aucs}


def strength():
    X, y = stroke.patients()
    table = {}
    for name, (recipe, edit) in ROWS.items():
        table[name] = both_attacks(clone(recipe).fit(X[:SIDE], y[:SIDE]), X, y, edit)
    for name, recipe in (("XGBoost", XGBOOST), ("LightGBM", LIGHTGBM)):
        another = clone(recipe).fit(X[-SIDE:], y[-SIDE:])
        table[f"Another {name}'s file"] = both_attacks(another, X, y)
        own = clone(recipe).fit(X[:SIDE], y[:SIDE])
        table[f"{name}, strangers as members"] = both_attacks(own, X[SIDE:], y[SIDE:])
    print(pd.DataFrame(table).T.round(2).to_string())


def drawn(rows):
    """More rows than the trial has, each with values of its own."""
    X, y = stroke.patients()
    rng = np.random.default_rng(0)
    picked = rng.integers(len(X), size=rows)
    X, y = X.iloc[picked].reset_index(drop=True), y.iloc[picked].reset_index(drop=True)
    return X.assign(**{c: X[c] + rng.normal(0, 2, rows) for c in ("AGE", "RSBP", "RDELAY")}), y


def scale():
    X, y = drawn(20_000)
    model = changed(XGBOOST, n_estimators=196).fit(X[:10_000], y[:10_000])
    start = time.perf_counter()
    found, equations = scores(file.with_a_list, model, X, y, 10_000)
    print(
        f"20,000 candidates and {equations:,} equations: {time.perf_counter() - start:.0f} s, "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB at most, "
        f"AUC {auc(found[:10_000], found[10_000:]):.2f}"
    )


def sites():
    """The attacker's sample is as large either way, and the non-members are the target's own."""
    heart = pd.read_csv(files("heteromia.data") / "heart.csv")
    heart = heart.drop(columns=["hospital", "num"]), heart["num"] > 0, heart["hospital"]
    trial = stroke.table()
    features = trial.drop(columns=["HOSPNUM", "COUNTRY", "FDEAD"])
    trial = features, trial["FDEAD"] == "Y", trial["COUNTRY"]
    for (X, y, site), target, others, side, known in (
        (heart, "CL", ["HU", "VA", "CH"], 90, 120),
        (heart, "HU", ["CL", "VA", "CH"], 85, 120),
        (trial, "UK", ["ITAL", "SWIT", "POLA"], 700, 750),
    ):
        X, y = pd.get_dummies(X, dtype=float), y.astype(int)
        for name, recipe in (("XGBoost", XGBOOST), ("LightGBM", LIGHTGBM)):
            found = [
                by_sample(recipe, X, y, site, [target, *others], side, known, seed)
                for seed in range(10)
            ]
            print(f"{name}, target {target}:", *with_intervals(pd.DataFrame(found)), sep="\n  ")


def by_sample(recipe, X, y, site, sites, side, known, seed):
    rng = np.random.default_rng(seed)
    rows = {name: rng.permutation(np.flatnonzero(site == name)) for name in sites}
    listed, rows[sites[0]] = np.split(rows[sites[0]], [2 * side])
    model, found = clone(recipe).fit(X.iloc[listed[:side]], y.iloc[listed[:side]]), {}
    for name in sites:
        asked = np.append(listed, rows[name][:known])
        others = np.arange(2 * side, len(asked))
        alone, _ = scores(file.alone, model, X.iloc[asked], y.iloc[asked], side, others)
        found[name] = auc(alone[:side], alone[side : 2 * side])
    return found


def with_intervals(aucs):
    for name, own in aucs.items():
        lost = aucs.iloc[:, 0] - own
        error = stats.t.ppf(0.975, len(lost) - 1) * lost.sem()
        yield f"sample from {name}: {own.mean():.2f}, loses {lost.mean():.2f} ± {error:.2f}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    # `scale` is first, since it reports the process's highest memory so far.
    parts = {part.__name__: part for part in (scale, strength, sites)}
    for name in sys.argv[2:] or parts:
        parts[name]()
