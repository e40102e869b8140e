"""The report of a comparison between two runs."""

from heteromia.report import formats as show
from heteromia.report.document import Block, Bullets, Document, Table, section
from heteromia.store.comparison import Comparison
from heteromia.store.runs import Run


def comparison_document(before: Run | None, after: Run, found: Comparison | None) -> Document:
    alone = "There is no earlier run of this study to compare with."
    blocks = _changes(before, after, found) if before and found else [alone]
    return Document("Comparison", after.folder.name, [section("comparison", "Comparison", blocks)])


def _changes(before: Run, after: Run, found: Comparison) -> list[Block]:
    verdict = "Changed" if found.has_changed else "No change"
    shifts = Table(
        "shifts",
        "Results that moved beyond noise",
        "Welch's test over seeds; p is corrected for the number of results compared.",
        ["Setting", "Third-party share", "Attack", "Measure", "Before", "After", "p"],
        [
            [
                f"{r.dataset} {r.split} {r.target}/{r.attacker} {r.model}",
                show.share(r.ratio),
                f"{r.attack}, {r.knowledge}",
                r.measure,
                show.number(r.mean_before, 3),
                show.number(r.mean_after, 3),
                show.p_value(r.p_value),
            ]
            for r in found.shifts.itertuples()
        ],
    )
    lead = (
        f"{verdict} from {before.folder.name} to {after.folder.name}: {len(found.shifts):,} of "
        f"{found.compared:,} shared results moved beyond noise."
    )
    return [lead, Bullets(found.differences), shifts]
