"""What an audit learns from a model's file before its attacks: what it holds, and its totals."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from heteromia.adapters.protocol import Adapter
from heteromia.adapters.trees import Ensemble, UnreadTrees
from heteromia.arrays import Floats, Ints, Mask, generator
from heteromia.auditing.settings import AuditSettings
from heteromia.evaluation import concerns as kinds
from heteromia.evaluation.assessment import FileFindings, Held
from heteromia.evaluation.concerns import Concern
from heteromia.evaluation.sample import Sample
from heteromia.inspection.records import Search, others_in, search
from heteromia.inspection.totals.reading import totals_in
from heteromia.inspection.totals.trees import ensembles_of, rows_in, totals_of
from heteromia.models.estimators import Refits, quietly, take
from heteromia.models.outputs import Outputs
from heteromia.models.totals import Totals
from heteromia.runtime.progress import announce

MANY_RARE_VALUES = 10
_EXACT = 1e-5
"""A misfit that is only rounding. One row of 10,000 too many would be well above it."""
_OF_OTHERS = 3
"""A misfit which shows that the trees were fitted on other rows, as a copy's are."""
_WORSE = 1.35
"""How many times a refit's misfit the target's must be. Sampling alone gives about the same."""


@dataclass(frozen=True)
class FileCheck:
    findings: FileFindings
    totals: Totals | None
    concerns: list[Concern]
    totals_for: Callable[[Any, Any], Totals]
    """The same trees' totals as equations in other rows, from their features and labels."""


def check_file(
    model: Adapter, outputs: Outputs, sample: Sample, settings: AuditSettings
) -> FileCheck:
    announce("Reading the model's file")
    with quietly():
        return _Checker(model, outputs, sample, settings).check()


def search_file(
    model: Adapter, outputs: Outputs, sample: Sample, settings: AuditSettings
) -> Search:
    with quietly():
        return _Checker(model, outputs, sample, settings).search()


