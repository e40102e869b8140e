"""What an inferability analysis found."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from heteromia.arrays import Floats
from heteromia.fdi import rates
from heteromia.fdi.newcomers import Detection, detect
from heteromia.fdi.noise_fit import NoiseFit
from heteromia.fdi.overlap import holders
from heteromia.fdi.pairing import Naming, Pairing
from heteromia.fdi.projection import Projection, project
from heteromia.fdi.settings import Question
from heteromia.fdi.thinning import Thinning
from heteromia.names import counted


@dataclass(frozen=True)
class Inferability:
    question: Question
    users: int
    top_k: pd.DataFrame
    """For each K: `measured` with `low` and `high`, `ties_lose`, `guaranteed`, `ceiling`, …"""
    per_user: pd.DataFrame
    """A row for each target."""
    features: pd.DataFrame
    """How many users have each feature, and how many bits it gives away, most first."""
    new_users: Detection | None
    noise_fit: NoiseFit | None
    reading: str
    """Who the users are, and what their features."""
    notes: list[str]
    """What else there is to know of how the tables were read."""
    history: str = ""
    target: str = ""
    """The files' names, or what was given in their place."""
    weights: str = "uniform"
    misfit: str = ""
    """Why the real targets do not fit the noise model that was given, so that it has no ceiling."""
    projections: dict[str, Projection] = field(default_factory=dict)
    """Of the `measured` rate and of the `ceiling`, if a population was given."""
    thinning: Thinning | None = None
    """For a table with a ceiling: what dropping columns does to it."""

    @property
    def attack_gap(self) -> float | None:
        """The measured rate at the smallest K, less the given attack's accuracy."""
        given = self.question.attack_accuracy
        return None if given is None else float(self.top_k["measured"].iloc[0] - given)

    @property
    def ceiling_gap(self) -> float | None:
        """The ceiling at the smallest K, less the given attack's accuracy."""
        given, ceiling = self.question.attack_accuracy, self.top_k["ceiling"].iloc[0]
        return None if given is None or pd.isna(ceiling) else float(ceiling - given)

    def to_dict(self) -> dict[str, Any]:
        return {
            "users": self.users,
            "targets": len(self.per_user),
            "features": len(self.features),
            "settings": self.question.model_dump(),
            "top_k": self.top_k.to_dict("records"),
            "new_users": self.new_users and asdict(self.new_users),
            "noise_fit": self.noise_fit and asdict(self.noise_fit),
            "attack_gap": self.attack_gap,
            "ceiling_gap": self.ceiling_gap,
            "misfit": self.misfit or None,
            "projections": {
                name: {key: values.tolist() for key, values in asdict(projection).items()}
                for name, projection in self.projections.items()
            },
            "columns": self.thinning
            and {
                "in_turn": self.thinning.in_turn.to_dict("records"),
                "greedy": self.thinning.greedy.to_dict("records"),
            },
            "reading": self.reading,
            "notes": self.notes,
        }


@dataclass(frozen=True)
class Ranked:
    """One matcher's rates. Guarantees are for the targets of known users."""

    measured: rates.Measured
    guaranteed: Floats
    paper: rates.PaperRates | None = None
    thinning: Thinning | None = None


def tabulate(
    pairing: Pairing,
    naming: Naming,
    question: Question,
    ranked: Ranked,
    best: Ranked | None,
    fit: NoiseFit | None,
) -> Inferability:
    users, is_known, nearest = pairing.history.shape[0], pairing.truth >= 0, ranked.measured.nearest
    detection = detect(nearest[is_known], nearest[~is_known, 0], question.seed)
    per_user = pd.DataFrame(
        {"user": naming.targets, "in_history": is_known, "nearest": nearest[:, 0]}
    )
    if detection:
        per_user["called_new"] = per_user["nearest"] >= detection.threshold
    of_known = {"measured": ranked.measured.chance[is_known], "guaranteed": ranked.guaranteed}
    of_known |= {"bayes": best.measured.chance} if best else {}
    for column, k in enumerate(question.k):
        for name, values in of_known.items():
            per_user[f"{name}_top_{k}"] = pd.Series(values[:, column], np.flatnonzero(is_known))
    top_k, projections = _top_k(pairing, question, ranked, best), {}
    if question.population:
        curves = {"measured": ranked.measured.in_samples[is_known]}
        curves |= {"ceiling": best.measured.in_samples} if best and best is not ranked else {}
        for name, curve in curves.items():
            projections[name] = project(curve, users, question.population, question.seed)
        own = projections["measured"]
        for end, values in (("", own.projected), ("_low", own.low), ("_high", own.high)):
            top_k[f"projected{end}"] = np.where(top_k["k"] == 1, values[-1], np.nan)
    notes = list(naming.notes)
    if best and pairing.columns and not best.thinning:
        columns = counted(len(pairing.columns.names), "column")
        notes.append(f"The table is too large to try dropping each of its {columns}.")
    found = top_k, per_user, _features(pairing, naming), detection, fit, naming.reading, notes
    thinning = best.thinning if best else None
    return Inferability(question, users, *found, projections=projections, thinning=thinning)


def _top_k(
    pairing: Pairing, question: Question, ranked: Ranked, best: Ranked | None
) -> pd.DataFrame:
    is_known, simulated = pairing.truth >= 0, len(pairing.rows) * question.draws
    trials = simulated if pairing.targets is None else len(pairing.rows)
    top_k = pd.DataFrame({"k": question.k})
    top_k["measured"] = ranked.measured.chance[is_known].mean(axis=0)
    top_k[["low", "high"]] = [rates.rate_interval(rate, trials) for rate in top_k["measured"]]
    top_k["ties_lose"] = ranked.measured.ties_lose[is_known].mean(axis=0)
    top_k["ties_lose_low"] = [rates.rate_interval(r, trials, 0.9)[0] for r in top_k["ties_lose"]]
    top_k["guaranteed"] = ranked.guaranteed.mean(axis=0)
    top_k[["ceiling", "ceiling_low", "ceiling_high", "ceiling_guaranteed"]] = np.nan
    if best:
        top_k["ceiling"] = best.measured.chance.mean(axis=0)
        top_k[["ceiling_low", "ceiling_high"]] = [
            rates.rate_interval(rate, simulated) for rate in top_k["ceiling"]
        ]
        top_k["ceiling_guaranteed"] = best.guaranteed.mean(axis=0)
    return top_k.assign(**asdict(ranked.paper)) if ranked.paper else top_k


def _features(pairing: Pairing, naming: Naming) -> pd.DataFrame:
    names, bits = naming.features, rates.identifying_bits(pairing.history)
    features = pd.DataFrame({"feature": names, "users": holders(pairing.history), "bits": bits})
    features["feature"] = features["feature"].replace(naming.in_full)
    return features.sort_values("bits", ascending=False, kind="stable", ignore_index=True)
