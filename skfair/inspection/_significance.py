"""Whether a table of counts misses its bounds by more than chance explains.

The null hypothesis is that each group's rows are independent draws from selection
rates that keep the bounds. Every bound is a floor on the ratio of two rates.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import chi2
from sklearn.utils import gen_batches

from skfair._assignment._parameters import FOUR_FIFTHS
from skfair._utils._typing import Array
from skfair.inspection._rates import TOLERANCE, RateRatio, effective_rows

#: The part of alpha that the overall test takes; the cells share the rest.
_OVERALL_PART = 0.2
#: The level at which a bound is shown to hold, and so leaves the family of tests.
_SCREEN = 0.1
_PAIRS_AT_ONCE = 100_000


class Significance(NamedTuple):
    """P-values that are corrected together, so that each is compared with alpha."""

    cells: Array  # (n_outcomes, n_groups)
    involved: Array  # the same, but a pair's p-value goes to both of its groups
    overall: float

    def shared_by(self, n_tables: int) -> Significance:
        """These p-values, where `n_tables` tables take equal parts of alpha."""
        cells, involved, overall = (np.minimum(p * n_tables, 1) for p in self)
        return Significance(cells, involved, float(overall))


class _Tests(NamedTuple):
    """Each cell's least p-values, and the size of its part of the family."""

    p_values: Array
    as_other: Array
    n_tests: Array


def significance(counts: Array, squares: Array, delta: float | str) -> Significance:
    """Test each cell of `counts`, of shape (n_outcomes, n_groups), and the whole.

    `squares` adds up each cell's squared weights; without weights it is `counts`.
    """
    n_outcomes, n_groups = counts.shape
    if n_groups == 1:
        return Significance(np.ones(counts.shape), np.ones(counts.shape), 1.0)
    cells = pooled = _test_against_rest(counts, squares, delta)
    if delta == "auto":
        rows, totals = effective_rows(counts, squares)
        batches = gen_batches(n_outcomes, max(_PAIRS_AT_ONCE // n_groups**2, 1))
        parts = [_test_pairs(rows[j], totals[j]) for j in batches]
        cells = _Tests(*map(np.concatenate, zip(*parts, strict=True)))

    # Fisher's combination of the outcomes, less one, since the totals fix the last.
    by_outcome = _correct(pooled.p_values.min(axis=1), pooled.n_tests.sum(axis=1))
    # Pooled misses can add up to a row where no bound of the rule is missed by one.
    by_outcome[(cells.p_values == 1).all(axis=1)] = 1
    free = np.delete(by_outcome, counts.sum(axis=1).argmax()).clip(1e-300)
    overall = chi2.sf(-2 * np.log(free).sum(), 2 * len(free)) if len(free) else 1.0

    n_tests = cells.n_tests.sum() / (1 - _OVERALL_PART)
    return Significance(
        _correct(cells.p_values, n_tests),
        _correct(np.minimum(cells.p_values, cells.as_other), n_tests),
        min(float(overall) / _OVERALL_PART, 1.0),
    )


def _test_pairs(counts: Array, totals: Array) -> _Tests:
    """Test each group's rate against four-fifths of each other group's."""
    p_values, is_open = _test(
        RateRatio(
            counts[..., None],
            totals[..., None],
            counts[:, None],
            totals[:, None],
            FOUR_FIFTHS,
        )
    )
    is_open &= ~np.eye(counts.shape[1], dtype=bool)
    return _Tests(p_values.min(axis=2), p_values.min(axis=1), is_open.sum(axis=2))


def _test_against_rest(counts: Array, squares: Array, delta: float | str) -> _Tests:
    """Test each group's rate against that of all other rows, in both directions."""
    totals = counts.sum(axis=0)
    group = effective_rows(counts, squares)
    rest = effective_rows(
        *(t.sum(axis=1, keepdims=True) - t for t in (counts, squares))
    )

    if isinstance(delta, str):  # the rest's rate is a mean of the other groups' rates
        floor = inverse_ceiling = np.full(len(totals), FOUR_FIFTHS)
    else:  # the bounds on a share, solved for the ratio of the two rates
        share, least = totals / totals.sum(), 1 - delta
        floor = least * (1 - share) / (1 - least * share)
        inverse_ceiling = (least - share).clip(0) / (1 - share)
    too_few, floor_is_open = _test(RateRatio(*group, *rest, floor))
    too_many, ceiling_is_open = _test(RateRatio(*rest, *group, inverse_ceiling))
    p_values = np.minimum(too_few, too_many)
    return _Tests(p_values, p_values, floor_is_open.astype(int) + ceiling_is_open)


def _test(bound: RateRatio) -> tuple[Array, Array]:
    """The p-values of `bound`, and where it is not shown to hold.

    Whole rows can force a miss of under one row, so such a miss is no evidence.
    """
    is_missed = bound.shortfall(moved=1) > -TOLERANCE
    return np.where(is_missed, bound.p_below(), 1.0), bound.p_above() > _SCREEN


def _correct(p_values: Array, n_tests: Array | float) -> Array:
    """Bonferroni's correction, conditional on the screen.

    Bounds that hold with room to spare would only cost power, so they are not counted.
    The price is that a bound which is just met passes the screen with ``1 - _SCREEN``.
    """
    return (p_values * np.maximum(n_tests, 1) / (1 - _SCREEN)).clip(max=1)
