"""Audits of a model that leaks nothing, with five rows a person: python benchmarks/persons.py

The forest was fitted on other people, so every attack's true AUC is 0.5. Each of 200 audits has 60
people a side and 16 reference models, and is run with their persons given and without.
"""

import warnings

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import heteromia
from heteromia.runtime.pool import LocalPool

ROWS_EACH = 5


def visits(people, rng):
    """A person's visits are much alike, and have one outcome."""
    traits = rng.normal(size=(people, 6))
    outcomes = (traits[:, 0] + traits[:, 1] + rng.normal(size=people) > 0).astype(int)
    persons = np.repeat(np.arange(people), ROWS_EACH)
    return traits[persons] + 0.3 * rng.normal(size=(len(persons), 6)), outcomes[persons], persons


def audit_of_strangers(seed, with_persons, people=60, trees=10, **settings):
    rng = np.random.default_rng(seed)
    model = RandomForestClassifier(trees, random_state=seed).fit(*visits(people, rng)[:2])
    (X_in, y_in, inside), (X_out, y_out, outside) = visits(people, rng), visits(people, rng)
    if with_persons:
        settings |= {"persons_members": inside, "persons_non_members": outside + people}
    settings = {"reference_models": 16, "seed": seed, "workers": 1, "sharing": "answers"} | settings
    with warnings.catch_warnings(action="ignore"):
        found = heteromia.audit(model, X_in, y_in, X_out, y_out, **settings)
    table, (low, high) = found.table.set_index("attack"), found.verdict.interval
    covered = (table["auc_low"] <= 0.5) & (table["auc_high"] >= 0.5)
    return {"false alarm": bool(found.verdict.leaks), "verdict": low <= 0.5 <= high, **covered}


if __name__ == "__main__":
    with LocalPool() as pool:
        shares = {
            name: pd.DataFrame(
                pool.map(audit_of_strangers, [(s, given) for s in range(200)])
            ).mean()
            for name, given in (("persons given", True), ("not given", False))
        }
    print("False alarms, and then how often each 95% interval covers 0.5")
    print(pd.DataFrame(shares).round(3))
