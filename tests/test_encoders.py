"""Columns of text, images and embeddings."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

import heteromia
from heteromia.datasets.card import card_for, load_card
from heteromia.datasets.encoding import to_dataset
from heteromia.datasets.table import read_table
from heteromia.encoders.columns import with_encodings
from heteromia.encoders.images import opened
from heteromia.errors import InputError
from heteromia.runtime import limits

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore")]
rng = np.random.default_rng
WORDS = ["[PAD]", "[UNK]", "good", "bad", "phone", "film", "meal", *(f"w{n}" for n in range(40))]
TABLE = rng(0).normal(size=(len(WORDS), 5)).astype(np.float32)


def reviews(rows=240):
    label, site = np.arange(rows) % 2, np.arange(rows) // 2 % 3
    filler = rng(0).choice(WORDS[7:], (rows, 3))
    text = [
        f"{WORDS[2 + y]} {WORDS[4 + s]} {' '.join(f)}"
        for y, s, f in zip(label, site, filler, strict=True)
    ]
    return pd.DataFrame({"review": text, "label": label, "site": np.array(WORDS[4:7])[site]})


def pictures(folder="scans", rows=12):
    Path(folder).mkdir()
    for row in range(rows):
        pixels = rng(row).integers(100, size=(20, 30, 3)) + 100 * (row % 2)
        Image.fromarray(pixels.astype(np.uint8)).save(f"{folder}/{row}.png")
    table = pd.DataFrame(
        {"scan": [f"{row}.png" for row in range(rows)], "label": np.arange(rows) % 2}
    )
    table.assign(site=np.arange(rows) // 2 % 3).to_csv(f"{folder}/t.csv", index=False)
    return f"{folder}/t.csv"


def save_graph(folder, node, given, gives, weights=()):
    Path(folder).mkdir()
    graph = helper.make_graph([node], "g", given, [gives], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    Path(folder, "model.onnx").write_bytes(model.SerializeToString())


def text_encoder(folder="words"):
    """It looks each word up in `TABLE`. Its tokenizer pads to 8 and cuts at 2, as real ones do."""
    ids = helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["rows", "tokens"])
    hidden = helper.make_tensor_value_info("hidden", TensorProto.FLOAT, ["rows", "tokens", 5])
    lookup = helper.make_node("Gather", ["table", "input_ids"], ["hidden"])
    save_graph(folder, lookup, [ids], hidden, [numpy_helper.from_array(TABLE, "table")])
    vocabulary = {word: place for place, word in enumerate(WORDS)}
    settings = {
        "version": "1.0",
        "truncation": {"max_length": 2},
        "padding": {"strategy": {"Fixed": 8}, "pad_id": 0},
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
    }
    Path(folder, "tokenizer.json").write_text(json.dumps(settings))
    return folder


def image_encoder(folder="pixels"):
    shape = helper.make_tensor_value_info
    given, gives = (shape(name, TensorProto.FLOAT, [1, 3, 8, 8]) for name in ("x", "y"))
    save_graph(folder, helper.make_node("Identity", ["x"], ["y"]), [given], gives)
    settings = {"image_mean": [0.5, 0.5, 0.5], "image_std": [0.5, 0.25, 0.1]}
    Path(folder, "preprocessor_config.json").write_text(json.dumps(settings))
    return folder


def encoded(file, **settings):
    card = card_for(file, label="label", **settings)
    return with_encodings(read_table(card), card)


def vectors(table, file="t.csv", **settings):
    table.to_csv(file, index=False)
    return next(iter(encoded(file, **settings).encoded.values())).vectors


@pytest.mark.parametrize("is_pretrained", [False, True])
def test_a_texts_numbers_do_not_depend_on_the_other_rows(is_pretrained):
    settings = {"text": ["review"], "encoder": text_encoder() if is_pretrained else None}
    table = reviews(40).assign(review=lambda t: t["review"].mask(t.index == 1, "good"))
    whole = vectors(table, **settings)
    np.testing.assert_allclose(whole[:2], vectors(table[:2], **settings), atol=1e-6)
    if is_pretrained:
        means = [TABLE[[*map(WORDS.index, text.split())]].mean(axis=0) for text in table["review"]]
        np.testing.assert_allclose(whole, means, atol=1e-6)


def test_texts_that_a_model_cannot_tell_apart_are_never_challenged():
    texts = ["Good phone!", "good phone", "很好", "很差", "", "NA"]
    pd.DataFrame({"review": texts, "label": [0] * 5 + [1]}).to_csv("t.csv", index=False)
    dataset = to_dataset(encoded("t.csv", text=["review"]))
    assert dataset.repeated.tolist() == [True, True, False, False, False, False]


def test_a_pretrained_image_encoder_gets_what_its_settings_ask_for():
    found = encoded(pictures(), image=["scan"], encoder=image_encoder()).encoded["scan"]
    mean = np.asarray(Image.open("scans/1.png")).mean(axis=(0, 1)) / 255
    np.testing.assert_allclose(found.vectors[1], (mean - 0.5) / [0.5, 0.25, 0.1], atol=0.03)
    files = Path("pixels/model.onnx"), Path("pixels/preprocessor_config.json")
    assert (
        found.encoder_sha256 == hashlib.sha256(b"".join(f.read_bytes() for f in files)).hexdigest()
    )


def test_an_image_is_the_same_however_it_was_saved():
    grey = np.linspace(0, 255, 24).reshape(4, 6).round().astype(np.uint8)
    Image.fromarray(grey.astype(np.uint16) * 16).save("12-bit.png")
    Image.fromarray(np.dstack([0 * grey, 255 - grey]), "LA").save("transparent.png")
    (turned := Image.Exif())[274] = 3
    Image.fromarray(grey[::-1, ::-1]).save("turned.png", exif=turned)
    for name in ("12-bit", "transparent", "turned"):
        np.testing.assert_allclose(
            np.asarray(opened(Path(f"{name}.png").read_bytes()))[..., 0], grey, atol=1
        )


@pytest.mark.parametrize("fault", ["missing", "broken", "pixels"])
def test_a_bad_image_is_named(fault, refusal, monkeypatch):
    file, image = pictures(), Path("scans/7.png")
    if fault == "missing":
        image.unlink()
    elif fault == "broken":
        image.write_bytes(image.read_bytes()[:200])
    else:
        monkeypatch.setattr(limits, "IMAGE_PIXELS", 1000)
        Image.new("L", (40, 40)).save(image)
    message = refusal("inspect", file, "--image", "scan")
    assert "'scan', row 9" in message and "7.png" in message and fault in message


def test_embeddings_are_read_whole_from_a_parquet_column_of_lists():
    given, table = (
        rng(0).normal(size=(24, 1200)).astype(np.float32),
        reviews(24).drop(columns="review"),
    )
    table.assign(vector=[*given]).to_parquet("t.parquet")
    np.testing.assert_array_equal(encoded("t.parquet").encoded["vector"].vectors, given)
    table.assign(vector=[*given[:-1], given[-1, 1:]]).to_parquet("t.parquet")
    with pytest.raises(InputError, match="a list of 1,200 finite numbers in each row: row 24"):
        encoded("t.parquet")
    table.assign(codes=[[n, n + 1] for n in range(24)]).to_parquet("t.parquet")
    assert not encoded("t.parquet").encoded


def test_heterogeneity_names_the_column_and_not_its_numbers():
    found = heteromia.heterogeneity(
        reviews(), label="label", site="site", text=["review"], permutations=19
    )
    assert (found["p_value"] == 0.05).all() and found["drivers"][0] == {"review": pytest.approx(1)}


def test_what_cannot_be_encoded_is_refused_with_its_cause(refusal):
    reviews().to_csv("t.csv", index=False)
    text = "inspect", "t.csv", "--text", "review"
    assert "--text or --image" in refusal("inspect", "t.csv", "--encoder", "a/b")
    assert "is no folder" in refusal(*text, "--encoder", "./absent")
    assert "is one of images" in refusal(*text, "--encoder", image_encoder())
    Path("pixels/model.onnx").write_text("no model")
    assert "cannot be opened" in refusal(*text, "--encoder", "pixels")
    assert "is the label" in refusal(*text, "--label", "review")
    reviews().assign(review="x" * (limits.TEXT_CHARACTERS + 1))[:12].to_csv("t.csv", index=False)
    with pytest.raises(InputError, match="must have at most 100,000 characters"):
        heteromia.heterogeneity("t.csv", label="label", site="site", text=["review"])


def test_a_starting_card_keeps_the_kind_and_finds_its_encoder(answer):
    reviews().to_csv("t.csv", index=False)
    words = (
        "--label",
        "label",
        "--text",
        "review",
        "--encoder",
        text_encoder(),
        "--card",
        "c/t.yaml",
    )
    assert answer("inspect", "t.csv", *words)["columns"][0]["numbers"] == 5
    assert load_card("c/t.yaml").columns["review"].encoder == str(Path("words").resolve())


@pytest.mark.parametrize(
    ("lines", "setting", "rows"),
    [
        (['"Fine," he said', 'a 5" screen', '"never closed', "plain", 'so "it" goes'], "", 25),
        (['"two', 'lines"', "plain", "plain", "plain"], "", None),
        (['"two', 'lines"', "plain", "plain", "plain"], "text", 25),
    ],
)
def test_quotes_that_are_part_of_the_text_lose_no_row(lines, setting, rows):
    lines = [*lines, *(f"line {n}" for n in range(20))]
    Path("t.txt").write_text("".join(f"{n % 2}\t{line}\n" for n, line in enumerate(lines)))
    card = card_for("t.txt", text=["s"], read={"names": ["y", "s"], "quotes": setting or None})
    if rows:
        assert read_table(card).frame["s"].tolist() == lines
    else:
        with pytest.raises(InputError, match="`quotes` to text, or to marks"):
            read_table(card)


@pytest.mark.slow
def test_a_study_of_images_notices_that_one_has_changed(server, cli):
    words = "--data", pictures(rows=150), "--label", "label", "--site", "site", "--image", "scan"
    how = "--preset", "quick", "--seeds", 1, "--ratios", "0,1", "--attacks", "loss,blind"
    assert cli("run", *words, *how, "--out", "first")[0] == 0
    report = Path("first/report.md").read_text()
    assert "Table 2" in report and "only the model on top of the encoder is attacked" in report
    assert "an encoder's numbers are none" in report
    Image.new("RGB", (5, 5), "red").save("scans/3.png")
    assert cli("run", *words, *how, "--out", "second")[0] == 0
    first, second = map(heteromia.load_run, ("first", "second"))
    about = [run.manifest["datasets"]["t"]["encoded"]["scan"] for run in (first, second)]
    assert about[0]["content_sha256"] != about[1]["content_sha256"]
    assert not first.heterogeneity["distance"].equals(second.heterogeneity["distance"])
    table = pd.read_csv("scans/t.csv").assign(scan=lambda t: "scans/" + t["scan"])
    alike = {"label": "label", "site": "site", "preset": "quick", "seeds": 1, "ratios": [0, 1]}
    from_python = heteromia.run(data=table, image=["scan"], attacks=["loss", "blind"], **alike)
    assert from_python.results["auc"].equals(second.results["auc"])
    Path("scans/3.png").unlink()
    status, _, err = cli("run", *words, *how, "--out", "third")
    assert (status, "3.png is missing" in err, Path("third").exists()) == (2, True, False)
