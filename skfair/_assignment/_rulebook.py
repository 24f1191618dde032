"""All the rules of one problem, and whether they can hold whatever the costs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from skfair._assignment._candidates import Candidates
from skfair._assignment._constraints import Constraints
from skfair._assignment._feasibility import too_rare
from skfair._assignment._items import Items
from skfair._assignment._parameters import Request
from skfair._assignment._program import solve_program
from skfair._data._duplicates import merge_keys, row_keys
from skfair._data._rows import is_lazy
from skfair._utils._typing import Array, Matrix

# Less than one item, by more than rounding noise; and more than no weight, likewise.
_UNDER_AN_ITEM, _SOME_WEIGHT = 1 - 1e-6, 1e-6
# The most arcs in a program that decides feasibility: whole ones, and in all.
_MOST_WHOLE, _MOST_ARCS = 2000, 30_000
# The items of the rarest set that a cluster should have room for.
_FEWEST_OF_A_SET = 2


@dataclass(frozen=True, eq=False)
class Rulebook:
    """A request, the items that it applies to, and where they may go.

    Attributes
    ----------
    allowed : CSR matrix of shape (n_samples, n_clusters), or None
        Its entries are the placements that the rows are allowed.
    nonempty : bool
        Whether every cluster must be in use.
    waived : tuple of str
        The names of bounds that are left out, to see whether the rest can hold.
    """

    request: Request
    items: Items
    allowed: Matrix | None = None
    nonempty: bool = False
    waived: tuple[str, ...] = ()

    @cached_property
    def constraints(self) -> Constraints:
        """The bounds on the groups, in the items' unit of weight."""
        result = self.request.constraints().in_units_of(self.items.unit)
        result = result.select(~np.isin(result.names, self.waived))
        if not self.nonempty:
            return result
        return result.nonempty(max(self.items.weight_range[0], _SOME_WEIGHT))

    @cached_property
    def is_relaxed(self) -> Array:
        """Mark the bounds but the soft ones on sets with too few items to go round."""
        by_items = replace(self.constraints, totals=self.items.n_by_group)
        return ~(too_rare(by_items) & by_items.soft)

    @cached_property
    def relaxation(self) -> Constraints:
        """The bounds that get a price, on the items' types."""
        return self.items.on_types(self.preferred.select(self.is_relaxed))

    @cached_property
    def preferred(self) -> Constraints:
        """The constraints, with clusters large enough for whole items to be fair.

        An outlier's own cluster meets any ratio in slivers of rows, but not in rows.
        """
        c, n_items = self.constraints, self.items.n_by_group
        bounded = self.is_relaxed & (c.low > 0)
        if not (self.nonempty and bounded.any()):
            return c
        part = _FEWEST_OF_A_SET / (c.loads @ n_items)[bounded].min()
        usual = np.minimum(c.ceiling[0], c.totals.sum() / c.n_clusters)
        larger = c.nonempty(np.minimum(part * c.totals.sum(), usual / 2))
        return larger if has_room(larger.select(self.is_relaxed), self.items) else c

    def allowances(self) -> list[Array]:
        """The misses to allow each bound, from the least."""
        soft, heaviest = self.constraints.soft, self.items.weight_range[1]
        first = [~self.is_relaxed * heaviest * _UNDER_AN_ITEM]
        # Each further set that a row is in may add up to two (Beck and Fiala, 1981).
        depth = int(self.request.sets.members.sum(axis=0).max())
        steps = range(2 * depth - 1) if (soft & self.is_relaxed).any() else []
        return first + [soft * heaviest * (n + _UNDER_AN_ITEM) for n in steps]

    @property
    def is_cramped(self) -> bool:
        """Whether a soft bound spans less than an average item, in even clusters."""
        c = self.constraints
        least, most = c.intervals(c.levels(c.even_split()))
        return bool((most - least < 1)[c.soft & self.is_relaxed].any())

    def has_room(self) -> bool:
        """False if the bounds alone are proven not to hold, though items may split."""
        relaxed = self.constraints.select(self.is_relaxed)
        return has_room(relaxed, self.items) is not False

    def is_feasible(self) -> bool | None:
        """Whether the rules can hold, or None if a bounded search cannot tell.

        Where `is_exact` is false, True only means that no conflict was found.
        """
        if not self.has_room():
            return False
        kinds, n_whole = self._kinds
        if len(kinds.clusters) > _MOST_ARCS:
            return None
        strict = _without_presence(self.constraints.select(self.is_relaxed))
        if solve_program(kinds, strict, n_whole=0).is_feasible is False:
            return False
        loose = self.constraints.loosened(self.allowances()[-1])
        return solve_program(kinds, loose, n_whole=n_whole).is_feasible

    @property
    def is_exact(self) -> bool:
        """Whether `is_feasible` keeps every item whole."""
        return self._kinds[1] == len(self._kinds[0].loads)

    @cached_property
    def _kinds(self) -> tuple[Candidates, int]:
        """Merge the items that no rule tells apart; the first so many stay whole.

        If there are still too many, those that are not linked may split.
        """
        items, n_clusters = self.items, self.request.n_clusters
        if is_lazy(items.types):
            kinds = _as_candidates(
                items.type_shares, items.type_totals, None, n_clusters
            )
            return kinds, len(kinds.loads) * (items.weights is None)
        n_items, allowed = len(items.types), items.allowed(self.allowed)
        weights = np.ones(n_items) if items.weights is None else items.weights
        own = np.zeros(n_items)  # nonzero for an item that is a kind by itself
        own[items.apart] = items.apart + 1
        places = 0 if allowed is None else row_keys(allowed, np.zeros(n_items, int))
        places += row_keys(own[:, None], items.types) * np.uint64(3)
        loads = row_keys(weights[:, None], np.zeros(n_items, int)) * np.uint64(5)
        if items.shares is not None:
            loads += row_keys(items.shares, np.zeros(n_items, int)) * np.uint64(7)
        is_whole = np.ones(n_items, bool)
        if len(np.unique((places + loads)[own == 0])) * n_clusters > _MOST_WHOLE:
            is_whole = own > 0
        keys = places + loads * is_whole
        first, copies = merge_keys(keys, np.where(is_whole, 1, weights))
        order = np.argsort(~is_whole[first], kind="stable")
        first, copies, n_whole = first[order], copies[order], int(is_whole[first].sum())
        each = items.type_shares[items.types[first]]
        whole = first[:n_whole]
        each[:n_whole] = (
            items.shares_of(whole, items.types[whole]) * weights[whole, None]
        )
        kinds = _as_candidates(
            each, copies, None if allowed is None else allowed[first], n_clusters
        )
        return kinds._replace(apart=np.searchsorted(whole, items.apart)), n_whole


def has_room(constraints: Constraints, items: Items) -> bool | None:
    """Whether the `constraints` can hold if the `items` may split and go anywhere.

    None if HiGHS cannot tell, as where the items' shares are all but equal.
    """
    relaxed = _without_presence(constraints)
    if not relaxed.violation(relaxed.even_split()):
        return True
    anywhere = _as_candidates(
        items.type_shares, items.type_totals, None, relaxed.n_clusters
    )
    return solve_program(anywhere, relaxed, n_whole=0).is_feasible


def _without_presence(constraints: Constraints) -> Constraints:
    return replace(constraints, presence=0 * constraints.presence)


def _as_candidates(
    loads: Array, copies: Array, allowed: Matrix | None, n_clusters: int
) -> Candidates:
    if allowed is None:
        allowed = sparse.csr_array(np.ones((len(loads), n_clusters)))
    return Candidates(
        loads,
        copies,
        allowed.indptr,
        allowed.indices,
        np.zeros(allowed.nnz),
        np.empty((0, 2), int),
        np.zeros((loads.shape[1], n_clusters)),
    )
