"""A card's sources as one typed table."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from heteromia.arrays import Floats
from heteromia.datasets.card import ENCODED, Card, Column, Kind
from heteromia.datasets.columns import LeftOut, doubt_about, present, to_categories, type_feature
from heteromia.datasets.joined import Cells, Joined, rows_of
from heteromia.datasets.labels import to_classes
from heteromia.datasets.persons import is_named_like_person, person_codes, repeats, repeats_warning
from heteromia.errors import InputError
from heteromia.names import counted, fold, listed, quoted
from heteromia.reading.numbers import MISSING, is_among
from heteromia.reading.sheets import Sheet, read_sheet
from heteromia.runtime import limits
from heteromia.runtime.files import user_path
from heteromia.voice import option, setting


@dataclass(frozen=True)
class Encoded:
    """A column of text, images or embeddings as numbers."""

    vectors: Floats
    """(rows, numbers)"""
    kind: Kind
    encoder: str
    encoder_sha256: str | None = None
    content_sha256: str | None = None
    """Of the distinct texts, or of the images' files."""

    def about(self) -> dict[str, object]:
        described = {name: value for name, value in vars(self).items() if name != "vectors"}
        return described | {"numbers": self.vectors.shape[1]}


@dataclass(frozen=True)
class Table:
    name: str
    frame: pd.DataFrame
    """Features, label and site, by (file, row): floats, categoricals, and text to encode."""
    label: str | None
    site: str | None
    kinds: dict[str, Kind]
    """Every column but label and site, in file order."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The ignored columns, each with its reason."""
    read_as: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Warnings. They name columns and rows, never a record's values."""
    empty_cells: dict[str, int] = field(default_factory=dict)
    """How many values the label, the site and each ignored column lack."""
    doubtful: list[str] = field(default_factory=list)
    """Columns read as numbers despite a stray word, or a likeness to identifiers or dates."""
    person: str | None = None
    """In the frame, this column holds a number for each person and not their id."""
    repeated_ids: list[tuple[str, int, int]] = field(default_factory=list)
    """The name, rows and persons of each column that looks like a person's id, and repeats."""
    private_notes: list[str] = field(default_factory=list)
    """Those of the notes that may name a class or site of a few people."""
    encoded: dict[str, Encoded] = field(default_factory=dict)
    """Empty until the columns `to_encode` have been."""

    @property
    def to_encode(self) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind in ENCODED]

    @property
    def features(self) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind != "ignored"]

    def counts(self, column: str | None) -> dict[str, int]:
        if column is None:
            return {}
        return {name: int(n) for name, n in self.frame[column].value_counts(sort=False).items()}

    def people(self, *columns: str) -> pd.Series:
        """How many people have each value, or combination of values, that occurs."""
        groups = self.frame.groupby([*columns], observed=True)
        return groups[self.person].nunique() if self.person else groups.size()

    def of_few_people(self, column: str | None) -> list[str]:
        """The classes or sites that a report must not name to outsiders."""
        if column is None:
            return []
        return [name for name, n in self.people(column).items() if n < limits.SMALLEST_GROUP]


def as_numbers(role: str) -> str:
    """Where the frame keeps a label's or a site's own numbers, if the card has a rule for those."""
    return f"({role}, as numbers)"


def read_table(card: Card, contents: list[bytes] | None = None) -> Table:
    return type_table(card, read_sheets(card, contents))


def read_sheets(card: Card, contents: list[bytes] | None = None) -> list[Sheet]:
    """`contents` are the sources' bytes, if already fetched."""
    wanted = [name for name in (card.label and card.label.column, card.site, card.person) if name]
    return [
        read_sheet(source, wanted, contents[i] if contents else None)
        for i, source in enumerate(card.sources())
    ]


def type_table(card: Card, sheets: list[Sheet]) -> Table:
    joined = Joined(card.sources(), sheets)
    try:
        return _typed(card, joined)
    except InputError as error:
        raise InputError(joined.discreet(str(error))) from None


