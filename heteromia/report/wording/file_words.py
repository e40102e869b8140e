"""What is said of a model's file. It says where and how many, and never shows a value."""

from heteromia.evaluation import concerns as kinds
from heteromia.evaluation.assessment import Assessment, FileFindings, Part
from heteromia.evaluation.counting import auc_of
from heteromia.names import counted, listed
from heteromia.report.documents import formats as show
from heteromia.report.documents.document import Table
from heteromia.report.wording.group_names import group_name
from heteromia.voice import Voice

REASONS: dict[type[kinds.Blocker], str] = {
    kinds.UnexplainedParts: "its file has a part that nothing explains",
    kinds.WrongMembers: "training it again on these members does not give this model",
}
_MEANINGS = {
    "unexplained": "Not shown to be harmless",
    "few-people": "Rests on one or two members, or is theirs",
    "counted": "Rests on many members; judged by how many numbers there are",
    "attacked": "Rests on many members; the attacks on the file used it",
    "setting": "A setting or a short note; searched for members' values",
}
"""The worst first."""
_HELD = {
    "rows": "the records of",
    "per-person": "an id or a value for each of",
    "rare-values": "values that are peculiar to",
    "small-leaves": "a figure from only",
}


def disqualification(found: kinds.Blocker) -> str:
    if isinstance(found, kinds.UnderMinCount):
        return f"its file has under {found.least} people for {found.where}"
    assert isinstance(found, kinds.HoldsPeople)
    return (
        f"its file holds {_HELD[found.kind]} {show.people(found.people)} members, in {found.where}"
    )


def reason(blocker: kinds.FewPeople | kinds.CountedOverLimit) -> str:
    if isinstance(blocker, kinds.FewPeople):
        return f"its file has {counted(blocker.count, 'value')} from only one or two members"
    if blocker.auc is None:
        return "not all the totals in its file were attacked"
    unattacked = f", of which {blocker.numbers:,} were not attacked," if blocker.numbers else ""
    return (
        f"the numbers in its file{unattacked} are so many that they could give an AUC of "
        f"{blocker.auc:.2f} for {group_name(vars(blocker))}"
    )


def remedy(voice: Voice) -> str:
    return f"Run {voice.option('heteromia release')}, which looks for a version that can pass"


def warning(caution: kinds.Caution, voice: Voice) -> str | None:
    match caution:
        case kinds.HoldsPeople() | kinds.UnderMinCount():
            return f"Whatever the attacks find, {disqualification(caution)}."
        case kinds.FewPeople(count, where):
            return (
                f"Its file has {counted(count, 'value')} from only one or two members, in "
                f"{listed(where)}. Such values are rare categories, extremes, thresholds at "
                f"someone's own value, and the totals of very small sets. {remedy(voice)}. Or "
                "merge rare categories, round the columns and use larger leaves, and fit again."
            )
        case kinds.UnexplainedParts(where):
            return (
                f"Nothing shows that these parts of its file are harmless: {listed(where)}. "
                f"{remedy(voice)}. Or save the model again without them. If training makes them, "
                f"give {voice.option('--train')}, a function that fits the same model whenever it "
                "gets the same seed."
            )
        case kinds.WrongMembers():
            return _wrong_members(caution, voice)
    return None


def _wrong_members(found: kinds.WrongMembers, voice: Voice) -> str:
    members, train = voice.option("--members"), voice.option("--train")
    steps = ", ".join([*found.unrecorded, "weights"])
    if found.has_their_rows:
        return (
            "Its trees count just the members given, so the list looks right, but their values do "
            "not follow from these labels. Check that the label is the one that it was fitted on. "
            f"If it was fitted with {steps} or other steps that it does not remember, give "
            f"{train}, a function that repeats them."
        )
    text = "Its numbers are not those of the members given"
    if found.is_checked:
        text += ": training it again on them gives another model"
    if found.rows_in_file and (gap := found.rows_in_file - found.rows_given):
        text += (
            f". Its trees count {counted(found.rows_in_file, 'row')}, {abs(gap):,} "
            f"{'more' if gap > 0 else 'fewer'} than {members} has"
        )
    return (
        f"{text}. Check that {members} is exactly its training set, with the label that it was "
        f"fitted on. If it was fitted with {steps}, resampling or other steps, give {train}, a "
        "function that repeats them."
    )


def account(file: FileFindings) -> str:
    """How much of the file was attacked, and how much counted."""
    attacked = sum(part.numbers for part in file.parts if part.standing == "attacked")
    text = ""
    if file.is_of_made_up_rows:
        text += " Its trees were fitted on made-up rows. Their totals were attacked all the same."
    elif attacked:
        text += f" The attacks used {counted(attacked, 'number')} in it."
    if file.count and file.counted:
        highest = auc_of(max(group.unattacked for group in file.counted.groups))
        text += (
            f" It has {counted(file.count, 'other number')} about the members, and so many could "
            f"give an AUC of {highest:.2f}."
        )
    if file.notes:
        text += f" Read the note in {listed(file.notes)} before you sign: it could name someone."
    if file.smallest_leaf and not file.is_of_made_up_rows:
        text += f" Its smallest leaf holds {show.people(file.smallest_leaf)}."
    return text.strip()


def part_rows(parts: list[Part]) -> list[dict[str, str]]:
    """The settings are many, and say little, so they share one row."""
    shown = [part for part in parts if part.standing != "setting"]
    shown.sort(key=lambda part: ([*_MEANINGS].index(part.standing), -part.numbers))
    if settings := [part.numbers for part in parts if part.standing == "setting"]:
        shown.append(Part(f"({counted(len(settings), 'other part')})", sum(settings), "setting"))
    return [
        {
            "Where": p.where,
            "Numbers": f"{p.numbers:,}",
            "Standing": p.standing,
            "Meaning": _MEANINGS[p.standing],
        }
        for p in shown
    ]


def parts_table(rows: list[dict[str, str]]) -> Table:
    caption = "A file can pass only if no part of it is few-people or unexplained."
    return Table.of("parts", "The parts of the file", caption, rows)


def contents_table(audit: Assessment) -> Table:
    rows = [
        {"Where": each.where, "Kind": each.kind, "People": show.people(each.people)}
        for each in (audit.file.held if audit.file else ())
    ]
    caption = "What the file holds about single people. The values themselves are never shown."
    return Table.of("contents", "What the file holds", caption, rows)
