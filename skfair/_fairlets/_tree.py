"""A fairlet decomposition in near-linear time, for any number of groups and columns.

The rows are cut in two along their main axis, again and again. Each group is cut at its
own place, as near to the common one as leaves both sides balanced, so the rows that
cross over are those nearest to the cut. A set that allows no such cut is a fairlet.
"""

import numpy as np

from skfair._assignment._constraints import NOISE
from skfair._data._rows import rows_by_code
from skfair._utils._parallel import kernel, thread_map
from skfair._utils._typing import Array

_AXIS_ROWS = 48
_PIECE_ROWS = 40_000
# A cut that parts the groups peels off a few rows. That makes small fairlets, but takes
# quadratic time, so a larger set is cut nearer to its middle.
_MOST_PEELED = 4000


def tree_fairlets(
    X: Array, groups: Array, min_balance: float, kept: float = 0.0
) -> Array:
    """Return each row's fairlet. All the rows together must meet `min_balance`.

    Each pair of groups also keeps the fraction `kept` of its own balance, as nearly as
    whole rows allow.
    """
    totals = np.bincount(groups)
    pairs = kept * np.minimum.outer(totals, totals) / np.maximum.outer(totals, totals)
    # At a ratio p / q any balanced set splits down to p rows of its smallest group; at
    # an awkward one a large set may allow no cut at all.
    middle = (min_balance + totals.min() / totals.max()) / 2
    min_balance = _simple_ratio(min_balance, middle, int(totals.min()))
    return _decompose(X, groups, min_balance, pairs)


