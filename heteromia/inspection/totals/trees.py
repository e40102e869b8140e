"""A tree ensemble's leaves as equations in who it was trained on.

Each leaf stores totals over the training rows that reached it, and anyone with the file can work
out what a record would add to each. With m the 0-or-1 membership of the rows asked about, A m = b.
docs/files.md lists the equations.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import expit, softmax

from heteromia.adapters.protocol import Adapter
from heteromia.adapters.trees import Boosted, Ensemble, Forest, Tree, row_weights
from heteromia.arrays import Floats, Mask
from heteromia.models.totals import Equations

MOST_ENTRIES = 30_000_000
"""Of A. Beyond, only the first trees are read."""
LARGEST_SYSTEM = 6_000
"""Where both the rows and the equations are more, only this many equations are used."""
EXACT = 1e-5
"""A misfit that is only rounding. One row of 10,000 too many would be well above it."""
_SAMPLED_MISFIT = 5
"""Times what sampling explains. A split is chosen for its sample's luck, which gives about 3."""
_SINGLE_ROUNDING = 2 * np.finfo(np.float32).eps
"""Of a value that was stored in single precision, as ONNX's are."""
_ENTRIES_A_TREE = 3
_Kind = Literal["counts", "covers", "values", "spreads"]


@dataclass(frozen=True)
class _Block:
    """One equation for each leaf of one tree."""

    kind: _Kind
    tree: Tree
    entries: Any
    totals: Any
    sampling: float = 0.0


@dataclass(frozen=True)
class Checked:
    """How an ensemble's totals stand to the rows that are said to have trained it."""

    ensemble: Ensemble
    equations: int
    misfit: float
    """The mean square of the totals' errors, against what all the rows would add."""
    holds: bool
    """Its leaves give its answers, all its totals were read, and they are those of these rows."""

    @property
    def is_sampled(self) -> bool:
        ensemble = self.ensemble
        return bool(getattr(ensemble, "draws", None)) or getattr(ensemble, "sampled", 1) < 1


