"""Whether this recipe, on these members, makes this model.

Where the recipe repeats, that is the surest check of the list, the recipe and any step outside it.
"""

from collections.abc import Sequence

from heteromia.adapters.trees import Boosted
from heteromia.evaluation.concerns import Concern, WrongMembers
from heteromia.inspection.procedure import Inspector
from heteromia.inspection.remakes import Remakes
from heteromia.inspection.totals.reading import FileTotals
from heteromia.inspection.totals.trees import EXACT, luck, rows_in
from heteromia.models.estimators import take

_ROUNDING = 1e-6
_DIFFERS = 0.003
"""Of what half of the rows change in its answers. One member in 20,000 changes more."""
_DIFFERS_ROUGHLY = 0.25
"""The same for an equation. One that was fitted on 94% of the members differs by about this."""
_BEYOND_CHANCE = 10
"""Times what another order and seed change."""
_WORSE = 1.35
"""How many times a refit's misfit the model's must be. Sampling alone gives about the same."""


def wrong_members(remakes: Remakes, inspector: Inspector, has_file: bool) -> list[WrongMembers]:
    """The totals are read only for a file that is shared, or where the answers raise a doubt."""
    if _answers_differ(remakes) and not _trees_are_theirs(inspector.totals):
        return [_doubt(remakes, inspector, is_checked=True)]
    has_exact_totals = has_file and not (inspector.is_of_made_up_rows or remakes.are_rough)
    if has_exact_totals and _totals_differ(remakes, inspector):
        return [_doubt(remakes, inspector, is_checked=inspector.refit_totals is not None)]
    return []


def _doubt(remakes: Remakes, inspector: Inspector, is_checked: bool) -> WrongMembers:
    checks = inspector.totals.trees
    boosted = (check.ensemble for check in checks if isinstance(check.ensemble, Boosted))
    return WrongMembers(
        _rows_in_file(remakes, inspector),
        len(remakes.members),
        is_checked,
        has_their_rows=bool(checks) and all(check.has_their_rows for check in checks),
        unrecorded=[*dict.fromkeys(name for trees in boosted for name in trees.unrecorded)],
    )


def has_its_members(remakes: Remakes, concerns: Sequence[Concern]) -> bool:
    """Whether its own numbers prove the list: a refit on it is the model, and one on a part not.

    So do trees that count just these members. Their concern then names the fault, and blocks.
    """
    if any(isinstance(doubt, WrongMembers) and doubt.has_their_rows for doubt in concerns):
        return True
    if not (remakes.same and remakes.on_parts):
        return False
    own = remakes.distance(remakes.model, remakes.same)
    return all(
        own < _DIFFERS * remakes.distance(remakes.same, part) for part, _ in remakes.on_parts
    )


def _answers_differ(remakes: Remakes) -> bool:
    """It is far from refits on its members, which are near each other."""
    if not (same := remakes.same) or not (own := remakes.distance(remakes.model, same)) > _ROUNDING:
        return False
    others = (remakes.otherwise(number) for number in range(3))
    if not all(other and _BEYOND_CHANCE * remakes.distance(same, other) < own for other in others):
        return False
    least = _DIFFERS_ROUGHLY if remakes.are_rough else _DIFFERS
    return not any(own < least * remakes.distance(same, part) for part, _ in remakes.on_parts)


def _trees_are_theirs(totals: FileTotals) -> bool:
    """Then a refit differs only in which of two equally good splits it took."""
    return bool(totals.trees) and all(each.holds and not each.is_sampled for each in totals.trees)


def _totals_differ(remakes: Remakes, inspector: Inspector) -> bool:
    """Weights, resampling and a held-out part make totals inexact, but a refit's too."""
    own = inspector.totals
    if any(each.misfit > 100 * EXACT for each in own.statistics) and inspector.refit_totals:
        pairs = zip(own.statistics, inspector.refit_totals.statistics, strict=False)
        if any(ours.misfit > 100 * EXACT and theirs.misfit < EXACT**2 for ours, theirs in pairs):
            return True
    if not (own.trees_misfit > EXACT and all(each.is_whole for each in own.ensembles)):
        return False
    if (refit := inspector.refit_totals) and refit.trees:
        equations = sum(each.equations for each in own.trees)
        return own.trees_misfit >= max(_WORSE, luck(equations)) * refit.trees_misfit
    # Nothing shows what its misfit should be, unless it was fitted on all its rows at once.
    return len({each.fold for each in own.ensembles}) == 1 and bool(_rows(remakes, own))


def _rows_in_file(remakes: Remakes, inspector: Inspector) -> int | None:
    """How many rows its trees count, if a refit's count theirs rightly."""
    refit = inspector.refit_totals
    is_trusted = not (refit and refit.trees) or round(_rows(remakes, refit)) == len(remakes.members)
    rows = _rows(remakes, inspector.totals)
    # With weights or starting scores, covers add up to a fraction, which is no number of rows.
    return round(rows) if is_trusted and rows and _is_about(rows, round(rows)) else None


def _is_about(rows: float, count: int) -> bool:
    return abs(rows - count) < 0.01 + _ROUNDING * count


def _rows(remakes: Remakes, totals: FileTotals) -> float:
    """0 if its trees do not say."""
    trained = take(remakes.refits.outcomes, remakes.members)
    return (rows_in(totals.ensembles[0], trained) if totals.trees else None) or 0.0
