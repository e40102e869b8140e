"""Whether a model leaks."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

from heteromia import statistics
from heteromia.evaluation.scores import Samples

SMALL_LEAK = 0.1
"""An AUC surely within this of 0.5 is a small leak, or none."""
_QUOTED_FPRS = (0.01, 0.05, 0.1, 0.2)
Basis = Literal["non-members", "rehearsal", "expected"]
Outcome = Literal["pass", "fail", "undecided"]


class Finding(Enum):
    LEAK = auto()
    SMALL_LEAK = auto()
    BORDERLINE = auto()
    """The test rejects chance, but the interval, as shown, reaches it."""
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
    margin: float = math.nan
    """Half the width of the AUC's 95% interval."""
    auc_low: float = math.nan
    auc_high: float = math.nan
    fpr: float = math.nan
    """1%, or the next of 5, 10 and 20% for which there are enough non-members."""
    tpr: float = math.nan
    """The highest of any attack, at that FPR."""
    basis: Basis = "non-members"
    decision: Outcome | None = None

    @property
    def interval(self) -> tuple[float, float]:
        return self.auc_low, self.auc_high

    @property
    def finding(self) -> Finding:
        if self.leaks is None:
            return Finding.UNTESTABLE if math.isnan(self.p_value) else Finding.SUSPECT_INPUT
        is_small = self.auc_low > 0.5 - SMALL_LEAK and self.auc_high < 0.5 + SMALL_LEAK
        if self.leaks and round(self.auc_low, 2) <= 0.5:
            return Finding.BORDERLINE
        if self.leaks:
            return Finding.SMALL_LEAK if is_small else Finding.LEAK
        return Finding.NO_LEAK if is_small else Finding.TOO_LITTLE_EVIDENCE

    @property
    def is_clear_leak(self) -> bool:
        return self.finding in (Finding.LEAK, Finding.SMALL_LEAK)


def judge(samples: Samples) -> Verdict:
    """The best of the samples' attacks, and whether chance explains it."""
    attacks = samples.parts[0].attacks
    best = max(attacks, key=samples.auc)
    tested = [(part.values, part.is_member) for part in samples.parts]
    p_value = statistics.leakage_p_value(tested, samples.weights)
    low, high = samples.interval(best)
    rates = _quoted_rates(point for attack in attacks for point in samples.roc(attack))
    found = samples.auc(best), (high - low) / 2, low, high, *rates
    return Verdict(p_value <= statistics.ALPHA, p_value, best, *found)


def _quoted_rates(points: Iterable[tuple[float, float]]) -> tuple[float, float]:
    """A verdict's FPR and TPR, from the points of all its attacks' ROC curves."""
    quotable = [(float(fpr), float(tpr)) for fpr, tpr in points if fpr in _QUOTED_FPRS]
    return min(quotable, key=lambda point: (point[0], -point[1]), default=(math.nan, math.nan))
