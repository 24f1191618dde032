"""The public parameters for bounds, and the constraints that they stand for."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from skfair._assignment._constraints import Constraints
from skfair._data._labels import factorize, name_some, object_array
from skfair._utils._sklearn import Interval, StrOptions
from skfair._utils._typing import Array

FOUR_FIFTHS = 0.8
MAX_CLUSTERS, MAX_CELLS = 2_000, 20_000

BOUND_PARAMETERS: dict[str, list[Any]] = {
    "delta": [Interval(Real, 0, 1, closed="left"), StrOptions({"auto"}), None],
    "min_impact_ratio": [Interval(Real, 0, 1, closed="both"), None],
    "min_balance": [Interval(Real, 0, 1, closed="both"), None],
    "bounds": [Mapping, None],
    "size_min": [Interval(Integral, 0, None, closed="left"), None],
    "size_max": [Interval(Integral, 1, None, closed="left"), None],
    "intersectional": ["boolean"],
}


def check_size(n_clusters: int, n_groups: int) -> None:
    """Refuse a problem whose tables would not fit in memory or in reasonable time."""
    if n_clusters > MAX_CLUSTERS or n_clusters * n_groups > MAX_CELLS:
        raise ValueError(
            f"{n_clusters:,} clusters x {n_groups:,} groups is past the limits of "
            f"{MAX_CLUSTERS:,} clusters and {MAX_CELLS:,} clusters x groups. Use fewer "
            "clusters, or merge rare groups."
        )


class ProtectedSets(NamedTuple):
    """The sets of rows whose counts are bounded.

    They are the groups and, for several columns, each ``(column, value)``. The sets
    of one `family` do not overlap, and are compared with each other.
    """

    labels: Array
    family: Array  # 0 for the groups, then the columns from 1
    members: Array  # (n_sets, n_groups), 1 where the group is in the set

    @classmethod
    def of(
        cls, labels: Array, columns: tuple[Any, ...] = (), intersectional: bool = True
    ) -> "ProtectedSets":
        """Return the sets for the groups `labels`, read from `columns`."""
        if len(columns) <= 1:
            return cls(labels, np.zeros(len(labels), int), np.eye(len(labels)))
        names, family, members = [], [], []
        if intersectional:
            names, family = labels.tolist(), [0] * len(labels)
            members = list(np.eye(len(labels)))
        for position, values in enumerate(zip(*labels, strict=True)):
            codes, distinct = factorize(object_array(values))
            for code, value in enumerate(distinct.tolist()):
                names.append((columns[position], value))
                family.append(position + 1)
                members.append(codes == code)
        return cls(object_array(names), np.array(family), np.array(members, float))

    def prices_of(self, prices: Array) -> Array:
        """The groups' `prices`, or their parts if only the columns' values are sets."""
        if not self.family.all():
            return prices
        return np.linalg.lstsq(self.members.T, prices)[0]

    def families(self, among: Array) -> list[Array]:
        """The positions of each family's sets `among` those marked, if it has two."""
        found = (np.flatnonzero(among & (self.family == f)) for f in set(self.family))
        return [sets for sets in found if len(sets) > 1]

    def find(self, key: Any, title: str = "bounds") -> int:
        """Return the position of the set that a key of `title` names."""
        labels = self.labels.tolist()
        if key in labels:
            return labels.index(key)
        found = [i for i in np.flatnonzero(self.family) if labels[i][1] == key]
        if len(found) > 1:
            raise ValueError(
                f"{title} names {key!r}, which is in several columns. Use one of "
                f"{name_some(self.labels[found])}."
            )
        if not found:
            raise ValueError(
                f"{title} names {key!r}, which is not a group. The groups are "
                f"{name_some(labels, 10)}."
            )
        return int(found[0])


class Request(NamedTuple):
    """What was asked for, in the terms of :class:`~skfair.cluster.FairKMeans`."""

    sets: ProtectedSets
    totals: Array
    n_clusters: int
    delta: float | str | None = "auto"
    min_impact_ratio: float | None = None
    min_balance: float | None = None
    bounds: Mapping[Any, tuple[float, float]] | None = None
    size_min: int | None = None
    size_max: int | None = None
    #: Whether the default rule holds even beside `min_balance`.
    keeps_default: bool = False

    @classmethod
    def of(
        cls,
        groups: Any,
        n_clusters: int,
        *,
        intersectional: bool = True,
        **parameters: Any,
    ) -> "Request":
        """Apply the `parameters` to `groups`, which has labels, columns and totals."""
        sets = ProtectedSets.of(groups.labels, groups.columns, intersectional)
        return cls(sets, groups.totals, n_clusters, **parameters)

    @property
    def set_totals(self) -> Array:
        return self.sets.members @ self.totals

    def named_shares(self) -> dict[int, tuple[float, float]]:
        """The checked `bounds`, by the positions of their sets."""
        return {
            self.sets.find(key): _check_pair(key, pair)
            for key, pair in (self.bounds or {}).items()
        }

    def constraints(self) -> Constraints:
        """Spell the request out."""
        sets, shares = self.sets, self.set_totals / self.totals.sum()
        result = Constraints.of_sizes(
            self.totals, self.n_clusters, self.size_min or 0, self.size_max or np.inf
        )
        named, everyone = self.named_shares(), np.ones(len(shares), bool)
        unnamed = ~np.isin(np.arange(len(shares)), list(named))
        if named:
            low, high = np.transpose(list(named.values()))
            result = _with_shares(result, sets.members[list(named)], low, high, False)
        if isinstance(self.delta, Real):
            own, kept = unnamed & (shares < 1), 1 - float(self.delta)
            low, high = shares[own] * kept, shares[own] / kept
            result = _with_shares(result, sets.members[own], low, high, True)

        # A selection rate is a count over the set's total, so the level is a size.
        ratio, compared = self.min_impact_ratio, everyone
        is_default = self.delta == "auto" and ratio is None
        is_default &= self.min_balance is None or self.keeps_default
        if is_default:
            ratio, compared = FOUR_FIFTHS, unnamed
        for own in sets.families(compared & (shares > 0)) if ratio else []:
            result = result.with_bounds(
                sets.members[own],
                ratio * shares[own],
                shares[own],
                own_level=True,
                soft=is_default,
            )
        if balance := self.min_balance:
            for own in sets.families(everyone):
                # A miss is the rows that the smallest count lacks, beside the largest.
                result = result.with_bounds(
                    sets.members[own], balance, 1.0, own_level=True, unit=1 + balance
                )
        return result


def _with_shares(
    constraints: Constraints, loads: Array, low: Array, high: Array, soft: bool
) -> Constraints:
    return constraints.with_bounds(
        loads,
        low,
        high.clip(max=1),
        floor=np.where(low > 0, 0, -np.inf)[:, None],
        ceiling=np.where(high < 1, 0, np.inf)[:, None],
        soft=soft,
    )


def _check_pair(key: Any, pair: Any) -> tuple[float, float]:
    try:
        low, high = map(float, pair)
    except (TypeError, ValueError):
        low = high = np.nan
    if not 0 <= low <= high <= 1:
        raise ValueError(
            f"bounds[{key!r}] must be two shares (low, high) with "
            f"0 <= low <= high <= 1; got {pair!r}."
        )
    return low, high
