"""A study's page to sign. It is about the setting that decides, or else each dataset's worst."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from heteromia.attacks.protocol import FILE_ATTACKS
from heteromia.datasets.card import Card
from heteromia.evaluation import concerns as kinds
from heteromia.evaluation.decision import Standing, weak_attacks
from heteromia.evaluation.groups import LABEL, SITE
from heteromia.models.recipe import Model
from heteromia.names import counted, listed, quoted
from heteromia.report.documents import formats as show
from heteromia.report.documents.sheet import Check, Mark, Sheet
from heteromia.report.signing.case import Case, Opponent, standing_of, worst_of
from heteromia.report.signing.page import page_of
from heteromia.report.studies.limits import limit_check, where_is
from heteromia.report.studies.model_names import shown_names
from heteromia.report.studies.observers import (
    ObserverVerdict,
    has_two_clients,
    observer_verdicts,
    on_training,
    who,
)
from heteromia.report.studies.selection import Selection
from heteromia.report.wording import plain_words as words
from heteromia.report.wording.discretion import unnamed
from heteromia.report.wording.group_names import UNNAMED, sites_named
from heteromia.store.decisions import blocker_from, deciding
from heteromia.store.runs import Run
from heteromia.voice import Voice

_SHOWN_VERSIONS = ("heteromia", "scikit-learn", "flwr")
_WHO = {
    "user": "Someone with a person's record and the model's answers",
    "file": "Someone with the file and the records of all who might be members",
    "client": "Another site that watches the training",
    "server": "The server that runs the training",
}


def study_page(selection: Selection) -> Sheet:
    run, voice = selection.run, selection.voice
    limit = limit_check(run)
    page = page_of(
        _case(selection),
        voice,
        {"Leakage limit": limit[1] if limit else "", "Note": selection.study.get("note") or ""},
        {"Not tested": words.not_tested(_untested(selection, voice)), "Examined": _examined(run)},
    )
    return replace(page, limit=page.limit or selection.study["leakage_limit"])


def _case(selection: Selection) -> Case:
    run, voice, study = selection.run, selection.voice, selection.study
    decided = deciding(run.decisions) if run.decisions else None
    scenarios = [decided.scenario] if decided else [*_most_exposed(selection)]
    worst = max(scenarios, key=lambda scenario: scenario["auc_membership"], default=None)
    shares_file = study.get("sharing") == "file" and bool(run.manifest.get("files"))
    file = Check(Mark.OPEN, "Not examined, so this page does not speak for it.")
    if shares_file:
        file = Check(Mark.YES, "Every part of the first seed's file is accounted for.")
    return Case(
        outcome=run.decision,
        decision=decided.decision if decided else None,
        concerns=[*_concerns(run)],
        opponents=[
            _opponent(run, scenario, seen)
            for scenario in scenarios
            for seen in observer_verdicts(run, scenario)
        ],
        where=_at(run, worst) if worst else "",
        members=None,
        groups=run.groups,
        shares_file=shares_file,
        answers_are=_standing(run, "user"),
        file_is=_standing(run, "file"),
        lists=Check(Mark.YES, "The study drew the members and the non-members from the same site."),
        file=file,
        fitness=Check(
            Mark.OPEN, "For the researcher to judge: the report has each model's accuracy."
        ),
        may_leave="Models trained in this way stay under the limit.",
        to_lower_the_leak=_to_lower_the_leak(run, voice),
        otherwise=_otherwise(run, voice),
    )


def _opponent(run: Run, scenario: Any, seen: ObserverVerdict) -> Opponent:
    is_both = seen.observer == "client" and has_two_clients(run, scenario)
    name = who(run, scenario, seen.observer) if is_both else _WHO[seen.observer]
    return Opponent(name, seen.verdict, seen.observer == "file", _at(run, scenario))


def _most_exposed(selection: Selection) -> Iterator[Any]:
    for dataset in selection.figured:
        verdicts = selection.lead(selection.run.verdicts, dataset)
        yield from verdicts.nlargest(1, "auc_membership").to_dict("records")


def _at(run: Run, scenario: Any) -> str:
    """To name the highest of a consortium's sites would be to name one by chance."""
    if run.manifest["study"].get("each_target") and run.decision != "fail":
        return f"{where_is(run, scenario, with_site=False)} at the site with the highest figure"
    return where_is(run, scenario)


def _concerns(run: Run) -> Iterator[kinds.Concern]:
    if run.decisions:
        yield from (blocker for decided in run.decisions for blocker in decided.decision.blockers)
        return
    study = run.manifest["study"]
    if study["preset"] == "quick":
        yield kinds.WeakAttacks("quick-preset")
    yield from weak_attacks(study["attacks"], study["reference_models"])
    if run.manifest["failed"]:
        yield kinds.MissingResults()
    stored = (blocker for file in run.manifest.get("files", ()) for blocker in file["blockers"])
    yield from (b for b in map(blocker_from, stored) if isinstance(b, kinds.Disqualifier))


