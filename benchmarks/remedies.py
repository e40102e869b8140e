"""Whether a release finds a model that holds: python benchmarks/remedies.py FOLDER [PART]...

FOLDER holds stroke-trial/ist.csv and uci-adult/adult.data. The parts are defaults, fitness,
breaking and samples.
"""

import pickle
import sys
import time
import warnings
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import file
import numpy as np
import pandas as pd
import stroke
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import heteromia
from heteromia.adapters.files import open_model
from heteromia.adapters.registry import adapter_for
from heteromia.auditing.settings import AuditSettings
from heteromia.auditing.subjects import inputs
from heteromia.auditing.subjects.recipe_file import load_recipe
from heteromia.releasing import procedure
from heteromia.releasing.likeness import likeness
from heteromia.releasing.methods import ROUNDS, proved
from heteromia.releasing.methods.copy import COPY, PLAIN_COPY
from heteromia.releasing.own_model import in_memory
from heteromia.releasing.recipes import Calibrated, Copy, Refit
from heteromia.releasing.writing import Writer

SIDE, LIMIT = 2_000, 0.65
RARE, EXTREME = "isolation", 987
TOTALS = {
    "all totals": None,
    "counts": lambda copy: replace(copy, loss=None),
    "values": lambda copy: replace(copy, trees=[replace(t, counts=None) for t in copy.trees]),
}


def released(*arguments, **keywords):
    """Without the proved round, which would end most searches, and has benchmarks/proof.py."""
    procedure.ROUNDS = [methods for methods in ROUNDS if proved.proved not in methods]
    return heteromia.release(*arguments, limit=LIMIT, **keywords)


def defaults():
    X, y = stroke.patients()
    sides = X[:SIDE], y[:SIDE], X[SIDE : 2 * SIDE], y[SIDE : 2 * SIDE]
    for model in (
        RandomForestClassifier(random_state=0),
        LGBMClassifier(verbose=-1),
        KNeighborsClassifier(),
    ):
        start = time.perf_counter()
        found = released(model.fit(*sides[:2]), *sides)
        print(f"\n{type(model).__name__}, {time.perf_counter() - start:.0f} s: {found}")
        for audit in filter(None, (found.original, found.audit)):
            print(
                f"AUC {audit.verdict.auc:.2f}, worst class {audit.groups['auc'].max():.2f}",
                flush=True,
            )


def adult():
    rows = pd.read_csv(Path(sys.argv[1]) / "uci-adult/adult.data", header=None).rename(columns=str)
    rows = rows.drop_duplicates().sample(frac=1, random_state=0, ignore_index=True)
    return pd.get_dummies(rows.drop(columns="14"), dtype=float), 1 * rows["14"].str.contains(">")


def fitness():
    """Three stand-ins that keep their original's AUROC: bare, and as a release makes them."""
    trial = stroke.patients()
    wide = make_pipeline(PolynomialFeatures(), StandardScaler(), LogisticRegression(max_iter=2_000))
    for (X, y), model, age, name in (
        ((trial[0].iloc[:, :24], trial[1]), wide, "AGE", "restrained 3"),
        (adult(), RandomForestClassifier(random_state=0), "0", "plain copy"),
        (trial, XGBClassifier(), "AGE", "restrained 3"),
    ):
        sides = [(table[:SIDE], table[SIDE : 2 * SIDE]) for table in (X, y)]
        ages = [pd.DataFrame({"under 50": side[age] < 50}) for side in sides[0]]
        sample = inputs.sample_of(*sides, sites=(None, None), persons=(None, None), groups=ages)
        original = in_memory(model.fit(X[:SIDE], y[:SIDE]), sample, AuditSettings(limit=LIMIT))
        candidates = (c for each in ROUNDS for method in each for c in method(Writer(original)))
        candidate = next(each for each in candidates if each.name == name)
        bare = original.refit(candidate.settings)
        bare = Copy(bare, PLAIN_COPY, [0, 1], 10) if candidate.kind == "copy" else bare
        made = open_model(*next(iter(candidate.make().files.items()))).adapter
        print(f"\n{type(model).__name__}, {name}")
        others = np.arange(SIDE, 2 * SIDE)
        for how, stand_in in (("bare", adapter_for(bare(X[:SIDE], y[:SIDE], 0))), ("made", made)):
            answers = original.own_answers[others], original.answers_of(stand_in)[others]
            found = likeness(original, sample.take(others), answers, max_loss=0.02).comparisons
            table = pd.DataFrame(map(vars, found)).drop(columns="margin")
            print(f"{how}:\n{table.round(3).to_string(index=False)}", flush=True)


