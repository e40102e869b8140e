"""ONNX graphs, which is how PyTorch's and other frameworks' models come in."""

import copy
import pickle
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from heteromia.adapters.onnx_trees import attributes_of, ensemble_of
from heteromia.adapters.pairs import scores_by_class
from heteromia.adapters.protocol import (
    Adapter,
    FittedCategories,
    Spellings,
    Task,
    in_batches,
    is_from,
    library,
)
from heteromia.adapters.trees import Ensemble
from heteromia.adapters.walking import TreeArrays
from heteromia.arrays import Floats
from heteromia.errors import InputError

_COMPARING = ("SVM", "Scan", "CDist")
_STRUCTURE = (
    r"(ir|model|producer)_version|producer_name|domain|opset_import\..*|graph\.name"
    r"|graph\.(input|output|value_info)\.(name|type\..*)|graph\.initializer\.(name|dims|data_type)"
    r"|graph\.node\.(name|input|output|op_type|domain|trees\.nodes_modes|attribute\.("
    r"ax[ie]s|to|perm|post_transform|multi_class|norm|zeros|keepdims|trans[AB]|n_targets"
    r"|classlabels_\w+|cats_strings|keys_strings|default_\w+|aggregate_function))"
)
_LOGARITHMS = {"Log", "LogSoftmax", "Softplus"}
_ROUNDING = 1e-4
_PROBED_SCALES, _PROBED_ROWS = (0.1, 1, 10, 100, 1_000), 64
_TYPES = {"float": np.float32, "double": np.float64, "string": object, "float16": np.float16}


