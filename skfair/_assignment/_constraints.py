"""The constraints of a fair assignment.

A row of group g carries the load vector ``loads[:, g]``. Bound b holds in cluster j if

    low[b] t + floor[b, j]  <=  loads[b] @ counts[:, j]  <=  high[b] t + ceiling[b, j]

where t is the cluster's level number ``level[b]``. Level 0 is its size, which makes
`low` and `high` shares. Any other level is a free variable, t >= 0: the bounds that
share one keep a ratio between all pairs of their groups, with two inequalities a group.

Each bound has one dual variable in each cluster, its multiplier: positive where the
upper side binds, and negative where the lower side does.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skfair._utils._typing import Array, Matrix

#: Misses below this many rows are floating-point noise.
NOISE = 1e-9


class FlatBounds(NamedTuple):
    """`Constraints` as plain arrays, for the kernels."""

    starts: Array  # bound b has the entries from starts[b] to starts[b + 1]
    groups: Array
    loads: Array
    low: Array
    high: Array
    floor: Array
    ceiling: Array
    level_starts: Array  # level l has the bounds from level_starts[l] to [l + 1]


class Inequalities(NamedTuple):
    """``matrix @ [counts, levels] <= limits``, with a column for each cluster."""

    matrix: Matrix
    limits: Array
    bounds: Array  # the bound that each row comes from
    signs: Array  # 1 for its upper side, -1 for its lower side


def spell_limits(fewest: Array, most: Array, total: float) -> tuple[Array, Array]:
    """A floor and a ceiling, each of which is infinite in all clusters or in none."""
    floor = fewest if fewest.any() else fewest - np.inf
    return floor, most if np.isinf(most).all() else np.where(most < np.inf, most, total)


@dataclass(frozen=True, eq=False)
class Constraints:
    """All that must hold in every cluster; see the module's docstring.

    The bounds are sorted by level, and the first is on the cluster's size.

    Attributes
    ----------
    totals : ndarray of shape (n_groups,)
    loads : ndarray of shape (n_bounds, n_groups)
    level, low, high : ndarray of shape (n_bounds,)
    floor, ceiling : ndarray of shape (n_bounds, n_clusters)
        Infinite where a side is not bounded.
    soft : ndarray of shape (n_bounds,)
        Whether the bound may be missed where whole rows leave no room for it.
    unit : ndarray of shape (n_bounds,)
        The factor by which a miss is reported.
    presence : ndarray of shape (n_bounds,)
        A load must be 0 or at least this. It is not convex, so relaxations ignore it.
    names : ndarray of shape (n_bounds,)
        The rule that each bound comes from, as the user would write it.
    """

    totals: Array
    loads: Array
    level: Array
    low: Array
    high: Array
    floor: Array
    ceiling: Array
    soft: Array
    unit: Array
    presence: Array
    names: Array

    @classmethod
    def of_sizes(
        cls,
        totals: Array,
        n_clusters: int,
        fewest: Array | float = 0,
        most: Array | float = np.inf,
    ) -> Constraints:
        """Limits on the clusters' sizes, and nothing else."""
        zero, each = np.zeros(1), np.ones((1, n_clusters))
        floor, ceiling = spell_limits(each * fewest, each * most, totals.sum())
        return cls(
            totals.astype(float),
            np.ones((1, len(totals))),
            zero.astype(int),
            zero,
            zero,
            floor,
            ceiling,
            zero.astype(bool),
            zero + 1,
            zero,
            np.array(["sizes"], object),
        )

    def with_bounds(
        self,
        loads: Array,
        low: Array | float = 0.0,
        high: Array | float = 0.0,
        *,
        floor: Array | float = 0.0,
        ceiling: Array | float = 0.0,
        own_level: bool = False,
        soft: bool = False,
        unit: float = 1.0,
        presence: float = 0.0,
        name: str = "",
    ) -> Constraints:
        """Add a bound for each row of `loads`, on the size or on a new free level."""
        if not len(loads):
            return self
        level = self.n_levels if own_level else 0
        new = loads, level, low, high, floor, ceiling, soft, unit, presence, name
        at = np.searchsorted(self.level, level, side="right")
        joined = [
            np.concatenate(
                [old[:at], np.broadcast_to(one, (len(loads), *old.shape[1:])), old[at:]]
            )
            for old, one in zip(self._by_bound, new, strict=True)
        ]
        return Constraints(self.totals, *joined)

    def select(self, kept: Array) -> Constraints:
        """Keep the bounds that `kept` marks, which must include the first."""
        if kept.all():
            return self
        fewer = Constraints(self.totals, *(field[kept] for field in self._by_bound))
        return replace(fewer, level=np.unique(fewer.level, return_inverse=True)[1])

    def for_clusters(self, clusters: Array) -> Constraints:
        """The same bounds on some of the clusters."""
        return replace(
            self, floor=self.floor[:, clusters], ceiling=self.ceiling[:, clusters]
        )

    def loosened(self, allowance: Array) -> Constraints:
        """Let each bound be missed by its `allowance` of rows."""
        slack = allowance[:, None]
        return replace(self, floor=self.floor - slack, ceiling=self.ceiling + slack)

    def in_units_of(self, weight: float) -> Constraints:
        """The same bounds on rows whose weights are divided by `weight`."""
        limits = {
            name: getattr(self, name) / weight
            for name in ("totals", "floor", "ceiling", "presence")
        }
        return replace(self, **limits, unit=self.unit * weight)

    def on_mixtures(self, shares: Array, totals: Array) -> Constraints:
        """The same bounds on new groups, each of which has `shares` of the old."""
        return replace(self, totals=totals, loads=self.loads @ shares.T)

    def nonempty(self, fewest: Array | float = 1) -> Constraints:
        """Also ask for this many rows in every cluster."""
        floor = self.floor.copy()
        floor[0] = floor[0].clip(fewest)
        return replace(self, floor=floor)

    def with_sizes(self, sizes: Array) -> Constraints:
        """Also fix each cluster's size."""
        floor, ceiling = self.floor.copy(), self.ceiling.copy()
        floor[0] = ceiling[0] = sizes
        return replace(self, floor=floor, ceiling=ceiling)

    def multipliers(self, of_inequalities: Array) -> Array:
        """Each bound's signed multiplier, from those of its two `inequalities`."""
        _, _, bounds, signs = self.inequalities
        multipliers = np.zeros(self.floor.shape)
        np.add.at(multipliers, bounds, signs[:, None] * of_inequalities)
        return multipliers

    @property
    def n_clusters(self) -> int:
        return int(self.floor.shape[1])

    @property
    def n_levels(self) -> int:
        return int(self.level[-1]) + 1

    @cached_property
    def bounds_shares(self) -> bool:
        """Whether any bound moves with the cluster's size."""
        return bool((self.low + self.high)[self.level == 0].any())

    @cached_property
    def overlaps(self) -> bool:
        """Whether any bound but the size's is on several groups at once."""
        return bool((np.count_nonzero(self.loads[1:], axis=1) > 1).any())

    def sums(self, counts: Array) -> Array:
        """The (n_bounds, n_clusters) loads that `counts` add up to."""
        return self._sparse_loads @ counts

    def prices(self, multipliers: Array) -> Array:
        """What each group pays in each cluster under these dual variables."""
        slopes = np.where(multipliers > 0, self.high[:, None], self.low[:, None])
        rebate = (slopes * multipliers)[self.level == 0].sum(axis=0)
        return self._sparse_loads.T @ multipliers - rebate

    def support(self, multipliers: Array) -> float:
        """What the dual subtracts from the rows' priced cost."""
        limits = np.where(multipliers > 0, self.ceiling, self.floor)
        binds = multipliers != 0
        return float((limits[binds] * multipliers[binds]).sum())

    def intervals(self, levels: Array) -> tuple[Array, Array]:
        """Each bound's least and most load, at these (n_levels, n_clusters) levels."""
        own = levels[self.level]
        return (
            self.low[:, None] * own + self.floor,
            self.high[:, None] * own + self.ceiling,
        )

    def level_range(self, counts: Array) -> tuple[Array, Array]:
        """The least and the most that each level can be, with its bounds holding."""
        sums, starts = self.sums(counts), self.flat.level_starts[:-1]
        with np.errstate(divide="ignore", invalid="ignore"):
            least = np.maximum.reduceat(
                (sums - self.ceiling) / self.high[:, None], starts
            )
            most = np.minimum.reduceat((sums - self.floor) / self.low[:, None], starts)
        least[0] = most[0] = sums[0]
        return least.clip(0), most

    def levels(self, counts: Array) -> Array:
        """The levels at which each cluster's largest miss is least."""
        sums, starts = self.sums(counts), self.flat.level_starts
        least, most = self.level_range(counts)
        levels, each = (least + most) / 2, np.arange(counts.shape[1])
        for level in np.flatnonzero((least > most).any(axis=1)):
            own, t = slice(*starts[level : level + 2]), levels[level]
            low, high, crossed = self.low[own], self.high[own], (least > most)[level]
            over, under = (sums - self.ceiling)[own], (self.floor - sums)[own]
            # Go to where the worst excess meets the worst lack, while that rises.
            miss = np.zeros_like(t)
            while crossed.any():
                a = (over - high[:, None] * t).argmax(axis=0)
                b = (under + low[:, None] * t).argmax(axis=0)
                meeting = (over[a, each] - under[b, each]) / (high[a] + low[b])
                t[crossed] = meeting[crossed]
                miss, before = over[a, each] - high[a] * t, miss
                crossed = crossed & (miss > before)
        return levels

    def misses(self, counts: Array) -> Array:
        """By how many rows each bound (row) is missed in each cluster (column)."""
        sums, (least, most) = self.sums(counts), self.intervals(self.levels(counts))
        lone = np.minimum(sums, self.presence[:, None] - sums)
        misses = np.maximum(np.maximum(least - sums, sums - most), lone)
        return np.where(misses > NOISE, misses * self.unit[:, None], 0.0)

    def violation(self, counts: Array) -> float:
        """The largest miss, in rows."""
        return float(self.misses(counts).max())

    def even_split(self) -> Array:
        """Equal, fractional clusters: they meet the bounds if any clusters do."""
        return np.repeat(self.totals[:, None] / self.n_clusters, self.n_clusters, 1)

    @cached_property
    def inequalities(self) -> Inequalities:
        """Each finite side of each bound, as a row for a linear program."""
        upper, lower = (
            np.flatnonzero(np.isfinite(side).any(axis=1))
            for side in (self.ceiling, self.floor)
        )
        bounds, signs = (
            np.r_[upper, lower],
            np.repeat([1, -1], [len(upper), len(lower)]),
        )
        slopes = np.zeros((len(bounds), self.n_levels))
        slopes[np.arange(len(bounds)), self.level[bounds]] = np.r_[
            self.high[upper], self.low[lower]
        ]
        matrix = sparse.csr_array(signs[:, None] * np.c_[self.loads[bounds], -slopes])
        limits = np.r_[self.ceiling[upper], -self.floor[lower]]
        return Inequalities(matrix, limits, bounds, signs)

    @cached_property
    def flat(self) -> FlatBounds:
        loads = self._sparse_loads
        return FlatBounds(
            loads.indptr.astype(np.int64),
            loads.indices.astype(np.int64),
            loads.data,
            self.low.copy(),
            self.high.copy(),
            self.floor.copy(),
            self.ceiling.copy(),
            np.searchsorted(self.level, np.arange(self.n_levels + 1)),
        )

    @cached_property
    def _sparse_loads(self) -> Matrix:
        return sparse.csr_array(self.loads)

    @property
    def _by_bound(self) -> list[Array]:
        return [getattr(self, field.name) for field in fields(self)[1:]]
