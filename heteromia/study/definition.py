"""The study: the one description of a run, behind YAML, flags, Python and the Prefect forms."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    FailFast,
    Field,
    PlainSerializer,
    field_validator,
    model_validator,
)

from heteromia.datasets.card import BUNDLED, Card, Roles, is_card_path
from heteromia.distance.names import Distance
from heteromia.errors import InputError, match_name
from heteromia.fdi.settings import BenchmarkFdi
from heteromia.models.blueprints import look_in
from heteromia.models.recipe import Model
from heteromia.names import listed, quoted
from heteromia.reading.yaml_files import read_yaml
from heteromia.runtime import limits
from heteromia.runtime.files import user_path
from heteromia.settings import Settings, as_list
from heteromia.splits.kinds import parse_split
from heteromia.study.presets import PRESETS, Preset
from heteromia.voice import option

Item = TypeVar("Item")


def _without_repeats(items: list[Item]) -> list[Item]:
    return list({repr(item): item for item in items}.values())


def _attack(given: Any) -> Any:
    from heteromia.attacks.protocol import Attack
    from heteromia.attacks.registry import attack_for

    attack = attack_for(given)
    return attack if isinstance(given, Attack) else attack.name


def _dataset(given: Any) -> Any:
    if isinstance(given, Mapping):
        return Card.parse(given)
    if isinstance(given, Card):
        return given
    return str(given) if is_card_path(str(given)) else match_name("dataset", str(given), BUNDLED)


Axis = Annotated[list[Item], FailFast(), BeforeValidator(as_list), AfterValidator(_without_repeats)]
Datasets = Axis[Annotated[str | Card, BeforeValidator(_dataset)]]
Splits = Axis[Annotated[str, AfterValidator(parse_split)]]
Attacks = Axis[
    Annotated[Any, AfterValidator(_attack), PlainSerializer(lambda a: getattr(a, "name", a))]
]
"""Names, or from Python `Attack` objects."""
Ratios = Axis[Annotated[float, Field(ge=0, le=1)]]


class Variation(Settings):
    """More cells for the same run: the study again, with these axes replaced."""

    datasets: Axis[str] = []
    """Names of some of the study's datasets."""
    splits: Splits = []
    roles: Axis[Roles] = []
    all_roles: bool = False
    ratios: Ratios = []
    models: Axis[Model] = []
    attacks: Attacks = []


