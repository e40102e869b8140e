"""`heteromia.inferability`: the whole analysis of a history, with real targets or a noise model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from heteromia.arrays import Floats
from heteromia.errors import InputError
from heteromia.fdi import rates
from heteromia.fdi.bayes import Bayes
from heteromia.fdi.noise_fit import NoiseFit
from heteromia.fdi.pairing import Pairing, read_pairing
from heteromia.fdi.projection import FEWEST_USERS
from heteromia.fdi.ranking import Matcher, Ranker
from heteromia.fdi.result import Inferability, Ranked, tabulate
from heteromia.fdi.roles import Roles
from heteromia.fdi.settings import Question, noise_options
from heteromia.fdi.thinning import thin
from heteromia.fdi.weighting import feature_weights, weighted
from heteromia.reading.options import Source
from heteromia.runtime.progress import announce
from heteromia.settings import as_list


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
    redraw: float | None = None,
    population: int | None = None,
    user: str | None = None,
    feature: str | None = None,
    weight: str | None = None,
) -> Inferability:
    """Measure how many people can be picked out by their features, and how many at most.

    Someone holds a history of known users, and gets a new, noisy observation of one of them: a
    target. Give real targets, or a noise model (`keep`, `retain` or `redraw`) that makes them from
    the history. With both, the rate is measured on the real targets, and the noise model adds its
    guarantee and its ceiling if they fit it.

    Args:
        history: The known users' features: a file, a long or wide DataFrame, or a matrix.
        target: Later data in the same form. Its users are matched by name, or a matrix's by row.
        k: A target counts as found if its user is among the K best ranked. One K, or several.
        metric: How users are ranked: "hamming", "l1", "l2", "lp", "cosine", "js", or "bayes", which
            is the best possible under the noise model.
        order: The p of the metric "lp".
        keep: Noise for sparse data: each of a user's features is seen with this probability.
        retain: The paper's noise: each bit stays with this probability, and flips otherwise.
        weights: Of the features: "uniform", "idf" (rare ones count more), or a weight for each.
        layout: "long", "wide", or "auto" to tell from the table, or else to ask.
        draws: How many targets a noise model makes of each user.
        attack_accuracy: A real attack's rate, to show how far it is from the measured one and from
            the ceiling.
        seed: For all that is drawn at random.
        drop: Columns to leave out.
        include: Identifiers, dates or free text to keep. Such columns are otherwise left out. In
            a long table they join the feature, as in a diagnosis on a date.
        redraw: Noise for tables: each cell is replaced, with this probability, by a draw from its
            column.
        population: How many users the history is a random sample of, to project the rate to them.
        user: The column that names the user, unless the table has only one possible reading.
        feature: Likewise the column of features, in a long table.
        weight: Likewise the column of weights.

    Returns:
        The analysis. `.top_k` has a row for each K, with the `measured` rate, the rate that is
            `guaranteed`, and the `ceiling` that no method can beat. `.per_user` has a row for each
            target, and `.features` says how much each feature gives away.

    Examples:
        >>> import heteromia
        >>> history = [[1, 0, 0], [0, 1, 0], [0, 1, 1], [0, 1, 1]]  # the last two users are alike
        >>> heteromia.inferability(history, keep=1.0, k=1).top_k["measured"].tolist()
        [0.75]
    """
    asked = {"k": np.atleast_1d(k).tolist(), "metric": metric, "order": order, "keep": keep}
    asked |= {"retain": retain, "draws": draws, "attack_accuracy": attack_accuracy, "seed": seed}
    question = Question.parse(asked | {"redraw": redraw, "population": population})
    if target is None and not question.noise_models:
        raise InputError(f"Give a target table, or a noise model to make one: {noise_options()}.")
    announce("Reading")
    pairing, naming = read_pairing(
        history,
        target,
        question,
        layout,
        as_list(drop),
        as_list(include),
        Roles(user, feature, weight),
    )
    _check_population(question.population, pairing.history.shape[0])
    scale = feature_weights(weights, pairing.history, naming)
    fit, misfit, unbounded = _fit(pairing, question)
    best = None
    if question.noise_models and not misfit:
        best = _by_likelihood(replace(pairing, targets=None), question, is_bounded=True)
    if metric != "bayes":
        ranked = _by_distance(pairing, question, scale, is_bounded=not unbounded)
    elif best and target is None:
        ranked = best
    else:
        ranked = _by_likelihood(pairing, question, is_bounded=not misfit)
    if target is not None and (broken := _broken_promise(pairing, ranked, best, question)):
        ranked, best, misfit = Ranked(ranked.measured, ranked.guaranteed * np.nan), None, broken
    found = tabulate(pairing, naming, question, ranked, best, fit)
    weighting = "no" if metric == "bayes" else weights if isinstance(weights, str) else "given"
    origins = _origin(history), _origin(target)
    return replace(found, history=origins[0], target=origins[1], weights=weighting, misfit=misfit)


def _check_population(population: int | None, users: int) -> None:
    if population and population < users:
        raise InputError(
            f"A population of {population:,} is smaller than its sample, the history's {users:,}."
        )
    if population and users < FEWEST_USERS:
        raise InputError(f"A projection needs {FEWEST_USERS} users, and the history has {users}.")


def _fit(pairing: Pairing, question: Question) -> tuple[NoiseFit | None, str, str]:
    """The fit, why the given model has no ceiling, and why the metric has no guarantee."""
    whole = pairing.real_pairs()
    if whole is None:
        return None, "", ""
    # Hamming never looks at values, so its guarantee does not mind if they change.
    seen = (question.metric == "hamming" and pairing.as_presence().real_pairs()) or whole
    misfit, unbounded = (
        "".join(pairs.fitted(model).misfit(p) for model, p in question.noise_models.items())
        for pairs in (whole, seen)
    )
    return whole.summary(), misfit, unbounded


def _by_distance(pairing: Pairing, question: Question, scale: Floats, is_bounded: bool) -> Ranked:
    history = weighted(pairing.history, scale, question)
    targets = None if pairing.targets is None else weighted(pairing.targets, scale, question)
    reverse = question.retain is not None and question.retain < 0.5
    ranker = Ranker(history, question.metric, order=question.order, reverse=reverse)
    is_the_papers = ranker.is_lp and bool((scale == 1).all())
    pairing = replace(pairing, history=history, targets=targets)
    return _rank(ranker, pairing, question, scale, is_bounded, is_the_papers)


def _by_likelihood(pairing: Pairing, question: Question, is_bounded: bool) -> Ranked:
    pairing = pairing.for_bayes(question)
    noise = pairing.noise(question)
    assert noise
    bayes = Bayes(pairing.history, noise)
    found = _rank(bayes, pairing, question, None, is_bounded, question.metric == "bayes")
    if pairing.targets is not None or not pairing.columns:
        return found
    asked = question.k[0], question.draws, question.seed
    return replace(found, thinning=thin(bayes, noise, pairing.columns, pairing.rows, *asked))


def _rank(
    ranker: Matcher,
    pairing: Pairing,
    question: Question,
    scale: Floats | None,
    is_bounded: bool,
    is_the_papers: bool,
) -> Ranked:
    noise, rows, ks = pairing.noise(question, scale), pairing.rows, question.k
    if (views := pairing.targets) is None:
        assert noise
        measured = rates.simulate(ranker, noise, rows, ks, draws=question.draws, seed=question.seed)
    else:
        announce("Ranking")
        measured = rates.measure(
            ranker,
            lambda block: views[block],
            np.arange(len(pairing.truth)),
            pairing.truth,
            ks,
            entries_per_row=views.nnz / len(pairing.truth),
        )
    if not (noise and is_bounded):
        return Ranked(measured, np.full((len(rows), len(ks)), np.nan))
    announce("Computing the guarantee")
    paper = None
    if question.retain is not None and is_the_papers:
        paper = rates.paper_rates(ranker, question.retain, rows, ks)
    return Ranked(measured, rates.guarantee(ranker, noise, rows, ks), paper)


def _broken_promise(pairing: Pairing, real: Ranked, best: Ranked | None, question: Question) -> str:
    """The last test of a model's fit: the real rates must lie between its guarantee and ceiling."""
    count = len(pairing.rows)
    for column, rate in enumerate(real.measured.chance[pairing.truth >= 0].mean(axis=0)):
        low, high = rates.rate_interval(rate, count, 0.998)
        ceiling = best.measured.chance[:, column].mean() if best else 1.0
        if high < real.guaranteed[:, column].mean():
            return "fewer are found than it guarantees"
        if low > rates.rate_interval(ceiling, count * question.draws)[1]:
            return "more are found than it allows"
    return ""


def _origin(table: Any) -> str:
    if isinstance(table, Source):
        return table.name
    if isinstance(table, str | Path):
        return Path(table).name
    return "" if table is None else f"a {type(table).__name__}"
