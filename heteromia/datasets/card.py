"""The dataset card: where a table is, what its columns mean, and what it must look like."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from heteromia.errors import InputError, unknown_name
from heteromia.names import fold
from heteromia.reading.options import ReadOptions, Source, Texts
from heteromia.reading.yaml_files import read_yaml
from heteromia.runtime.files import user_path
from heteromia.settings import Settings, as_list
from heteromia.voice import option

BUNDLED = ("students", "heart")
Kind = Literal["numeric", "categorical", "text", "image", "embedding", "ignored"]
ENCODED: tuple[Kind, ...] = ("text", "image", "embedding")
"""The kinds of column of which each cell becomes many numbers."""


class Column(Settings):
    shorthand = "kind"

    kind: Kind | None = None
    min: float | None = None
    max: float | None = None
    categories: Texts = []
    missing: Texts = []
    """Further values that mean "not measured" in this column."""
    max_missing: float | None = Field(default=None, ge=0, le=1)
    case_sensitive: bool = False
    reason: str = ""
    """Why an ignored column is left out, for the report."""
    encoder: str | None = None
    """For text or images: a Hugging Face name, or a folder with an ONNX model."""

    @model_validator(mode="after")
    def _encodes_text_or_images(self) -> Self:
        if self.encoder and self.kind not in ("text", "image"):
            raise ValueError("an `encoder` goes with `kind: text` or `kind: image`")
        return self

    def beside(self, folder: Path) -> Self:
        if not (self.encoder and (path := folder / user_path(self.encoder)).is_dir()):
            return self
        return self.model_copy(update={"encoder": str(path)})


class Label(Settings):
    shorthand = "column"

    column: str
    at_least: float | None = None
    """Two classes: below this value, and from it upward."""
    names: tuple[str, str] | None = None
    """What to call the two classes of `at_least`."""
    merge: dict[str, str] = {}
    """Spellings, and the class that each stands for."""

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if self.at_least is not None and self.merge:
            raise ValueError("give `at_least` or `merge`, not both")
        if self.names and (self.at_least is None or self.names[0] == self.names[1]):
            raise ValueError("`names` are two different names for the classes of `at_least`")
        return self


class Roles(Settings):
    """Which sites play which part. Roles left out go to the largest sites that are free."""

    target: str | None = None
    attacker: Texts = []
    third_party: Texts = []
    other_clients: Texts = []
    """Sites that train in the federation and are neither attacked nor attacking."""

    @property
    def sites(self) -> list[str]:
        return [site for part in self.model_dump().values() for site in as_list(part)]

    def over(self, card: "Roles") -> "Roles":
        """These roles, and the card's for the rest, unless its site is now taken."""
        mine = self.model_dump(exclude_defaults=True)
        taken = {*map(fold, self.sites)}
        inherited = {
            role: sites
            for role, sites in card.model_dump(exclude_defaults=True).items()
            if not taken & {*map(fold, as_list(sites))}
        }
        return Roles.parse(inherited | mine)


def _counts(given: Any) -> Any:
    if not isinstance(given, list):
        return given
    if any(isinstance(name, list | dict | set) for name in given):
        raise ValueError("give a list of names, such as [a, b], or `name: rows` for each")
    return dict.fromkeys(given)


Counts = Annotated[dict[str, int | None], BeforeValidator(_counts)]