def breaking():
    """The two kinds of copy of a default forest, against someone who knows how they were made."""
    X, y = (each[: 2 * SIDE + file.OTHERS].copy() for each in stroke.patients())
    X["ward"] = np.resize(["east", "west"], len(X))
    planted = y.index[y == 1][:2]
    X.loc[planted[0], "ward"], X.loc[planted[1], "RSBP"] = RARE, EXTREME
    sides = X[:SIDE], y[:SIDE], X[SIDE : 2 * SIDE], y[SIDE : 2 * SIDE]
    encoder = make_column_transformer((OneHotEncoder(), ["ward"]), remainder="passthrough")
    teacher = Refit(adapter_for(make_pipeline(encoder, RandomForestClassifier())))
    for name, settings in (("copy", COPY), ("plain copy", PLAIN_COPY)):
        recipe = Calibrated(Copy(teacher, settings, [0, 1], fewest_rows=10))
        copy = recipe(*sides[:2], 0)
        found = heteromia.audit(copy, *sides, train=recipe, limit=LIMIT)
        answers = found.evidence.by_holding["answers"]
        print(f"\n{name}: {found.verdict.decision}; by answers {answers.auc:.3f}", end="; ")
        print(f"worst class {found.groups['auc'].max():.3f}; holds {len(found.contents)}")
        for totals, edit in TOTALS.items():
            aucs = file.both_attacks(copy, X, y, edit, SIDE)
            print(f"  {totals}: file {aucs['file']:.3f}, file-alone {aucs['file-alone']:.3f}")
        look_for_planted(copy, X[:SIDE], found.records.loc[planted, "risk"])


def look_for_planted(copy, members, risks):
    edges = copy[-1]._bin_mapper.bin_thresholds_
    highest = max(each.max() for each in edges if len(each))
    print(
        f"  the rare category is in its file: {RARE.encode() in pickle.dumps(copy)}; its highest "
        f"threshold is {highest:g}, and {(members['RSBP'] > highest).sum()} members are above it; "
        f"the two records' own risks are {risks.round(2).tolist()}"
    )


def one_sample(seed):
    """An unpruned tree on ten columns. Its release is then audited against other non-members."""
    warnings.simplefilter("ignore")
    X, y = stroke.patients(seed)
    columns = ["AGE", "RSBP", "RDELAY", "RCONSC_F", "SEX_F", "RATRIAL_Y", "STYPE_TACS"]
    X = X[[*columns, "STYPE_LACS", "RDEF3_Y", "RDEF5_Y"]]
    members, others, fresh = ((X[n : n + 1_000], y[n : n + 1_000]) for n in (0, 1_000, 2_000))
    model = DecisionTreeClassifier(random_state=seed).fit(*members)
    with TemporaryDirectory() as folder:
        found = released(model, *members, *others, workers=1, out=folder)
        row = {"original": found.original.verdict.decision, "released": found.model is not None}
        if found.model is None:
            return row | {"which": found.summary[:120]}
        train = load_recipe(f"{folder}/recipe.py:train").train
    again = heteromia.audit(found.model, *members, *fresh, train=train, workers=1)
    worst = max(again.table["auc"].max(), again.groups["auc"].max())
    return row | {"which": found.tried.query("chosen")["name"].item(), "against fresh": worst}


def samples():
    found = pd.DataFrame(Parallel(-1)(delayed(one_sample)(seed) for seed in range(20)))
    print(found.round(3).to_string())
    over = (found["against fresh"] > LIMIT).sum()
    print(f"{found['released'].sum()} of 20 released, and {over} over the limit on fresh rows")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (defaults, fitness, breaking, samples)}
    for name in sys.argv[2:] or parts:
        parts[name]()
