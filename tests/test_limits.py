"""Absurd input is refused, in little memory. benchmarks/scale.py times it."""

from pathlib import Path

import pytest
from oversized import CAPPED, OVERSIZED
from support import command


@pytest.mark.slow
@pytest.mark.parametrize("name", OVERSIZED)
def test_oversized_input_is_refused_within_two_gigabytes(here, name):
    status, _, err = command(*OVERSIZED[name](), before=CAPPED)
    assert (status, err.count("\n")) == (2, 1), err
    assert "limit" in err


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("t.yaml", "source: " + "[" * 5000 + "]" * 5000, "nested"),
        ("t.yaml", "source: &a [*a]", "nested"),
        ("t.jsonl", '{"a":' * 5000 + "1" + "}" * 5000, "nested"),
        ("t.jsonl", '{"a":' * 600 + "1" + "}" * 600, "nested"),
        ("t.yaml", "source: t.csv\nsites: [[a]]", "sites: give a list of names"),
        ("t.yaml", "source: t.csv\nformat: !!int abc", "line 2"),
        ("t.yaml", 'source: "t\\0.csv"', "not a usable path"),
    ],
    ids=lambda value: value[:20],
)
def test_malformed_input_gets_one_line(refusal, here, name, text, cause):
    Path(name).write_text(text)
    assert cause in refusal("inspect", name)
