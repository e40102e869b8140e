"""How well `--population` projects: python benchmarks/projection.py FOLDER

FOLDER holds uci-adult/adult.data, ego-facebook/user-features.csv, uci-wine/winequality-white.csv
and stroke-trial/ist.csv. The interval was designed on other samples of the first two only.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from heteromia import inferability
from heteromia.fdi.profiles import to_profiles

SHARES, SAMPLES = (0.02, 0.05, 0.1, 0.25), 25


def codes(table: pd.DataFrame) -> np.ndarray:
    return np.column_stack([pd.factorize(table[c], use_na_sentinel=False)[0] + 1 for c in table])


def cases(folder: Path) -> dict[str, tuple]:
    adult = pd.read_csv(folder / "uci-adult/adult.data", header=None)
    wine = pd.read_csv(folder / "uci-wine/winequality-white.csv", sep=";")
    stroke = pd.read_csv(folder / "stroke-trial/ist.csv", encoding="latin-1", low_memory=False)
    friends = to_profiles(folder / "ego-facebook/user-features.csv").matrix
    exact, noisy = {"keep": 1, "metric": "bayes"}, {"keep": 0.8, "metric": "bayes"}
    return {
        "Adult, 6 columns": (codes(adult[[0, 3, 5, 6, 8, 9]]), exact),
        "ego-Facebook, cosine, keep 0.8": (friends, {"keep": 0.8, "metric": "cosine"}),
        "Adult, 10 columns, keep 0.8": (codes(adult[[0, 1, 3, 5, 6, 7, 8, 9, 12, 13]]), noisy),
        "Adult, 4 columns": (codes(adult[[0, 8, 9, 13]]), exact),
        "Stroke, 5 columns, keep 0.8": (
            codes(stroke[["AGE", "SEX", "RSBP", "RCONSC", "COUNTRY"]]),
            noisy,
        ),
        "Wine, keep 0.5": (codes(wine), noisy | {"keep": 0.5}),
        "Stroke, 3 columns": (codes(stroke[["AGE", "SEX", "HOSPNUM"]]), exact),
    }


def main(folder: Path) -> None:
    rng = np.random.default_rng(1)
    for name, (matrix, how) in cases(folder).items():
        users, draws = matrix.shape[0], 1 if how["keep"] == 1 else 3
        truth = inferability(matrix, k=1, draws=draws, **how).top_k["measured"].item()
        print(f"{name}: {users:,} users, true rate {truth:.3f}")
        for share in SHARES:
            samples = (
                matrix[rng.choice(users, round(share * users), False)] for _ in range(SAMPLES)
            )
            found = pd.concat(
                inferability(sample, k=1, draws=draws, population=users, **how).top_k
                for sample in samples
            )
            errors, low, high = (
                found["projected"] - truth,
                found["projected_low"],
                found["projected_high"],
            )
            print(
                f"  {share:4.0%}: sample {found['measured'].mean():.3f}, "
                f"error {errors.mean():+.3f}, "
                f"within 0.05 {np.mean(abs(errors) <= 0.05):.0%}, covered "
                f"{np.mean((low <= truth) & (truth <= high)):.0%}, width {np.mean(high - low):.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
