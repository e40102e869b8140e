"""Whether one site is more exposed than all the others, or they cannot be told apart."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from heteromia import statistics
from heteromia.names import counted, quoted
from heteromia.report.studies.selection import Selection
from heteromia.store.summary import of_scenario, where

_FEWEST_SEEDS = 3
_MOST_SEEDS = 1_000
_MISS = 0.2
"""The chance that the advised number of seeds still fails to show a gap of the measured size."""


@dataclass(frozen=True)
class Lead:
    site: str
    """The one with the highest mean."""
    stands_out: bool
    seeds_needed: int | None = None
    """About how many would show it. None if over `_MOST_SEEDS`, or if there is no telling."""


def lead_of(aucs: pd.DataFrame) -> Lead:
    """`aucs` is seeds × sites. Sites share a seed's federation, so their gaps are paired.

    The highest stands out if each of its gaps has a two-sided 95% interval above 0. That needs no
    allowance for having picked the highest (Gutmann and Maymin 1987).
    """
    site = aucs.mean().idxmax()
    if len(aucs) < _FEWEST_SEEDS:
        return Lead(site, False)
    gaps = aucs.drop(columns=site).rsub(aucs[site], axis=0)
    if all(gap.mean() > statistics.mean_margin(gap.to_numpy()) for _, gap in gaps.items()):
        return Lead(site, True)
    seeds = np.arange(len(aucs) + 1, _MOST_SEEDS + 1)
    widths = sum(statistics.t_above(tail, seeds - 1) for tail in (statistics.ALPHA / 2, _MISS))
    enough = seeds[widths / np.sqrt(seeds) <= (gaps.mean() / gaps.std()).min(skipna=False)]
    if not len(enough):
        return Lead(site, False)
    step = 1 if enough[0] < 20 else 10 if enough[0] < 200 else 100  # it is a rough figure
    return Lead(site, False, int(np.ceil(enough[0] / step)) * step)


def most_exposed_site(selection: Selection, dataset: str) -> str:
    """A sentence, where several sites were attacked in turn."""
    run, about = selection.run, {"dataset": dataset, "split": "natural", "main_model": True}
    verdicts = where(run.verdicts, **about).sort_values("auc_membership", ascending=False)
    sites = verdicts.drop_duplicates("target").to_dict("records")
    if len(sites) < 2:
        return ""
    results = where(run.results, knowledge=selection.knowledge).sort_values("ratio")
    by_seed = {
        site["target"]: where(of_scenario(results, site), attack=site["attack"])
        .groupby("seed")["auc_membership"]
        .first()
        for site in sites
    }
    lead, seeds = lead_of(aucs := pd.DataFrame(by_seed).dropna()), selection.voice.option("--seeds")
    tried = where(run.roc, **about).groupby("target")["attack"].agg(frozenset)
    doubt = " They did not all meet the same attacks." if tried.nunique() > 1 else ""
    if lead.stands_out:
        return f"Of the {len(sites)} sites, {quoted(lead.site)} is clearly the most exposed.{doubt}"
    if len(aucs) < _FEWEST_SEEDS:
        remedy = f"That takes at least {_FEWEST_SEEDS} ({seeds})."
    elif lead.seeds_needed:
        remedy = f"If today's gaps hold, about {lead.seeds_needed:,} would do it ({seeds})."
    else:
        remedy = f"At today's gaps, that would take over {_MOST_SEEDS:,}."
    return (
        f"No site stands out: with {counted(len(aucs), 'seed')}, the highest sites cannot be "
        f"told apart. {remedy}{doubt}"
    )
