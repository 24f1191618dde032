"""Plot the losses of training, and the cost of fairness."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skfair._utils._public import public
from skfair._utils._typing import DataLike
from skfair._utils._unwrap import last_estimator
from skfair.inspection._style import PLAIN_TEXT, look, make_axes, short_names
from skfair.metrics import balance_score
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
    figure_ : matplotlib Figure
    """

    def __init__(self, history: list[dict[str, Any]]) -> None:
        self.history = history

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Plot a fitted deep estimator, which may be inside a Pipeline or a search."""
        model = last_estimator(estimator)
        check_is_fitted(model)
        if not hasattr(model, "history_"):
            raise TypeError(f"{type(model).__name__} is not trained in epochs.")
        return cls(model.history_).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on one axes for each stage, or on a new figure."""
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

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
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
        param_name: str,
        param_range: Iterable[Any],
        fairness: Callable[..., float] = balance_score,
        ax: Any = None,
    ) -> Self:
        """Compute :func:`~skfair.model_selection.tradeoff_curve`, and plot it."""
        curve = tradeoff_curve(
            estimator, X, sensitive_features=sensitive_features,
            param_name=param_name, param_range=param_range, fairness=fairness,
        )  # fmt: skip
        return cls(curve).plot(ax)

    @classmethod
    def from_predictions(
        cls,
        X: DataLike,
        labelings: Mapping[Any, DataLike],
        *,
        sensitive_features: DataLike,
        fairness: Callable[..., float] = balance_score,
        ax: Any = None,
    ) -> Self:
        """Plot named clusterings of `X`, by their k-means cost over the cheapest's."""
        costs = np.array([kmeans_cost(X, labels) for labels in labelings.values()])
        scores = [
            fairness(labels, sensitive_features=sensitive_features)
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

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        curve, ax = self.curve, make_axes(ax, 6, 4)
        points = np.c_[100 * curve.extra_costs, curve.fairness]
        order = np.lexsort(points.T)
        ax.plot(*points[order].T, **look(0))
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
