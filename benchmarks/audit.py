"""How strong `heteromia.audit` is on Students: python benchmarks/audit.py

324 members and 324 non-members, 100 reference models, the mean of 20 seeds and its standard error.
"""

import warnings

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier

import heteromia
from heteromia.datasets.card import load_card
from heteromia.datasets.encoding import to_dataset
from heteromia.datasets.table import read_table

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    dataset = to_dataset(read_table(load_card("students")))
    X, y = dataset.encode("standardised", dtype=float), dataset.labels
    for model in (MLPClassifier((64, 32)), RandomForestClassifier(100)):
        tables = []
        for seed in range(20):
            inside, outside = np.split(np.random.default_rng(seed).permutation(len(y))[:648], 2)
            model.set_params(random_state=seed).fit(X[inside], y[inside])
            sides = X[inside], y[inside], X[outside], y[outside]
            tables.append(
                heteromia.audit(
                    model, *sides, reference_models=100, seed=seed, sharing="answers"
                ).table
            )
        print(type(model).__name__)
        by_attack = pd.concat(tables).groupby("attack")[["auc", "tpr_at_1pct_fpr"]]
        print(by_attack.agg(["mean", "sem"]).round(3), flush=True)
