"""`heteromia audit` on saved predictions."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.metrics import roc_auc_score

rng = np.random.default_rng


def audit_file(cli, tmp_path, frame):
    frame.to_csv(tmp_path / "p.csv", index=False)
    status, out, err = cli("audit", tmp_path / "p.csv", "--json")
    return json.loads(out, parse_constant=pytest.fail) if status == 0 else (status, err)


def predictions(confidence, member):
    label = np.arange(len(member)) % 2 * 2
    second = np.where(label == 2, confidence, 1 - confidence)
    return pd.DataFrame({"member": member, "label": label, "p_2": second, "p_0": 1 - second})


def test_saved_predictions_equal_sklearns_auc_and_explain_nulls(cli, tmp_path):
    member = np.repeat([1, 0], 50)
    confidence = (0.7 * rng(0).random(100) + 0.3 * member).round(1)
    found = audit_file(cli, tmp_path, predictions(confidence, member).round(6))
    loss = found["attacks"][0]
    assert (loss["attack"], loss["auc"]) == (
        "loss",
        pytest.approx(roc_auc_score(member, confidence)),
    )
    assert loss["tpr_at_0.1pct_fpr"] is None
    assert any("needs 1,000 non-members" in note for note in found["notes"])


@pytest.mark.parametrize(
    "member", [np.repeat([1, 0], 200), np.repeat([0, 1], 200)], ids=["first", "last"]
)
def test_equal_predictions_are_chance_in_any_order(cli, tmp_path, member):
    for row in audit_file(cli, tmp_path, predictions(np.ones(400), member))["attacks"]:
        assert (row["auc"], row["advantage"], row["tpr_at_1pct_fpr"]) == (0.5, 0, 0)


def test_sites_separate_membership_from_site_recognition(cli, tmp_path):
    site = np.repeat(["NA", "NA", "far"], 300)
    confidence = 0.5 * rng(0).random(900) + 0.5 * (site == "NA")
    found = audit_file(
        cli, tmp_path, predictions(confidence, np.repeat([1, 0, 0], 300)).assign(site=site)
    )
    loss = found["attacks"][0]
    assert (loss["auc"], loss["auc_membership"], loss["auc_site"]) == pytest.approx(
        (0.75, 0.5, 1), abs=0.05
    )
    assert found["verdict"]["leaks"] is False
    assert "sites" in found["warnings"][0]


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("member", 2, "member is not 1 or 0"),
        ("p_0", 7, "not a probability"),
        ("p_0", 0.01, "do not sum to 1"),
        ("label", 9, "no p_ column"),
    ],
)
def test_bad_predictions_name_their_row(cli, tmp_path, column, value, message):
    frame = predictions(np.full(20, 0.5), np.repeat([1, 0], 10))
    frame.loc[3, column] = value
    status, err = audit_file(cli, tmp_path, frame)
    assert status == 2
    assert message in err
    assert "row 5" in err


MEMBER = np.repeat([1, 0], 150)
CONFIDENCE = (0.5 + 0.3 * rng(0).random(300) + 0.12 * MEMBER).round(2)
CLEAN = predictions(CONFIDENCE, MEMBER).round(2).rename(columns={"p_2": "p_1"})
CLEAN["label"] //= 2
AUC = roc_auc_score(MEMBER, CONFIDENCE)
SPLIT = np.where(MEMBER, "train", "test")


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"split": SPLIT, "y_true": CLEAN["label"], "y_score": CLEAN["p_1"]}),
        CLEAN.drop(columns="p_0"),
        CLEAN[["member", "label"]].assign(logit_0=0, logit_1=logit(CLEAN["p_1"]).round(9)),
        CLEAN.assign(p_value=rng(1).random(300)),
        CLEAN.assign(p_value=rng(1).random(300) / 100),
        CLEAN.assign(p_dose=rng(1).random(300)),
        CLEAN.rename(columns={"p_0": "prob_0", "p_1": "prob_1"}).assign(loss=-CONFIDENCE),
        CLEAN.reset_index(),
        CLEAN[["member", "label"]].assign(logit_1=logit(CLEAN["p_1"]).round(9), logit_gap=3),
    ],
    ids=lambda frame: " ".join(frame),
)
def test_other_ways_to_save_them_give_the_same_auc(cli, tmp_path, frame):
    found = audit_file(cli, tmp_path, frame)
    assert (found["attacks"][0]["auc"], found["warnings"]) == (pytest.approx(AUC), [])


def test_members_and_non_members_in_two_files(answer, refusal, here):
    for name, rows in CLEAN.groupby(SPLIT):
        rows.drop(columns="member").to_csv(f"{name}.csv", index=False)
        rows.to_csv(f"{name}-marked.csv", index=False)
    assert answer("audit", "train.csv", "test.csv")["attacks"][0]["auc"] == pytest.approx(AUC)
    assert answer("audit", "test.csv", "train.csv")["verdict"]["leaks"] is None
    assert "says otherwise" in refusal("audit", "test-marked.csv", "train-marked.csv")


@pytest.mark.parametrize(
    ("frame", "named"),
    [
        (CLEAN.assign(member=1 - MEMBER), "check the member column"),
        (CLEAN.rename(columns={"p_0": "p_1", "p_1": "p_0"}), "'p_0', 'p_1' look reversed"),
    ],
    ids=["member", "classes"],
)
def test_reversed_columns_are_never_no_leak(cli, tmp_path, frame, named):
    found = audit_file(cli, tmp_path, frame)
    assert found["verdict"]["leaks"] is None
    assert named in found["warnings"][0]
    assert "no leak" not in cli("audit", tmp_path / "p.csv")[1]


def test_an_unused_column_that_differs_is_named_and_can_be_the_site(cli, answer, tmp_path):
    is_north = rng(2).random(300) < np.where(MEMBER, 0.85, 0.15)
    frame = predictions(0.5 + 0.2 * rng(3).random(300) + 0.25 * is_north, MEMBER)
    frame = frame.assign(hospital=np.where(is_north, "N", "S"), sex=rng(4).choice([*"fm"], 300))
    (warning,) = audit_file(cli, tmp_path, frame)["warnings"]
    assert "unused column 'hospital'" in warning
    found = answer("audit", tmp_path / "p.csv", "--site", "hospital")
    assert found["verdict"]["leaks"] is False
    assert found["attacks"][0]["auc"] > 0.75 > 0.6 > found["attacks"][0]["auc_membership"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"label": CLEAN["label"], "score": CONFIDENCE}, "as a confidence would be"),
        ({"label": CLEAN["label"], "score": CLEAN["p_1"], "p": 0.1}, "which of 'p', 'score'"),
        ({"actual": CLEAN["label"], "class": 1, "p_1": CLEAN["p_1"]}, "Call it label"),
    ],
)
def test_a_column_with_two_meanings_is_not_guessed(cli, tmp_path, columns, message):
    assert message in audit_file(cli, tmp_path, pd.DataFrame({"member": MEMBER} | columns))[1]
