"""A tree ensemble's leaves as equations in who it was trained on.

Each leaf stores totals over the training rows that reached it, and anyone with the file can work
out what a record would add to each. With m the 0-or-1 membership of the rows asked about, A m = b.
docs/method.md lists the equations.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy.special import expit, log_softmax, softmax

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
_VERY_ROWS = 1e-10
"""A misfit of counts or covers that not one row more or less would leave."""
_MOSTLY_CONVERGED = 0.8
"""The least share of the members whose leaves converged, if these are their labels."""
_Kind = Literal["counts", "covers", "values", "spreads", "losses"]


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
    has_their_rows: bool = False
    """Its leaves count just these rows, whatever their labels and weights were."""
    unformed: int = 0
    """How many of its values and losses give no equation."""
    sums: int | None = None
    """How many sums and splits all its numbers follow from, if its settings explain why they fit
    no equation here. None if nothing does."""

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
            blocks, check = _checked(ensemble, blocks, is_whole, is_trained)
            checks.append(check)
            used += blocks
        if used:
            systems.append(_joined(used, rows_in(of_fold[0], trained) or len(trained)))
    return systems, checks


def _checked(
    ensemble: Ensemble, blocks: list[_Block], is_whole: bool, is_trained: Mask | None
) -> tuple[list[_Block], Checked]:
    """With the blocks that the attack is to get."""
    has_many_steps = isinstance(ensemble, Boosted) and ensemble.newton_steps > 1
    if is_trained is None:  # nothing then shows which leaves converged, or how losses were summed
        unknown = ("losses", "values") if has_many_steps else ("losses",)
        blocks = [block for block in blocks if block.kind not in unknown]
        holds = is_whole and _is_understood(ensemble) and not has_many_steps
        return blocks, Checked(ensemble, sum(len(block.totals) for block in blocks), 0.0, holds)
    unformed = _values_of_the_start(ensemble)
    if has_many_steps:
        blocks, unconverged = _converged(blocks, is_trained)
        unformed += unconverged
    misfits, wrong = _check(blocks, is_trained)
    if "losses" in wrong:  # a library may sum them otherwise, so they are counted
        unformed += sum(block.kind == "losses" for block in blocks)
        blocks = [block for block in blocks if block.kind != "losses"]
        del misfits["losses"]
    check = Checked(
        ensemble,
        equations=sum(len(block.totals) for block in blocks),
        misfit=_mean([misfit for of_kind in misfits.values() for misfit in of_kind]),
        holds=is_whole and wrong <= {"losses"} and _is_understood(ensemble),
        has_their_rows=_counts_the_rows(misfits),
        unformed=unformed,
        sums=_sums_behind(ensemble, is_trained),
    )
    return [block for block in blocks if block.kind not in wrong] or blocks, check


def _converged(blocks: list[_Block], is_trained: Mask) -> tuple[list[_Block], int]:
    """Without the values whose steps stopped short of Σ g = 0, and how many those are.

    A small or a pure leaf's do, and a whole tree's if its loss no longer seemed to fall. If many
    did, the labels may be wrong, so all are kept and fail their check.
    """
    kept, unconverged, shares = [], 0, []
    for block in blocks:
        if block.kind == "values":
            reached, g = block.tree.reached, block.entries * is_trained
            sums, squares = (np.bincount(reached, x, len(block.totals)) for x in (g, g**2))
            has_converged = sums**2 < EXACT * squares
            unconverged += int((~has_converged & (block.tree.values != 0)).sum())
            shares.append(has_converged[reached[is_trained]].mean())
            block = replace(block, entries=block.entries * has_converged[reached])
        kept.append(block)
    return (kept, unconverged) if _mean(shares) >= _MOSTLY_CONVERGED else (blocks, 0)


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
    return ensemble.is_whole and bool(ensemble.loss) and _gives_its_scores(ensemble)


def _gives_its_scores(boosted: Boosted) -> bool:
    if boosted.scores is None:
        return True
    scores = boosted.start.astype(np.float64)
    for tree, output in zip(boosted.trees, boosted.outputs, strict=True):
        scores[:, output] += tree.values[tree.reached]
    errors = scores - np.reshape(boosted.scores, scores.shape)
    return bool(np.abs(errors).max() <= 1e-4 * max(1.0, np.abs(scores).max()))


def _values_of_the_start(ensemble: Ensemble) -> int:
    if not isinstance(ensemble, Boosted):
        return 0
    first_trees = ensemble.trees[: ensemble.unknown_rounds * ensemble.trees_a_round]
    return sum(len(tree.values) for tree in first_trees)


def _sums_behind(ensemble: Ensemble, is_trained: Mask) -> int | None:
    """A leaf has a Σg, and a Σh and a count if it stores them. The rest follows from these."""
    if not (isinstance(ensemble, Boosted) and ensemble.has_other_steps):
        return None
    if not (ensemble.is_whole and _gives_its_scores(ensemble)):
        return None
    sums = 0 if ensemble.losses is None else len(ensemble.losses)
    for tree in ensemble.trees:
        leaves = len(tree.values)
        is_empty = np.bincount(tree.reached[is_trained], minlength=leaves) == 0
        if tree.values[is_empty].any():  # it saw the rows otherwise, so a leaf may be one person's
            return None
        sums += leaves * (1 + (tree.counts is not None) + (tree.covers is not None)) + leaves - 1
    return sums


def _counts_the_rows(misfits: Mapping[str, list[float]]) -> bool:
    """Neither a count nor a cover depends on a row's label."""
    of_rows = misfits.get("counts") or misfits.get("covers")
    return bool(of_rows and _mean(of_rows) < _VERY_ROWS)


