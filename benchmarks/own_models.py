"""Which models leave as the researcher's own: python benchmarks/own_models.py FOLDER [N]...

FOLDER holds stroke-trial/ist.csv. Each model is fitted on 3,000 patients, saved, and released from
the command line at a limit of 0.65, with 3,000 others as non-members. R fits the last one, and
predicts from each released equation.csv. Add `alone` to release without non-members.
"""

import json
import os
import pickle
import subprocess
import sys
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
import stroke
from lifelines import CoxPHFitter
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, SplineTransformer, StandardScaler

from heteromia.adapters.files import open_model

SIDE = 3_000
NUMBERS = ["AGE", "RSBP", "RDELAY"]
FORMULA = "bs(AGE, df=4) + cr(RSBP, df=4, constraints='center') + RDELAY + SEX * RCONSC + STYPE"
IN_R = """
members <- read.csv("members.csv")
model <- glm(died ~ AGE * SEX + RSBP + RDELAY + RCONSC + STYPE, binomial, members)
write.csv(coef(model), "coefficients.csv")
"""
FROM_THE_EQUATION = """
equation <- read.csv("out/equation.csv")
rows <- read.csv("others.csv", check.names = FALSE, na.strings = "")
values <- sapply(equation$r, function(code) rep_len(eval(str2lang(code), rows), nrow(rows)))
cat(format(values %*% equation$coefficient, digits = 15))
"""


def tables():
    """The columns as they were recorded, and one-hot; the trial has no times, so they are drawn."""
    rows = stroke.table()
    rng = np.random.default_rng(0)
    rows = rows.iloc[rng.permutation(len(rows))[: 2 * SIDE]].reset_index(drop=True)
    rows["died"] = (rows.pop("FDEAD") == "Y") * 1
    wide = pd.get_dummies(rows.drop(columns=["HOSPNUM", "COUNTRY"]), drop_first=True, dtype=float)
    early = np.ceil(180 * rng.beta(0.5, 2 + rows["AGE"] / 40))
    return rows, wide, np.where(rows["died"], early, 180), rng.random(len(rows)) < 0.1


def cases():
    """For each: its table, and a function that writes the model's file and gives its name."""
    rows, wide, days, is_unmeasured = tables()

    def pickled(model):
        Path("model.pkl").write_bytes(pickle.dumps(model))
        return "model.pkl"

    def scikit(*steps, last=None):
        model = make_pipeline(*steps, last or LogisticRegression(max_iter=5_000))
        return lambda members: pickled(model.fit(members.drop(columns="died"), members["died"]))

    def some(step, names):
        return make_column_transformer((step, names), remainder=StandardScaler())

    def formula(members, remove_data):
        smf.logit(f"died ~ {FORMULA}", members).fit(disp=0).save("model.pkl", remove_data)
        return "model.pkl"

    def in_r(members):
        subprocess.run(["Rscript", "-e", IN_R], check=True)
        return "coefficients.csv"

    def cox(members):
        return pickled(CoxPHFitter(penalizer=0.001).fit(members, "days", "died"))

    splines = some(SplineTransformer(knots="quantile"), NUMBERS)
    hospitals = some(OneHotEncoder(handle_unknown="ignore"), ["HOSPNUM"])
    with_gaps = wide.assign(RSBP=wide["RSBP"].mask(is_unmeasured))
    return {
        "statsmodels, splines and an interaction": (rows, lambda members: formula(members, True)),
        "The same, saved with its data": (rows, lambda members: formula(members, False)),
        "Logistic after min-max scaling": (wide, scikit(MinMaxScaler())),
        "After a median imputer": (with_gaps, scikit(SimpleImputer(strategy="median"))),
        "After quantile splines": (wide, scikit(splines)),
        "After PCA": (wide, scikit(StandardScaler(), PCA(10))),
        "After one-hot hospitals": (wide.assign(HOSPNUM=rows["HOSPNUM"]), scikit(hospitals)),
        "LDA": (wide, scikit(last=LinearDiscriminantAnalysis("lsqr"))),
        "Cox": (wide.assign(days=days), cox),
        "Coefficients from R": (rows, in_r),
    }


def gap_to_r(table, file):
    """The largest difference between R's answers from the equation and the model's file's."""
    printed = subprocess.run(["Rscript", "-e", FROM_THE_EQUATION], capture_output=True, check=True)
    sums, model = np.array(printed.stdout.split(), float), open_model(file.name, file.read_bytes())
    rows, model = table[SIDE:].drop(columns="died"), model.adapter.model
    if "days" in table:
        return np.abs(np.exp(sums) - model.predict(rows)).max()
    return np.abs(1 / (1 + np.exp(-sums)) - model.predict_proba(rows)[:, 1]).max()


def released(table, write):
    table[:SIDE].to_csv("members.csv", index=False)
    table[SIDE:].to_csv("others.csv", index=False)
    words = [Path(sys.executable).with_name("heteromia"), "release", "--model", write(table[:SIDE])]
    words += ["--members", "members.csv", "--limit", "0.65", "--out", "out", "--json"]
    words += ["--label", "days", "--event", "died"] if "days" in table else ["--label", "died"]
    words += [] if "alone" in sys.argv else ["--non-members", "others.csv"]
    start, done = time.perf_counter(), subprocess.run(words, capture_output=True, text=True)
    if not (found := json.loads(done.stdout or "{}")).get("model"):
        return {"released": done.stderr.strip().splitlines()[-1], "tried": found.get("tried")}
    groups = pd.DataFrame(found["audit"]["groups"])
    has_equation = "equation.csv" in found["files"]
    return {
        "released": next(each["name"] for each in found["tried"] if each["chosen"]),
        "largest change": found["largest_change"],
        "given": found["original"]["verdict"]["decision"],
        "worst class": round(groups["auc"].max(), 3),
        "gap to R": gap_to_r(table, Path("out", found["model"])) if has_equation else None,
        "seconds": round(time.perf_counter() - start),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    chosen = [int(word) for word in sys.argv[2:] if word.isdigit()]
    for number, (name, case) in enumerate(cases().items(), 1):
        if number in chosen or not chosen:
            with TemporaryDirectory() as folder:
                os.chdir(folder)
                os.environ["HETEROMIA_HOME"] = f"{folder}/home"  # keeps tries out of your register
                print(f"{number}. {name}: {released(*case)}", flush=True)
                os.chdir("/")