def _typed(card: Card, joined: Joined) -> Table:
    label = joined.find("label column", card.label.column) if card.label else None
    site = joined.find("site column", card.site) if card.site else None
    person = joined.find("person column", card.person) if card.person else None
    dropped = {joined.find("column to drop", name) for name in card.drop}
    rules = {joined.find("column", name): rule for name, rule in card.columns.items()}
    if label and label == site:
        raise InputError(f"Column {quoted(label)} cannot be both the label and the site.")
    if person and person in (label, site):
        raise InputError(f"Column {quoted(person)} cannot be the person and the label or site.")
    if roles := [n for n in (label, site, person) if n in rules and rules[n].kind in ENCODED]:
        raise InputError(f"Column {quoted(roles[0])} is the label, site or person, so no feature.")
    notes = joined.notes
    typed: dict[str, pd.Series] = {}
    kinds: dict[str, Kind] = {}
    left_out: dict[str, str] = {}
    doubtful, repeated_ids = [], []
    for name in joined.names:
        rule = rules.get(name) or Column()
        if name == person:
            kinds[name], left_out[name] = "ignored", LeftOut.PERSON
            cells = joined.cells(name, rule.missing, is_name=True)
            typed[name] = person_codes(cells, rule.case_sensitive)
            continue
        may_be_person = not person and name not in (label, site) and is_named_like_person(name)
        if may_be_person and (counts := repeats(present(joined.cells(name, is_name=True)))):
            repeated_ids.append((joined.discreet(quoted(name)), *counts))
            notes.append(repeats_warning(*repeated_ids[-1], "the person column"))
        if name in dropped and name not in (label, site):
            kinds[name], left_out[name] = "ignored", LeftOut.DROPPED
            continue
        cells = joined.cells(name, rule.missing, is_name=name == site or rule.kind in ENCODED)
        if card.label and name == label:
            typed[name] = to_classes(cells, card.label, rule, notes)
        elif name == site:
            declared = [*card.sites, *rule.categories, *card.roles.sites]
            typed[name] = to_categories(site_names(cells, joined, declared), rule, notes)
        else:
            kinds[name], reason, values = type_feature(cells, rule, notes)
            if reason:
                left_out[name] = reason
            else:
                typed[name] = _with_folders(values, joined) if kinds[name] == "image" else values
            if kinds[name] == "numeric" and (cells.stray.any() or doubt_about(cells.numbers)):
                doubtful.append(name)
        is_cut = card.label and name == label and card.label.at_least is not None
        has_range = rule.min is not None or rule.max is not None
        if name in (label, site) and (has_range or (is_cut and rule.categories)):
            typed[as_numbers(name)] = cells.numbers
    if card.source[0].site is not None:
        site = "site" if "site" not in joined.names else "site (from file)"
        of_rows = np.repeat([s.site for s in card.source], [len(s.cells) for s in joined.sheets])
        typed[site] = to_categories(pd.Series(of_rows, joined.index, "str", site), Column(), notes)
    frame = pd.DataFrame({name: values.array for name, values in typed.items()}, joined.index)
    empty = {name: int(frame[name].isna().sum()) for name in (label, site) if name}
    frame = _complete_rows(frame.rename_axis(["(file)", "(row)"]), label, site, person, notes)
    read_as = [
        f"{file}: {s.description}" for file, s in zip(joined.files, joined.sheets, strict=True)
    ]
    empty |= {name: joined.count(name, _is_empty) for name in left_out}
    about = kinds, left_out, read_as, notes, empty, doubtful
    return Table(card.name, frame, label, site, *about, person, repeated_ids)


def image_path(written: str, folder: Path) -> str:
    """A table that was made on Windows has backslashes."""
    return str(folder / user_path(written.replace("\\", "/")))


def _with_folders(paths: pd.Series, joined: Joined) -> pd.Series:
    """An image's path is taken from the folder of the file that lists it."""
    folders = {
        file: Path.cwd() if source.is_url else Path(source.path).parent
        for file, source in zip(joined.files, joined.sources, strict=True)
    }
    whole = [path and image_path(path, folders[file]) for (file, _), path in paths.items()]
    return pd.Series(whole, paths.index, "str", paths.name)


def largest_sites(table: Table, count: int) -> Table:
    if table.site is None:
        raise InputError(
            f"Keeping the largest needs sites: name a site column with {option('--site')}."
        )
    sites = table.frame[table.site]
    kept = sites.value_counts(sort=False).sort_values(ascending=False, kind="stable").index[:count]
    frame = table.frame[sites.isin(kept)].copy()
    return replace(table, frame=_complete_rows(frame, table.label, table.site, table.person, []))


def _is_empty(column: pd.Series) -> pd.Series:
    return is_among(column, MISSING) if column.dtype == "str" else column.isna()


def site_names(cells: Cells, joined: Joined, declared: Sequence[str] = ()) -> pd.Series:
    """The site of each row, or nothing. NA is Namibia, unless the file writes its blanks so."""
    blanks = {blank for blank in MISSING if not blank or blank not in map(fold, declared)}
    if cells.text.dtype == "str" and (is_na := cells.text == "NA").any():
        is_quoted = any(sheet.quotes_na for sheet in joined.sheets)
        if is_quoted or not any(_has_na_blanks(joined, n, is_na) for n in joined.names):
            blanks -= {"na"}
    return present(cells, blanks)


def _has_na_blanks(joined: Joined, name: str, at_site: pd.Series) -> bool:
    """A second column of names, such as a country's code, has its NA in the site's own rows."""
    if name == at_site.name or not joined.count(name, lambda part: part == "NA"):
        return False
    cells = joined.cells(name, is_name=True)
    return not cells.stray.any() or not at_site.equals(cells.text == "NA")


def _complete_rows(
    frame: pd.DataFrame, label: str | None, site: str | None, person: str | None, notes: list[str]
) -> pd.DataFrame:
    for role, column in (("label", label), ("site", site), ("person", person)):
        if column and (absent := frame[column].isna()).any():
            if absent.all():
                raise InputError(f"The {role} column {quoted(column)} is empty.")
            notes.append(
                f"Left out {counted(int(absent.sum()), 'row')} without a {role}: {rows_of(absent)}."
            )
            frame = frame[~absent]
    for name in frame.select_dtypes("category"):
        frame[name] = frame[name].cat.remove_unused_categories()
    for role, column, most in (("label", label, limits.CLASSES), ("site", site, limits.SITES)):
        if column and (distinct := frame[column].nunique()) > most:
            raise InputError(
                f"The {role} column {quoted(column)} has {distinct:,} different values; the limit "
                f"is {most:,}. Is it the right column?"
            )
    if label and frame[label].nunique() < 2:
        raise InputError(
            f"Label {quoted(label)} has only one class ({listed(frame[label].cat.categories)}). "
            f"A classifier needs two or more: check the column and {setting('at_least')}."
        )
    return frame
