"""A federation of all the sites, with each as the target in turn."""

from collections.abc import Iterator

import numpy as np

from heteromia.evaluation.groups import SITE, worst_group
from heteromia.evaluation.verdict import Verdict
from heteromia.names import slug
from heteromia.report import formats as show
from heteromia.report import plain_words
from heteromia.report.document import Block, Table
from heteromia.report.observers import sightings, who
from heteromia.report.plots import Axis, Series, chart
from heteromia.report.selection import Selection
from heteromia.store.summary import of_scenario, where


def blocks(selection: Selection) -> Iterator[Block]:
    run = selection.run
    for dataset in selection.datasets if selection.study.get("each_target") else ():
        found = where(run.verdicts, dataset=dataset, main_model=True)
        sites = found.sort_values("auc_membership", ascending=False).to_dict("records")
        seen = [{who(run, s, e.observer): e.verdict for e in sightings(run, s)} for s in sites]
        observers = list(dict.fromkeys(name for each in seen for name in each))
        about, rows = run.manifest["datasets"][dataset], []
        for site, verdicts in zip(sites, seen, strict=True):
            worst = worst_group(of_scenario(run.groups[run.groups["by"] != SITE], site))
            size = show.count(about["sites"][site["target"]])
            rows.append(
                {"Site": site["target"], "Rows": size}
                | {name: _cell(verdicts.get(name)) for name in observers}
                | {"Highest group": show.DASH if worst is None else plain_words.named_auc(worst)}
            )
        yield Table.of(
            slug(f"sites-{dataset}"),
            f"Membership AUC by site, {dataset}",
            "One federation for each seed. Each site's members are held against its own held-out "
            "rows, under the best attack that each observer can run.",
            rows,
            is_main=True,
        )
        if sites and dataset in selection.figured:
            names = [site["target"] for site in sites]
            yield chart(
                slug(f"sites-{dataset}"),
                f"Leakage by site, {dataset}",
                "The most exposed site is on the left. Bars are 95% intervals.",
                Axis("Site", ticks=range(len(names)), names=names),
                Axis("Membership AUC"),
                [
                    *(_points(name, shift, seen) for shift, name in enumerate(observers)),
                    Series("no leak", [-0.5, len(names) - 0.5], [0.5] * 2, line=":", is_guide=True),
                ],
            )


def _cell(verdict: Verdict | None) -> str:
    return show.with_interval(verdict.auc, *verdict.interval) if verdict else show.DASH


def _points(observer: str, shift: int, seen: list[dict[str, Verdict]]) -> Series:
    found = [(x, v.auc, *v.interval) for x, each in enumerate(seen) if (v := each.get(observer))]
    x, auc, low, high = np.array(found).T
    return Series(observer, x + 0.15 * (shift - 1), auc, low, high, line="")
