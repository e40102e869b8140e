"""A tree ensemble's leaves as equations in who it was trained on.

Each leaf stores totals over the training rows that reached it, and anyone with the file can work
out what a record would add to each. With m the 0-or-1 membership of the rows asked about, A m = b.
docs/files.md lists the equations.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from heteromia.adapters.protocol import Adapter
from heteromia.adapters.trees import Boosted, ClassWeights, Ensemble, Forest, Tree, UnreadTrees
from heteromia.arrays import Floats, Mask
from heteromia.models.totals import Equations, Totals

MOST_ENTRIES = 30_000_000
"""Of A. Beyond, only the first trees are read."""
LARGEST_SYSTEM = 6_000
"""Where both the rows and the equations are more, only this many equations are used."""
_ENTRIES_A_TREE = 3


@dataclass(frozen=True)
class _Block:
    """One equation for each leaf of one tree."""

    tree: Tree
    entries: Any
    totals: Any
    sampling: float = 0.0
    is_count: bool = False


def ensembles_of(model: Adapter, X: Any, like: Ensemble | None = None) -> list[Ensemble]:
    """Raises `UnreadTrees`, whatever kept them from being read."""
    most = max(1, MOST_ENTRIES // (_ENTRIES_A_TREE * X.shape[0]))
    try:
        return model.ensembles(X, most, like)
    except MemoryError:
        raise
    except Exception as error:
        raise UnreadTrees from error


def totals_of(ensembles: Sequence[Ensemble], outcomes: Any, trained: Any, listed: int) -> Totals:
    """`outcomes` are the rows' class numbers or numbers, and `trained` the training set's.

    Only its size and its classes' sizes are used, which a tree's root gives away too.
    """
    systems, is_whole = [], all(each.is_whole for each in ensembles)
    is_whole &= all(each.loss for each in ensembles if isinstance(each, Boosted))
    for fold in sorted({each.fold for each in ensembles}):
        own = [each for each in ensembles if each.fold == fold]
        blocks: list[_Block] = []
        size = 0
        for block in (b for each in own for b in _blocks(each, np.asarray(outcomes), trained)):
            size += len(block.totals)
            is_large = min(size, len(outcomes)) > LARGEST_SYSTEM
            if blocks and (is_large or len(blocks) * len(outcomes) > MOST_ENTRIES):
                is_whole = False
                break
            blocks.append(block)
        if not blocks:
            raise UnreadTrees
        systems.append(_joined(blocks, rows_in(own[0], trained) or len(trained)))
    return Totals(systems, listed, is_whole)


def rows_in(ensemble: Ensemble, trained: Any) -> float | None:
    """How many rows it was trained on, if its first tree saw them all."""
    first, mean_weight = (
        ensemble.trees[0],
        _weights(ensemble.class_weights, trained, trained).mean(),
    )
    if isinstance(ensemble, Forest):
        return None if ensemble.draws or first.counts is None else float(first.counts.sum())
    assert isinstance(ensemble, Boosted)
    if ensemble.sampled < 1:
        return None
    if first.counts is not None:
        return float(first.counts.sum() / (mean_weight if ensemble.has_weighted_counts else 1))
    if first.covers is None:
        return None
    h = _derivatives(ensemble, ensemble.start[:1], np.zeros(1))[1][0, 0]  # at first, everyone's
    return float(first.covers.sum() / h / mean_weight)


def _joined(blocks: list[_Block], trained: float) -> Equations:
    sizes, rows = [len(block.totals) for block in blocks], len(blocks[0].tree.reached)
    starts = np.cumsum([0, *sizes], dtype=np.int32)
    return Equations(
        places=np.array(
            [b.tree.reached + s for b, s in zip(blocks, starts, strict=False)], np.int32
        ),
        entries=np.array([np.broadcast_to(block.entries, rows) for block in blocks], np.float32),
        totals=np.concatenate([block.totals for block in blocks], dtype=np.float64),
        sampling=np.repeat([block.sampling for block in blocks], sizes),
        is_count=np.repeat([block.is_count for block in blocks], sizes),
        leaves=np.array(sizes),
        trained=trained,
    )


def _blocks(ensemble: Ensemble, outcomes: Any, trained: Any) -> Iterator[_Block]:
    weights, mean_weight = (
        _weights(ensemble.class_weights, y, trained) for y in (outcomes, trained)
    )
    if isinstance(ensemble, Boosted):
        return _of_boosting(ensemble, outcomes, weights)
    assert isinstance(ensemble, Forest)
    return _of_forest(ensemble, outcomes, weights / mean_weight.mean())


def _weights(given: ClassWeights, classes: Any, trained: Any) -> Floats:
    if given is None:
        return np.ones(len(classes))
    numbers = np.asarray(classes, np.intp)
    sizes = np.bincount(np.asarray(trained, np.intp), minlength=numbers.max() + 1).clip(min=1)
    if given == "balanced":
        return np.asarray(len(trained) / len(np.unique(trained)) / sizes[numbers])
    if given == "unbalance":
        return np.asarray(sizes.max() / sizes[numbers])
    return np.array([given.get(number, 1.0) for number in range(len(sizes))])[numbers]


def _of_forest(forest: Forest, outcomes: Any, weights: Floats) -> Iterator[_Block]:
    """Σ 1 = count, and Σ (y − mean) = 0. A bootstrap draws a row about Poisson-many times."""
    draws = forest.draws
    in_bag = 1 - np.exp(-draws * weights) if draws else np.ones(len(weights))
    for tree in forest.trees:
        if tree.counts is not None:
            yield _Block(tree, in_bag, tree.counts, float(1 / in_bag.mean() - 1), is_count=True)
        means, zeros = tree.values[tree.reached], np.zeros(len(tree.values))
        if tree.values.ndim == 1:
            deviations = [outcomes - means]
        else:  # the shares sum to 1, so the first class's says nothing more
            deviations = [(outcomes == k) - means[:, k] for k in range(1, means.shape[1])]
        for each in deviations if forest.has_means else ():
            yield _Block(tree, weights * each, zeros, 1 / draws if draws else 0.0)


def _derivatives(boosted: Boosted, scores: Floats, outcomes: Any) -> tuple[Floats, Floats]:
    """(rows, outputs) g and h of the loss."""
    if boosted.loss == "squared":
        return scores - outcomes[:, None], np.ones_like(scores)
    if boosted.loss == "softmax":
        chances, is_own = softmax(scores, axis=1), outcomes[:, None] == np.arange(scores.shape[1])
    else:
        chances, is_own = expit(scores), outcomes[:, None]
    return chances - is_own, boosted.curvature * chances * (1 - chances)


def _of_boosting(boosted: Boosted, outcomes: Any, weights: Floats) -> Iterator[_Block]:
    """Σ 1 = count, Σ h = cover, and Σ (η g + v h) = −v λ − η α sign v for the leaf's value v."""
    scores, rate = boosted.start.astype(np.float64), boosted.sampled
    for number, (tree, output) in enumerate(zip(boosted.trees, boosted.outputs, strict=True)):
        if boosted.loss and number % boosted.trees_a_round == 0:
            every_g, every_h = (
                weights[:, None] * d for d in _derivatives(boosted, scores, outcomes)
            )
        sampling, values = max(0.0, 1 / rate - 1), tree.values[tree.reached]
        if tree.counts is not None:
            each = weights if boosted.has_weighted_counts else 1.0
            yield _Block(tree, rate * each, tree.counts, sampling, is_count=True)
        if boosted.loss and number >= boosted.unknown_rounds * boosted.trees_a_round:
            g, h = rate * every_g[:, output], rate * every_h[:, output]
            if tree.covers is not None and (boosted.loss != "squared" or tree.counts is None):
                yield _Block(tree, h, tree.covers, sampling)
            penalty = tree.values * (boosted.l2 + tree.penalties)
            penalty = penalty + boosted.eta * boosted.l1 * np.sign(tree.values)
            steps = boosted.eta * g
            entries = steps + values * h
            entries[_is_silent(tree, entries, steps)[tree.reached]] = 0
            yield _Block(tree, entries, -penalty, sampling)
        scores[:, output] += values


def _is_silent(tree: Tree, entries: Floats, steps: Floats) -> Mask:
    """The leaves whose value says nothing about who is in them.

    A value of 0 says only that Σg was under α. And where all rows are alike, what is left of
    η g + v h is rounding.
    """
    left, whole = (np.bincount(tree.reached, x**2, len(tree.values)) for x in (entries, steps))
    return np.asarray((tree.values == 0) | (left < 1e-6 * whole))
