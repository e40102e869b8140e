"""A pretrained ONNX model as an encoder, from a folder or from Hugging Face."""

import hashlib
import json
import re
from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from heteromia.adapters.protocol import library
from heteromia.arrays import Floats
from heteromia.encoders.protocol import Encoder
from heteromia.errors import InputError
from heteromia.names import quoted
from heteromia.runtime import limits
from heteromia.runtime.files import user_path
from heteromia.runtime.progress import announce

_GRAPHS = "onnx/model.onnx", "model.onnx"
_BARE_GRAPH = 20_000_000
"""Bytes, under which its weights may be in a further file."""
_BESIDE = {"text": "tokenizer.json", "image": "preprocessor_config.json"}
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_POOLED = "sentence_embedding", "text_embeds", "image_embeds"
_USUAL_SIDE = 224
_WHO = "A pretrained encoder"


def pretrained(name: str, kind: str) -> Encoder:
    """For a column of this `kind`: "text" or "image"."""
    runtime, is_folder = library("onnxruntime", _WHO), user_path(name).is_dir()
    if not (is_folder or _HUB_NAME.fullmatch(name)):
        raise InputError(
            f"The encoder {quoted(name)} is no folder, and no Hugging Face name such as "
            "Xenova/all-MiniLM-L6-v2."
        )
    graph, beside = _in_folder(user_path(name), kind) if is_folder else _from_the_hub(name, kind)
    options = runtime.SessionOptions()
    options.log_severity_level = 4  # its errors are raised too
    try:
        session = runtime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        takes = "image" if len(session.get_inputs()[0].shape) == 4 else "text"
        if takes != kind or (kind == "text" and not beside):
            lack = f"is one of {takes}s" if takes != kind else f"has no {_BESIDE[kind]}"
            raise InputError(
                f"The encoder {quoted(name)} {lack}, and the column is of kind {kind}. A card can "
                "give each column its own `encoder`."
            )
        inputs = _text_inputs(beside) if kind == "text" else _image_inputs(session, beside)
    except InputError:
        raise
    except Exception as error:  # neither library has a class for all of its errors
        raise InputError(f"The encoder {quoted(name)} cannot be opened: {error}") from None
    shown = user_path(name).name if is_folder else name
    weights = sorted(graph.parent.glob(f"{graph.name}*"))  # a large one has them in further files
    digest = _sha256([*weights, *filter(None, [beside])])
    return Encoder(shown, digest, partial(_embedded, shown, session, inputs))


def _in_folder(folder: Path, kind: str) -> tuple[Path, Path | None]:
    usual = [folder / each for each in _GRAPHS if (folder / each).is_file()]
    if len(graphs := usual[:1] or [*folder.glob("*.onnx")]) != 1:
        raise InputError(f"The encoder's folder {folder} needs a model.onnx, or just one *.onnx.")
    beside = folder / _BESIDE[kind]
    return graphs[0], beside if beside.is_file() else None


def _from_the_hub(name: str, kind: str) -> tuple[Path, Path | None]:
    """Once it is in Hugging Face's own cache, nothing is asked again."""
    hub = library("huggingface_hub", _WHO)

    def file(*paths: str) -> Path | None:
        for is_offline, path in product((True, False), paths):
            if not is_offline:
                announce(f"Downloading {name}")
            try:
                return Path(hub.hf_hub_download(name, path, local_files_only=is_offline))
            except hub.errors.EntryNotFoundError as error:
                if not is_offline and isinstance(error, hub.errors.LocalEntryNotFoundError):
                    raise  # the hub was not reached
        return None

    try:
        if graph := file(*_GRAPHS):
            if graph.stat().st_size < _BARE_GRAPH and b"model.onnx_data" in graph.read_bytes():
                file(*(f"{each}_data" for each in _GRAPHS))
            return graph, file(_BESIDE[kind])
    except Exception as error:
        cause = type(error).__name__
        raise InputError(
            f"The encoder {quoted(name)} is no folder here, and could not be downloaded from "
            f"Hugging Face ({cause}). Check its name, or give a folder."
        ) from None
    raise InputError(f"{quoted(name)} has no model.onnx. Give a model that was exported to ONNX.")


def _sha256(files: Sequence[Path]) -> str:
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as stream:
            while chunk := stream.read(2**20):
                digest.update(chunk)
    return digest.hexdigest()


def _text_inputs(tokenizer_file: Path | None) -> Any:
    settings = json.loads(Path(str(tokenizer_file)).read_text(encoding="utf-8"))
    pad = (settings.get("padding") or {}).get("pad_id", 0)
    # Its own would pad each text to a fixed length, and cut it short.
    cut = {"max_length": limits.TEXT_TOKENS, "strategy": "LongestFirst", "stride": 0}
    settings |= {"padding": None, "truncation": cut | {"direction": "Right"}}
    tokenizer = library("tokenizers", _WHO).Tokenizer.from_str(json.dumps(settings)).compile()

    def inputs(texts: Sequence[str]) -> dict[str, Any]:
        tokens = [tokenizer.encode(text).ids or [pad] for text in texts]
        lengths = np.array([*map(len, tokens)])
        is_token = np.arange(lengths.max()) < lengths[:, None]
        ids = np.full(is_token.shape, pad, np.int64)
        ids[is_token] = np.concatenate(tokens)
        mask = is_token.astype(np.int64)
        return {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * mask}

    return inputs


def _image_inputs(session: Any, settings_file: Path | None) -> Any:
    """Channels come first. Without settings, the values run from 0 to 1."""
    settings = json.loads(settings_file.read_text(encoding="utf-8")) if settings_file else {}
    first = session.get_inputs()[0]
    _, channels, *shape = first.shape
    stated = settings.get("crop_size") or settings.get("size") or _USUAL_SIDE
    side = min(stated.values()) if isinstance(stated, dict) else stated
    height, width = (each if isinstance(each, int) else side for each in shape)
    mean, spread = settings.get("image_mean", 0), settings.get("image_std", 1)

    def inputs(images: Sequence[Any]) -> dict[str, Any]:
        mode = "L" if channels == 1 else "RGB"
        pixels = np.array([np.atleast_3d(i.convert(mode).resize((width, height))) for i in images])
        return {
            first.name: ((pixels / 255 - mean) / spread).transpose(0, 3, 1, 2).astype("float32")
        }

    return inputs


def _embedded(name: str, session: Any, inputs: Any, items: Sequence[Any]) -> Floats:
    """The model's own pooled output, or else the mean over its tokens or its pixels."""
    if session.get_inputs()[0].shape[0] == 1 < len(items):
        return np.vstack([_embedded(name, session, inputs, [each]) for each in items])
    given, outputs = inputs(items), [each.name for each in session.get_outputs()]
    try:
        fed = {each.name: given[each.name] for each in session.get_inputs()}
        (found,) = session.run([next((n for n in _POOLED if n in outputs), outputs[0])], fed)
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"The encoder {quoted(name)} cannot be run ({cause}).") from None
    if found.ndim == 3:
        mask = given.get("attention_mask", np.ones(found.shape[:2]))[:, :, None]
        return np.asarray((found * mask).sum(axis=1) / mask.sum(axis=1))
    return np.asarray(found.mean(axis=(2, 3)) if found.ndim == 4 else found)
