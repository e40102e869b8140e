"""`heteromia.inferability`: the whole analysis of a history, with real targets or a noise model."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from heteromia.arrays import Floats
from heteromia.errors import InputError, match_name
from heteromia.fdi import rates
from heteromia.fdi.newcomers import Detection, detect
from heteromia.fdi.noise import Keep, Noise, NoiseFit, Retain, fit_noise
from heteromia.fdi.overlap import with_values
from heteromia.fdi.profiles import to_profiles, without_point_zero
from heteromia.fdi.ranking import Ranker
from heteromia.fdi.settings import Question
from heteromia.reading.options import Source
from heteromia.runtime.progress import announce
from heteromia.settings import as_list


@dataclass(frozen=True)
class Inferability:
    question: Question
    users: int
    top_k: pd.DataFrame
    """For each K: `measured` with `low` and `high`, `ties_lose`, `guaranteed`, the paper's."""
    per_user: pd.DataFrame
    """A row for each target."""
    features: pd.DataFrame
    """How many users have each feature, and how many bits it gives away, most first."""
    new_users: Detection | None
    noise_fit: NoiseFit | None
    notes: list[str]
    """How the tables were read."""
    history: str = ""
    target: str = ""
    """The files' names, or what was given in their place."""
    weights: str = "uniform"

    @property
    def attack_gap(self) -> float | None:
        """The measured rate at the smallest K, less the given attack's accuracy."""
        given = self.question.attack_accuracy
        return None if given is None else float(self.top_k["measured"].iloc[0] - given)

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
            "notes": self.notes,
        }


def inferability(
    history: Any,
    target: Any = None,
    *,
    k: int | Sequence[int] = (1, 10),
    metric: str = "hamming",
    order: float = 3.0,
    keep: float | None = None,
    retain: float | None = None,
    weights: str | Mapping[Any, float] = "uniform",
    layout: str = "auto",
    draws: int = 5,
    attack_accuracy: float | None = None,
    seed: int = 0,
    drop: str | Sequence[str] = (),
    include: str | Sequence[str] = (),
) -> Inferability:
    """How many users can be picked out of `history` by their features.

    Give `target`, later data whose users are matched by name (by row, for matrices), or a noise
    model (`keep` or `retain`) to make targets from the history. With both, the rate is measured on
    the real targets and the bound is the noise model's. Each table is a file, a long or wide
    DataFrame, or a SciPy or NumPy matrix. `weights` is "uniform", "idf", or a weight for each
    feature. Identifiers, dates and free text are left out, unless in `include`, as are `drop`.
    """
    asked = {"k": np.atleast_1d(k).tolist(), "metric": metric, "order": order, "keep": keep}
    asked |= {"retain": retain, "draws": draws, "attack_accuracy": attack_accuracy, "seed": seed}
    question = Question.parse(asked)
    keep, retain, draws, seed = question.keep, question.retain, question.draws, question.seed
    if target is None and keep is None and retain is None:
        raise InputError(
            "Give a target table, or a noise model to make one: --keep P or --retain P."
        )
    layout = match_name("layout", layout, ("auto", "long", "wide"))
    as_bits = metric == "hamming"
    announce("Reading")
    known = to_profiles(history, layout, as_bits, as_list(drop), as_list(include))
    later = known if target is None else to_profiles(target, layout, as_bits, like=known.layout)
    if target is not None and (known.by_position or later.by_position):
        raise InputError(
            "To be matched, the history and the target each need a column called user."
        )
    notes = list(dict.fromkeys(known.notes + later.notes))
    if metric == "hamming" and (known.matrix.data != 1).any():
        notes.append(
            "hamming counts only which features a user has. To use their values too, choose l1, "
            "l2 or cosine."
        )
    if known.users.dtype != later.users.dtype or known.features.dtype != later.features.dtype:
        raise InputError(
            "The history and the target must both name their users and features, or neither."
        )
    names = known.features.union(later.features)
    unweighted = known.over(names)
    holders = np.bincount(unweighted.indices, minlength=len(names))
    entries = later.over(names).indices if target is not None else []
    if len(entries) and (shared := np.mean(holders[entries] > 0)) < 0.2:
        notes.append(
            f"Warning: the tables share almost no feature ({100 * shared:.0f}% of the target's "
            "entries). If one spells or codes them differently, this rate is far too low."
        )
    in_full = {name: f"{name}=1" for name in known.valued + later.valued}
    if not isinstance(weights, str):
        weights = {bare: weights[full] for bare, full in in_full.items() if full in weights} | {
            **weights
        }
    scale = _feature_weights(weights, unweighted, names)
    ranker = Ranker(
        _weighted(unweighted, scale, question),
        metric,
        order=question.order,
        reverse=retain is not None and retain < 0.5,
    )
    noise: Noise | None = Keep(keep) if keep else None if retain is None else Retain(retain, scale)
    truth = known.users.get_indexer(later.users)
    is_known, ks = truth >= 0, question.k
    if not is_known.any():
        raise InputError(
            "No user of the target table is in the history, so no link can be checked."
        )
    rows, fit = truth[is_known], None
    if target is None and noise:
        measured = rates.simulate(ranker, noise, rows, ks, draws=draws, seed=seed)
    else:
        announce("Ranking")
        views = _weighted(later.over(names), scale, question)
        measured = rates.measure(
            ranker,
            lambda block: views[block],
            np.arange(len(truth)),
            truth,
            ks,
            entries_per_row=views.nnz / len(truth),
        )
        fit = fit_noise(ranker.history[rows], views[is_known])
    guaranteed = np.full(measured.chance.shape, np.nan)
    if noise:
        announce("Computing the guarantee")
        guaranteed[is_known] = rates.guarantee(ranker, noise, rows, ks)
    chance = np.where(is_known[:, None], measured.chance, np.nan)
    top_k = pd.DataFrame({"k": ks, "measured": chance[is_known].mean(axis=0)})
    trials = len(rows) * (draws if target is None else 1)
    top_k[["low", "high"]] = [rates.rate_interval(rate, trials) for rate in top_k["measured"]]
    top_k["ties_lose"] = measured.ties_lose[is_known].mean(axis=0)
    top_k["guaranteed"] = guaranteed[is_known].mean(axis=0)
    if retain is not None and ranker.is_lp and (scale == 1).all():
        top_k = top_k.assign(**asdict(rates.paper_rates(ranker, retain, rows, ks)))
    detection = detect(measured.nearest[is_known], measured.nearest[~is_known, 0], seed)
    per_user = pd.DataFrame(
        {"user": later.users, "in_history": is_known, "nearest": measured.nearest[:, 0]}
    )
    if detection:
        per_user["called_new"] = per_user["nearest"] >= detection.threshold
    for column, each in enumerate(ks):
        per_user[f"measured_top_{each}"] = chance[:, column]
        per_user[f"guaranteed_top_{each}"] = guaranteed[:, column]
    features = pd.DataFrame(
        {"feature": names, "users": holders, "bits": rates.identifying_bits(unweighted)}
    )
    features["feature"] = features["feature"].replace(in_full)
    features = features.sort_values("bits", ascending=False, kind="stable", ignore_index=True)
    found = top_k, per_user, features, detection, fit, notes
    weighting = weights if isinstance(weights, str) else "given"
    return Inferability(
        question, len(known.users), *found, _origin(history), _origin(target), weighting
    )


