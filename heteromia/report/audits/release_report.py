"""The report of a release: what was tried, how a stand-in compares, and the audit of its file."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from heteromia.evaluation.concerns import Disqualifier
from heteromia.evaluation.release import Likeness, Search, Tried
from heteromia.names import listed
from heteromia.report.audits import audit_notes
from heteromia.report.audits import release_page as words
from heteromia.report.audits.audit_json import audit_json
from heteromia.report.audits.audit_report import audit_sections, write_results
from heteromia.report.charts.plots import Axis, Series, chart
from heteromia.report.documents import formats as show
from heteromia.report.documents.document import Block, Bullets, Command, Document, Table, section
from heteromia.report.documents.folder import write_decision, write_report
from heteromia.report.documents.status import Status
from heteromia.report.wording import concerns
from heteromia.report.wording.group_names import group_name
from heteromia.report.wording.voice import Voice
from heteromia.runtime.files import strict_json, write_text

RESULT = "release.json"
_MEASURES = words.METRICS | {
    "calibration": "calibration error",
    "brier": "Brier score",
    "recall": "share predicted rightly",
    "rmse": "root mean squared error",
}


def tried_frame(search: Search) -> pd.DataFrame:
    rows = [vars(each) | {"chosen": each.fate == "chosen"} for each in search.tried]
    names = ["name", "utility", "auc", "chosen", "kind", "fate", "loss", "auc_high", "settings"]
    return pd.DataFrame(rows, columns=names)


def release_json(search: Search, voice: Voice) -> dict[str, Any]:
    released, outgoing = search.released, words.for_outsiders(search)
    return {
        "summary": words.summary(outgoing, voice),
        "model": released and released.file,
        "sha256": released and released.sha256,
        "kind": released and released.tried.kind,
        "command": released and released.command,
        "max_loss": search.max_loss,
        "needed_limit": None if released else search.needed_limit,
        "needed_loss": None if released else search.needed_loss,
        "stopped_by": [each.code for each in search.stopped_by],
        "tried": tried_frame(search).to_dict("records"),
        "audit": released and audit_json(released.audit, voice),
        "original": audit_json(search.original, voice),
    }


def summary(search: Search, voice: Voice) -> list[Block]:
    """For a terminal, where what comes last is read first."""
    audit = search.released.audit if search.released else search.original
    warnings = Bullets([f"Warning: {each}" for each in audit_notes.warnings(audit, voice)])
    blocks: list[Block] = [_tried(search), warnings, words.release_page(search, voice)]
    return [*section("", "", blocks).blocks]


def release_document(search: Search, voice: Voice) -> Document:
    page, released = words.release_page(search, voice), search.released
    if released:
        first, *rest = audit_sections(released.audit, voice, page)
        stand_in = _stand_in(released.likeness) if released.likeness else ()
        removed = [f"Taken out of its file: {listed(released.removed, 20)}."]
        again: list[Block] = ["This audits the released file again:", Command(released.command)]
        of_it = [
            section("stand-in", "The stand-in, beside the original", stand_in),
            section("again", "The released file", [*(removed if released.removed else ()), *again]),
        ]
    else:
        (first, *rest), of_it = audit_sections(search.original, voice, page), []
    tried = section("tried", "What was tried", [*_chart(search), _tried(search)])
    subtitle = "Which model can leave the building?"
    return Document(
        "Model release", subtitle, [first, tried, *of_it, *rest], [Status(page.outcome or "")]
    )


def _tried(search: Search) -> Table:
    rows = [
        {
            "Candidate": each.name,
            words.metric(search): show.number(each.utility, 3),
            "Leak (AUC)": show.number(each.auc),
            "With margin": show.number(each.auc_high),
            "Outcome": _outcome(each),
            "Settings": ", ".join(f"{k.split('__')[-1]}={v}" for k, v in each.settings.items())
            or show.DASH,
        }
        for each in search.tried
    ]
    caption = (
        "The figures are from the members alone: each recipe was fitted on halves of them, and "
        "tested on the other halves. The leak is that of the worst class or site, by the answers "
        "or by the file. A candidate should pass if that is under the limit with its margin."
    )
    return Table.of("tried", "The candidates", caption, rows, is_main=True)


def _outcome(tried: Tried) -> str:
    gravest_first = sorted(tried.blockers, key=lambda each: not isinstance(each, Disqualifier))
    why = tried.problem or next(map(concerns.reason, gravest_first), "")
    return f"{words.fate(tried)}: {why}" if why else words.fate(tried)


def _chart(search: Search) -> Iterator[Block]:
    if not (measured := [each for each in search.tried if pd.notna(each.auc + each.utility)]):
        return
    utilities = [each.utility for each in measured]
    lowest = measured[0].utility - search.max_loss
    span, aucs = [min(*utilities, lowest), max(utilities)], [0.5, max(e.auc for e in measured)]
    series = [
        Series(
            f"{e.name}{' (released)' if e.fate == 'chosen' else ''}", [e.auc], [e.utility], line=""
        )
        for e in measured
    ]
    series += [
        Series("the limit", [search.limit] * 2, span, line="--", is_guide=True),
        Series("the most loss", aucs, [lowest] * 2, line=":", is_guide=True),
    ]
    caption = "The best place is high and to the left. Both figures are from the members alone."
    axes = Axis("Leak: membership AUC of the worst group"), Axis(words.metric(search))
    yield chart("tried", "Utility against leak", caption, *axes, series)


def _stand_in(likeness: Likeness) -> Iterator[Block]:
    rows = [
        {
            "Measure": _MEASURES[row["measure"]],
            "Among": group_name(row) if row["by"] else "all non-members",
            "Original": show.number(row["original"], 3),
            "Stand-in": show.number(row["released"], 3),
        }
        for row in likeness.figures.to_dict("records")
    ]
    caption = (
        "On the non-members, in the classes and sites that have at least 20. The calibration error "
        "is the mean gap between what is predicted and what is observed, in bands of the answers. "
        "For it, and for the other errors and the Brier score, lower is better."
    )
    yield Table.of("stand-in", "Utility and calibration", caption, rows)
    if not likeness.curves:
        return
    names = {"original": "original", "released": "stand-in"}
    series = [Series(names[k], c["predicted"], c["observed"]) for k, c in likeness.curves.items()]
    ends = [pick(pick(each.x) for each in series) for pick in (min, max)]
    caption = "A well calibrated model lies on the diagonal. Each point is a band of non-members."
    diagonal = Series("calibrated", ends, ends, line=":", is_guide=True)
    axes = Axis("Predicted"), Axis("Observed")
    yield chart("calibration", "Calibration", caption, *axes, [*series, diagonal])


def write_release(
    search: Search, files: Mapping[str, bytes] | None, voice: Voice, folder: Path
) -> None:
    """`files` are the model's and its recipe's."""
    for name, content in (files or {}).items():
        (folder / name).write_bytes(content)
    if search.released:
        write_results(search.released.audit, voice, folder)
    write_text(folder / RESULT, strict_json(release_json(search, voice)))
    write_report(document := release_document(search, voice), folder)
    outgoing = words.for_outsiders(search)
    audit = outgoing.released.audit if outgoing.released else outgoing.original
    page = words.release_page(outgoing, voice)
    write_decision(document.title, page, audit_notes.warnings(audit, voice), folder)
