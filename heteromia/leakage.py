"""What a setting's seeds say together: the verdict, ROC curves and the most exposed records."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from heteromia import scoring
from heteromia.arrays import Floats, Mask
from heteromia.attacks.registry import all_attacks
from heteromia.errors import AttackFailed
from heteromia.plan import Setting
from heteromia.rows import Row
from heteromia.splits.partition import Group
from heteromia.trial import Arrays
from heteromia.workbench import Workbench

_MOST_EXPOSED = 10


def write_scores(
    bench: Workbench, setting: Setting, done: dict[int, list[float]], path: Path
) -> None:
    """Every scored record's score, a seed at a time so that memory stays flat."""
    import pyarrow as pa
    from pyarrow import parquet

    about = {
        key: value
        for key, value in bench.plan.columns(setting).items()
        if not isinstance(value, bool)
    }
    schema = pa.schema(
        [(key, pa.string()) for key in (*about, "attack", "file", "group")]
        + [
            ("seed", pa.int64()),
            ("row", pa.int64()),
            ("known_ratio", pa.float64()),
            ("score", pa.float64()),
        ]
    )
    names = np.array([group.name.lower() for group in Group])
    path.parent.mkdir(exist_ok=True)
    with parquet.ParquetWriter(path, schema) as writer:
        for seed, ratios in done.items():
            trained = bench.target(setting, seed)
            records, variants = (
                bench.origins[setting.dataset][trained["scored"]],
                [v for v in _variants(bench, setting, ratios) if _works(bench, setting, seed, *v)],
            )
            count, repeats = len(records), len(variants)
            columns = {
                key: pa.repeat(pa.scalar(value, pa.string()), count * repeats)
                for key, value in about.items()
            }
            columns |= {
                "attack": np.repeat([name for name, _ in variants], count),
                "file": np.tile(records.get_level_values(0).to_numpy(str), repeats),
                "group": np.tile(names[trained["groups"]], repeats),
                "seed": np.full(count * repeats, seed),
                "row": np.tile(records.get_level_values(1), repeats),
                "known_ratio": np.repeat([ratio for _, ratio in variants], count),
                "score": np.concatenate(
                    [bench.scores(setting, seed, trained, *each) for each in variants]
                ),
            }
            writer.write_table(pa.table(columns, schema))


def _works(bench: Workbench, setting: Setting, seed: int, name: str, known_ratio: float) -> bool:
    try:
        bench.scores(setting, seed, bench.target(setting, seed), name, known_ratio)
    except AttackFailed:
        return False
    return True


def _variants(
    bench: Workbench, setting: Setting, ratios: list[float]
) -> Iterator[tuple[str, float]]:
    for name in bench.plan.attacks_of(setting):
        yield name, 0.0
        if "known" in all_attacks()[name].needs and "informed" in bench.study.knowledge:
            yield from ((name, r) for r in ratios if r and name in bench.plan.attacks[setting][r])


def leakage_rows(bench: Workbench, setting: Setting, seeds: list[int]) -> Iterator[tuple[str, Row]]:
    """Rows for `roc`, `verdicts` and `exposed`, from members against their own site."""
    names = [
        n
        for n in bench.plan.attacks_of(setting)
        if all(_works(bench, setting, seed, n, 0.0) for seed in seeds)
    ]
    samples, records = [], []
    for seed in seeds:
        trained = bench.target(setting, seed)
        same_site = trained["groups"] <= Group.HELD_OUT
        scores = np.array(
            [bench.scores(setting, seed, trained, name, 0.0)[same_site] for name in names]
        )
        samples.append((scores, trained["groups"][same_site] == Group.MEMBER))
        records.append(trained["scored"][trained["groups"] == Group.MEMBER])
    for i, name in enumerate(names):
        curves = [scoring.roc(scores[i, member], scores[i, ~member]) for scores, member in samples]
        for fpr, tpr in zip(scoring.ROC_FPRS, np.mean(curves, axis=0), strict=True):
            if not np.isnan(tpr):
                yield "roc", {"attack": name, "fpr": fpr, "tpr": tpr}
    real = [i for i, name in enumerate(names) if not all_attacks()[name].is_control]
    if not real:
        return
    aucs = np.array(
        [[scoring.auc(s[i, member], s[i, ~member]) for s, member in samples] for i in real]
    )
    best = int(aucs.mean(axis=1).argmax())
    mean, low, high = scoring.mean_interval(aucs[best])
    tested = [(scores[real], member) for scores, member in samples]
    key = hashlib.sha256(
        b"".join(part.tobytes() for sample in tested for part in sample)
    ).hexdigest()
    p_value = float(bench.cache.get("verdict", key, lambda: bench.pool.call(_p_value, tested))["p"])
    yield (
        "verdicts",
        {
            "attack": names[real[best]],
            "attacks_tried": len(real),
            "seeds": len(seeds),
            "auc_membership": mean,
            "auc_membership_low": max(low, 0.0),
            "auc_membership_high": min(high, 1.0),
            "p_value": p_value,
            "leaks": p_value <= scoring.ALPHA,
        },
    )
    placed = [
        scoring.placements(s[real[best], member], s[real[best], ~member]) for s, member in samples
    ]
    by_record = (
        pd.Series(np.concatenate(placed), np.concatenate(records))
        .groupby(level=0)
        .agg(["mean", "size"])
    )
    usual = by_record[by_record["size"] >= len(seeds) / 2]
    for record, (exposure, times) in usual.nlargest(_MOST_EXPOSED, ["mean", "size"]).iterrows():
        file, row = bench.origins[setting.dataset][record]
        yield (
            "exposed",
            {
                "attack": names[real[best]],
                "file": file,
                "row": row,
                "exposure": exposure,
                "seeds": int(times),
            },
        )


def _p_value(samples: list[tuple[Floats, Mask]]) -> Arrays:
    return {"p": scoring.leakage_p_value(samples)}
