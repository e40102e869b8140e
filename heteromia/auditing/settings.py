"""What can be chosen about an audit, and which attacks follow from it."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any, get_args

from heteromia.attacks.protocol import Attack, Sharing
from heteromia.attacks.registry import all_attacks, by_name
from heteromia.auditing.options import USUAL_REFERENCES, AuditOptions
from heteromia.errors import InputError, unknown_name
from heteromia.models.estimators import Train
from heteromia.names import quoted
from heteromia.runtime.limits import NOTE_CHARACTERS, REFERENCES
from heteromia.settings import as_list

_RECORD_COLUMNS = ("member", "row", "label", "site", "person", "id", "risk")


@dataclass(frozen=True)
class AuditSettings:
    """The options that are not about reading files, as the Python objects that they stand for."""

    reference_models: int = USUAL_REFERENCES
    seed: int = AuditOptions.seed
    workers: int = AuditOptions.workers
    attacks: Any = None
    train: Train | None = None
    limit: float | None = None
    note: str | None = None
    sharing: str = AuditOptions.sharing
    min_count: int | None = None
    secrets: Any = None
    dask: str | None = None
    cache: bool = True
    may_stop_early: bool = False
    """No number of references was given."""

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "AuditSettings":
        """Take those of the keywords that are settings."""
        chosen = {field.name: given[field.name] for field in fields(cls) if field.name in given}
        if chosen["reference_models"] is None:
            chosen |= {"reference_models": USUAL_REFERENCES, "may_stop_early": True}
        return cls(**chosen)

    def __post_init__(self) -> None:
        if self.reference_models < 0 or self.reference_models == 1:
            raise InputError(
                "Online attacks need at least 2 reference models, one with each record and one "
                "without. 0 skips them."
            )
        if self.reference_models > REFERENCES:
            raise InputError(
                f"{self.reference_models:,} reference models are over the limit of {REFERENCES:,}. "
                "64 are usually enough."
            )
        if self.sharing not in get_args(Sharing):
            raise unknown_name("kind of sharing", str(self.sharing), get_args(Sharing))
        if self.min_count is not None and not (
            isinstance(self.min_count, Integral) and self.min_count > 0
        ):
            raise InputError(
                f"The least count must be a whole number from 1; not {self.min_count!r}."
            )
        if self.min_count and self.sharing == "answers":
            raise InputError("A least count is a rule for the file, and only answers are shared.")
        if self.seed < 0 or self.workers < 0:
            raise InputError("seed and workers cannot be negative.")
        if not (self.train is None or callable(self.train)):
            raise InputError("train must be a function: train(X, y, seed) returns a fitted model.")
        if self.limit is not None and not (isinstance(self.limit, Real) and 0.5 <= self.limit <= 1):
            raise InputError(
                f"The limit is an AUC from 0.5 (chance) to 1, such as 0.6; not {self.limit!r}."
            )
        if not isinstance(self.note, str | None) or len(self.note or "") > NOTE_CHARACTERS:
            raise InputError(f"The note must be text of at most {NOTE_CHARACTERS:,} characters.")

    @property
    def is_in_one_process(self) -> bool:
        return self.workers == 1 and not self.dask

    @property
    def secret_names(self) -> list[Any]:
        """An array's columns go by their numbers."""
        if self.secrets is None or isinstance(self.secrets, str | Integral):
            return [] if self.secrets is None else [self.secrets]
        return [*dict.fromkeys(self.secrets)]

    def without_references(self) -> "AuditSettings":
        """For a model that cannot be refitted: those of the attacks that can still run."""
        chosen = by_name(as_list(self.attacks)).values()
        left = [attack for attack in chosen if not attack.reference_style]
        return replace(self, reference_models=0, may_stop_early=False, attacks=left or None)

    def chosen_attacks(self, is_regression: bool, has_totals: bool = False) -> list[Attack]:
        """Those on the file run only on a model whose totals can be read, and come last."""
        offered = {"outputs", "online", "offline"} if self.reference_models else {"outputs"}

        def why_not(attack: Attack) -> str:
            if "file" in attack.needs and self.sharing != "file":
                return "only the model's answers are shared"
            needs = attack.needs - {"file", "known"} if "file" in attack.needs else attack.needs
            if not needs <= {"outputs", "online", "offline"} or not attack.needs:
                return "an audit offers a model's outputs and references, and nothing else"
            if not needs <= offered:
                return "it needs reference models"
            if is_regression and not attack.scores_regressors:
                return "it is for classifiers, and does not set `scores_regressors`"
            return ""

        if self.attacks is None:
            usable = [a for a in all_attacks().values() if not why_not(a)]
            on_file = [attack for attack in usable if "file" in attack.needs and has_totals]
            return [a for a in usable if "outputs" in a.needs and "file" not in a.needs] + on_file
        chosen = list(by_name(as_list(self.attacks)).values())
        for attack in chosen:
            if reason := why_not(attack):
                raise InputError(f"The attack {quoted(attack.name)} cannot run here: {reason}.")
            if attack.name in _RECORD_COLUMNS:
                raise InputError(
                    f"{quoted(attack.name)} is a column of records. Rename the attack."
                )
        if not chosen:
            raise InputError("attacks is empty. Leave it out to run every attack.")
        if not (chosen := [each for each in chosen if has_totals or "file" not in each.needs]):
            raise InputError(
                "Those attacks need totals that can be read, and this model's file has none."
            )
        return chosen