class Card(Settings):
    format: int = Field(default=1, ge=1, le=1)
    name: str = Field(min_length=1)
    description: str = ""
    credit: str = ""
    licence: str = ""
    source: Annotated[list[Source], BeforeValidator(as_list)] = Field(min_length=1)
    read: ReadOptions = ReadOptions()
    """Read settings for all sources. A source's own `read` goes first."""
    label: Label | None = None
    site: str | None = None
    person: str | None = None
    """The column that says whose row it is, where a person can have several."""
    roles: Roles = Roles()
    drop: Texts = []
    columns: dict[str, Column] = {}
    sites: Counts = {}
    """The sites that the table must have, with their row counts if those are fixed."""
    classes: Counts = {}

    @model_validator(mode="after")
    def _one_kind_of_site(self) -> Self:
        named = [source.site is not None for source in self.source]
        if any(named) and (self.site or not all(named)):
            raise ValueError("name a `site` column, or give every source a `site`, but not both")
        return self

    def sources(self) -> list[Source]:
        """The sources, each with the card's read settings filled in."""
        own = (source.read.model_dump(exclude_defaults=True) for source in self.source)
        reads = (self.read.model_copy(update=settings) for settings in own)
        return [source.model_copy(update={"read": next(reads)}) for source in self.source]

    def beside(self, folder: Path) -> Self:
        columns = {name: rule.beside(folder) for name, rule in self.columns.items()}
        sources = [each.beside(folder) for each in self.source]
        return self.model_copy(update={"source": sources, "columns": columns})


def is_card_path(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml"))


def load_card(dataset: str | Card) -> Card:
    """The card of a bundled dataset, the card in a YAML file, or the card given."""
    if isinstance(dataset, Card):
        return dataset
    if dataset in BUNDLED:
        from heteromia import data

        path = Path(data.__file__).with_name(f"{dataset}.yaml")
    elif is_card_path(dataset):
        path = user_path(dataset).resolve()
    else:
        raise InputError(f"{unknown_name('dataset', dataset, BUNDLED)} Or give a .yaml card.")
    return Card.parse({"name": path.stem} | read_yaml(path), path.name).beside(path.parent)


def own_roles(data: str, roles: dict[str, Any]) -> list[dict[str, Any]] | None:
    """Roles typed for a bundled table, as a study's. In its card they might pass for its own."""
    given = {role: sites for role, sites in roles.items() if sites}
    return [given] if given and data in BUNDLED else None


def card_for(
    data: str,
    *,
    label: str | None = None,
    at_least: float | str | None = None,
    site: str | None = None,
    person: str | None = None,
    roles: dict[str, Any] | None = None,
    drop: list[str] | None = None,
    read: dict[str, Any] | None = None,
    kinds: dict[str, Kind] | None = None,
    sha256: str | None = None,
    text: list[str] | None = None,
    image: list[str] | None = None,
    encoder: str | None = None,
) -> Card:
    """The card for a table or card named on a command line or form, with those settings on top."""
    if is_card_path(data) or (data in BUNDLED and not Path(data).is_file()):
        given = load_card(data).model_dump(exclude_defaults=True)
    else:
        given = {"name": Path(data).name.split(".")[0] or "data"}
        given["source"] = {"path": data, "sha256": sha256 or None}
    if label:
        given |= {"label": {"column": label}, "classes": {}}
    if at_least is not None:
        if "label" not in given:
            raise InputError("A threshold for the label needs the label column too.")
        given |= {
            "label": {"column": given["label"]["column"], "at_least": at_least},
            "classes": {},
        }
    if site and site != given.get("site"):
        given |= {"site": site, "sites": {}, "roles": {}}
    if person:
        given["person"] = person
    if chosen := {role: sites for role, sites in (roles or {}).items() if sites}:
        given["roles"] = Roles.parse(chosen).over(Roles.parse(given.get("roles", {})))
    given["drop"] = [*given.get("drop", []), *(drop or [])]
    given["read"] = given.get("read", {}) | (read or {})
    kinds = (
        (kinds or {})
        | dict.fromkeys(as_list(text), "text")
        | dict.fromkeys(as_list(image), "image")
    )
    columns = given.setdefault("columns", {})
    for name, kind in kinds.items():
        columns[name] = columns.get(name, {}) | {"kind": kind}
    to_encode = [rule for rule in columns.values() if rule.get("kind") in ("text", "image")]
    if encoder and not to_encode:
        raise InputError(
            f"An encoder needs a column to encode: give {option('--text')} or {option('--image')}."
        )
    for rule in to_encode if encoder else ():
        rule["encoder"] = encoder
    return Card.parse(given).beside(Path.cwd())
