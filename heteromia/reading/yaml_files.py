"""The YAML in which people write studies and cards."""

import re
from pathlib import Path
from typing import Any

import yaml

from heteromia.errors import InputError
from heteromia.names import quoted
from heteromia.reading.decoding import detect_encoding
from heteromia.runtime import limits
from heteromia.voice import option


def _problem(text: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=text, problem_mark=mark)


class _TextLoader(yaml.SafeLoader):
    """Leaves typing to the models, so that a site called NO or 01 is not turned into False or 1."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth = self._values = self._aliased = self._deepest = 0
        self._extents: dict[yaml.Node, tuple[int, int]] = {}
        """The values in each node and its depth, as they will be with its aliases written out."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        mark, is_alias = self.get_mark(), self.check_event(yaml.AliasEvent)
        self._depth += 1
        values_before, deepest_before, self._deepest = self._values, self._deepest, self._depth
        if self._depth <= limits.NESTING:
            node: Any = super().compose_node(parent, index)
            if is_alias:  # one inside its own anchor has no extent yet, and no end
                values, depth = self._extents.get(node, (0, limits.NESTING))
                self._values, self._aliased = self._values + values, self._aliased + values
                self._deepest += depth
            else:
                self._values += 1 + (len(node.value) // 100 if isinstance(node.value, str) else 0)
                self._extents[node] = (self._values - values_before, self._deepest - self._depth)
        if self._deepest > limits.NESTING:
            raise _problem(f"it is nested more than the limit of {limits.NESTING} deep", mark)
        if self._aliased > limits.YAML_ALIASED_VALUES:
            most = f"{limits.YAML_ALIASED_VALUES:,}"
            raise _problem(f"its aliases stand for more than the limit of {most} values", mark)
        self._depth, self._deepest = self._depth - 1, max(deepest_before, self._deepest)
        return node

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            value = super().construct_object(node, deep)
            if isinstance(value, str):
                value.encode()
        except (ValueError, LookupError, AttributeError, TypeError):
            kind = node.tag.rpartition(":")[2]
            raise _problem(f"a value is no {kind}", node.start_mark) from None
        return value

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key.value, str):
                if key.value in seen:
                    raise _problem(f"the key {quoted(key.value)} is given twice", key.start_mark)
                seen.add(key.value)
        if isinstance(node, yaml.MappingNode):
            self.flatten_mapping(node)
            values = {key.value: value for key, value in node.value if isinstance(key.value, str)}
            if "estimator" in values and "params" in values:
                _keep_types(values["params"])
        return super().construct_mapping(node, deep)


def _keep_types(node: yaml.Node) -> None:
    """An estimator's settings have no model of ours to type them."""
    if isinstance(node, yaml.CollectionNode):
        for item in node.value:
            for part in item if isinstance(item, tuple) else [item]:
                _keep_types(part)
    elif isinstance(node, yaml.ScalarNode) and not node.style and node.tag.endswith(":str"):
        tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, node.value, (True, False))  # type: ignore[no-untyped-call]
        if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+", node.value):  # PyYAML's YAML is 1.1
            tag = "tag:yaml.org,2002:float"
        node.tag = tag if tag.endswith((":int", ":float", ":bool", ":null")) else node.tag


_TextLoader.yaml_implicit_resolvers = {}
_TextLoader.add_implicit_resolver(
    "tag:yaml.org,2002:null", re.compile("^(~|null|)$"), ["~", "n", ""]
)
_TextLoader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile("^<<$"), ["<"])


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            raw = file.read(limits.YAML_BYTES + 1)
        if len(raw) > limits.YAML_BYTES:
            raise InputError(
                f"it is over the limit of {limits.YAML_BYTES // 1024**2} MB for a study or a card. "
                f"Give a table with {option('--data')}."
            )
        loaded = yaml.load(raw.decode(detect_encoding(raw)), _TextLoader)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", "it is not text")
        raise InputError(f"{path}{where} is not valid YAML: {problem}.") from None
    if not isinstance(loaded, dict):
        raise InputError(
            f"{path} must be YAML with `key: value` lines. Give a table with {option('--data')}."
        )
    return loaded
