"""The model to release, its records, and what every candidate needs to know about them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from heteromia.adapters.protocol import Adapter
from heteromia.arrays import Floats, generator, sklearn_seed
from heteromia.auditing import model_answers
from heteromia.auditing.settings import AuditSettings
from heteromia.auditing.subjects.request import AuditRequest
from heteromia.evaluation.assessment import Assessment
from heteromia.evaluation.sample import Sample
from heteromia.inspection.lone_columns import LoneColumn, lone_columns
from heteromia.models.estimators import Train, quietly
from heteromia.models.outputs import Classes, Outputs, Regression
from heteromia.releasing.recipes import Refit
from heteromia.runtime.limits import SMALLEST_GROUP
from heteromia.settings import as_list

_FEWEST_ROWS = 10
AuditFile = Callable[[str, bytes, bytes, AuditSettings], Assessment]
"""From a model's file, by name and content, and the source of its recipe."""


@dataclass(frozen=True)
class Original:
    model: Adapter
    sample: Sample
    settings: AuditSettings
    audit: Callable[[AuditSettings], Assessment]
    audit_file: AuditFile
    """On the same records."""
    request: AuditRequest
    """Its audit as a command, with made-up names for any files that it did not come in."""
    file: tuple[str, bytes] | None = None
    """Its suffix and content."""
    in_files: Mapping[int, str] = field(default_factory=dict)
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

    # Its answers

    @cached_property
    def horizons(self) -> Floats:
        """The times at which a survival model's risks are compared: its events' quartiles."""
        if not self.sample.has_events:
            return np.empty(0)
        labels = self.members.labels
        times = labels["time"][labels["event"]].to_numpy(float)
        return np.asarray(np.quantile(times, [0.25, 0.5, 0.75], method="lower"))

    @property
    def unit(self) -> float:
        """Of a change in an answer: 1 for a probability, or else the outcome's spread."""
        return self.outputs.scale if isinstance(self.outputs, Regression) else 1.0

    def answers_of(self, model: Adapter) -> Floats:
        """For all the rows."""
        sample, rest = self.sample, (self.outputs, self.members.labels, self.horizons)
        try:
            return answers_for(model, sample.features, *rest)
        except Exception:
            if not sample.member_categories:
                raise
            return answers_for(model, sample.without_new_categories(), *rest)

    @cached_property
    def own_answers(self) -> Floats:
        return self.answers_of(self.model)

    # Its recipe

    def refit(self, settings: dict[str, Any]) -> Train:
        numbered = self.classes if self.model.gives_class_numbers else ()
        return self.settings.train or Refit(self.model, settings, numbered)

    def fitted_in_secret_order(self, recipe: Train) -> Any:
        """The order is drawn afresh and kept nowhere, so nobody can replay its sampling."""
        members = self.members.take(secret_order(len(self.members.records)))
        with quietly():
            seed = sklearn_seed(generator(self.settings.seed, "released"))
            return recipe(members.features, members.labels, seed)

    @cached_property
    def categorical(self) -> list[Any]:
        """The columns that it takes as categories, whatever their type."""
        fitted = self.model.categories(lambda _: set())
        return [
            name for name in self.columns if name in (*fitted.known, *self.typed, *fitted.texts)
        ]

    @property
    def columns(self) -> list[Any]:
        return [*getattr(self.model.picked(self.members.features), "columns", ())]

    @property
    def typed(self) -> list[Any]:
        return [name for name in self.columns if self.members.features[name].dtype == "category"]

    # Who is too few

    @property
    def fewest(self) -> int:
        """Of the people who must have a category or a column for a file to name it."""
        return max(SMALLEST_GROUP, self.settings.min_count or 0)

    @property
    def fewest_rows(self) -> int:
        """A recipe is not told whose the rows are, so this is more than any few people have."""
        persons, few = self.members.persons, self.fewest - 1
        most = few if persons is None else np.sort(np.bincount(persons))[-few:].sum()
        return max(_FEWEST_ROWS, int(most) + 1)

    @cached_property
    def lone_columns(self) -> list[LoneColumn]:
        table = self.model.picked(self.members.features)
        return [*lone_columns(table, self.members.whose, self.fewest - 1)]

    @cached_property
    def rare_names(self) -> set[str]:
        """Of the columns and the categories that too few members have."""
        members, rare, common = self.members, set[str](), set[str]()
        table = members.features if isinstance(members.features, pd.DataFrame) else pd.DataFrame()
        for _, column in table.select_dtypes(exclude=["number", "bool"]).items():
            people = pd.Series(members.whose).groupby(column.to_numpy(object), sort=False).nunique()
            rare |= {*map(str, people.index[people < self.fewest])}
            common |= {*map(str, people.index[people >= self.fewest])}
        return (rare - common) | {c.name for c in self.lone_columns if isinstance(c.name, str)}


def secret_order(rows: int) -> Any:
    return np.random.default_rng().permutation(rows)


def answers_for(
    model: Adapter, X: Any, outputs: Outputs, trained_labels: Any, horizons: Floats
) -> Floats:
    """A row's probabilities, its prediction, or its risk by each of the `horizons`."""
    if len(horizons):
        hazards = [model.cumulative_hazards(X, np.full(X.shape[0], time)) for time in horizons]
        return np.asarray(-np.expm1(-np.column_stack(hazards)))
    answers = outputs.predict(model, X, None, trained_labels)
    if isinstance(outputs, Regression):
        return np.asarray(outputs.centre + outputs.scale * answers)
    return np.exp(answers)


def with_file_attack(attacks: Any, sharing: str) -> Any:
    """Most stand-ins are made of trees, and could not pass without it."""
    names = [getattr(each, "name", each) for each in as_list(attacks)]
    is_lacking = names and sharing == "file" and "file" not in names
    return [*as_list(attacks), "file"] if is_lacking else attacks
