"""The tree ensembles of an ONNX graph. They keep their leaves' values, and no counts."""

from dataclasses import replace
from typing import Any

import numpy as np

from heteromia.adapters.protocol import library
from heteromia.adapters.trees import Boosted, Ensemble, Forest, Tree, UnreadTrees, cuts_of
from heteromia.arrays import Floats, Ints

_GOES_LEFT = {
    b"BRANCH_LEQ": np.less_equal,
    b"BRANCH_LT": np.less,
    b"BRANCH_GTE": np.greater_equal,
    b"BRANCH_GT": np.greater,
    b"BRANCH_EQ": np.equal,
    b"BRANCH_NEQ": np.not_equal,
}


def attributes_of(node: Any) -> dict[str, Any]:
    onnx, found = library("onnx"), {}
    for each in node.attribute:
        value = onnx.helper.get_attribute_value(each)
        is_tensor = isinstance(value, onnx.TensorProto)
        name = each.name.removesuffix("_as_tensor").replace("target_", "class_")
        found[name] = onnx.numpy_helper.to_array(value) if is_tensor else value
    return found


def ensemble_of(node: Any, rows: Floats, most: int, like: Ensemble | None) -> Ensemble:
    """`rows` are the node's input. Only the recipe, in `like`, can say how the values were made."""
    saved = {name: np.asarray(value) for name, value in attributes_of(node).items()}
    if "nodes_treeids" not in saved:  # the newer operator has another layout
        raise UnreadTrees
    if isinstance(like, Forest) and like.reweights is not None:
        like = None  # AdaBoost's trees are a node each, and their weights are elsewhere
    numbers, width = np.unique(saved["nodes_treeids"]), int(saved["class_ids"].max()) + 1
    trees = [_tree(saved, number, rows, width) for number in numbers[:most]]
    is_whole = len(numbers) <= most and like is not None and like.is_whole
    is_split = saved["nodes_modes"] != b"LEAF"
    cuts = cuts_of(rows, saved["nodes_featureids"][is_split], saved["nodes_values"][is_split])
    if isinstance(like, Boosted):
        return replace(_boosted(saved, trees, numbers[:most], like), is_whole=is_whole, cuts=cuts)
    is_classifier = node.op_type.endswith("Classifier")
    if not like and (saved.get("post_transform", b"NONE") != b"NONE" or "base_values" in saved):
        raise UnreadTrees
    scale = 1 if saved.get("aggregate_function") == b"AVERAGE" else len(numbers)
    shares = [scale * tree.values for tree in trees]
    if width == 1:  # of two classes it has the second's share, and of a regressor the mean
        shares = [np.hstack([1 - each, each]) if is_classifier else each[:, 0] for each in shares]
    trees = [Tree(tree.reached, own) for tree, own in zip(trees, shares, strict=True)]
    return replace(like or Forest(trees=[]), trees=trees, cuts=cuts, is_whole=is_whole)


def _boosted(saved: dict[str, Any], trees: list[Tree], numbers: Ints, like: Boosted) -> Boosted:
    """A tree may add to every class's score. Of two classes only the second's is one.

    CatBoost stores each value twice, and as its negative for the first class.
    """
    scores, parts, outputs = like.start.shape[1], [], []
    for tree, number in zip(trees, numbers, strict=True):
        classes = np.unique(saved["class_ids"][saved["class_treeids"] == number])
        for place in classes if scores > 1 else classes[-1:]:
            parts.append(Tree(tree.reached, tree.values[:, place]))
            outputs.append(int(place) if scores > 1 else 0)
    first = np.atleast_1d(saved.get("base_values", np.zeros(1))).astype(float)
    # An export that has lost a start which the recipe has holds that in its first trees.
    holds_its_start = not first.any() and (like.start.any() or like.unknown_rounds)
    return replace(
        like,
        trees=parts,
        start=np.tile(np.resize(first[-scores:], scores), (len(trees[0].reached), 1)),
        outputs=outputs,
        unknown_rounds=1 if holds_its_start else 0,
        scores=None,
    )


def _tree(saved: dict[str, Any], number: int, rows: Floats, width: int) -> Tree:
    own = np.flatnonzero(saved["nodes_treeids"] == number)
    own = own[np.argsort(saved["nodes_nodeids"][own])]
    nodes = {k.removeprefix("nodes_"): v[own] for k, v in saved.items() if k.startswith("nodes_")}
    is_stored, values = saved["class_treeids"] == number, np.zeros((len(own), width))
    places = np.searchsorted(nodes["nodeids"], saved["class_nodeids"][is_stored])
    values[places, saved["class_ids"][is_stored]] = saved["class_weights"][is_stored]
    return Tree.of_nodes(_reached(nodes, rows), nodes["modes"] == b"LEAF", values=values)


def _reached(nodes: dict[str, Any], rows: Floats) -> Ints:
    left, right = (
        np.searchsorted(nodes["nodeids"], nodes[f"{k}nodeids"]) for k in ("true", "false")
    )
    gaps_go_left = nodes.get("missing_value_tracks_true", 0 * left) == 1
    at, is_leaf = np.zeros(len(rows), np.intp), nodes["modes"] == b"LEAF"
    for _ in is_leaf:  # no path is longer, unless the file is damaged
        if not len(moving := np.flatnonzero(~is_leaf[at])):
            return at
        here = at[moving]
        values = rows[moving, nodes["featureids"][here]]
        cuts, goes_left = nodes["values"][here].astype(rows.dtype), np.zeros(len(here), bool)
        for mode, compare in _GOES_LEFT.items():
            goes_left |= (nodes["modes"][here] == mode) & compare(values, cuts)
        goes_left |= np.isnan(values) & gaps_go_left[here]
        at[moving] = np.where(goes_left, left[here], right[here])
    raise UnreadTrees
