"""Teams that are alike: deal the rows, let the solver mend any broken rule, and swap.

The rules that the user gave always hold. Within them come, in this order, sizes that
are as equal as their limits allow, an even spread of the groups, and like means.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from skfair._assignment._constraints import Constraints
from skfair._assignment._counts import round_table
from skfair._assignment._items import Items
from skfair._assignment._links import Links
from skfair._assignment._parameters import Request
from skfair._assignment._problem import Problem
from skfair._centers._objectives import Means
from skfair._centers._swaps import Blocks, Limits, Teams, swap_rounds
from skfair._data._duplicates import row_keys
from skfair._data._groups import Groups
from skfair._data._rows import Rows
from skfair._data._shares import Shares, weighted_sums
from skfair._utils._typing import Array

# What a miss of one row weighs. No gain in evenness pays for breaking a rule.
_RULE, _SIZE, _COLUMN, _GROUP = 1e12, 100.0, 4.0, 1.0
# The search ends when this many meetings of two teams gain less than this share.
_MEETINGS, _TOLERANCE = 10_000, 0.005


def deal(
    request: Request, groups: Groups, links: Links, rng: np.random.Generator
) -> Array:
    """Return labels that keep every rule, with the groups about evenly spread."""
    n_rows, n_teams = len(groups.codes), request.n_clusters
    n_seats = round_table(_even_sizes(request)[None])[0].astype(int)
    of_row = _with_company(request, groups, links, rng).components(n_rows)
    sizes, firsts = np.bincount(of_row), np.unique(of_row, return_index=True)[1]
    order = np.lexsort((rng.random(len(sizes)), groups.codes[firsts], -sizes))
    # Linked rows go first, and the groups then take the seats that are left in turn.
    linked, lone = np.split(order, [np.count_nonzero(sizes > 1)])
    labels = np.zeros(len(sizes), np.intp)
    labels[linked] = np.resize(_in_turn(n_seats), len(linked))
    taken = np.bincount(labels[linked], sizes[linked], n_teams).astype(int)
    labels[lone] = np.resize(_in_turn((n_seats - taken).clip(0)), len(lone))
    labels = labels[of_row]

    missed = request.constraints().nonempty().violation(groups.tally(labels, n_teams).T)
    if not missed and np.diff(labels[links.cannot]).all():
        return labels
    # With the teams in a line, the cheapest assignment is near to this deal.
    places = labels[:, None] + rng.uniform(-0.5, 0.5, (n_rows, 1))
    rows = Rows(places, groups.codes, len(groups), width=n_teams)
    costs = Means().costs(rows, np.arange(float(n_teams))[:, None])
    return Problem.of(request, Items.of(groups, links)).solve(costs).labels(costs)


def make_alike(
    points: Array,
    labels: Array,
    request: Request,
    groups: Groups,
    links: Links,
    max_iter: int,
    rng: np.random.Generator,
    advance: Callable[[int], object],
) -> tuple[Array, int]:
    """Swap the centred `points` between teams; return the labels and the rounds."""
    n_teams, of_row = request.n_clusters, links.components(len(points))
    constraints, weights = _wishes(request)
    limits = Limits(
        constraints.floor, constraints.ceiling, constraints.presence, weights
    )
    blocks = _blocks(points, of_row, groups, links, constraints)
    teams = Teams(
        np.zeros(len(blocks.sizes), np.intp),
        team_sums(points, labels, n_teams),
        constraints.sums(groups.tally(labels, n_teams).T.astype(float)),
    )
    teams.labels[of_row] = labels

    norms = np.linalg.norm(blocks.sums[:-1], axis=1)
    n_iter, before = 0, (np.inf, np.inf)
    while n_iter < max_iter:
        n_rounds = min(-(-2 * _MEETINGS // n_teams), max_iter - n_iter)
        # Central rows come first: their swaps are the fine steps that large teams need.
        order = np.argsort(norms * rng.uniform(1, 1.5, len(norms)))
        draws = rng.random((n_rounds, n_teams))
        pairings = rng.permuted(np.tile(np.arange(n_teams), (n_rounds, 1)), axis=1)
        swap_rounds(blocks, limits, teams, order, pairings, draws)
        n_iter, labels = n_iter + n_rounds, teams.labels[of_row]
        advance(n_rounds)
        missed = constraints.misses(groups.tally(labels, n_teams).T).sum()
        squares = (teams.sums**2).sum(axis=1) @ (1 / teams.loads[0])
        if missed == before[0] and squares >= (1 - _TOLERANCE) * before[1]:
            advance(max_iter - n_iter)
            break
        before = missed, squares
    return labels.astype(np.int32), n_iter


def unevenness(request: Request, counts: Array) -> float:
    """The most rows by which a group that no rule names misses its even spread.

    The last such group of a column has no say: it takes the seats that are left.
    """
    families = request.sets.families(request.unnamed())
    compared = np.concatenate([np.empty(0, int), *families])
    loads = request.sets.members[compared]
    return _with_even_spread(request.constraints(), request, loads).violation(counts)


def _in_turn(n_seats: Array) -> Array:
    """The teams of all the seats, with each team's coming up at even intervals."""
    turns = np.concatenate([(np.arange(n) + 0.5) / n for n in n_seats])
    return np.arange(len(n_seats)).repeat(n_seats)[turns.argsort(stable=True)]


