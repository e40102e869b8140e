"""The sentences that open a report, computed and worded to be true whatever the outcome."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from heteromia.names import counted, listed, quoted
from heteromia.report.documents import formats as show
from heteromia.report.studies.choice import choice, compared_models
from heteromia.report.studies.limits import weakness
from heteromia.report.studies.model_names import quoted_model
from heteromia.report.studies.observers import observer_verdicts, who
from heteromia.report.studies.selection import Selection
from heteromia.report.wording.verdict import verdict_text
from heteromia.store.decisions import stored_verdict
from heteromia.store.summary import where


def findings(selection: Selection) -> Iterator[str]:
    run = selection.run
    if failed := run.manifest["failed"]:
        yield (
            f"This run is incomplete: {counted(len(failed), 'kind')} of task failed, listed under "
            "Gaps. All below rests on the rest."
        )
    yield from run.manifest.get("warnings", ())
    yield from _on_top_of_encoders(selection)
    for dataset in selection.figured:
        yield from (f"{dataset}: {text}" for text in _sentences(selection, dataset) if text)
    for dataset in run.manifest["datasets"]:
        if dataset not in selection.datasets:
            yield f"{dataset}: no cell has results, so nothing can be said about it; see Gaps."
    if len(selection.datasets) > len(selection.figured):
        yield "The other datasets' verdicts are in the table of that name."


def _on_top_of_encoders(selection: Selection) -> Iterator[str]:
    for dataset, about in selection.run.manifest["datasets"].items():
        if encoded := about.get("encoded"):
            columns = listed(
                f"{quoted(name)} ({each['encoder']})" for name, each in encoded.items()
            )
            yield (
                f"{dataset}: only the model on top of the encoder is attacked, for {columns}. "
                "Nothing here says what an encoder gives away about its own training data."
            )


def _sentences(selection: Selection, dataset: str) -> list[str | None]:
    if selection.is_consortium:  # its page to sign and its table of sites say the rest
        return [weakness(selection.run), choice(selection, dataset)]
    return [
        f"{_leakage(selection, dataset)} {weakness(selection.run)}".rstrip(),
        choice(selection, dataset),
        _site_recognition(selection, dataset),
        _identifiability(selection, dataset),
    ]


def _leakage(selection: Selection, dataset: str) -> str:
    verdicts = selection.lead(selection.run.verdicts, dataset)
    if verdicts.empty:
        return "no attack on the main model has results, so nothing can be said about its leakage."
    row = verdicts.iloc[0]
    first = next(
        s for s in observer_verdicts(selection.run, row) if s.verdict.attack == row["attack"]
    )
    subject = "the model" if first.observer in ("user", "file") else "training"
    text = verdict_text(
        stored_verdict(row), row["attacks_tried"], seeds=row["seeds"], subject=subject
    )
    if first.observer != "user":
        text += (
            f" {who(selection.run, row, first.observer)} can run it; a user of the model cannot."
        )
    is_one_of_several = len(compared_models(selection, dataset)) > 1
    return f"with {quoted_model(row['model'])}, {text}" if is_one_of_several else text


def _site_recognition(selection: Selection, dataset: str) -> str:
    cells = where(selection.sweep(dataset), knowledge=selection.knowledge)
    chosen = where(cells, attack=selection.attack)
    if not (chosen["ratio"] > 0).any():
        return (
            f"the {selection.attack} attack met no third-party non-members, so how much it gains "
            "from recognising a site is unknown."
        )
    low, high = chosen.iloc[0], chosen.iloc[-1]
    made = f" (sites made by {high['split']})" if high["made_sites"] else ""
    sentence = (
        f"with {show.share(high['ratio'])} of non-members from another site{made}, the "
        f"{selection.knowledge} {selection.attack} attack is {show.percent(high['accuracy'])}% "
        "accurate"
    )
    if low["ratio"] == 0:
        sentence += f", against {show.percent(low['accuracy'])}% with none. {_gain(low, high)}"
    else:
        sentence += (
            ". Its site AUC, where 0.50 means no site recognition, is "
            f"{show.number(high['auc_site'])}."
        )
    blind = where(cells, attack="blind", ratio=high["ratio"])
    if len(blind) and selection.attack != "blind":
        sentence += (
            " A blind attack that never sees the model gets "
            f"{show.percent(blind.iloc[0]['accuracy'])}%."
        )
    if pd.notna(high.get("auc_corrected")):
        sentence += (
            f" Corrected for the sites, its AUC of {show.number(high['auc'])} is "
            f"{show.interval(high, 'auc_corrected')}; the true one is "
            f"{show.number(high['auc_membership'])}."
        )
    return sentence


def _gain(low: Any, high: Any) -> str:
    """Accuracy also moves with the threshold, so only the site AUC shows site recognition."""
    if pd.isna(high["accuracy_low"]):
        return "One seed cannot tell that difference from noise."
    if high["accuracy_low"] <= low["accuracy_high"]:
        return "Allowing for noise between seeds, that is no clear gain."
    site = f"site AUC {show.interval(high, 'auc_site')}"
    if round(high["auc_site_low"], 2) > 0.5:
        return (
            f"It tells the two sites' non-members apart ({site}), so the higher figure is no "
            "measure of what leaks about people."
        )
    return f"Nothing shows that it gains this by recognising the site ({site})."


def _identifiability(selection: Selection, dataset: str) -> str | None:
    rates = where(
        selection.lead(selection.run.fdi, dataset),
        kind="top_k",
        retain=selection.study["fdi"]["retain"],
    )
    if rates.empty:
        return None
    smallest = where(rates, k=rates["k"].min())
    k, flipped = int(smallest["k"].iloc[0]), 1 - selection.study["fdi"]["retain"]
    least = show.percent(smallest["guaranteed"].mean())
    proved = (
        f", and provably at least {least}% on average"
        if smallest["guaranteed"].mean() >= 0.001
        else ""
    )
    return (
        f"someone holding a noisy copy of a training record ({show.share(round(flipped, 9))} of "
        f"its bits flipped) {'picks it out' if k == 1 else f'narrows it to {k} candidates'} "
        f"{show.percent(smallest['measured'].mean())}% of the time{proved}. That describes the "
        "data, not the model."
    )
