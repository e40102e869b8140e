"""The refits that a model's file is held against. Each is made once, when it is first needed."""

import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from heteromia.adapters.protocol import Adapter
from heteromia.adapters.registry import adapter_or_none
from heteromia.adapters.walking import walk
from heteromia.arrays import Floats, Ints, generator
from heteromia.evaluation.sample import Sample
from heteromia.inspection.inventory import Inventory
from heteromia.models.estimators import Refits, take
from heteromia.models.outputs import Classes

_FOLDS, _EIGHT = (2, 5), 8
_ASKED_ROWS = 5_000


class Remakes:
    """A refit is None, and a list of them empty, if it may not or cannot be made."""

    def __init__(
        self, model: Adapter, refits: Refits, sample: Sample, seed: int, is_allowed: bool = True
    ) -> None:
        self.model, self.refits, self.sample, self.seed = model, refits, sample, seed
        self.is_allowed = is_allowed and bool(refits.train or not model.forgotten)
        self.are_rough = getattr(refits.train or model, "is_refitted_roughly", False)
        in_order = np.argsort(sample.records.index)
        self.members = in_order[sample.is_member[in_order]]
        """In the order in which they were given, which is likely that of the training."""
        self._repeating = replace(refits, estimator=model.with_its_seeds(), seed=model.seed or 0)
        self._otherwise: dict[int, Adapter | None] = {}
        self._inventories: dict[int, tuple[Adapter, Inventory]] = {}

    def about(self, other: Adapter) -> "Remakes":
        """The same refits, for another model of the recipe, such as one of them."""
        _ = self.same, self.on_parts
        remakes = copy.copy(self)
        remakes.model = other
        return remakes

    @cached_property
    def same(self) -> Adapter | None:
        """On the members, with the model's own seeds."""
        return self._fitted(self._repeating, self.members)

    def otherwise(self, number: int = 0) -> Adapter | None:
        """On the members, in another order and with other seeds."""
        if number not in self._otherwise:
            order = generator(self.seed, "remake order", number).permutation(self.members)
            self._otherwise[number] = self._fitted(self.refits, order, 1 + number)
        return self._otherwise[number]

    @cached_property
    def on_parts(self) -> list[tuple[Adapter, int]]:
        """With their numbers of rows. Each member is out of one, and the seeds are the same."""
        for folds in _FOLDS if self.same else ():
            parts = [self.members[self._turns % folds != fold] for fold in range(folds)]
            fitted = [(self._fitted(self._repeating, rows), len(rows)) for rows in parts]
            if all(model for model, _ in fitted):
                return [(model, rows) for model, rows in fitted if model]
        return []

    @cached_property
    def on_eighths(self) -> list[Adapter]:
        """Each member is in one. Empty unless most of them can be fitted."""
        parts = (self.members[self._turns % _EIGHT == part] for part in range(_EIGHT))
        fitted = [model for rows in parts if (model := self._fitted(self._repeating, rows))]
        return fitted if 2 * len(fitted) > _EIGHT else []

    @cached_property
    def _turns(self) -> Ints:
        """For dealing out the members' rows by person, with each part its share of every label."""
        whose = self.sample.whose[self.members]
        labels = pd.Series(self.sample.records["label"].array[self.members]).groupby(whose).first()
        drawn = labels.iloc[generator(self.seed, "remake folds").permutation(len(labels))]
        turns = pd.Series(range(len(labels)), drawn.astype(str).sort_values(kind="stable").index)
        return np.asarray(turns[whose])

    def on_values(self, features: Any, labels: Any) -> Adapter | None:
        """As `same`, with these in place of the members' features and labels."""
        changed = replace(self._repeating, features=features, labels=labels)
        return self._fitted(changed, np.arange(len(self.members)))

    def replayed(self) -> Adapter | None:
        """As the holder of the file would make it: by its own settings, and not by `train`."""
        return self._fitted(replace(self._repeating, train=None), self.members)

    def _fitted(self, refits: Refits, rows: Ints, stream: int = 0) -> Adapter | None:
        if not self.is_allowed:
            return None
        try:
            with refits.as_the_caller(), threadpool_limits(1):
                return refits.fitted(rows, generator(self.seed, "remake", stream))[0]
        except MemoryError:
            raise
        except Exception:  # the references will say why
            return None

    def in_its_form(self, refit: Adapter) -> Adapter | None:
        """The refit, or its part that is a model of the same type, as an estimator's Booster is."""
        wanted = type(self.model.model).__name__
        inside = (thing for _, thing in walk(refit.model) if type(thing).__name__ == wanted)
        return adapter_or_none(next(inside, None))

    def inventory_of(self, refit: Adapter) -> Inventory:
        return Inventory.of(self.in_its_form(refit) or refit)

    def kept_inventory_of(self, refit: Adapter) -> Inventory:
        if id(refit) not in self._inventories:
            self._inventories[id(refit)] = refit, self.inventory_of(refit)
        return self._inventories[id(refit)][1]

    def distance(self, first: Adapter, second: Adapter) -> float:
        """The root mean square between their answers for some members. NaN if one gives none."""
        try:
            return float(np.sqrt(np.mean(np.square(self.answers(first) - self.answers(second)))))
        except Exception:
            return np.nan

    def answers_by(self, model: Adapter, place: int, rows: Ints, donors: Ints) -> bool:
        """Whether its answers for these members change when one column has the donors' values."""
        features, rows, donors = self._askable, self.members[rows], self.members[donors]
        changed = take(features, rows).copy()
        if isinstance(changed, pd.DataFrame):
            changed.isetitem(place, features.iloc[donors, place].array)
        else:
            changed[:, [place]] = features[donors][:, [place]]
        before, after = self.answers(model, rows), self.answers(model, rows, changed)
        return not np.allclose(before, after, rtol=0, atol=1e-12)

    def answers(self, model: Adapter, rows: Ints | None = None, X: Any = None) -> Floats:
        refits, rows = self.refits, self.members[:_ASKED_ROWS] if rows is None else rows
        X, y = take(self._askable, rows) if X is None else X, take(refits.labels, rows)
        with refits.as_the_caller():
            answers = refits.outputs.predict(model, X, y, take(refits.labels, self.members))
        return np.exp(answers) if isinstance(refits.outputs, Classes) else answers

    @cached_property
    def _askable(self) -> Any:
        """The features, with the members' own categories: XGBoost refuses a type with others."""
        sample = self.sample
        return sample.without_new_categories() if sample.member_categories else sample.features