def _standing(run: Run, observer: str) -> Standing:
    """Over all the settings, for all members together and for the group that decides each."""
    standings: list[Standing] = [] if run.decisions else ["unsettled"]
    for decided in run.decisions:
        decision, seen = decided.decision, observer_verdicts(run, decided.scenario)
        verdicts = [verdict.verdict for verdict in seen if verdict.observer == observer]
        standings += [standing_of(verdict, decision.limit) for verdict in verdicts]
        attacks = run.attacks.query("observer == @observer")["attack"]
        if decision.about.get("attack") in attacks.array and decision.outcome != "pass":
            is_under = decision.about["auc_high"] <= decision.limit
            standings += [
                "over" if decision.is_over_limit else "under" if is_under else "unsettled"
            ]
    return worst_of(standings)


def _to_lower_the_leak(run: Run, voice: Voice) -> str:
    """For the cause of the leak: a simpler model hides nothing from those who read its updates."""
    if run.verdicts["model"].nunique() > 1:
        return "Choose among the models under Models and defences in the report."
    over = [decided for decided in run.decisions if decided.decision.is_over_limit]
    causes = {
        decided.decision.about.get("attack") or decided.scenario["attack"] for decided in over
    }
    if causes & on_training(run):
        return (
            "The leak is largest to those who watch the training. Train with more noise to hide "
            "each person (DP-SGD), by a low epsilon for the model in a study file."
        )
    if causes - {*FILE_ATTACKS}:
        return f"Try simpler models, with {voice.option('--model')}."
    return (
        f"Such a file cannot leave as it is: run {voice.option('heteromia release')} on the "
        f"trained model. If only its answers leave, set {voice.option('--sharing')} to answers."
    )


def _otherwise(run: Run, voice: Voice) -> str:
    if run.decision is None:
        return (
            f"For a decision, set {voice.option('--strict-limit')} to the highest AUC that you "
            "accept."
        )
    if run.decision == "pass":
        return "Keep this page, and audit the very model that you release."
    if not run.decisions:
        return "Mend what the report lists under Gaps, and run this again."
    decided, option = deciding(run.decisions), voice.option("--seeds")
    if (seeds := decided.scenario["seeds"]) < 2:
        return f"An interval needs more seeds ({option})."
    if more := words.more_needed(decided.decision, seeds):
        return f"Set {option} to about {seeds + more:,} to settle it."
    return f"More seeds ({option}) would help, but it is too near the limit to say how many."


def _untested(selection: Selection, voice: Voice) -> Iterator[str]:
    run, attacks = selection.run, voice.option("--attacks")
    yield "the very model that you release"
    is_federated = any(Model.parse(each).kind == "federated" for each in selection.study["models"])
    if is_federated and "insider" not in run.results["attack"].array:
        yield f"what the updates give away (insider, in {attacks})"
    has_many = not all(has_two_clients(run, row) for row in run.verdicts.to_dict("records"))
    if is_federated and has_many and "insider-shared" not in run.results["attack"].array:
        yield f"what another site reads from the shared models (insider-shared, in {attacks})"
    if run.groups.empty:
        yield "classes and sites apart"
        return
    for name in selection.figured:
        for clause in words.untested_groups(selection.lead(run.groups, name)):
            yield f"{clause} in {name}"
        attacked = selection.attacked_sites(name)
        about = run.manifest["datasets"][name]
        sites = [*about["sites"], UNNAMED] if unnamed(about, "sites") else about["sites"]
        if never := [site for site in sites if site not in attacked]:
            yield f"{sites_named(never)} in {name}"
    if run.groups["by"].isin([LABEL, SITE]).all():
        yield f"groups such as by age or sex ({voice.option('--by')})"


def recipe(model: Model) -> str:
    if model.is_network:
        return f"a {'-'.join(map(str, model.hidden))} ReLU network, {model.rounds} rounds"
    return model.estimator or "scikit-learn"


def _examined(run: Run) -> str:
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
        sites = len(about["sites"]) + unnamed(about, "sites")
        parts.append(counted(sites, "site") if sites else "no sites")
        if study.get("largest"):
            parts[-1] += ", the largest"
        tables.append(f"{name} ({', '.join(parts)}; {words.short_hashes(about['sha256'])})")
    models = [Model.parse(model) for model in study["models"]]
    attacks = dict.fromkeys([*study["attacks"], *run.results["attack"].unique()])
    names = shown_names(manifest)
    named = listed(names[model.label] for model in models)
    settings = hashlib.sha256(json.dumps(study["models"], sort_keys=True).encode()).hexdigest()
    libraries = [str(model.estimator).partition(":")[0].partition(".")[0] for model in models]
    versions = [
        f"{k} {v}" for k, v in manifest["versions"].items() if k in (*_SHOWN_VERSIONS, *libraries)
    ]
    return (
        f"{listed(tables)}. Model: {named} ({recipe(models[0])}; "
        f"settings {words.short_hashes([settings])}). Attacks: {listed(attacks, 20)}. "
        f"Preset {study['preset']}, {counted(study['seeds'], 'seed')}. "
        f"{show.moment(manifest['finished'])}; {listed(versions)}."
    )
