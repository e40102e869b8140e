"""Who can find what: a user of the released model, another site, or the federation's server."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from heteromia.attacks.registry import built_in
from heteromia.evaluation.verdict import Verdict
from heteromia.report.documents import formats as show
from heteromia.report.documents.document import Table
from heteromia.report.studies.selection import Selection
from heteromia.store.decisions import clients_of, stored_verdict
from heteromia.store.runs import Run
from heteromia.store.summary import of_scenario

NAMES = {
    "user": "A user of the model",
    "file": "Someone with its file",
    "client": "Another site",
    "server": "The server",
}
"""Each sees all that those before it see."""
HOLDS = {
    "user": "The released model's answers. For references, also all the records in question.",
    "file": "Also its trees. For file, a list of people with all the members among them.",
    "client": "Also the shared model of each round, and its own records.",
    "server": "Also each site's updates. For insider, the site's whole training set among others.",
}
_OWN_STRONGEST = ("insider", "insider-shared", "file")


@dataclass(frozen=True)
class ObserverVerdict:
    observer: str
    verdict: Verdict
    """Of the best attack that it can run."""


def observer_verdicts(run: Run, scenario: Any) -> list[ObserverVerdict]:
    """One for each observer whose own view was tested, from the user on.

    One who watches the training can also run a user's attacks. If only those stand for it, and the
    attack that reads what it sees never ran, its figure would look like a result and be none.

    `scenario` is a row of `verdicts`. With two clients, each can work out the other's update.
    """
    attacks = of_scenario(run.attacks, scenario).reset_index(drop=True)
    if attacks.empty:  # an older run
        attacks = pd.DataFrame([{**scenario, "observer": observer_of(scenario["attack"])}])
    rank = attacks["observer"].map([*NAMES].index)
    if has_two_clients(run, scenario):
        rank = rank.clip(upper=[*NAMES].index("client"))
    found: list[ObserverVerdict] = []
    for level in sorted({*rank}):
        within = attacks[rank <= level]
        best = within.nlargest(1, "auc_membership").iloc[0]
        verdict = stored_verdict({**scenario, **best})
        if best["attack"] != scenario["attack"]:  # the test was of the best of all
            verdict = replace(verdict, leaks=bool(verdict.leaks and verdict.auc_low > 0.5))
        is_own = rank[best.name] == level and (
            verdict.is_clear_leak or verdict.attack == scenario["attack"]
        )
        if not found or is_own or attacks["attack"][rank == level].isin(_OWN_STRONGEST).any():
            found.append(ObserverVerdict([*NAMES][level], verdict))
    return found


def observer_of(attack: str) -> str:
    return built_in()[attack].observer if attack in built_in() else "user"


def on_training(run: Run) -> set[str]:
    """The run's attacks that watch the training."""
    return {*run.attacks.query("observer in ('client', 'server')")["attack"]}


def has_two_clients(run: Run, scenario: Any) -> bool:
    return clients_of(run.manifest, scenario) == 2


def who(run: Run, scenario: Any, observer: str) -> str:
    if observer == "client" and has_two_clients(run, scenario):
        return "The other site or the server"
    return NAMES[observer]


def observers_table(selection: Selection) -> Table:
    return Table.of(
        "observers",
        "What each observer finds",
        "With two sites, each can work out the other's update from the shared models, so secure "
        "aggregation does not help. Releasing a model exposes it to its users alone; the others "
        "saw the training.",
        [*_rows(selection)],
    )


def _rows(selection: Selection) -> Iterator[dict[str, str]]:
    run = selection.run
    for dataset in selection.datasets if len(run.attacks) else ():
        for scenario in selection.lead(run.verdicts, dataset).to_dict("records"):
            for seen in observer_verdicts(run, scenario):
                is_both = seen.observer == "client" and has_two_clients(run, scenario)
                yield {
                    "Dataset": dataset,
                    "Observer": who(run, scenario, seen.observer),
                    "Best attack": seen.verdict.attack,
                    "Membership AUC": show.with_interval(seen.verdict.auc, *seen.verdict.interval),
                    "Is assumed to hold": HOLDS["server" if is_both else seen.observer],
                }
