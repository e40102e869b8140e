"""The words for each blocker and warning. Changing them changes no decision."""

from typing import assert_never

from heteromia.datasets.persons import repeats_warning
from heteromia.evaluation import concerns as kinds
from heteromia.evaluation.decision import REHEARSAL_ERROR
from heteromia.names import counted, listed, quoted
from heteromia.report.documents import formats as show
from heteromia.report.wording import file_words, secret_words
from heteromia.report.wording.group_names import group_name
from heteromia.voice import Voice

_WEAKNESSES = {
    "attacks": "only weak attacks ran",
    "references": "only weak attacks ran",
    "saved-predictions": "saved predictions allow only weak attacks",
    "no-recipe": "the model cannot be refitted, so only weak attacks ran",
    "quick-preset": "the quick preset is only a first look",
}
_REASONS: dict[type[kinds.Blocker], str] = {
    kinds.RepeatedPerson: "a person's id repeats, and was not given as such",
    kinds.UnknownCategories: "the members have values that the model does not know",
    kinds.LoadingWarning: "loading the model drew a warning",
    kinds.ReversedClasses: "the classes look reversed",
    kinds.ReversedSides: "members and non-members look swapped",
    kinds.CopiedNonMembers: "some non-members look like copies of members",
    kinds.UncheckedDrift: "drift could not be ruled out",
    kinds.FailedAttack: "an attack failed",
    kinds.MissingResults: "some results are missing",
    kinds.UnlikeReferences: "the refitted models do not resemble this one",
    kinds.RememberingRefits: "the refitted models do not resemble this one",
    kinds.WrongLists: "the lists of members and non-members look wrong",
    kinds.ExcessLeak: "it leaks more than its recipe does, as if a step was fitted outside it",
    kinds.LabelInColumn: "a column was made from the members' labels, outside the model",
    kinds.UncheckedLists: "the references are too few to check the lists of members",
    kinds.UnexplainedUpdates: "the updates hardly follow the gradients",
    kinds.ConvergedClient: "the client returns a finished model of its own rows",
    kinds.RepeatedNoise: "the client adds the same noise in several rounds",
    kinds.UntracedMembers: "the rounds show no trace of these members",
    kinds.RepeatedTries: "it is too near the limit, given that other models were tested first",
    kinds.RehearsalNearLimit: f"a rehearsal can be off by {REHEARSAL_ERROR}, and is that near it",
}
_AUDIT_THE_FIT = (
    "If the client fits to convergence, what it returns is a model of its own rows: give that "
    "model to heteromia.audit, with the client's fit as train=."
)


def reason(blocker: kinds.Blocker) -> str:
    """A clause that can follow "It cannot pass, because"."""
    match blocker:
        case kinds.WeakAttacks():
            return _WEAKNESSES[blocker.cause]
        case kinds.UntestedGroups():
            return f"{listed(map(group_name, blocker.groups), 3)} could not be tested"
        case kinds.ExpectedOverLimit():
            return (
                f"models of the same recipe are over the limit for {group_name(vars(blocker))} "
                f"(expected AUC {blocker.auc:.3f})"
            )
        case kinds.MeasuredOverLimit():
            return (
                f"against the non-members it is over the limit for {group_name(vars(blocker))} "
                f"(AUC {blocker.auc:.2f}), which may be drift or a step fitted outside the model"
            )
        case kinds.SecretNearLimit():
            return secret_words.reason(blocker)
        case kinds.UntestedSecret():
            return f"no value of the secret {quoted(blocker.column)} could be tested"
        case kinds.SmallGroupsNamed():
            return (
                f"its file names {counted(blocker.count, 'group')} of under {blocker.fewest} people"
            )
        case kinds.FewPeople() | kinds.CountedOverLimit():
            return file_words.reason(blocker)
        case kinds.Disqualifier():
            return file_words.disqualification(blocker)
    return (_REASONS | file_words.REASONS)[type(blocker)]


def message(blocker: kinds.Blocker, voice: Voice) -> str:
    """All that is said of a blocker, on its own."""
    lead = f"It cannot pass, because {reason(blocker)}."
    if isinstance(blocker, kinds.CountedOverLimit | kinds.HoldsPeople):
        return f"{lead} {file_words.remedy(voice)}."
    return f"{lead} {warning(blocker, voice)}" if isinstance(blocker, kinds.Caution) else lead


def warning(caution: kinds.Caution, voice: Voice) -> str:
    """What was seen, its likely causes, and what to do."""
    found = (
        _about_input(caution, voice)
        or _about_sides(caution, voice)
        or _about_attacks(caution, voice)
    )
    found = found or file_words.warning(caution, voice)
    assert found, caution
    return found


