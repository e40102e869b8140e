"""The steps from the members to an equation. It sees only their noisy answers.

They spend these shares of μ²:

- Count the people: 1%.
- Find the classes: 3% to 20%, and 20% more if only one shows.
- Survey the columns: the sign and size of numbers, in steps of about √2, and the common words: 8%
  to 38%, the more the fewer the people.
- Look again for rarer words, if many people's were not found: 9%.
- Up to two closer looks, at columns such as years, or rare amounts among zeros: 3% each.
- Gradient descent, with each number as a line that may bend at up to 11 knots: the rest.
- Fit the intercepts and one slope again, to undo the bias of cutting the gradients: 8%.

The settings were chosen on the survival package's flchain, nafld1, nwtco and rotterdam,
statsmodels' anes96, fair and randhie, UCI's Students, Parkinsons and breast cancer, and three made
tables. Adult showed the need for the looks at rare amounts and rarer words, and for a longer step
in fitting the slope, so the figures measured on it are not wholly independent.
"""

from dataclasses import dataclass
from math import sqrt
from typing import Literal

import numpy as np
from scipy.linalg import block_diag

from heteromia.equations.terms import Equation
from heteromia.privacy.descent import Descent, Loss
from heteromia.privacy.encoding import encoding_of, plain
from heteromia.privacy.members import LABEL, Histogram, Members, Outcome
from heteromia.privacy.records import Name
from heteromia.privacy.survey import RISK_SHARE, Numbers, Surveyed, survey

ProvedTask = Literal["classes", "number"]
LEAST_STRENGTH = 20
"""People × μ / √(columns + 1). benchmarks/proof.py shows what is lost under this."""
_COUNT_SHARE = 0.01
_MOST_NUMBERED_CLASSES, _IN_THE_CLASSES = 10, 0.8
_MOST_PIECES, _MOST_PIECES_IN_ALL = 12, 200
_FURTHEST = 8
"""Standard deviations from its mean, at which an outcome is cut off."""


@dataclass(frozen=True)
class TooFew:
    """No useful model can be made. Both numbers come from the noisy answers."""

    of: Literal["people", "outcomes", "values"]
    """People in all; people with a second outcome; or people who share a value of any column."""
    people: float
    needed: float
    """People in all, or else with that outcome or value."""


@dataclass(frozen=True)
class Trained:
    equation: Equation
    people: float
    """Their noisy count."""


def train(members: Members, task: ProvedTask | None) -> Trained | TooFew:
    """Without a `task`, the label's common values say which it is."""
    account, width = members.account, sqrt(len(members.columns) + 1)
    people = max(members.count(_COUNT_SHARE), 1.0)
    if (strength := people * account.mu / width) < LEAST_STRENGTH:
        return TooFew("people", people, LEAST_STRENGTH * width / account.mu)

    classes: dict[Name, float] = {}
    if task != "number":
        labels = _common_labels(members, people)
        classes = labels.names if task or _are_classes(labels.names, people) else {}
        if len(classes) < 2 and (classes or task):
            return TooFew("outcomes", people, labels.threshold)

    # What the survey cannot see is lost to the model, so it gets more where people are few.
    share = float(np.clip(11 / strength, 0.08, 0.38))
    columns = [*members.columns, *([] if classes else [LABEL])]
    found, threshold = survey(members, columns, people, share)
    if not (task or classes) and isinstance(label := found[LABEL], Numbers) and label.is_yes_or_no:
        classes = {
            float(at): count for at, count in zip(label.grid, label.counts, strict=True) if count
        }
        if len(classes) < 2:
            return TooFew("outcomes", people, threshold)
    if not (target := _classes(classes) if classes else _number(found[LABEL])):
        return TooFew("outcomes", people, threshold)
    pieces = min(sqrt(strength / 7), _MOST_PIECES, _MOST_PIECES_IN_ALL / len(found))
    encodings = [
        encoding
        for column in members.columns
        if (encoding := encoding_of(column, found[column], people, max(int(pieces), 1)))
    ]
    if not encodings:
        return TooFew("values", people, threshold)

    outcome, loss = target
    gradients = members.gradients(encodings, outcome)
    intercepts, slopes = Descent(gradients, account, loss, encodings, people, strength).fit()
    coefficients = block_diag(*(each.basis for each in encodings)) @ slopes
    intercepts = intercepts - np.concatenate([each.centre for each in encodings]) @ coefficients
    equation = Equation(
        outcome.family,
        [term for each in encodings for term in each.terms],
        outcome.spread * coefficients,
        outcome.spread * intercepts + outcome.centre,
        [*map(plain, outcome.classes)],
    )
    return Trained(equation, people)


def _common_labels(members: Members, people: float) -> Histogram:
    """A cheap look finds any that a seventh of the people have. A rare outcome gets another."""
    share = float(np.clip((42 / (people * members.account.mu)) ** 2, 0.03, 0.2))
    labels = members.histograms({LABEL: None}, share, RISK_SHARE)[LABEL]
    if len(labels.names) == 1 and share < 0.1 and _are_classes(labels.names, people):
        return members.histograms({LABEL: None}, 0.2, RISK_SHARE)[LABEL]
    return labels


def _are_classes(common: dict[Name, float], people: float) -> bool:
    """Words are. So are a few numbers that nearly everyone has."""
    is_few = len(common) <= _MOST_NUMBERED_CLASSES
    are_numbered = is_few and sum(common.values()) > _IN_THE_CLASSES * people
    return are_numbered or any(isinstance(name, str) for name in common)


def _classes(counts: dict[Name, float]) -> tuple[Outcome, Loss]:
    if any(isinstance(name, str) for name in counts):  # the file has them all as text, and sorted
        counts = dict(sorted(counts.items(), key=lambda pair: str(plain(pair[0]))))
    shares = np.array([*counts.values()]) / sum(counts.values())
    if len(shares) == 2:
        return Outcome("logistic", [*counts]), Loss(np.diff(np.log(shares)), shares.prod(), 0.45, 1)
    return Outcome("multinomial", [*counts]), Loss(np.log(shares), 0.6 * shares.max(), 0.52, 1.2)


def _number(found: Surveyed) -> tuple[Outcome, Loss] | None:
    if not (isinstance(found, Numbers) and found.points.any()):
        return None
    points, weights = found.with_both_ends(0)
    centre = float(np.average(points, weights=weights))
    spread = sqrt(np.average(np.square(points - centre), weights=weights))
    ends = centre - _FURTHEST * spread, centre + _FURTHEST * spread
    return Outcome("linear", (), centre, spread, ends), Loss(
        np.zeros(1), 1, 0.5, 2, saturation=0, unit=4
    )
