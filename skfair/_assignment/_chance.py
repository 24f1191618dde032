"""How far counts stray by chance, when rows are placed without sight of their group."""

from typing import NamedTuple

import numpy as np

from skfair._assignment._constraints import Constraints
from skfair._utils._typing import Array

# In standard deviations: how far inside a bound to aim, the least error that is not
# taken for noise, and the largest miss that may be.
_MARGIN, _LEAST_SIGNAL, _MOST_MISSED = 0.5, 2.0, 3.5
# The rows that a cluster should expect of each group.
_FEWEST_EXPECTED = 20


class Chance(NamedTuple):
    """Binomial noise in the loads of `constraints`, for rows of about this `weight`."""

    constraints: Constraints
    weight: float

    @classmethod
    def of(cls, constraints: Constraints, weights: Array | None) -> Chance:
        """Unequal `weights` are as noisy as fewer, heavier rows (Kish, 1965)."""
        if weights is None:
            return cls(constraints, 1.0)
        return cls(constraints, float(weights @ weights / weights.sum()))

    def deviations(self, counts: Array) -> Array:
        """The standard deviation of each load, in fair clusters of these sizes."""
        loads, totals = self.constraints.loads, self.constraints.totals
        shares = totals / totals.sum()
        variances = (np.square(loads) @ shares - np.square(loads @ shares)).clip(0)
        return np.sqrt(self.weight * np.outer(variances, counts.sum(axis=0).clip(0)))

    def least_size(self) -> Array:
        """The size under which a cluster's shares would be mostly chance."""
        c = self.constraints
        rarest = (c.loads @ c.totals)[c.low > 0].min(initial=np.inf) / c.totals.sum()
        usual = np.minimum(c.ceiling[0], c.totals.sum() / c.n_clusters)
        return np.minimum(_FEWEST_EXPECTED * self.weight / rarest, usual / 4)

    def margins(self, counts: Array) -> Array:
        """How far inside each bound to aim, which leaves some room between the two."""
        least, most = self.constraints.intervals(self.constraints.levels(counts))
        margins = _MARGIN * self.deviations(counts)
        margins[0] = 0
        return np.minimum(margins, 0.45 * (most - least))

    def beyond(self, error: Array, expected: Array) -> Array:
        """Shrink each cluster's `error` by the part that noise explains."""
        squares = np.square(error) / (self.weight * expected.clip(self.weight))
        chi_square = squares.sum(axis=0) / max(len(error) - 1, 1)
        return error * (1 - _LEAST_SIGNAL**2 / chi_square.clip(_LEAST_SIGNAL**2))

    def explains(self, counts: Array) -> bool:
        """Whether the bounds on groups are missed by no more than chance."""
        misses = self.constraints.misses(counts) / self.constraints.unit[:, None]
        return bool((misses <= _MOST_MISSED * self.deviations(counts))[1:].all())
