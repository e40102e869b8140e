"""LightGBM's text: loading it, and writing it again without ranges, seeds or rare categories."""

import io
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from heteromia.adapters.protocol import IsCommon, library

NO_RANGE = "[-1e+300:1e+300]"
_WORD_BITS = 32
_SETTING = re.compile(r"\[(?!\w*seed)(\w+): (-?[\d.]+(e[-+]\d+)?)\]")
_KEPT_SETTING = re.compile(r"\[(boosting|objective|data_sample_strategy|categorical_feature): .*\]")
NewCodes = Mapping[int, Mapping[int, int]]
"""By a column's place, from the old code of each category that stays to its new one."""


def booster_of(text: str) -> Any:
    """Through a file, since LightGBM before 4.7 reads no settings from a string.

    It prints a warning for each setting that another version wrote and that it does not know.
    """
    with TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
        (path := Path(folder, "model.txt")).write_bytes(text.encode())
        return library("lightgbm").Booster(model_file=path)


def bare_text(booster: Any, categorical: Sequence[int], is_common: IsCommon) -> str:
    text = booster.model_to_string()
    head, *trees = text.partition("end of trees")[0].split("\nTree=")
    lists = booster.pandas_categorical or []
    codes: dict[int, dict[int, int]] = {}
    if len(lists) == len(categorical):  # otherwise the text does not say whose each list is
        for place, known in zip(sorted(categorical), lists, strict=True):
            kept = (code for code, value in enumerate(known) if is_common(value))
            codes[place] = {old: new for new, old in enumerate(kept)}
        lists = [[value for value in known if is_common(value)] for known in lists]
    header = [_header_line(line, codes) for line in head.splitlines() if line]
    settings = [
        line for line in text.splitlines() if _SETTING.match(line) or _KEPT_SETTING.match(line)
    ]
    return "\n".join(
        [
            *(line for line in header if not line.startswith("tree_sizes=")),
            *(f"\nTree={_recoded(tree, codes)}" for tree in trees),
            "end of trees\n\nparameters:",
            *settings,
            "\nend of parameters\n",
            f"pandas_categorical:{json.dumps(lists or None, default=lambda value: value.item())}\n",
        ]
    )


def _header_line(line: str, codes: NewCodes) -> str:
    name, _, about = line.partition("=")
    if name != "feature_infos":
        return line

    def bare(place: int, info: str) -> str:
        if info == "none" or info.startswith("["):
            return NO_RANGE
        known = map(int, info.split(":"))  # from the commonest down
        if place in codes:
            known = (codes[place].get(code, -1) for code in known)  # type: ignore[assignment]
        return ":".join(map(str, sorted({*known})))

    return f"{name}={' '.join(bare(*each) for each in enumerate(about.split()))}"


def _recoded(tree: str, codes: NewCodes) -> str:
    """A split by categories has a set of bits, with one for each code that goes left."""
    lines = {name: line.split() for name, line in re.findall(r"(?m)^(\w+)=(.*)$", tree)}
    if not (codes and "cat_threshold" in lines):
        return tree
    bounds, words = ([*map(int, lines[name])] for name in ("cat_boundaries", "cat_threshold"))
    splits = zip(lines["threshold"], lines["split_feature"], lines["decision_type"], strict=True)
    places = {int(number): int(place) for number, place, kind in splits if int(kind) & 1}
    new_bounds, new_words = [0], list[int]()
    for number, place in sorted(places.items()):
        own = words[bounds[number] : bounds[number + 1]]
        bits = sum(word << (_WORD_BITS * position) for position, word in enumerate(own))
        bits = sum(1 << new for old, new in codes[place].items() if bits >> old & 1)
        starts = range(0, max(bits.bit_length(), 1), _WORD_BITS)
        new_words += [(bits >> start) % 2**_WORD_BITS for start in starts]
        new_bounds.append(len(new_words))
    for name, numbers in (("cat_boundaries", new_bounds), ("cat_threshold", new_words)):
        tree = re.sub(rf"(?m)^{name}=.*$", f"{name}={' '.join(map(str, numbers))}", tree)
    return tree
