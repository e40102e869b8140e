"""The values in van Dartel, Damie and Hahn (arXiv 2502.18986). Shown for comparison, never used."""

from heteromia.datasets.card import BUNDLED
from heteromia.store.runs import Run

FIRST_PAPER = (
    "van Dartel, Damie and Hahn, “Evaluating Membership Inference Attacks in heterogeneous-data "
    "setups” (arXiv 2502.18986)"
)
SECOND_PAPER = (
    "Ji, Weng, Wu, He, Beyah and Wang, “FDI: Quantifying Feature-based Data Inferability” (arXiv "
    "1902.00714)"
)
TABLE_1 = {
    ("students", "natural"): ("2.19e4", "50.30"),
    ("students", "uniform"): ("1.97e2", "57.11"),
    ("heart", "natural"): ("1.84e41", "47.75"),
    ("heart", "uniform"): ("1.14e10", "51.56"),
}
TABLE_2 = {0.0: 47.75, 0.25: 60.71, 0.5: 57.78, 0.75: 70.24, 1.0: 91.23}
_ROLES = {"students": [("GP", "MS")], "heart": [("VA", "CH"), ("CH", "VA")]}
"""Target and attacker. On Heart, the text suggests the first and the authors' code the second."""


def applies(run: Run, dataset: str) -> bool:
    """Only for a bundled table in the paper's roles; a user's own "heart" is another table."""
    roles = run.manifest["datasets"][dataset]["roles"]
    return is_bundled(run, dataset) and (roles["target"], roles["attacker"]) in _ROLES[dataset]


def is_bundled(run: Run, dataset: str) -> bool:
    return dataset in BUNDLED and dataset in run.manifest["study"]["datasets"]
