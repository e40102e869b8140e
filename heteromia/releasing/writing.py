"""Writing the files that leave: as an equation if the model is one, or else from its needed parts.

Each function gives a recipe too, which takes a refit through the same steps.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from heteromia.adapters.files import saved
from heteromia.adapters.parts import steps_of
from heteromia.adapters.protocol import is_from
from heteromia.adapters.registry import adapter_for
from heteromia.adapters.scikit_learn import ScikitLearn
from heteromia.adapters.walking import has_trees
from heteromia.equations import own_table, spelling
from heteromia.equations.terms import Family, as_table, has_names, numbered
from heteromia.evaluation.release import Change
from heteromia.models.estimators import Train, quietly
from heteromia.releasing import needed
from heteromia.releasing.additive.columns import Column, time_column
from heteromia.releasing.additive.finding import terms_of
from heteromia.releasing.original import Original
from heteromia.releasing.recipes import AsEquation, Calibrated, Coarse, Minimal
from heteromia.releasing.rounding import Numbers
from heteromia.releasing.sameness import change_by
from heteromia.report.documents.folder import csv_text

Written = tuple[Train, dict[str, bytes]]
_NEARLY = 0.02
"""The mean change in an answer, up to which an equation is taken for the model's."""


@dataclass(frozen=True)
class _Additive:
    recipe: AsEquation
    person: dict[str, Any]
    model: Any
    change: Change


class Writer:
    def __init__(self, original: Original) -> None:
        self.original = original
        self._suffix = original.file[0] if original.file else None

    def own_model(self) -> Written:
        original = self.original
        if original.settings.sharing != "file":  # it stays behind a service, just as it is
            suffix, content = original.file or saved(original.model)
            return original.refit({}), {f"model{suffix}": content}
        additive = self._additive
        if additive and (additive.change.is_small or not self._can_be_rebuilt):
            return self._as_equation(additive.recipe, additive.model, additive)
        return self.rebuilt(original.refit({}), original.model.model, self._suffix)

    def stand_in(self, recipe: Train) -> Written:
        """Of a recipe of the original's own kind: fitted again, and recalibrated."""
        original = self.original
        if additive := self._additive:
            recipe = Calibrated(replace(additive.recipe, recipe=recipe))
            return self._as_equation(recipe, original.fitted_in_secret_order(recipe), additive)
        splits_at_values = is_from(steps_of(original.model.model)[-1], "xgboost")
        recipe = Coarse(recipe, original.fewest_rows, original.categorical, splits_at_values)
        recipe = Calibrated(recipe)
        return self.rebuilt(recipe, original.fitted_in_secret_order(recipe), self._suffix)

    def rebuilt(self, recipe: Train, model: Any, like: str | None) -> Written:
        """`like` is the suffix of a file whose format it should keep."""
        members, adapter = self.original.members, adapter_for(model)
        adapter = adapter.knowing(members.records["label"])
        minimal = Minimal(recipe, (), self.original.fewest_rows, type(model).__name__)
        with quietly():
            parts = needed.needed_by(
                adapter, members.features, minimal.commonness(members.features)
            )
            minimal = replace(minimal, needed=parts)
            return minimal, self._file(minimal.of(adapter, members.features), like)

    @property
    def _can_be_rebuilt(self) -> bool:
        """A table of coefficients is no object of any library's."""
        return not is_from(self.original.model.model, "heteromia")

    def _file(self, model: Any, like: str | None) -> dict[str, bytes]:
        suffix, content = saved(adapter_for(model), like, self.original.request.trust or ())
        return {f"model{suffix}": content}

    def _as_equation(self, recipe: Train, model: Any, additive: _Additive) -> Written:
        """A pickle stays one only for a recipient who can use it just as the original."""
        original = self.original
        is_alike = isinstance(original.model, ScikitLearn) and not original.sample.has_events
        equation, person = additive.recipe.layout.equation_in(model), additive.person
        if additive.recipe.is_by_position and original.sample.feature_names:
            in_files = original.sample.feature_names
            names = dict(zip(numbered(len(in_files)), in_files, strict=True))
            equation, person = equation.renamed(names), {names.get(n, n): person[n] for n in person}
        table = csv_text(own_table.table_of(equation, person)).encode()
        return recipe, self._file(model, self._suffix if is_alike else None) | {
            own_table.FILE: table
        }

    @cached_property
    def _additive(self) -> _Additive | None:
        """Trees stay trees even if each has one column, and a graph stays in its own format."""
        model = self.original.model
        if has_trees(model.model) or model.in_own_format() or not self._names_the_likeliest_class():
            return None
        found = [*self._equations()]
        best = min(found, key=lambda each: each.change.mean, default=None)
        return best if best and best.change.mean <= _NEARLY else None

    def _names_the_likeliest_class(self) -> bool:
        """An equation's file would lose a threshold of its own."""
        original, model = self.original, self.original.model
        if not (
            original.classes and isinstance(model, ScikitLearn) and hasattr(model.model, "predict")
        ):
            return True
        is_member = original.sample.is_member
        with quietly():
            named = model.model.predict(
                model.picked(original.sample.take(np.flatnonzero(is_member)).features)
            )
        likeliest = np.array(original.classes, object)[
            original.own_answers[is_member].argmax(axis=1)
        ]
        return bool(np.mean(np.ravel(named) == likeliest) > 0.995)

    def _equations(self) -> Iterator[_Additive]:
        original = self.original
        families: list[Family] = ["cox"] if original.sample.has_events else ["linear", "poisson"]
        if original.classes:
            families = ["logistic" if len(self._fitted_classes) == 2 else "multinomial"]
        for family in families:
            try:
                with quietly():
                    yield self._equation(family)
            except MemoryError:
                raise
            except Exception:  # it is not additive, or refuses the made-up rows
                continue

    @property
    def _fitted_classes(self) -> list[Any]:
        present = {*self.original.members.labels} if self.original.classes else ()
        return self.original.model.classes or [c for c in self.original.classes if c in present]

    def _equation(self, family: Family) -> _Additive:
        original, members = self.original, self.original.members
        X, time = original.model.picked(members.features), self._time()
        found = terms_of(original.model, family, X, members.whose, original.fewest, time)
        recipe = AsEquation(
            original.refit({}),
            family,
            [*map(spelling.R.spell, found.terms)],
            found.probes,
            self._fitted_classes,
            columns=[*X] if has_names(X) else (),
            width=0 if has_names(X) else X.shape[1],
            typed=original.typed,
            takes_other_columns=not isinstance(original.model, ScikitLearn)
            or X is not members.features,
        )
        model = recipe.of(original.model, X)
        return _Additive(recipe, found.person, model, change_by(adapter_for(model), original))

    def _time(self) -> Column | None:
        members = self.original.members
        if not members.has_events:
            return None
        is_event, names = members.labels["event"].to_numpy(), as_table(members.features[:1]).columns
        times = members.labels["time"].to_numpy(float)[is_event]
        name = next(n for n in (members.label_name, "time", "(time)") if n and n not in names)
        return time_column(name, Numbers(times, members.whose[is_event], self.original.fewest))
