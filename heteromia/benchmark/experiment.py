"""A study on its tables. Each piece of its work is found in the cache, or computed and kept."""

import hashlib
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import nan
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import pandas as pd

from heteromia.arrays import Floats
from heteromia.attacks.protocol import ReferenceStyle
from heteromia.attacks.registry import built_in
from heteromia.benchmark import trial as work
from heteromia.benchmark.files import account_for_file
from heteromia.datasets.encoding import Dataset, to_dataset
from heteromia.datasets.persons import rarest_classes
from heteromia.distance.measure import Measurement
from heteromia.distance.names import Distance
from heteromia.errors import InputError, Skip
from heteromia.evaluation.correction import Correction
from heteromia.evaluation.groups import LABEL, SITE, with_named
from heteromia.evaluation.scores import Samples
from heteromia.evaluation.verdict import Verdict, judge
from heteromia.evaluation.views import AttackFailed, run_attack, view_for
from heteromia.models.classifiers import classifier_of
from heteromia.models.observed import FirstRounds, References
from heteromia.models.recipe import Model
from heteromia.models.totals import Totals
from heteromia.names import fold, quoted
from heteromia.runtime.cache import Cache
from heteromia.runtime.fingerprints import Fingerprint, fingerprint
from heteromia.runtime.pool import Pool
from heteromia.store.ingest import Ingested
from heteromia.store.tables import FileAccount
from heteromia.study.definition import Study
from heteromia.study.plan import Plan, Trial, make_plan

if TYPE_CHECKING:
    from heteromia.benchmark.inferability import TrialFdi

Value = TypeVar("Value")


def prepare(study: Study, tables: list[Ingested]) -> tuple[dict[str, Dataset], Plan]:
    known = {fold(name) for each in tables for name in each.groupings}
    if unknown := [name for name in study.by if fold(name) not in known]:
        raise InputError(
            f"No dataset has a column {quoted(unknown[0])} to group by. `heteromia inspect FILE` "
            "lists them."
        )
    datasets = {each.card.name: to_dataset(each.table) for each in tables}
    return datasets, make_plan(study, datasets, {each.card.name: each.card for each in tables})


def _groupings(dataset: Dataset, ingested: Ingested) -> pd.DataFrame:
    labels, persons = dataset.labels, dataset.persons
    labels = labels if persons is None else rarest_classes(labels, persons)
    own = {LABEL: pd.Categorical.from_codes(labels, dataset.classes)}
    if dataset.site_names:
        own[SITE] = pd.Categorical.from_codes(dataset.sites, dataset.site_names)
    return with_named(pd.DataFrame(own), ingested.groupings)