class _Checker:
    def __init__(
        self, model: Adapter, outputs: Outputs, sample: Sample, settings: AuditSettings
    ) -> None:
        self._model, self._sample, self._settings = model, sample, settings
        self._refits = Refits(model, sample.features, sample.labels, outputs, settings.train)
        self._members = np.flatnonzero(sample.is_member)

    def search(self) -> Search:
        return search(self._model, self._sample, lambda: self._smaller_refit)

    def check(self) -> FileCheck:
        found = self.search()
        concerns: list[Concern] = [kinds.UnsearchedFile(path) for path in found.unsearched[:3]]
        for column, count in found.rare_by_column.items():
            many = count >= MANY_RARE_VALUES
            concerns.append((kinds.ManyRareValues if many else kinds.RareValues)(column, count))
        concerns += [
            kinds.HoldsPeople(each.where, each.kind, each.people)
            for each in found.held
            if each.kind != "rare-values"
        ]
        if not any(each.kind == "rows" for each in found.held):
            others = others_in(self._model, self._sample, lambda: self._smaller_refit)
            concerns += map(kinds.HoldsOthers, others)
        try:
            ensembles = self._ensembles(self._sample.features)
            totals = totals_in(self._refits, ensembles, self._members) if ensembles else None
        except UnreadTrees:
            ensembles, totals = [], None
            concerns.append(kinds.UnreadTrees())
        misfit = _misfit(totals, self._sample.is_member) if totals else 0.0
        # The recipe's word is not enough, since it could be given with any model.
        is_made_up = getattr(self._settings.train, "makes_up_its_rows", False) and (
            misfit > _OF_OTHERS and self._refit_misfit > _OF_OTHERS
        )
        if totals and not is_made_up:
            concerns += [] if totals.is_whole else [kinds.PartialTotals()]
            if misfit > _EXACT and all(each.is_checkable for each in ensembles):
                concerns += self._wrong_totals(ensembles, totals, misfit)
        leaves = self._leaf_sizes([] if is_made_up else ensembles)
        too_small = list(self._under_min_count(leaves))
        concerns += [kinds.UnderMinCount(e.where, self._settings.min_count or 0) for e in too_small]
        findings = FileFindings(
            held=[*found.held, *too_small],
            equations=sum(len(each.totals) for each in totals.systems) if totals else 0,
            smallest_leaf=int(leaves.min()) if len(leaves) else None,
            min_count=self._settings.min_count,
            is_of_made_up_rows=is_made_up,
        )
        return FileCheck(findings, totals, concerns, self._totals_for)

    def _refit(self, rows: Ints) -> Adapter | None:
        """None if it may not or cannot be made. The references will then say why."""
        settings = self._settings
        if not settings.reference_models or (self._model.forgotten and not settings.train):
            return None
        try:
            return self._refits.fitted(rows, generator(settings.seed, "file"))[0]
        except Exception:
            return None

    @cached_property
    def _smaller_refit(self) -> tuple[Adapter, int] | None:
        rows = self._members[: 3 * len(self._members) // 4]
        return (model, len(rows)) if (model := self._refit(rows)) else None

    @cached_property
    def _members_refit(self) -> list[Ensemble]:
        try:
            model = self._refit(self._members)
            return ensembles_of(model, self._sample.features) if model else []
        except UnreadTrees:
            return []

    def _ensembles(self, X: Any) -> list[Ensemble]:
        like = self._members_refit[-1:] if self._model.needs_a_like_ensemble else []
        return ensembles_of(self._model, X, *like)

    def _totals_for(self, X: Any, y: Any) -> Totals:
        outcomes = replace(self._refits, labels=y).outcomes
        return totals_of(self._ensembles(X), outcomes, self._trained, listed=0)

    @cached_property
    def _refit_misfit(self) -> float:
        """NaN without a refit."""
        if not (refit := self._members_refit):
            return np.nan
        return _misfit(totals_in(self._refits, refit, self._members), self._sample.is_member)

    def _wrong_totals(
        self, ensembles: list[Ensemble], totals: Totals, own: float
    ) -> Iterator[Concern]:
        """Weights, resampling and a held-out part make totals inexact, but a refit's too."""
        stored, given = rows_in(ensembles[0], self._trained), len(self._members)
        if refit := self._members_refit:
            # Each misfit is a mean of squares, so the log of their ratio varies by 2 / √equations.
            luck = np.exp(4 * 2 / np.sqrt(sum(len(each.totals) for each in totals.systems)))
            if own < max(_WORSE, luck) * self._refit_misfit:
                return
            stored = stored if round(rows_in(refit[0], self._trained) or 0) == given else None
        elif not (stored and len(totals.systems) == 1):  # nothing shows what its misfit should be
            return
        yield kinds.WrongTotals(round(stored) if stored else None, given, is_checked=bool(refit))

    @cached_property
    def _trained(self) -> Any:
        return take(self._refits.outcomes, self._members)

    def _leaf_sizes(self, ensembles: list[Ensemble]) -> Floats:
        """In people, for each leaf that has any: by its own count, if that is lower."""
        sample, sizes = self._sample, [np.empty(0)]
        for tree in (tree for each in ensembles for tree in each.trees):
            reached = tree.reached[self._members]
            if sample.persons is not None:
                reached = np.unique([reached, sample.persons[self._members]], axis=1)[0]
            people = np.bincount(reached, minlength=len(tree.values)).astype(float)
            if tree.counts is not None and not (tree.counts % 1).any():
                people = np.where(people > 0, np.minimum(people, tree.counts), tree.counts)
            sizes.append(people[people > 0])
        return np.concatenate(sizes)

    def _under_min_count(self, leaves: Floats) -> Iterator[Held]:
        if not (least := self._settings.min_count):
            return
        if len(leaves) and leaves.min() < least:
            yield Held("a leaf", "small-leaves", int(leaves.min()))
        people = (
            len(self._members)
            if self._sample.persons is None
            else len({*self._sample.persons[self._members]})
        )
        if (coefficients := self._model.coefficients) and people - coefficients < least:
            yield Held(
                "the residual degrees of freedom", "small-leaves", max(0, people - coefficients)
            )
        members = self._sample.take(self._members)
        whose = pd.Series(members.records.get("person", members.records["row"]).array)
        for name, values in _categories(self._model, members):
            fewest = whose.groupby(values.to_numpy(), sort=False).nunique().min()
            if fewest < least and not self._ignores(name, members):
                yield Held(f"a category of {name}", "rare-values", int(fewest))

    def _ignores(self, name: Any, members: Sample) -> bool:
        """A column that it neither lists nor answers by, such as one that its first step drops."""
        X, y = members.features, members.labels
        if (
            name not in getattr(X, "columns", ())
            or name in self._model.categories(lambda _: set()).known
        ):
            return False
        changed = X.copy()
        changed[name] = X[name].array[generator(0, "shuffled").permutation(len(X))]
        before, after = (self._refits.outputs.predict(self._model, x, y, y) for x in (X, changed))
        return np.allclose(before, after, rtol=0, atol=1e-12)


def _categories(model: Adapter, members: Sample) -> Iterator[tuple[Any, pd.Series]]:
    """The columns that the model takes as categories, one-hot ones too, and its classes."""
    features = members.features
    frame = pd.DataFrame() if hasattr(features, "tocsr") else pd.DataFrame(model.picked(features))
    fitted = model.categories(lambda _: set())
    for name, column in frame.infer_objects().items():
        if name in fitted.chosen:  # it takes the others for gaps, and does not name them
            column = column.where(column.isin(fitted.known[name]))
        is_listed = name in (*fitted.known, *fitted.typed, *fitted.texts)
        if is_listed or column.dtype.kind not in "iuf" or column.dropna().isin([0, 1]).all():
            yield name, column
    if model.task != "number":
        yield "the label", members.records["label"]


def _misfit(totals: Totals, is_member: Mask) -> float:
    """How far the totals are from the members' own, against what all the rows would add."""
    found = []
    for system in totals.systems:
        matrix = system.matrix.astype(np.float64)
        squares, gaps = matrix.power(2).sum(axis=1), system.totals - matrix @ is_member
        found.append(np.minimum(gaps[squares > 0] ** 2 / squares[squares > 0], 10))
    return float(np.concatenate(found).mean())
