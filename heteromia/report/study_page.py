"""A benchmark run's page to sign."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

from heteromia.datasets.card import Card
from heteromia.evaluation.decision import FEWEST_REFERENCES
from heteromia.evaluation.groups import LABEL, SITE, is_exposed, worst_group
from heteromia.models.recipe import Model
from heteromia.names import counted, listed, quoted
from heteromia.report import formats as show
from heteromia.report import plain_words as words
from heteromia.report.choice import compared_models
from heteromia.report.document import Facts
from heteromia.report.limits import limit_check, strict_check, uncounted_warnings, weakness
from heteromia.report.observers import Sighting, has_two_clients, sightings, who
from heteromia.report.selection import Selection
from heteromia.store.decisions import deciding, stored_verdict
from heteromia.store.runs import Run
from heteromia.store.summary import of_scenario, where

_SHOWN_VERSIONS = ("heteromia", "scikit-learn", "flwr")


def study_page(selection: Selection) -> Facts:
    run = selection.run
    checks = [checked[1] for checked in (strict_check(run), limit_check(run)) if checked]
    findings = {f"On {name}": _finding(selection, name) for name in selection.figured}
    answers = {
        "Decision": " ".join(checks) or "None, as no limit was set.",
        **findings,
        "Warnings": " ".join(_warnings(run)),
        "Next": " ".join(_steps(selection)),
        "Not tested": words.not_tested(_untested(selection)),
        "Analysed": _analysed(run),
        "Terms": words.TERMS,
    }
    return Facts({heading: text for heading, text in answers.items() if text})


def _finding(selection: Selection, dataset: str) -> str:
    run, verdicts = selection.run, selection.lead(selection.run.verdicts, dataset)
    if verdicts.empty:
        return "No attack on the main model has results."
    row = verdicts.iloc[0]
    first, *inside = sightings(run, row)
    about = [f"site {quoted(row['target'])}"] * bool(selection.study.get("each_target"))
    about += [quoted(row["model"])] * (len(compared_models(selection, dataset)) > 1)
    parts = [
        _worst_target(selection, dataset),
        f"Figures are for {' and '.join(about)}." * bool(about),
        words.finding(
            first.verdict, subject="The model" if first.observer == "user" else "Training"
        ),
        *_beyond_the_model(run, row, first, inside),
        words.worst_off(of_scenario(run.groups, row), stored_verdict(row), _on_training(run)),
    ]
    return " ".join(filter(None, parts))


def _on_training(run: Run) -> set[str]:
    return {*run.attacks.query("observer != 'user'")["attack"]}


def _beyond_the_model(
    run: Run, row: Any, before: Sighting, inside: list[Sighting]
) -> Iterator[str]:
    """Those who saw the training, if they do better than a user of the model."""
    for seen in inside:
        if (verdict := seen.verdict).is_clear_leak and verdict.attack != before.verdict.attack:
            rate = words.confirmed(verdict)
            is_short = bool(rate and words.confirmed(before.verdict))
            yield (
                f"{who(run, row, seen.observer)}, watching the training, gets AUC "
                f"{show.with_interval(verdict.auc, *verdict.interval)}{f', or {rate}' * is_short}."
            )
            yield words.in_people(verdict) * (not is_short)
        before = seen


def _worst_target(selection: Selection, dataset: str) -> str:
    """Where several sites were attacked in turn."""
    about = {"dataset": dataset, "split": "natural", "main_model": True}
    sites = where(selection.run.groups, **about, by=SITE).dropna(subset="auc")
    if sites["target"].nunique() < 2 or (worst := worst_group(sites)) is None:
        return ""
    tried = where(selection.run.roc, **about).groupby("target")["attack"].agg(frozenset)
    doubt = ", which among so many could be chance" * (not is_exposed(worst))
    doubt += "; they did not all meet the same attacks" * (tried.nunique() > 1)
    released = where(selection.run.attacks, **about, observer="user").nlargest(1, "auc_membership")
    if worst["attack"] in _on_training(selection.run):
        doubt = f" to those who watch the training{doubt}"
        for row in released.to_dict("records"):
            doubt += (
                f"; to a user of the model, {quoted(row['target'])} ({row['auc_membership']:.2f})"
            )
    return (
        f"Of the {sites['target'].nunique()} sites attacked, {quoted(worst['target'])} scores "
        f"highest ({words.searched_auc(worst)}){doubt}."
    )


def _warnings(run: Run) -> Iterator[str]:
    if run.manifest["failed"]:
        yield "The run is incomplete; see Gaps."
    if weakness(run):
        yield "Only weak attacks on the model ran, so its figures may be far too low."
    yield from uncounted_warnings(run)
    about_data = sum(len(about["warnings"]) for about in run.manifest["datasets"].values())
    if about_data:
        yield f"Read the {counted(about_data, 'warning')} under Data quality."
    if about_models := len(run.manifest.get("warnings", ())):
        yield f"Read the {counted(about_models, 'warning')} about the models, under Findings."


def _steps(selection: Selection) -> Iterator[str]:
    run, study = selection.run, selection.study
    if run.decision == "pass":
        yield "Keep this page, and audit the very model that you release."
        return
    if study["preset"] == "quick":
        yield "Set --preset to default before quoting this."
    elif study["reference_models"] < FEWEST_REFERENCES:
        yield "Raise `reference_models` in the study file to 8 or more."
    elif weakness(run):
        yield "Add lira and rmia to --attacks."
    if run.decision is None:
        yield "For a decision, set --strict-limit to the highest AUC you accept."
    elif run.decision == "undecided" and run.decisions:
        decided = deciding(run.decisions)
        if (seeds := decided.scenario["seeds"]) < 2:
            yield "An interval needs more --seeds."
        elif more := words.more_needed(decided.decision, seeds):
            yield f"Set --seeds to about {seeds + more:,} to settle it."
        elif words.is_too_close(decided.decision):
            yield "More --seeds would help, but the estimate is too near the limit to say how many."
        if decided.decision.untested:
            yield "Add records of the groups that could not be tested."
    has_sites = any(len(about["sites"]) > 1 for about in run.manifest["datasets"].values())
    if has_sites and not study.get("each_target"):
        yield "To attack every site, set --each-target."
    leaks = any(stored_verdict(row).is_clear_leak for row in run.verdicts.to_dict("records"))
    if (leaks or run.decision == "fail") and run.verdicts["model"].nunique() > 1:
        yield "Choose among the models under Models and defences."
    elif leaks or run.decision == "fail":
        yield "Try simpler models with --model."


def _untested(selection: Selection) -> Iterator[str]:
    run = selection.run
    yield "the very model that you release"
    is_federated = any(Model.parse(each).kind == "federated" for each in selection.study["models"])
    if is_federated and "insider" not in run.results["attack"].array:
        yield "what the updates give away (insider, in --attacks)"
    has_many = not all(has_two_clients(run, row) for row in run.verdicts.to_dict("records"))
    if is_federated and has_many and "insider-shared" not in run.results["attack"].array:
        yield "what another site reads from the shared models (insider-shared, in --attacks)"
    if run.groups.empty:
        yield "classes and sites apart"
        return
    for name in selection.figured:
        for clause in words.untested_groups(selection.lead(run.groups, name)):
            yield f"{clause} in {name}"
        attacked = {
            *where(run.groups, dataset=name, split=selection.lead_split(name), by=SITE)["value"]
        }
        if never := [s for s in run.manifest["datasets"][name]["sites"] if s not in attacked]:
            yield f"{words.sites_named(never)} in {name}"
    if run.groups["by"].isin([LABEL, SITE]).all():
        yield "groups such as by age or sex (--by)"


def recipe(model: Model) -> str:
    if model.is_network:
        return f"a {'-'.join(map(str, model.hidden))} ReLU network, {model.rounds} rounds"
    return model.estimator or "scikit-learn"


def _analysed(run: Run) -> str:
    manifest, tables = run.manifest, []
    study = manifest["study"]
    for name, about in manifest["datasets"].items():
        card = Card.parse(about["card"])
        parts = [listed((each.name for each in card.source), most=3), counted(about["rows"], "row")]
        if persons := about.get("persons"):
            parts[-1] += f" of {counted(persons, 'person')}"
        if label := card.label:
            cut = "" if label.at_least is None else f" cut at {label.at_least:g}"
            parts.append(f"label {quoted(label.column)}{cut}")
        parts.append(counted(len(about["sites"]), "site") if about["sites"] else "no sites")
        parts[-1] += ", the largest" * bool(study.get("largest"))
        tables.append(f"{name} ({', '.join(parts)}; {words.short_hashes(about['sha256'])})")
    models = [Model.parse(model) for model in study["models"]]
    settings = hashlib.sha256(json.dumps(study["models"], sort_keys=True).encode()).hexdigest()
    foreign = [str(model.estimator).partition(":")[0].partition(".")[0] for model in models]
    versions = [
        f"{k} {v}" for k, v in manifest["versions"].items() if k in (*_SHOWN_VERSIONS, *foreign)
    ]
    return (
        f"{listed(tables)}. Model: {listed(model.label for model in models)} ({recipe(models[0])}; "
        f"settings {words.short_hashes([settings])}). Attacks: {listed(study['attacks'], 20)}. "
        f"Preset {study['preset']}, {counted(study['seeds'], 'seed')}. "
        f"{show.moment(manifest['finished'])}; {listed(versions)}."
    )
