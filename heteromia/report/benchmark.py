"""The report of a benchmark run."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from heteromia.models.recipe import Model
from heteromia.names import counted, listed
from heteromia.report import (
    consortium_section,
    fdi_section,
    heterogeneity_section,
    leakage_section,
    models_section,
    tables_section,
    who_section,
)
from heteromia.report.discretion import run_for_outsiders, unnamed
from heteromia.report.document import Block, Bullets, Command, Document, Table, section
from heteromia.report.findings import findings
from heteromia.report.folder import write_decision, write_report
from heteromia.report.group_names import UNNAMED
from heteromia.report.limits import status
from heteromia.report.selection import Selection
from heteromia.report.study_page import recipe, study_page
from heteromia.report.voice import COMMAND, Voice
from heteromia.runtime.files import write_text
from heteromia.store.runs import Run

_PARTS = [
    ("sites", "Each site", consortium_section),
    ("tables", "The two tables", tables_section),
    ("leakage", "Leakage", leakage_section),
    ("groups", "Who is exposed", who_section),
    ("heterogeneity", "Heterogeneity", heterogeneity_section),
    ("models", "Models and defences", models_section),
    ("fdi", "Feature-based inferability", fdi_section),
]


def benchmark_document(run: Run, voice: Voice = COMMAND) -> Document:
    selection, manifest = Selection(run), run.manifest
    study = manifest["study"]
    results = [
        section(key, title, part.blocks(selection))
        for key, title, part in _PARTS
        if len(run.results)
    ]
    return Document(
        f"Membership leakage: {study['name']}",
        "Can an attacker tell whose records trained the model?",
        [
            section(
                "findings",
                "Findings",
                [study_page(selection, voice), Bullets([*findings(selection)])],
            ),
            *results,
            section("data", "Data quality", _data_quality(run)),
            section("gaps", "Gaps", _gaps(run)),
            section("method", "Method", _method(run)),
        ],
        status(run),
        {"summary.csv": selection.summary},
    )


def write_benchmark(run: Run, folder: Path, voice: Voice = COMMAND) -> None:
    study = yaml.safe_dump(
        run.manifest["study"], sort_keys=False, allow_unicode=True, default_flow_style=None
    )
    write_text(folder / "study.yaml", study)
    write_report(document := benchmark_document(run, voice), folder)
    outgoing = study_page(Selection(run_for_outsiders(run)), voice)
    write_decision(document.title, outgoing, [], folder)


def _data_quality(run: Run) -> Iterator[Block]:
    for name, about in run.manifest["datasets"].items():
        roles, card = about["roles"], about["card"]
        counts = {kind: _sizes(about, kind) for kind in ("sites", "classes")}
        study = run.manifest["study"]
        chosen = "" if card.get("roles") or study["roles"] else " (none were given, so by size)"
        if about.get("roles_inferred"):
            chosen = " (our inference from the authors' code; the paper's text suggests others)"
        elif study.get("each_target"):
            chosen = " (for the first target; each site has its turn)"
        cast = (
            f"Roles{chosen}: target {roles['target']}, attacker {roles['attacker']}, third party "
            f"{roles['third_party'] or 'none'}."
        )
        yield (
            f"{name}: {counted(about['rows'], 'row')} and "
            f"{counted(len(about['features']), 'feature column')}; all "
            f"{about['expectations_met']} validation checks passed. Sites: {counts['sites']}. "
            f"Classes: {counts['classes']}. "
            + (
                "Without two sites, the target and the attacker are random halves."
                if roles["made_sites"]
                else cast
            )
            + (f" Not used: {listed(about['left_out'], most=20)}." if about["left_out"] else "")
            + (
                f" Data: {card['credit']}"
                + (f", {card['licence']}." if card.get("licence") else ".")
                if card.get("credit")
                else ""
            )
        )
        yield Bullets(about["warnings"][:30])


def _sizes(about: dict[str, Any], kind: str) -> str:
    if unnamed(about, kind):
        return listed([*about[kind], f"others {UNNAMED}"])
    return listed(f"{value} {n:,}" for value, n in about[kind].items()) or "none"


def _gaps(run: Run) -> Iterator[Block]:
    for key, title, caption in (
        ("failed", "Failed", "These results are missing. Running it again computes only them."),
        (
            "skipped",
            "Skipped",
            "These cells cannot exist, so they were left out rather than estimated.",
        ),
    ):
        places: dict[tuple[str, str], list[str]] = {}
        for gap in run.manifest[key]:
            places.setdefault((gap["what"], gap["reason"]), []).append(gap["where"])
        rows = [[listed(where, most=6), what, reason] for (what, reason), where in places.items()]
        yield Table(key, title, caption, ["Where", "What", "Why"], rows)


def _persons(run: Run) -> Iterator[str]:
    if named := [name for name, about in run.manifest["datasets"].items() if about.get("persons")]:
        yield (
            f"In {listed(named)}, a person's rows stay together in splits and reference models. "
            "Challenges, tests and intervals count people, each scored by the mean of their rows. "
            "Heterogeneity takes each person's first row, and inferability is about rows."
        )


def _method(run: Run) -> Iterator[Block]:
    model = Model.parse(run.manifest["study"]["models"][0])
    yield Bullets(
        [
            "The target and the attacker each train on 75% of their rows and hold out the "
            f"rest. The main model is {model.label} ({recipe(model)}). The run has "
            f"{counted(run.manifest['cells'], 'cell')}.",
            "A challenge has as many members as non-members. Attacks and their thresholds are "
            "fitted on the attacker's own rows, never on the challenge's membership.",
            "Online reference models each train on half of all the rows in question. So the "
            "attacker is assumed to hold the whole training set among other rows, without knowing "
            "which is which.",
            *_persons(run),
            "Brackets and bands are 95% intervals over seeds. They describe resampling of this "
            "table, not other patients or sites.",
            "Heterogeneity is the mean over classes of the 2-Wasserstein distance between fitted "
            "Gaussians. Its noise floor is the mean distance when site labels are shuffled "
            "within each class.",
            "An attack that fails proves nothing: leakage measured here is a lower bound.",
            "After van Dartel, Damie and Hahn (arXiv 2502.18986), and Ji, Weng, Wu, He, Beyah "
            "and Wang (arXiv 1902.00714).",
        ]
    )
    if own := run.manifest.get("from_python"):
        yield f"To reproduce this run, run its script again: {listed(own)} came from there."
        return
    yield "To reproduce this run, from its folder:"
    yield Command("heteromia run study.yaml")
