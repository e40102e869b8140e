"""Whatever an event table's columns are called, `fdi` gives its true rate or asks."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import heteromia
from heteromia.errors import InputError

NAMELESS = ["a", "b", "c", "d", "e", "id", "key", "code", "nr", "name", "Unnamed: 0"]
NAMES = {
    "who": ["patient_id", "person_id", "user", "PatientID", "SUBJECT_ID", "pat", "Fallnummer"],
    "what": [
        "diagnosis_code",
        "diagnosis_id",
        "dx",
        "condition_concept_id",
        "item",
        "feature",
        "value",
        "subject",
        "patient_code",
    ],
    "when": ["date", "timestamp", "visit", "day", "START"],
    "event": ["event_id", "ROW_ID", "record_id", "eid", "index"],
    "stay": ["hadm_id", "encounter", "user_id", "ward_id"],
}


def events(patients=60, codes=25, numeric=False, seed=0):
    rng, rows = np.random.default_rng(seed), 4 * patients
    who, what = rng.integers(patients, size=rows), rng.zipf(1.5, rows) % codes
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(90, size=rows), "D")
    return pd.DataFrame(
        {
            "who": 1_000 + who if numeric else [f"P{number}" for number in who],
            "what": 400 + what if numeric else [f"E{number}" for number in what],
            "when": days.strftime("%Y%m%d" if numeric else "%Y-%m-%d"),
            "event": np.arange(rows),
            "stay": rng.integers(rows // 3, size=rows),
        }
    )


def true_rate(table, *features):
    """Without noise, one user is found among those who have the same set of features."""
    sets = table.groupby("who")[[*features]].apply(lambda rows: frozenset(map(tuple, rows.values)))
    return len(Counter(sets)) / len(sets)


def rate(table, **how):
    return heteromia.inferability(table, keep=1, k=1, draws=1, **how).top_k["measured"].item()


@st.composite
def renamed_events(draw):
    table = events(draw(st.sampled_from([6, 60])), numeric=draw(st.booleans()))
    extra = draw(st.lists(st.sampled_from(["when", "event", "stay"]), unique=True))
    names = {}
    for role in draw(st.permutations(["who", "what", *extra])):
        unused = [name for name in NAMES[role] + NAMELESS if name not in names.values()]
        names[role] = draw(st.sampled_from(unused))
    return table, names


@settings(max_examples=150)
@given(renamed_events(), st.sampled_from(["nothing", "layout", "user", "feature", "both"]))
def test_shuffled_and_renamed_events_give_the_true_rate_or_a_question(case, told):
    table, names = case
    user, feature = {"user": names["who"]}, {"feature": names["what"]}
    how = {"layout": {"layout": "long"}, "user": user, "feature": feature, "both": user | feature}
    try:
        measured = rate(table[[*names]].rename(columns=names), **how.get(told, {}))
    except InputError as question:
        assert told != "both"
        assert all(f"'{name}'" in str(question) for name in names.values())
        assert "--user and --feature" in str(question)
    else:
        assert measured == pytest.approx(true_rate(table, "what"))


@pytest.mark.parametrize(
    "names",
    [
        {"who": "user", "what": "feature"},
        {"what": "condition_concept_id", "who": "person_id"},
        {"what": "feature", "who": "id"},
        {"event": "event_id", "what": "dx", "who": "patient_id"},
        {"when": "timestamp", "what": "item_id", "who": "user_id"},
    ],
    ids=lambda names: ",".join(names.values()),
)
def test_a_table_with_one_reading_is_read_and_the_first_line_says_how(names, cli, here):
    table = events()
    table[[*names]].rename(columns=names).to_csv("t.csv", index=False)
    shown = cli("fdi", "t.csv", "--keep", 1, "--k", 1, "--out", "out")[1]
    opening = f"The users are the values of column '{names['who']}'."
    assert shown.lstrip().startswith(opening)
    assert f"{100 * true_rate(table, 'what'):.1f}" in shown
    first_line = [*filter(None, Path("out/report.md").read_text().splitlines())][1]
    assert first_line.replace("\\", "").startswith(opening)


def test_the_advice_to_include_a_date_works():
    table, how = events(codes=3), {"user": "who", "feature": "what"}
    notes = heteromia.inferability(table, keep=1, **how).notes
    assert "'when' (date)" in notes[0] and "--include" in notes[0]
    assert rate(table, **how) == pytest.approx(true_rate(table, "what"))
    assert true_rate(table, "what") < 0.2
    assert rate(table, include="when", **how) == pytest.approx(true_rate(table, "what", "when"))
    paired = heteromia.inferability(table, table, k=1, include="when", **how)
    assert paired.top_k["measured"].item() == pytest.approx(true_rate(table, "what", "when"))


def test_a_target_with_one_event_for_each_user_is_read_as_its_history_is():
    history = pd.DataFrame({"patient_id": np.arange(40) // 2, "dx": np.arange(40) + 100})
    paired = heteromia.inferability(history, history[::2], k=1)
    assert paired.top_k["measured"].item() == 1


def test_a_label_like_no_column_gets_the_columns(refusal, here):
    events().to_csv("t.csv", index=False)
    message = refusal("run", "--dry-run", "--data", "t.csv", "--label", "zzz")
    assert all(f"'{name}'" in message for name in NAMES)
