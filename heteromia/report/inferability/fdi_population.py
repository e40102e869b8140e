"""A sample's inferability, projected to the population that it came from."""

from collections.abc import Iterator

from heteromia.fdi.projection import Projection
from heteromia.fdi.result import Inferability
from heteromia.report.charts.plots import Axis, Series, chart
from heteromia.report.documents import formats as show
from heteromia.report.documents.document import Block

_FEW_MISSED, _FAR = 10, 50


def findings(result: Inferability) -> Iterator[str]:
    if not (population := result.question.population):
        return
    own, ceiling = result.projections["measured"], result.projections.get("ceiling")
    yield (
        f"Among {population:,} users, Top-1 is projected to be {_at_the_end(own)}"
        + (f", and its ceiling {_at_the_end(ceiling)}" if ceiling else "")
        + f". That holds only if these {result.users:,} are a random sample of them."
    )
    if (1 - own.measured[-1]) * result.per_user["in_history"].sum() < _FEW_MISSED:
        yield (
            f"Warning: fewer than {_FEW_MISSED} users are missed in the sample, which is too "
            "little to project from. Read the interval, not the figure."
        )
    if population > _FAR * result.users:
        yield (
            f"Warning: the population is over {_FAR} times the sample, which is farther than the "
            "projection has been tested."
        )


def _at_the_end(found: Projection) -> str:
    return show.rate(found.projected[-1], found.low[-1], found.high[-1])


def blocks(result: Inferability) -> Iterator[Block]:
    if not result.projections:
        return
    series = []
    for name, found in result.projections.items():
        label = result.question.metric if name == "measured" else name
        series += [
            Series(f"{label}, in the sample", found.sizes, found.measured),
            Series(
                f"{label}, projected", found.beyond, found.projected, found.low, found.high, "--"
            ),
        ]
    yield chart(
        "projection",
        "Top-1 against the number of users",
        "Up to the sample's size, the mean over all its sub-samples. Beyond, a Pitman-Yor law "
        "fitted to those, with an interval for the sample's luck and the law's error. "
        "On noisy tables the figure has run high, so read the interval's lower half too.",
        Axis("Users", is_log=True),
        Axis("Picked out", is_percent=True, limits=(-0.03, 1.03)),
        series,
    )
