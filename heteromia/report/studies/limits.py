"""How a run stands to its study's limits, and what else belongs in its title."""

from collections.abc import Iterator
from typing import Any

from heteromia.evaluation.decision import FEWEST_REFERENCES, weak_attacks
from heteromia.names import listed, quoted
from heteromia.report.documents.status import Status
from heteromia.report.studies.model_names import quoted_model
from heteromia.report.wording.group_names import sites_named
from heteromia.report.wording.plain_words import decided, group_auc, named_auc
from heteromia.store.decisions import Decided, deciding
from heteromia.store.runs import Run


def status(run: Run) -> Iterator[Status]:
    if run.manifest["failed"]:
        yield Status.INCOMPLETE
    yield from (checked[0] for checked in (strict_check(run), limit_check(run)) if checked)
    if weakness(run):
        yield Status.WEAK


def weakness(run: Run) -> str:
    study = run.manifest["study"]
    if study["preset"] == "quick":
        return (
            "The quick preset is a first look and can understate leakage badly: run the default "
            "preset before quoting this."
        )
    if weak_attacks(study["attacks"], FEWEST_REFERENCES):
        return "This may understate leakage: add the stronger attacks, lira and rmia."
    if study["reference_models"] < FEWEST_REFERENCES:
        return f"This may understate leakage: it has under {FEWEST_REFERENCES} reference models."
    return ""


def limit_check(run: Run) -> tuple[Status, str] | None:
    """How the run stands to its study's `leakage_limit`, if there is one."""
    limit, check = run.manifest["study"]["leakage_limit"], run.manifest["leakage_check"]
    if check is None:
        return None
    if check["standing"] == "unchecked":
        why = (
            f" on {check['dataset']}: results for its {check['model']} model are missing"
            if "dataset" in check
            else ": some tasks failed, so results are missing"
        )
        return Status.LIMIT_UNCHECKED, f"The leakage limit of {limit:g} could not be checked{why}."
    if check.get("holds_people"):
        return Status.OVER_LIMIT, (
            f"Leakage is over the study's limit of {limit:g}: on {check['about']['dataset']}, the "
            f"file of its {check['about']['model']} model holds members' records."
        )
    worst = _has(check["about"])
    if check["standing"] == "over":
        return Status.OVER_LIMIT, f"Leakage is over the study's limit of {limit:g}: {worst}"
    within = f"is within the study's limit of {limit:g}. At its highest, {worst}"
    if check.get("has_unasked"):
        return Status.WITHIN_LIMIT, _with_attacks_left_out(run, limit, within)
    return Status.WITHIN_LIMIT, f"Measured leakage {within}"


def _with_attacks_left_out(run: Run, limit: float, within: str) -> str:
    """Earlier releases did not count what a preset added, and their runs must not claim to."""
    text = f"Leaving out attacks that were not named, leakage {within}"
    worst = run.verdicts.nlargest(1, "auc_membership").to_dict("records")[0]
    if worst["auc_membership"] > limit:
        text += f" One that was left out is over the limit: {_has(worst)}"
    return text


def _has(row: Any) -> str:
    return (
        f"{row['attack']} has a membership AUC of {row['auc_membership']:.3f} on {row['dataset']} "
        f"({row['split']} split, target {row['target']}, {row['model']} model)."
    )


def strict_check(run: Run) -> tuple[Status, str] | None:
    if run.decision is None:
        return None
    if not run.decisions:
        return Status.UNDECIDED, "UNDECIDED. No attack on a model has results."
    found = deciding(run.decisions)
    if run.manifest["study"].get("each_target") and run.decision == "fail":
        text = _failed_sites(run, found, where_is(run, found.scenario, with_site=False))
    else:
        text = decided(found.decision, run.groups, where_is(run, found.scenario))
    return Status(run.decision), text + _others_that_fail(run, found)


def where_is(run: Run, scenario: Any, with_site: bool = True) -> str:
    """What tells a setting from the run's others, to follow the name of a group."""
    places = {
        "dataset": f" in {scenario['dataset']}",
        "split": f" in the {scenario['split']} split",
        "model": f" with model {quoted_model(scenario['model'])}",
    }
    if with_site:
        role = "at site" if run.manifest["study"].get("each_target") else "with target"
        places["main_roles"] = f" {role} {quoted(scenario['target'])}"
    return "".join(text for column, text in places.items() if run.verdicts[column].nunique() > 1)


def _others_that_fail(run: Run, worst: Decided) -> str:
    failed = (each.scenario["model"] for each in run.decisions if each.decision.outcome == "fail")
    others = [
        quoted_model(name) for name in dict.fromkeys(failed) if name != worst.scenario["model"]
    ]
    return f" It also fails with {listed(others, 4)}." if others else ""


def _failed_sites(run: Run, worst: Decided, where: str) -> str:
    """All of them, since the highest may be so by chance."""
    sites = {
        each.scenario["target"]: each.decision
        for each in run.decisions
        if all(each.scenario[key] == worst.scenario[key] for key in ("dataset", "model"))
    }
    failed = []
    for site, decision in sites.items():
        if decision.everyone_is == "over":
            failed.append(f"at site {quoted(site)} (AUC {group_auc(decision.everyone)})")
        elif decision.outcome == "fail":
            failed.append(f"for {named_auc(decision.about, f' at site {quoted(site)}')}")
    limit = f"the limit of {worst.decision.limit:g}"
    text = f"FAIL. Leakage{where} is over {limit} {listed(failed, 4)}."
    if undecided := [site for site, decision in sites.items() if decision.outcome == "undecided"]:
        text += f" It is undecided at {sites_named(undecided)}."
    return text
