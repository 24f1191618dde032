"""Tests and intervals for the ratio of two binomial rates, which may be weighted."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, rel_entr

from skfair._utils._typing import Array

#: Misses below this many rows are floating-point error.
TOLERANCE = 1e-8
_LARGEST_LOG_RATIO, _N_BISECTIONS = 20.0, 22


class RateRatio(NamedTuple):
    """The hypothesis that ``rows / total >= ratio * other_rows / other_total``.

    The fields broadcast against each other. The test is the signed root of the
    likelihood ratio, with a continuity correction of half a row in each count.
    """

    rows: Array
    total: Array
    other_rows: Array
    other_total: Array
    ratio: Array | float

    def shortfall(self, moved: float = 0) -> Array:
        """How far `rows` falls short, once it has taken `moved` of the other rows."""
        other_rate = (self.other_rows - moved) / self.other_total
        return self.ratio * other_rate * self.total - (self.rows + moved)

    def p_below(self) -> Array:
        """The p-value against the hypothesis."""
        return ndtr(-self._signed_root(0.5))

    def p_above(self) -> Array:
        """The p-value against its opposite, that the true ratio is at most `ratio`."""
        return ndtr(self._signed_root(-0.5))

    def _signed_root(self, correction: float) -> Array:
        n, m, ratio = self.total, self.other_total, self.ratio
        x = np.clip(self.rows + correction, 0, n)
        y = np.clip(self.other_rows - correction, 0, m)
        # The likeliest rates with that ratio are a root of a quadratic.
        a, b, c = ratio * (n + m), ratio * (n + y) + x + m, x + y
        other_rate = 2 * c / (b + np.sqrt((b * b - 4 * a * c).clip(0)))
        deviance = _deviance(x, n, ratio * other_rate) + _deviance(y, m, other_rate)
        return np.sign(ratio * y / m - x / n) * np.sqrt(deviance.clip(0))


def effective_rows(counts: Array, squares: Array) -> tuple[Array, Array]:
    """Each cell's rows, and its group's, in a plain sample that is as certain.

    The (n_outcomes, n_groups) tables add up the rows' weights, and their squares. A
    weighted rate p has the variance of an unweighted one from ``total / u`` rows, where
    ``u = (1 - p) u_in + p u_out``, and each u is a sum of squares over that of weights,
    within the cell and in the rest of its group (Kish, 1965; Korn and Graubard, 1998).

    A cell that is low by chance lacks heavy rows, and so would look too certain. So
    u_in is at least what the weights of its group and of its outcome suggest.
    """
    totals, total_squares = counts.sum(axis=0), squares.sum(axis=0)
    of_outcome = _mean(squares.sum(axis=1), counts.sum(axis=1))[:, None]
    of_group, of_all = total_squares / totals, squares.sum() / counts.sum()
    inside = np.maximum(_mean(squares, counts), of_group * of_outcome / of_all)
    outside = _mean(total_squares - squares, totals - counts)
    unit = np.maximum(inside + counts / totals * (outside - inside), of_group)
    return counts / unit, totals / unit


def _mean(squares: Array, weights: Array) -> Array:
    return squares / np.where(weights > 0, weights, 1)


def ratio_interval(
    rows: Array, total: Array, other_rows: Array, other_total: Array, alpha: float
) -> tuple[Array, Array]:
    """The ratios of the two rates that a two-sided test at `alpha` does not reject."""
    low = 1 / _upper_limit(other_rows, other_total, rows, total, alpha / 2)
    high = _upper_limit(rows, total, other_rows, other_total, alpha / 2)
    return np.where(rows > 0, low, 0), high


def _upper_limit(
    rows: Array, total: Array, other_rows: Array, other_total: Array, alpha: float
) -> Array:
    log_ratio = np.zeros(np.broadcast(rows, other_rows).shape)
    for step in _LARGEST_LOG_RATIO / 2.0 ** np.arange(1, _N_BISECTIONS):
        claim = RateRatio(rows, total, other_rows, other_total, np.exp(log_ratio))
        log_ratio += np.where(claim.p_below() < alpha, -step, step)
    return np.exp(log_ratio)


def _deviance(rows: Array, total: Array, rate: Array) -> Array:
    # Off 0 and 1, where a rounding error would make the deviance infinite.
    expected = total * rate.clip(1e-300, 1 - 1e-15)
    return 2 * (rel_entr(rows, expected) + rel_entr(total - rows, total - expected))
