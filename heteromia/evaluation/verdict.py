"""Whether a model leaks."""

import math
from dataclasses import dataclass
from enum import Enum, auto

from heteromia import statistics
from heteromia.evaluation.scores import Samples

SMALL_LEAK = 0.1
"""An AUC surely within this of 0.5 is a small leak, or none."""


class Finding(Enum):
    LEAK = auto()
    SMALL_LEAK = auto()
    NO_LEAK = auto()
    TOO_LITTLE_EVIDENCE = auto()
    UNTESTABLE = auto()
    SUSPECT_INPUT = auto()


@dataclass(frozen=True)
class Verdict:
    leaks: bool | None
    """None if no site has enough of both sides to test, or if none was found in doubtful input."""
    p_value: float
    """Allows for the number of attacks. Membership is compared within each site."""
    attack: str
    auc: float
    margin: float
    """Half the width of the AUC's 95% interval."""

    @property
    def interval(self) -> tuple[float, float]:
        return max(self.auc - self.margin, 0.0), min(self.auc + self.margin, 1.0)

    @property
    def finding(self) -> Finding:
        if self.leaks is None:
            return Finding.UNTESTABLE if math.isnan(self.p_value) else Finding.SUSPECT_INPUT
        is_small = abs(self.auc - 0.5) + self.margin < SMALL_LEAK
        if self.leaks:
            return Finding.SMALL_LEAK if is_small else Finding.LEAK
        return Finding.NO_LEAK if is_small else Finding.TOO_LITTLE_EVIDENCE


def judge(samples: Samples) -> Verdict:
    """The best of the samples' attacks, and whether chance explains it."""
    best = max(samples.parts[0].attacks, key=samples.auc)
    tested = [(part.values, part.is_member) for part in samples.parts]
    p_value = statistics.leakage_p_value(tested, samples.weights)
    return Verdict(
        p_value <= statistics.ALPHA, p_value, best, samples.auc(best), samples.margin(best)
    )
