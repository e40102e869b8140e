"""The report of a comparison between two runs."""

from dataclasses import replace

from heteromia.report import formats as show
from heteromia.report.document import Block, Bullets, Document, Table, section
from heteromia.report.status import Status
from heteromia.store.comparison import Comparison
from heteromia.store.runs import Run


def comparison_document(before: Run | None, after: Run, found: Comparison | None) -> Document:
    blocks: list[Block] = ["There is no earlier run of this study to compare with."]
    status = Status.NOT_COMPARED
    if before and found:
        blocks = _changes(before, after, found)
        status = Status.CHANGED if found.has_changed else Status.UNCHANGED
    compared = section("comparison", "Comparison", blocks)
    return Document("Comparison", after.folder.name, [compared], [status])


def with_comparison(report: Document, comparison: Document) -> Document:
    """The report, with the comparison's sentences among its findings, and its table after them."""
    findings, *rest = report.sections
    analysed, *found = findings.blocks
    sentences = [block for block in comparison.blocks() if not isinstance(block, Table)]
    sections = [replace(findings, blocks=[analysed, *sentences, "What was found:", *found])]
    sections += [*comparison.sections, *rest]
    return Document(report.title, report.subtitle, sections, report.status + comparison.status)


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
