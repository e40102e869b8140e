"""The setting for how long history and unused cache entries stay."""

import json
import math
import re
from contextlib import suppress
from typing import Any

from heteromia.errors import InputError

VARIABLE = "heteromia_keep_days"
"""A Prefect variable, so that the UI can set it and every run on the server sees it."""
DEFAULT_DAYS = 30
_MOST_DAYS = 36_500


def as_days(given: Any, name: str = VARIABLE) -> float:
    """From a number, which the word "days" may follow."""
    days = math.nan
    with suppress(ValueError):
        days = float(re.sub(r"(?i)days?\s*$", "", str(given)))
    if not 0 < days <= _MOST_DAYS:
        raise InputError(f"{name} takes a number of days above 0, up to {_MOST_DAYS:,}.")
    return days


def check_edit(path: str, body: bytes) -> None:
    """Refuse a request that would give the variable a value which cannot be used."""
    edit = None
    with suppress(ValueError):  # Prefect refuses that itself
        edit = json.loads(body)
    if isinstance(edit, dict) and "value" in edit:
        name = edit.get("name") or path.rpartition("/")[2]
        if name == VARIABLE:
            as_days(edit["value"])
