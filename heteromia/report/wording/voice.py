"""How advice names a setting: as a flag, a keyword in Python, or a form's field."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Voice:
    names: Mapping[str, str] = field(default_factory=dict)
    """For each flag that this reader knows by another name."""

    def option(self, flag: str) -> str:
        return self.names.get(flag, flag)


COMMAND = Voice()
PYTHON = Voice(
    {
        "--members": "X_members",
        "--non-members": "X_non_members",
        "--limit": "limit=",
        "--by": "groups_members=",
        "--site": "sites_members=",
        "--person": "persons_members and persons_non_members",
        "--reference-models": "reference_models=",
        "--attacks": "attacks=",
        "--train": "train=",
        "--sharing": "sharing=",
        "--workers": "workers=",
        "--secret": "secrets=",
        "--max-loss": "max_loss=",
        "--task": "task=",
        "heteromia release": "heteromia.release",
    }
)
"""That of `heteromia.audit`."""
EITHER = Voice({"--train": "--train (train= in Python)", "--workers": "--workers (workers=)"})
"""For an error, which is raised without knowing who asked."""


def of_form(titles: Mapping[str, str]) -> Voice:
    """From the title of each of a flow's parameters."""
    fields = {f"--{n.replace('_', '-')}": f"the field “{t}”" for n, t in titles.items()}
    return Voice(fields | {"heteromia release": "the deployment “release”"})
