"""The report of a benchmark run."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

from heteromia.evaluation.assessment import Part
from heteromia.fdi.settings import BenchmarkFdi
from heteromia.models.recipe import Model
from heteromia.names import counted, listed, quoted
from heteromia.report.documents.document import (
    Block,
    Bullets,
    Command,
    Document,
    Section,
    Table,
    section,
)
from heteromia.report.documents.folder import write_decision, write_report
from heteromia.report.studies import (
    consortium_section,
    correction_section,
    fdi_section,
    heterogeneity_section,
    leakage_section,
    models_section,
    tables_section,
    who_section,
)
from heteromia.report.studies.findings import findings
from heteromia.report.studies.glossary import attack_terms, study_terms
from heteromia.report.studies.limits import status
from heteromia.report.studies.model_names import shown_names
from heteromia.report.studies.published import FIRST_PAPER, SECOND_PAPER
from heteromia.report.studies.selection import Selection
from heteromia.report.studies.study_details import study_details
from heteromia.report.studies.study_page import recipe, study_page
from heteromia.report.wording.discretion import run_for_outsiders, unnamed
from heteromia.report.wording.file_words import part_rows, parts_table
from heteromia.report.wording.group_names import UNNAMED
from heteromia.runtime.files import write_text
from heteromia.store.runs import Run
from heteromia.study.definition import Study
from heteromia.study.plan import THIRD_PARTY_SHARES
from heteromia.voice import COMMAND, Voice

_HETEROGENEITY = (
    "Heterogeneity is the mean over classes of the 2-Wasserstein distance between fitted "
    "Gaussians. Its noise floor is the mean distance when site labels are shuffled within each "
    "class."
)


def study_document(run: Run, voice: Voice = COMMAND) -> Document:
    selection, sections = Selection(run, voice), []
    opening: list[Block] = [study_page(selection), study_details(selection)]
    opening.append(Bullets([*findings(selection)]))
    if len(run.results) and selection.is_consortium:
        sections = _consortiums_sections(selection)
    elif len(run.results):
        sections = _studys_sections(selection)
        opening.insert(2, study_terms(selection))
    is_folded = selection.is_consortium
    return Document(
        f"Membership leakage: {selection.study['name']}",
        "Can an attacker tell whose records trained the model?",
        [
            section("findings", "Findings", opening),
            *sections,
            section("file", "The file", [_files(run)], is_folded=True),
            section("data", "Data quality", _data_quality(run), is_folded),
            section("gaps", "Gaps", _gaps(selection), is_folded and not run.manifest["failed"]),
            section("method", "Method", _method(selection), is_folded),
        ],
        status(run),
        {"summary.csv": run.summary},
    )


def _studys_sections(selection: Selection) -> list[Section]:
    return [
        section("tables", "The two tables", tables_section.blocks(selection)),
        section("correction", "Correcting for the sites", correction_section.blocks(selection)),
        section("leakage", "Leakage", leakage_section.blocks(selection)),
        section("groups", "Who is exposed", who_section.blocks(selection)),
        section("heterogeneity", "Heterogeneity", heterogeneity_section.blocks(selection)),
        section("models", "Models and defences", models_section.blocks(selection)),
        section("fdi", "Feature-based inferability", fdi_section.blocks(selection)),
    ]


def _consortiums_sections(selection: Selection) -> list[Section]:
    """The papers' questions are not a consortium's. They show only if the study sets them."""
    study, groups = selection.study, who_section.groups(selection)
    named_attacks = attack_terms(selection, only={*selection.run.groups["attack"]})
    of_model = consortium_section.of_main_model(selection, selection.datasets[0])
    folded: dict[tuple[str, str], Iterable[Block]] = {
        ("leakage", "Every attack"): [
            of_model,
            *consortium_section.attacks_and_accuracy(selection),
        ],
        ("records", "Records at risk"): [*who_section.records(selection), of_model],
        ("tables", "Non-members from elsewhere"): [
            *tables_section.third_party_blocks(selection),
            *correction_section.blocks(selection),
        ],
    }
    if study["distances"]:
        folded["heterogeneity", "Heterogeneity"] = heterogeneity_section.blocks(selection)
    if BenchmarkFdi.parse(study["fdi"]) != BenchmarkFdi():
        folded["fdi", "Feature-based inferability"] = fdi_section.blocks(selection)
    return [
        section("sites", "Each site", consortium_section.by_site(selection)),
        section(
            "groups", "Who is exposed", [of_model, named_attacks, groups] if groups.rows else []
        ),
        section("models", "Models and defences", models_section.blocks(selection)),
        *(section(key, title, blocks, is_folded=True) for (key, title), blocks in folded.items()),
    ]


def write_study(run: Run, folder: Path, voice: Voice = COMMAND) -> None:
    study = yaml.safe_dump(
        run.manifest["study"], sort_keys=False, allow_unicode=True, default_flow_style=None
    )
    write_text(folder / "study.yaml", study)
    write_report(document := study_document(run, voice), folder)
    outgoing = study_page(Selection(run_for_outsiders(run), voice))
    write_decision(document.title, outgoing, folder)


def _files(run: Run) -> Table:
    """Of each dataset's and model's first scenario."""
    firsts = {(f["dataset"], f["model"]): f for f in reversed(run.manifest.get("files", ()))}
    rows = [
        {"Dataset": dataset, "Model": model} | row
        for (dataset, model), file in reversed(firsts.items())
        for row in part_rows([Part(**part) for part in file["parts"]])
    ]
    return parts_table(rows)


def _data_quality(run: Run) -> Iterator[Block]:
    for name, about in run.manifest["datasets"].items():
        roles, card = about["roles"], about["card"]
        counts = {kind: _sizes(about, kind) for kind in ("sites", "classes")}
        study = run.manifest["study"]
        chosen = "" if card.get("roles") or study["roles"] else " (none were given, so by size)"
        if about.get("roles_inferred"):
            chosen = " (our inference from the authors' code; the paper's text suggests others)"
        cast = (
            f"Roles{chosen}: target {roles['target']}, attacker {roles['attacker']}, third party "
            f"{roles['third_party'] or 'none'}."
        )
        if study.get("each_target"):
            cast = "Each site of the federation is the target in turn."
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
        yield Bullets([*_encoders(about), *about["warnings"][:30]])


def _encoders(about: dict[str, Any]) -> Iterator[str]:
    for name, each in about.get("encoded", {}).items():
        digest = f", SHA-256 {each['encoder_sha256']}" if each["encoder_sha256"] else ""
        yield (
            f"The {each['kind']} column {quoted(name)} is {counted(each['numbers'], 'number')} a "
            f"row ({each['encoder']}{digest})."
        )


def _sizes(about: dict[str, Any], kind: str) -> str:
    if unnamed(about, kind):
        return listed([*about[kind], f"others {UNNAMED}"])
    return listed(f"{value} {n:,}" for value, n in about[kind].items()) or "none"


def _gaps(selection: Selection) -> Iterator[Block]:
    is_unasked = selection.study["ratios"] == Study().ratios
    for key, title, caption in (
        (
            "failed",
            "Failed",
            "These results are missing. With the cache, a new run computes only them.",
        ),
        (
            "skipped",
            "Skipped",
            "These cells cannot exist, so they were left out rather than estimated.",
        ),
    ):
        places: dict[tuple[str, str], list[str]] = {}
        for gap in selection.run.manifest[key]:
            if not (selection.is_consortium and gap["what"] == THIRD_PARTY_SHARES and is_unasked):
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


def _method(selection: Selection) -> Iterator[Block]:
    run, model = selection.run, Model.parse(selection.study["models"][0])
    parties, heterogeneity = (
        "The target and the attacker each train on 75% of their",
        _HETEROGENEITY,
    )
    if selection.is_consortium:
        parties = "The sites train one model together for each seed. They train on 75% of their"
        heterogeneity = (
            "How much the sites differ, and how identifiable the largest one's records are, is in "
            "heterogeneity.parquet and fdi.parquet."
        )
    yield Bullets(
        [
            f"{parties} rows and hold out the rest. The main model is "
            f"{shown_names(run.manifest)[model.label]} ({recipe(model)}). The run has "
            f"{counted(run.manifest['cells'], 'cell')}.",
            "A challenge has as many members as non-members. Attacks and their thresholds are "
            "fitted on the attacker's own rows, never on the challenge's membership.",
            "Online reference models each train on half of all the rows in question. So the "
            "attacker is assumed to hold the whole training set among other rows, without knowing "
            "which is which.",
            *_persons(run),
            "Brackets and bands are 95% intervals over seeds. They describe resampling of this "
            "table, not other patients or sites.",
            heterogeneity,
            "An attack that fails proves nothing: leakage measured here is a lower bound.",
            f"After {FIRST_PAPER}, and {SECOND_PAPER}.",
        ]
    )
    if own := run.manifest.get("from_python"):
        yield f"To reproduce this run, run its script again: {listed(own)} came from there."
        return
    yield "To reproduce this run, from its folder:"
    yield Command("heteromia run study.yaml")