def _origin(table: Any) -> str:
    if isinstance(table, Source):
        return table.name
    if isinstance(table, str | Path):
        return Path(table).name
    return "" if table is None else f"a {type(table).__name__}"


def _feature_weights(
    weights: str | Mapping[Any, float], history: sparse.csr_array, names: pd.Index
) -> Floats:
    if not isinstance(weights, str):
        given = pd.Series({str(name): weight for name, weight in weights.items()}, dtype=float)
        given.index = without_point_zero(given.index.astype("str"))
        scale = given[~given.index.duplicated()].reindex(names.astype(str)).to_numpy()
        if (bad := ~(np.isfinite(scale) & (scale >= 0))).any():
            raise InputError(
                f"{bad.sum():,} features lack a weight of 0 or more; give one for each."
            )
        return np.asarray(scale)
    if match_name("weights", weights, ("uniform", "idf")) == "uniform":
        return np.ones(len(names))
    holders = np.bincount(history.indices, minlength=len(names))
    return np.asarray(1 + np.log((1 + history.shape[0]) / (1 + holders)))


def _weighted(matrix: sparse.csr_array, scale: Floats, question: Question) -> sparse.csr_array:
    values = np.ones(matrix.nnz) if question.metric == "hamming" else matrix.data
    if question.retain is not None and (values != 1).any():
        raise InputError(
            "`retain` flips bits, and these features are not 0 or 1. Use `keep`, or hamming."
        )
    if question.metric == "js" and (values < 0).any():
        raise InputError("Jensen-Shannon compares distributions, so no feature may be negative.")
    weighted = with_values(matrix, values)
    if (scale != 1).any():
        weighted = with_values(matrix, values * scale[matrix.indices]).copy()
        weighted.eliminate_zeros()
    if weighted.nnz:
        _check_magnitudes(weighted, question)
    return weighted


def _check_magnitudes(matrix: sparse.csr_array, question: Question) -> None:
    """Distances take powers of the values, and a guarantee squares those."""
    power = {"l2": 2, "cosine": 2, "lp": question.order}.get(question.metric, 1)
    digits = (150 if question.keep else 300) / power
    starts = matrix.indptr[:-1][np.diff(matrix.indptr) > 0]
    of_users = np.log10(np.maximum.reduceat(np.abs(matrix.data), starts))
    smallest = of_users.min() if question.metric == "cosine" else of_users.max()
    if of_users.max() > digits or smallest < -digits:
        raise InputError(
            f"With {question.metric}, values must lie within 1e-{digits:.0f} and 1e{digits:.0f} in "
            "size. Rescale them."
        )
