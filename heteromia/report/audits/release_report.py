"""The report of a release: what was tried, how a stand-in compares, and the audit of its file."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from heteromia.evaluation.concerns import Disqualifier, SmallGroupsNamed
from heteromia.evaluation.fitness import Comparison, Likeness
from heteromia.evaluation.release import Released, Search, Tried
from heteromia.names import listed, quoted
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
from heteromia.runtime.files import strict_json, write_text
from heteromia.runtime.limits import SMALLEST_SITE
from heteromia.voice import Voice

RESULT = "release.json"
TRIED_COLUMNS = ["name", "utility", "auc", "chosen", "kind", "fate", "loss", "auc_high", "settings"]
_MEASURES = {
    "auroc": "AUROC",
    "r2": "R²",
    "brier": "Brier score",
    "slope": "calibration slope",
    "mean": "mean predicted less observed",
    "sensitivity": "sensitivity at the original's specificity",
    "recall": "share predicted rightly",
}


def tried_frame(search: Search) -> pd.DataFrame:
    rows = [vars(each) | {"chosen": each.fate == "chosen"} for each in search.tried]
    return pd.DataFrame(rows, columns=TRIED_COLUMNS)


def release_json(search: Search, voice: Voice) -> dict[str, Any]:
    released, outgoing = search.released, words.for_outsiders(search)
    change, likeness = (released.tried.change, released.likeness) if released else (None, None)
    guarantee = released and released.audit.guarantee
    return {
        "summary": words.summary(outgoing, voice),
        "model": released and released.file,
        "sha256": released and released.hashes[released.file],
        "files": released and released.hashes,
        "largest_change": change and change.largest,
        "stand_in": likeness and [*map(asdict, likeness.comparisons)],
        "kind": released and released.tried.kind,
        "proof": guarantee and asdict(guarantee.proof),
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
    again = _to_audit_again(search.released) if search.released else []
    blocks: list[Block] = [_tried(search), *again, warnings, words.release_page(search, voice)]
    return [*section("", "", blocks).blocks]


def release_document(search: Search, voice: Voice) -> Document:
    page, released = words.release_page(search, voice), search.released
    if released:
        first, *rest = audit_sections(released.audit, voice, page)
        stand_in = _stand_in(search, released.likeness) if released.likeness else ()
        of_it = [
            section("stand-in", "The stand-in, beside the original", stand_in),
            section("again", "The released file", _to_audit_again(released)),
        ]
    else:
        (first, *rest), of_it = audit_sections(search.original, voice, page), []
    tried = section("tried", "What was tried", [*_chart(search), _tried(search)])
    subtitle = "Which model can leave the building?"
    return Document(
        "Model release", subtitle, [first, tried, *of_it, *rest], [Status(str(page.stamp))]
    )


def _to_audit_again(released: Released) -> list[Block]:
    return ["This audits the released file again:", Command(released.command)]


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
        "or by the file. These are cautious estimates, which set the order of the audits. "
        "Only a full audit decides."
    )
    return Table.of("tried", "The candidates", caption, rows, is_main=True)


def _outcome(tried: Tried) -> str:
    gravest_first = sorted(tried.blockers, key=lambda each: not isinstance(each, Disqualifier))
    why = tried.problem or next(map(concerns.reason, gravest_first), "")
    if small := [b for b in tried.blockers if isinstance(b, SmallGroupsNamed)]:
        why = f"{concerns.reason(small[0])} ({listed(map(quoted, small[0].names))}), so merge these"
    elif tried.fate == "unfit":
        worse = (f"{_MEASURES[each.measure]} among {_among(each)}" for each in tried.shortfalls)
        why = f"worse in {listed(dict.fromkeys(worse), 3)}"
    elif tried.fate == "changed" and tried.change:
        why = f"a prediction moves by {tried.change.largest:.2f}"
    return f"{words.fate(tried)}: {why}" if why else words.fate(tried)


def _among(comparison: Comparison) -> str:
    return group_name(vars(comparison)) if comparison.by else "everyone"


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


def _stand_in(search: Search, likeness: Likeness) -> Iterator[Block]:
    rows = [
        {
            "Measure": _MEASURES[each.measure],
            "Among": _among(each),
            "Original": show.number(each.original, 3),
            "Stand-in": show.number(each.stand_in, 3),
            "Margin": show.number(each.margin, 3),
        }
        for each in likeness.comparisons
    ]
    people = "non-members" if search.original.measured else "members whom a refit did not have"
    horizon = "The outcome is the event by the median time of the events. " * (
        search.task == "survival"
    )
    caption = (
        f"On the {people}, in the classes and groups that have at least {SMALLEST_SITE}. {horizon}"
        "The best slope is 1, and the best Brier score and difference of means are 0. On no "
        "measure with a margin is the stand-in worse by more than that margin and the noise. The "
        "slope's margin is on its logarithm."
    )
    yield words.moved(search, likeness)
    yield Table.of("stand-in", "Utility and calibration", caption, rows)
    series = [Series(name, c["predicted"], c["observed"]) for name, c in likeness.curves.items()]
    ends = [pick(pick(each.x) for each in series) for pick in (min, max)]
    caption = "A well calibrated model lies on the diagonal. Each point is a band of people."
    diagonal = Series("calibrated", ends, ends, line=":", is_guide=True)
    axes = Axis("Predicted"), Axis("Observed")
    yield chart("calibration", "Calibration", caption, *axes, [*series, diagonal])


def write_release(
    search: Search, files: Mapping[str, bytes] | None, voice: Voice, folder: Path
) -> None:
    """`files` are those that may leave, and the recipe's."""
    for name, content in (files or {}).items():
        (folder / name).write_bytes(content)
    if search.released:
        write_results(search.released.audit, voice, folder)
    write_text(folder / RESULT, strict_json(release_json(search, voice)))
    write_report(document := release_document(search, voice), folder)
    write_decision(document.title, words.release_page(words.for_outsiders(search), voice), folder)
