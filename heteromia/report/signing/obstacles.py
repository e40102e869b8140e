"""Each blocker's check on the page, and the step that mends it. None quotes a user's own text."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from heteromia.evaluation import concerns as kinds
from heteromia.report.wording.concerns import reason
from heteromia.voice import Voice

Topic = Literal["lists", "file", "answers", "groups", "secrets"]

_RELEASE = None
"""In place of a step: only another model mends it."""
_REPEAT_THE_FIT = "Give {train}, a function that trains a new model just as this one was trained"
_BESIDE_THE_LIST = (
    "The list of members looks right. Check that the label is the one that it was fitted on. If it "
    "is, give {train}, a function that repeats its training"
)
_INSIDE = (
    "Ask the researcher to put every step that learns from the labels inside the model, and give "
    "rows like the members' own in {non_members}"
)
_OBSTACLES: dict[type[kinds.Blocker], tuple[Topic, str | None]] = {
    kinds.ReversedSides: (
        "lists",
        "These look swapped: exchange {members} and {non_members} if the researcher confirms it",
    ),
    kinds.ReversedClasses: ("lists", "Check which column of predictions is which class's"),
    kinds.RepeatedPerson: ("lists", "Name the column of people's ids with {person}"),
    kinds.UnknownCategories: ("lists", "Give the very table that it was trained on in {members}"),
    kinds.WrongMembers: (
        "lists",
        "Check that {members} is exactly its training set, with its label. If it is, give {train}, "
        "a function that repeats its training",
    ),
    kinds.WrongLists: (
        "lists",
        "Give its whole training set in {members}, and only rows that it never saw in "
        "{non_members}",
    ),
    kinds.CopiedNonMembers: ("lists", "Take the members' own rows out of {non_members}"),
    kinds.LabelInColumn: ("lists", _INSIDE),
    kinds.ExcessLeak: ("lists", _INSIDE),
    kinds.MeasuredOverLimit: ("lists", _INSIDE),
    kinds.UntracedMembers: ("lists", "Give this client's own rows as the members"),
    kinds.UnexplainedUpdates: (
        "lists",
        "If the client fits to convergence, audit that fit with heteromia.audit. Otherwise check "
        "the function that gives the gradients",
    ),
    kinds.UncheckedDrift: ("lists", _REPEAT_THE_FIT),
    kinds.UncheckedLists: ("lists", "Set {reference_models} to 64"),
    kinds.ConvergedClient: (
        "answers",
        "Audit that model with heteromia.audit. Or have the client take fewer steps in a round",
    ),
    kinds.RepeatedNoise: ("answers", "Have the client draw its noise without a fixed seed"),
    kinds.UnlikeReferences: ("answers", _REPEAT_THE_FIT),
    kinds.RememberingRefits: ("answers", _REPEAT_THE_FIT),
    kinds.WeakAttacks: ("answers", ""),
    kinds.FailedAttack: ("answers", "Mend the attack that the full report names"),
    kinds.MissingResults: ("answers", "Mend what the full report lists under Gaps"),
    kinds.LoadingWarning: ("file", "Open the model with the library versions that saved it"),
    kinds.HoldsPeople: ("file", _RELEASE),
    kinds.UnderMinCount: ("file", _RELEASE),
    kinds.FewPeople: ("file", _RELEASE),
    kinds.SmallGroupsNamed: ("file", _RELEASE),
    kinds.UnexplainedParts: ("file", _RELEASE),
    kinds.CountedOverLimit: ("file", _RELEASE),
    kinds.SecretOverLimit: ("secrets", _RELEASE),
    kinds.SecretNearLimit: ("secrets", _RELEASE),
    kinds.ExpectedOverLimit: ("answers", _RELEASE),
    kinds.RepeatedTries: ("answers", "Give more rows in {non_members}"),
    kinds.RehearsalNearLimit: ("answers", "Give rows like the members' own in {non_members}"),
    kinds.UntestedGroups: ("groups", "Add records of the groups that could not be tested"),
    kinds.UntestedSecret: ("secrets", "Merge the secret's rare values"),
}
"""In the order in which to mend them: a fault in the lists often causes those below it."""
_TO_STRENGTHEN = {
    "saved-predictions": "Give the model itself in {model}",
    "no-recipe": _REPEAT_THE_FIT,
    "references": "Use at least 8 reference models",
    "attacks": "Add lira to {attacks}",
    "quick-preset": "Set {preset} to default",
}
_OPTIONS = "members non_members person train reference_models model attacks preset"
_WITHOUT_THE_PLACE = {
    kinds.HoldsPeople: "its file holds individuals' data",
    kinds.UnderMinCount: "part of its file rests on fewer people than your minimum count",
}


@dataclass(frozen=True)
class Obstacle:
    blocker: kinds.Blocker

    @property
    def kind(self) -> type[kinds.Blocker]:
        look_swapped = isinstance(self.blocker, kinds.WrongLists) and self.blocker.look_swapped
        return kinds.ReversedSides if look_swapped else type(self.blocker)

    @property
    def topic(self) -> Topic:
        return _OBSTACLES[self.kind][0]

    @property
    def reason(self) -> str:
        """A clause that can follow "because"."""
        if self.kind is kinds.ReversedSides:
            return "the lists of members and non-members look swapped"
        return _WITHOUT_THE_PLACE.get(self.kind) or reason(self.blocker)

    def step(self, voice: Voice) -> str | None:
        """None if only another model mends it."""
        step = _OBSTACLES[self.kind][1]
        if isinstance(self.blocker, kinds.WeakAttacks):
            step = _TO_STRENGTHEN[self.blocker.cause]
        if isinstance(self.blocker, kinds.WrongMembers) and self.blocker.has_their_rows:
            step = _BESIDE_THE_LIST
        names = {name: voice.option(f"--{name.replace('_', '-')}") for name in _OPTIONS.split()}
        return step and f"{step.format(**names)}, and run this again."


def obstacles_among(concerns: Iterable[kinds.Concern], *topics: Topic) -> list[Obstacle]:
    """The likeliest cause comes first. Without `topics`, those of every check are given."""
    obstacles = [*map(Obstacle, kinds.blockers_among(concerns))]
    obstacles.sort(key=lambda obstacle: [*_OBSTACLES].index(obstacle.kind))
    return [obstacle for obstacle in obstacles if not topics or obstacle.topic in topics]
