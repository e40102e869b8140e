"""The International Stroke Trial, as the benchmarks on a model's file use it."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd


def table():
    """The command's first argument is a folder that holds stroke-trial/ist.csv."""
    return pd.read_csv(Path(sys.argv[1]) / "stroke-trial/ist.csv").query("FDEAD in ('Y', 'N')")


def patients(seed=0):
    """In a random order: the one-hot features without hospital and country, and who died."""
    rows = table()
    rows = rows.iloc[np.random.default_rng(seed).permutation(len(rows))].reset_index(drop=True)
    features = pd.get_dummies(rows.drop(columns=["HOSPNUM", "COUNTRY", "FDEAD"]), dtype=float)
    return features, (rows["FDEAD"] == "Y").astype(int)
