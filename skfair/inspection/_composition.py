"""Plot each cluster's groups against the population and the bounds."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from skfair._assignment._constraints import NOISE, Constraints
from skfair._utils._public import public
from skfair._utils._typing import Array, DataLike
from skfair._utils._unwrap import missing_groups_of, unwrap
from skfair.inspection._style import (
    PLAIN_TEXT,
    add_legend,
    look,
    make_axes,
    short_names,
)
from skfair.metrics import GroupCounts

_MOST_GROUPS_AS_DOTS = 4


@public("skfair.inspection")
class CompositionDisplay:
    """Each group's share of each cluster, against its overall share and its bounds.

    Up to four groups are drawn as dots on bands; more as a heat map, with a cross where
    a bound is missed.

    Parameters
    ----------
    counts : GroupCounts
        The rows of each group in each cluster.
    low, high : ndarray of shape (n_groups,)
        The shares that the bounds allow each group.
    missed : ndarray of shape (n_clusters, n_groups), default=None
        The cells to cross out. None is those with a share outside that range.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        The figure.

    See Also
    --------
    audit : Tests whether a miss is beyond chance.

    Examples
    --------
    Under ``delta=0.2``, a group that is half of the rows has a band from 40% to 62.5%.
    The dots of the two clusters, at 75% and 25%, lie outside it:

    >>> from skfair.inspection import CompositionDisplay
    >>> display = CompositionDisplay.from_predictions(
    ...     [0, 0, 0, 0, 1, 1, 1, 1], sensitive_features=list("aaababbb"), delta=0.2
    ... )
    >>> display.low, display.high
    (array([0.4, 0.4]), array([0.625, 0.625]))
    >>> display.counts.shares[:, 0]
    array([0.75, 0.25])
    """

    def __init__(
        self, counts: GroupCounts, low: Array, high: Array, missed: Array | None = None
    ) -> None:
        self.counts, self.low, self.high, self.missed = counts, low, high, missed

    @classmethod
    def from_predictions(
        cls,
        labels: DataLike,
        *,
        sensitive_features: DataLike,
        sample_weight: DataLike = None,
        missing_groups: str = "error",
        delta: float | str | None = "auto",
        min_impact_ratio: float | None = None,
        min_balance: float | None = None,
        bounds: Mapping[Any, tuple[float, float]] | None = None,
        ax: Any = None,
    ) -> Self:
        """Plot `labels`, with bounds as in :class:`~skfair.cluster.FairKMeans`.

        Parameters
        ----------
        labels : array-like of shape (n_samples,)
            The cluster of each row; -1 is noise.
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
            The group of each row.
        sample_weight : array-like of shape (n_samples,), default=None
            How many rows each row counts as.
        missing_groups : {"error", "ignore"}, default="error"
            With "ignore", rows whose group is missing are left out.
        delta : "auto", float or None, default="auto"
            How far a share may be from the overall one; "auto" is the four-fifths rule.
        min_impact_ratio : float, default=None
            The least ratio of two groups' selection rates.
        min_balance : float, default=None
            The least ratio of two groups' counts.
        bounds : dict, default=None
            The lowest and the highest share of each named group.
        ax : matplotlib Axes, default=None
            Where to draw. By default it is a new figure.

        Returns
        -------
        display : CompositionDisplay
            The plot, with its figure and axes.
        """
        counts = GroupCounts(
            labels,
            sensitive_features=sensitive_features,
            sample_weight=sample_weight,
            missing_groups=missing_groups,
        )
        request = counts._request(
            delta=delta,
            min_impact_ratio=min_impact_ratio,
            min_balance=min_balance,
            bounds=bounds,
        )
        constraints = request.constraints()
        own = constraints.loads * (constraints.loads.sum(axis=1, keepdims=True) == 1)
        own = own[:, : len(counts.groups)]  # not the rows of unknown group
        missed = counts._misses(request).T @ own > 0
        return cls(counts, *_share_ranges(constraints, own), missed).plot(ax)

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: DataLike,
        *,
        sensitive_features: DataLike = None,
        sample_weight: DataLike = None,
        ax: Any = None,
    ) -> Self:
        """Plot a fitted estimator's predictions, with its own bounds if it has any.

        Parameters
        ----------
        estimator : estimator
            A fitted clusterer, which may be inside a Pipeline or a search.
        X : array-like of shape (n_samples, n_features)
            The rows.
        sensitive_features : array-like, default=None
            The group of each row. It is not needed with ``GroupsFromColumns``.
        sample_weight : array-like of shape (n_samples,), default=None
            How many rows each row counts as.
        ax : matplotlib Axes, default=None
            Where to draw. By default it is a new figure.

        Returns
        -------
        display : CompositionDisplay
            The plot, with its figure and axes.
        """
        inner = unwrap(estimator, X, sensitive_features)
        model = inner.estimator
        limits = {
            name: getattr(model, name, None)
            for name in ("delta", "min_impact_ratio", "min_balance", "bounds")
        }
        limits["min_balance"] = getattr(model, "min_balance_", limits["min_balance"])
        for rule in "counts", "min_if_present":  # which free a group from the default
            if named := getattr(model, rule, None):
                limits["bounds"] = dict.fromkeys(named, (0, 1)) | dict(
                    limits["bounds"] or {}
                )
        if not getattr(model, "intersectional", True):
            limits = {"delta": None}  # they bound the columns, not the groups drawn
        elif all(value is None for value in limits.values()):
            limits = {}
        return cls.from_predictions(
            inner.call("predict"),
            sensitive_features=inner.sensitive_features,
            sample_weight=sample_weight,
            missing_groups=missing_groups_of(model),
            ax=ax,
            **limits,
        )

    def plot(self, ax: Any = None) -> Self:
        """Draw the shares.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. By default it is a new figure.

        Returns
        -------
        display : CompositionDisplay
            The plot, with its figure and axes.
        """
        n_clusters, n_groups = self.counts.counts.shape
        as_dots = n_groups <= _MOST_GROUPS_AS_DOTS
        width = min(max(6.5, 3.5 + 0.27 * n_clusters), 20)
        ax = make_axes(ax, width, 3.8 if as_dots else min(1.8 + 0.27 * n_groups, 20))
        (self._plot_dots if as_dots else self._plot_map)(ax)
        names, every = short_names(self.counts.clusters.tolist()), 1 + n_clusters // 61
        rotation = 90 if max(map(len, names)) > 2 else 0
        ax.set_xticks(
            range(0, n_clusters, every), names[::every], rotation=rotation, **PLAIN_TEXT
        )
        ax.set(xlabel="Cluster", xlim=(-0.5, n_clusters - 0.5))
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _plot_dots(self, ax: Any) -> None:
        table, handles = self.counts, []
        offsets = 0.14 * (np.arange(len(table.groups)) - (len(table.groups) - 1) / 2)
        for g, offset in enumerate(offsets):
            color, places = look(g)["color"], np.arange(len(table.clusters)) + offset
            if self.low[g] > 0 or self.high[g] < 1:
                ax.axhspan(
                    self.low[g], self.high[g], color=color, alpha=0.13, linewidth=0
                )
            ax.axhline(table.population[g], color=color, linewidth=1)
            ax.vlines(
                places, table.population[g], table.shares[:, g], color, linewidth=1
            )
            handles += ax.plot(
                places, table.shares[:, g], linestyle="", clip_on=False, **look(g)
            )
        ax.set(ylim=(0, 1), ylabel="Share of the cluster")
        ax.yaxis.set_major_formatter("{x:.0%}")
        ax.set_title(
            "Line: overall share. Band: bounds.", loc="left", fontsize="medium"
        )
        add_legend(ax, handles, short_names(table.groups.tolist()))

    def _plot_map(self, ax: Any) -> None:
        table = self.counts
        skew = np.log2((table.shares / table.population).clip(0.25, 4)).T
        image = ax.imshow(skew, cmap="PuOr_r", vmin=-2.6, vmax=2.6, aspect="auto")
        bar = ax.figure.colorbar(image, ax=ax, label="Share over overall share")
        bar.set_ticks(
            range(-2, 3), labels=["1/4 or less", "1/2", "1", "2", "4 or more"]
        )
        bar.ax.set_ylim(-2, 2)
        beyond = np.maximum(self.low - table.shares, table.shares - self.high) > NOISE
        missed = getattr(self, "missed", None)
        ax.plot(
            *np.nonzero(beyond if missed is None else beyond | missed),
            "kX",
            markersize=6,
            markeredgecolor="white",
            markeredgewidth=0.5,
        )
        ax.set_yticks(
            range(len(skew)), short_names(table.groups.tolist()), **PLAIN_TEXT
        )
        ax.set_title("Cross: outside the bounds.", loc="left", fontsize="medium")


def _share_ranges(constraints: Constraints, own: Array) -> tuple[Array, Array]:
    """The least and the most share of each group, under the bounds on it alone."""
    low, high = np.zeros(own.shape[1]), np.ones(own.shape[1])
    for level in range(constraints.n_levels):
        bounds, groups = np.nonzero(
            own
            * (constraints.level == level)[:, None]
            * (constraints.high > 0)[:, None]
        )
        least, most = constraints.low[bounds], constraints.high[bounds]
        if (
            level
        ):  # a group at its least, beside the others at their most; and the reverse
            rest = np.setdiff1d(np.arange(len(low)), groups)
            least, most = (
                least / (least + most.sum() - most) * (1 - high[rest].sum()),
                most / (most + least.sum() - least) * (1 - low[rest].sum()),
            )
        np.maximum.at(low, groups, least)
        np.minimum.at(high, groups, most)
    return low, high
