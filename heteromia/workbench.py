"""Every piece of a plan's work: found in the cache, or computed on the pool and kept there."""

import json
from dataclasses import asdict
from typing import Any

from heteromia import trial
from heteromia.attacks.registry import all_attacks, scores_on, source_digest
from heteromia.datasets.encoding import Dataset, to_dataset
from heteromia.distance.measure import measure
from heteromia.distance.names import Distance
from heteromia.errors import AttackFailed, Skip
from heteromia.plan import Plan, Setting, make_plan
from heteromia.pool import Pool
from heteromia.store.cache import Cache
from heteromia.store.ingest import Ingested
from heteromia.study import Study
from heteromia.trial import Arrays, Deal, Style


def prepare(study: Study, ingested: list[Ingested]) -> tuple[dict[str, Dataset], Plan]:
    datasets = {each.card.name: to_dataset(each.table) for each in ingested}
    return datasets, make_plan(
        study, datasets, {each.card.name: each.card.roles for each in ingested}
    )


class Workbench:
    def __init__(self, study: Study, ingested: list[Ingested], cache: Cache, pool: Pool) -> None:
        self.study, self.cache, self.pool = study, cache, pool
        self.datasets, self.plan = prepare(study, ingested)
        self.origins = {each.card.name: each.table.frame.index for each in ingested}
        """The (file, row) of each record."""
        self._failures: dict[object, str] = {}

    def _key(self, setting: Setting, seed: int, *more: object) -> tuple[object, ...]:
        return self.datasets[setting.dataset].digest, setting.split, setting.roles, seed, *more

    def _computed(
        self, kind: str, function: Any, setting: Setting, seed: int, *more: object
    ) -> Arrays:
        dataset, deal = self.datasets[setting.dataset], setting.deal(seed)
        key = self._key(setting, seed, *more)
        return self.cache.get(kind, key, lambda: self.pool.call(function, dataset, deal, *more))

    def target(self, setting: Setting, seed: int) -> Arrays:
        return self._computed("target", trial.train, setting, seed, setting.model)

    def references(self, setting: Setting, seed: int, style: Style) -> Arrays:
        count = self.study.reference_models
        return self._computed(
            "references", trial.train_references, setting, seed, setting.model, style, count
        )

    def fdi(self, setting: Setting, seed: int) -> Arrays:
        from heteromia.fdi.benchmark import analyse

        return self._computed("fdi", analyse, setting, seed, self.study.fdi)

    def scores(
        self, setting: Setting, seed: int, trained: Arrays, name: str, known_ratio: float
    ) -> Any:
        attack = all_attacks()[name]
        style = trial.reference_style(attack)
        if "known" not in attack.needs:
            known_ratio = 0.0  # the scores are the same for every ratio; only the threshold moves

        def compute() -> Arrays:
            references = self.references(setting, seed, style) if style else None
            view = trial.view_for(attack, trained, references, setting.model, known_ratio)
            if key not in self._failures:
                try:
                    return {"scores": scores_on(self.pool, name, view, seed)}
                except AttackFailed as failure:
                    self._failures[key] = failure.reason
            raise AttackFailed(name, self._failures[key])

        count = style and self.study.reference_models
        key = self._key(setting, seed, setting.model, name, source_digest(name), known_ratio, count)
        return self.cache.get("scores", key, compute)["scores"]

    def heterogeneity(self, setting: Setting, seed: int, metric: Distance) -> dict[str, Any]:
        dataset, permutations = self.datasets[setting.dataset], self.study.permutations
        deal = setting.deal(seed)
        key = self._key(setting, seed, metric, permutations)
        if setting.split == "natural":  # the two sides are the same for every seed and third party
            sides = sorted([(setting.roles.target,), setting.roles.attacker])
            key = (dataset.digest, sides, metric, permutations)
        found = self.cache.get(
            "heterogeneity",
            key,
            lambda: self.pool.call(_measure, dataset, deal, metric, permutations),
        )
        measurement: dict[str, Any] = json.loads(str(found["json"]))
        if "skip" in measurement:
            raise Skip(measurement["skip"])
        return measurement


def _measure(dataset: Dataset, deal: Deal, metric: Distance, permutations: int) -> Arrays:
    dataset, parties = deal.apply(dataset)
    try:
        found = asdict(
            measure(
                dataset, parties.target, parties.attacker, metric=metric, permutations=permutations
            )
        )
    except Skip as reason:
        found = {"skip": str(reason)}
    return {"json": json.dumps(found)}
