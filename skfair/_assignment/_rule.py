"""The priced rule that labels new rows: ``argmin_j cost[j] + prices[group, j]``.

Where the fit split identical rows between clusters, no fixed function of a row is fair.
The rule then holds a tie: a group, the clusters whose priced costs are equal, and the
proportions of the split. It holds nothing else of the rows.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from skfair._assignment._costs import Costs, by_row, choose
from skfair._data._rows import Chunk
from skfair._utils._parallel import kernel
from skfair._utils._random import make_rng
from skfair._utils._typing import Array, Seed

_GOLDEN = (5**0.5 - 1) / 2


class Splits(NamedTuple):
    """Split e gives `shares` to `clusters`, from ``starts[e]`` to ``starts[e + 1]``."""

    starts: Array
    clusters: Array
    shares: Array

    @classmethod
    def of_table(cls, counts: Array, used: Array) -> Splits:
        """One split for each row of `counts`, among the clusters that `used` marks."""
        splits, clusters = np.nonzero(used)
        shares = counts[used] / (counts * used).sum(axis=1)[splits]
        return cls(np.r_[0, used.sum(axis=1).cumsum()], clusters.copy(), shares)

    def dealer(self, draws: Array) -> Callable[[Array, Array, Array], Array]:
        """The `deal` of `Rows.label`, for two uniform `draws` for each split."""
        return partial(self._deal, draws)

    def _deal(self, draws: Array, splits: Array, before: Array, totals: Array) -> Array:
        """Systematic sampling: counts are within a row of their shares, in any batch.

        The batch has `totals` rows of each split, `before` of them earlier.
        """
        # A stride near the golden ratio spreads each cluster evenly through the rows.
        strides = (totals * _GOLDEN).astype(np.int64) + 1
        while (shared := (np.gcd(strides, totals) > 1) & (totals > 0)).any():
            strides += shared
        places = before * strides + (draws[0] * totals).astype(np.int64)
        return _deal(self, splits.astype(np.int64), places, strides, totals, draws[1])


class Rule(NamedTuple):
    """Prices, and the ties that prices cannot settle.

    Attributes
    ----------
    prices : ndarray of shape (n_groups, n_clusters)
    tie_groups, tie_widths : ndarray of shape (n_ties,)
        A row of the group is in a tie if all of its clusters' priced costs are within
        this width of the least. Ties are sorted by group, and the first that fits wins.
    tie_starts, tie_clusters, tie_shares : ndarray
        The ties' `Splits`.
    """

    prices: Array
    tie_groups: Array
    tie_widths: Array
    tie_starts: Array
    tie_clusters: Array
    tie_shares: Array

    @classmethod
    def of_prices(cls, prices: Array) -> Rule:
        """The rule with no ties."""
        none = np.empty(0, np.int64)
        return cls(prices, none, np.empty(0), np.zeros(1, np.int64), none, np.empty(0))

    def regrouped(self, prices: Array, groups: Array) -> Rule:
        """The rule with these `prices`, in which group g's ties are `groups[g]`'s."""
        table = np.zeros((len(self.tie_groups), prices.shape[1]))
        ties = np.repeat(np.arange(len(table)), np.diff(self.tie_starts))
        table[ties, self.tie_clusters] = self.tie_shares
        used = np.zeros(table.shape, bool)
        used[ties, self.tie_clusters] = True
        order = np.argsort(groups[self.tie_groups], kind="stable")
        splits = Splits.of_table(table[order], used[order])
        tie_groups = groups[self.tie_groups[order]].astype(np.int64)
        return Rule(prices, tie_groups, self.tie_widths[order], *splits)

    def paid(self, groups: Array, probabilities: Array | None) -> Array:
        """What each row pays in each cluster; on average, if its group is in doubt."""
        if probabilities is None:
            return self.prices[groups]
        # Unlike BLAS, this sums a row in one order wherever it stands.
        return np.einsum("ig,gj->ij", probabilities, self.prices)

    def label(
        self, costs: Costs, random_state: Seed, probabilities: Array | None = None
    ) -> Any:
        """Return the cluster of each row; `random_state` draws for those that tie.

        With `probabilities` of the groups, a row has the ties of its likeliest.
        """
        if probabilities is not None:
            groups = costs.rows.groups
            extra = self.paid(groups, probabilities) - self.prices[groups]
            costs = Costs.of_matrix(costs.table() + extra, groups, len(self.prices))
        n_ties = len(self.tie_groups)
        draws = (
            make_rng(random_state).random((2, n_ties)) if n_ties else np.empty((2, 0))
        )
        deal = Splits(*self[3:]).dealer(draws)
        return costs.rows.label(costs.on_chunks(self.match), deal, n_ties)

    def label_blindly(self, costs: Costs, estimate: Callable[[Chunk], Array]) -> Any:
        """Label rows by an `estimate` of their groups' probabilities, with no ties."""
        none = self.tie_groups[:0]

        def match(chunk: Chunk, block: Array) -> tuple[Array, Array, Array]:
            priced = block.T + self.paid(chunk.groups, estimate(chunk))
            return priced.argmin(axis=1).astype(np.int32), none, none

        deal = Splits(*self[3:]).dealer(np.empty((2, 0)))
        return costs.rows.label(costs.on_chunks(match), deal, 0)

    def match(self, chunk: Chunk, costs: Array) -> tuple[Array, Array, Array]:
        """Return the priced labels, the rows that tie, and their ties."""
        labels, best, second = choose(costs, chunk.groups, self.prices)
        if not len(self.tie_groups):
            return labels, self.tie_groups, self.tie_groups
        rows = np.flatnonzero(second - best <= self.tie_widths.max())
        groups = chunk.groups[rows]
        ties = self.find_ties(
            by_row(costs, rows) + self.prices[groups] - best[rows, None], groups
        )
        return labels, rows[ties >= 0] + chunk.start, ties[ties >= 0]

    def find_ties(self, reduced_costs: Array, groups: Array) -> Array:
        """The tie of each row, or -1."""
        first = np.searchsorted(self.tie_groups, np.arange(len(self.prices) + 1))
        return _find_ties(self, first, np.ascontiguousarray(reduced_costs), groups)


@kernel
def _find_ties(rule: Rule, first: Array, reduced_costs: Array, groups: Array) -> Array:
    ties = np.empty(len(groups), np.int64)
    for i in range(len(groups)):
        ties[i] = -1
        for tie in range(first[groups[i]], first[groups[i] + 1]):
            for e in range(rule.tie_starts[tie], rule.tie_starts[tie + 1]):
                if reduced_costs[i, rule.tie_clusters[e]] > rule.tie_widths[tie]:
                    break
            else:
                ties[i] = tie
                break
    return ties


@kernel
def _deal(
    table: Splits,
    splits: Array,
    places: Array,
    strides: Array,
    totals: Array,
    offsets: Array,
) -> Array:
    labels = np.empty(len(splits), np.int32)
    for i, split in enumerate(splits):
        places[split] = (places[split] + strides[split]) % totals[split]
        left, e = (places[split] + offsets[split]) / totals[split], table.starts[split]
        while left >= table.shares[e] and e + 1 < table.starts[split + 1]:
            left, e = left - table.shares[e], e + 1
        labels[i] = table.clusters[e]
    return labels
