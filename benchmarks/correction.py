"""The corrected AUC and the blind control: `python benchmarks/correction.py FOLDER [PART...]`.

FOLDER holds stroke-trial, uci-student, uci-adult and uci-sentences. The parts are pairs and blind.
The second downloads Xenova/all-MiniLM-L6-v2.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale

from heteromia import statistics
from heteromia.attacks.registry import built_in
from heteromia.benchmark import trial as work
from heteromia.datasets.card import Card, load_card
from heteromia.datasets.encoding import to_dataset
from heteromia.datasets.table import read_table
from heteromia.encoders.columns import with_encodings
from heteromia.evaluation.metrics import threshold_for
from heteromia.evaluation.views import run_attack, view_for
from heteromia.models.recipe import Model
from heteromia.reading.yaml_files import read_yaml
from heteromia.splits.partition import Group
from heteromia.splits.roles import Assignment
from heteromia.store.summary import CELL, summarise
from heteromia.study.plan import Scenario, Trial

FOLDER, SEEDS = Path(sys.argv[1]), 10
CARDS = Path(__file__).parent.parent / "examples/cards"
PAIRS = {
    ("stroke-trial", "COUNTRY"): [
        *(("ITAL", "UK"), ("UK", "ITAL"), ("SWIT", "UK"), ("SWIT", "ITAL"), ("UK", "SWIT")),
        ("ITAL", "POLA"),
    ],
    ("students", None): [("GP", "MS"), ("MS", "GP")],
    ("uci-adult", "sex"): [("Female", "Male"), ("Male", "Female")],
    ("uci-adult", "race"): [("Black", "White"), ("White", "Black")],
}
MOST_ROWS = 3_000


def dataset_of(name, site=None, **more):
    if name in ("heart", "students"):
        return to_dataset(read_table(load_card(name)))
    given = read_yaml(CARDS / f"{name}.yaml") | ({"site": site} if site else {}) | more
    card = Card.parse(given)
    paths = (FOLDER / each.path.removeprefix("data/") for each in card.source)
    sources = [each.model_copy(update={"path": str(next(paths))}) for each in card.source]
    card = card.model_copy(update={"source": sources})
    return to_dataset(with_encodings(read_table(card), card))


def two_sites(dataset, target, third):
    """A third of the target's site is the attacker's, since the pair has no other."""
    rng, sites = np.random.default_rng(0), np.full(len(dataset.labels), 3)
    own, others = (
        rng.permutation(np.flatnonzero(dataset.sites == dataset.site_names.index(name)))
        for name in (target, third)
    )
    own = own[:MOST_ROWS]
    sites[own], sites[own[: len(own) // 3]], sites[others[:MOST_ROWS]] = 0, 1, 2
    kept = sites < 3
    per_row = {name: getattr(dataset, name)[kept] for name in ("values", "labels", "repeated")}
    about = {"sites": sites[kept], "site_names": ("target", "attacker", "third")}
    return type(dataset)(**per_row, **about, columns=dataset.columns, classes=dataset.classes)


def scores_of(name, trained, ratio, seed):
    attack = built_in()[name]
    view = view_for(attack, trained.target, trained.knowledge(ratio), None)
    return run_attack(attack, view, seed)


def one_seed(dataset, name, seed):
    roles = Assignment("target", ("attacker",), ("third",))
    trained = work.train(
        dataset, Trial(Scenario(name, "natural", roles, Model.parse("boosting")), seed)
    )
    rows, scores, found = trained.rows, scores_of("loss", trained, 0, seed), []
    members, held_out = (scores[rows.positions(each)] for each in (Group.MEMBER, Group.HELD_OUT))
    for ratio in (0, 1):
        blind = scores_of("blind", trained, ratio, seed)
        records = trained.target.features, trained.target.labels, rows
        correction = work.correction(*records, blind, ratio, seed)
        corrected, low, high = correction.auc(scores[rows.compared(ratio)[0]])
        found.append(
            dict.fromkeys([*CELL, "made_sites", "main_roles", "main_model", "control"], "")
            | {"epsilon": 0, "delta": 0, "dataset": name, "ratio": ratio, "seed": seed}
            | {"auc": statistics.auc(*(scores[side] for side in rows.challenge(ratio)))}
            | {"auc_membership": statistics.auc(members, held_out), "auc_corrected": corrected}
            | {"low": low, "high": high}
        )
    return found


def pairs():
    jobs = []
    for (name, site), sides in PAIRS.items():
        dataset = dataset_of(name, site)
        for target, third in sides:
            pair = two_sites(dataset, target, third), f"{name}: {target} ← {third}"
            jobs += [delayed(one_seed)(*pair, seed) for seed in range(SEEDS)]
    results = pd.DataFrame([row for rows in Parallel(-1)(jobs) for row in rows])
    summary = summarise(results).rename(columns={"auc_membership": "true"})
    shown = ["dataset", "true", "auc", "auc_corrected", "auc_corrected_low", "auc_corrected_high"]
    print(summary.query("ratio == 1")[shown].round(3).to_string(index=False))
    for ratio, rows in summary.dropna(subset="auc_corrected").groupby("ratio"):
        errors = [(rows[name] - rows["true"]).abs().mean() for name in ("auc", "auc_corrected")]
        covered = rows["true"].between(rows["auc_corrected_low"], rows["auc_corrected_high"])
        seeds = results.query("ratio == @ratio").dropna(subset="auc_corrected")
        truths = seeds["dataset"].map(rows.set_index("dataset")["true"])
        print(
            f"At a share of {ratio}: mean error {errors[0]:.3f} as measured, and {errors[1]:.3f} "
            f"corrected. {covered.sum()} of {len(rows)} studies' intervals cover the truth, and "
            f"{truths.between(seeds['low'], seeds['high']).mean():.0%} of {len(seeds)} seeds'."
        )


def blind_seed(dataset, split, roles, ratio, seed):
    """Each learner's accuracy, at a threshold from its out-of-sample scores of the known rows."""
    warnings.simplefilter("ignore")
    trained = work.train(dataset, Trial(Scenario("", split, roles, Model.parse("logistic")), seed))
    target, (known, is_member) = trained.target, trained.rows.known(ratio)
    records = scale(np.column_stack([target.features, target.labels]).astype(float))
    forest = RandomForestClassifier(200, oob_score=True, random_state=seed)
    by_forest = forest.fit(records[known], is_member).predict_proba(records)[:, 1]
    by_forest[known] = forest.oob_decision_function_[:, 1]
    tuned = LogisticRegressionCV(Cs=np.logspace(-3, 1, 5), scoring="neg_log_loss", cv=3)
    by_logistic = tuned.fit(records[known], is_member).decision_function(records)
    by_logistic[known] = cross_val_predict(
        tuned, records[known], is_member, method="decision_function"
    )
    found = {"blind": scores_of("blind", trained, ratio, seed)}
    return {
        name: statistics.accuracy(
            *(scores[side] for side in trained.rows.challenge(ratio)),
            threshold_for(scores[known[is_member]], scores[known[~is_member]]),
        )
        for name, scores in (found | {"logistic": by_logistic, "forest": by_forest}).items()
    }


def blind():
    encoder = {"sentence": {"kind": "text", "encoder": "Xenova/all-MiniLM-L6-v2"}}
    for name, dataset, (target, attacker, third) in (
        ("Heart", dataset_of("heart"), ("VA", "CH", "CL")),
        ("stroke trial", dataset_of("stroke-trial"), ("SWIT", "POLA", "NETH")),
        ("sentences", dataset_of("uci-sentences", columns=encoder), ("amazon", "yelp", "imdb")),
    ):
        roles = Assignment(target, (attacker,), (third,))
        seeds = 4 * SEEDS if name == "Heart" else SEEDS  # its challenges have only 100 people
        for split, ratio in (("natural", 0.5), ("natural", 1), ("uniform", 0)):
            jobs = (delayed(blind_seed)(dataset, split, roles, ratio, s) for s in range(seeds))
            means = 100 * pd.DataFrame(Parallel(-1)(jobs)).mean()
            print(f"{name}, {split}, a share of {ratio}:", means.round(1).to_dict(), flush=True)


if __name__ == "__main__":
    for part in sys.argv[2:] or ("pairs", "blind"):
        {"pairs": pairs, "blind": blind}[part]()