def _mean(numbers: list[float]) -> float:
    return float(np.mean(numbers)) if numbers else 0.0


def _check(blocks: list[_Block], is_trained: Mask) -> tuple[dict[str, list[float]], set[str]]:
    """Their misfits by kind, and the kinds that are further off than their sampling explains."""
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
    return misfits, wrong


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
    if first.covers is None or not ensemble.loss:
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
    sampling = max(0.0, 1 / rate - 1)
    for number, first in enumerate(range(0, len(boosted.trees), boosted.trees_a_round)):
        places = slice(first, first + boosted.trees_a_round)
        of_round = [*zip(boosted.trees[places], boosted.outputs[places], strict=True)]
        moves = np.zeros_like(scores)
        for tree, output in of_round:
            moves[:, output] += tree.values[tree.reached]
        if boosted.loss:
            at = scores + moves / boosted.eta if boosted.newton_steps > 1 else scores
            every_g, every_h = (weights[:, None] * d for d in _derivatives(boosted, at, outcomes))
        for tree, output in of_round:
            if tree.counts is not None:
                counted_as = weights if boosted.has_weighted_counts else 1.0
                yield _Block("counts", tree, rate * counted_as, tree.counts, sampling)
            if not boosted.loss or number < boosted.unknown_rounds:
                continue
            g, h = rate * every_g[:, output], rate * every_h[:, output]
            if boosted.newton_steps > 1:  # g is then taken after the leaf's whole step
                yield _Block("values", tree, g, np.zeros(len(tree.values)))
                continue
            if tree.covers is not None and (boosted.loss != "squared" or tree.counts is None):
                yield _Block("covers", tree, h, tree.covers, sampling)
            penalty = tree.values * (l2 + tree.penalties)
            penalty = penalty + boosted.eta * boosted.l1 * np.sign(tree.values)
            steps, values = boosted.eta * g, tree.values[tree.reached]
            if boosted.has_joint_steps:
                chances = softmax(scores, axis=1)
                pulls = weights * chances[:, output] * (values - (chances * moves).sum(axis=1))
            else:
                pulls = values * h
            entries = steps + pulls
            entries[_is_silent(tree, entries, steps)[tree.reached]] = 0
            yield _Block("values", tree, entries, -penalty, sampling)
            if tree.spreads is not None:
                yield _spreads(tree, every_g[:, output] + values / boosted.eta, sampling)
        scores += moves
        if boosted.losses is not None:
            gaps = _losses(boosted, scores, outcomes) - boosted.losses[number]
            everyone = Tree(np.zeros(len(gaps), np.int32), np.zeros(1))
            yield _Block("losses", everyone, weights * gaps, np.zeros(1))


def _losses(boosted: Boosted, scores: Floats, outcomes: Any) -> Floats:
    if boosted.loss == "squared":
        return np.asarray((scores[:, 0] - outcomes) ** 2)
    if boosted.loss == "softmax":
        return np.asarray(-log_softmax(scores, axis=1)[np.arange(len(scores)), outcomes])
    odds = np.exp(scores[:, 0].clip(-80, 80))
    return np.asarray(boosted.logarithm(1 + odds) - outcomes * boosted.logarithm(odds))


def _is_silent(tree: Tree, entries: Floats, steps: Floats) -> Mask:
    """The leaves whose value says nothing about who is in them.

    A value of 0 says only that Σg was under α. And where all rows are alike, what is left of
    η g + v h is rounding.
    """
    left, whole = (np.bincount(tree.reached, x**2, len(tree.values)) for x in (entries, steps))
    return np.asarray((tree.values == 0) | (left < 1e-6 * whole))
