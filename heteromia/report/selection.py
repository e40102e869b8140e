"""The slices of a run that its report speaks of."""

from functools import cached_property
from typing import Any

import pandas as pd

from heteromia.store.runs import Run
from heteromia.store.summary import over_seeds, where
from heteromia.store.tables import SCENARIO

FIGURED_DATASETS = 4
"""Figures are drawn for this many datasets, to keep the page short. Tables cover them all."""


def main(frame: pd.DataFrame) -> pd.DataFrame:
    """Rows for the study's first roles and first model."""
    return frame[frame["main_roles"] & frame.get("main_model", True)]


def split_name(row: Any) -> str:
    return f"{row['split']} (made sites)" if row["made_sites"] else str(row["split"])


class Selection:
    def __init__(self, run: Run) -> None:
        self.run, self.study = run, run.manifest["study"]
        self.summary = run.summary
        self.datasets = list(run.results["dataset"].unique())
        self.figured = self.datasets[:FIGURED_DATASETS]
        attacks = self.study["attacks"]
        self.attack: str = (
            "nasr"
            if "nasr" in main(self.summary)["attack"].array
            else next(iter(main(self.summary)["attack"]), attacks[0])
        )
        """The attack of the two tables."""
        self.knowledge = "informed" if "informed" in self.study["knowledge"] else "uninformed"
        self.cells = where(self.summary, knowledge=self.knowledge)
        self.per_attack = (
            self.cells.sort_values("ratio", kind="stable")
            .drop_duplicates([*SCENARIO, "attack"])
            .sort_index()
        )
        """One row for each setting and attack, at its lowest third-party share."""

    def lead_split(self, dataset: str) -> str | None:
        """The split that speaks for a dataset: the natural one if it was run."""
        splits = list(where(main(self.cells), dataset=dataset)["split"].unique())
        return "natural" if "natural" in splits else next(iter(splits), None)

    def lead(self, frame: pd.DataFrame, dataset: str) -> pd.DataFrame:
        return where(main(frame), dataset=dataset, split=self.lead_split(dataset))

    def sweep(self, dataset: str) -> pd.DataFrame:
        """The cells of the dataset's Table 2: its first split that has third-party non-members."""
        cells = where(main(self.summary), dataset=dataset)
        splits = list(cells[cells["ratio"] > 0]["split"].unique())
        return where(
            cells, split="natural" if "natural" in splits else next(iter(splits), "")
        ).sort_values("ratio", kind="stable")

    @cached_property
    def distances(self) -> pd.DataFrame:
        measured = self.run.heterogeneity
        keys = [*SCENARIO[:-1], "made_sites", "main_roles", "metric"]
        means = over_seeds(measured.astype({"distance": float}), keys, ["distance"])
        groups = measured.groupby(keys, dropna=False, sort=False)
        return means.assign(
            noise_floor=groups["noise_floor"].mean().array, p_value=groups["p_value"].median().array
        )
