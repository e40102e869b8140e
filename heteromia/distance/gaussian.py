"""Closed-form distances between Gaussians, and their fits to two samples.

W2² = ‖m₁ − m₂‖² + tr S₁ + tr S₂ − 2 tr (S₁^½ S₂ S₁^½)^½ for means m and covariances S.

The last trace is computed as the sum of the singular values of F₁ᵀF₂, where Fᵢ is the pivoted
Cholesky factor of Sᵢ. This works on singular covariances without regularising them. Reports also
give each feature's share of W2²: the mean squared distance moved along that feature when one
Gaussian is optimally transported onto the other.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from heteromia.arrays import Floats


@dataclass(frozen=True)
class Gaussian:
    mean: Floats
    """(d,)"""
    factor: Floats
    """F, of shape (d, r), for the covariance S = F Fᵀ. With few rows r is far below d."""


def fit(rows: Floats) -> Gaussian:
    """The sample mean and covariance of (n, d) rows, at a cost of n·d·min(n, d)."""
    mean, spread = _centred(rows)
    return Gaussian(mean, spread.T if len(rows) <= len(mean) else _factor(spread.T @ spread))


def _centred(rows: Floats) -> tuple[Floats, Floats]:
    mean = rows[0] + (rows - rows[0]).mean(axis=0)  # exact for a constant column
    return mean, (rows - mean) / np.sqrt(len(rows) - 1)


def _factor(covariance: Floats) -> Floats:
    """By pivoted Cholesky: singular matrices need no ridge."""
    scale = np.sqrt(np.diag(covariance))
    safe = np.where(scale > 0, scale, 1.0)
    lower, pivots, rank, _ = lapack.dpstrf(covariance / np.outer(safe, safe), lower=1, tol=1e-13)
    factor = np.zeros_like(covariance)
    factor[pivots - 1, :rank] = np.tril(lower)[:, :rank]
    return np.asarray(factor * scale[:, None])


def wasserstein(a: Gaussian, b: Gaussian) -> float:
    """W2, where W2² = ‖m₁ − m₂‖² + tr S₁ + tr S₂ − 2 tr (S₁^½ S₂ S₁^½)^½ (Dowson and Landau 1982).

    The last trace is the nuclear norm of F₁ᵀF₂.
    """
    overlap = np.linalg.svd(a.factor.T @ b.factor, compute_uv=False).sum()
    spread = np.square(a.factor).sum() + np.square(b.factor).sum()
    shape = spread - 2 * overlap
    return float(np.sqrt(np.sum((a.mean - b.mean) ** 2) + (shape if shape > 1e-14 * spread else 0)))


def wasserstein_by_feature(a: Gaussian, b: Gaussian) -> Floats:
    """(d,) mean squared movements under the optimal coupling F₁z ↦ F₂UVᵀz, where F₂ᵀF₁ = UΣVᵀ.

    They sum to W2².
    """
    width = max(a.factor.shape[1], b.factor.shape[1])
    first, second = (np.pad(g.factor, [(0, 0), (0, width - g.factor.shape[1])]) for g in (a, b))
    left, _, right = np.linalg.svd(second.T @ first)
    return np.asarray((a.mean - b.mean) ** 2 + ((first - second @ left @ right) ** 2).sum(axis=1))


@dataclass(frozen=True)
class Invertible:
    """A Gaussian with a density, which the distances below need."""

    mean: Floats
    covariance: Floats


def bhattacharyya(a: Invertible, b: Invertible) -> float:
    """⅛ dᵀS⁻¹d + ½ ln(det S / √(det S₁ det S₂)), with S the mean covariance and d = m₁ − m₂."""
    middle, gap = (a.covariance + b.covariance) / 2, a.mean - b.mean
    logs = [np.linalg.slogdet(matrix)[1] for matrix in (middle, a.covariance, b.covariance)]
    return max(
        0.0, float(gap @ np.linalg.solve(middle, gap) / 8 + logs[0] / 2 - (logs[1] + logs[2]) / 4)
    )


def hellinger(a: Invertible, b: Invertible) -> float:
    """√(1 − exp(−B)), B being Bhattacharyya's distance."""
    return float(np.sqrt(-np.expm1(-bhattacharyya(a, b))))


def symmetric_kl(a: Invertible, b: Invertible) -> float:
    """KL(a‖b) + KL(b‖a) = ½ tr S₂⁻¹(S₁ + ddᵀ) + ½ tr S₁⁻¹(S₂ + ddᵀ) − width (Jeffreys 1946)."""
    gap = a.mean - b.mean
    traces = sum(
        np.trace(np.linalg.solve(q.covariance, p.covariance + np.outer(gap, gap)))
        for p, q in ((a, b), (b, a))
    )
    return max(0.0, float(traces / 2 - len(gap)))


def whiten(rows: Floats) -> Floats:
    """Coordinates with unit covariance, without the directions in which nothing varies."""
    spread = _centred(rows)[1]
    scale = np.linalg.norm(spread, axis=0)
    left, lengths, _ = np.linalg.svd(spread / np.where(scale > 0, scale, 1), full_matrices=False)
    return np.asarray(left[:, lengths > 1e-5 * max(lengths[0], 1)] * np.sqrt(len(rows) - 1))


def fit_shrunk(rows: Floats) -> Invertible:
    """For (n, d) whitened rows: the sample covariance, pulled toward I by d / (n − 1 + d)."""
    (mean, spread), (count, width) = _centred(rows), rows.shape
    weight = width / (count - 1 + width)
    return Invertible(mean, (1 - weight) * spread.T @ spread + weight * np.eye(width))
