"""Warnings and blockers, as data. Each has a stable code, and `report/wording/` words it.

A class's bases say what it does. docs/audit.md lists the blockers' codes for users.
"""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, Literal

from heteromia.evaluation.resemblance import Resemblance


@dataclass(frozen=True)
class Concern:
    code: ClassVar[str]

    def to_dict(self) -> dict[str, Any]:
        return {"code": self.code, **asdict(self)}


class Blocker(Concern):
    """Rules out a pass, whatever the figures."""


class Disqualifier(Blocker):
    """Fails the model, whatever the figures."""


class Caution(Concern):
    """Is shown as a warning."""


class Doubt(Caution, Blocker):
    """The attacks may be blind, so finding no leak means nothing."""


class Difference(Caution):
    """The two sides differ in more than membership, which could pass for a leak."""


class SuspectInput(Caution, Blocker):
    """Something in the model or the tables was probably not meant."""


@dataclass(frozen=True)
class Quoting(Concern):
    problem: str
    """Another program's own words, which may hold a class's name. Empty where withheld."""


def blockers_among(concerns: Iterable[Concern]) -> list[Blocker]:
    return [concern for concern in concerns if isinstance(concern, Blocker)]


# The input


@dataclass(frozen=True)
class RepeatedPerson(SuspectInput):
    """A column looks like a person's id and repeats, and was not named as such."""

    code = "repeated-person"
    column: str
    """Here and below, as a message shows it: in quotes, or by its number."""
    rows: int
    persons: int


@dataclass(frozen=True)
class IdsDifferInCase(Caution):
    code = "ids-differ-in-case"


@dataclass(frozen=True)
class UnknownCategories(SuspectInput):
    code = "unknown-categories"
    column: str


@dataclass(frozen=True)
class LoadingWarning(Quoting, SuspectInput):
    code = "loading-warning"


@dataclass(frozen=True)
class ReversedClasses(Doubt, SuspectInput):
    """Saved probabilities are lower in their own class's rows than in the others."""

    code = "reversed-classes"
    classes: list[str]
    score_columns: list[str]
    label_column: str


@dataclass(frozen=True)
class ReversedSides(Doubt):
    """The model does surely better on the non-members."""

    code = "reversed-sides"
    auc: float


# How the non-members differ from the members


@dataclass(frozen=True)
class DifferentShares(Difference):
    code = "different-shares"
    of: Literal["classes", "outcomes", "sites"]
    gap: float
    """The share of records that would have to change for the two sides to match."""


@dataclass(frozen=True)
class DifferentUnusedColumn(Difference):
    code = "different-unused-column"
    column: str
    gap: float


@dataclass(frozen=True)
class DifferentFeatures(Difference):
    code = "different-features"
    auc: float
    """Of an attack that never sees the model."""


@dataclass(frozen=True)
class Twins(Difference):
    """Non-members that equal a member."""

    code = "twins"
    count: int


@dataclass(frozen=True)
class CopiedNonMembers(Blocker):
    """There are more twins than the members have among themselves."""

    code = "copied-non-members"


@dataclass(frozen=True)
class CopiedMembers(Caution):
    code = "copied-members"


@dataclass(frozen=True)
class Drift(Difference):
    code = "drift"
    auc: float
    p_value: float


RefitFault = Literal["clone", "train", "workers", "too-few-members", "small-class", "part"]


@dataclass(frozen=True)
class UncheckedDrift(Quoting, Caution, Blocker):
    code = "unchecked-drift"
    fault: RefitFault


# The attacks, and their references


@dataclass(frozen=True)
class WeakAttacks(Blocker):
    code = "weak-attacks"
    cause: Literal["attacks", "references", "saved-predictions", "quick-preset", "no-recipe"]


@dataclass(frozen=True)
class NoRecipe(Caution):
    """The model cannot be refitted from what it remembers, and no function was given to."""

    code = "no-recipe"
    forgotten: str


@dataclass(frozen=True)
class FailedAttack(Quoting, Caution, Blocker):
    code = "failed-attack"
    attack: str


@dataclass(frozen=True)
class MissingResults(Blocker):
    code = "missing-results"


@dataclass(frozen=True)
class UnlikeReferences(Doubt):
    code = "unlike-references"
    resemblance: Resemblance
    size_ratio: float
    """The rows that a reference trains on, for each that the target did."""
    has_train: bool


@dataclass(frozen=True)
class RememberingRefits(Doubt):
    """Refits seem to know the members before they are trained on them."""

    code = "remembering-refits"


