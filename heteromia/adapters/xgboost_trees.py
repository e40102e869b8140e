"""An XGBoost Booster's trees, with the leaf that each row reaches and the steps that made them."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from heteromia.adapters.trees import Boosted, Cuts, Ensemble, Loss, Tree, UnreadTrees, cuts_of

_LOSSES: dict[str, Loss] = {
    "binary:logistic": "logistic",
    "binary:logitraw": "logistic",
    "reg:logistic": "logistic",
    "multi:softprob": "softmax",
    "multi:softmax": "softmax",
    "reg:squarederror": "squared",
}
_OF_SUMS = (
    *_LOSSES,
    *("count:poisson", "reg:gamma", "reg:tweedie", "reg:pseudohubererror", "reg:squaredlogerror"),
    "binary:hinge",
)
"""The objectives whose leaves follow from Σg and Σh. The others' are quantiles."""
_Step = tuple[float, float, float]
"""η, λ and α."""


def read_trees(
    booster: Any,
    matrix: Any,
    X: Any,
    settings: Mapping[str, str],
    most_trees: int,
    like: Ensemble | None,
    is_from_file: bool,
) -> list[Ensemble]:
    """`matrix` is `X` as XGBoost takes it. `like` is a refit, which knows what a file forgets."""
    saved = json.loads(booster.save_raw("json"))["learner"]
    if saved["gradient_booster"]["name"] == "gblinear":
        return []
    model, objective = model_in(saved), saved["objective"]["name"]
    if int(model["trees"][0]["tree_param"]["size_leaf_vector"]) > 1:
        raise UnreadTrees
    a_round = model["iteration_indptr"][1]
    rounds = min(len(model["trees"]), max(a_round, most_trees)) // a_round
    asked = {"iteration_range": (0, rounds)}
    reached = booster.predict(matrix, pred_leaf=True, **asked).reshape(X.shape[0], -1)
    trees = [_tree(tree, nodes) for tree, nodes in zip(model["trees"], reached.T, strict=False)]
    dropping = saved["gradient_booster"].get("weight_drop") or model.get("weight_drop") or ()
    for number, factor in enumerate(dropping[: len(trees)]):
        trees[number] = replace(trees[number], values=factor * trees[number].values)
    outputs = model["tree_info"][: len(trees)]
    scores = booster.predict(matrix, output_margin=True, **asked)
    scores = np.asarray(scores, np.float64).reshape(X.shape[0], -1)
    start = scores[:1].copy()  # which must then serve every other row too
    for tree, output in zip(trees, outputs, strict=True):
        start[0, output] -= tree.values[tree.reached[0]]
    loss = _LOSSES.get(objective) if {*dropping} <= {1} else None
    refit = like if isinstance(like, Boosted) else None
    stated = [(refit.eta, refit.l2, refit.l1)] if refit else []
    stated.append((float(settings["eta"]), float(settings["lambda"]), float(settings["alpha"])))
    step = _newton_step(model["trees"], stated)
    sampled = min(float(settings["subsample"]), refit.sampled if refit else 1.0)
    is_bent = bool(
        float(settings["max_delta_step"])
        or re.search("[1-9]", settings["monotone_constraints"])
        or (refit and refit.has_other_steps)
    )
    weight = float(saved["objective"].get("reg_loss_param", {}).get("scale_pos_weight", 1))
    boosted = Boosted(
        trees=trees,
        cuts=_cuts(booster, X, model["trees"]),
        fields=("trees",),
        start=np.tile(start, (len(scores), 1)),
        scores=scores,
        outputs=outputs,
        trees_a_round=a_round,
        loss=loss,
        eta=step[0],
        l2=step[1],
        l1=step[2],
        curvature=2.0 if loss == "softmax" else 1.0,
        class_weights={0: 1.0, 1: weight} if loss == "logistic" else None,
        sampled=sampled,
        has_other_steps=objective in _OF_SUMS and (is_bent or not loss),
        unrecorded=("base_margin", "subsample") if is_from_file else ("base_margin",),
        is_whole=len(trees) == len(model["trees"]),
    )
    return [boosted]


def _cuts(booster: Any, X: Any, trees: list[dict[str, Any]]) -> dict[int, Cuts]:
    places, values, below = (
        np.concatenate([tree[name] for tree in trees])
        for name in ("split_indices", "split_conditions", "left_children")
    )
    kinds = booster.feature_types or ()
    categorical = [place for place, kind in enumerate(kinds) if kind == "c"]
    return cuts_of(X, places[below >= 0], values[below >= 0], categorical)


def model_in(learner: dict[str, Any]) -> Any:
    booster = learner["gradient_booster"]
    return booster.get("gbtree", booster)["model"]


def _tree(saved: dict[str, Any], nodes: Any) -> Tree:
    # A pruned node stays in the arrays, and is marked by a split on no column.
    is_leaf = (np.array(saved["left_children"]) < 0) & (
        np.array(saved["split_indices"]) < 2**31 - 1
    )
    stored = {"values": saved["split_conditions"], "covers": saved["sum_hessian"]}
    return Tree.of_nodes(nodes, is_leaf, **stored)


def _newton_step(trees: list[dict[str, Any]], stated: list[_Step]) -> _Step:
    """The first stated one that fits the nodes with two leaves, or else the one that they show.

    A node keeps its step w before η, and its Σg = −w (H + λ) − α sign w is that of its two leaves.
    That is linear in η, ηλ, λ and ηα. Its own files forget them, and a few nodes show them badly.
    """
    terms, sums = [], []
    for tree in trees[:300]:
        left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
        w, v, H = (np.array(tree[k]) for k in ("base_weights", "split_conditions", "sum_hessian"))
        above = np.flatnonzero((left >= 0) & (left[left] < 0) & (left[right] < 0))
        a, b = left[above], right[above]
        is_plain = (w[above] != 0) & (v[a] != 0) & (v[b] != 0)  # α hides the Σg of a step of 0
        signs = np.sign(w[above]) - np.sign(v[a]) - np.sign(v[b])
        terms.append(
            np.column_stack([w[above] * H[above], w[above], -v[a] - v[b], signs])[is_plain]
        )
        sums.append((v[a] * H[a] + v[b] * H[b])[is_plain])
    A, b = np.vstack(terms), np.concatenate(sums)
    for eta, l2, l1 in stated:
        errors = A @ [eta, eta * l2, l2, eta * l1] - b
        if np.abs(errors).sum() <= 1e-5 * np.abs(A[:, :1]).sum() * eta + 1e-5 * np.abs(b).sum():
            return eta, l2, l1
    if len(b) < 4:
        return stated[0]
    eta, _, l2, eta_l1 = np.linalg.lstsq(A, b)[0]
    return (float(eta), max(0.0, l2), max(0.0, eta_l1 / eta)) if eta > 0 else stated[0]
