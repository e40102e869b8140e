"""The report of a comparison between two runs, or two audits."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from heteromia.report.documents import formats as show
from heteromia.report.documents.document import Block, Bullets, Document, Table, section
from heteromia.report.documents.status import Status
from heteromia.report.wording.group_names import group_name
from heteromia.store.comparison import Comparison


def comparison_document(before: Path | None, after: Path, found: Comparison | None) -> Document:
    blocks: list[Block] = ["There is no earlier run of this name to compare with."]
    status = Status.NOT_COMPARED
    if before and found:
        blocks = _changes(before, after, found)
        status = Status.CHANGED if found.has_changed else Status.UNCHANGED
    compared = section("comparison", "Comparison", blocks)
    return Document("Comparison", after.name, [compared], [status])


def with_comparison(report: Document, comparison: Document) -> Document:
    """The report, led by the comparison's sentences, and with its table after the findings."""
    findings, *rest = report.sections
    sentences = [block for block in comparison.blocks() if not isinstance(block, Table)]
    sections = [replace(findings, blocks=[*sentences, *findings.blocks])]
    sections += [*comparison.sections, *rest]
    status = report.status + comparison.status
    return Document(report.title, report.subtitle, sections, status, report.attachments)


def _changes(before: Path, after: Path, found: Comparison) -> list[Block]:
    verdict = "Changed" if found.has_changed else "No change"
    is_audit = "by" in found.shifts
    test = (
        "The overall AUC is paired by record where both audits have the same records"
        if is_audit
        else "Student's test, paired by seed"
    )
    shifts = Table.of(
        "shifts",
        "Results that moved beyond noise",
        f"{test}; p is corrected for the number of results compared.",
        [
            ({"AUC of": group_name(row | {"by": row["by"] or None})} if is_audit else _cell(row))
            | {
                "Before": show.number(row["mean_before"], 3),
                "After": show.number(row["mean_after"], 3),
                "p": show.p_value(row["p_value"]),
            }
            for row in found.shifts.to_dict("records")
        ],
    )
    lead = (
        f"{verdict} from {before.name} to {after.name}: {len(found.shifts):,} of "
        f"{found.compared:,} shared results moved beyond noise."
    )
    return [lead, Bullets(found.differences), shifts]


def _cell(row: dict[str, Any]) -> dict[str, str]:
    return {
        "Setting": "{dataset} {split} {target}/{attacker} {model}".format(**row),
        "Third-party share": show.share(row["ratio"]),
        "Attack": f"{row['attack']}, {row['knowledge']}",
        "Measure": row["measure"],
    }
