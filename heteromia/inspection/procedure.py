"""The account of a model's file: search it, judge each piece, and say what rules out a pass."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from heteromia.adapters.trees import Ensemble
from heteromia.arrays import Floats, Mask
from heteromia.evaluation import concerns as kinds
from heteromia.evaluation.assessment import FileFindings, Part, Standing
from heteromia.evaluation.concerns import Concern
from heteromia.evaluation.counting import counted
from heteromia.inspection.accounting import Accountant, Entry, Ledger
from heteromia.inspection.claims import claims_in
from heteromia.inspection.comparing import RefitFiles
from heteromia.inspection.few_people import Resting, resting_at
from heteromia.inspection.inventory import Inventory
from heteromia.inspection.leftovers import leftovers
from heteromia.inspection.min_count import under_min_count
from heteromia.inspection.nudging import Nudger
from heteromia.inspection.records import Search
from heteromia.inspection.remakes import Remakes
from heteromia.inspection.totals.reading import FileTotals, read_totals
from heteromia.inspection.totals.trees import ensembles_of
from heteromia.inspection.tree_values import Thresholds, leaf_sizes
from heteromia.names import quoted
from heteromia.runtime.limits import FEW_PEOPLE

_OF_OTHERS = 3
"""A misfit which shows that the trees were fitted on other rows, as a copy's are."""
_HOPELESS = 0.5
"""Counted numbers for each row. So many rule out a pass, whoever's they are."""
_NAMED = 3
"""Places in one blocker."""
_BLOCKING = ("few-people", "unexplained")


@dataclass(frozen=True)
class Account:
    findings: FileFindings
    concerns: list[Concern]
    blocking_paths: list[str]
    """Of what rules out a pass, as `walk` gives them."""


