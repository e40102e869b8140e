"""What is proved about a file, and what a release with a proof made, as data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from heteromia.equations.terms import Equation
from heteromia.evaluation import concerns as kinds
from heteromia.privacy.guarantee import Proof
from heteromia.privacy.training import TooFew

_NOT_SETTLED = (
    *(kinds.Disqualifier, kinds.RepeatedPerson, kinds.IdsDifferInCase, kinds.SmallGroupsNamed),
    *(kinds.SecretNearLimit, kinds.UntestedSecret, kinds.LabelInColumn, kinds.LoadingWarning),
)


def survives_a_proof(concern: kinds.Concern) -> bool:
    """The others doubt the attacks, the lists or the file's numbers, and a proof needs none."""
    return isinstance(concern, _NOT_SETTLED)


@dataclass(frozen=True)
class OtherProof:
    """Another proved release from the same home."""

    made: str
    mu: float
    shares_a_column: bool
    """Which people two releases share would itself give them away, so the names are compared."""


@dataclass(frozen=True)
class Guarantee:
    proof: Proof
    is_for_persons: bool
    """With all their rows. Otherwise it is for each row."""
    made: str
    others: Sequence[OtherProof]

    @property
    def related(self) -> list[OtherProof]:
        return [each for each in self.others if each.shares_a_column]

    def together_with(self, others: Sequence[OtherProof]) -> Proof:
        return Proof.of(self.proof.mu, *(each.mu for each in others))


@dataclass(frozen=True)
class Performance:
    """Exact, and so for the owner alone."""

    among: Literal["members", "non-members"]
    utility: float
    rows: int
    left_out: int
    """For lack of a label, of an id, or of a class that the model has."""


@dataclass(frozen=True)
class ProvedRelease:
    """All but `performance` may be shown with the file."""

    limit: float
    guarantee: Guarantee
    made: Equation | TooFew
    people: float
    """Their noisy count."""
    columns: Sequence[str]
    """All that it was offered."""
    person_column: str | None
    hashes: dict[str, str]
    """The SHA-256 of each file that may leave, by name. The model's comes first."""
    is_repeated: bool
    """The same request was made before, and nothing was spent."""
    note: str | None
    sharing: str
    performance: Sequence[Performance]

    @property
    def file(self) -> str | None:
        return next(iter(self.hashes), None)
