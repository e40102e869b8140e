"""The report of an inferability analysis of a user's own tables."""

from collections.abc import Iterator
from pathlib import Path

from heteromia.fdi.analysis import Inferability
from heteromia.fdi.noise import NoiseFit
from heteromia.names import counted
from heteromia.report import formats as show
from heteromia.report.document import Block, Bullets, Document, Table, section
from heteromia.report.folder import write_csv, write_report
from heteromia.runtime.files import strict_json, write_text
from heteromia.runtime.folders import adding_to


def write_fdi(result: Inferability, folder: Path) -> Document:
    with adding_to(folder) as draft:
        write_text(draft / "fdi.json", strict_json(result.to_dict()))
        write_csv(result.per_user, draft / "users.csv")
        write_csv(result.features[result.features["users"] > 0], draft / "features.csv")
        write_report(document := fdi_document(result), draft)
    return document


def fdi_document(result: Inferability) -> Document:
    found = Bullets([*_findings(result), *result.notes])
    return Document(
        "Feature-based inferability",
        f"{counted(result.users, 'user')}, {counted(len(result.features), 'feature')}.",
        [
            section("findings", "Findings", [_analysed(result), found, _top_k(result)]),
            section("identifying", "What identifies", _identifying(result)),
        ],
    )


def _analysed(result: Inferability) -> str:
    asked = result.question
    noise = "".join(
        f"{name} {value:g}"
        for name in ("keep", "retain")
        if (value := getattr(asked, name)) is not None
    )
    targets = f"against {result.target}" + (f", with the bound for {noise}" if noise else "")
    if not result.target:
        views = counted(asked.draws, "noisy view")
        targets = f"against {views} of each user ({noise}, seed {asked.seed})"
    order = f" of order {asked.order:g}" if asked.metric == "lp" else ""
    return (
        f"Analysed: {result.history}, {targets}. Users are ranked by {asked.metric}{order}, with "
        f"{result.weights} weights."
    )


def _findings(result: Inferability) -> Iterator[str]:
    first = result.top_k.iloc[0]
    k = int(first["k"])
    yield (
        f"{show.percent(first['measured'])}% of targets have their true user among the top {k}, "
        f"where guessing gets {show.percent(min(1, k / result.users))}%."
    )
    if "paper_users_certified" in first:
        yield (
            f"The paper's conditions certify {show.percent(first['paper_users_certified'])}% of "
            f"users one by one, and δ = {first['paper_delta']:.2f} together: they need a distance "
            f"of {first['paper_gap_needed']:.0f} bits to rivals."
        )
    if found := result.new_users:
        stand_ins = (
            " Known users with their history removed stood in for newcomers."
            if found.simulated
            else ""
        )
        yield (
            f"New users are told from known ones with an AUC of {found.auc:.2f}. A threshold set "
            f"on held-out users accepts {show.percent(found.known_accepted)}% of known users and "
            f"detects {show.percent(found.new_detected)}% of new ones.{stand_ins}"
        )
    if result.noise_fit:
        yield _fit(result.noise_fit)
    if (gap := result.attack_gap) is not None:
        side = "below" if gap > 0 else "above"
        meaning = (
            "so the data allows more than it achieves"
            if gap > 0
            else "so it gets at least as much from the data as this metric does"
        )
        yield (
            f"The attack's {show.percent(result.question.attack_accuracy)}% is "
            f"{abs(100 * gap):.1f} points {side} the Top-{k} rate, {meaning}."
        )


def _fit(fit: NoiseFit) -> str:
    verdict = (
        f"The {fit.best} model fits, with p = {getattr(fit, fit.best):.3f}; add --{fit.best} for "
        "its bound."
        if fit.best
        else "Neither noise model fits, so trust the measured rate and not a bound."
    )
    return (
        f"In the real pairs {show.percent(fit.keep)}% of features are kept and "
        f"{show.percent(fit.retain)}% of bits retained. {show.percent(fit.unexplained)}% of the "
        f"targets' features are new, and users differ {fit.dispersion:.1f} times as much as "
        f"independent noise would make them. {verdict}"
    )


def _top_k(result: Inferability) -> Table:
    rates = result.top_k.rename(columns={"low": "measured_low", "high": "measured_high"})
    return Table(
        "top-k",
        "Top-K inferability (%)",
        "Measured rates break ties at random, with 95% intervals. A guarantee is a proven "
        "minimum under the noise model, with ties counted as losses; a dash means that none "
        "applies.",
        ["K", "Measured", "Ties lose", "Guaranteed", "Paper's bound"],
        [
            [
                str(int(row["k"])),
                show.percent_interval(row, "measured"),
                *(
                    show.percent(row.get(name))
                    for name in ("ties_lose", "guaranteed", "paper_bound")
                ),
            ]
            for _, row in rates.iterrows()
        ],
        is_main=True,
    )


def _identifying(result: Inferability) -> Iterator[Block]:
    k = result.question.k[0]
    rates = [f"measured_top_{k}", f"guaranteed_top_{k}"]
    users = result.per_user.dropna(subset=rates[0]).sort_values(rates, ascending=False).head(10)
    yield "The full lists are in the folder's users.csv and features.csv."
    yield Table(
        "identifying-features",
        "Most identifying features",
        "Bits are what a feature's presence gives away about a user, on average.",
        ["Feature", "Users with it", "Bits"],
        [
            [str(r.feature), f"{r.users:,}", show.number(r.bits)]
            for r in result.features.head(10).itertuples()
        ],
        is_private=True,
    )
    yield Table(
        "inferable-users",
        "Most inferable users",
        f"Top-{k} rates in percent.",
        ["User", "Measured", "Guaranteed"],
        [[str(row["user"]), *map(show.percent, row[rates])] for _, row in users.iterrows()],
        is_private=True,
    )
