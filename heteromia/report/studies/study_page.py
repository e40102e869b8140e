"""A benchmark run's parts of the page to sign."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

from heteromia.attacks.protocol import FILE_ATTACKS
from heteromia.datasets.card import Card
from heteromia.evaluation import concerns as kinds
from heteromia.evaluation.decision import FEWEST_REFERENCES
from heteromia.evaluation.groups import LABEL, SITE, is_exposed
from heteromia.evaluation.risk import RiskRow
from heteromia.models.recipe import Model
from heteromia.names import counted, listed, quoted
from heteromia.report.documents import formats as show
from heteromia.report.documents.document import Facts
from heteromia.report.studies import consortium_section
from heteromia.report.studies.limits import limit_check, strict_check, weakness
from heteromia.report.studies.model_names import shown_names
from heteromia.report.studies.observers import (
    ObserverVerdict,
    has_two_clients,
    observer_verdicts,
    who,
)
from heteromia.report.studies.ranking_sites import most_exposed_site
from heteromia.report.studies.selection import Selection
from heteromia.report.wording import plain_words as words
from heteromia.report.wording.discretion import unnamed
from heteromia.report.wording.group_names import UNNAMED, sites_named
from heteromia.report.wording.page_to_sign import Parts, page_to_sign
from heteromia.report.wording.voice import Voice
from heteromia.store.decisions import deciding, stored_verdict
from heteromia.store.runs import Run

_OF_THE_FILE = kinds.HoldsPeople, kinds.FewPeople, kinds.UnexplainedParts, kinds.CountedOverLimit
_SHOWN_VERSIONS = ("heteromia", "scikit-learn", "flwr")


def study_page(selection: Selection) -> Facts:
    run, voice = selection.run, selection.voice
    checks = [checked[1] for checked in (strict_check(run), limit_check(run)) if checked]
    counts = run.risk_counts if run.decision == "pass" else run.risk_counts[:0]
    parts = Parts(
        outcome=run.decision,
        decision=deciding(run.decisions).decision if run.decisions else None,
        decision_text=" ".join(checks),
        note=selection.study.get("note"),
        findings={f"On {name}": _finding(selection, name) for name in selection.figured},
        sharing=_sharing(run),
        risk_counts=[
            RiskRow(row.level, row.records, row.above, row.by_chance) for row in counts.itertuples()
        ],
        warnings=[*_warnings(run)],
        next_steps=[*_steps(selection, voice)],
        untested=[*_untested(selection, voice)],
        analysed=_analysed(run),
    )
    return page_to_sign(parts)


def _finding(selection: Selection, dataset: str) -> str:
    run, verdicts = selection.run, selection.lead(selection.run.verdicts, dataset)
    if verdicts.empty:
        return "No attack on the main model has results."
    model = consortium_section.of_main_model(selection, dataset)
    ranking = most_exposed_site(selection, dataset)
    row = verdicts.loc[verdicts["auc_membership"].idxmax()]
    groups = selection.lead(run.groups, dataset)
    worst_off = words.worst_off(groups, stored_verdict(row), _on_training(run))
    if selection.is_consortium:
        if not is_exposed(groups).any():  # to name the highest would be to name a site by chance
            worst_off = "No class or group can be named as worst off."
        parts = [model, consortium_section.finding(selection, dataset), ranking, worst_off]
    else:
        first, *inside = observer_verdicts(run, row)
        subject = "The model" if first.observer in ("user", "file") else "Training"
        parts = [
            f"{ranking} What follows is for {quoted(row['target'])}." if ranking else "",
            model,
            words.finding(first.verdict, subject=subject),
            *_beyond_the_model(run, row, first, inside),
            worst_off,
        ]
    return " ".join(filter(None, parts))


def _sharing(run: Run) -> str:
    """Said where it makes a difference. A run of an older release tested the answers alone."""
    study = run.manifest["study"]
    if study.get("sharing") == "answers":
        return "Only the model's answers. This page does not speak for its file."
    if not (files := run.manifest.get("files")):
        has_others = not all(Model.parse(each).is_network for each in study["models"])
        is_said = "sharing" in study and has_others
        return "The model's file, which this run did not account for." if is_said else ""
    if run.decision is None and all(Model.parse(each).is_network for each in study["models"]):
        return ""
    standing = (
        "has parts that are not shown to be harmless"
        if any(f["blockers"] for f in files)
        else "is accounted for"
    )
    return f"The model's file. That of the first seed {standing}; see The file in the report."


def _on_training(run: Run) -> set[str]:
    return {*run.attacks.query("observer in ('client', 'server')")["attack"]}


def _beyond_the_model(
    run: Run, row: Any, before: ObserverVerdict, inside: list[ObserverVerdict]
) -> Iterator[str]:
    """Those who saw the training, if they do better than a user of the model."""
    for seen in inside:
        if (verdict := seen.verdict).is_clear_leak and verdict.attack != before.verdict.attack:
            rate = words.confirmed(verdict)
            is_short = bool(rate and words.confirmed(before.verdict))
            how = "" if seen.observer == "file" else ", watching the training,"
            auc = show.with_interval(verdict.auc, *verdict.interval)
            finding = f"{who(run, row, seen.observer)}{how} gets AUC {auc}"
            if is_short:
                yield f"{finding}, or {rate}."
            else:
                yield from (f"{finding}.", words.in_people(verdict))
        before = seen


def _warnings(run: Run) -> Iterator[str]:
    if run.manifest["failed"]:
        yield "The run is incomplete; see Gaps in the report."
    if weakness(run):
        yield "Only weak attacks on the model ran, so its figures may be far too low."
    about_data = sum(len(about["warnings"]) for about in run.manifest["datasets"].values())
    if about_data:
        yield f"The full report has {counted(about_data, 'warning')} under Data quality."
    if about_models := len(run.manifest.get("warnings", ())):
        yield f"The full report has {counted(about_models, 'warning')} about the models."


def _steps(selection: Selection, voice: Voice) -> Iterator[str]:
    run, study = selection.run, selection.study
    if run.decision == "pass":
        yield "Keep this page, and audit the very model that you release."
        return
    if study["preset"] == "quick":
        yield f"Set {voice.option('--preset')} to default before quoting this."
    elif study["reference_models"] < FEWEST_REFERENCES:
        yield "Raise `reference_models` in the study file to 8 or more."
    elif weakness(run):
        yield f"Add lira and rmia to {voice.option('--attacks')}."
    if run.decision is None:
        yield f"For a decision, set {voice.option('--strict-limit')} to the highest AUC you accept."
    elif run.decision == "undecided" and run.decisions:
        decided = deciding(run.decisions)
        if (seeds := decided.scenario["seeds"]) < 2:
            yield f"An interval needs more seeds ({voice.option('--seeds')})."
        elif more := words.more_needed(decided.decision, seeds):
            yield f"Set {voice.option('--seeds')} to about {seeds + more:,} to settle it."
        elif words.is_too_close(decided.decision):
            yield "More seeds would help, but the estimate is too near the limit to say how many."
    has_sites = any(len(about["sites"]) > 1 for about in run.manifest["datasets"].values())
    if has_sites and not study.get("each_target"):
        yield f"To attack every site, set {voice.option('--each-target')}."
    if any(isinstance(b, _OF_THE_FILE) for each in run.decisions for b in each.decision.blockers):
        yield (
            f"Such a file cannot leave as it is. Run {voice.option('heteromia release')} on the "
            f"trained model or, if only its answers will leave, set {voice.option('--sharing')} to "
            "answers."
        )
    yield from _remedies(run, voice)


def _remedies(run: Run, voice: Voice) -> Iterator[str]:
    """For the cause of the leak: a simpler model hides nothing from those who read its updates."""
    leaks = [row for row in run.verdicts.to_dict("records") if stored_verdict(row).is_clear_leak]
    failed = [each for each in run.decisions if each.decision.outcome == "fail"]
    if not (leaks or failed):
        return
    if run.verdicts["model"].nunique() > 1:
        yield "Choose among the models under Models and defences in the report."
        return
    causes = [each.decision.about.get("attack") or each.scenario["attack"] for each in failed]
    on_training = _on_training(run) & {*(causes or [row["attack"] for row in leaks])}
    if not on_training and {*FILE_ATTACKS} & {*(causes or [row["attack"] for row in leaks])}:
        yield "The leak is largest in the file. Try a model that stores fewer numbers."
        return
    if not on_training:
        yield f"Try simpler models with {voice.option('--model')}."
        return
    remedy = "Try DP-SGD, with `epsilon` for the model in a study file."
    if run.results["epsilon"].notna().any():
        remedy = "Try a lower `epsilon`."
    yield f"The leak is largest to those who watch the training. {remedy}"
    if not all(has_two_clients(run, row) for row in run.verdicts.to_dict("records")):
        yield "Secure aggregation would hide single updates, but not what the model gives away."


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
