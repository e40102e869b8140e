"""What an attack is handed, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from heteromia.arrays import Floats, Ints, Mask
from heteromia.errors import unknown_name
from heteromia.models.network import Network
from heteromia.models.observed import Exchange, References, Round
from heteromia.models.totals import Totals

Need = Literal[
    "known",
    "outputs",
    "weights",
    "updates",
    "online",
    "offline",
    "first_updates",
    "first_models",
    "file",
]
Observer = Literal["user", "file", "client", "server"]
Sharing = Literal["file", "answers"]
"""What leaves the building: the model's file, or only its answers, from behind a service."""
FILE_ATTACKS = ("file", "file-alone")
ReferenceStyle = Literal["online", "offline"]


@dataclass(frozen=True)
class View:
    """The rows to score, and only what the attack's `needs` ask for besides."""

    features: Floats
    """(rows, features), finite."""
    labels: Ints
    """(rows,) positions among the classes."""
    own: Mask
    """Rows that the attacker itself holds."""
    known: Ints
    """With "known": positions of the rows whose membership it knows. None is in a challenge."""
    known_is_member: Mask
    _outputs: Floats | None = None
    _white_box: tuple[Network, list[Round]] | None = None
    _references: References | None = None
    persons: Ints | None = None
    """Whose each row is, if a person can have several. Their rows' scores are averaged."""
    _exchanges: tuple[Network, list[Exchange]] | None = None
    _totals: Totals | None = None

    @property
    def is_regression(self) -> bool:
        """Then `labels` are standardised outcomes, and outputs are one column of predictions."""
        return self.labels.dtype.kind == "f"

    def folds(self, count: int, order: Ints) -> Ints:
        """A fold for each of `known[order]`, dealt in turn. A person's rows share theirs."""
        whose = order if self.persons is None else self.persons[self.known[order]]
        _, first, person = np.unique(whose, return_index=True, return_inverse=True)
        return np.asarray(np.argsort(np.argsort(first))[person] % count)

    @property
    def outputs(self) -> Floats:
        """With "outputs": the target's (rows, classes) log probabilities."""
        if self._outputs is None:
            raise LookupError('this attack does not list "outputs" among its needs')
        return self._outputs

    @property
    def white_box(self) -> tuple[Network, list[Round]]:
        """With "weights": the watched rounds. With "updates", the clients' updates in them."""
        if self._white_box is None:
            raise LookupError('this attack lists neither "weights" nor "updates" among its needs')
        return self._white_box

    @property
    def exchanges(self) -> tuple[Network, list[Exchange]]:
        """A federation's first rounds. With "first_updates", one for each client whose rows are
        scored; with "first_models", one of the shared models, for all rows.
        """
        if self._exchanges is None:
            raise LookupError('this attack lists neither "first_updates" nor "first_models"')
        return self._exchanges

    @property
    def totals(self) -> Totals:
        """With "file": the totals in the model's file, as equations in the rows to score."""
        if self._totals is None:
            raise LookupError('this attack does not list "file" among its needs')
        return self._totals

    @property
    def references(self) -> References:
        if self._references is None:
            raise LookupError('this attack lists neither "online" nor "offline" among its needs')
        return self._references


@dataclass(frozen=True)
class Attack:
    name: str
    threat_model: str
    needs: frozenset[Need]
    score: Callable[[View, np.random.Generator], Floats]
    """One finite score a row; higher means member. The threshold is set on the known rows' scores,
    so an attack that learns from those rows must score them out of sample."""
    scores_regressors: bool = False

    def __post_init__(self) -> None:
        for need in self.needs:
            if need not in get_args(Need):
                raise unknown_name(f"need of the attack {self.name}:", str(need), get_args(Need))

    @property
    def reference_style(self) -> ReferenceStyle | None:
        return next((style for style in get_args(ReferenceStyle) if style in self.needs), None)

    @property
    def observer(self) -> Observer:
        """Who sees enough to run it: the model's user, its file's holder, a client, the server."""
        if self.needs & {"updates", "first_updates"}:
            return "server"
        if self.needs & {"weights", "first_models"}:
            return "client"
        return "file" if "file" in self.needs else "user"

    @property
    def needs_opening(self) -> bool:
        """Whether it reads a federation's first rounds."""
        return bool(self.needs & {"first_updates", "first_models"})

    @property
    def is_control(self) -> bool:
        """It never sees the model, so what it finds is no leak."""
        return self.needs <= {"known"}


def checked_scores(attack: Attack, view: View, rng: np.random.Generator) -> Floats:
    scores = np.asarray(attack.score(view, rng), np.float64)
    if scores.shape != view.labels.shape or not np.isfinite(scores).all():
        raise FloatingPointError(f"the attack {attack.name} did not give one finite score a row")
    return scores
