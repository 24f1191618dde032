"""Plot the losses of training, and the cost of fairness."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skfair._utils._public import public
from skfair._utils._typing import DataLike
from skfair._utils._unwrap import last_estimator
from skfair.inspection._style import (
    PLAIN_TEXT,
    display_name,
    look,
    make_axes,
    short_names,
)
from skfair.metrics import balance_score
from skfair.metrics._apply import apply_measure
from skfair.metrics._geometry import kmeans_cost
from skfair.model_selection._tradeoff import TradeoffCurve, tradeoff_curve


@public("skfair.inspection")
class TrainingCurveDisplay:
    """The terms of a deep estimator's loss by epoch, with a panel for each stage.

    Parameters
    ----------
    history : list of dict
        An estimator's ``history_``.

    Attributes
    ----------
    ax_ : ndarray of matplotlib Axes
        The panels.
    figure_ : matplotlib Figure
        The figure.

    See Also
    --------
    skfair.cluster.FairFrechetClustering : An estimator that has a history.

    Examples
    --------
    A loss that still falls at the end of its panel asks for more epochs:

    >>> from skfair.cluster import FairFrechetClustering
    >>> from skfair.datasets import make_fair_blobs
    >>> from skfair.inspection import TrainingCurveDisplay
    >>> X, _, groups = make_fair_blobs(300, group_shift=2, random_state=0)
    >>> model = FairFrechetClustering(3, max_epochs=2, random_state=0)
    >>> model = model.fit(X, sensitive_features=groups)
    >>> TrainingCurveDisplay.from_estimator(model).ax_[0].get_xlabel()
    'Epoch'
    """

    def __init__(self, history: list[dict[str, Any]]) -> None:
        self.history = history

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Plot the history of a deep estimator.

        Parameters
        ----------
        estimator : estimator
            A fitted clusterer, which may be inside a Pipeline or a search.
        ax : array of matplotlib Axes, default=None
            One for each stage. By default they are in a new figure.

        Returns
        -------
        display : TrainingCurveDisplay
            The plot, with its figure and axes.
        """
        model = last_estimator(estimator)
        check_is_fitted(model)
        if not hasattr(model, "history_"):
            raise TypeError(f"{type(model).__name__} is not trained in epochs.")
        return cls(model.history_).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw a panel for each stage.

        Parameters
        ----------
        ax : array of matplotlib Axes, default=None
            One for each stage. By default they are in a new figure.

        Returns
        -------
        display : TrainingCurveDisplay
            The plot, with its figure and axes.
        """
        stages = list(dict.fromkeys(record["stage"] for record in self.history))
        axes = np.atleast_1d(make_axes(ax, 3.7 * len(stages), 3.4, len(stages)))
        for stage, panel in zip(stages, axes, strict=True):
            records = [record for record in self.history if record["stage"] == stage]
            terms = [key for key in records[0] if key not in ("stage", "epoch", "loss")]
            for position, term in enumerate(terms):
                points = np.array(
                    [(record["epoch"], record[term]) for record in records]
                )
                panel.plot(*points.T, label=term, markersize=3, **look(position))
            panel.set(title=stage, xlabel="Epoch")
            panel.locator_params(axis="x", integer=True)
            panel.legend(fontsize="small")
        axes[0].set_ylabel("Loss")
        self.ax_, self.figure_ = axes, axes[0].figure
        return self


@public("skfair.inspection")
class TradeoffDisplay:
    """Fairness against its extra cost, with each point named by its parameter.

    Parameters
    ----------
    curve : TradeoffCurve
        The costs and the fairness to draw.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        The figure.

    See Also
    --------
    skfair.model_selection.tradeoff_curve : The figures, with no plot.

    Examples
    --------
    The plot has a point for each value, at the balance that its fit reached:

    >>> from skfair.cluster import FairKMeans
    >>> from skfair.datasets import make_fair_blobs
    >>> from skfair.inspection import TradeoffDisplay
    >>> X, _, groups = make_fair_blobs(300, group_shift=10, random_state=0)
    >>> display = TradeoffDisplay.from_estimator(
    ...     FairKMeans(3, random_state=0), X, sensitive_features=groups,
    ...     param_name="min_balance", param_range=[0, 0.5, 0.9],
    ... )
    >>> display.curve.fairness.round(1)
    array([0. , 0.5, 0.9])
    """

    def __init__(self, curve: TradeoffCurve) -> None:
        self.curve = curve

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: DataLike,
        *,
        sensitive_features: DataLike = None,
        sample_weight: DataLike = None,
        param_name: str,
        param_range: Iterable[Any],
        fairness: Callable[..., float] = balance_score,
        name: str | None = None,
        ax: Any = None,
    ) -> Self:
        """Compute :func:`~skfair.model_selection.tradeoff_curve`, and plot it.

        Parameters
        ----------
        estimator : estimator or Pipeline
            The model, of which clones are fitted.
        X : array-like of shape (n_samples, n_features)
            The rows.
        sensitive_features : array-like, default=None
            The group of each row. It is not needed with ``GroupsFromColumns``.
        sample_weight : array-like of shape (n_samples,), default=None
            How many rows each row counts as.
        param_name : str
            The parameter to vary.
        param_range : iterable
            Its values.
        fairness : callable, default=balance_score
            ``f(labels, *, sensitive_features)``, for which greater is fairer.
        name : str, default=None
            The curve's name in the legend, to tell several on one `ax` apart.
        ax : matplotlib Axes, default=None
            Where to draw. By default it is a new figure.

        Returns
        -------
        display : TradeoffDisplay
            The plot, with its figure and axes.
        """
        curve = tradeoff_curve(
            estimator,
            X,
            sensitive_features=sensitive_features,
            sample_weight=sample_weight,
            param_name=param_name,
            param_range=param_range,
            fairness=fairness,
        )
        return cls(curve).plot(ax, name=name)

    @classmethod
    def from_predictions(
        cls,
        X: DataLike,
        labelings: Mapping[Any, DataLike],
        *,
        sensitive_features: DataLike,
        sample_weight: DataLike = None,
        fairness: Callable[..., float] = balance_score,
        ax: Any = None,
    ) -> Self:
        """Plot named clusterings of `X`, by their k-means cost over the cheapest's.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.
        labelings : dict of array-like of shape (n_samples,)
            The labels of each clustering, by its name.
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
            The group of each row.
        sample_weight : array-like of shape (n_samples,), default=None
            How many rows each row counts as.
        fairness : callable, default=balance_score
            ``f(labels, *, sensitive_features)``, for which greater is fairer.
        ax : matplotlib Axes, default=None
            Where to draw. By default it is a new figure.

        Returns
        -------
        display : TradeoffDisplay
            The plot, with its figure and axes.
        """
        costs = np.array(
            [kmeans_cost(X, labels, sample_weight) for labels in labelings.values()]
        )
        scores = [
            apply_measure(fairness, [labels], sensitive_features, weights=sample_weight)
            for labels in labelings.values()
        ]
        name = getattr(fairness, "__name__", "fairness")
        curve = TradeoffCurve(
            "clustering",
            list(labelings),
            costs,
            np.array(scores),
            [],
            costs.min(),
            name,
        )
        return cls(curve).plot(ax)

    def plot(self, ax: Any = None, *, name: str | None = None) -> Self:
        """Draw the curve, in a colour of its own if `ax` holds others.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. By default it is a new figure.
        name : str, default=None
            The curve's name in the legend, to tell several on one `ax` apart.

        Returns
        -------
        display : TradeoffDisplay
            The plot, with its figure and axes.
        """
        curve, ax = self.curve, make_axes(ax, 6, 4)
        points = np.c_[100 * curve.extra_costs, curve.fairness]
        order = np.lexsort(points.T)
        # A leading underscore would hide the curve from the legend; a space does not.
        label = None if name is None else f" {display_name(name)}"
        ax.plot(*points[order].T, label=label, **look(len(ax.lines)))
        if name is not None:
            for text in ax.legend(frameon=False).get_texts():
                text.set(**PLAIN_TEXT)
        names = short_names(
            f"{v:.3g}" if isinstance(v, float) else v for v in curve.param_values
        )
        spans, last = np.ptp(points, axis=0).clip(1e-12), np.full(2, np.inf)
        for position in order:
            # Names that would overlap are left out.
            if np.abs((points[position] - last) / spans).max() > 0.05:
                last = points[position]
                ax.annotate(
                    names[position],
                    last,
                    (6, -10),
                    textcoords="offset points",
                    **PLAIN_TEXT,
                )
        ax.margins(0.12)
        ax.set(xlabel="Extra cost (%)", ylabel=curve.fairness_name.replace("_", " "))
        ax.set_title(
            f"By {curve.param_name}", loc="left", fontsize="medium", **PLAIN_TEXT
        )
        self.ax_, self.figure_ = ax, ax.figure
        return self
