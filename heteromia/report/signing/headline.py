"""The page's one sentence: who, holding what, can learn what about how many."""

from heteromia.evaluation import concerns as kinds
from heteromia.evaluation.groups import is_exposed
from heteromia.evaluation.verdict import Finding
from heteromia.report.documents import formats as show
from heteromia.report.signing.case import Case, Opponent
from heteromia.report.signing.obstacles import obstacles_among
from heteromia.report.wording import secret_words
from heteromia.report.wording.group_names import group_name

_WORTH_COUNTING = 0.1
"""Members are counted as confirmed only if their share is this far above the false alarms'."""


def headline(case: Case) -> str:
    decision, strongest = case.decision, case.strongest
    if held := case.exposed_in_file:
        return f"Anyone with this file can read {what_is_held(held, case.members)}."
    if case.outcome == "fail" and decision and strongest and decision.is_over_limit:
        return _leak(case, strongest)
    if secrets := case.having(kinds.SecretOverLimit):
        return secret_words.given_away(secrets[0], case.secrets)
    if case.outcome == "fail":
        why = obstacles_among(case.having(kinds.Disqualifier))[0].reason
        return f"Anyone with this file can learn about very small sets of people, because {why}."
    if case.outcome == "pass" and decision and strongest:
        return _passed(case, case.opponents[-1], decision.limit)
    if case.outcome is None and strongest and not case.is_in_doubt:
        return _without_a_limit(case, strongest)
    who = "someone with this file" if case.shares_file else "an attacker"
    return f"It is not yet known what {who} can learn about {_members(case)}, because {_why(case)}."


def what_is_held(held: kinds.HoldsPeople, members: int | None) -> str:
    are_all = members is not None and held.people >= members
    people = f"all {members:,} members" if are_all else f"{show.people(held.people)} members"
    return f"the records of {people}" if held.kind == "rows" else f"an id or a value of {people}"


def _members(case: Case) -> str:
    return f"the {case.members:,} members" if case.members else "the members"


def _leak(case: Case, opponent: Opponent) -> str:
    verdict, decision = opponent.verdict, case.decision
    is_of_a_group = decision and decision.about["by"] and decision.everyone_is != "over"
    if decision and is_of_a_group:
        whom, auc = f"the members in {group_name(decision.about)}", decision.about["auc"]
        learns = f"tell {whom} from others like them {_times(auc)}"
    elif case.members and verdict.tpr - verdict.fpr >= _WORTH_COUNTING:
        learns = (
            f"confirm that about {_roughly(verdict.tpr * case.members, case.members):,} of "
            f"{_members(case)} were in the training data, while wrongly naming "
            f"{100 * verdict.fpr:.0f} in 100 other people"
        )
    else:
        learns = f"tell {_members(case)} from other people {_times(verdict.auc)}"
    doubt = ""
    if decision and decision.basis == "rehearsal":
        doubt = ", to judge by models that were trained in the same way"
    elif case.having(kinds.Difference):
        doubt = ", unless the two lists simply differ"
    return f"{opponent.who} can {learns}{opponent.where}{doubt}."


def _times(auc: float) -> str:
    return f"{100 * auc:.0f} times in 100 (guessing gets 50)"


def _roughly(count: float, most: int) -> int:
    return min(most, int(float(f"{count:.2g}")))


def _passed(case: Case, opponent: Opponent, limit: float) -> str:
    """For the attacker that holds most."""
    verdict, whom = opponent.verdict, f"{_members(case)} from other people"
    if verdict.leaks is False and not is_exposed(case.groups).any():
        return f"{opponent.who} told {whom} no better than chance explains, in any attack tried."
    return f"{opponent.who} can tell {whom} {_times(verdict.auc)}; the limit is {100 * limit:g}."


def _without_a_limit(case: Case, opponent: Opponent) -> str:
    if opponent.verdict.is_clear_leak:
        return _leak(case, opponent)
    if opponent.verdict.finding is Finding.NO_LEAK:
        return (
            f"No attack that was tried tells {_members(case)} from other people better than "
            "guessing, on average."
        )
    if opponent.verdict.finding is Finding.BORDERLINE:
        return f"{opponent.who} may be able to pick out {_members(case)}, but it could be luck."
    return f"There is too little evidence to say what can be learnt about {_members(case)}."


def _why(case: Case) -> str:
    if obstacles := obstacles_among(case.concerns):
        return obstacles[0].reason
    if not (case.decision and case.strongest):
        return "no attack has results"
    return f"the figure for {group_name(case.decision.about)}{case.where} is too close to call"
