"""What the names of a study's attacks and splits stand for."""

from collections.abc import Collection

from heteromia.attacks.registry import all_attacks
from heteromia.report.documents.document import Terms
from heteromia.report.studies.selection import Selection

_ATTACKS = {
    "nasr": "the first paper's attack, by another site. A classifier on the shared model's "
    "gradients, taught on the attacker's own rows.",
    "loss": "calls a record a member if the model is sure of its label.",
    "blind": "the control. It sees the records and no model, so what it finds is no leak.",
    "lira": "compares the model's answer for a record with those of reference models, trained "
    "with and without it.",
    "rmia": "as lira, and also compares the record with other records.",
    "insider": "the server works out whose gradients a site's updates are made of.",
    "insider-fit": "as insider, but from the weights that a site returns after long training.",
    "insider-shared": "as insider, but from the shared models alone, as another site sees them.",
    "shadow": "a classifier on the model's answers, taught on models of the attacker's own rows.",
    "lira-joint": "as lira, but for all records together.",
    "lira-offline": "as lira, with reference models of the attacker's own rows only.",
    "rmia-offline": "as rmia, with reference models of the attacker's own rows only.",
    "file": "holds the model's file and a list of people, and solves the totals in it for who was "
    "among them.",
    "file-alone": "holds that file and one record, and learns from the attacker's own non-members "
    "what totals to expect.",
    "trajectory": "the server follows how a site's updates bear on a record, round by round.",
}
_SPLITS = {
    "natural": "each site keeps its own rows.",
    "uniform": "the target's and the attacker's rows are pooled and dealt again, so that the two "
    "are alike.",
    "within-class": "as uniform, but each side keeps its shares of the classes.",
    "dial": "that share of each side's rows stays, and the rest is dealt as in uniform.",
    "clusters": "three sites are made by clustering each class.",
    "attribute": "three sites are made by sorting on that column, which is then hidden.",
    "label-skew": "three sites are made, with unequal shares of the classes.",
    "quantity-skew": "three sites are made, of unequal sizes.",
}


def attack_terms(selection: Selection, only: Collection[str] | None = None) -> Terms:
    names = [n for n in selection.run.results["attack"].unique() if only is None or n in only]
    return Terms({f"Attack {name}": _meaning(name) for name in names})


def _meaning(attack: str) -> str:
    if attack in _ATTACKS:
        return _ATTACKS[attack]
    plug_in = all_attacks().get(attack)
    return plug_in.threat_model if plug_in else "one of your own."


def study_terms(selection: Selection) -> Terms:
    kinds = dict.fromkeys(split.partition(":")[0] for split in selection.run.results["split"])
    splits = {f"Split {kind}": _SPLITS[kind] for kind in kinds}
    return Terms({**attack_terms(selection).items, **splits})