def _about_input(caution: kinds.Caution, voice: Voice) -> str | None:
    match caution:
        case kinds.RepeatedPerson(column, rows, persons):
            return repeats_warning(column, rows, persons, voice.option("--person"))
        case kinds.IdsDifferInCase():
            return (
                "Some people's ids differ only in upper and lower case, and were taken as "
                "different people. If they are the same people, spell each id in one way and "
                "audit again: someone who is on both sides hides a leak."
            )
        case kinds.UnknownCategories(column):
            return (
                f"Members have values of {column} that the model does not list among its "
                "categories. Is this the table that it was fitted on, coded in the same way?"
            )
        case kinds.LoadingWarning(problem):
            return problem or "Loading the model drew a warning, which is in the owner's report."
        case kinds.ReversedClasses(classes, score_columns, label_column):
            return (
                f"The model is worse than chance for class {listed(map(quoted, classes))}. The "
                f"columns {listed(score_columns)} look reversed, or {label_column} is coded the "
                "other way round."
            )
        case kinds.ReversedSides(auc):
            return (
                f"The model does clearly better on the non-members (AUC {auc:.2f}). Members and "
                "non-members look reversed: check the member column, or whether the two are "
                "swapped. If they are right, the non-members are easier cases, and would hide a "
                "leak."
            )
        case kinds.WrongLists():
            return _wrong_lists(caution, voice)
        case kinds.DifferentUnusedColumn(column, gap):
            return (
                f"Members and non-members differ in the unused column {column}, by "
                f"{100 * gap:.0f}% of records. An attack can gain from that without any leak. If "
                f"it says where rows come from, give it with {voice.option('--site')}."
            )
    return None


def _wrong_lists(found: kinds.WrongLists, voice: Voice) -> str:
    members, others = voice.option("--members"), voice.option("--non-members")
    seen = (
        "This model leaks much less than its recipe does on these records (AUC "
        f"{found.auc:.2f}, where its references have {found.expected:.2f})"
    )
    if found.look_swapped:
        return (
            f"{seen}, and does better on the non-members: the two look swapped. Check that "
            f"{members} holds its training set, and {others} rows that it never saw. If they do, "
            "the non-members are easier cases, and would hide a leak."
        )
    return (
        f"{seen}. Likely causes: it was fitted on both the members and the non-members; {members} "
        f"is the wrong table, of strangers that it never saw; that and {others} are swapped; the "
        "non-members are easier cases; the label is not the one that it was fitted on; or refits "
        "lack some of its settings, or scores that it started from. Give its whole training set "
        "as the members, and rows that it never saw as the non-members."
    )


def _about_sides(caution: kinds.Caution, voice: Voice) -> str | None:
    match caution:
        case kinds.DifferentShares(of, gap):
            cure = "Sample both in the same way."
            if of == "sites":
                cure = "Read auc_membership, which compares within each site, and not auc."
            return (
                f"Members and non-members differ in their {of}, by {100 * gap:.0f}% of records. "
                f"An attack gains from that without any leak. {cure}"
            )
        case kinds.DifferentFeatures(auc):
            return (
                "Members and non-members come from different distributions: their features alone "
                f"tell them apart with an AUC of {auc:.2f}, without the model. The attacks' "
                "results may be site recognition and not leakage. Use non-members from the "
                "members' own source, or give sites."
            )
        case kinds.Twins(count):
            return (
                f"{show.people(count).capitalize()} non-members equal a member in every feature "
                "and the label. No attack can tell those apart, so leakage will look lower."
            )
        case kinds.CopiedMembers():
            return (
                "Some members are copies of each other, so the rehearsal takes each set of copies "
                "as one person. If they are different people, it reads too high: give each row's "
                "person."
            )
        case kinds.Drift(auc, p_value):
            return (
                "The non-members have drifted: a model that was trained on neither tells them "
                f"from members (drift check, p = {show.p_value(p_value)}; AUC of its loss "
                f"{auc:.2f}). Figures against them mix that with leakage. A step that was fitted "
                "outside the model looks like drift too. So do several rows of one person, unless "
                "each row's person is given."
            )
        case kinds.UncheckedDrift(problem, fault):
            cause = cannot_refit(problem, fault, voice)
            return f"Refitting on a part of the members failed. {cause}"
    return None


