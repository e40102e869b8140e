"""An audit as the command line and the form ask for it: of a model, or of saved predictions."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from heteromia.auditing.options import OPTIONS, AuditOptions
from heteromia.auditing.settings import AuditSettings
from heteromia.auditing.subjects.predictions import audit_predictions
from heteromia.auditing.subjects.saved_model import SavedModel, audit_saved_model
from heteromia.errors import InputError
from heteromia.evaluation.assessment import Assessment
from heteromia.options import REPEATED
from heteromia.reading.options import Source
from heteromia.voice import flag_of, readers_voice


@dataclass(frozen=True)
class AuditRequest(AuditOptions):
    predictions: Sequence[str] = ()

    def carry_out(self) -> Assessment:
        if not self.predictions:
            return audit_saved_model(self.saved_model(), self.settings())
        if extra := [
            name for name, each in OPTIONS.items() if each.needs_model and getattr(self, name)
        ]:
            raise InputError(f"Saved predictions do not go with {_readers_name(extra[0])}.")
        sources = [*map(self.source, self.predictions)]
        return audit_predictions(sources, self.settings(), self.site, self.person, self.by or ())

    def settings(self) -> AuditSettings:
        """Its `train` is still a file's name, which is run when the model is loaded."""
        in_python = {"train": None, "secrets": self.secret, "cache": not self.no_cache}
        return AuditSettings.of(vars(self) | in_python | {"attacks": self.attacks or None})

    def saved_model(self) -> SavedModel:
        if not (self.model and self.members and self.label):
            raise InputError(
                f"To audit a model, give {self.lacking('model', 'members', 'label')}. Or give a "
                "table of saved predictions."
            )
        model, members = self.source(self.model), self.source(self.members)
        others = self.source(self.non_members) if self.non_members else None
        columns = self.label, self.site, self.person, self.drop or ()
        rest = self.trust or (), self.by or (), self.event, self.train
        return SavedModel(model, members, others, *columns, *rest)

    def lacking(self, *names: str) -> str:
        """Name those that were not given, in the reader's words."""
        return " and ".join(_readers_name(name) for name in names if not getattr(self, name))

    def as_command(self) -> str:
        """For a shell. It leaves out what changes no result."""
        words = ["heteromia", "audit"]
        for name, option in OPTIONS.items():
            value = getattr(self, name)
            if not option.changes_results or value in ([], {}, "", getattr(AuditOptions, name)):
                continue
            if option.kind == "read":
                value = [f"{key}={_with_commas(each)}" for key, each in value.items()]
            for each in value if option.kind in REPEATED else [_with_commas(value)]:
                words += [flag_of(name), each]
        return shlex.join(words)

    def source(self, path: str) -> Source:
        return Source.parse({"path": path, "read": self.read or {}}).beside(Path.cwd())


def _with_commas(value: Any) -> str:
    return ",".join(value) if isinstance(value, list | tuple) else str(value)


def _readers_name(name: str) -> str:
    return readers_voice().option(flag_of(name))
