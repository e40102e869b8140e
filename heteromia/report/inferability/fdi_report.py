"""The report of an inferability analysis of a user's own tables."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from heteromia.fdi.noise_fit import NoiseFit
from heteromia.fdi.result import Inferability
from heteromia.names import counted
from heteromia.report.documents import formats as show
from heteromia.report.documents.document import Block, Bullets, Document, Table, section
from heteromia.report.documents.folder import write_csv, write_report
from heteromia.report.inferability import fdi_columns, fdi_population
from heteromia.runtime.files import strict_json, write_text

_METRICS = {
    "hamming": "counts the features that only one of the two has",
    "l1": "adds up the differences in their features",
    "l2": "is the straight-line distance between their features",
    "lp": "is a distance between their features",
    "cosine": "measures how far their features overlap",
    "js": "compares the shares of their features",
    "bayes": "asks who is likeliest to have given it",
}


def write_fdi(result: Inferability, folder: Path) -> Document:
    write_text(folder / "fdi.json", strict_json(result.to_dict()))
    write_csv(result.per_user, folder / "users.csv")
    write_csv(result.features[result.features["users"] > 0], folder / "features.csv")
    write_report(document := fdi_document(result), folder)
    return document


def summary(result: Inferability) -> list[Block]:
    """What a terminal shows."""
    return [_size(result), *_first_screen(result)]


def _size(result: Inferability) -> str:
    users, features = counted(result.users, "user"), counted(len(result.features), "feature")
    return f"{result.reading} That makes {users} and {features}."


def _first_screen(result: Inferability) -> list[Block]:
    findings = Bullets([*_findings(result), *result.notes])
    return [_in_plain_words(result), findings, _top_k(result), _analysed(result)]


def _in_plain_words(result: Inferability) -> str:
    first, asked = result.top_k.iloc[0], result.question
    if result.target:
        knows = f"holds a user's later data, as {result.target} has it,"
    elif asked.keep is not None:
        knows = f"knows {show.share(asked.keep)} of a user's features"
    elif asked.retain is not None:
        knows = f"is right about {show.share(asked.retain)} of a user's yes-or-no features"
    else:
        knows = f"knows a user's row, with {show.share(asked.redraw or 0)} of its cells mixed up,"
    k = int(first["k"])
    finds = "pick them out of this table" if k == 1 else f"narrow them down to {k} in this table"
    text = (
        f"Someone who {knows} can {finds} {show.percent(first['measured'])}% of the time, where "
        f"guessing gets {show.percent(min(1, k / result.users))}%."
    )
    if pd.notna(first["ceiling"]):
        text += (
            f" The best possible method gets {show.percent(first['ceiling'])}% from that "
            "knowledge. This is called the ceiling."
        )
    return text


def fdi_document(result: Inferability) -> Document:
    return Document(
        "Feature-based inferability",
        _size(result),
        [
            section("findings", "Findings", _first_screen(result)),
            section("population", "In the whole population", fdi_population.blocks(result)),
            section("columns", "Which columns to drop", fdi_columns.blocks(result)),
            section("identifying", "What identifies", _identifying(result)),
        ],
    )


def _analysed(result: Inferability) -> str:
    asked = result.question
    noise = _noise(result)
    targets = f"is a user's data in {result.target}"
    targets += f", and the noise model is {noise}" if noise else ""
    if not result.target:
        targets = (
            f"was made up {counted(asked.draws, 'time')} for each user, by the noise model {noise} "
            f"with seed {asked.seed}"
        )
    order = f" of order {asked.order:g}" if asked.metric == "lp" else ""
    return (
        f"Method: what the attacker knows, called a target, {targets}. For each, the users of "
        f"{result.history} are ranked by {asked.metric}{order}, which {_METRICS[asked.metric]}, "
        f"with {result.weights} weights."
    )


def _noise(result: Inferability) -> str:
    return "".join(f"{name} {p:g}" for name, p in result.question.noise_models.items())


def _findings(result: Inferability) -> Iterator[str]:
    first = result.top_k.iloc[0]
    if result.misfit:
        yield (
            f"The real targets do not fit {_noise(result)}: {result.misfit}. So it gives no "
            f"ceiling{' and no guarantee' if pd.isna(first['guaranteed']) else ''}, and a better "
            "attack may find more than was measured."
        )
    yield from _gaps(result)
    yield from fdi_population.findings(result)
    yield from fdi_columns.findings(result)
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
        yield _fit(result.noise_fit, result)


def _gaps(result: Inferability) -> Iterator[str]:
    first, accuracy = result.top_k.iloc[0], result.question.attack_accuracy
    if accuracy is None or (gap := result.attack_gap) is None:
        return
    attack = f"The attack's {show.percent(accuracy)}% is"
    meaning = (
        "so the data allows more than it achieves"
        if gap > 0
        else "so it gets at least as much from the data as this metric does"
    )
    yield f"{attack} {_points(gap)} the Top-{int(first['k'])} rate, {meaning}."
    if (gap := result.ceiling_gap) is not None:
        meaning = "a gap that the ceiling's interval cannot tell from none"
        if accuracy < first["ceiling_low"]:
            meaning = "which is what a better attack can still gain"
        elif accuracy > first["ceiling_high"]:
            meaning = (
                "which the noise model rules out: it was measured on other users, on less noisy "
                "targets, or with more than these features"
            )
        yield f"It is {_points(gap)} the ceiling, {meaning}."


def _points(gap: float) -> str:
    return f"{abs(100 * gap):.1f} points {'below' if gap > 0 else 'above'}"


def _fit(fit: NoiseFit, result: Inferability) -> str:
    verdict = "No noise model fits, so trust the measured rate and not a bound."
    if fit.best:
        p = f"{getattr(fit, fit.best):.3f}"
        is_used = fit.best in result.question.noise_models
        advice = "" if is_used else f"; give --{fit.best} {p} for its bounds"
        verdict = f"The {fit.best} model fits, with p = {p}{advice}."
    if result.misfit and fit.best in (None, *result.question.noise_models):
        verdict = ""  # the sentence on the misfit has said why
    return (
        f"In the real pairs {show.percent(fit.keep)}% of features are kept and "
        f"{show.percent(fit.retain)}% of bits retained. {show.percent(fit.unexplained)}% of the "
        f"targets' features are new, and users differ {fit.dispersion:.1f} times as much as "
        f"independent noise would make them. {verdict}"
    ).strip()


def _top_k(result: Inferability) -> Table:
    rates = result.top_k.rename(columns={"low": "measured_low", "high": "measured_high"})
    rows = [
        {
            "K": str(int(row["k"])),
            "Measured": show.percent_interval(row, "measured"),
            "Ceiling": show.percent_interval(row, "ceiling"),
            "Ties lose": show.percent(row["ties_lose"]),
            "At least, 95% sure": show.percent(row["ties_lose_low"]),
            "Guaranteed": show.percent(row["guaranteed"]),
            "Guaranteed to bayes": show.percent(row["ceiling_guaranteed"]),
            "Paper's bound": show.percent(row.get("paper_bound")),
        }
        for _, row in rates.iterrows()
    ]
    return Table.of(
        "top-k",
        "Top-K inferability (%)",
        "How often the right user is among the K best matches. "
        "Measured is the chosen metric's rate, and the ceiling that of bayes, the best possible "
        "matcher. Both break ties at random, and have 95% intervals. The other columns count ties "
        "as losses. “At least” is a confidence bound from the targets; a guarantee is a proven "
        "minimum under the noise model. A dash means that none applies.",
        rows,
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
            [str(r.feature), show.count(r.users), show.number(r.bits)]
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
