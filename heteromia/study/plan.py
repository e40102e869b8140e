"""A study expanded into the work it asks for. Pure: the same study and data give the same plan."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product

from heteromia.attacks.protocol import FILE_ATTACKS, Attack
from heteromia.attacks.registry import attack_for, by_name
from heteromia.datasets.card import Card
from heteromia.datasets.encoding import Dataset
from heteromia.distance.names import Distance
from heteromia.errors import InputError, match_name
from heteromia.models.classifiers import classifier_of
from heteromia.models.recipe import Model
from heteromia.names import listed, quoted
from heteromia.runtime import limits
from heteromia.splits.kinds import hidden_column, kind_of
from heteromia.splits.roles import MADE, Assignment, every_assignment
from heteromia.study import site_roles
from heteromia.study.definition import Study, Variation

THIRD_PARTY_SHARES = "third-party shares above 0"
"""What a gap says was skipped, where there is no third party."""
_NO_FDI = (
    "it is about features that someone could know of a person, and an encoder's numbers are none. "
    "The other columns alone would understate it"
)


@dataclass(frozen=True)
class Scenario:
    """One way of dealing a table's rows and training a model on them."""

    dataset: str
    split: str
    roles: Assignment
    model: Model
    has_main_roles: bool = True
    has_main_model: bool = True

    @property
    def name(self) -> str:
        sites = "/".join(part for part in self.roles.columns().values() if isinstance(part, str))
        sites = f"target {self.roles.target}" if self.roles.consortium else sites
        parts = [self.dataset, self.split]
        if not self.has_main_roles:
            parts.append(sites)
        if not self.has_main_model:
            parts.append(self.model.label)
        return " ".join(parts)


@dataclass(frozen=True)
class Trial:
    """A scenario under one seed: one trained target."""

    scenario: Scenario
    seed: int

    @property
    def name(self) -> str:
        return f"{self.scenario.name} seed {self.seed}"

    @property
    def shared(self) -> "Trial":
        """The trial whose model this one attacks: in a consortium, that of its first site."""
        roles = self.scenario.roles
        if not roles.consortium:
            return self
        return Trial(replace(self.scenario, roles=roles.attacking(0)), self.seed)


@dataclass(frozen=True)
class Cell:
    """A trial's attacks at one share of third-party non-members."""

    trial: Trial
    ratio: float

    @property
    def name(self) -> str:
        return f"attack at {100 * self.ratio:g}%"


@dataclass(frozen=True)
class Gap:
    """What was skipped or failed, and why."""

    where: str
    what: str
    reason: str


@dataclass
class Plan:
    seeds: range
    metrics: list[Distance]
    named: dict[str, Attack]
    attacks: dict[Scenario, dict[float, list[str]]] = field(default_factory=dict)
    """For each scenario and ratio, the attacks to run."""
    main_roles: dict[str, Assignment] = field(default_factory=dict)
    inferred_roles: list[str] = field(default_factory=list)
    """The datasets whose roles are our inference of the paper's."""
    with_distances: dict[object, Scenario] = field(default_factory=dict)
    """Heterogeneity does not depend on the model, so the first scenario of each split has it."""
    with_fdi: list[Scenario] = field(default_factory=list)
    skipped: list[Gap] = field(default_factory=list)

    @property
    def cell_count(self) -> int:
        return len(self.seeds) * sum(map(len, self.attacks.values()))

    def trials(self) -> Iterator[Trial]:
        return (Trial(scenario, seed) for scenario in self.attacks for seed in self.seeds)

    def cells(self, trial: Trial) -> list[Cell]:
        return [Cell(trial, ratio) for ratio in self.attacks[trial.scenario]]

    def distances(self, trial: Trial) -> list[Distance]:
        """The natural split is the same for every seed, so its first trial measures for all."""
        own = trial.scenario
        is_first = self.with_distances[own.dataset, own.split, own.roles] == own
        return self.metrics if is_first and not (own.split == "natural" and trial.seed) else []

    def attacks_of(self, scenario: Scenario) -> list[str]:
        return list(dict.fromkeys(n for names in self.attacks[scenario].values() for n in names))


