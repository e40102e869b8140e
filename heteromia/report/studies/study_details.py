"""What follows a study's page to sign: the decision's figures, and who is worst off."""

from heteromia.evaluation.groups import is_exposed
from heteromia.report.documents.document import Facts
from heteromia.report.studies import consortium_section
from heteromia.report.studies.limits import strict_check
from heteromia.report.studies.observers import on_training
from heteromia.report.studies.ranking_sites import most_exposed_site
from heteromia.report.studies.selection import Selection
from heteromia.report.wording.plain_words import worst_off
from heteromia.store.decisions import stored_verdict


def study_details(selection: Selection) -> Facts:
    checked = strict_check(selection.run)
    exposed = {f"On {name}": _who_is_exposed(selection, name) for name in selection.figured}
    return Facts.of({"Decision": checked[1] if checked else "", **exposed})


def _who_is_exposed(selection: Selection, dataset: str) -> str:
    run, verdicts = selection.run, selection.lead(selection.run.verdicts, dataset)
    if verdicts.empty:
        return ""
    groups, sites = selection.lead(run.groups, dataset), ""
    highest = stored_verdict(verdicts.loc[verdicts["auc_membership"].idxmax()])
    worst = worst_off(groups, highest, on_training(run))
    if selection.is_consortium:
        sites = consortium_section.finding(selection, dataset)
        if not is_exposed(groups).any():  # to name the highest would be to name a site by chance
            worst = "No class or group can be named as worst off."
    model = consortium_section.of_main_model(selection, dataset)
    return " ".join(filter(None, [model, sites, most_exposed_site(selection, dataset), worst]))
