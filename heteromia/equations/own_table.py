"""`equation.csv`: an equation from which a person can predict, with a worked example."""

import json
from collections.abc import Mapping
from typing import Any, get_args

import numpy as np
import pandas as pd

from heteromia.arrays import Floats
from heteromia.equations import spelling
from heteromia.equations.terms import Equation, Family, design
from heteromia.errors import InputError
from heteromia.names import listed

FILE = "equation.csv"
DEFINING = ("coefficient", "r", "model")
"""The columns that the equation is read from, with any `class`."""
_SUM = "Multiply each term's value by its coefficient, and add up."
_HOW: dict[Family, str] = {
    "linear": f"{_SUM} The sum is the prediction.",
    "poisson": f"{_SUM} The prediction is exp(sum).",
    "logistic": f"{_SUM} The probability of the class is 1 / (1 + exp(-sum)).",
    "multinomial": f"{_SUM} Do so for each class. Its probability is its exp(sum), divided by the "
    "total of exp(sum) over all the classes.",
    "cox": f"{_SUM} exp(sum) is the cumulative hazard, and the risk of the event by the time given "
    "is 1 - exp(-exp(sum)).",
}
_EXAMPLE = "The column example has the terms' values for the made-up person, and gives the answer."


def table_of(equation: Equation, person: Mapping[str, Any]) -> pd.DataFrame:
    """`person` has a made-up value for each column. Each class's rows start with its intercept."""
    row, terms = pd.DataFrame([person]), equation.terms
    sums = len(equation.intercepts)
    answers = equation.answers(row).ravel()[-sums:]
    answers = -np.expm1(-answers) if equation.family == "cox" else answers
    parts = []
    for number in range(sums):
        part = pd.DataFrame(
            {
                "term": [spelling.INTERCEPT, *map(spelling.WORDS.spell, terms)],
                "coefficient": [equation.intercepts[number], *equation.coefficients[:, number]],
                "example": [1.0, *design(terms, row)[0]],
                "r": ["1", *map(spelling.R.spell, terms)],
                "spreadsheet": ["1", *map(spelling.SPREADSHEET.spell, terms)],
                "model": equation.family,
            }
        )
        if len(equation.classes):
            part["class"] = str(equation.classes[number - sums])
        parts.append(part.assign(answer=pd.Series([answers[number]])))
    how = pd.Series([f"{_HOW[equation.family]} {_EXAMPLE}"])
    about = {"person": pd.Series([json.dumps(dict(person), ensure_ascii=False)]), "how": how}
    return pd.concat(parts, ignore_index=True).assign(**about)


def equation_in(cells: pd.DataFrame, coefficients: Floats) -> Equation:
    """Its classes are left unknown, and so are taken in sorted order, as they were written."""
    if (family := cells["model"].iloc[0]) not in get_args(Family):
        raise InputError(f"its model must be one of {listed(get_args(Family))}.")
    codes = cells["r"].astype(str)
    sums = int((codes == "1").sum())
    of_one_sum = codes.tolist()[: len(codes) // max(sums, 1)]
    if of_one_sum[:1] != ["1"] or codes.tolist() != of_one_sum * sums:
        raise InputError(
            "each sum must start with its intercept, and all must have the same terms."
        )
    if np.isnan(coefficients).any():
        raise InputError("one of its coefficients is not a number.")
    numbers = coefficients.reshape(sums, -1).T
    return Equation(family, [*map(spelling.term_from, of_one_sum[1:])], numbers[1:], numbers[0])
