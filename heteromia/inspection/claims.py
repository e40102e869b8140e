"""Which of a file's numbers its trees and statistics account for, and how."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from heteromia.adapters.sums import Claim
from heteromia.adapters.trees import Ensemble
from heteromia.inspection.inventory import place_of
from heteromia.inspection.remakes import Remakes
from heteromia.inspection.totals.reading import FileTotals

_SAME_ANSWERS = 1e-7


@dataclass(frozen=True)
class Claimed:
    """A claim, with what became of its equations."""

    claim: Claim
    standing: Literal["attacked", "counted"]
    """Of its `fields`."""
    count: int | None = None
    """What its fields add to the count, if that is not one for each counted number."""

    @property
    def is_of_trees(self) -> bool:
        return isinstance(self.claim, Ensemble)


def claims_in(totals: FileTotals, remakes: Remakes, is_made_up: bool) -> Iterator[Claimed]:
    """Trees that fail their own check, for no known reason, are like any unknown numbers."""
    for checked in totals.statistics:
        yield Claimed(checked.statistics, "attacked" if checked.holds else "counted")
    for of_trees in totals.trees:
        trees = of_trees.ensemble
        if is_made_up:  # its sums are over nobody
            every = replace(trees, fields=[*trees.fields, *trees.other_sums], other_sums=())
            yield Claimed(every, "attacked")
        elif of_trees.holds and of_trees.is_sampled and not _is_sampling_secret(remakes):
            yield Claimed(trees, "counted", of_trees.equations)
        elif of_trees.holds:
            yield Claimed(trees, "attacked", of_trees.unformed)
        elif of_trees.sums is not None:
            yield Claimed(trees, "counted", of_trees.sums)


def _is_sampling_secret(remakes: Remakes) -> bool:
    """A seed says which places in the table each tree drew, and a seed can be guessed.

    So the rows must have been in an order that nobody has, as in a release. That the members, as
    they were given, do not replay the trees is not enough: their table may have been sorted since.
    """
    if not getattr(remakes.refits.train, "in_secret_order", False):
        return False
    replayed = remakes.replayed()
    return not (replayed and remakes.distance(remakes.model, replayed) < _SAME_ANSWERS)


def claim_on(path: str, claims: Sequence[Claimed]) -> tuple[Claimed | None, bool]:
    """The most specific one, and whether the path is among its `fields`."""
    matches: list[tuple[int, Claimed, bool]] = []
    for claimed in claims:
        owner, fields = claimed.claim.owner, claimed.claim.fields
        if not owner or path.startswith((f"{owner}.", f"{owner}[")):
            within = f"{place_of(path[len(owner) :])}."
            names = (*fields, *claimed.claim.other_sums)
            matches += [
                (len(owner + name), claimed, name in fields)
                for name in names
                if within.startswith(f"{name}.")
            ]
    return max(matches, key=lambda match: match[0])[1:] if matches else (None, False)
