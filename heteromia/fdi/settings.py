"""What an inferability analysis is asked to do."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from heteromia.settings import Settings, as_list
from heteromia.voice import option

Metric = Literal["hamming", "l1", "l2", "lp", "cosine", "js", "bayes"]
Ks = Annotated[
    list[Annotated[int, Field(ge=1)]],
    BeforeValidator(as_list),
    AfterValidator(lambda ks: sorted(set(ks))),
    Field(min_length=1),
]
Probability = Annotated[float, Field(ge=0, le=1)]

NOTHING_AT_ONE_HALF = (
    "with retain = 0.5 every bit of a target is a fair coin, whoever it came from. It says "
    "nothing about its user, and no method beats guessing K of the n users. Choose a value above "
    "or below 0.5"
)


class Question(Settings):
    k: Ks = [1, 10]
    metric: Metric = "hamming"
    order: float = Field(default=3.0, ge=1, le=16)
    """The p of the metric `lp`."""
    retain: Probability | None = None
    """The paper's noise: each bit stays with this probability, and flips otherwise."""
    keep: Annotated[float, Field(gt=0, le=1)] | None = None
    """Noise for sparse data: each of a user's features is seen with this probability."""
    draws: int = Field(default=5, ge=1, le=10_000)
    attack_accuracy: Probability | None = None
    seed: int = Field(default=0, ge=0)
    redraw: Probability | None = None
    """Noise for tables: each cell is replaced with this probability by a draw from its column."""
    population: int | None = Field(default=None, ge=1, le=10**12)
    """How many users the history is a random sample of."""

    @property
    def noise_models(self) -> dict[str, float]:
        """The one that was given, if any, and its probability."""
        given = {"keep": self.keep, "retain": self.retain, "redraw": self.redraw}
        return {name: p for name, p in given.items() if p is not None}

    @model_validator(mode="after")
    def _one_usable_noise_model(self) -> Self:
        if len(self.noise_models) > 1:
            raise ValueError("give `{}` or `{}`, not both".format(*self.noise_models))
        if self.metric == "bayes" and not self.noise_models:
            raise ValueError(
                "bayes ranks users by their likelihood under a noise model. Give one: "
                + noise_options()
            )
        if self.retain == 0.5:
            raise ValueError(NOTHING_AT_ONE_HALF)
        return self


class BenchmarkFdi(Settings):
    """The FDI tasks of a study."""

    enabled: bool = True
    k: Ks = [1, 2, 5, 10, 20]
    retain: Probability = 0.8
    """The noise for Top-K against K, and for new-user detection."""
    retain_sweep: Annotated[list[Probability], BeforeValidator(as_list)] = [0.6, 0.7, 0.9, 0.95]
    redraw: Probability | None = 0.5
    """The noise that is shown beside it, whose copies are records that could exist."""

    @model_validator(mode="after")
    def _informative(self) -> Self:
        if 0.5 in (self.retain, *self.retain_sweep):
            raise ValueError(NOTHING_AT_ONE_HALF)
        return self


def noise_options() -> str:
    flags = ("--keep", "--retain", "--redraw")
    return "{}, {} or {}".format(*(option(flag, f"{flag} P") for flag in flags))
