"""A study expanded into the work it asks for. Pure: the same study and data give the same plan."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from heteromia import limits
from heteromia.attacks.registry import all_attacks
from heteromia.datasets.card import Roles
from heteromia.datasets.encoding import Dataset
from heteromia.errors import InputError, match_name
from heteromia.models.recipe import Model
from heteromia.names import quoted
from heteromia.splits.kinds import hidden_column, kind_of
from heteromia.splits.roles import MADE, Assignment, assign, every_assignment
from heteromia.study import Study, Variation
from heteromia.trial import Deal, reference_style, why_impossible

SETTING = ["dataset", "split", "target", "attacker", "third_party", "other_clients", "model"]
"""The result columns that tell one setting from another."""


@dataclass(frozen=True)
class Setting:
    """One way of training and attacking a model. It is repeated for each seed."""

    dataset: str
    split: str
    roles: Assignment
    model: Model

    def deal(self, seed: int) -> Deal:
        return Deal(self.dataset, self.split, self.roles, seed)


@dataclass(frozen=True)
class Omission:
    where: str
    what: str
    reason: str


@dataclass
class Plan:
    seeds: range
    attacks: dict[Setting, dict[float, list[str]]] = field(default_factory=dict)
    """For each setting and ratio, the attacks to run."""
    main_roles: dict[str, Assignment] = field(default_factory=dict)
    main_model: Model = field(default_factory=Model)
    with_fdi: list[Setting] = field(default_factory=list)
    skipped: list[Omission] = field(default_factory=list)

    @property
    def cells(self) -> int:
        return len(self.seeds) * sum(map(len, self.attacks.values()))

    def attacks_of(self, setting: Setting) -> list[str]:
        return list(
            dict.fromkeys(name for names in self.attacks[setting].values() for name in names)
        )

    def has_main_roles(self, setting: Setting) -> bool:
        return setting.roles in (self.main_roles[setting.dataset], MADE)

    def columns(self, setting: Setting) -> dict[str, Any]:
        """The columns that name a setting in every stored table."""
        return {
            "dataset": setting.dataset,
            "split": setting.split,
            **setting.roles.columns(),
            "model": setting.model.label,
            "main_roles": self.has_main_roles(setting),
            "main_model": setting.model == self.main_model,
        }

    def name(self, setting: Setting) -> str:
        parts = [setting.dataset, setting.split]
        if not self.has_main_roles(setting):
            parts.append(
                "/".join(
                    sites for sites in setting.roles.columns().values() if isinstance(sites, str)
                )
            )
        if setting.model != self.main_model:
            parts.append(setting.model.label)
        return " ".join(parts)


def make_plan(
    study: Study, datasets: Mapping[str, Dataset], card_roles: Mapping[str, Roles]
) -> Plan:
    plan = Plan(range(study.seeds), main_model=study.models[0])
    for name, dataset in datasets.items():
        plan.main_roles[name] = assign(dataset, [*study.roles, Roles()][0].over(card_roles[name]))
    for position, variation in enumerate([Variation(), *study.variations]):
        for setting in _settings(study, variation, datasets, card_roles):
            _add(
                plan, setting, variation.ratios or study.ratios, variation.attacks or study.attacks
            )
            if plan.cells > limits.CELLS:
                raise InputError(
                    f"The study has more than the limit of {limits.CELLS:,} cells (settings × "
                    "ratios × seeds). Use fewer seeds, roles or ratios."
                )
        if position == 0 and study.fdi.enabled:
            plan.with_fdi = [
                s for s in plan.attacks if plan.has_main_roles(s) and s.model == plan.main_model
            ]
    plan.skipped = list(dict.fromkeys(plan.skipped))
    if not plan.attacks:
        raise nothing_to_run(plan.skipped)
    return plan


def nothing_to_run(skipped: list[Omission]) -> InputError:
    reasons = dict.fromkeys(omission.reason for omission in skipped)
    return InputError(f"No cell of this study can run: {'; '.join(reasons)}.")


def _settings(
    study: Study,
    variation: Variation,
    datasets: Mapping[str, Dataset],
    card_roles: Mapping[str, Roles],
) -> Iterator[Setting]:
    for name in [match_name("dataset", n, datasets) for n in variation.datasets] or list(datasets):
        dataset = datasets[name]
        wanted = variation.roles or study.roles or [Roles()]
        assignments = [assign(dataset, roles.over(card_roles[name])) for roles in wanted]
        if variation.all_roles or (study.all_roles and not variation.roles):
            assignments += every_assignment(dataset)
        for split, model in product(
            variation.splits or study.splits, variation.models or study.models
        ):
            hidden_column(dataset, split)  # a misspelt column fails here, before any training
            _check_fits(model, dataset, variation.attacks or study.attacks, study.reference_models)
            for roles in [MADE] if kind_of(split).makes_sites else assignments:
                yield Setting(name, split, roles, model)


def _check_fits(model: Model, dataset: Dataset, attacks: list[str], references: int) -> None:
    references *= any(reference_style(all_attacks()[name]) for name in attacks)
    sizes = len(dataset.labels), len(dataset.sources(model.features)), len(dataset.classes)
    if (needed := model.training_bytes(*sizes, references)) > limits.TRAINING_BYTES:
        raise InputError(
            f"Training the network {quoted(model.label)} would take about {needed / 1024**3:,.0f} "
            f"GB; the limit is {limits.TRAINING_BYTES // 1024**3} GB. Lower `hidden`, "
            "`observed_rounds` or `reference_models`."
        )


def _add(plan: Plan, setting: Setting, ratios: list[float], attacks: list[str]) -> None:
    def skip(what: str, reason: str) -> None:
        plan.skipped.append(Omission(plan.name(setting), what, reason))

    if setting.roles.is_made and setting.roles != MADE and setting.split != "uniform":
        skip(
            "every cell",
            f"the table does not have two sites of {limits.SMALLEST_SITE} rows or more",
        )
        return
    possible = []
    for name in attacks:
        if reason := why_impossible(all_attacks()[name], setting.model):
            skip(f"attack {name}", reason)
        else:
            possible.append(name)
    if not setting.roles.third_party and any(ratios):
        skip("third-party shares above 0", "there is no third site to draw non-members from")
        ratios = [ratio for ratio in ratios if ratio == 0]
    for ratio in ratios if possible else []:
        planned = plan.attacks.setdefault(setting, {}).setdefault(ratio, [])
        planned += [name for name in possible if name not in planned]
