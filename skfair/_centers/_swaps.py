"""Swaps between teams, as the steps of a local search.

    minimise first   sum_bj weights[b] * miss[b, j]^2
    and then         sum_j |sums[j]|^2 / sizes[j]

where miss[b, j] is the rows by which team j is outside limit b. For centred rows the
second sum is the between-team sum of squares. Rows that must stay together are a block.

In a round the teams meet in pairs, and each pair makes its best swap of two blocks. If
no swap gains, it makes a random one and then the best again, which at worst undoes it.
So pairs of swaps are searched too, and neither sum ever rises unless the first falls.
"""

from typing import NamedTuple

import numpy as np

from skfair._utils._parallel import kernel
from skfair._utils._typing import Array

# The most blocks that a team brings to a meeting.
_POOL = 32
# Sums of squares that differ by less than this share are equal but for rounding.
_NOISE = 1e-9


class Limits(NamedTuple):
    """What each team's loads should be. The first load is its size."""

    floor: Array  # (n_limits, n_teams)
    ceiling: Array
    least: Array  # (n_limits,), the floor for a load that is not zero
    weights: Array


class Blocks(NamedTuple):
    """The blocks. The last is empty, so that a swap with it is a move."""

    sums: Array  # of each block's rows
    sizes: Array
    kinds: Array  # blocks of one kind have the same loads
    load_starts: Array  # kind q has the entries from load_starts[q] to [q + 1]
    load_limits: Array
    loads: Array
    rival_starts: Array  # likewise, the blocks that a block cannot be with
    rivals: Array


class Teams(NamedTuple):
    """The blocks' labels, and what they add up to."""

    labels: Array
    sums: Array  # (n_teams, n_features)
    loads: Array  # (n_limits, n_teams)


class _Side(NamedTuple):
    """A team at a meeting, and the blocks that it offers: first the empty one."""

    team: int
    pool: Array