class Onnx(Adapter):
    """Its model is an `onnx.ModelProto`, or an ONNX Runtime session."""

    gives_class_numbers = True
    _has_two_labels = False

    @classmethod
    def takes(cls, model: Any) -> bool:
        is_session = is_from(model, "onnxruntime") and hasattr(model, "get_inputs")
        return is_session or type(model).__name__ == "ModelProto"

    @classmethod
    def open(cls, name: str, content: bytes) -> Adapter | None:
        # A protocol buffer has no mark. A model's first field is its version, a small number.
        if not (name.lower().endswith(".onnx") or re.match(rb"\x08[\x03-\x1f]\x12", content)):
            return None
        adapter = cls(library("onnx").load_model_from_string(content))
        _ = adapter._session
        return adapter

    @cached_property
    def proto(self) -> Any:
        if not hasattr(self.model, "get_inputs"):
            return self.model
        content = self.model._model_bytes or Path(self.model._model_path).read_bytes()
        return library("onnx").load_model_from_string(content)

    def in_own_format(self) -> tuple[str, bytes]:
        return ".onnx", self.proto.SerializeToString()

    @cached_property
    def _session(self) -> Any:
        if hasattr(self.model, "get_inputs"):
            return self.model
        if any(tensor.external_data for tensor in self.proto.graph.initializer):
            raise InputError(
                "it keeps its weights in another file, which its checksum would not cover. Save "
                "it as one file: onnx.save(onnx.load(path), new_path)."
            )
        return session_of(self.proto)

    def _operators(self) -> set[str]:
        return {node.op_type for node in self.proto.graph.node}

    @property
    def _scores(self) -> Any:
        """The output that holds probabilities or numbers, and not the predicted class."""
        outputs = self._session.get_outputs()
        usable = [each for each in outputs if re.search("float|double", each.type)]
        if not usable:
            raise InputError("The ONNX model gives only a class, and every attack needs scores.")
        return next((each for each in usable if "prob" in each.name.lower()), usable[0])

    @property
    def task(self) -> Task:
        """One bare number is a score if the label has two values, and otherwise a prediction."""
        is_regressor = any(operator.endswith("Regressor") for operator in self._operators())
        if is_regressor and len(self._session.get_outputs()) == 1:
            transforms = [_attribute(node, "post_transform") for node in self.proto.graph.node]
            is_logistic = "Sigmoid" in self._operators() or b"LOGISTIC" in transforms
            return "classes" if is_logistic and self._has_two_labels else "number"
        shape = self._scores.shape
        has_several = "map" in self._scores.type or (len(shape) == 2 and shape[1] not in (1, None))
        is_classifier = any(operator.endswith("Classifier") for operator in self._operators())
        return "classes" if has_several or is_classifier or self._has_two_labels else "number"

    def knowing(self, labels: Any) -> Self:
        known = type(self)(self.model)
        vars(known).update(vars(self), _has_two_labels=pd.Series(labels).nunique() == 2)
        return known

    @property
    def classes(self) -> list[Any]:
        for node in reversed(self.proto.graph.node):
            for each in (each for each in node.attribute if each.name.startswith("classlabels_")):
                return [*map(bytes.decode, each.strings)] or [*each.ints]
        return []

    @property
    def columns(self) -> list[Any]:
        """Only a graph that has an input for each column names them."""
        inputs = self._session.get_inputs()
        return [each.name for each in inputs] if len(inputs) > 1 else []

    @property
    def width(self) -> int | None:
        last = (self._session.get_inputs()[0].shape or [None])[-1]
        return last if isinstance(last, int) else None

    def categories(self, spellings: Spellings) -> FittedCategories:
        inputs = self._session.get_inputs()
        return FittedCategories(texts={each.name for each in inputs if "string" in each.type})

    def describe(self, unnamed: set[Any]) -> str:
        return f"ONNX graph of {len(self.proto.graph.node)} nodes, from {self.proto.producer_name}"

    @property
    def libraries(self) -> dict[str, str]:
        return {"onnxruntime": library("onnxruntime").__version__}

    @cached_property
    def _gap(self) -> str:
        """An encoder that met gaps lists them as a category, spelt as Python prints them."""
        lists = (each.strings for node in self.proto.graph.node for each in node.attribute)
        known = {word for words in lists for word in words}
        return next((word for word in ("nan", "None") if word.encode() in known), "")

    def feeds(self, X: Any) -> dict[str, Any]:
        inputs, X = self._session.get_inputs(), self.picked(X)
        table = np.asarray(
            X.toarray() if hasattr(X, "toarray") else X, object if self.columns else None
        )
        parts = np.hsplit(table, len(inputs)) if self.columns else [table]
        found = {}
        for each, part in zip(inputs, parts, strict=True):
            kind = _kind_of(each)
            part = (
                np.where(pd.isna(part) | (part == ""), self._gap, part).astype(str)
                if kind == "string"
                else part
            )
            values = part.astype(_TYPES.get(kind, kind))
            found[each.name] = values.ravel() if len(each.shape) == 1 else values
        return found

    def predictions(self, X: Any) -> Floats:
        size = self._batch_size or 10_000
        return np.concatenate([self._run(self.feeds(rows)) for rows, _ in in_batches(X, size)])

    @property
    def _batch_size(self) -> int | None:
        """An export without a dynamic axis takes batches of one size only."""
        fixed = (self._session.get_inputs()[0].shape or [None])[0]
        return fixed if isinstance(fixed, int) and fixed > 0 else None

    def _run(self, feeds: dict[str, Any]) -> Floats:
        count, size = len(next(iter(feeds.values()))), self._batch_size
        if size:
            feeds = {name: np.resize(rows, (size, *rows.shape[1:])) for name, rows in feeds.items()}
        (given,) = self._session.run([self._scores.name], feeds)
        if isinstance(given, list):
            given = [[row[name] for name in self.classes] for row in given]
        return np.asarray(given, np.float64).reshape(size or count, -1)[:count]

    def probabilities(self, X: Any) -> Floats:
        given = self.predictions(X)
        if self._scores_pairs:
            return np.asarray(softmax(scores_by_class(given, len(self.classes)), axis=1))
        if given.shape[1] == 2 and np.allclose(given.sum(axis=1), 0, atol=1e-5):
            # A decision function and its negative. An SVM's graph has the second class's first.
            second = given[:, 0 if "SVMClassifier" in self._operators() else 1]
            return np.column_stack([expit(-second), expit(second)])
        seen = np.concatenate([given.ravel(), self._extreme_scores])
        lowest, highest = (pick(seen[~np.isnan(seen)], initial=0) for pick in (np.min, np.max))
        are_shares = lowest > -_ROUNDING and highest < 1 + _ROUNDING
        if given.shape[1] > 1:
            shares = given.clip(np.finfo(float).tiny, 1)
            totals = shares.sum(axis=1, keepdims=True)
            if np.allclose(given.sum(axis=1), 1, atol=1e-3) and given.min() > -_ROUNDING:
                return given.clip(0, 1)
            return np.asarray(shares / totals if are_shares else softmax(given, axis=1))
        if are_shares:
            return given[:, 0].clip(0, 1)
        if highest < _ROUNDING and self._operators() & _LOGARITHMS:
            return np.asarray(np.exp(given[:, 0]))
        return np.hstack([expit(-given), expit(given)])

    @cached_property
    def _extreme_scores(self) -> Floats:
        """Those of made-up rows, near and far. A probability stays within 0 and 1 even for these.

        The operators cannot tell: there are many ways to write a probability, and a network with
        a sigmoid inside it may end in a logit. Nor can the rows asked about, which may be few.
        """
        rng, scores = np.random.default_rng(0), list[Floats]()
        for scale in _PROBED_SCALES:
            feeds = {}
            for taken in self._session.get_inputs():
                kind = _kind_of(taken)
                sizes = [size if isinstance(size, int) else 1 for size in taken.shape[1:]]
                values: Any = scale * rng.normal(size=(self._batch_size or _PROBED_ROWS, *sizes))
                if kind == "string":
                    values = np.full(values.shape, self._gap)
                elif kind not in _TYPES:  # whole numbers may be places in a table
                    values = values > 0
                feeds[taken.name] = values.astype(_TYPES.get(kind, kind))
            with suppress(Exception):  # the rows asked about then decide alone
                scores.append(self._run(feeds).ravel())
        return np.concatenate([np.empty(0), *scores])

    @cached_property
    def _scores_pairs(self) -> bool:
        """Whether it hands on an SVM's own scores, which are one for each pair of classes."""
        makers = {name: node for node in self.proto.graph.node for name in node.output}
        node = makers[self._scores.name]
        while node.op_type in ("Cast", "Identity", "ZipMap") and node.input[0] in makers:
            node = makers[node.input[0]]
        is_bare_svm = node.op_type == "SVMClassifier" and not _attribute(node, "prob_a")
        return is_bare_svm and len(self.classes) > 2

    def _inputs_of(self, nodes: list[Any], X: Any) -> list[Floats]:
        """What these nodes are handed, after the graph's own steps."""
        onnx, feeds = library("onnx"), self.feeds(X)
        graph = onnx.ModelProto()
        graph.CopyFrom(self.proto)
        wanted = [node.input[0] for node in nodes]
        inner = [name for name in dict.fromkeys(wanted) if name not in feeds]
        graph.graph.output.extend(onnx.ValueInfoProto(name=name) for name in inner)
        found = dict(zip(inner, session_of(graph).run(inner, feeds), strict=True)) if inner else {}
        return [(found | feeds)[name] for name in wanted]

    def ensembles(self, X: Any, most_trees: int, like: Ensemble | None = None) -> list[Ensemble]:
        nodes = {n: node for n, node in enumerate(self.proto.graph.node) if _is_trees(node)}
        inputs = self._inputs_of([*nodes.values()], X)
        return [
            replace(
                ensemble_of(node, rows, most_trees // len(nodes), like),
                fold=number,
                owner=f"graph.node[{number}]",
                fields=("trees",),
                other_sums=(),
            )
            for (number, node), rows in zip(nodes.items(), inputs, strict=True)
        ]

    def encoded(self, X: Any) -> list[Any]:
        """Those of the steps that compare a row with stored ones."""
        nodes = [node for node in self.proto.graph.node if node.op_type.startswith(_COMPARING)]
        return self._inputs_of(nodes, X)

    def written_like(self, content: bytes) -> bytes | None:
        if content.startswith(pickle.PROTO):
            return None
        known = copy.deepcopy(self.proto)
        known.DiscardUnknownFields()
        return bytes(known.SerializeToString())

    def carried(self) -> Any:
        return _fields_of(self.proto)

    @property
    def structure(self) -> str:
        return _STRUCTURE

    def stripped(self) -> Any:
        """Without its notes."""
        bare = copy.deepcopy(self.proto)
        for message in (bare, bare.graph, *bare.graph.node, *bare.graph.initializer):
            message.ClearField("doc_string")
            message.ClearField("metadata_props")
        return bare


def _kind_of(taken: Any) -> str:
    return str(taken.type.removeprefix("tensor(").removesuffix(")"))


def _attribute(node: Any, name: str) -> Any:
    values = (stored for stored in node.attribute if stored.name == name)
    return next(map(library("onnx").helper.get_attribute_value, values), None)


def _is_trees(node: Any) -> bool:
    return bool(node.op_type.startswith("TreeEnsemble"))


def _fields_of(message: Any) -> Any:
    """Every field that a message has set, with tensors as arrays and attributes by their names."""
    if isinstance(message, bytes):
        with suppress(UnicodeDecodeError):
            return message.decode()
    if isinstance(message, list) or hasattr(message, "extend"):
        return [*map(_fields_of, message)]
    if not hasattr(message, "ListFields"):
        return message
    kind, given = type(message).__name__, {f.name: value for f, value in message.ListFields()}
    if kind == "TensorProto":
        given = {name: value for name, value in given.items() if not name.endswith("_data")}
        given["values"] = library("onnx").numpy_helper.to_array(message)
    elif kind == "GraphProto":
        used = {*_names_taken(message)}
        given["unused"] = [each for each in message.initializer if each.name not in used]
        given["initializer"] = [each for each in message.initializer if each.name in used]
    fields = {name: _fields_of(value) for name, value in given.items() if name != "attribute"}
    return fields | _attributes(message) if "attribute" in given else fields


def _names_taken(graph: Any) -> Iterator[str]:
    for node in graph.node:
        yield from node.input
        for inner in (each.g for each in node.attribute if each.HasField("g")):
            yield from _names_taken(inner)


def _attributes(node: Any) -> dict[str, Any]:
    stored = {name: _fields_of(value) for name, value in attributes_of(node).items()}
    if "support_vectors" in stored:
        count = stored.get("n_supports") or sum(stored["vectors_per_class"])
        stored["support_vectors"] = np.reshape(stored["support_vectors"], (count, -1))
    notes = {"doc_string": [node.doc_string, *(each.doc_string for each in node.attribute)]}
    if not _is_trees(node):
        return {"attribute": stored} | notes
    own = [name for name in stored if name.startswith(("nodes_", "class_", "base_values"))]
    trees = TreeArrays({name: stored.pop(name) for name in own})
    return {"attribute": stored, "trees": trees} | notes


def session_of(proto: Any) -> Any:
    runtime = library("onnxruntime")
    runtime.disable_telemetry_events()
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return runtime.InferenceSession(proto.SerializeToString(), options, ["CPUExecutionProvider"])


ADAPTERS = [Onnx]
