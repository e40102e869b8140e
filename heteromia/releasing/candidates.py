"""The models that a release tries, and the original that they come from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from heteromia.adapters.protocol import Adapter
from heteromia.auditing import model_answers
from heteromia.auditing.settings import AuditSettings
from heteromia.auditing.subjects.request import AuditRequest
from heteromia.evaluation.assessment import Assessment
from heteromia.evaluation.release import Kind
from heteromia.evaluation.sample import Sample
from heteromia.inspection.lone_columns import lone_columns
from heteromia.models.estimators import Train
from heteromia.models.outputs import Classes, Outputs
from heteromia.releasing.recipes import Copy, Refit
from heteromia.runtime.limits import SMALLEST_GROUP
from heteromia.settings import as_list

COPY = {"max_depth": 3, "max_iter": 100, "min_samples_leaf": 40}
PLAIN_COPY = {"max_depth": 1, "max_iter": 100, "learning_rate": 0.2, "min_samples_leaf": 40}
"""Each of its trees has one column, so it cannot learn their combinations."""
_FEWEST_ROWS = 10


@dataclass(frozen=True)
class Original:
    """The model to release, however it was given."""

    model: Adapter
    sample: Sample
    settings: AuditSettings
    audit: Callable[[AuditSettings], Assessment]
    audit_file: Callable[[Path, str], Assessment]
    """Of a model's file, with this for `--train`, on the same records."""
    request: AuditRequest
    """Its audit as a command, with made-up names for any files that it did not come in."""
    file: tuple[str, bytes] | None = None
    """Its suffix and content."""
    in_files: dict[int, str] = field(default_factory=dict)
    """By their identity, how a recipe opens the model and the user's `train` again."""

    @cached_property
    def outputs(self) -> Outputs:
        return model_answers.outputs_of(self.model, self.sample, bool(self.settings.train))

    @cached_property
    def members(self) -> Sample:
        shuffled = self.sample.shuffled(self.settings.seed)
        return shuffled.take(np.flatnonzero(shuffled.is_member))

    @property
    def classes(self) -> Sequence[Any]:
        return self.outputs.names if isinstance(self.outputs, Classes) else ()

    @property
    def quick_attacks(self) -> list[str]:
        """Strong ones, on answers, that cost little."""
        return ["loss", "lira", "rmia"] if self.classes else ["loss", "lira"]

    def refit(self, settings: dict[str, Any]) -> Train:
        numbered = self.classes if self.model.gives_class_numbers else ()
        return self.settings.train or Refit(self.model, settings, numbered, bool(settings))


@dataclass(frozen=True)
class Candidate:
    name: str
    kind: Kind
    recipe: Train
    settings: dict[str, Any] = field(default_factory=dict)
    is_taught_by_original: bool = False


def with_file_attack(attacks: Any, sharing: str) -> Any:
    """Most stand-ins are made of trees, and could not pass without it."""
    names = [getattr(each, "name", each) for each in as_list(attacks)]
    is_lacking = names and sharing == "file" and "file" not in names
    return [*as_list(attacks), "file"] if is_lacking else attacks


def own(original: Original) -> Candidate:
    return Candidate("own model", "own", original.refit({}))


def stand_ins(original: Original) -> Iterator[Candidate]:
    """A user's own function has no settings that we know, and a copy gives no hazards."""
    rows = len(original.members.records)
    ladder = [] if original.settings.train else original.model.restraints(rows)
    restrained = [
        Candidate(f"restrained {number}", "restrained", original.refit(rung), rung)
        for number, rung in enumerate(ladder, 1)
    ]
    yield from restrained
    if original.sample.has_events:
        return
    for name, settings in (("copy", COPY), ("plain copy", PLAIN_COPY)):
        recipe = _copy(original, original.refit({}), settings)
        yield Candidate(name, "copy", recipe, is_taught_by_original=True)
    for each in restrained:
        yield Candidate(f"copy of {each.name}", "copy", _copy(original, each.recipe, COPY))


def _copy(original: Original, teacher: Train, settings: dict[str, Any]) -> Copy:
    fitted, members = original.model.categories(lambda _: set()), original.members
    names = [*getattr(original.model.picked(members.features), "columns", ())]
    typed = [name for name in names if members.features[name].dtype == "category"]
    texts = [name for name in names if name in fitted.texts]
    categorical = [name for name in names if name in (*fitted.known, *typed, *texts)]
    return Copy(
        teacher,
        settings,
        original.classes,
        _fewest_rows(original),
        categorical,
        typed,
        texts,
        _left_out(original),
    )


def _left_out(original: Original) -> list[tuple[int, str, Any]]:
    """The name of a column that one or two members have, such as ward_ICU, is about them."""
    table = original.model.picked(original.members.features)
    if not all(isinstance(name, str) for name in getattr(table, "columns", [None])):
        return []
    lone = lone_columns(table, original.members.whose)
    return [(each.place, each.name, table.iloc[each.usual_row, each.place]) for each in lone]


def _fewest_rows(original: Original) -> int:
    """A recipe is not told whose the rows are, so this is more than any few people have."""
    people, persons = (
        max(SMALLEST_GROUP, original.settings.min_count or 0),
        original.members.persons,
    )
    most = people - 1 if persons is None else np.sort(np.bincount(persons))[1 - people :].sum()
    return max(_FEWEST_ROWS, int(most) + 1)