@kernel
def swap_rounds(
    blocks: Blocks,
    limits: Limits,
    teams: Teams,
    order: Array,
    pairings: Array,
    draws: Array,
) -> None:
    """Hold a round for each of the `pairings`, which are permutations of the teams.

    Pools are filled in `order`, from a random place that is more often early. Each
    round has a uniform draw for each team.
    """
    n_blocks, n_teams = len(order), len(teams.sums)
    pools = np.full((n_teams, _POOL + 1), n_blocks)
    for r in range(len(pairings)):
        filled, first = (
            np.ones(n_teams, np.int64),
            int((draws[r].sum() % 1) ** 2 * n_blocks),
        )
        for position in range(first, first + min(n_blocks, 4 * _POOL * n_teams)):
            block = order[position % n_blocks]
            team = teams.labels[block]
            if filled[team] <= _POOL:
                pools[team, filled[team]] = block
                filled[team] += 1
        for pair in range(n_teams // 2):
            a, b = pairings[r, 2 * pair], pairings[r, 2 * pair + 1]
            ours = _Side(a, pools[a, : filled[a]])
            theirs = _Side(b, pools[b, : filled[b]])
            i, j = _best_swap(blocks, limits, teams, ours, theirs)
            if i == j == 0 and min(filled[a], filled[b]) > 1:
                i = 1 + int(draws[r, a] * (filled[a] - 1))
                j = 1 + int(draws[r, b] * (filled[b] - 1))
                if _joins_rivals(blocks, teams, ours, theirs, i, j):
                    continue
                _swap(blocks, limits, teams, ours, theirs, i, j)
                i, j = _best_swap(blocks, limits, teams, ours, theirs)
            _swap(blocks, limits, teams, ours, theirs, i, j)


@kernel
def _best_swap(
    blocks: Blocks, limits: Limits, teams: Teams, ours: _Side, theirs: _Side
) -> tuple[int, int]:
    """The places in the two pools of the best swap; (0, 0) changes nothing."""
    a, b, n_offers = ours.team, theirs.team, len(theirs.pool)
    # Where both teams are within their limits, only the sum of squares can fall.
    is_within = True
    for limit in range(len(limits.weights)):
        for team in a, b:
            is_within &= _penalty(limits, limit, team, teams.loads[limit, team]) == 0

    offers, sizes = blocks.sums[theirs.pool].T.copy(), blocks.sizes[theirs.pool]
    squares, their_squares = np.empty(n_offers), np.empty(n_offers)
    # The penalty's change depends only on the two kinds, so it is worked out once.
    changes = np.full((len(ours.pool), n_offers), np.nan)
    our_kinds, their_kinds = _first_alike(blocks, ours), _first_alike(blocks, theirs)
    least_penalty, least_squares, best = 0.0, np.inf, (0, 0)
    for i, leaver in enumerate(ours.pool):
        squares[:], their_squares[:] = 0.0, 0.0
        for f in range(len(offers)):
            less = teams.sums[a, f] - blocks.sums[leaver, f]
            more = teams.sums[b, f] + blocks.sums[leaver, f]
            for j in range(n_offers):
                squares[j] += (less + offers[f, j]) ** 2
                their_squares[j] += (more - offers[f, j]) ** 2
        fewer = teams.loads[0, a] - blocks.sizes[leaver]
        larger = teams.loads[0, b] + blocks.sizes[leaver]
        for j in range(n_offers):
            squares[j] /= fewer + sizes[j]
            squares[j] += their_squares[j] / (larger - sizes[j])

        for j, joiner in enumerate(theirs.pool):
            if is_within and not squares[j] < least_squares:
                continue
            penalty = changes[our_kinds[i], their_kinds[j]]
            if np.isnan(penalty):
                penalty = 0.0
                if blocks.kinds[leaver] != blocks.kinds[joiner]:
                    penalty = _move_loads(blocks, limits, teams, a, b, leaver, joiner)
                    _move_loads(blocks, limits, teams, a, b, joiner, leaver)
                changes[our_kinds[i], their_kinds[j]] = penalty
            if (penalty, squares[j]) < (least_penalty, least_squares) and not (
                _joins_rivals(blocks, teams, ours, theirs, i, j)
            ):
                least_penalty, least_squares = penalty, squares[j] * (1 - _NOISE)
                best = i, j
    return best


@kernel
def _first_alike(blocks: Blocks, side: _Side) -> Array:
    """For each block of a pool, the first place in it that holds the same kind."""
    kinds, places = blocks.kinds[side.pool], np.zeros(len(side.pool), np.intp)
    for i, kind in enumerate(kinds):
        while kinds[places[i]] != kind:
            places[i] += 1
    return places


@kernel
def _swap(
    blocks: Blocks,
    limits: Limits,
    teams: Teams,
    ours: _Side,
    theirs: _Side,
    i: int,
    j: int,
) -> None:
    a, b, leaver, joiner = ours.team, theirs.team, ours.pool[i], theirs.pool[j]
    _move_loads(blocks, limits, teams, a, b, leaver, joiner)
    teams.labels[leaver], teams.labels[joiner] = b, a
    if i and j:
        ours.pool[i], theirs.pool[j] = joiner, leaver
    for f in range(teams.sums.shape[1]):
        change = blocks.sums[joiner, f] - blocks.sums[leaver, f]
        teams.sums[a, f] += change
        teams.sums[b, f] -= change


@kernel
def _move_loads(
    blocks: Blocks,
    limits: Limits,
    teams: Teams,
    a: int,
    b: int,
    leaver: int,
    joiner: int,
) -> float:
    """Swap the loads of a block of team a and one of b; return the penalty's change."""
    change = 0.0
    for block, sign in (leaver, 1.0), (joiner, -1.0):
        kind = blocks.kinds[block]
        for e in range(blocks.load_starts[kind], blocks.load_starts[kind + 1]):
            limit, load = blocks.load_limits[e], sign * blocks.loads[e]
            for team, gain in (a, -load), (b, load):
                change -= _penalty(limits, limit, team, teams.loads[limit, team])
                teams.loads[limit, team] += gain
                change += _penalty(limits, limit, team, teams.loads[limit, team])
    return change


@kernel
def _penalty(limits: Limits, limit: int, team: int, load: float) -> float:
    miss = max(
        limits.floor[limit, team] - load,
        load - limits.ceiling[limit, team],
        min(load, limits.least[limit] - load),
    )
    return limits.weights[limit] * miss**2 if miss > 0 else 0.0


@kernel
def _joins_rivals(
    blocks: Blocks, teams: Teams, ours: _Side, theirs: _Side, i: int, j: int
) -> bool:
    leaver, joiner = ours.pool[i], theirs.pool[j]
    for block, team, gone in (leaver, theirs.team, joiner), (joiner, ours.team, leaver):
        for e in range(blocks.rival_starts[block], blocks.rival_starts[block + 1]):
            if teams.labels[blocks.rivals[e]] == team and blocks.rivals[e] != gone:
                return True
    return False
