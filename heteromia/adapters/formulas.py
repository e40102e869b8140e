"""What statsmodels' and lifelines' formulas have in common."""

import re
from typing import Any


def splined_in(formula: str, columns: list[Any]) -> list[Any]:
    """A B-spline refuses a value outside its range, so such a value counts as the range's end."""
    return [name for name in columns if re.search(rf"\bbs\(\s*{re.escape(str(name))}\b", formula)]
