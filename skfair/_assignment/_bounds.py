"""Hard bounds, as linear rows over a cluster's group counts."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from skfair._data._labels import factorize, name_some, object_array
from skfair._utils._sklearn import Interval, StrOptions
from skfair._utils._typing import Array

DEFAULT_DELTA = 0.2
_MOST_BALANCED = 60
MAX_CLUSTERS, MAX_CELLS = 2_000, 20_000
#: Misses below this many rows are floating-point noise.
NOISE = 1e-9

BOUND_PARAMETERS: dict[str, list[Any]] = {
    "delta": [Interval(Real, 0, 1, closed="left"), StrOptions({"auto"}), None],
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


class Classes(NamedTuple):
    """The sets of rows whose counts are bounded.

    They are the groups themselves or, when columns are bounded one by one, each
    value of each column. Then they overlap, and a group belongs to several.
    """

    labels: Array
    column: Array
    members: Array  # (n_classes, n_groups), 1 where the group is in the class

    @classmethod
    def of(
        cls, labels: Array, columns: tuple[Any, ...] = (), intersectional: bool = True
    ) -> "Classes":
        """Return the classes for the groups `labels`, read from `columns`."""
        if intersectional or len(columns) == 1:
            return cls(labels, np.zeros(len(labels), int), np.eye(len(labels)))
        names, column, members = [], [], []
        for position, values in enumerate(zip(*labels, strict=True)):
            codes, distinct = factorize(object_array(values))
            for code, value in enumerate(distinct.tolist()):
                names.append((columns[position], value))
                column.append(position)
                members.append(codes == code)
        return cls(object_array(names), np.array(column), np.array(members, float))

    def find(self, key: Any, title: str = "bounds") -> int:
        """Return the position of the class that a key of `title` names."""
        labels = self.labels.tolist()
        found = [i for i, label in enumerate(labels) if label == key]
        if not found and self.column.any():
            found = [i for i, (_, value) in enumerate(labels) if value == key]
        if len(found) > 1:
            raise ValueError(
                f"bounds names {key!r}, which is in several columns. Use one of "
                f"{name_some(self.labels[found])}."
            )
        if not found:
            raise ValueError(
                f"{title} names {key!r}, which is not a group. The groups are "
                f"{name_some(labels, 10)}."
            )
        return found[0]


class Inequalities(NamedTuple):
    """``matrix @ counts <= limit``, for the group counts of every cluster."""

    matrix: Array  # (n_inequalities, n_groups)
    limit: Array
    by_class: Array  # the same matrix over the classes
    share_of: Array  # the class whose share a row bounds, or -1


@dataclass(frozen=True)
class Bounds:
    """All that must hold in every cluster.

    `low` and `high` are each class's shares; `from_delta` marks those that the user
    did not set by name, which alone may be missed when whole rows leave no room.
    """

    classes: Classes
    totals: Array
    low: Array
    high: Array
    from_delta: Array
    min_balance: float = 0.0
    size_min: int = 0
    size_max: int | None = None

    @classmethod
    def resolve(
        cls,
        classes: Classes,
        totals: Array,
        *,
        delta: float | str | None = "auto",
        min_balance: float | None = None,
        bounds: Mapping[Any, tuple[float, float]] | None = None,
        size_min: int | None = None,
        size_max: int | None = None,
    ) -> "Bounds":
        """Turn the public parameters into bounds for groups of `totals` rows."""
        if isinstance(delta, str):
            delta = DEFAULT_DELTA if min_balance is None and not bounds else None
        n_pairs = int(np.square(np.bincount(classes.column)).sum())
        if min_balance and n_pairs > _MOST_BALANCED**2:
            raise ValueError(
                f"min_balance compares every pair of groups, so it takes at most "
                f"{_MOST_BALANCED}; got {len(classes.column):,}. Use delta instead."
            )
        shares = classes.members @ totals / totals.sum()
        low, high = np.zeros_like(shares), np.ones_like(shares)
        if delta is not None:
            low, high = shares * (1 - delta), np.minimum(shares / (1 - delta), 1)
        from_delta = np.ones(len(shares), bool)
        for key, pair in (bounds or {}).items():
            position = classes.find(key)
            low[position], high[position] = _check_pair(key, pair)
            from_delta[position] = False
        return cls(
            classes,
            totals.astype(np.int64),
            low,
            high,
            from_delta,
            float(min_balance or 0),
            size_min or 0,
            size_max,
        )

    @classmethod
    def none(cls, totals: Array, size_min: int = 0) -> "Bounds":
        """No bounds on the shares of groups of `totals` rows."""
        classes = Classes.of(np.arange(len(totals)))
        return cls.resolve(classes, totals, delta=None, size_min=size_min)

    @cached_property
    def inequalities(self) -> Inequalities:
        """The bounds as linear rows, in units of rows of data."""
        column = self.classes.column
        count, size = np.eye(len(column)), (column == 0).astype(float)
        several = np.bincount(column)[column] > 1
        floors = np.flatnonzero((self.low > 0) & several)
        ceilings = np.flatnonzero(self.high < 1)
        pairs = (column[:, None] == column) & (count == 0) & (self.min_balance > 0)
        larger, smaller = np.nonzero(pairs)
        blocks = [
            self.low[floors, None] * size - count[floors],
            count[ceilings] - self.high[ceilings, None] * size,
            self.min_balance * count[larger] - count[smaller],
        ]
        size_limits = []
        if self.size_min:
            blocks.append(-size[None])
            size_limits.append(-self.size_min)
        if self.size_max is not None:
            blocks.append(size[None])
            size_limits.append(self.size_max)
        by_class = np.vstack(blocks)
        limit = np.zeros(len(by_class))
        limit[len(limit) - len(size_limits) :] = size_limits
        share_of = np.full(len(by_class), -1)
        share_of[: len(floors) + len(ceilings)] = np.r_[floors, ceilings]
        return Inequalities(by_class @ self.classes.members, limit, by_class, share_of)

    def excess(self, counts: Array) -> Array:
        """By how many rows each cluster (column) passes each inequality (row)."""
        return self.inequalities.matrix @ counts - self.inequalities.limit[:, None]

    def violations(self, counts: Array) -> Array:
        """Each cluster's largest miss, in rows."""
        worst = self.excess(counts).max(axis=0, initial=0)
        return np.where(worst > NOISE, worst, 0.0)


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