class Inspector:
    """Of the model of these `remakes`. `content` is its file, if it came in one."""

    def __init__(self, remakes: Remakes, content: bytes | None = None) -> None:
        self._model, self._remakes, self._content = remakes.model, remakes, content
        self._nudger = Nudger(remakes)

    @cached_property
    def like(self) -> Ensemble | None:
        """A refit's trees, for a file that does not say all of how its own were made."""
        same = self._remakes.same if self._remakes.refits.train else None
        trees = ensembles_of(same, self._remakes.sample.features) if same else []
        return trees[-1] if trees else None

    @cached_property
    def totals(self) -> FileTotals:
        remakes = self._remakes
        return read_totals(self._model, remakes.refits, remakes.members, like=self.like)

    @cached_property
    def refit_totals(self) -> FileTotals | None:
        same = self._remakes.same
        return read_totals(same, self._remakes.refits, self._remakes.members) if same else None

    @cached_property
    def is_of_made_up_rows(self) -> bool:
        """The recipe's word is not enough, since it could be given with any model."""
        if not getattr(self._remakes.refits.train, "makes_up_its_rows", False):
            return False
        both = self.totals, self.refit_totals
        return all(totals and totals.trees_misfit > _OF_OTHERS for totals in both)

    def account(self, min_count: int | None = None, doubts_the_members: bool = False) -> Account:
        ledger, searched = self._ledger(doubts_the_members)
        leaves = np.concatenate([np.empty(0), *self._leaves])
        too_small = (
            [*under_min_count(self._model, self._remakes, leaves, min_count)] if min_count else []
        )
        sizes: Counter[tuple[str, Standing]] = Counter()
        for entry in ledger.entries:
            sizes[searched.shown(entry.path), entry.standing] += entry.numbers
        parts = [Part(where, size, standing) for (where, standing), size in sizes.items()]
        findings = FileFindings(
            held=[*searched.held, *too_small],
            parts=parts,
            notes=[*dict.fromkeys(map(searched.shown, ledger.free_texts))],
            count=ledger.count,
            equations=self.totals.totals.equations if self.totals.totals else 0,
            smallest_leaf=int(leaves.min()) if len(leaves) else None,
            min_count=min_count,
            is_of_made_up_rows=self.is_of_made_up_rows,
        )
        concerns = [*_concerns(ledger, searched)]
        concerns += [kinds.UnderMinCount(held.where, min_count or 0) for held in too_small]
        blocking = [entry.path for entry in ledger.entries if entry.standing in _BLOCKING]
        return Account(findings, concerns, [*dict.fromkeys([*searched.record_paths, *blocking])])

    def counted(
        self, findings: FileFindings, groupings: pd.DataFrame, is_member: Mask, was_attacked: bool
    ) -> FileFindings:
        """With what the count gives away about each group. There is a row for each person.

        If the attack `file` did not run, its equations are counted too.
        """
        leverages = np.bincount(self._remakes.sample.whose, self.totals.leverages).astype(float)
        has_trees = any(checked.holds for checked in self.totals.trees)
        if not (was_attacked or self.is_of_made_up_rows):
            parts = [
                replace(part, standing="counted") if part.standing == "attacked" else part
                for part in findings.parts
            ]
            of_trees = sum(checked.equations for checked in self.totals.trees if checked.holds)
            findings = replace(findings, parts=parts, count=findings.count + of_trees, equations=0)
        found = counted(findings.count, leverages, is_member, groupings, has_trees and was_attacked)
        return replace(findings, counted=found)

    def _ledger(self, doubts_the_members: bool) -> tuple[Ledger, Search]:
        model, remakes = self._model, self._remakes
        left_over = leftovers(self._content, model) if self._content else {}
        searched = Search(model, remakes, left_over)
        claims = [*claims_in(self.totals, remakes, self.is_of_made_up_rows)]
        accountant = Accountant(model, self._files, searched, claims, doubts_the_members)
        ledger = accountant.account(Inventory.of(model).pieces, left_over, self._resting)
        ledger.entries += self._small_totals()
        if remakes.is_allowed and self._files.are_missing:
            ledger.enter(
                "the whole, as it cannot be refitted on parts of its members", 0, "unexplained"
            )
        return ledger, searched

    @cached_property
    def _files(self) -> RefitFiles:
        return RefitFiles(self._remakes)

    @cached_property
    def _leaves(self) -> list[Floats]:
        """The people in each leaf of each ensemble."""
        members, whose = self._remakes.members, self._remakes.sample.whose
        return [
            np.empty(0) if self.is_of_made_up_rows else leaf_sizes(ensemble, members, whose)
            for ensemble in self.totals.ensembles
        ]

    def _small_totals(self) -> Iterator[Entry]:
        """The thresholds, leaves and sums of what was read that rest on one or two people."""
        thresholds, counts = Thresholds(self._remakes, self._nudger), {}
        for number, ensemble in enumerate(self.totals.ensembles):
            counts[ensemble.owner, "thresholds"] = thresholds.of_few_people(ensemble, number)
            counts[ensemble.owner, "leaves"] = int((self._leaves[number] <= FEW_PEOPLE).sum())
        for checked in self.totals.statistics:
            counts[checked.statistics.owner, "sums"] = checked.of_few_people
        for (owner, what), count in counts.items():
            if count:
                yield Entry(
                    f"the {what} of {owner}" if owner else f"its {what}", count, "few-people"
                )

    def _resting(self, unclaimed: dict[str, Floats], count: int) -> Mapping[str, Resting | None]:
        if not unclaimed or count > _HOPELESS * len(self._remakes.sample.records):
            return dict.fromkeys(unclaimed, Resting())
        if self._files.are_of_another_format:
            return self._by_the_original(unclaimed)
        return resting_at(self._remakes, self._nudger, unclaimed)

    def _by_the_original(self, unclaimed: dict[str, Floats]) -> Mapping[str, Resting | None]:
        """An export is taken to have what its original has, unless its values show just where."""
        original = self._remakes.same
        assert original
        pieces = Inventory.of(original).pieces
        ledger, _ = Inspector(self._remakes.about(original))._ledger(doubts_the_members=False)
        blocking = [entry for entry in ledger.entries if entry.standing in _BLOCKING]
        if self.totals.trees:  # their thresholds and leaves were read from the export itself
            blocking = [entry for entry in blocking if entry.path in pieces]
        # Names are looked for in the export itself too.
        blocking = [e for e in blocking if e.path not in pieces or not pieces[e.path].texts]
        theirs = [pieces[entry.path].numbers for entry in blocking if entry.path in pieces]
        with np.errstate(over="ignore"):
            values = np.abs(np.concatenate([np.empty(0), *theirs])).astype(np.float32)
            counts = {
                path: int(np.isin(np.abs(numbers).astype(np.float32), values).sum())
                for path, numbers in unclaimed.items()
            }
        if blocking and not any(counts.values()):
            return dict.fromkeys(unclaimed, Resting(1))
        return {path: Resting(count) for path, count in counts.items()}


def _concerns(ledger: Ledger, searched: Search) -> Iterator[Concern]:
    records = [held for held in searched.held if held.kind != "rare-values"]
    yield from (kinds.HoldsPeople(held.where, held.kind, held.people) for held in records)
    values: Counter[str] = Counter()
    for rare in searched.rare:  # each counts once, however many places have it
        if not all(map(searched.has_records_at, rare.by_path)):
            where = (
                f"the values of {quoted(rare.column)}"
                if rare.column
                else searched.shown(next(iter(rare.by_path)))
            )
            values[where] += max(rare.by_path.values())
    unexplained = []
    for entry in ledger.entries:
        is_told = searched.has_records_at(entry.path) or entry.path in searched.rare_by_path
        if entry.standing == "few-people" and not is_told:
            values[searched.shown(entry.path)] += entry.numbers
        elif entry.standing == "unexplained":
            unexplained.append(searched.shown(entry.path))
    if values:
        yield kinds.FewPeople(values.total(), [where for where, _ in values.most_common(_NAMED)])
    if unexplained:
        yield kinds.UnexplainedParts([*dict.fromkeys(unexplained)][:_NAMED])
