"""Ladders of settings under which a model learns less about single rows, the mildest first."""

from collections.abc import Mapping
from typing import Any

Ladder = list[dict[str, Any]]
_PENALTIES = (10, 100, 1_000)


def _rows(share: float, rows: int) -> int:
    return max(5, round(share * rows))


def boosting(rows: int, names: Mapping[str, str], now: Mapping[str, Any]) -> Ladder:
    """`names` has the library's word for each of these settings that it has.

    Fewer leaves give fewer equations in who was a member, and sampling makes them noisy.
    """
    rungs: Ladder = [
        {"depth": 3, "rounds": 60, "rate": 0.1, "leaf": _rows(0.01, rows), "sampled": 0.5},
        {"depth": 2, "rounds": 50, "rate": 0.1, "leaf": _rows(0.02, rows), "sampled": 0.3},
        {"depth": 1, "rounds": 50, "rate": 0.15, "leaf": _rows(0.02, rows), "sampled": 0.2},
    ]
    return [_no_looser({names[k]: rung[k] for k in names}, names, now) for rung in rungs]


def _no_looser(rung: dict[str, Any], names: Mapping[str, str], now: Mapping[str, Any]) -> Any:
    for setting, stricter in (("depth", min), ("leaf", max), ("sampled", min)):
        if setting in names and (now.get(name := names[setting]) or 0) > 0:
            rung[name] = stricter(rung[name], now[name])
    return rung


def by_settings(rows: int, now: Mapping[str, Any]) -> Ladder:
    """For an estimator in scikit-learn's style, which is known by the settings that it has."""
    if "learning_rate" in now and "min_samples_leaf" in now:
        names = {"depth": "max_depth", "rate": "learning_rate", "leaf": "min_samples_leaf"}
        if "subsample" in now:
            return boosting(rows, names | {"rounds": "n_estimators", "sampled": "subsample"}, now)
        return boosting(rows, names | {"rounds": "max_iter"}, now)
    if "min_samples_leaf" in now:
        return _trees(rows, now)
    if "n_neighbors" in now and "weights" in now and "missing_values" not in now:
        counts = (max(_rows(share, rows), now["n_neighbors"]) for share in (0.01, 0.025, 0.05))
        return [{"n_neighbors": count, "weights": "uniform"} for count in counts]
    if "hidden_layer_sizes" in now:
        return [{"alpha": max(alpha, now["alpha"])} for alpha in (1.0, 3.0, 10.0)]
    if isinstance(now.get("C"), int | float):
        return [{"C": min(now["C"], 1.0) / factor} for factor in _PENALTIES]
    if isinstance(now.get("alpha"), int | float):
        return [{"alpha": (now["alpha"] or 1.0) * factor} for factor in _PENALTIES]
    return []


def _trees(rows: int, now: Mapping[str, Any]) -> Ladder:
    def leaf(share: float) -> dict[str, Any]:
        return {"min_samples_leaf": max(_rows(share, rows), now["min_samples_leaf"])}

    if "bootstrap" not in now:
        return [leaf(0.02), leaf(0.05), leaf(0.1)]
    sampled = {"bootstrap": True, "n_estimators": min(now["n_estimators"], 50)}
    return [
        leaf(0.01),
        leaf(0.01) | sampled | {"max_samples": 0.3},
        leaf(0.01) | sampled | {"max_samples": 0.12},
    ]