@dataclass(frozen=True)
class WrongLists(Doubt):
    """The target leaks much less than its references."""

    code = "wrong-lists"
    auc: float
    expected: float
    look_swapped: bool


@dataclass(frozen=True)
class ExcessLeak(Difference, Blocker):
    """The target leaks much more than its references."""

    code = "excess-leak"
    auc: float
    expected: float


@dataclass(frozen=True)
class LabelInColumn(Doubt):
    """A column's values were made from the members' labels, by a step outside the model."""

    code = "label-in-column"
    column: str


@dataclass(frozen=True)
class UncheckedLists(Blocker):
    """Some record is in, or out of, only one reference, so they cannot attack each other."""

    code = "unchecked-lists"


@dataclass(frozen=True)
class UnexplainedUpdates(Doubt):
    """Nothing shows that the updates follow the gradients that the user's function gives."""

    code = "unexplained-updates"


@dataclass(frozen=True)
class ConvergedClient(Doubt):
    """The client returns a finished model of its own rows, which is open to every attack on one."""

    code = "converged-client"


@dataclass(frozen=True)
class RepeatedNoise(Doubt):
    """The client adds the same noise in several rounds, so the server can take it off."""

    code = "repeated-noise"


@dataclass(frozen=True)
class UntracedMembers(Caution, Blocker):
    """The rounds could as well be those of another client."""

    code = "untraced-members"


# The model's file


@dataclass(frozen=True)
class HoldsPeople(Disqualifier, Caution):
    code = "holds-people"
    where: str
    kind: str
    people: int


@dataclass(frozen=True)
class UnderMinCount(Disqualifier, Caution):
    code = "under-min-count"
    where: str
    least: int


@dataclass(frozen=True)
class FewPeople(Caution, Blocker):
    """It has numbers or texts that rest on one or two members."""

    code = "rare-values"
    count: int
    where: list[str]
    """The places that have the most."""


@dataclass(frozen=True)
class SmallGroupsNamed(Blocker):
    """A release's file names categories or columns that too few members have."""

    code = "small-groups-named"
    count: int
    fewest: int
    names: list[str] = field(default_factory=list)
    """For the owner alone."""


@dataclass(frozen=True)
class UnexplainedParts(Caution, Blocker):
    code = "unsearched-file"
    where: list[str]


@dataclass(frozen=True)
class CountedOverLimit(Blocker):
    """Its numbers are so many that they could give away more than the limit allows."""

    code = "partial-totals"
    numbers: int | None = None
    """Those that were not attacked. A run of format 1 may have stored no figures."""
    by: str | None = None
    value: Any = None
    auc: float | None = None


@dataclass(frozen=True)
class WrongMembers(Doubt):
    """This recipe, on these members, does not make this model."""

    code = "wrong-totals"
    rows_in_file: int | None
    rows_given: int
    is_checked: bool
    """Against a refit."""
    has_their_rows: bool = False
    """Its trees count just these members, so the fault is in the label or the recipe."""
    unrecorded: list[str] = field(default_factory=list)
    """Its library's words for what it may have been fitted with, and would not remember."""


# What `assess` finds in the figures


@dataclass(frozen=True)
class UntestedGroups(Blocker):
    code = "untested-groups"
    groups: list[dict[str, Any]]
    """The `by`, `value`, `members` and `non_members` of each class or site that no test covers."""


@dataclass(frozen=True)
class ExpectedOverLimit(Blocker):
    code = "expected-over-limit"
    by: str | None
    value: Any
    auc: float


@dataclass(frozen=True)
class MeasuredOverLimit(Blocker):
    """The verdict rests on a rehearsal, but against the non-members a group is surely over."""

    code = "measured-over-limit"
    by: str | None
    value: Any
    auc: float


@dataclass(frozen=True)
class RehearsalNearLimit(Blocker):
    code = "rehearsal-near-limit"


@dataclass(frozen=True)
class SecretNearLimit(Blocker):
    """The gain in telling who has this value is not clearly under what the limit allows."""

    code = "secret-near-limit"
    column: str
    value: Any
    observer: str
    gain: float
    allowed: float


@dataclass(frozen=True)
class SecretOverLimit(SecretNearLimit, Disqualifier):
    code = "secret-over-limit"


@dataclass(frozen=True)
class UntestedSecret(Blocker):
    code = "untested-secret"
    column: str


@dataclass(frozen=True)
class RepeatedTries(Blocker):
    """It would pass alone, but other models were held against the same non-members first."""

    code = "repeated-tries"
    tries: int
