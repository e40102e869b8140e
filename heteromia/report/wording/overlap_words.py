"""What a report says about the corrected AUC."""

from heteromia.evaluation.correction import Obstacle

MEANING = (
    "The corrected AUC weights the non-members to be like the members, in their features and "
    "labels. It speaks for the people whom both sides could have had, and decides nothing."
)
_WHY_NONE: dict[Obstacle, str] = {
    "no-overlap": "the two sides hardly overlap",
    "blind-not-at-chance": "a blind attack is not at chance once corrected",
    "no-features": "the predictions came without features",
}


def why_none(obstacle: Obstacle) -> str:
    return _WHY_NONE[obstacle]
