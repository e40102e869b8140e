"""How a target model is trained. Reference models follow the same recipe."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from heteromia.settings import Settings, as_list

_FEDERATION = {"strategy", "proximal_mu", "server_learning_rate", "local_epochs"}
_NETWORK = {"hidden", "rounds", "batch_size", "learning_rate", "weight_decay", "observed_rounds"}
_PRIVACY = {"epsilon", "delta", "clip_norm"}
Width = Annotated[int, Field(ge=1, le=8192)]


class Model(Settings):
    shorthand = "kind"

    kind: Literal["federated", "central", "logistic", "forest", "boosting"] = "federated"
    features: Literal["standardised", "integers"] = "standardised"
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

    @property
    def is_network(self) -> bool:
        return self.kind in ("federated", "central")

    @property
    def watched(self) -> list[int]:
        count = min(self.observed_rounds, self.rounds)
        return [step * self.rounds // count for step in range(1, count + 1)]

    @property
    def label(self) -> str:
        """The kind, and whatever differs from the defaults. No two recipes share a label."""
        changes = self.model_dump(exclude_defaults=True, exclude={"kind"})
        if "hidden" in changes:
            changes["hidden"] = "-".join(map(str, self.hidden))
        shown = (f"{key}={str(value).removesuffix('.0')}" for key, value in changes.items())
        return " ".join([self.kind, *shown])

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
