"""Plot the rows by cluster and by group, side by side."""

from typing import Any, Self

import numpy as np
from sklearn.manifold import TSNE

from skfair._data._distances import dense_rows
from skfair._data._memory import read_points
from skfair._utils._public import public
from skfair._utils._random import draw_seed, even_sample, make_rng
from skfair._utils._typing import Array, DataLike, Seed
from skfair._utils._unwrap import unwrap
from skfair.inspection._style import (
    PLAIN_TEXT,
    add_legend,
    look,
    make_axes,
    short_names,
)
from skfair.metrics._cells import read_cells


@public("skfair.inspection")
class EmbeddingDisplay:
    """A map of the rows, coloured by cluster on the left and by group on the right.

    In a fair embedding the right panel's colours are mixed everywhere. The sample
    favours small groups so that they can be seen: it does not show their shares.

    Parameters
    ----------
    points : ndarray of shape (n_points, 2)
        Where each row is drawn.
    labels, groups : ndarray of shape (n_points,)
        Positions in `cluster_names` and `group_names`; a label past the end is noise.
    cluster_names, group_names : list
        The labels of the clusters and of the groups.

    Attributes
    ----------
    ax_ : ndarray of two matplotlib Axes
        The panels.
    figure_ : matplotlib Figure
        The figure.

    See Also
    --------
    skfair.metrics.identifiability_score : How well the groups can be told apart.

    Examples
    --------
    Here k-means follows the groups, so the two panels show the same regions:

    >>> from sklearn.cluster import KMeans
    >>> from skfair.datasets import make_fair_blobs
    >>> from skfair.inspection import EmbeddingDisplay
    >>> X, _, groups = make_fair_blobs(300, group_shift=10, random_state=0)
    >>> model = KMeans(2, random_state=0).fit(X)
    >>> display = EmbeddingDisplay.from_estimator(model, X, sensitive_features=groups)
    >>> [ax.get_title() for ax in display.ax_]
    ['By cluster', 'By group']
    """

    def __init__(
        self,
        points: Array,
        labels: Array,
        groups: Array,
        cluster_names: list[Any],
        group_names: list[Any],
    ) -> None:
        self.points, self.labels, self.groups = points, labels, groups
        self.cluster_names, self.group_names = cluster_names, group_names

    @classmethod
    def from_predictions(
        cls,
        X: DataLike,
        labels: DataLike,
        *,
        sensitive_features: DataLike,
        max_samples: int = 1500,
        random_state: Seed = 0,
        ax: Any = None,
    ) -> Self:
        """Plot up to `max_samples` rows; more than two columns go through t-SNE.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.
        labels : array-like of shape (n_samples,)
            The cluster of each row; -1 is noise.
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
            The group of each row. A missing one is drawn as "unknown", and a row of
            probabilities as its likeliest group.
        max_samples : int, default=1500
            The most rows to draw.
        random_state : int, RandomState instance or None, default=0
            Seeds the sample and t-SNE.
        ax : pair of matplotlib Axes, default=None
            Where to draw. By default it is a new figure.

        Returns
        -------
        display : EmbeddingDisplay
            The plot, with its figure and axes.
        """
        data = read_points(X)
        cells = read_cells(
            labels, sensitive_features, X, missing="ignore", probabilities=True
        )
        rng = make_rng(random_state)
        rows = even_sample(cells.groups.codes, max_samples, rng)
        points = dense_rows(data, rows)
        points -= points.mean(axis=0)
        if points.shape[1] > 2 and len(points) > 3 and points.any():
            perplexity = min(30, (len(points) - 1) / 3)
            tsne = TSNE(perplexity=perplexity, random_state=draw_seed(rng))
            points = tsne.fit_transform(points / np.abs(points).max())
        points = np.c_[points, np.zeros(len(points))][:, :2]
        clusters, groups = np.divmod(cells.codes[rows], len(cells.groups))
        names = ["unknown" if g is None else g for g in cells.groups.labels.tolist()]
        return cls(points, clusters, groups, cells.clusters.tolist(), names).plot(ax)

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: DataLike,
        *,
        sensitive_features: DataLike = None,
        max_samples: int = 1500,
        random_state: Seed = 0,
        ax: Any = None,
    ) -> Self:
        """Plot a fitted estimator's predictions, in its embedding if it learns one.

        Parameters
        ----------
        estimator : estimator
            A fitted clusterer, which may be inside a Pipeline or a search.
        X : array-like of shape (n_samples, n_features)
            The rows.
        sensitive_features : array-like, default=None
            The group of each row. It is not needed with ``GroupsFromColumns``.
        max_samples : int, default=1500
            The most rows to draw.
        random_state : int, RandomState instance or None, default=0
            Seeds the sample and t-SNE.
        ax : pair of matplotlib Axes, default=None
            Where to draw. By default it is a new figure.

        Returns
        -------
        display : EmbeddingDisplay
            The plot, with its figure and axes.
        """
        inner = unwrap(estimator, X, sensitive_features)
        return cls.from_predictions(
            inner.points(),
            inner.call("predict"),
            sensitive_features=inner.sensitive_features,
            max_samples=max_samples,
            random_state=random_state,
            ax=ax,
        )

    def plot(self, ax: Any = None) -> Self:
        """Draw the two panels.

        Parameters
        ----------
        ax : pair of matplotlib Axes, default=None
            Where to draw. By default it is a new figure.

        Returns
        -------
        display : EmbeddingDisplay
            The plot, with its figure and axes.
        """
        by_cluster, by_group = make_axes(ax, 10.5, 4.6, n_columns=2)
        dots = {"s": 10, "alpha": 0.7, "linewidths": 0}
        noise = self.points[self.labels == len(self.cluster_names)]
        by_cluster.scatter(*noise.T, color="#bbbbbb", **dots)
        box = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 1}
        for j, name in enumerate(short_names(self.cluster_names)):
            if len(own := self.points[self.labels == j]):
                by_cluster.scatter(*own.T, **look(j), **dots)
                # On a row, since a cluster in pieces has its median in empty space.
                middle = own[np.abs(own - np.median(own, axis=0)).sum(axis=1).argmin()]
                by_cluster.text(
                    *middle, name, ha="center", va="center", bbox=box, **PLAIN_TEXT
                )
        handles = [
            by_group.scatter([], [], **look(g), **dots)
            for g in range(len(self.group_names))
        ]
        # In rounds, so that no group is drawn on top of all the others.
        for part in range(5):
            for g in range(len(handles)):
                by_group.scatter(
                    *self.points[self.groups == g][part::5].T, **look(g), **dots
                )
        add_legend(
            by_group,
            handles,
            short_names(self.group_names),
            markerscale=2,
            fontsize="small",
        )
        by_cluster.set(title="By cluster", xticks=[], yticks=[])
        by_group.set(title="By group", xticks=[], yticks=[])
        self.ax_, self.figure_ = np.array([by_cluster, by_group]), by_group.figure
        return self
