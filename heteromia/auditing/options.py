"""What can be asked of an audit. Each option is declared here, once, with its default and its help.

The flags of `audit` and `release`, and the fields of their forms, are made from this list. It
imports nothing heavy, so that --help is quick.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from heteromia.errors import InputError
from heteromia.options import READ, Option
from heteromia.voice import option

USUAL_REFERENCES = 64
USUAL_LOSS = 0.02
SHARING = (
    "What leaves the building. file: it is searched for records, and its trees are attacked. "
    "answers: the model stays behind a service."
)
_MODEL_FORMATS = (
    "XGBoost's .json and .ubj, LightGBM's .txt, CatBoost's .cbm and ONNX hold no Python code. A "
    "skops file may hold only known types, and those that you trust. A joblib or pickle file runs "
    "code when it is loaded. A crafted file of any format can harm the library that reads it, so "
    "give only one from a source that you know."
)


def _option(default: Any, *about: Any, **more: Any) -> Any:
    declared = replace(Option(*about, **more), default=default)
    return field(default=default, metadata={"option": declared})


@dataclass(frozen=True)
class AuditOptions:
    model: str | None = _option(
        None,
        "path",
        "Model file",
        "FILE",
        f"A fitted model. {_MODEL_FORMATS}",
        "With no file, column or note at all: a demonstration, on Students.",
        needs_model=True,
    )
    members: str | None = _option(
        None,
        "path",
        "Members",
        "FILE",
        "A table with all the rows that the model was fitted on.",
        needs_model=True,
    )
    non_members: str | None = _option(
        None,
        "path",
        "Non-members",
        "FILE",
        "A table of rows like them that it never saw.",
        needs_model=True,
    )
    label: str | None = _option(
        None, "text", "Label column", "COL", "The column that the model predicts.", needs_model=True
    )
    event: str | None = _option(
        None,
        "text",
        "Event column",
        "COL",
        "For a survival model: 1 if the event was seen. The label is the time.",
        needs_model=True,
    )
    train: str | None = _option(
        None,
        "path",
        "Recipe",
        "FILE.py:FUNCTION",
        "A function (X, y, seed) that fits a model as yours was, for one that does not remember "
        "how. The file's code is run.",
        "Write it as FILE.py:FUNCTION.",
        needs_model=True,
    )
    site: str | None = _option(
        None, "text", "Site column", "COL", "The column that says where a row comes from."
    )
    person: str | None = _option(
        None,
        "text",
        "Person column",
        "COL",
        "The column that says whose row it is, if one person can have several.",
    )
    drop: Sequence[str] | None = _option(
        None,
        "columns",
        "Columns to drop",
        "COL",
        "A column to leave out, if the model names none of its own.",
        needs_model=True,
    )
    by: Sequence[str] | None = _option(
        None,
        "columns",
        "Group by",
        "COL",
        "A column to break leakage down by, besides class and site.",
    )
    limit: float | None = _option(
        None,
        "real",
        "Limit",
        "AUC",
        "The highest membership AUC that you accept, such as 0.65. Unless a model passes, it ends "
        "in failure.",
        "0: none.",
    )
    sharing: str = _option(
        "file", "text", "Sharing", "file|answers", SHARING, choices=("file", "answers")
    )
    min_count: int | None = _option(
        None,
        "whole",
        "Least count",
        "N",
        "Any leaf, category or residual degrees of freedom under this fails.",
        "0: no such rule.",
        needs_model=True,
    )
    secret: Sequence[str] | None = _option(
        None,
        "columns",
        "Secret columns",
        "COL",
        "A feature, or the label, that the model must not give away, such as a diagnosis.",
        needs_model=True,
    )
    note: str | None = _option(
        None,
        "text",
        "Note",
        "TEXT",
        "Free text for the page to sign, such as the project and who asked.",
        changes_results=False,
    )
    attacks: Sequence[str] | None = _option(
        None,
        "names",
        "Attacks",
        "A,B",
        "Such as loss and lira. By default, all that apply.",
        needs_model=True,
    )
    reference_models: int | None = _option(
        None,
        "count",
        "Reference models",
        "N",
        f"Copies of the model to train. By default {USUAL_REFERENCES}, or fewer once a FAIL is "
        "certain. 0 gives a weak first look.",
    )
    seed: int = _option(0, "whole", "Seed", "N", "Of the reference models.")
    trust: Sequence[str] | None = _option(
        None,
        "types",
        "Trusted types",
        "TYPE",
        "One more type that a skops file may hold.",
        needs_model=True,
    )
    read: Mapping[str, Any] | None = field(default=None, metadata={"option": READ})
    workers: int = _option(
        0, "whole", "Workers", "N", "Processes; 0 means one for each core.", changes_results=False
    )
    dask: str | None = _option(
        None,
        "text",
        "Dask scheduler",
        "ADDRESS",
        "Train the reference models on the cluster of this Dask scheduler.",
        changes_results=False,
    )
    no_cache: bool = _option(
        False,
        "switch",
        "No cache",
        "",
        "Keep nothing on disk while it runs. It then cannot carry on after an interruption.",
        changes_results=False,
    )


OPTIONS: dict[str, Option] = {
    entry.name: entry.metadata["option"] for entry in fields(AuditOptions)
}
RELEASE_OPTIONS = {
    "proof": Option(
        "switch",
        "With a proof",
        "",
        "Train a new equation from the members alone, with a proof that no attacker gets over the "
        "limit for any one person. It needs no model and no non-members.",
    ),
    "task": Option(
        "text",
        "Task",
        "classes|number",
        "With a proof: whether the label is classes or a number. By default the model's, or else "
        "classes if it is text or nearly always one of a few numbers.",
        choices=("auto", "classes", "number"),
    ),
    "max_loss": Option(
        "number",
        "Most loss",
        "LOSS",
        "How much of the model's AUROC, R² or concordance a stand-in may lose. By default "
        f"{USUAL_LOSS}.",
    ),
}


def allowed_loss(max_loss: float | None, proof: bool) -> float:
    if proof and max_loss is not None:
        raise InputError(
            f"A release with a proof tries no stand-ins, so {option('--max-loss')} does not apply."
        )
    return USUAL_LOSS if max_loss is None else max_loss
