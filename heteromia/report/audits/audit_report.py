"""The report of an audit."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from heteromia import statistics
from heteromia.evaluation.assessment import Assessment
from heteromia.evaluation.concerns import Disqualifier, Doubt
from heteromia.evaluation.evidence import FPRS
from heteromia.evaluation.groups import holds_everyone
from heteromia.report.audits import audit_notes
from heteromia.report.audits.audit_json import audit_json
from heteromia.report.audits.audit_page import audit_page
from heteromia.report.charts.plots import Series, roc_chart
from heteromia.report.documents import formats as show
from heteromia.report.documents.document import (
    Block,
    Bullets,
    Document,
    Section,
    Table,
    section,
)
from heteromia.report.documents.folder import write_csv, write_decision, write_report
from heteromia.report.documents.sheet import Sheet
from heteromia.report.documents.status import Status
from heteromia.report.wording import overlap_words
from heteromia.report.wording.discretion import audit_for_outsiders
from heteromia.report.wording.file_words import contents_table, part_rows, parts_table
from heteromia.report.wording.group_names import group_name
from heteromia.report.wording.secret_words import secrets_table
from heteromia.report.wording.verdict import verdict_text
from heteromia.report.wording.who_tables import exposed_table, groups_table, risks_table
from heteromia.runtime.files import strict_json, write_text
from heteromia.store.audits import RESULT, SCORES
from heteromia.voice import Voice


def summary(audit: Assessment, voice: Voice) -> list[Block]:
    """For a terminal, where what comes last is read first."""
    every = (
        _groups(audit),
        _expected(audit),
        _parts(audit),
        contents_table(audit),
        secrets_table(audit.secret_rows),
    )
    tables = [table for table in every if table.rows]
    return [*_details(audit, voice), *tables, audit_page(audit, voice)]


def _details(audit: Assessment, voice: Voice) -> Iterator[Block]:
    by_site, attacks = "site" in audit.records, len(audit.evidence.table)
    verdict = verdict_text(
        audit.verdict,
        attacks,
        by_site=by_site and not audit.rehearsal,
        is_warned=audit.is_confounded,
        subject="training" if audit.examined.is_of_updates else "the model",
    )
    warnings = (f"Warning: {warning}" for warning in audit_notes.warnings(audit, voice))
    # A low figure says nothing of a file that holds people, or if the attacks were blind.
    misleads = any(isinstance(c, Disqualifier | Doubt) for c in audit.concerns)
    opening = [] if misleads else [verdict[0].upper() + verdict[1:]]
    yield audit_notes.details(audit)
    yield Bullets([*opening, *warnings, *audit_notes.notes(audit, voice)])
    if audit.rehearsal:
        key = "rehearsal" if audit.measured else "attacks"
        note = " Each figure is a mean over the draws, which reuse the same members."
        yield _attacks(key, "Attacks in the rehearsal", note, audit.rehearsal.table, by_site=False)
    if audit.measured:
        title, note = "Attacks", ""
        if by_site:
            note += (
                " Membership AUC compares within each site. Site AUC holds non-members of the "
                "members' sites against those of other sites."
            )
        if audit.rehearsal:
            title += " against the non-members"
            note += " The verdict does not rest on these."
        if overlap := audit.measured.overlap:
            why = overlap.obstacle and overlap_words.why_none(overlap.obstacle)
            note += f" There is no corrected AUC, as {why}." if why else f" {overlap_words.MEANING}"
        yield _attacks("attacks", title, note, audit.measured.table, by_site)


def _attacks(key: str, title: str, note: str, table: pd.DataFrame, by_site: bool) -> Table:
    sited = {"Membership AUC": "auc_membership", "Site AUC": "auc_site"} if by_site else {}
    is_corrected = table["auc_corrected"].notna().any()
    rows = [
        {
            "Attack": row["attack"],
            "AUC": show.interval(row, "auc"),
            "Accuracy %": show.percent(row["accuracy"]),
        }
        | {
            f"TPR % at {show.share(fpr)} FPR": show.percent_interval(row, n)
            for n, fpr in FPRS.items()
        }
        | {heading: show.number(row[name]) for heading, name in sited.items()}
        | ({"Corrected AUC": show.interval(row, "auc_corrected")} if is_corrected else {})
        for row in table.to_dict("records")
    ]
    caption = (
        "Brackets hold 95% intervals. Accuracy is balanced, at a threshold set on other records."
    )
    return Table.of(key, title, caption + note, rows)


def _groups(audit: Assessment) -> Table:
    # A class or site that holds everyone would repeat the verdict, with another interval.
    groups = audit.groups[~(holds_everyone(audit.groups) & audit.groups["auc"].notna())]
    return groups_table(groups, {}, "These are the rehearsal's." if audit.rehearsal else "")


def _parts(audit: Assessment) -> Table:
    return parts_table(part_rows(audit.file.parts if audit.file else []))


def _expected(audit: Assessment) -> Table:
    rows = [
        {
            "Group": group_name(vars(group)),
            "Expected AUC": show.number(group.auc),
            "At most": show.number(group.auc_high),
        }
        for group in (audit.expected.groups if audit.expected else ())
    ]
    caption = (
        "What the reference models give away about their own members, each attacked with the "
        "others. This model's AUC is under the last column 95 times in 100, if it is one more "
        "model of the same recipe and the lists are right."
    )
    return Table.of("expected", "The expected leak", caption, rows)


def _most_exposed(audit: Assessment) -> Table:
    top, records, best = audit.most_exposed.head(10), audit.records, audit.verdict.attack
    others = records.loc[~records["member"], best].to_numpy()
    exposures = statistics.placements(top[best].to_numpy(), others) if len(others) else None
    rows = [
        {"Row": str(row["row"])}
        | ({} if audit.examined.data_files else {"Index": str(row["id"])})
        | ({} if exposures is None else {"Exposure %": show.percent(exposures[place])})
        | ({"Risk": show.number(row["risk"])} if "risk" in row else {})
        for place, row in enumerate(top.to_dict("records"))
    ]
    note = "All scores are in scores.csv."
    if len(others):
        note = f"Exposure is the share of non-members that {best} scores lower. {note}"
    order = "risk" if "risk" in top else "loss" if "loss" in top else "score"
    return exposed_table(rows, order, note)


def audit_sections(audit: Assessment, voice: Voice, page: Sheet) -> list[Section]:
    curves = [Series(name, *np.array(points).T) for name, points in audit.evidence.curves.items()]
    title = "Members against non-members"
    if audit.rehearsal:
        title += ", in the rehearsal"
    risks = risks_table(pd.DataFrame(map(asdict, audit.risk_counts)), {})
    return [
        section("findings", "Findings", [page, *_details(audit, voice)]),
        section("groups", "Who is exposed", [_groups(audit), _expected(audit), risks]),
        section("file", "The file", [_parts(audit), contents_table(audit)]),
        section("secrets", "Secrets", [secrets_table(audit.secret_rows)]),
        section("records", "Records", [roc_chart("roc", title, curves), _most_exposed(audit)]),
    ]


def audit_document(audit: Assessment, voice: Voice) -> Document:
    page = audit_page(audit, voice)
    decision = [Status(page.stamp)] if page.stamp else []
    return Document(
        "Membership audit",
        "Can an attacker tell whose records trained this model?",
        audit_sections(audit, voice, page),
        [*decision, Status.WEAK] if audit.is_weak else decision,
    )


def write_results(audit: Assessment, voice: Voice, folder: Path) -> None:
    write_text(folder / RESULT, strict_json(audit_json(audit, voice)))
    write_csv(audit.records, folder / SCORES)


def write_audit(audit: Assessment, voice: Voice, folder: Path) -> None:
    write_results(audit, voice, folder)
    write_report(document := audit_document(audit, voice), folder)
    write_decision(document.title, audit_page(audit_for_outsiders(audit), voice), folder)
