"""The report of an audit."""

from pathlib import Path

import numpy as np
import pandas as pd

from heteromia.evaluation.assessment import FPRS, Assessment
from heteromia.evaluation.scores import Samples, Scores
from heteromia.names import counted
from heteromia.report import formats as show
from heteromia.report.document import Block, Bullets, Document, Table, section
from heteromia.report.folder import write_csv, write_report
from heteromia.report.status import Status
from heteromia.report.verdict import verdict_text
from heteromia.runtime.files import strict_json, write_text
from heteromia.runtime.folders import adding_to
from heteromia.splits.partition import Group


def summary(audit: Assessment) -> list[Block]:
    by_site = (
        {"Membership AUC": "auc_membership", "Site AUC": "auc_site"}
        if "site" in audit.records
        else {}
    )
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
        | {heading: show.number(row[name]) for heading, name in by_site.items()}
        for _, row in audit.table.iterrows()
    ]
    verdict = verdict_text(
        audit.verdict, len(rows), by_site=bool(by_site), is_warned=audit.is_confounded
    )
    return [
        Bullets(
            [
                verdict[0].upper() + verdict[1:],
                *(f"Warning: {warning}" for warning in audit.warnings),
                *audit.notes,
            ]
        ),
        Table.of(
            "attacks",
            "Attacks",
            "Brackets hold 95% intervals. Accuracy is balanced, at a threshold set on other "
            "records."
            + (
                " Membership AUC compares within each site. Site AUC holds non-members of the "
                "members' sites against those of other sites."
                if by_site
                else ""
            ),
            rows,
        ),
    ]


def audit_document(audit: Assessment) -> Document:
    from heteromia.report.plots import Series, roc_chart

    records, best = audit.people, audit.verdict.attack
    groups = np.where(records["member"], Group.MEMBER, Group.HELD_OUT)
    scores = Scores.of({name: records[name].to_numpy() for name in audit.table["attack"]}, groups)
    points = {name: np.array(Samples([scores]).roc(name)).T for name in scores.attacks}
    curves = [Series(name, fpr, tpr) for name, (fpr, tpr) in points.items()]
    members, others = records[records["member"]], records[~records["member"]]
    top = members.sort_values(best, ascending=False, kind="stable").head(10)
    exposures = pd.Series(scores.exposure(best), members.index)[top.index]
    exposed = Table(
        "most-exposed",
        "Most exposed members",
        f"The share of non-members that {best} scores lower. All scores are in scores.csv."
        + " A person goes by their first row." * ("person" in records),
        ["Row", "Exposure %"],
        [
            [str(row), show.percent(exposure)]
            for row, exposure in zip(top["row"], exposures, strict=True)
        ],
        is_private=True,
    )
    people = ", counting people" * ("person" in records)
    return Document(
        "Membership audit",
        f"{counted(len(members), 'member')} and {counted(len(others), 'non-member')}{people}.",
        [
            section("findings", "Findings", summary(audit)),
            section(
                "records",
                "Records",
                [roc_chart("roc", "Members against non-members", curves), exposed],
            ),
        ],
        [Status.WEAK] * audit.is_weak,
    )


def write_audit(audit: Assessment, folder: Path) -> Path:
    with adding_to(folder) as draft:
        write_text(draft / "audit.json", strict_json(audit.to_dict()))
        write_csv(audit.records, draft / "scores.csv")
        write_report(audit_document(audit), draft)
    return folder / "report.html"
