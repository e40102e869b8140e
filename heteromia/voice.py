"""How advice names a setting: as a flag, a keyword in Python, or a form's field.

A message is made in the words of whoever is waiting for it. Text that is cached or stored for later
readers must not use a voice.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Voice:
    names: Mapping[str, str] = field(default_factory=dict)
    """This has each flag that the reader knows by another name."""
    titles: Mapping[str, str] = field(default_factory=dict)
    """A form's voice has the title of the field that sets each key."""

    def option(self, flag: str) -> str:
        return self.names.get(flag, flag)


COMMAND = Voice()
PYTHON = Voice(
    {
        "--model": "the estimator",
        "--members": "X_members",
        "--non-members": "X_non_members",
        "--event": "events_members= and events_non_members=",
        "--limit": "limit=",
        "--by": "groups_members=",
        "--site": "sites_members=",
        "--person": "persons_members and persons_non_members",
        "--reference-models": "reference_models=",
        "--attacks": "attacks=",
        "--train": "train=",
        "--sharing": "sharing=",
        "--workers": "workers=",
        "--dask": "dask=",
        "--out": "out=",
        "--secret": "secrets=",
        "--max-loss": "max_loss=",
        "--task": "task=",
        "heteromia release": "heteromia.release",
    }
)
"""This is the voice of `heteromia.audit` and `heteromia.release`."""

_readers: ContextVar[Voice] = ContextVar("readers_voice", default=COMMAND)


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def of_form(titles: Mapping[str, str]) -> Voice:
    """Make a form's voice from the title of each of its parameters."""
    titles = dict(titles)
    for key, parameter in (("out", "runs_folder"), ("model", "models")):
        if parameter in titles:
            titles[key] = titles[parameter]
    names = {"--data": "the own-dataset form", "heteromia release": "the deployment “release”"}
    names |= {flag_of(key): f"the field “{title}”" for key, title in titles.items()}
    for noise in ("keep", "retain", "redraw") if "noise" in titles else ():
        names[flag_of(noise)], titles[noise] = (
            f"“{noise}” as the noise model",
            titles["probability"],
        )
    return Voice(names, titles)


def readers_voice() -> Voice:
    return _readers.get()


@contextmanager
def speaking(voice: Voice) -> Iterator[None]:
    token = _readers.set(voice)
    try:
        yield
    finally:
        _readers.reset(token)


def option(flag: str, usual: str = "") -> str:
    """Name a flag for the present reader. One who has no other name for it is told `usual`."""
    return readers_voice().names.get(flag, usual or flag)


def setting(key: str) -> str:
    """Name a key of a card or a study for the present reader."""
    return option(flag_of(key), f"`{key}`")


def read_setting(key: str) -> str:
    return option(flag_of(key), f"the read setting `{key}`")
