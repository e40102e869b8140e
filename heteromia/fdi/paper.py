"""The paper's conditions for the binary model. Γ is the Hamming distance from a user to a rival.

There are n users, N features and m targets, and a bit is retained with probability p. For p < ½
most bits flip, so the farthest user ranks first. At p = ½ nothing beats guessing.

- The basic bound: one rival ties or wins with probability at most 2 exp(−(2p − 1)² Γ / 8).
  `paper_bound` sums this over the n − K farthest rivals.
- Lemma 1: the user is told from one rival if Γ ≥ (16 ln N + 8) / (1 − 2p)². `paper_pairs_certified`
  is the share of user-rival pairs that meet this.
- Lemma 2: the user is in the Top-K if each of the n − K farthest rivals has
  Γ ≥ (16 ln N + 8 ln 2(n − K)) / (1 − 2p)². `paper_users_certified` is the share of such users.
- Theorem 1: a share δ of the targets are all in the Top-K if each of those δm meets Lemma 2's
  condition, with 2(n − K)δm in the logarithm. `paper_delta` is the largest such δ.

The first three statements are read from the paper's proofs, taking the quantity that it calls θn to
be n − K. The last is our reconstruction, because the text available to us omits the theorem's
statement.
"""

import math

import numpy as np

from heteromia.arrays import Floats


def rival_bound(gaps: Floats, retain: float) -> Floats:
    """A rival ties or wins with probability at most 2 exp(−(2p − 1)² Γ / 8)."""
    return np.asarray(2 * np.exp(-((2 * retain - 1) ** 2) * gaps / 8))


def pair_gap(features: int, retain: float) -> float:
    """Lemma 1: the Γ at which a user is told from one rival."""
    return (16 * math.log(features) + 8) / (1 - 2 * retain) ** 2


def top_k_gap(features: int, retain: float, users: int, k: int, targets: int = 1) -> float:
    """Lemma 2: the Γ that the n − K farthest rivals need. Theorem 1 asks it of several targets."""
    if k >= users:
        return 0.0
    return (16 * math.log(features) + 8 * math.log(2 * (users - k) * targets)) / (
        1 - 2 * retain
    ) ** 2


def certified_share(kth_gaps: Floats, features: int, retain: float, users: int, k: int) -> float:
    """Theorem 1: the largest δ for which the targets are (δ, K)-inferable."""
    enough = [
        count
        for count, gap in enumerate(np.sort(kth_gaps)[::-1], 1)
        if gap >= top_k_gap(features, retain, users, k, count)
    ]
    return max(enough, default=0) / len(kth_gaps)


def top_k_bounds(rival_gaps: Floats, retain: float, ks: list[int]) -> tuple[Floats, Floats]:
    """For each user and K: the union bound over the n − K farthest rivals, and their least Γ."""
    ordered = np.sort(rival_gaps, axis=1)
    chances = rival_bound(np.arange(ordered.max(initial=0) + 1), retain)[ordered.astype(np.intp)]
    bounds = [np.maximum(0, 1 - chances[:, k - 1 :].sum(axis=1)) for k in ks]
    gaps = [ordered[:, k - 1 :].min(axis=1, initial=np.inf) for k in ks]
    return np.column_stack(bounds), np.column_stack(gaps)
