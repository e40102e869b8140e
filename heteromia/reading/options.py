"""Where a table is, and the settings that settle how to read it."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from heteromia.runtime.files import user_path
from heteromia.settings import Settings, as_list
from heteromia.voice import option

Texts = Annotated[list[str], BeforeValidator(as_list)]


class ReadOptions(Settings):
    """Every setting is detected when left out."""

    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    sheet: str | None = None
    member: str | None = None
    header_row: int | None = Field(default=None, ge=1)
    names: Texts = []
    missing: Texts = []
    quotes: Literal["marks", "text"] | None = None
    """Whether they enclose cells, or are part of the text."""

    @field_validator("separator")
    @classmethod
    def _one_character(cls, given: str | None) -> str | None:
        separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(given or "", given)
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise ValueError("give one character, or the word tab or space")
        return separator


class Source(Settings):
    shorthand = "path"

    path: str
    """A file or an http(s) address."""
    sha256: str | None = Field(default=None, pattern="^[0-9a-fA-F]{64}$")
    site: str | None = None
    """The site of all its rows, for one file a site."""
    read: ReadOptions = ReadOptions()

    @property
    def is_url(self) -> bool:
        return self.path.lower().startswith(("http://", "https://"))

    @property
    def name(self) -> str:
        """What messages call it. An address loses its query, which may hold a token."""
        return Path(self.path.split("?")[0] if self.is_url else self.path).name

    @model_validator(mode="after")
    def _addresses_are_pinned(self) -> Self:
        if self.is_url and not self.sha256:
            checksum = option("--sha256", "a `sha256` beside it in the card")
            raise ValueError(f"an address needs {checksum}, to pin its content")
        return self

    def beside(self, folder: Path) -> Self:
        """The same source with a relative path taken from `folder`."""
        if self.is_url:
            return self
        return self.model_copy(update={"path": str(folder / user_path(self.path))})
