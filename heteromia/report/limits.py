"""How a run stands to its study's limits, and what else belongs in its title."""

from collections.abc import Iterator
from typing import Any

from heteromia.evaluation.decision import FEWEST_REFERENCES, has_strong_attack
from heteromia.names import quoted
from heteromia.report import plain_words
from heteromia.report.status import Status
from heteromia.store.decisions import deciding, unchecked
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
    if not has_strong_attack(study["attacks"], FEWEST_REFERENCES):
        return "This may understate leakage: add the stronger attacks, lira and rmia."
    if study["reference_models"] < FEWEST_REFERENCES:
        return f"This may understate leakage: it has under {FEWEST_REFERENCES} reference models."
    return ""


def limit_check(run: Run) -> tuple[Status, str] | None:
    """How the run stands to its study's `leakage_limit`, if there is one."""
    limit = run.manifest["study"]["leakage_limit"]
    if limit is None:
        return None
    for dataset, model in unchecked(run.manifest, run.verdicts):
        return Status.LIMIT_UNCHECKED, (
            f"The leakage limit of {limit:g} could not be checked on {dataset}: results for its "
            f"{model} model are missing."
        )
    is_unasked = run.attacks["attack"].isin(run.manifest["study"].get("unasked", ()))
    counted = (
        run.attacks[~is_unasked] if is_unasked.any() and not is_unasked.all() else run.verdicts
    )
    worst = counted.nlargest(1, "auc_membership").iloc[0]
    if worst["auc_membership"] > limit:
        return Status.OVER_LIMIT, f"Leakage is over the study's limit of {limit:g}: {_has(worst)}"
    subject = "Leaving out the insider, leakage" if is_unasked.any() else "Measured leakage"
    return Status.WITHIN_LIMIT, (
        f"{subject} is within the study's limit of {limit:g}. At its highest, {_has(worst)}"
    )


def uncounted_warnings(run: Run) -> list[str]:
    """For an attack that is over `leakage_limit`, and that the limit leaves out."""
    study, found = run.manifest["study"], run.attacks
    is_over = found["auc_membership"] > (study["leakage_limit"] or 1)
    over = found[is_over & found["attack"].isin(study.get("unasked", ()))]
    return [
        f"{_has(row)} That is over the leakage limit, which counts it only if --attacks names it."
        for row in over.nlargest(1, "auc_membership").to_dict("records")
    ]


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
    row, verdicts = found.scenario, run.verdicts
    place = [f"in {row['dataset']}"] * (verdicts["dataset"].nunique() > 1)
    place += [f"in the {row['split']} split"] * (verdicts["split"].nunique() > 1)
    place += [f"with model {quoted(row['model'])}"] * (verdicts["model"].nunique() > 1)
    place += [f"with target {quoted(row['target'])}"] * (verdicts["main_roles"].nunique() > 1)
    text = plain_words.decided(found.decision, "".join(f" {each}" for each in place))
    hidden = plain_words.over_but_uncounted(found.decision, run.groups)
    return Status(run.decision), text + hidden
