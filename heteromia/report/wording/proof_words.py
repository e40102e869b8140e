"""What a page says about a proof."""

from collections.abc import Sequence
from math import ceil

from heteromia.evaluation.proved import Guarantee, OtherProof
from heteromia.names import counted, quoted

TERMS = (
    "A member is someone the model was trained on. AUC is how often an attacker, shown a model "
    "that was trained with a person and one that was trained without, picks the first: 0.50 is a "
    "guess, 1.00 is always."
)
NOT_COVERED = (
    "what is true of people in general, which any useful model tells; the columns' names; any "
    "other model, table or figure about these people; that their table has not changed, if the "
    "same files are sent again"
)


def bound(auc: float) -> str:
    """Rounded up."""
    return f"{ceil(round(1000 * auc, 6)) / 1000:g}"


def claim(guarantee: Guarantee) -> str:
    who = "person" if guarantee.is_for_persons else "row"
    return (
        f"PROVED. No attacker can tell from this file whether any one {who} was among the members "
        f"with an AUC above {bound(guarantee.proof.auc)}, whatever else they know."
    )


def findings(
    guarantee: Guarantee, limit: float, person_column: str | None = None
) -> dict[str, str]:
    """By heading."""
    proof, whom = guarantee.proof, "Each row. Someone who has several rows is protected less."
    if guarantee.is_for_persons:
        known = f", as the column {quoted(person_column or '')} tells them apart" * bool(
            person_column
        )
        whom = f"Each person, with all their rows{known}."
    return {
        "For whom": f"{whom} It holds in every class, site and group, however small.",
        "The proof": (
            f"Gaussian differential privacy with μ = {proof.mu:.3f}, which is ε = "
            f"{ceil(100 * proof.epsilon) / 100:g} at δ = {proof.delta:.5f}. It covers the files "
            "named here, with the columns' names and the table's format taken as public."
        ),
        "Other releases": _together(guarantee, limit),
    }


def _together(guarantee: Guarantee, limit: float) -> str:
    others, related = guarantee.others, guarantee.related
    if not others:
        return "The register here has no other proved release. Each further one adds to this."

    def with_them(some: Sequence[OtherProof]) -> str:
        auc = guarantee.together_with(some).auc
        is_likely_over = auc > limit and all(each.shares_a_column for each in some)
        return f"at most {bound(auc)}{', which is over the limit' * is_likely_over}"

    text = f"The register here has {counted(len(others), 'other proved release')}, sent or not."
    if 0 < len(related) < len(others):
        text += (
            f" For someone who is in this one and in the {len(related)} with a column of the same "
            f"name, the AUC of those together is {with_them(related)}."
        )
    elif not related:
        text += " None has a column of the same name."
    every = "both" if len(others) == 1 else "all of them"
    return f"{text} For someone who is in {every}, their AUC together is {with_them(others)}."
