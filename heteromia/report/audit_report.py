"""The report of an audit."""

import math
from pathlib import Path

from heteromia import scoring
from heteromia.auditing.result import Audit
from heteromia.files import strict_json, write_text
from heteromia.names import counted
from heteromia.report import formats as show
from heteromia.report.document import Block, Bullets, Document, Table, section
from heteromia.report.folder import write_csv, write_report
from heteromia.store.folders import adding_to


def _verdict(audit: Audit) -> str:
    verdict = audit.verdict
    if verdict.leaks is None and not math.isnan(verdict.p_value):
        return "Undecided: the input looks wrong. Read the warnings."
    if verdict.leaks is None:
        return (
            "No site has enough of both members and non-members, so leakage cannot be told from "
            "site recognition. Add non-members from the members' own site."
        )
    evidence = (
        f"The best of {counted(len(audit.table), 'attack')}, {verdict.attack}, has a membership "
        f"AUC of {verdict.auc:.2f} ± {verdict.margin:.2f}, where 0.50 is chance (p = "
        f"{show.p_value(verdict.p_value)}, allowing for their number)."
    )
    if not verdict.leaks and 0.5 + abs(verdict.auc - 0.5) + verdict.margin >= scoring.SMALL_LEAK:
        return (
            f"There is too little evidence to say whether the model leaks. {evidence} More "
            "records would tell."
        )
    if not verdict.leaks:
        return (
            f"These attacks found no leak. {evidence} A stronger attack, or more records, still "
            "might."
        )
    if audit.warnings:
        return (
            "Members can be told from non-members, but read the warnings before calling it a "
            f"leak. {evidence}"
        )
    return f"The model leaks membership. {evidence}"


def summary(audit: Audit) -> list[Block]:
    by_site = ["auc_membership", "auc_site"] if "site" in audit.records else []
    rows = [
        [row["attack"], show.interval(row, "auc"), show.percent(row["accuracy"])]
        + [
            show.interval(row, name, as_percent=True)
            for name in ("tpr_at_1pct_fpr", "tpr_at_0.1pct_fpr")
        ]
        + [show.number(row[name]) for name in by_site]
        for _, row in audit.table.iterrows()
    ]
    return [
        Bullets(
            [_verdict(audit), *(f"Warning: {warning}" for warning in audit.warnings), *audit.notes]
        ),
        Table(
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
            [
                "Attack",
                "AUC",
                "Accuracy %",
                "TPR % at 1% FPR",
                "TPR % at 0.1% FPR",
                *(["Membership AUC", "Site AUC"] if by_site else []),
            ],
            rows,
        ),
    ]


def write_audit(audit: Audit, folder: Path) -> Path:
    from heteromia.report.plots import Series, roc_chart

    records, best = audit.records, audit.verdict.attack
    members, others = records[records["member"]], records[~records["member"]]
    measurable = scoring.ROC_FPRS * len(others) >= 1
    curves = [
        Series(
            name,
            scoring.ROC_FPRS[measurable],
            scoring.roc(members[name].to_numpy(), others[name].to_numpy())[measurable],
        )
        for name in audit.table["attack"]
    ]
    top = audit.most_exposed.head(10)
    exposures = scoring.placements(top[best].to_numpy(), others[best].to_numpy())
    exposed = Table(
        "most-exposed",
        "Most exposed members",
        f"The share of non-members that {best} scores lower. All scores are in scores.csv.",
        ["Row", "Exposure %"],
        [
            [str(row), show.percent(exposure)]
            for row, exposure in zip(top["row"], exposures, strict=True)
        ],
    )
    document = Document(
        "Membership audit",
        f"{counted(len(members), 'member')} and {counted(len(others), 'non-member')}.",
        [
            section("findings", "Findings", summary(audit)),
            section(
                "records",
                "Records",
                [roc_chart("roc", "Members against non-members", curves), exposed],
            ),
        ],
    )
    with adding_to(folder) as draft:
        write_text(draft / "audit.json", strict_json(audit.to_dict()))
        write_csv(records, draft / "scores.csv")
        write_report(document, draft)
    return folder / "report.html"