def ensembles_of(model: Adapter, X: Any, like: Ensemble | None = None) -> list[Ensemble]:
    """Empty if anything keeps them from being read. Their numbers are then counted."""
    try:
        return model.ensembles(X, max(1, MOST_ENTRIES // (_ENTRIES_A_TREE * X.shape[0])), like)
    except MemoryError:
        raise
    except Exception:
        return []


def equations_of(
    ensembles: Sequence[Ensemble], outcomes: Any, trained: Any, is_trained: Mask | None = None
) -> tuple[list[Equations], list[Checked]]:
    """A system for each fold. `outcomes` are the rows' class numbers or numbers.

    `trained` are the training set's outcomes. Only its size and its classes' sizes are used, which
    a tree's root gives away too. With `is_trained`, each kind of total is checked against those
    rows, and the wrong kinds are left out if any is right. Without, `holds` says only that all of
    them were read.
    """
    systems, checks, outcomes = [], [], np.asarray(outcomes)
    for fold in sorted({ensemble.fold for ensemble in ensembles}):
        of_fold = [ensemble for ensemble in ensembles if ensemble.fold == fold]
        used: list[_Block] = []
        for ensemble in of_fold:
            blocks, is_whole = _affordable(_blocks(ensemble, outcomes, trained), used)
            misfit, wrong = (0.0, set[str]()) if is_trained is None else _check(blocks, is_trained)
            holds = is_whole and not wrong and _is_understood(ensemble)
            checks.append(Checked(ensemble, sum(len(b.totals) for b in blocks), misfit, holds))
            used += [block for block in blocks if block.kind not in wrong] or blocks
        if used:
            systems.append(_joined(used, rows_in(of_fold[0], trained) or len(trained)))
    return systems, checks


def _affordable(blocks: Iterator[_Block], before: list[_Block]) -> tuple[list[_Block], bool]:
    """The first of them that the attack can take, and whether that is all."""
    kept: list[_Block] = []
    equations = sum(len(block.totals) for block in before)
    for block in blocks:
        equations, rows = equations + len(block.totals), len(block.tree.reached)
        count = len(before) + len(kept)
        if count and (min(equations, rows) > LARGEST_SYSTEM or count * rows > MOST_ENTRIES):
            return kept, False
        kept.append(block)
    return kept, bool(kept)


def _is_understood(ensemble: Ensemble) -> bool:
    if not isinstance(ensemble, Boosted):
        return ensemble.is_whole
    if not (ensemble.is_whole and ensemble.loss) or ensemble.scores is None:
        return ensemble.is_whole and bool(ensemble.loss)
    scores = ensemble.start.astype(np.float64)
    for tree, output in zip(ensemble.trees, ensemble.outputs, strict=True):
        scores[:, output] += tree.values[tree.reached]
    errors = scores - np.reshape(ensemble.scores, scores.shape)
    return bool(np.abs(errors).max() <= 1e-4 * max(1.0, np.abs(scores).max()))


def _check(blocks: list[_Block], is_trained: Mask) -> tuple[float, set[str]]:
    """Their misfit, and the kinds of total that are further off than their sampling explains."""
    misfits, allowed = (defaultdict[str, list[float]](list) for _ in range(2))
    for block in blocks:
        reached, leaves = block.tree.reached, len(block.totals)
        entries = np.broadcast_to(block.entries, len(reached)).astype(np.float64)
        squares = np.bincount(reached, entries**2, leaves)
        own = np.bincount(reached, entries * is_trained, leaves)
        own_squares = np.bincount(reached, entries**2 * is_trained, leaves)
        says = squares > 1e-12 * squares.max()
        misfits[block.kind] += [*np.minimum((block.totals - own)[says] ** 2 / squares[says], 10)]
        allowed[block.kind] += [*block.sampling * own_squares[says] / squares[says]]
    wrong = {
        kind
        for kind, each in misfits.items()
        if each
        and np.mean(each) > EXACT + max(_SAMPLED_MISFIT, luck(len(each))) * np.mean(allowed[kind])
    }
    every = [misfit for each in misfits.values() for misfit in each]
    return float(np.mean(every)) if every else 0.0, wrong


def luck(equations: int) -> float:
    """How far two misfits can differ by chance. The log of their ratio varies by 2 / √equations."""
    return float(np.exp(4 * 2 / np.sqrt(equations)))


def rows_in(ensemble: Ensemble, trained: Any) -> float | None:
    """How many rows it was trained on, if its first tree saw them all."""
    first, mean_weight = (
        ensemble.trees[0],
        row_weights(ensemble.class_weights, trained, trained).mean(),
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
        is_count=np.repeat([block.kind == "counts" for block in blocks], sizes),
        leaves=np.array(sizes),
        trained=trained,
    )


def _blocks(ensemble: Ensemble, outcomes: Any, trained: Any) -> Iterator[_Block]:
    weights, mean_weight = (
        row_weights(ensemble.class_weights, y, trained) for y in (outcomes, trained)
    )
    if isinstance(ensemble, Boosted):
        return _of_boosting(ensemble, outcomes, weights, mean_weight.mean())
    assert isinstance(ensemble, Forest)
    return _of_forest(ensemble, outcomes, weights / mean_weight.mean())


def _of_forest(forest: Forest, outcomes: Any, weights: Floats) -> Iterator[_Block]:
    """Σ 1 = count, Σ (y − mean) = 0, and Σ ((y − mean)² − variance) = 0.

    A bootstrap draws a row about Poisson-many times. A count has it once, and a cover each time.
    """
    draws = forest.draws
    in_bag = 1 - np.exp(-draws * weights) if draws else np.ones(len(weights))
    sampling = 1 / draws if draws else 0.0
    sizes = np.abs(outcomes) if forest.trees[0].values.ndim == 1 else 1
    for number, tree in enumerate(forest.trees):
        if tree.counts is not None:
            yield _Block("counts", tree, in_bag, tree.counts, float(1 / in_bag.mean() - 1))
        if tree.covers is not None:
            yield _Block("covers", tree, (draws or 1) * weights, tree.covers, sampling)
        means, zeros = tree.values[tree.reached], np.zeros(len(tree.values))
        if tree.values.ndim == 1:
            deviations = [outcomes - means]
        else:  # the shares sum to 1, so the first class's says nothing more
            deviations = [(outcomes == k) - means[:, k] for k in range(1, means.shape[1])]
        for each in deviations if forest.has_means else ():
            # In a pure leaf what is left is rounding, which would say that nobody is a member.
            each = np.where(np.abs(each) > _SINGLE_ROUNDING * sizes, each, 0)
            yield _Block("values", tree, weights * each, zeros, sampling)
        if tree.spreads is not None:
            yield _spreads(tree, deviations[0], sampling)
        if forest.reweights is not None:
            weights = weights * forest.reweights[number, 1 * (means.argmax(axis=1) != outcomes)]


def _spreads(tree: Tree, deviations: Floats, sampling: float) -> _Block:
    assert tree.spreads is not None
    entries = deviations**2 - tree.spreads[tree.reached]
    # Where each row is as far from the mean as any other, what is left is rounding.
    entries[np.abs(entries) < 1e-9 * np.mean(deviations**2)] = 0
    return _Block("spreads", tree, entries, np.zeros(len(tree.values)), sampling)


def _derivatives(boosted: Boosted, scores: Floats, outcomes: Any) -> tuple[Floats, Floats]:
    """(rows, outputs) g and h of the loss."""
    if boosted.loss == "squared":
        return scores - outcomes[:, None], np.ones_like(scores)
    if boosted.loss == "softmax":
        chances, is_own = softmax(scores, axis=1), outcomes[:, None] == np.arange(scores.shape[1])
    else:
        chances, is_own = expit(scores), outcomes[:, None]
    return chances - is_own, boosted.curvature * chances * (1 - chances)


def _of_boosting(
    boosted: Boosted, outcomes: Any, weights: Floats, mean_weight: float
) -> Iterator[_Block]:
    """Σ 1 = count, Σ h = cover, and Σ (η g + v h) = −v λ − η α sign v for the leaf's value v."""
    scores, rate = boosted.start.astype(np.float64), boosted.sampled
    l2 = boosted.l2 * (mean_weight if boosted.has_weighted_counts else 1)
    for number, (tree, output) in enumerate(zip(boosted.trees, boosted.outputs, strict=True)):
        if boosted.loss and number % boosted.trees_a_round == 0:
            every_g, every_h = (
                weights[:, None] * d for d in _derivatives(boosted, scores, outcomes)
            )
        sampling, values = max(0.0, 1 / rate - 1), tree.values[tree.reached]
        if tree.counts is not None:
            each = weights if boosted.has_weighted_counts else 1.0
            yield _Block("counts", tree, rate * each, tree.counts, sampling)
        if boosted.loss and number >= boosted.unknown_rounds * boosted.trees_a_round:
            g, h = rate * every_g[:, output], rate * every_h[:, output]
            if tree.covers is not None and (boosted.loss != "squared" or tree.counts is None):
                yield _Block("covers", tree, h, tree.covers, sampling)
            penalty = tree.values * (l2 + tree.penalties)
            penalty = penalty + boosted.eta * boosted.l1 * np.sign(tree.values)
            steps = boosted.eta * g
            entries = steps + values * h
            entries[_is_silent(tree, entries, steps)[tree.reached]] = 0
            yield _Block("values", tree, entries, -penalty, sampling)
            if tree.spreads is not None:
                yield _spreads(tree, every_g[:, output] + values / boosted.eta, sampling)
        scores[:, output] += values


def _is_silent(tree: Tree, entries: Floats, steps: Floats) -> Mask:
    """The leaves whose value says nothing about who is in them.

    A value of 0 says only that Σg was under α. And where all rows are alike, what is left of
    η g + v h is rounding.
    """
    left, whole = (np.bincount(tree.reached, x**2, len(tree.values)) for x in (entries, steps))
    return np.asarray((tree.values == 0) | (left < 1e-6 * whole))
