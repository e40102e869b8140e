"""The slices of a run that its report speaks of."""

from functools import cached_property
from typing import Any

import pandas as pd

from heteromia.evaluation.groups import SITE
from heteromia.report.documents import formats as show
from heteromia.report.studies.as_shown import as_shown
from heteromia.store.runs import Run
from heteromia.store.summary import of_scenario, over_seeds, where
from heteromia.store.tables import SCENARIO
from heteromia.voice import COMMAND, Voice

FIGURED_DATASETS = 4
"""Figures are drawn for this many datasets, to keep the page short. Tables cover them all."""


def main(frame: pd.DataFrame) -> pd.DataFrame:
    """Rows for the study's first roles and first model."""
    return frame[frame["main_roles"] & frame.get("main_model", True)]


def split_name(row: Any) -> str:
    return f"{row['split']} (made sites)" if row["made_sites"] else str(row["split"])


class Selection:
    def __init__(self, stored: Run, voice: Voice = COMMAND) -> None:
        self.run = run = as_shown(stored)
        self.study, self.voice = run.manifest["study"], voice
        self.is_consortium = bool(self.study.get("each_target"))
        self.summary = run.summary
        self._sites = where(stored.groups, by=SITE)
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
        """The main model's rows in that split: for the main roles, or each site of a consortium."""
        if self.is_consortium and "main_model" in frame:
            return where(frame, dataset=dataset, main_model=True)
        return where(main(frame), dataset=dataset, split=self.lead_split(dataset))

    def attacked_sites(self, dataset: str) -> set[str]:
        return {*where(self._sites, dataset=dataset, split=self.lead_split(dataset))["value"]}

    def outcome(self, scenario: Any) -> str | None:
        """The decision for a row of `verdicts`. None without a strict limit."""
        places = of_scenario(self.run.verdicts.reset_index(drop=True), scenario).index
        return self.run.decisions[places[0]].decision.outcome if self.run.decisions else None

    def membership_auc(self, cell: Any) -> show.Shown:
        """Of a row of `per_attack`. Where the verdicts count that attack, it is their figure."""
        counted = where(of_scenario(self.run.attacks, cell), attack=cell["attack"])
        return show.interval(counted.iloc[0] if len(counted) else cell, "auc_membership")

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