class Study(Settings):
    """What a run is to compute. Its keywords are the keys of a study file: see benchmark.md.

    A key that is left out comes from the `preset`. An unknown key or a wrong value is an error.

    Examples:
        >>> import heteromia
        >>> study = heteromia.Study(preset="quick", datasets=["heart"], seeds=5)
        >>> study.seeds, study.splits
        (5, ['natural', 'uniform'])
    """

    format: int = Field(default=1, ge=1, le=1)
    name: str = Field(default="benchmark", min_length=1)
    preset: Preset = "default"
    datasets: Datasets = Field(default=list(BUNDLED), min_length=1)
    splits: Splits = Field(default=["natural", "uniform"], min_length=1)
    roles: Axis[Roles] = []
    all_roles: bool = False
    each_target: bool = False
    """One federation of all the sites, with each attacked in turn."""
    largest: int | None = Field(default=None, ge=2, le=limits.SITES)
    """Keep only this many sites."""
    ratios: Ratios = Field(default=[0.0, 0.25, 0.5, 0.75, 1.0], min_length=1)
    seeds: int = Field(default=10, ge=1, le=limits.CELLS)
    models: Axis[Model] = Field(default=[Model()], min_length=1)
    attacks: Attacks = Field(
        default=["nasr", "loss", "blind", "lira", "rmia", "insider"], min_length=1
    )
    knowledge: Axis[Literal["informed", "uninformed"]] = Field(
        default=["informed", "uninformed"], min_length=1
    )
    reference_models: int = Field(default=8, le=1_024)
    distances: Axis[Distance] = []
    """Measured besides the Wasserstein distance."""
    permutations: int = Field(default=199, ge=19, le=100_000)
    fdi: BenchmarkFdi = BenchmarkFdi()
    leakage_limit: float | None = Field(default=None, ge=0.5, le=1)
    """The run fails if any attack's mean `auc_membership` is above this."""
    strict_limit: float | None = Field(default=None, ge=0.5, le=1)
    """It fails unless the whole interval is under this, for every class and site too."""
    by: Axis[str] = []
    """Columns by which leakage is broken down, besides class and site."""
    note: str | None = Field(default=None, max_length=limits.NOTE_CHARACTERS)
    """Free text for the page to sign."""
    variations: Axis[Variation] = []
    sharing: Literal["file", "answers"] = "file"
    """What leaves the building. With `file`, a model's file is accounted for and attacked too."""

    @property
    def every_model(self) -> list[Model]:
        varied = (model for each in self.variations for model in each.models)
        return list(dict.fromkeys([*self.models, *varied]))

    @model_validator(mode="after")
    def _models_can_be_told_apart(self) -> Self:
        labels = [model.label for model in self.every_model]
        if twice := [label for label in labels if labels.count(label) > 1]:
            raise ValueError(f"two models are called {quoted(twice[0])}; give each its own `name`")
        return self

    @model_validator(mode="before")
    @classmethod
    def _start_from_preset(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        preset = match_name("preset", str(given.get("preset", "default")), PRESETS)
        start = PRESETS[preset]
        if "datasets" in given and "variations" in start:
            start = start | {
                "variations": _for_datasets(start["variations"], as_list(given["datasets"]))
            }
        found = start | dict(given) | {"preset": preset}
        if _is_true(found.get("each_target")) and "splits" not in given:
            found["splits"] = ["natural"]
        return found

    @model_validator(mode="before")
    @classmethod
    def _from_an_earlier_release(cls, given: Any) -> Any:
        return without_retired_keys(given) if isinstance(given, Mapping) else given

    def with_settings(self, settings: Mapping[str, Any]) -> "Study":
        given = dict(self)
        if "splits" not in self.model_fields_set:  # their default depends on `each_target`
            del given["splits"]
        if settings.get("preset") not in (None, self.preset):  # what the old one set gives way
            usual = dict(Study(preset=self.preset))
            given = {key: value for key, value in given.items() if value != usual[key]}
        return Study.parse({**given, **settings}) if settings else self

    @field_validator("reference_models")
    @classmethod
    def _pairs_of_references(cls, count: int) -> int:
        if count < 2 or count % 2:
            raise ValueError("give an even number, at least 2: each record must be in half of them")
        return count


def without_retired_keys(study: Mapping[str, Any]) -> dict[str, Any]:
    """Earlier releases wrote `unasked` into every run's study, and those must still open."""
    return {key: value for key, value in study.items() if key != "unasked"}


def _for_datasets(variations: list[dict[str, Any]], datasets: list[Any]) -> list[dict[str, Any]]:
    """A preset's variations for other tables, less what names Heart's sites or a bundled column."""
    if all(dataset in BUNDLED for dataset in datasets):
        return [each for each in variations if set(each.get("datasets", [])) <= set(datasets)]
    return [
        each
        | {"datasets": [], "splits": [s for s in each.get("splits", []) if "attribute" not in s]}
        for each in variations
        if "roles" not in each
    ]


def load_study(path: str | Path | None = None, **overrides: Any) -> Study:
    """A study file, if any, with flags or form fields on top. Those that are None are not given."""
    given: dict[str, Any] = {}
    if path:
        path = user_path(path).resolve()
        given = read_yaml(path)
        if "source" in given:
            raise InputError(
                f"{path.name} is a dataset card, not a study. Give it with {option('--data')}."
            )
        given.setdefault("name", path.stem)
    settings = {key: value for key, value in overrides.items() if value is not None}
    preset = settings.pop("preset", None) if path else None
    study = Study.parse(given | settings, Path(path).name if path else "")
    if path and preset:
        study = _with_preset(study, preset, settings, Path(path).name)
    if path and any(model.estimator for model in study.every_model):
        look_in(Path(path).parent)
    from_file = path and overrides.get("datasets") is None
    return anchored(study, Path(str(path)).parent if from_file else Path.cwd())


def _with_preset(study: Study, preset: str, settings: dict[str, Any], file: str) -> Study:
    """A preset that changed only the study's label would make its report say what is not so."""
    changed = study.with_settings(settings | {"preset": preset})
    if changed.preset != study.preset and dict(changed) | {"preset": study.preset} == dict(study):
        keys = [*PRESETS[changed.preset]] or [*PRESETS[study.preset]]
        raise InputError(
            f"The preset {changed.preset} would change nothing, because {file} has its own "
            f"{listed(keys)}. Take those out of the file, or leave {option('--preset')} as the "
            "file has it."
        )
    return changed


def anchored(study: Study, folder: Path) -> Study:
    """The same study with relative paths taken from `folder`."""
    datasets = [
        each.beside(folder)
        if isinstance(each, Card)
        else each
        if each in BUNDLED
        else str(folder / user_path(each))
        for each in study.datasets
    ]
    return study.model_copy(update={"datasets": datasets})


def _is_true(given: object) -> bool:
    """A study file's values are still text here."""
    return str(given).lower() in ("true", "yes", "on", "1")
