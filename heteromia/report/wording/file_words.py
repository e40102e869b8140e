"""What is said of a model's file. It says where and how many, and never shows a value."""

from collections.abc import Iterator

from heteromia.evaluation import concerns as kinds
from heteromia.evaluation.assessment import Assessment
from heteromia.evaluation.verdict import Verdict
from heteromia.names import counted, quoted
from heteromia.report.documents import formats as show
from heteromia.report.documents.document import Table
from heteromia.report.wording.voice import Voice

REASONS: dict[type[kinds.Blocker], str] = {
    kinds.UnsearchedFile: "a part of its file could not be searched",
    kinds.ManyRareValues: "its file holds many values that one or two people have",
    kinds.HoldsOthers: "its file seems to hold the records of other people than these members",
    kinds.UnreadTrees: "its trees could not be read",
    kinds.PartialTotals: "only a part of its trees' totals was attacked",
    kinds.UnattackedFile: "the attack `file` did not run on its trees",
    kinds.WrongTotals: "its trees' totals are not those of these members",
}
_HELD = {
    "rows": "the records of",
    "per-person": "an id or a value for each of",
    "rare-values": "values that are peculiar to",
    "small-leaves": "a figure from only",
}
_HOLDINGS = {
    "answers": "By its answers alone",
    "file-alone": "With the file and one record",
    "file": "With the file and a list",
}


def disqualification(found: kinds.Blocker) -> str:
    if isinstance(found, kinds.UnderMinCount):
        return f"its file has under {found.least} people for {found.where}"
    assert isinstance(found, kinds.HoldsPeople)
    return (
        f"its file holds {_HELD[found.kind]} {show.people(found.people)} members, in {found.where}"
    )


def warning(caution: kinds.Caution, voice: Voice) -> str | None:
    match caution:
        case kinds.HoldsPeople() | kinds.UnderMinCount():
            return f"Whatever the attacks find, {disqualification(caution)}."
        case kinds.RareValues(column, count):
            return (
                f"Its file holds {counted(count, 'value')} of {quoted(column)} that only one or "
                "two members have. Merge rare values before fitting."
            )
        case kinds.UnsearchedFile(where):
            return (
                f"A part of its file ({where or 'the model itself'}) cannot be searched or "
                "explained, and may hold records. Remove it if the model does not need it."
            )
        case kinds.HoldsOthers(where):
            return (
                f"A refit keeps its training rows in {where}, and those that the model has there "
                f"are not the members'. Is {voice.option('--members')} its training set?"
            )
        case kinds.UnreadTrees():
            return (
                "The model has trees whose totals could not be read, and those can give its "
                f"members away. An ONNX file needs {voice.option('--train')} for that, returning "
                "the library's own model."
            )
        case kinds.PartialTotals():
            return (
                "Only a part of the totals in its trees was attacked, because they are too many, "
                "or some are of a kind that is not read. Its file may give away more."
            )
        case kinds.WrongTotals():
            return _wrong_totals(caution, voice)
    return None


def _wrong_totals(found: kinds.WrongTotals, voice: Voice) -> str:
    text = "The totals in its trees are not those of the members given"
    if found.is_checked:
        text += ", though a refit's are those of its own rows"
    if found.rows_in_file and (gap := found.rows_in_file - found.rows_given):
        text += (
            f". They count {counted(found.rows_in_file, 'row')}, {abs(gap):,} "
            f"{'more' if gap > 0 else 'fewer'} than {voice.option('--members')} has"
        )
    cause = "weights" if found.is_checked else "weights, resampling or a held-out part"
    return f"{text}. Either the members are not its training set, or it was fitted with {cause}."


def findings(by_holding: dict[str, Verdict]) -> Iterator[tuple[str, Verdict]]:
    return ((_HOLDINGS[holding], verdict) for holding, verdict in by_holding.items())


def sharing(audit: Assessment) -> str:
    """What was assumed to leave the building, and what was done about it."""
    if audit.examined.is_of_updates or audit.examined.model is None:
        return ""
    if not (file := audit.file):
        return (
            "Only its answers. This page does not speak for its file, which must not be released."
        )
    text = "Its file, which was searched for people's records"
    text += ": see the warnings." if file.held else "; none were found."
    if file.is_of_made_up_rows:
        text += " Its trees were fitted on made-up rows. Their totals were attacked all the same."
    elif file.equations:
        text += (
            f" Its leaves give {counted(file.equations, 'equation')} about who is in them; the "
            f"smallest holds {show.people(file.smallest_leaf or 0)}."
        )
    elif not any(isinstance(each, kinds.UnreadTrees) for each in audit.concerns):
        text += " Its weights were not attacked."
    if file.min_count and not any(isinstance(e, kinds.UnderMinCount) for e in audit.concerns):
        text += f" No leaf, category or residual degrees of freedom is under {file.min_count}."
    return text


def contents_table(audit: Assessment) -> Table:
    rows = [
        {"Where": each.where, "Kind": each.kind, "People": show.people(each.people)}
        for each in (audit.file.held if audit.file else ())
    ]
    caption = "What the file holds about single people. The values themselves are never shown."
    return Table.of("contents", "What the file holds", caption, rows)
