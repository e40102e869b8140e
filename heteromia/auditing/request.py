"""An audit as the command line and the form ask for it: of a model, or of saved predictions."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from heteromia.auditing.predictions import audit_predictions
from heteromia.auditing.saved_model import SavedModel, audit_saved_model
from heteromia.auditing.settings import AuditSettings
from heteromia.errors import InputError
from heteromia.evaluation.assessment import Assessment
from heteromia.reading.options import Source

_FOR_A_MODEL = (
    "members",
    "non_members",
    "label",
    "drop",
    "trust",
    "attacks",
    "event",
    "train",
    "min_count",
    "secret",
)


@dataclass(frozen=True)
class AuditRequest:
    predictions: Sequence[str] = ()
    model: str | None = None
    members: str | None = None
    non_members: str | None = None
    label: str | None = None
    site: str | None = None
    person: str | None = None
    drop: Sequence[str] | None = None
    trust: Sequence[str] | None = None
    attacks: Sequence[str] | None = None
    reference_models: int = AuditSettings.reference_models
    seed: int = 0
    workers: int = 0
    read: dict[str, Any] = field(default_factory=dict)
    by: Sequence[str] | None = None
    limit: float | None = None
    note: str | None = None
    event: str | None = None
    train: str | None = None
    sharing: str = "file"
    min_count: int | None = None
    secret: Sequence[str] | None = None

    def carry_out(self) -> Assessment:
        if not self.predictions:
            return audit_saved_model(self.saved_model(), self.settings())
        if extra := [name for name in ("model", *_FOR_A_MODEL) if getattr(self, name)]:
            raise InputError(f"Saved predictions do not go with {_flag(extra[0])}.")
        sources = [*map(self._source, self.predictions)]
        return audit_predictions(sources, self.settings(), self.site, self.person, self.by or ())

    def settings(self) -> AuditSettings:
        how = self.reference_models, self.seed, self.workers, self.attacks or None
        rules: dict[str, Any] = {"sharing": self.sharing, "min_count": self.min_count}
        return AuditSettings(*how, limit=self.limit, note=self.note, secrets=self.secret, **rules)

    def saved_model(self) -> SavedModel:
        if not (self.model and self.members and self.label):
            raise InputError(
                f"To audit a model, give {self.lacking('model', 'members', 'label')}. Or give a "
                "table of saved predictions."
            )
        model, members = self._source(self.model), self._source(self.members)
        others = self._source(self.non_members) if self.non_members else None
        columns = self.label, self.site, self.person, self.drop or ()
        rest = self.trust or (), self.by or (), self.event, self.train
        return SavedModel(model, members, others, *columns, *rest)

    def lacking(self, *names: str) -> str:
        """The flags of those that were not given."""
        return " and ".join(_flag(name) for name in names if not getattr(self, name))

    def as_command(self) -> str:
        """For a shell. It leaves out what changes no result."""
        words, defaults = ["heteromia", "audit"], AuditRequest()
        for name, value in vars(self).items():
            if name in ("workers", "note") or not value or value == getattr(defaults, name):
                continue
            if name == "read":
                value = [f"{key}={_with_commas(each)}" for key, each in value.items()]
            values = (
                value
                if name in ("drop", "trust", "by", "read", "secret")
                else [_with_commas(value)]
            )
            words += [word for each in values for word in (_flag(name), each)]
        return shlex.join(words)

    def _source(self, path: str) -> Source:
        return Source.parse({"path": path, "read": self.read}).beside(Path.cwd())


def _with_commas(value: Any) -> str:
    return ",".join(value) if isinstance(value, list | tuple) else str(value)


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
