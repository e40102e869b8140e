"""How well a secret column can be told: with no model, from its answers, and from its file.

The guess without the model predicts the secret from the other columns and the label. It uses a
logistic regression, boosted trees or their mean, whichever does best. It is fitted on all the rows
in folds, so that no record is guessed by a fit that saw it. The guess also uses how references that
never saw the record respond to each candidate, since any model of the recipe knows that much. A
guess that is worse than chance counts as an AUC of 0.5.

If the audit's verdict rests on a rehearsal, the secret is still attacked on the real model. But the
non-members are then left out of the comparison, since drift in them could hide a leak.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from heteromia.arrays import Floats, Mask, generator, person_means, rows_of_persons
from heteromia.attacks import withheld
from heteromia.attacks.registry import built_in
from heteromia.auditing import model_answers
from heteromia.auditing.attack_runner import AttackRunner
from heteromia.auditing.file_check import FileCheck
from heteromia.auditing.secret_columns import Secret
from heteromia.errors import InputError
from heteromia.evaluation import secrets
from heteromia.evaluation.references import subsets
from heteromia.evaluation.sample import Sample, as_numbers
from heteromia.evaluation.secrets import SecretRow
from heteromia.evaluation.views import TrainedTarget
from heteromia.models.estimators import quietly, take
from heteromia.models.observed import References
from heteromia.names import quoted
from heteromia.runtime.limits import VALUES
from heteromia.runtime.progress import announce

_MOST_REFERENCES, _FOLDS = 16, 5
_SURE = 12
"""Log odds beyond which a signal says no more."""


def attack_secret(
    runner: AttackRunner, secret: Secret, sample: Sample, file: FileCheck | None
) -> tuple[list[SecretRow], bool]:
    """A row for each value and observer; and whether all the file's totals were used."""
    announce(stage := f"Guessing {quoted(secret.name)}")
    shape = len(sample.records), len(secret.examples)
    if np.prod(shape) * sample.features.shape[1] > VALUES:
        raise InputError(f"{quoted(secret.name)} has too many values to try for so many rows.")
    candidates = secret.candidates(sample)
    target = model_answers.target_of(runner.model, runner.outputs, candidates, has_train=True)
    is_tried = sample.is_member & (secret.levels >= 0)

    def combined(first: Floats, *others: Floats) -> Floats:
        # In units of their spread within a record, or a small one's weight would be held back.
        signals = [first, *(each / (each.std(axis=1).mean() or 1) for each in others)]
        weights = withheld.weights_for([s[is_tried] for s in signals], secret.levels[is_tried])
        return np.asarray(log_softmax(np.stack(signals, axis=-1) @ weights, axis=1))

    of_model, of_references = (
        [each[shape[0] :].reshape(shape) for each in signals]
        for signals in _by_answers(runner, sample, candidates, target, stage)
    )
    # What any model of the recipe learns about everyone is known without this one.
    without = [_guess(runner, secret, sample, target), *of_references]
    guess = combined(*without)
    told, is_whole = {"answers": combined(*without, *of_model)}, True
    if file and file.inspector.totals.trees:
        odds, is_whole = _by_file(file, sample, candidates, np.exp(guess))
        told["file"] = combined(*without, *of_model, odds.clip(-_SURE, _SURE), np.arcsinh(odds))
    return [*_rows(secret, sample, guess, told)], is_whole


def _guess(runner: AttackRunner, secret: Secret, sample: Sample, target: TrainedTarget) -> Floats:
    known = np.delete(as_numbers(sample.features), secret.places, axis=1)
    labels = np.zeros(len(known)) if secret.is_label else target.labels[: len(known)]
    whose, values = sample.whose, len(secret.examples)
    folds = generator(runner.settings.seed, "guess").permutation(whose.max() + 1)[whose] % _FOLDS
    levels = np.where(secret.levels < 0, values, secret.levels)  # the untried ones, together
    found = withheld.best_guess(np.column_stack([known, labels]), levels, values + 1, folds)
    return np.asarray(log_softmax(found[:, :values], axis=1))


def _by_answers(
    runner: AttackRunner, sample: Sample, candidates: Sample, target: TrainedTarget, stage: str
) -> tuple[list[Floats], list[Floats]]:
    """The signals that need the model, and those that need only references.

    Only references that left a record out judge it. The others have seen its secret.
    """

    def scores(name: str, outputs: Floats, references: References | None = None) -> Floats:
        asked = replace(target, outputs=outputs)
        return runner.scores(built_in()[name], asked, references, candidates).clip(-_SURE, _SURE)

    losses = scores("loss", target.outputs)
    if not (count := min(_MOST_REFERENCES, runner.reference_count)):
        return [losses], []
    whose, rng = sample.whose, generator(runner.settings.seed, "secret")
    chosen = subsets(np.unique(whose), count, sample.member_share, rng)
    training = [rows_of_persons(each, whose) for each in chosen]
    had = np.array([np.isin(np.arange(len(whose)), rows) for rows in training])
    had = np.hstack([had, had.repeat(len(losses) // len(whose) - 1, axis=1)])
    references = References(runner.refits(candidates, training, "secret", stage), had)
    usual = np.mean([scores("loss", each) for each in references.log_probabilities], 0, where=~had)
    return [losses, scores("lira-offline", target.outputs, references)], [usual]


def _by_file(
    file: FileCheck, sample: Sample, candidates: Sample, chances: Floats
) -> tuple[Floats, bool]:
    """The non-members go through the same steps, as if they were the members."""
    found, (rows, values), is_whole = np.zeros_like(chances), chances.shape, True
    for is_member in np.unique(sample.is_member):
        is_in = sample.is_member == is_member
        asked = rows + np.flatnonzero(is_in.repeat(values))
        with quietly():
            totals, has_all = file.trees_totals_for(
                take(candidates.features, asked), take(candidates.labels, asked)
            )
        found[is_in] = sum(withheld.from_totals(each, chances[is_in]) for each in totals.systems)
        is_whole &= has_all or not is_member
    # Trees that were not attacked whole for membership either are counted.
    return found, is_whole or not all(checked.holds for checked in file.inspector.totals.trees)


def _rows(
    secret: Secret, sample: Sample, guess: Floats, told: dict[str, Floats]
) -> Iterator[SecretRow]:
    """Each value against the rest. A person has a value if any of their rows has."""
    is_member = person_means(1.0 * sample.is_member, sample.persons) > 0
    for value in sorted(pd.unique(secret.values[sample.is_member]), key=str):
        has_it: Mask = (secret.values == value).to_numpy()
        levels = has_it[secret.examples]
        who = person_means(1.0 * has_it, sample.persons) > 0
        without = _log_odds(guess, levels, sample)
        for observer, logs in told.items():
            row = secrets.measured(_log_odds(logs, levels, sample), without, who, is_member)
            yield replace(row, column=secret.name, value=value, observer=observer)


def _log_odds(logs: Floats, levels: Mask, sample: Sample) -> Floats:
    own, rest = (
        np.logaddexp.reduce(logs[:, side], axis=1, initial=-1e9) for side in (levels, ~levels)
    )
    return person_means(own - rest, sample.persons)