def make_plan(study: Study, datasets: Mapping[str, Dataset], cards: Mapping[str, Card]) -> Plan:
    named = by_name([*study.attacks, *(a for each in study.variations for a in each.attacks)])
    if study.sharing == "answers" and (on_file := [n for n in named if "file" in named[n].needs]):
        raise InputError(
            f"The attack {on_file[0]} needs the model's file, and only answers are shared."
        )
    extras = _presets_extras(study)
    named |= by_name([name for name in extras if name not in named])
    metrics: list[Distance] = list(dict.fromkeys(["wasserstein", *study.distances]))
    plan = Plan(range(study.seeds), metrics, named)
    for model in (model for model in study.every_model if model.estimator):
        classifier_of(model)  # a misspelt path fails here, before any training
    for name, dataset in datasets.items():
        plan.main_roles[name] = site_roles.assignments(
            study, study.roles[:1], dataset, cards[name]
        )[0]
        if site_roles.has_papers_roles(study, study.roles, cards[name]):
            plan.inferred_roles.append(name)
        in_play = plan.main_roles[name].consortium + plan.main_roles[name].third_party
        if study.each_target and (small := [s for s in dataset.site_names if s not in in_play]):
            reason = f"a site with under {limits.SMALLEST_SITE} rows is left out of the federation"
            plan.skipped.append(Gap(name, _sites_named(small, dataset), reason))
    for position, variation in enumerate([Variation(), *study.variations]):
        for scenario in _scenarios(plan, study, variation, datasets, cards):
            optional = [] if variation.attacks else extras
            attacks = variation.attacks or [*study.attacks, *optional]
            _add(plan, scenario, variation.ratios or study.ratios, attacks, optional)
            if plan.cell_count > limits.CELLS:
                raise InputError(
                    f"The study has more than the limit of {limits.CELLS:,} cells (settings × "
                    "ratios × seeds). Use fewer seeds, roles or ratios."
                )
        if position == 0 and study.fdi.enabled:
            plan.with_fdi = [s for s in plan.attacks if s.has_main_roles and s.has_main_model]
    for name, dataset in datasets.items():
        is_encoded = any(column.part is not None for column in dataset.columns)
        if is_encoded and any(scenario.dataset == name for scenario in plan.with_fdi):
            plan.skipped.append(Gap(name, "FDI", _NO_FDI))
            plan.with_fdi = [scenario for scenario in plan.with_fdi if scenario.dataset != name]
    plan.skipped = list(dict.fromkeys(plan.skipped))
    if not plan.attacks:
        raise nothing_to_run(plan.skipped)
    return plan


def _presets_extras(study: Study) -> list[str]:
    """The attacks that a preset runs on the models that suit them, and does not miss on others.

    A stored study spells its attacks out, so to list the preset's is to leave them to it.
    """
    is_left_to_it = {*by_name(study.attacks)} == {*Study(preset=study.preset).attacks}
    if study.preset == "paper" or not is_left_to_it:
        return []
    return ["insider", *(FILE_ATTACKS if study.sharing == "file" else ())]


def nothing_to_run(skipped: list[Gap]) -> InputError:
    reasons = dict.fromkeys(gap.reason for gap in skipped)
    return InputError(f"No cell of this study can run: {'; '.join(reasons)}.")