def _with_company(
    request: Request, groups: Groups, links: Links, rng: np.random.Generator
) -> Links:
    """Also link a group that is too small for every team into as many sets as it can.

    No swap could do that later, since the first row to join a team would be alone.
    """
    pairs, of_row = [links.must], links.components(len(groups.codes))
    for position, least in request.named_presence().items():
        rows = np.flatnonzero(request.sets.members[position][groups.codes])
        is_few = len(rows) < least * request.n_clusters
        rows = rows[np.bincount(of_row[rows])[of_row[rows]] < least]
        if is_few and len(rows) >= least:
            rows = rows[np.argsort(rng.permutation(len(of_row))[of_row[rows]])]
            for company in np.array_split(rows, int(len(rows) // least)):
                pairs.append(np.c_[company[:-1], company[1:]])
    return links._replace(must=np.concatenate(pairs))


def _even_sizes(request: Request) -> Array:
    """Fractional sizes at one common level, but for the teams' limits."""
    n_rows, (fewest, most) = request.totals.sum(), request.sizes()
    fewest, most = fewest.clip(1), most.clip(1, n_rows)
    levels = np.unique([fewest, most])
    seats = levels[:, None].clip(fewest, most).sum(axis=1)
    return np.clip(np.interp(n_rows, seats, levels), fewest, most)


def _with_even_spread(
    rules: Constraints, request: Request, loads: Array
) -> Constraints:
    """Ask that each team have its share of these loads, rounded either way."""
    shares = loads @ request.totals / request.totals.sum()
    quotas = np.outer(shares, _even_sizes(request)).round(6)
    return rules.with_bounds(loads, floor=np.floor(quotas), ceiling=np.ceil(quotas))


def _wishes(request: Request) -> tuple[Constraints, Array]:
    """The rules, then even sizes and an even spread; and the weight of each bound."""
    rules, sets = request.constraints().nonempty(), request.sets
    spread = request._replace(min_if_present=None).unnamed()
    loads = np.vstack([np.ones(len(request.totals)), sets.members[spread]])
    weights = np.r_[
        np.full(len(rules.loads), _RULE),
        _SIZE,
        np.where(sets.family[spread], _COLUMN, _GROUP),
    ]
    return _with_even_spread(rules, request, loads), weights


def _blocks(
    points: Array, of_row: Array, groups: Groups, links: Links, constraints: Constraints
) -> Blocks:
    """Merge the rows that must be together; like counts of the groups make a kind."""
    sizes = np.r_[np.bincount(of_row), 0]
    n_blocks = len(sizes)
    counts = sparse.csr_array(
        (np.ones(len(of_row)), (of_row, groups.codes)), (n_blocks, len(groups))
    )
    keys = row_keys(counts, np.zeros(n_blocks, int))
    _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
    loads = counts[firsts] @ sparse.csr_array(constraints.loads.T)
    apart = of_row[np.r_[links.cannot, links.cannot[:, ::-1]]]
    rivals = sparse.csr_array(
        (np.ones(len(apart)), tuple(apart.T)), (n_blocks, n_blocks)
    )
    return Blocks(
        team_sums(points, of_row, n_blocks),
        sizes.astype(float),
        kinds,
        loads.indptr.astype(np.intp),
        loads.indices.astype(np.intp),
        loads.data,
        rivals.indptr.astype(np.intp),
        rivals.indices.astype(np.intp),
    )


def team_sums(points: Array, labels: Array, n_labels: int) -> Array:
    """The sum of the points with each label."""
    shares = Shares.whole(labels.astype(np.int32), np.ones(len(labels)))
    return weighted_sums(points, shares, n_labels)[0]
