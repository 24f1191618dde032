"""The priced rule that labels rows, in the fit and ever after."""

from typing import NamedTuple

import numpy as np

from skfair._assignment._costs import Costs, choose
from skfair._data._fingerprint import find_keys, fingerprints
from skfair._data._rows import Chunk
from skfair._utils._typing import Array


class Rule(NamedTuple):
    """Prices, and the few blocks of identical rows that prices alone cannot place.

    Those are the ties, which may have to split, and the rows that rounding moved.

    Attributes
    ----------
    prices : ndarray of shape (n_groups, n_clusters)
    keys, clusters, counts : ndarray of shape (n_entries,)
        The fit put `counts` rows with the fingerprints `keys` (sorted) in `clusters`.
    reach : ndarray of shape (n_groups, n_clusters)
        A row whose winner leads by more than this is in none of the blocks.
    """

    prices: Array
    keys: Array
    clusters: Array
    counts: Array
    reach: Array

    @classmethod
    def of_prices(cls, prices: Array) -> "Rule":
        """The rule with no exceptions."""
        keys, none = np.empty(0, np.uint64), np.empty(0, np.int64)
        return cls(prices, keys, none, none, np.full(prices.shape, -1.0))

    @classmethod
    def of_blocks(
        cls, prices: Array, keys: Array, groups: Array, costs: Array, placed: Array
    ) -> "Rule":
        """The rule that repeats how many rows of each block were `placed` where."""
        labels, best, second = choose(np.ascontiguousarray(costs.T), groups, prices)
        # Near-ties are kept too, since another machine may round them the other way.
        noise = 1e-6 * (np.abs(best) + np.abs(prices[groups, labels]))
        moved = placed[np.arange(len(keys)), labels] != placed.sum(axis=1)
        kept = np.flatnonzero(moved | (second - best <= noise))
        kept = kept[np.argsort(keys[kept])]
        reach = np.full(prices.shape, -1.0)
        lead = (second - best + 2 * noise)[kept]
        priced = costs[kept] + prices[groups[kept]]
        may_win = priced <= (best + 2 * noise)[kept, None]
        np.maximum.at(reach, groups[kept], np.where(may_win, lead[:, None], -1))
        blocks, clusters = np.nonzero(placed[kept])
        counts = placed[kept[blocks], clusters]
        return cls(prices, keys[kept[blocks]], clusters, counts, reach)

    def label(self, costs: Costs) -> Array:
        """Return the cluster of each row."""
        return costs.rows.label(costs.on_chunks(self.match), self.deal, len(self.keys))

    def match(self, chunk: Chunk, costs: Array) -> tuple[Array, Array, Array]:
        """Return the priced labels, the rows in a block, and the blocks' entries."""
        labels, best, second = choose(costs, chunk.groups, self.prices)
        lead = np.subtract(second, best, out=second)
        rows = (lead <= self.reach.max()).nonzero()[0]
        if len(rows):
            rows = rows[lead[rows] <= self.reach[chunk.groups[rows], labels[rows]]]
        if not len(rows):
            return labels, rows, rows
        keys = fingerprints(chunk.X[rows], chunk.groups[rows])
        entries = find_keys(self.keys, keys)
        found = entries >= 0
        return labels, rows[found] + chunk.start, entries[found]

    def deal(self, entries: Array, before: Array, totals: Array) -> Array:
        """Label the rows of each block in the fit's proportions, interleaved.

        The batch has `totals` rows of each entry's block, `before` of them earlier.
        """
        labels = self.clusters[entries]
        ends = np.searchsorted(self.keys, self.keys, side="right")
        split = np.flatnonzero(ends[entries] > entries + 1)
        split = split[np.argsort(entries[split], kind="stable")]
        starts = np.flatnonzero(np.diff(entries[split], prepend=-1))
        for rows in np.split(split, starts)[1:]:
            entry = entries[rows[0]]
            block, left = slice(entry, ends[entry]), totals[entry]
            quotas, remainders = np.divmod(
                self.counts[block] * left, self.counts[block].sum()
            )
            quotas[np.argsort(-remainders, kind="stable")[: left - quotas.sum()]] += 1
            ranks = before[entry] + np.arange(len(rows))
            # Each cluster takes an evenly spaced part of the rows that are left.
            for cluster, quota in zip(self.clusters[block], quotas, strict=True):
                gone = ranks * quota // max(left, 1)
                taken = (ranks + 1) * quota // max(left, 1) > gone
                labels[rows[taken]] = cluster
                rows, ranks, left = rows[~taken], (ranks - gone)[~taken], left - quota
        return labels
