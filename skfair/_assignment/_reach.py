"""Find rows that cannot reach enough places, or places that cannot reach enough rows.

By Hall's theorem, limits on a set's rows in each cluster fail just when some rows, or
some clusters, have too few neighbours. A maximum flow finds them.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from skfair._assignment._rulebook import Rulebook
from skfair._data._duplicates import merge_keys, row_keys
from skfair._data._labels import name_some
from skfair._utils._typing import Array, Matrix

# scipy's flows are 32-bit integers.
_MOST_FLOW = 2**29


def describe_shortage(book: Rulebook) -> str | None:
    """Name a shortage that the forbidden placements cause, if there is one."""
    if (allowed := book.allowed) is None or not book.has_room():
        return None
    constraints, groups = book.request.constraints(), book.items.groups
    weights = np.ones(len(groups.codes)) if groups.weights is None else groups.weights
    on_counts = (constraints.high == 0) & ~constraints.soft
    for b in np.flatnonzero(on_counts & (constraints.loads >= 0).all(axis=1)):
        loads = constraints.loads[b]
        known = groups.probabilities
        own = weights * (loads[groups.codes] if known is None else known @ loads)
        rows, name = np.flatnonzero(own), constraints.names[b]
        keys = row_keys(allowed[rows], 0 * rows)
        first, supply = merge_keys(keys, own[rows])
        reach = allowed[rows[first]]

        most = constraints.ceiling[b].clip(max=supply.sum())
        if found := _shortage(reach, supply, most):
            stuck, clusters = rows[np.isin(keys, keys[first[found[0]]])], found[1]
            need, room = own[stuck].sum(), most[clusters].sum()
            return (
                f"Rows {name_some(stuck)} can reach no cluster with room. They may "
                f"join only clusters {name_some(clusters, 10)}, where "
                f"{name if b else 'size_max'} leaves {room:,.10g} places for their "
                f"{need:,.10g}. Add {need - room:,.10g} places there, or allow those "
                "rows other clusters."
            )
        fewest = constraints.floor[b].clip(0)
        if found := _shortage(reach.T, fewest, supply):
            need, within = fewest[found[0]].sum(), supply[found[1]].sum()
            return (
                f"Clusters {name_some(found[0], 10)} cannot be filled. "
                f"{name if b else 'size_min'} asks for {need:,.10g} rows there, and "
                f"only {within:,.10g} may join them. Ask for {need - within:,.10g} "
                "fewer, or allow more rows there."
            )
    return None


def _shortage(edges: Matrix, needs: Array, rooms: Array) -> tuple[Array, Array] | None:
    """Some nodes whose `needs` pass the `rooms` of all their neighbours, and those."""
    if not needs.any():
        return None
    n_needs, n_nodes = len(needs), sum(edges.shape)
    scale = 2.0 ** np.floor(
        np.log2(_MOST_FLOW / max(needs.sum(), rooms.max(initial=0)))
    )
    needs, rooms = np.floor(needs * scale), np.ceil(rooms * scale)
    tails, heads = edges.tocoo().coords
    source, sink = np.full(n_needs, n_nodes), np.full(len(rooms), n_nodes + 1)
    graph = sparse.csr_array(
        (
            np.r_[np.full(len(tails), 2 * _MOST_FLOW), needs, rooms],
            (
                np.r_[tails, source, n_needs + np.arange(len(rooms))],
                np.r_[n_needs + heads, np.arange(n_needs), sink],
            ),
        ),
        (n_nodes + 2, n_nodes + 2),
        np.int32,
    )
    graph.indices, graph.indptr = sparse.safely_cast_index_arrays(graph)
    residual = graph - maximum_flow(graph, n_nodes, n_nodes + 1).flow > 0
    unmet = residual[[n_nodes]].nonzero()[1]
    if not len(unmet):
        return None
    reached = np.sort(breadth_first_order(residual[:-2, :-2], unmet[0])[0])
    return reached[reached < n_needs], reached[reached >= n_needs] - n_needs
