"""Which sites play which part in a study: by its own roles, its preset, or the dataset's card."""

from heteromia.datasets.card import BUNDLED, Card, Roles, load_card
from heteromia.datasets.encoding import Dataset
from heteromia.errors import InputError
from heteromia.names import fold, quoted
from heteromia.splits.roles import Assignment, assign, each_target
from heteromia.study.definition import Study
from heteromia.voice import option

PAPERS_ROLES = Roles(target="CH", attacker=["VA"], third_party=["CL"])
"""On Heart. An inference: only at these sizes is the paper's Table 2 a mean of three runs."""


def assignments(study: Study, given: list[Roles], dataset: Dataset, card: Card) -> list[Assignment]:
    default = PAPERS_ROLES if has_papers_roles(study, given, card) else card.roles
    if _has_bundled_roles(card) and (study.each_target or study.largest):
        default = Roles()  # the user did not name those
    if study.each_target and any(r.target or r.attacker or r.other_clients for r in given):
        raise InputError(
            f"With {option('--each-target')} every site is a target. Name only a third party."
        )
    wanted = [roles.over(default) for roles in given or [Roles()]]
    kept = [*map(fold, dataset.site_names)]
    for site in (site for roles in wanted for site in roles.sites if study.largest and kept):
        if fold(site) not in kept:
            raise InputError(
                f"The site {quoted(site)} has a role, but is not among the {study.largest} of "
                f"{option('--largest')}."
            )
    if study.each_target:
        return [each for roles in wanted for each in each_target(dataset, roles)]
    return [assign(dataset, roles) for roles in wanted]


def has_papers_roles(study: Study, given: list[Roles], card: Card) -> bool:
    is_free = not (given or study.each_target or study.largest)
    return study.preset == "paper" and is_free and card.name == "heart" and _has_bundled_roles(card)


def _has_bundled_roles(card: Card) -> bool:
    if card.name not in BUNDLED:
        return False
    bundled = load_card(card.name)
    return card.roles == bundled.roles and card.source[0].sha256 == bundled.source[0].sha256
