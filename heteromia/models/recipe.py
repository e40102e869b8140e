"""How a target model is trained. Reference models follow the same recipe."""

import hashlib
import json
from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, PrivateAttr, model_validator

from heteromia.errors import match_name
from heteromia.models import blueprints
from heteromia.settings import Settings, as_list

_FEDERATION = {"strategy", "proximal_mu", "server_learning_rate", "local_epochs"}
_NETWORK = {"hidden", "rounds", "batch_size", "learning_rate", "weight_decay", "observed_rounds"}
_PRIVACY = {"epsilon", "delta", "clip_norm"}
Width = Annotated[int, Field(ge=1, le=8192)]
Kind = Literal["federated", "central", "logistic", "forest", "boosting", "estimator"]
Features = Literal["standardised", "integers", "table", "categories"]
_LONGEST_LABEL = 70


class Model(Settings):
    kind: Kind = "federated"
    name: str | None = Field(default=None, min_length=1)
    estimator: str | None = None
    """The import path of a scikit-learn-style classifier, or of a function that makes one."""
    params: Annotated[dict[str, Any], BeforeValidator(lambda p: blueprints.written(p or {}))] = {}
    features: Features | Literal["auto"] = "standardised"
    hidden: Annotated[tuple[Width, ...], BeforeValidator(as_list)] = Field(
        default=(128, 64), min_length=1
    )
    rounds: int = Field(default=100, ge=1, le=100_000)
    """Rounds of a federation, or epochs of central training."""
    local_epochs: int = Field(default=1, ge=1, le=1_000)
    batch_size: int = Field(default=64, ge=1, le=100_000)
    learning_rate: float = Field(default=1e-3, gt=0)
    strategy: Literal["fedavg", "fedprox", "fedadam"] = "fedavg"
    proximal_mu: float = Field(default=1.0, gt=0)
    server_learning_rate: float = Field(default=0.01, gt=0)
    weight_decay: float = Field(default=0.0, ge=0)
    epsilon: float | None = Field(default=None, ge=0.01, le=1_000)
    """Train with DP-SGD at this budget for the whole of training."""
    delta: float = Field(default=1e-5, gt=0, lt=1)
    clip_norm: float = Field(default=1.0, gt=0)
    observed_rounds: int = Field(default=5, ge=1, le=1_000)
    """How many evenly spaced rounds, ending with the last, a white-box attacker sees."""
    _given: Any = PrivateAttr(None)

    @model_validator(mode="wrap")
    @classmethod
    def _from_any_form(cls, given: Any, validate: Any) -> Any:
        """A kind, an import path, a mapping, or an estimator itself."""
        estimator = None
        if isinstance(given, str):
            is_path = ":" in given or "." in given
            kind = None if is_path else match_name("model", given, get_args(Kind))
            given = {"kind": kind} if kind else {"estimator": given}
        elif hasattr(given, "fit"):
            given = {"estimator": given}
        if isinstance(given, Mapping) and (named := given.get("estimator")) is not None:
            if isinstance(named, str):
                found = blueprints.from_call(named)
            elif isinstance(named, type) or given.get("params") or not hasattr(named, "get_params"):
                raise ValueError("give an import path, or an instance that has get_params")
            else:
                estimator, found = named, blueprints.from_object(named)
            if isinstance(more := given.get("params") or {}, Mapping):
                more = found["params"] | dict(more)
            given = {"kind": "estimator", "features": "auto", **given, **found, "params": more}
        model = validate(given)
        if estimator is not None:
            model._given = estimator
        return model

    @property
    def given(self) -> Any:
        """The estimator itself, if it came as an object."""
        return self._given

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash((self.kind, self.name, self.estimator))

    @property
    def is_network(self) -> bool:
        return self.kind in ("federated", "central")

    @property
    def encoding(self) -> Literal["standardised", "integers"]:
        """Of the features as a matrix, which attacks get even where the model gets a table."""
        return "integers" if self.features == "integers" else "standardised"

    @property
    def watched(self) -> list[int]:
        count = min(self.observed_rounds, self.rounds)
        return [step * self.rounds // count for step in range(1, count + 1)]

    @property
    def label(self) -> str:
        """Its name; or else its kind, and whatever differs from the defaults."""
        if self.name:
            return self.name
        if self.estimator:
            return self._estimators_label(in_full=not self.has_checksum_label)
        changes = self.model_dump(exclude_defaults=True, exclude={"kind"})
        if "hidden" in changes:
            changes["hidden"] = "-".join(map(str, self.hidden))
        shown = (f"{key}={str(value).removesuffix('.0')}" for key, value in changes.items())
        return " ".join([self.kind, *shown])

    @property
    def has_checksum_label(self) -> bool:
        """Its settings are too long, or too nested, to stand in its label."""
        if self.name or not self.estimator:
            return False
        in_full = self._estimators_label(in_full=True)
        return len(in_full) > _LONGEST_LABEL or "{" in in_full

    def _estimators_label(self, in_full: bool) -> str:
        kind = str(self.estimator).rpartition(":")[2]
        settings = self.params | ({} if self.features == "auto" else {"features": self.features})
        if in_full:
            return " ".join([kind, *(f"{key}={value}" for key, value in settings.items())])
        return f"{kind} {hashlib.sha256(json.dumps(settings).encode()).hexdigest()[:6]}"

    def training_bytes(self, rows: int, features: int, classes: int, references: int) -> int:
        """About what one worker holds while it trains the target, or its reference models."""
        sizes = (features, *self.hidden, classes)
        parameters = sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(sizes))
        copies = 8 + 2 * max(4 * len(self.watched), references)
        activations = 2 * len(sizes) * min(self.batch_size, rows) * max(sizes)
        return 4 * (copies * parameters + activations) if self.is_network else 0

    @model_validator(mode="after")
    def _every_setting_applies(self) -> Self:
        # A defence that is silently ignored would be reported as a defence that does not work.
        idle = set()
        if self.kind == "estimator" and not self.estimator:
            raise ValueError("give `estimator`, an import path such as xgboost:XGBClassifier")
        if self.kind != "estimator":
            idle |= {"estimator", "params"}
            idle |= {"features"} if self.features not in ("standardised", "integers") else set()
        if self.kind != "federated":
            idle |= _FEDERATION
        if not self.is_network:
            idle |= _NETWORK | _PRIVACY
        if self.epsilon is None:
            idle |= _PRIVACY
        if self.strategy != "fedprox":
            idle.add("proximal_mu")
        if self.strategy != "fedadam":
            idle.add("server_learning_rate")
        if given := sorted(idle & set(self.model_dump(exclude_defaults=True))):
            raise ValueError(
                f"{', '.join(given)} would have no effect on this {self.kind} model; "
                "check its `kind`, `strategy` and `epsilon`"
            )
        return self