def _decompose(X: Array, groups: Array, balance: float, pairs: Array) -> Array:
    """Cut many rows into pieces first: a copy of one fits the cache, and a thread."""
    if len(X) <= _PIECE_ROWS:
        return _leaves(X, groups, balance, pairs, 0)
    pieces = _leaves(X, groups, balance, pairs, max(_PIECE_ROWS, len(X) // 16))
    if not pieces.any():  # no cut is balanced
        return pieces
    members = rows_by_code(pieces, np.bincount(pieces))
    found = thread_map(lambda r: _decompose(X[r], groups[r], balance, pairs), members)
    n_fairlets = 0
    for rows, fairlets in zip(members, found, strict=True):
        pieces[rows] = fairlets + n_fairlets
        n_fairlets += fairlets.max() + 1
    return pieces


def _leaves(
    X: Array, groups: Array, balance: float, pairs: Array, most_uncut: int
) -> Array:
    """Return each row's leaf, with sets of up to `most_uncut` rows left whole."""
    order, totals = np.argsort(groups, kind="stable"), np.bincount(groups)
    fairlets, keys = np.empty(len(X), np.int32), np.empty(len(X))
    # A node is a range of `order` for each group.
    stack = np.empty((64, 2, len(totals)), np.int64)
    stack[0], depth, n_fairlets = (totals.cumsum() - totals, totals), 1, 0
    while depth:
        stack = np.concatenate([stack, np.empty_like(stack)])
        depth, n_fairlets = _grow(
            X, balance, pairs, most_uncut,
            order, keys, stack, depth, fairlets, n_fairlets,
        )  # fmt: skip
    return fairlets


def _simple_ratio(low: float, high: float, most: int) -> float:
    """The p / q from `low` to `high` with the least p, up to `most`; else `low`."""
    p = np.arange(1, min(most, 100_000) + 1)
    ratios = p / np.floor((p + NOISE) / low)
    return float(next(iter(ratios[ratios <= high]), low))


@kernel
def _grow(
    X: Array,
    balance: float,
    pairs: Array,
    most_uncut: int,
    order: Array,
    keys: Array,
    stack: Array,
    depth: int,
    fairlets: Array,
    n_fairlets: int,
) -> tuple[int, int]:
    """Split the nodes on `stack` until it is empty or full."""
    n_groups = stack.shape[2]
    wished, left = np.empty(n_groups, np.int64), np.empty(n_groups, np.int64)
    axis, means = np.empty(X.shape[1]), np.empty((n_groups, X.shape[1]))
    while 0 < depth < len(stack):
        starts, counts = stack[depth - 1, 0], stack[depth - 1, 1]
        for g in range(n_groups):
            wished[g] = counts[g] // 2
        size = counts.sum()
        if size <= most_uncut or not _nearest_split(counts, wished, balance, left):
            for g in range(n_groups):
                for at in range(starts[g], starts[g] + counts[g]):
                    fairlets[order[at]] = n_fairlets
            depth, n_fairlets = depth - 1, n_fairlets + 1
            continue
        _main_axis(X, order, starts, counts, means, axis)
        if _project(X, order, starts, counts, axis, keys, wished):
            _keep_pairs(counts, pairs, wished)
            _nearest_split(counts, wished, balance, left)
            taken = left.sum()
            if size > _MOST_PEELED and 32 * min(taken, size - taken) < size:
                for g in range(n_groups):
                    wished[g] = (wished[g] * 6 + counts[g]) // 8
                _nearest_split(counts, wished, balance, left)
        for g in range(n_groups):
            _select(keys, order, starts[g], starts[g] + counts[g], starts[g] + left[g])
            stack[depth, 0, g], stack[depth, 1, g] = starts[g], left[g]
            starts[g], counts[g] = starts[g] + left[g], counts[g] - left[g]
        depth += 1
    return depth, n_fairlets


@kernel
def _keep_pairs(counts: Array, pairs: Array, wished: Array) -> None:
    """Pull `wished` towards a proportional cut until both sides keep `pairs`."""
    share, freedom = wished.sum() / counts.sum(), 1.0
    for g in range(len(counts)):
        for h in range(len(counts)):
            slack = max(counts[g] - pairs[g, h] * counts[h], 0.0)
            shift = wished[g] - pairs[g, h] * wished[h] - share * slack
            room = slack * (share if shift < 0 else 1 - share)
            if abs(shift) * freedom > room:
                freedom = room / abs(shift)
    for g in range(len(counts)):
        even = share * counts[g]
        wished[g] = int(even + freedom * (wished[g] - even) + 0.5)


@kernel
def _nearest_split(counts: Array, wished: Array, balance: float, left: Array) -> bool:
    """Find the counts nearest to `wished` that leave two balanced parts, if any do.

    A part is balanced if all its counts lie between some floor and floor / balance.
    """
    fewest, most, fewest_right = counts[0], counts[0], counts[0]
    for g in range(len(counts)):
        fewest, most = min(fewest, counts[g]), max(most, counts[g])
        fewest_right = min(fewest_right, counts[g] - wished[g])
    least_miss = np.inf
    for floor in range(1, fewest):
        ceiling = int((floor + NOISE) / balance)
        lowest = max(int(np.ceil((most - ceiling) * balance - NOISE)), 1)
        if lowest > fewest - floor:
            continue
        for other in (fewest - floor, min(max(fewest_right, lowest), fewest - floor)):
            other_ceiling = int((other + NOISE) / balance)
            for write in range(2):
                miss = 0
                for g in range(len(counts)):
                    count = max(wished[g], floor, counts[g] - other_ceiling)
                    count = min(count, ceiling, counts[g] - other)
                    miss += abs(count - wished[g])
                    if write:
                        left[g] = count
                if miss >= least_miss:
                    break
            least_miss = min(least_miss, miss)
    return least_miss < np.inf


@kernel
def _main_axis(
    X: Array, order: Array, starts: Array, counts: Array, means: Array, axis: Array
) -> None:
    """Power iterations on a sample, with each group about its own mean."""
    n_rows, n_features = 0, X.shape[1]
    for g in range(len(counts)):
        n_rows += counts[g]
    stride = 1 + n_rows // (_AXIS_ROWS + n_rows // 16)
    longest, following = -1.0, np.zeros(n_features)
    for turn in range(5):
        for g in range(len(counts)):
            mean, n_taken = means[g], (counts[g] + stride - 1) // stride
            if turn == 0:
                for f in range(n_features):
                    mean[f] = 0.0
            for at in range(starts[g], starts[g] + counts[g], stride):
                row, along = X[order[at]], 0.0
                if turn == 0:
                    for f in range(n_features):
                        mean[f] += row[f] / n_taken
                elif turn == 1:  # start from the farthest row
                    for f in range(n_features):
                        along += (row[f] - mean[f]) ** 2
                    if along > longest * (1 + 1e-6):
                        longest = along
                        for f in range(n_features):
                            following[f] = row[f] - mean[f]
                else:
                    for f in range(n_features):
                        along += (row[f] - mean[f]) * axis[f]
                    for f in range(n_features):
                        following[f] += along * (row[f] - mean[f])
        largest = 1e-300
        for f in range(n_features):
            largest = max(largest, abs(following[f]))
        for f in range(n_features):
            axis[f], following[f] = following[f] / largest, 0.0


@kernel
def _project(
    X: Array,
    order: Array,
    starts: Array,
    counts: Array,
    axis: Array,
    keys: Array,
    below: Array,
) -> bool:
    """Set `keys` along `axis`, count each group below their mean; tell if it cuts."""
    origin, total, n_rows, n_below = X[order[starts[0]]], 0.0, 0, 0
    for g in range(len(counts)):
        n_rows += counts[g]
        for at in range(starts[g], starts[g] + counts[g]):
            row, key = X[order[at]], 0.0
            for f in range(len(axis)):
                key += (row[f] - origin[f]) * axis[f]
            keys[at] = key
            total += key
    for g in range(len(counts)):
        below[g] = 0
        for at in range(starts[g], starts[g] + counts[g]):
            below[g] += keys[at] < total / n_rows
        n_below += below[g]
    return 0 < n_below < n_rows


@kernel
def _select(keys: Array, order: Array, start: int, stop: int, rank: int) -> None:
    """Hoare's selection: put the smallest keys of the range before position `rank`."""
    low, high = start, stop - 1
    while low < high:
        pivot, i, j = keys[(low + high) // 2], low, high
        while i <= j:
            while keys[i] < pivot:
                i += 1
            while keys[j] > pivot:
                j -= 1
            if i <= j:
                keys[i], keys[j] = keys[j], keys[i]
                order[i], order[j] = order[j], order[i]
                i, j = i + 1, j - 1
        if rank <= j:
            high = j
        elif rank >= i:
            low = i
        else:
            return