class Experiment:
    def __init__(self, study: Study, tables: list[Ingested], cache: Path, pool: Pool) -> None:
        self.study, self.tables, self.cache, self.pool = study, tables, Cache(cache), pool
        self.datasets, self.plan = prepare(study, tables)
        self.origins = {each.card.name: each.table.frame.index for each in tables}
        """The (file, row) of each record."""
        self.groupings = {e.card.name: _groupings(self.datasets[e.card.name], e) for e in tables}
        """Each record's class, site and groups."""
        self.turns = threading.Semaphore(2 * pool.workers + 1)
        """More tasks than keep the pool busy would only hold their data in memory."""
        self._failures: dict[object, list[tuple[str, str]]] = {}
        self.users_code: dict[Model | str, Fingerprint] = {}
        """Of the models and attacks whose code is not ours."""
        for model in (model for model in study.every_model if model.estimator):
            module = str(model.estimator).partition(":")[0]
            self.users_code[model] = fingerprint(classifier_of(model), [module])
        for name in sorted(self.plan.named.keys() - built_in()):
            self.users_code[name] = fingerprint(self.plan.named[name])

    def _recipe(self, model: Model) -> object:
        return model.model_dump_json(exclude={"name"}), self.users_code.get(model)

    def _call(self, model: Model, function: Callable[..., Value], *arguments: object) -> Value:
        if expected := self.users_code.get(model):
            function = partial(expected.call, function)
        return self.pool.call(function, *arguments)

    def model_warnings(self) -> list[str]:
        """From trying each of the user's estimators on each of its tables."""
        found = []
        for name, model in dict.fromkeys((s.dataset, s.model) for s in self.plan.attacks):
            if model.estimator:
                dataset = self.datasets[name]
                trying = partial(self._call, model, work.try_model, dataset, model)
                key = dataset.digest, model.label, self._recipe(model)
                found += self.cache.get("model", key, trying)
        return list(dict.fromkeys(found))

    def _key(self, trial: Trial, *more: object) -> tuple[object, ...]:
        own = trial.scenario
        return self.datasets[own.dataset].digest, own.split, own.roles, trial.seed, *more

    def _computed(
        self, kind: str, key: object, function: Callable[..., Value], trial: Trial, *more: object
    ) -> Value:
        dataset, model = self.datasets[trial.scenario.dataset], trial.scenario.model
        return self.cache.get(
            kind, key, partial(self._call, model, function, dataset, trial, *more)
        )

    def trained(self, trial: Trial) -> work.TrainedTrial:
        roles, shared = trial.scenario.roles, trial.shared
        key = self._key(shared, self._recipe(trial.scenario.model))
        found = self._computed("target", key, work.train, shared)
        return found.attacking(roles.place) if roles.consortium else found

    def _first_rounds(self, trial: Trial) -> FirstRounds:
        own = trial.scenario
        if not own.roles.consortium:
            return self._call(own.model, work.first_rounds, self.datasets[own.dataset], trial)
        key = self._key(trial.shared, self._recipe(own.model))
        return self._computed("first_rounds", key, work.first_rounds, trial.shared)

    def totals(self, trial: Trial) -> Totals | None:
        key = self._key(trial.shared, self._recipe(trial.scenario.model))
        return self._computed("totals", key, work.totals, trial.shared)

    def file_account(self, trial: Trial, was_attacked: bool) -> FileAccount:
        key = self._key(trial.shared, self._recipe(trial.scenario.model), was_attacked)
        return self._computed("file", key, account_for_file, trial.shared, was_attacked)

    def references(self, trial: Trial, style: ReferenceStyle) -> References:
        trial, count = trial.shared if style == "online" else trial, self.study.reference_models
        key = self._key(trial, self._recipe(trial.scenario.model), style, count)
        return self._computed("references", key, work.references, trial, style, count)

    def fdi(self, trial: Trial) -> "TrialFdi":
        from heteromia.benchmark.inferability import analyse  # which loads Numba

        key = self._key(trial, self.study.fdi)
        return self._computed("fdi", key, analyse, trial, self.study.fdi)

    def heterogeneity(self, trial: Trial, metric: Distance) -> Measurement:
        own, asked = trial.scenario, (metric, self.study.permutations)
        key = self._key(trial, *asked)
        if own.split == "natural":  # the two sides are the same for every seed and third party
            key = (key[0], sorted([(own.roles.target,), own.roles.attacker]), *asked)
        found = self._computed("heterogeneity", key, work.heterogeneity, trial, *asked)
        if isinstance(found, str):
            raise Skip(found)
        return found

    def third_party_distance(self, trial: Trial) -> float:
        """From the target, where both are the table's own sites."""
        own = trial.scenario
        if own.split != "natural" or not own.roles.third_party:
            return nan
        key = (
            self.datasets[own.dataset].digest,
            sorted([(own.roles.target,), own.roles.third_party]),
        )
        found = self._computed("distance", key, work.heterogeneity, trial, "wasserstein", 1, True)
        return nan if isinstance(found, str) else found.distance

    def correction(self, trial: Trial, ratio: float) -> Correction:
        """It never sees the model, so all the models that take the same features share it."""

        def compute() -> Correction:
            trained, blind = self.trained(trial), self.scores(trial, "blind", ratio)
            records = trained.target.features, trained.target.labels, trained.rows
            return self.pool.call(work.correction, *records, blind, ratio, trial.seed)

        key = self._key(trial, trial.scenario.model.encoding, ratio)
        return self.cache.get("correction", key, compute)

    def scores(self, trial: Trial, name: str, ratio: float) -> Floats:
        """`ratio` is the third-party share among the non-members that the attack learns from."""
        attack, code = self.plan.named.get(name) or built_in()[name], self.users_code.get(name)
        style, ratio = attack.reference_style, ratio if "known" in attack.needs else 0.0
        count = style and self.study.reference_models
        # These attacks of ours score a row alike whichever site of a consortium is the target.
        is_alike = not (code or attack.needs & {"known", "offline", "updates"})
        about = trial.shared if is_alike and not trial.scenario.roles.third_party else trial
        key = self._key(about, self._recipe(trial.scenario.model), name, code, ratio, count)

        def compute() -> Floats:
            if len(failures := self._failures.get(key, [])) > 1:  # every cell would try again
                raise AttackFailed(*failures[-1])
            references = self.references(trial, style) if style else None
            first_rounds = self._first_rounds(trial) if attack.needs_opening else None
            totals = self.totals(trial) if "file" in attack.needs else None
            if "file" in attack.needs and totals is None:
                raise Skip("the model's file has no totals that can be read")
            trained = self.trained(trial)
            target = replace(trained.target, first_rounds=first_rounds, totals=totals)
            view = view_for(attack, target, trained.knowledge(ratio), references)
            try:
                return run_attack(attack, view, trial.seed, self.pool, code)
            except AttackFailed as failure:
                self._failures[key] = [*failures, (str(failure), failure.traceback)]
                raise

        return self.cache.get("scores", key, compute)

    def verdict(self, samples: Samples) -> Verdict:
        digest = hashlib.sha256()
        for part in samples.parts:
            digest.update(part.values.tobytes() + part.groups.tobytes())
        key = samples.parts[0].attacks, digest.hexdigest()
        return self.cache.get("verdict", key, lambda: self.pool.call(judge, samples))
