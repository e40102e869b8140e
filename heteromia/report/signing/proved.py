"""The page of a file that has a proof. It has no figure that did not come through the account."""

from collections.abc import Iterator, Mapping
from math import ceil

from heteromia.evaluation.proved import Guarantee
from heteromia.names import counted, quoted
from heteromia.report.documents.sheet import Bar, Check, Mark, Sheet
from heteromia.report.signing.checks import NAMES
from heteromia.report.signing.page import MEMBER

_SCALE = (
    f"{MEMBER} A bar is how often an attacker, shown a model that was trained with a person and "
    "one that was trained without, picks the first (the AUC). It is the worst case, "
    "so it says more than a lower bar that was only tested."
)
_NOT_COVERED = (
    "what is true of people in general, which any useful model tells; the columns' names and the "
    "table's format; any other model, table or figure about these people; that their table has not "
    "changed, if the same files are sent again."
)
UNTESTED_SECRETS = Check(
    Mark.OPEN,
    "Not tested. Like any useful model, it may help to guess a column, such as a diagnosis, for "
    "members and other people alike.",
)


def bound(auc: float) -> str:
    """Rounded up."""
    return f"{ceil(round(1000 * auc, 6)) / 1000:g}"


def proved_page(
    guarantee: Guarantee,
    limit: float,
    *,
    secrets: Check = UNTESTED_SECRETS,
    fitness: Check,
    may_leave: str,
    next_step: str,
    remarks: Mapping[str, str],
    small_print: Mapping[str, str],
    person_column: str | None = None,
) -> Sheet:
    proof, whom = guarantee.proof, "person" if guarantee.is_for_persons else "row"
    known = f", as the column {quoted(person_column)} tells them apart" if person_column else ""
    for_whom = (
        f"It holds for each person with all their rows{known}, in any group, however small."
        if guarantee.is_for_persons
        else "It holds for each row, in any group, however small."
    )
    if not guarantee.is_for_persons:
        next_step = (
            "First check that nobody has several rows, as they would be protected less. If anyone "
            f"has, have it made again with their id named as the person. {next_step}"
        )
    proved = [
        "The proof holds whoever the members are, so it needs no non-members.",
        "It comes only from totals that were blurred at random, and the proof covers it all.",
        "They follow from the file, so the proof covers them too.",
        for_whom,
    ]
    marked = [*(Check(Mark.YES, text) for text in proved), secrets, fitness]
    return Sheet(
        stamp="proved",
        ruling=f"{may_leave} The limit is proved, and not only tested.",
        headline=(
            f"Nobody with this file, whatever else they know, can tell whether any one {whom} was "
            f"in the training data more than {100 * float(bound(proof.auc)):.3g} times in 100, "
            "where guessing gets 50."
        ),
        remarks=remarks,
        bars=[*_bars(guarantee)],
        limit=limit,
        scale=_SCALE,
        checks=dict(zip(NAMES, marked, strict=True)),
        next_step=next_step,
        small_print={
            "The proof": (
                f"Gaussian differential privacy with μ = {proof.mu:.3f}, which is ε = "
                f"{ceil(100 * proof.epsilon) / 100:g} at δ = {proof.delta:.5f}."
            ),
            "Other releases": _other_releases(guarantee, limit),
            "Not covered": _NOT_COVERED,
            **small_print,
        },
    )


def _bars(guarantee: Guarantee) -> Iterator[Bar]:
    yield _at_most("Any attacker with the file", guarantee.proof.auc)
    if related := guarantee.related:
        others = counted(len(related), "other proved release")
        who = (
            f"One who also has the {others} with a column of the same name, if all hold the person"
        )
        yield _at_most(who, guarantee.together_with(related).auc)


def _at_most(who: str, auc: float) -> Bar:
    return Bar(who, f"at most {bound(auc)}", float(bound(auc)))


def _other_releases(guarantee: Guarantee, limit: float) -> str:
    if not (others := guarantee.others):
        return "None is on record here. Any later one about these people adds to their risk."
    together = guarantee.together_with(others).auc
    is_likely_over = together > limit and len(guarantee.related) == len(others)
    every = "both" if len(others) == 1 else "all of them"
    return (
        f"On record here: {counted(len(others), 'other proved release')}, sent or not. For "
        f"someone who is in {every}, their AUC together is at most "
        f"{bound(together)}{', which is over the limit' * is_likely_over}."
    )
