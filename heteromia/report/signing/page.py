"""A case's page: its bars and its next step, beside the headline and the checks."""

from collections.abc import Iterator, Mapping
from math import isnan

from heteromia.evaluation import concerns as kinds
from heteromia.evaluation.groups import is_exposed
from heteromia.report.documents import formats as show
from heteromia.report.documents.sheet import Bar, Mark, Sheet
from heteromia.report.signing.case import Case, Opponent
from heteromia.report.signing.checks import checks
from heteromia.report.signing.headline import headline
from heteromia.report.signing.obstacles import obstacles_among
from heteromia.report.wording.group_names import group_name
from heteromia.voice import Voice

MEMBER = (
    "A member is someone whose record trained the model. To pick one out is to learn that they are "
    "in that data, such as a clinic's patients."
)
_RULINGS = {
    "fail": "The model must not leave as it is.",
    "undecided": "The model must not leave until this is settled.",
    None: "Nothing was decided, so nothing is cleared to leave.",
}
_SCALE = (
    f"{MEMBER} A bar is how often the attacker, shown one member and one other person, picks the "
    "member (the AUC). The line through its end is its uncertainty."
)
_WHOSE_LIMIT = "The limit was set by whoever asked for this page."


def page_of(
    case: Case, voice: Voice, remarks: Mapping[str, str], small_print: Mapping[str, str]
) -> Sheet:
    marked, next_step = checks(case, voice), _next_step(case, voice)
    if case.outcome == "pass" and any(check.mark is Mark.NO for check in marked.values()):
        next_step = f"First decide whether you accept what is marked {Mark.NO}. {next_step}"
    return Sheet(
        stamp=case.outcome,
        ruling=case.may_leave if case.outcome == "pass" else _RULINGS[case.outcome],
        headline=headline(case),
        remarks=remarks,
        bars=[*_bars(case)],
        limit=case.decision.limit if case.decision else None,
        scale=f"{_SCALE} {_WHOSE_LIMIT}" if case.decision else _SCALE,
        checks=marked,
        next_step=next_step,
        small_print=small_print,
    )


def _bars(case: Case) -> Iterator[Bar]:
    has_several_settings = len({opponent.where for opponent in case.opponents}) > 1
    for opponent in case.opponents:
        if not (opponent.has_file and case.exposed_in_file):
            yield _bar(case, opponent, opponent.where if has_several_settings else "")
    if case.exposed_in_file:
        yield Bar("Anyone who opens the file", "reads it all", 1.0)
        return
    if case.counted_auc and not case.is_in_doubt:
        who = "Someone with the file, as estimated from how many numbers it holds"
        yield Bar(who, show.number(case.counted_auc), case.counted_auc)
    decision = case.decision
    if decision and decision.about["by"] and not case.is_in_doubt:
        group, is_open = decision.about, not isnan(decision.growth)
        # The highest of several groups is high by luck too, so it shows only where it decides.
        is_worse = is_exposed(group) and group["auc_floor"] > decision.everyone["auc_high"]
        if is_worse or is_open or (decision.is_over_limit and decision.everyone_is != "over"):
            who = f"The best of these, against {group_name(group)} alone"
            ends = group["auc_floor"], group["auc_high"]
            yield Bar(who, show.number(group["auc"]), group["auc"], *ends)


def _bar(case: Case, opponent: Opponent, where: str) -> Bar:
    verdict, limit = opponent.verdict, case.decision.limit if case.decision else 0.5
    if case.is_in_doubt and not verdict.auc_low > limit:
        return Bar(opponent.who + where, "not known")
    return Bar(opponent.who + where, show.number(verdict.auc), verdict.auc, *verdict.interval)


def _next_step(case: Case, voice: Voice) -> str:
    obstacles = obstacles_among(case.concerns)
    is_failed = case.outcome == "fail" or bool(case.having(kinds.Disqualifier))
    if case.exposed_in_file and case.members:  # and so it is somebody's own model
        return f"Guard this file and its copies as you do the records. {case.to_lower_the_leak}"
    if is_failed and not obstacles_among(case.concerns, "lists"):
        return case.to_lower_the_leak
    if obstacles and (case.outcome or obstacles[0].step(voice)):
        return obstacles[0].step(voice) or case.to_lower_the_leak
    return case.otherwise
