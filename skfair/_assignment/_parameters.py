"""The public parameters for bounds, and the constraints that they stand for."""

from collections.abc import Mapping
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from skfair._assignment._constraints import Constraints, spell_limits
from skfair._assignment._sets import ProtectedSets
from skfair._utils._sklearn import Interval, StrOptions
from skfair._utils._typing import Array, DataLike

FOUR_FIFTHS = 0.8
DEFAULT_RULE = "the four-fifths rule"
MAX_CLUSTERS, MAX_CELLS = 2_000, 20_000

BOUND_PARAMETERS: dict[str, list[Any]] = {
    "delta": [Interval(Real, 0, 1, closed="left"), StrOptions({"auto"}), None],
    "min_impact_ratio": [Interval(Real, 0, 1, closed="both"), None],
    "min_balance": [Interval(Real, 0, 1, closed="both"), None],
    "bounds": [Mapping, None],
    "counts": [Mapping, None],
    "min_if_present": [Mapping, None],
    "size_min": [Interval(Real, 0, None, closed="left"), "array-like", None],
    "size_max": [Interval(Real, 0, None, closed="neither"), "array-like", None],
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


class Request(NamedTuple):
    """What was asked for, in the terms of :class:`~skfair.cluster.FairKMeans`."""

    sets: ProtectedSets
    totals: Array
    n_clusters: int
    delta: float | str | None = "auto"
    min_impact_ratio: float | None = None
    min_balance: float | None = None
    bounds: Mapping[Any, tuple[float, float]] | None = None
    size_min: DataLike = None
    size_max: DataLike = None
    counts: Mapping[Any, tuple[DataLike, DataLike]] | None = None
    min_if_present: Mapping[Any, float] | None = None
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
    ) -> Request:
        """Apply the `parameters` to `groups`, which has labels, columns and totals."""
        sets = ProtectedSets.of(groups.labels, groups.columns, intersectional)
        return cls(sets, groups.totals, n_clusters, **parameters)

    @property
    def set_totals(self) -> Array:
        return self.sets.members @ self.totals

    @property
    def set_shares(self) -> Array:
        """Each set's share of the rows of which it is known whether they are in it."""
        known = self.sets.wholes @ self.totals
        return self.set_totals / np.where(known, known, 1)

    @property
    def is_default(self) -> bool:
        """Whether the four-fifths rule holds among the sets that no rule names."""
        return (
            self.delta == "auto"
            and self.min_impact_ratio is None
            and (self.min_balance is None or self.keeps_default)
        )

    @property
    def names_fairness(self) -> bool:
        """Whether any rule on groups was asked for, beyond the default."""
        ratios = self.min_impact_ratio, self.min_balance
        named = self.bounds, self.counts, self.min_if_present
        return isinstance(self.delta, Real) or any(ratios) or any(named)

    def sizes(self) -> tuple[Array, Array]:
        """The checked `size_min` and `size_max` of each cluster."""
        return (
            self._per_cluster("size_min", self.size_min, 0),
            self._per_cluster("size_max", self.size_max, np.inf),
        )

    def check_whole_rows(self) -> None:
        """Refuse fractional limits, which without weights are most likely shares."""
        sizes = dict(zip(("size_min", "size_max"), self.sizes(), strict=True))
        limits: dict[str, Any] = sizes | {
            "counts": list(self.named_counts().values()),
            "min_if_present": list(self.named_presence().values()),
        }
        for name, values in limits.items():
            if (np.round(values) != values).any():
                raise ValueError(
                    f"{name} counts rows, so without sample_weight it takes whole "
                    f"numbers; got {getattr(self, name)!r}. For shares, use bounds."
                )

    def named_shares(self) -> dict[int, tuple[float, float]]:
        """The checked `bounds`, by the positions of their sets."""
        return {
            self.sets.find(key): _check_shares(key, pair)
            for key, pair in (self.bounds or {}).items()
        }

    def named_counts(self) -> dict[int, tuple[Array, Array]]:
        """The checked `counts` in each cluster, by the positions of their sets."""
        return {
            self.sets.find(key, "counts"): self._check_counts(f"counts[{key!r}]", pair)
            for key, pair in (self.counts or {}).items()
        }

    def named_presence(self) -> dict[int, float]:
        """The checked `min_if_present`, by the positions of its sets."""
        for key, least in (self.min_if_present or {}).items():
            if not (isinstance(least, Real) and 0 <= float(least) < np.inf):
                raise ValueError(
                    f"min_if_present[{key!r}] must be a number of rows; got {least!r}."
                )
        return {
            self.sets.find(key, "min_if_present"): least
            for key, least in (self.min_if_present or {}).items()
        }

    def unnamed(self) -> Array:
        """Mark the sets that have no rule of their own."""
        named = [*self.named_shares(), *self.named_counts(), *self.named_presence()]
        return ~np.isin(np.arange(len(self.sets.labels)), named)

    def constraints(self) -> Constraints:
        """Spell the request out."""
        sets, shares = self.sets, self.set_shares
        result = Constraints.of_sizes(self.totals, self.n_clusters, *self.sizes())
        result, unnamed = self._with_named(result), self.unnamed()
        if isinstance(self.delta, Real):
            own, kept = unnamed & (shares < 1), 1 - float(self.delta)
            limits = shares[own] * kept, shares[own] / kept
            result = self._with_shares(result, own, *limits, "delta", soft=True)

        # A selection rate is a count over the set's total, so the level is a size.
        ratio, compared, name = self.min_impact_ratio, shares > 0, "min_impact_ratio"
        if self.is_default:
            ratio, compared, name = FOUR_FIFTHS, compared & unnamed, DEFAULT_RULE
        for own in sets.families(compared) if ratio else []:
            result = result.with_bounds(
                sets.members[own],
                ratio * shares[own],
                shares[own],
                own_level=True,
                soft=self.is_default,
                name=name,
            )
        if balance := self.min_balance:
            for own in sets.families(np.ones(len(shares), bool)):
                # A miss is the rows that the smallest count lacks, beside the largest.
                result = result.with_bounds(
                    sets.members[own],
                    balance,
                    1.0,
                    own_level=True,
                    unit=1 + balance,
                    name="min_balance",
                )
        return result

    def violation(self, counts: Array) -> float:
        """The largest miss in rows, beyond the rounding of sums of weights."""
        miss = self.constraints().violation(counts)
        return miss if miss > 1e-12 * self.totals.sum() else 0.0

    def _with_named(self, result: Constraints) -> Constraints:
        """Add the rules for single sets."""
        labels, members = self.sets.labels.tolist(), self.sets.members
        shares, counts = self.named_shares(), self.named_counts()
        presence = self.named_presence()
        for s, pair in shares.items():
            low, high = np.reshape(pair, (2, 1))
            result = self._with_shares(result, [s], low, high, f"bounds[{labels[s]!r}]")
        for s, limits in counts.items():
            floor, ceiling = spell_limits(*limits, self.totals.sum())
            result = result.with_bounds(
                members[[s]],
                floor=floor,
                ceiling=ceiling,
                name=f"counts[{labels[s]!r}]",
            )
        for s, least in presence.items():
            result = result.with_bounds(
                members[[s]],
                floor=-np.inf,
                ceiling=np.inf,
                presence=least,
                name=f"min_if_present[{labels[s]!r}]",
            )
        return result

    def _with_shares(
        self,
        result: Constraints,
        sets: Any,
        low: Array,
        high: Array,
        name: str,
        soft: bool = False,
    ) -> Constraints:
        loads, known = self.sets.members[sets], self.sets.wholes[sets]
        high = high.clip(max=1)
        floor = np.where(low > 0, 0, -np.inf)[:, None]
        ceiling = np.where(high < 1, 0, np.inf)[:, None]
        add = partial(Constraints.with_bounds, soft=soft, name=name)
        if known.all():
            return add(result, loads, low, high, floor=floor, ceiling=ceiling)
        # The shares are not of the size, but of the rows whose group is known.
        result = add(result, loads - low[:, None] * known, floor=floor, ceiling=np.inf)
        return add(
            result, loads - high[:, None] * known, floor=-np.inf, ceiling=ceiling
        )

    def _per_cluster(self, title: str, value: DataLike, absent: float) -> Array:
        try:
            limits = np.asarray(absent if value is None else value, float)
        except TypeError, ValueError:
            limits = np.array(np.nan)
        if limits.shape not in ((), (self.n_clusters,)):
            raise ValueError(
                f"{title} must be one number, or one for each of the "
                f"{self.n_clusters} clusters; got shape {limits.shape}."
            )
        if not ((limits >= 0) & (np.isfinite(limits) | np.isinf(absent))).all():
            raise ValueError(
                f"{title} must hold numbers of rows, none negative or missing; "
                f"got {value!r}."
            )
        return np.broadcast_to(limits, self.n_clusters)

    def _check_counts(self, title: str, pair: Any) -> tuple[Array, Array]:
        try:
            low, high = pair
        except TypeError, ValueError:
            raise ValueError(
                f"{title} must be a pair (low, high); got {pair!r}."
            ) from None
        low = self._per_cluster(f"The low of {title}", low, 0)
        high = self._per_cluster(f"The high of {title}", high, np.inf)
        if (low > high).any():
            raise ValueError(f"{title} must have low <= high; got {pair!r}.")
        return low, high


def _check_shares(key: Any, pair: Any) -> tuple[float, float]:
    try:
        low, high = map(float, pair)
    except TypeError, ValueError:
        low = high = np.nan
    if not 0 <= low <= high <= 1:
        raise ValueError(
            f"bounds[{key!r}] must be two shares (low, high) with "
            f"0 <= low <= high <= 1; got {pair!r}."
        )
    return low, high
