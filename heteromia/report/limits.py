"""How a run stands to its study's limits, and what else belongs in its title."""

from collections.abc import Iterator

from heteromia.names import quoted
from heteromia.report import plain_words
from heteromia.report.status import Status
from heteromia.store.decisions import deciding, unchecked
from heteromia.store.runs import Run

_WITHOUT_REFERENCES = {"nasr", "loss", "blind"}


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
    if {*study["attacks"]} <= _WITHOUT_REFERENCES:
        return "This may understate leakage: add the stronger attacks, lira and rmia."
    return ""


def limit_check(run: Run) -> tuple[Status, str] | None:
    """How the run stands to its study's `leakage_limit`, if there is one."""
    limit = run.manifest["study"]["leakage_limit"]
    if limit is None:
        return None
    for dataset, model in unchecked(run.manifest, run.verdicts):
        return Status.LIMIT_UNCHECKED, (
            f"The leakage limit of {limit:g} could not be checked on {dataset}: no attack on its "
            f"{model} model has results."
        )
    worst = run.verdicts.loc[run.verdicts["auc_membership"].idxmax()]
    found = (
        f"{worst['attack']} has a membership AUC of {worst['auc_membership']:.3f} on "
        f"{worst['dataset']} ({worst['split']} split, {worst['model']} model)."
    )
    if worst["auc_membership"] > limit:
        return Status.OVER_LIMIT, f"Leakage is over the study's limit of {limit:g}: {found}"
    return Status.WITHIN_LIMIT, (
        f"Measured leakage is within the study's limit of {limit:g}. At its highest, {found}"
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
    place += [f"with target {quoted(row['target'])}"] * (not row["main_roles"])
    text = plain_words.decided(found.decision, "".join(f" {each}" for each in place))
    hidden = plain_words.over_but_uncounted(found.decision, run.groups)
    return Status(run.decision), text + hidden
