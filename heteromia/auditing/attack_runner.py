"""Where an audit refits the user's recipe, and runs attacks on the models that come of it."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pickle import PickleError
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from heteromia.adapters.protocol import Adapter
from heteromia.arrays import Floats, Ints, Mask, generator
from heteromia.attacks.protocol import Attack, View
from heteromia.attacks.registry import built_in
from heteromia.auditing.checkpoints import Checkpoints, ResumingPool
from heteromia.auditing.options import USUAL_REFERENCES
from heteromia.auditing.settings import AuditSettings
from heteromia.errors import InputError, RunFailed
from heteromia.evaluation.concerns import RefitFault
from heteromia.evaluation.decision import LOOKS
from heteromia.evaluation.evidence import Holdings
from heteromia.evaluation.references import train_on, train_references
from heteromia.evaluation.sample import Sample
from heteromia.evaluation.views import AttackFailed, Knowledge, TrainedTarget, run_attack, view_for
from heteromia.inspection.totals.reading import fit_and_read
from heteromia.models.estimators import Refits
from heteromia.models.learner import Learner, learner_like
from heteromia.models.observed import References
from heteromia.models.outputs import Classes, Outputs
from heteromia.models.totals import Totals
from heteromia.names import counted, quoted
from heteromia.report.audits.audit_notes import all_attacks_failed
from heteromia.report.wording.concerns import cannot_refit
from heteromia.runtime.pool import Pool, ThreadPool
from heteromia.runtime.progress import announce
from heteromia.voice import readers_voice

_SMALL_CLASS = 30
_FOLDS = 4


class CannotRefit(InputError):
    def __init__(self, problem: str, fault: RefitFault) -> None:
        super().__init__(cannot_refit(problem, fault, readers_voice()))
        self.problem, self.fault = problem, fault

    def __reduce__(self) -> tuple[Any, ...]:
        return CannotRefit, (self.problem, self.fault)


class AttackRunner:
    def __init__(
        self,
        model: Adapter,
        outputs: Outputs,
        settings: AuditSettings,
        pool: Pool,
        has_totals: bool = False,
        checkpoints: Checkpoints | None = None,
    ) -> None:
        self.model, self.outputs, self.settings, self.pool = model, outputs, settings, pool
        self.attacks = settings.chosen_attacks(not isinstance(outputs, Classes), has_totals)
        """Those that have not failed."""
        self.failures: dict[str, AttackFailed] = {}
        self.reference_count = settings.reference_models
        """Fewer than the settings say while an audit looks whether it can stop, and if it does."""
        self._checkpoints = checkpoints

    @property
    def needs_references(self) -> bool:
        return any(attack.reference_style for attack in self.attacks)

    def references(self, sample: Sample, share: float) -> References | None:
        if not self.needs_references:
            return None
        return self.trained(sample, share, self.settings.reference_models, self.reference_count)

    def trained(
        self, sample: Sample, share: float, count: int, first: int | None = None
    ) -> References:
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
                # Also where it cannot stop, so that giving a limit changes no figure of a pass.
                blocks=LOOKS if count == USUAL_REFERENCES else (),
                first=first,
            )

    def refits(self, sample: Sample, training: Sequence[Ints], purpose: str, stage: str) -> Floats:
        """(models, rows, classes) outputs of the recipe, fitted on each of these sets of rows."""
        rngs = [generator(self.settings.seed, purpose, "model", n) for n in range(len(training))]
        scored = np.arange(len(sample.records))
        announce(stage)
        with self._refitting(sample) as (learner, pool):
            clients = [[rows] for rows in training]
            return train_on(learner, clients, scored, rngs, pool, stage).log_probabilities

    @property
    def on_file(self) -> list[str]:
        """The names of the attacks that need a model's totals."""
        return [attack.name for attack in self.attacks if "file" in attack.needs]

    @property
    def holdings(self) -> Holdings:
        on_file = (attack for attack in self.attacks if attack.observer == "file")
        return {a.name: "file-alone" if "known" in a.needs else "file" for a in on_file}

    def refit_totals(self, sample: Sample, rows: Ints, purpose: str, number: int) -> Totals | None:
        """Of one of the models of `refits`. They are too large to keep for all at once."""
        learner = Refits(
            self.model, sample.features, sample.labels, self.outputs, self.settings.train
        )
        rng = generator(self.settings.seed, purpose, "model", number)
        return fit_and_read(learner, rows, np.arange(len(sample.records)), rng)

    def attack(
        self,
        target: TrainedTarget,
        references: References | None,
        sample: Sample,
        progress: tuple[str, int, int] = ("Attacking", 0, 1),
        without: Collection[str] = (),
        is_out: Mask | None = None,
    ) -> dict[str, Floats]:
        """An attack that fails is noted, and not run again.

        `progress` is the stage's name, and how many of its targets are done, out of how many.
        `is_out` are the rows that it did not train on, if those are not the non-members.
        """
        stage, targets_done, targets = progress
        scores = {}
        attacks = [attack for attack in self.attacks if attack.name not in without]
        for done, attack in enumerate(attacks):
            announce(stage, targets_done + done / len(attacks), targets)
            try:
                if "known" in attack.needs:
                    others = ~sample.is_member if is_out is None else is_out
                    scores[attack.name] = self._cross_fitted(
                        attack, target, references, sample, others
                    )
                else:
                    scores[attack.name] = self.scores(attack, target, references, sample)
            except AttackFailed as failure:
                self.failures[attack.name] = failure
        self.attacks = [attack for attack in self.attacks if attack.name not in self.failures]
        if not self.attacks:
            raise AttackFailed(all_attacks_failed(self.failures))
        return scores

    def scores(
        self, attack: Attack, target: TrainedTarget, references: References | None, sample: Sample
    ) -> Floats:
        knowledge = Knowledge.none(len(sample.records), sample.persons)
        return self._run(attack, view_for(attack, target, knowledge, references))

    def _run(self, attack: Attack, view: View) -> Floats:
        """A user's own attack runs apart, where it can harm nothing else."""
        if attack.name not in built_in():
            return run_attack(attack, view, self.settings.seed, self.pool)
        try:
            return run_attack(attack, view, self.settings.seed)
        except Exception as error:
            raise AttackFailed.of(error) from error

    def _cross_fitted(
        self,
        attack: Attack,
        target: TrainedTarget,
        references: References | None,
        sample: Sample,
        is_out: Mask,
    ) -> Floats:
        """Each fold, of members and non-members alike, is scored with the others' non-members."""
        assert target.totals
        whose = sample.whose
        order = generator(self.settings.seed, "folds").permutation(whose.max() + 1)
        folds, scores = order[whose] % _FOLDS, np.zeros(len(is_out))
        for fold in np.unique(folds):
            own, known = np.flatnonzero(folds == fold), np.flatnonzero(is_out & (folds != fold))
            rows = np.append(own, known)
            part = TrainedTarget(
                target.features[rows],
                target.labels[rows],
                target.outputs[rows],
                totals=target.totals.take(rows),
            )
            is_known = np.arange(len(rows)) >= len(own)
            knowledge = Knowledge(is_known, np.flatnonzero(is_known), np.zeros(len(known), bool))
            theirs = references.take(rows) if references and attack.reference_style else None
            scores[own] = self._run(attack, view_for(attack, part, knowledge, theirs))[: len(own)]
        return scores

    @contextmanager
    def _refitting(self, sample: Sample) -> Iterator[tuple[Learner, Pool | None]]:
        train, rows = self.settings.train, (sample.features, sample.labels)
        try:
            with threadpool_limits(1):
                learner = learner_like(self.model, *rows, self.outputs, train)
                yield learner, self._pool_for(learner, sample)
        except (RunFailed, MemoryError):
            raise
        except Exception as error:
            problem = f"{type(error).__name__}: {' '.join(str(error).split())[:500]}".rstrip(".")
            if isinstance(error, PickleError):
                raise CannotRefit(problem, "workers") from error
            raise self._why_not_refitted(sample, problem) from error

    def _pool_for(self, learner: Learner, sample: Sample) -> Pool | None:
        pool: Pool | None = self.pool
        if self.settings.is_in_one_process:
            pool = None
        elif not (isinstance(learner, Refits) or self.settings.dask):
            pool = ThreadPool(self.pool.workers)
        return ResumingPool(pool, self._checkpoints, sample) if self._checkpoints else pool

    def _why_not_refitted(self, sample: Sample, problem: str) -> CannotRefit:
        """If all the members can be fitted, the recipe is known, and the fault is in the part."""
        train, members = self.settings.train, np.flatnonzero(sample.is_member)
        whole = Refits(self.model, sample.features, sample.labels, self.outputs, train)
        try:
            whole.fit_and_predict(
                [[members]], np.arange(len(sample.records)), [generator(0, "try")]
            )
        except Exception:
            return CannotRefit(problem, "train" if train else "clone")
        sizes = sample.records["label"].iloc[members].value_counts()
        if isinstance(self.outputs, Classes) and sizes.iloc[-1] < _SMALL_CLASS:
            few = f"class {quoted(str(sizes.index[-1]))} has {counted(sizes.iloc[-1], 'member')}"
            return CannotRefit(f"{few}; {problem}", "small-class")
        return CannotRefit(problem, "part")
