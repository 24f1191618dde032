"""Quotas on the groups of the medoids themselves."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skfair._assignment._highs import add_columns, add_rows, new_model, search_integers
from skfair._assignment._sets import ProtectedSets
from skfair._data._groups import Groups
from skfair._utils._typing import Array
from skfair.exceptions import InfeasibleConstraintsError

# With one column of groups the program is a flow, and needs no branching.
_MOST_NODES = 10_000


class Quotas(NamedTuple):
    """Limits on the medoids. Rows that count towards the same limits are of a kind."""

    kinds: Array  # (n_samples,); -1 for a row of no weight, which is never a medoid
    members: Array  # (n_limits, n_kinds)
    low: Array  # (n_limits,)
    high: Array

    @classmethod
    def of(
        cls, center_counts: Mapping[Any, Any] | None, groups: Groups, n_medoids: int
    ) -> Quotas:
        """Check `center_counts`, and that `n_medoids` distinct rows can meet them."""
        asked = dict(center_counts or {})
        if asked and groups.probabilities is not None:
            raise ValueError("center_counts needs groups, not their probabilities.")
        sets = ProtectedSets.of(groups.labels, groups.columns)
        named = [sets.find(key, "center_counts") for key in asked]
        members, kinds = np.unique(sets.members[named], axis=1, return_inverse=True)
        kinds = kinds.ravel()[groups.codes]  # numpy 2.0.0 gives it two axes
        if groups.weights is not None:
            kinds[groups.weights == 0] = -1
        limits = np.reshape([_check_pair(*item) for item in asked.items()], (-1, 2))
        quotas = cls(kinds, members, *limits.T)
        if quotas._solve(np.zeros((n_medoids, members.shape[1]))) is None:
            found = dict(zip(asked, map(int, members @ quotas._supply), strict=True))
            raise InfeasibleConstraintsError(
                f"No {n_medoids} distinct rows meet center_counts={asked}. Of the "
                f"{quotas._supply.sum():,} rows that can be medoids, these groups "
                f"have {found}. Loosen center_counts, or change n_clusters."
                if asked
                else f"Only {quotas._supply.sum()} rows have any weight, which is too "
                f"few for {n_medoids} medoids."
            )
        return quotas

    def cheapest(self, costs: Array) -> Array:
        """A kind for each medoid, at the least of the (n_medoids, n_kinds) `costs`."""
        return np.asarray(self._solve(costs / (costs.max(initial=0) or 1.0)))

    def allow_swaps(self, medoids: Array, rows: Array) -> Array:
        """Whether each of the `medoids` may give its place to each of the `rows`."""
        own = self.members[:, self.kinds[medoids]]
        rest = own.sum(axis=1, keepdims=True) - own
        counts = rest.T[:, None] + self.members.T
        allowed = ((self.low <= counts) & (counts <= self.high)).all(axis=2)
        return allowed[:, self.kinds[rows]] & ~np.isin(rows, medoids)

    @property
    def _supply(self) -> Array:
        return np.bincount(self.kinds + 1, minlength=self.members.shape[1] + 1)[1:]

    def _solve(self, costs: Array) -> Array | None:
        n_medoids, n_kinds = costs.shape
        if not n_medoids:
            return None if self.low.any() else np.empty(0, int)
        model, each_kind = new_model(), np.tile(np.eye(n_kinds), n_medoids)
        add_columns(model, costs.ravel(), 0, 1)
        add_rows(model, sparse.kron(sparse.eye_array(n_medoids), [[1] * n_kinds]), 1, 1)
        add_rows(model, each_kind, 0, self._supply)
        add_rows(model, self.members @ each_kind, self.low, self.high)
        chosen = search_integers(model, costs.size, _MOST_NODES, 0.0)
        return None if chosen is None else chosen.reshape(costs.shape).argmax(axis=1)


def _check_pair(key: Any, pair: Any) -> tuple[float, float]:
    try:
        low, high = pair
        low, high = float(low or 0), np.inf if high is None else float(high)
    except TypeError, ValueError:
        low = high = np.nan
    if not 0 <= low <= high or (np.round([low, high]) != [low, high]).any():
        raise ValueError(
            f"center_counts[{key!r}] must be two whole numbers of medoids (low, high), "
            f"with low <= high; got {pair!r}. Either may be None."
        )
    return low, high
