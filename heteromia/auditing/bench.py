"""Where an audit refits the user's recipe, and runs attacks on the models that come of it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from heteromia.arrays import Floats, Ints, generator
from heteromia.attacks.protocol import Attack
from heteromia.attacks.registry import built_in
from heteromia.auditing import sentences
from heteromia.auditing.inputs import Sample
from heteromia.auditing.settings import AuditSettings
from heteromia.errors import InputError, RunCancelled
from heteromia.evaluation.references import train_on, train_references
from heteromia.evaluation.views import AttackFailed, Knowledge, TrainedTarget, run_attack, view_for
from heteromia.models.estimators import Outcome, Outputs, Refits
from heteromia.models.learner import Learner, learner_like
from heteromia.models.observed import References
from heteromia.runtime.pool import Pool, ThreadPool
from heteromia.runtime.progress import announce


class CannotRefit(InputError):
    pass


class Bench:
    def __init__(
        self, estimator: Any, outputs: Outputs, settings: AuditSettings, pool: Pool
    ) -> None:
        self.estimator, self.outputs, self.settings, self.pool = estimator, outputs, settings, pool
        self.attacks = settings.chosen_attacks(isinstance(outputs, Outcome))
        """Those that have not failed."""
        self.failures: dict[str, AttackFailed] = {}

    def references(self, sample: Sample, share: float) -> References | None:
        is_needed = any(attack.reference_style for attack in self.attacks)
        return self.trained(sample, share, self.settings.reference_models) if is_needed else None

    def trained(self, sample: Sample, share: float, count: int) -> References:
        rows, persons = np.arange(len(sample.records)), sample.persons
        announce("Training reference models")
        with self._refitting(sample) as (learner, pool):
            return train_references(
                learner,
                [rows if persons is None else np.unique(persons)],
                rows,
                count=count,
                seed=self.settings.seed,
                share=share,
                persons=persons,
                pool=pool,
            )

    def refits(self, sample: Sample, training: Sequence[Ints], purpose: str) -> Floats:
        """(models, rows, classes) outputs of the recipe, fitted on each of these sets of rows."""
        rngs = [generator(self.settings.seed, purpose, "model", n) for n in range(len(training))]
        scored, stage = np.arange(len(sample.records)), f"Training for the {purpose}"
        announce(stage)
        with self._refitting(sample) as (learner, pool):
            clients = [[rows] for rows in training]
            return train_on(learner, clients, scored, rngs, pool, stage).log_probabilities

    def attack(
        self, target: TrainedTarget, references: References | None, sample: Sample
    ) -> dict[str, Floats]:
        """An attack that fails is noted, and not run again."""
        scores = {}
        for done, attack in enumerate(attacks := self.attacks):
            announce("Attacking", done, len(attacks))
            try:
                scores[attack.name] = self.scores(attack, target, references, sample)
            except AttackFailed as failure:
                self.failures[attack.name] = failure
        self.attacks = [attack for attack in attacks if attack.name in scores]
        if not scores:
            raise AttackFailed("\n".join([*self.failure_warnings, *self.tracebacks]))
        return scores

    def scores(
        self, attack: Attack, target: TrainedTarget, references: References | None, sample: Sample
    ) -> Floats:
        knowledge = Knowledge.none(len(sample.records), sample.persons)
        view, apart = view_for(attack, target, knowledge, references), attack.name not in built_in()
        return run_attack(attack, view, self.settings.seed, self.pool if apart else None)

    @property
    def failure_warnings(self) -> list[str]:
        return [f"The attack {n} failed, and is left out ({e})." for n, e in self.failures.items()]

    @property
    def tracebacks(self) -> list[str]:
        failures = self.failures.items()
        return [f"The attack {n} failed:\n{e.traceback}" for n, e in failures if e.traceback]

    @contextmanager
    def _refitting(self, sample: Sample) -> Iterator[tuple[Learner, Pool | None]]:
        train, rows = self.settings.train, (sample.features, sample.labels)
        try:
            with threadpool_limits(1):
                learner = learner_like(self.estimator, *rows, self.outputs, train)
                pool = self.pool if isinstance(learner, Refits) else ThreadPool(self.pool.workers)
                yield learner, None if self.settings.workers == 1 else pool
        except (RunCancelled, MemoryError):
            raise
        except Exception as error:
            raise CannotRefit(sentences.cannot_refit(error, bool(train))) from error
