"""The page to sign and the report of a release that was asked for with a proof.

The page has nothing about the members but what came through the proof's account: no exact count,
and no hash of their table, which would confirm a guess at it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from math import ceil, floor, log10
from pathlib import Path
from typing import Any

import pandas as pd

from heteromia.equations import spelling
from heteromia.equations.terms import Equation
from heteromia.evaluation.proved import ProvedRelease
from heteromia.names import counted, listed, quoted
from heteromia.privacy.training import TooFew
from heteromia.report.audits.release_page import file_hashes, may_leave, what_to_send
from heteromia.report.audits.release_report import RESULT, TRIED_COLUMNS
from heteromia.report.documents import formats as show
from heteromia.report.documents.document import Block, Document, Table, section
from heteromia.report.documents.folder import write_decision, write_report
from heteromia.report.documents.sheet import Check, Mark, Sheet
from heteromia.report.documents.status import Status
from heteromia.report.signing import proved
from heteromia.report.signing.checks import NAMES
from heteromia.runtime.files import strict_json, write_text
from heteromia.runtime.provenance import versions
from heteromia.voice import Voice


def summary(found: ProvedRelease, voice: Voice) -> str:
    if isinstance(made := found.made, TooFew):
        return f"Nothing was released. {_too_few(found, made, voice)}"
    predicts = f"one of {len(made.classes)} classes" if made.classes else "a number"
    return (
        f"{found.file} is a new equation, trained with a proof on {_people(found)}. It predicts "
        f"{predicts} from {len(made.columns)} of the {counted(len(found.columns), 'column')}."
    )


def _roughly(number: float) -> str:
    step = 10 ** max(floor(log10(max(number, 1))) - 1, 1)
    return f"{ceil(number / step) * step:,}"


def _people(found: ProvedRelease) -> str:
    unit = "people" if found.guarantee.is_for_persons else "rows"
    return f"about {max(round(found.people, -1), 10):,.0f} {unit} (counted with noise)"


def _too_few(found: ProvedRelease, few: TooFew, voice: Voice) -> str:
    lead = f"At a limit of {found.limit:g}, {_people(found)} are too few"
    needed, limit = _roughly(1.1 * few.needed), voice.option("--limit")
    if few.of == "people":
        by = (
            f" The column {quoted(found.person_column)} told people apart."
            if found.person_column
            else ""
        )
        return (
            f"{lead} for a useful model of {counted(len(found.columns), 'column')}. It would take "
            f"about {needed}. Fewer columns, or a higher {limit}, need fewer.{by}"
        )
    if few.of == "outcomes":
        return (
            f"{lead} to show two outcomes. It would take about {needed} with each of two classes, "
            f"or a higher {limit}. If the label is a quantity, set {voice.option('--task')} to "
            "number."
        )
    return (
        f"{lead} to show how they differ in any column. It would take about {needed} who share a "
        f"value, or a higher {limit}."
    )


def page(found: ProvedRelease, voice: Voice) -> Sheet:
    made = {"Made": f"{show.moment(found.guarantee.made)}; heteromia {versions()['heteromia']}."}
    remarks = {"Note": found.note or ""}
    if not found.file:
        return Sheet(
            stamp="undecided",
            ruling="No model may leave.",
            headline=summary(found, voice),
            remarks=remarks,
            bars=[],
            limit=found.limit,
            scale="",
            checks={NAMES[-1]: Check(Mark.NO, "With so much noise, a model would be of no use.")},
            next_step="Change the request. Each changed one is a further try, and spends again.",
            small_print=made,
        )
    fitness = (
        "For the researcher to judge, in the full report. It leaves out any class or value that "
        "too few members have."
    )
    return proved.proved_page(
        found.guarantee,
        found.limit,
        fitness=Check(Mark.OPEN, fitness),
        may_leave=may_leave(found.hashes, found.sharing),
        next_step=what_to_send(found.hashes, found.sharing),
        remarks={"What it is": summary(found, voice)} | remarks,
        small_print={"SHA-256": file_hashes(found.hashes), **made},
        person_column=found.person_column,
    )


def _metric(found: ProvedRelease) -> str:
    return "AUROC" if isinstance(found.made, Equation) and found.made.classes else "R²"


def _for_the_owner(found: ProvedRelease) -> Iterator[Block]:
    if not isinstance(found.made, Equation):
        return
    rows = [
        {
            "Among": each.among,
            _metric(found): show.number(each.utility, 3),
            "Rows": f"{each.rows:,}",
            "Left out": f"{each.left_out:,}",
        }
        for each in found.performance
    ]
    caption = (
        "These figures are exact, so the proof does not cover them: keep them in the building. A "
        "row is left out if it has no label or id, or is of a class that the model lacks."
    )
    yield Table.of("performance", "How well it predicts", caption, rows, is_private=True)
    if unused := [quoted(name) for name in found.columns if name not in found.made.columns]:
        why = "as they hold dates, or too few members share or differ in their values"
        yield f"Not used, {why}: {listed(unused, 20)}."
    if found.is_repeated:
        yield "This request was made before. These are the same files, and nothing more was spent."


def _equation(equation: Equation) -> Table:
    sums = [f"Class {each}" for each in equation.classes[-len(equation.intercepts) :]]
    terms = [spelling.INTERCEPT, *map(spelling.WORDS.spell, equation.terms)]
    rows = [
        {"Term": term}
        | {name: f"{n:g}" for name, n in zip(sums or ["Coefficient"], numbers, strict=True)}
        for term, numbers in zip(terms, [equation.intercepts, *equation.coefficients], strict=True)
    ]
    caption = (
        "Each coefficient has noise in it, so judge the model by its predictions. ramp(x, a, b) is "
        "x less a, held between 0 and b less a. equation.csv says how to predict."
    )
    return Table.of("equation", "The coefficients", caption, rows)


def _register(found: ProvedRelease) -> Table:
    guarantee = found.guarantee
    rows = [
        {
            "Made": show.moment(each.made),
            "μ": show.number(each.mu, 3),
            "Shares a column": "yes" if each.shares_a_column else "no",
            "AUC with this one": proved.bound(guarantee.together_with([each]).auc),
        }
        for each in guarantee.others
    ]
    caption = "Every try counts for what it spent, whether or not it was sent."
    return Table.of("register", "The others in the register", caption, rows)


def terminal_summary(found: ProvedRelease, voice: Voice) -> list[Block]:
    return [*_for_the_owner(found), page(found, voice)]


def document(found: ProvedRelease, voice: Voice) -> Document:
    equation = [_equation(found.made)] if isinstance(found.made, Equation) else []
    sections = [
        section("summary", "Summary", [first := page(found, voice)]),
        section("performance", "For the owner alone", _for_the_owner(found)),
        section("equation", "The equation", equation),
        section("register", "Other proved releases", [_register(found)]),
    ]
    return Document(
        "Model release", "Which model can leave the building?", sections, [Status(str(first.stamp))]
    )


def tried_frame(found: ProvedRelease) -> pd.DataFrame:
    row: dict[str, Any] = {
        "name": "proved",
        "kind": "proved",
        "chosen": bool(found.file),
        "settings": {},
    }
    row |= {"fate": "chosen" if found.file else "unfitted"}
    row |= {"utility": found.performance[0].utility} if found.performance else {}
    return pd.DataFrame([row], columns=TRIED_COLUMNS)


def as_json(found: ProvedRelease, voice: Voice) -> dict[str, Any]:
    guarantee, file = found.guarantee, found.file
    return {
        "summary": summary(found, voice),
        "model": file,
        "sha256": file and found.hashes[file],
        "files": found.hashes or None,
        "kind": file and "proved",
        "proof": file and asdict(guarantee.proof),
        "together": asdict(guarantee.together_with(guarantee.others)),
        "too_few": asdict(found.made) if isinstance(found.made, TooFew) else None,
        "repeated": found.is_repeated,
        "performance": [*map(asdict, found.performance)],
        "tried": tried_frame(found).to_dict("records"),
        "audit": None,
        "original": None,
    }


def write(found: ProvedRelease, files: Mapping[str, bytes], voice: Voice, folder: Path) -> None:
    for name, content in files.items():
        (folder / name).write_bytes(content)
    write_text(folder / RESULT, strict_json(as_json(found, voice)))
    write_report(report := document(found, voice), folder)
    write_decision(report.title, page(found, voice), folder)
