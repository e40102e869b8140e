"""Which of a table's columns to drop, to lower the ceiling."""

from collections.abc import Iterator

from heteromia.fdi.result import Inferability
from heteromia.names import counted, listed, quoted
from heteromia.report.charts.plots import Axis, Series, chart
from heteromia.report.documents import formats as show
from heteromia.report.documents.document import Block, Table
from heteromia.voice import option


def findings(result: Inferability) -> Iterator[str]:
    if not result.thinning:
        return
    curve = result.thinning.greedy
    halved = curve[(curve["ceiling"] <= curve["ceiling"].iloc[0] / 2) & (curve["kept"] > 0)]
    if halved.empty:
        return
    gone = curve["dropped"].iloc[: halved.index[0] + 1].sum()
    yield (
        f"Dropping {len(gone):,} of the {counted(curve['kept'].iloc[0], 'column')} halves the "
        f"ceiling, to {show.rate(*halved.filter(like='ceiling').iloc[0])}: "
        f"{listed(map(quoted, gone), most=12)}."
    )


def blocks(result: Inferability) -> Iterator[Block]:
    if not (found := result.thinning):
        return
    curve, top = found.greedy, f"Top-{result.question.k[0]}"
    yield (
        f"Each figure is the {top} ceiling among the history's {counted(result.users, 'user')}, "
        f"from {found.views:,} noisy views; the columns were chosen on others. The order is "
        "greedy, so another choice of as many columns may do better, and it ignores what a "
        f"column is worth to you. Check your own choice with {option('--drop')}."
    )
    yield chart(
        "columns-kept",
        "The ceiling against the columns kept",
        "From right to left, each step drops what lowers the ceiling most.",
        Axis("Columns kept", is_whole=True),
        Axis(f"{top} ceiling", is_percent=True, limits=(-0.03, 1.03)),
        [Series.of("ceiling", curve["kept"], curve, "ceiling")],
    )
    yield Table(
        "columns-greedy",
        "Dropping columns together",
        "Each row also lacks the columns of the rows above it.",
        ["Columns kept", "Dropped", "Ceiling %"],
        [
            [
                show.count(r["kept"]),
                ", ".join(r["dropped"]) or show.DASH,
                show.percent_interval(r, "ceiling"),
            ]
            for r in curve.to_dict("records")
        ],
    )
    whole = curve["ceiling"].iloc[0]
    yield Table(
        "columns-in-turn",
        "Dropping one column alone",
        "All other columns stay. Falls that differ little may be in this order by chance.",
        ["Column", "Ceiling without it %", "Fall, points"],
        [
            [str(r.column), show.percent(r.ceiling), show.percent(whole - r.ceiling)]
            for r in found.in_turn.itertuples()
        ],
    )