def _scenarios(
    plan: Plan,
    study: Study,
    variation: Variation,
    datasets: Mapping[str, Dataset],
    cards: Mapping[str, Card],
) -> Iterator[Scenario]:
    for name in [match_name("dataset", n, datasets) for n in variation.datasets] or list(datasets):
        dataset = datasets[name]
        assignments = site_roles.assignments(
            study, variation.roles or study.roles, dataset, cards[name]
        )
        splits = variation.splits or study.splits
        if study.each_target:
            reason = "with each site as the target, the parties are the table's own sites"
            plan.skipped += [Gap(name, f"split {s}", reason) for s in splits if s != "natural"]
            splits = ["natural"]
        wants_all = variation.all_roles or (study.all_roles and not variation.roles)
        if wants_all and not study.each_target:
            assignments += every_assignment(dataset)
        for split, model in product(splits, variation.models or study.models):
            hidden_column(dataset, split)  # a misspelt column fails here, before any training
            _check_fits(model, dataset, variation.attacks or study.attacks, study.reference_models)
            for roles in [MADE] if kind_of(split).makes_sites else assignments:
                is_main = roles in (plan.main_roles[name], MADE), model == study.models[0]
                yield Scenario(name, split, roles, model, *is_main)


def _check_fits(model: Model, dataset: Dataset, attacks: list[object], references: int) -> None:
    if not any(attack_for(each).reference_style for each in attacks):
        references = 0
    sizes = len(dataset.labels), len(dataset.sources(model.encoding)), len(dataset.classes)
    if (needed := model.training_bytes(*sizes, references)) > limits.TRAINING_BYTES:
        raise InputError(
            f"Training the network {quoted(model.label)} would take about {needed / 1024**3:,.0f} "
            f"GB; the limit is {limits.TRAINING_BYTES // 1024**3} GB. Lower `hidden`, "
            "`observed_rounds` or `reference_models`."
        )


def _sites_named(sites: list[str], dataset: Dataset) -> str:
    """A gap reaches the server, which must not learn of a site that has only a few people."""
    people = Counter(dataset.site_names[code] for code in dataset.by_person().sites)
    named = [quoted(site) for site in sites if people[site] >= limits.SMALLEST_GROUP]
    others = ["those too small to name"] if len(named) < len(sites) else []
    return f"sites {listed([*named, *others])}"


def _add(
    plan: Plan, scenario: Scenario, ratios: list[float], attacks: list[object], optional: list[str]
) -> None:
    def skip(what: str, reason: str) -> None:
        plan.skipped.append(Gap(scenario.name, what, reason))

    if scenario.roles.is_made and scenario.roles != MADE and scenario.split != "uniform":
        skip(
            "every cell",
            f"the table does not have two sites of {limits.SMALLEST_SITE} rows or more",
        )
        return
    possible = []
    for name, attack in by_name(attacks).items():
        if not (reason := _why_impossible(attack, scenario.model)):
            possible.append(name)
        elif name not in optional:
            skip(f"attack {name}", reason)
    # Local epochs weaken the insider's regression, and open the returned weights instead.
    if "insider" in possible and scenario.model.local_epochs > 1:
        plan.named |= by_name(["insider-fit"])
        possible = [*dict.fromkeys([*possible, "insider-fit"])]
    if not scenario.roles.third_party and any(ratios):
        reason = "there is no third site to draw non-members from"
        is_unnamed = bool(scenario.roles.consortium)
        skip(THIRD_PARTY_SHARES, "no third party was named" if is_unnamed else reason)
        ratios = [ratio for ratio in ratios if ratio == 0]
    for ratio in ratios if possible else []:
        plan.with_distances.setdefault((scenario.dataset, scenario.split, scenario.roles), scenario)
        planned = plan.attacks.setdefault(scenario, {}).setdefault(ratio, [])
        planned += [name for name in possible if name not in planned]


def _why_impossible(attack: Attack, model: Model) -> str | None:
    kind = "an estimator" if model.estimator else f"a {model.kind} model"
    if ("updates" in attack.needs or attack.needs_opening) and model.kind != "federated":
        return f"it needs a federation's updates, and {kind} has none"
    if "file" in attack.needs and model.is_network:
        return f"it needs totals, and the weights of {kind} are counted instead"
    if "weights" in attack.needs and not model.is_network:
        return f"it needs gradients, and {kind} has none"
    return None