def _about_attacks(caution: kinds.Caution, voice: Voice) -> str | None:
    match caution:
        case kinds.FailedAttack(problem, attack):
            return f"The attack {attack} failed, and is left out{_aside(problem)}."
        case kinds.UnlikeReferences():
            return _unlike(caution, voice)
        case kinds.NoRecipe(forgotten):
            return (
                f"The model does not remember {forgotten}, so it could not be refitted, and the "
                f"strong attacks did not run. For those, {_give_train(voice)}."
            )
        case kinds.RememberingRefits():
            return (
                "The reference models do not resemble the target: training adds far less to a "
                "member than to a non-member. Either the drift is severe, or a refit starts from "
                "this model's weights, and then the rehearsal reads far too low. Check that a "
                f"clone, or {voice.option('--train')}, starts afresh."
            )
        case kinds.ExcessLeak(auc, expected):
            return (
                f"This model leaks much more than its recipe does on these records (AUC {auc:.2f}, "
                f"where its references have {expected:.2f}). Either a step was fitted outside the "
                "model, such as an encoding by the label or a choice of columns, or the "
                "non-members have drifted; the data cannot tell which. Refits that lack some of "
                "its settings do this too. Put every fitted step inside the model, as a pipeline "
                "does, and give rows like the members' own in "
                f"{voice.option('--non-members')}."
            )
        case kinds.LabelInColumn(column):
            return (
                f"The values of {column} look made from the members' own labels, as when each "
                "category is replaced by its mean label. That step was fitted outside the model, "
                "so the attacks cannot see what it leaks. Put the encoder inside the model, as a "
                "pipeline does, and give the column as it was before. Or leave the column out, "
                "and train again."
            )
        case kinds.RepeatedNoise():
            return (
                "The client seems to add the same noise in several rounds. The server can take it "
                "off by subtracting one round from another, and the figures are those of an attack "
                "that did. The usual cause is a seed that is set in each round or at each restart, "
                "as with np.random.seed. Draw the noise from a generator that is never given a "
                "fixed seed, and record the rounds again."
            )
        case kinds.ConvergedClient():
            return (
                "The weights that the client returned last are at the optimum for its members. The "
                "server can attack them in ways that need refits, and none were made here. "
                + _AUDIT_THE_FIT
            )
        case kinds.UnexplainedUpdates():
            return (
                "Nothing shows that the updates follow these records' gradients. Check that "
                "gradients differentiates the client's loss, that each pair is (sent, returned), "
                "and that the rounds are this client's and the records encoded as its were. Heavy "
                "noise, many local epochs or a tiny model do this too. " + _AUDIT_THE_FIT
            )
        case kinds.UntracedMembers():
            return (
                "Nothing shows that these rounds were trained on these members, and not on others "
                "like them. Likely causes: they are another client's rounds; the members are the "
                "wrong table; the two sides are swapped; or the non-members are unlike the "
                "members, so that any similar client would seem to fit. Updates with heavy noise "
                "look the same. Give non-members from this client's own source. " + _AUDIT_THE_FIT
            )
    return None


def _unlike(found: kinds.UnlikeReferences, voice: Voice) -> str:
    losses, size = found.resemblance, found.size_ratio
    recipe = _give_train(voice)
    if found.has_train:
        recipe = f"that {voice.option('--train')} fits a new model as yours was fitted"
    evidence = "they give the same answers whatever they are trained on"
    if len(losses.target) == 1:  # the members' alone
        if not losses.is_frozen:
            evidence = (
                f"its mean loss on the members is {losses.target[0]:.2f}, and theirs on the "
                f"{100 * size:.0f}% that each trained on is {losses.references[0]:.2f}"
            )
        return (
            f"The rehearsal's models do not resemble the target: {evidence}. Its figures may not "
            "hold for this model. Give non-members from the members' own source, or "
            f"{'check ' if found.has_train else ''}{recipe}."
        )
    if not losses.is_frozen:
        evidence = (
            "its mean loss is {:.2f} on members and {:.2f} on non-members, and theirs {:.2f} and "
            "{:.2f} on the same rows".format(*losses.target, *losses.references)
        )
    cure = (
        "Check that the members are its whole training set and the non-members come from the same "
        f"source, and {recipe}."
    )
    if not (losses.is_frozen or 0.9 < size < 1.1):
        cure = (
            f"They train on {size:.2f} times as many rows as it did; that goes when members are "
            f"25% to 75% of the rows given. {cure}"
        )
    return (
        f"The reference models do not resemble the target: {evidence}. Attacks that use them may "
        f"read far too low. {cure}"
    )


def _give_train(voice: Voice) -> str:
    return f"give {voice.option('--train')}, a function (X, y, seed) that fits a model as yours was"


def cannot_refit(problem: str, fault: kinds.RefitFault, voice: Voice) -> str:
    train = voice.option("--train")
    match fault:
        case "too-few-members":
            return "There are too few of them."
        case "workers":
            return (
                f"The model or its recipe cannot be sent to the workers{_aside(problem)}. Set "
                f"{voice.option('--workers')} to 1."
            )
        case "train":
            return f"{train} did not give a model that can predict these rows{_aside(problem)}."
        case "small-class":
            return (
                "The model can be fitted on all its members, but not on a part of the records, "
                f"which has too few of the smallest class{_aside(problem)}. Merge that class with "
                "another, or lower the setting that needs several, as SMOTE's k_neighbors does."
            )
        case "part":
            return (
                "The model can be fitted on all its members, but not on every part of the records"
                f"{_aside(problem)}. A rare value or stratum is the usual cause: merge it."
            )
        case "clone":
            return (
                f"A clone of the estimator cannot be fitted{_aside(problem)}. If fitting needs "
                f"more than X and y, as early stopping, groups and weights do, "
                f"{_give_train(voice)}."
            )
    assert_never(fault)


def _aside(problem: str) -> str:
    return f" ({problem})" if problem else ""
