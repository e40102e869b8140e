"""A support vector machine's scores for each pair of classes, as a score for each class."""

from itertools import combinations

import numpy as np

from heteromia.arrays import Floats


def scores_by_class(of_pairs: Floats, classes: int) -> Floats:
    """As scikit-learn's `ovr` has them: a class's wins, and its margins to break a tie.

    `of_pairs` has a column for (0, 1), (0, 2) and so on, which is positive where the first wins.
    """
    wins, margins = np.zeros((2, len(of_pairs), classes))
    for margin, (first, second) in zip(of_pairs.T, combinations(range(classes), 2), strict=True):
        wins[:, first] += margin >= 0
        wins[:, second] += margin < 0
        margins[:, first] += margin
        margins[:, second] -= margin
    return np.asarray(wins + margins / (3 * (np.abs(margins) + 1)))
