"""`heteromia.compare`, for folders of either kind."""

from pathlib import Path

from heteromia.errors import InputError
from heteromia.runtime.files import user_path
from heteromia.store.audits import RESULT, compare_audits, load_audit
from heteromia.store.comparison import Comparison, compare_runs
from heteromia.store.runs import load_run


def compare(before: str | Path, after: str | Path) -> Comparison:
    """Say what changed between two runs, or between two audits.

    Args:
        before: The earlier run's or audit's folder.
        after: The later one's.

    Returns:
        The comparison. `.has_changed` is true if the data or an audit's decision differ, or if a
            result is gone or has moved by more than noise explains. `.shifts` is a DataFrame of the
            results that moved, and `.differences` lists in words how the data, settings and
            versions differ.

    Examples:
        >>> import heteromia
        >>> fewer = heteromia.run(preset="quick", datasets=["heart"], seeds=2, splits=["natural"])
        >>> heteromia.compare("first-look", fewer.folder).has_changed  # one split is gone
        True
    """
    given = [user_path(folder).resolve() for folder in (before, after)]
    folders = [path.parent if path.name == RESULT else path for path in given]
    is_audit = [(folder / RESULT).is_file() for folder in folders]
    if all(is_audit):
        return compare_audits(*map(load_audit, folders))
    if any(is_audit):
        raise InputError(
            f"{folders[is_audit[1]]} is an audit's folder, and {folders[is_audit[0]]} is not. "
            "Compare two runs, or two audits."
        )
    return compare_runs(*map(load_run, folders))
