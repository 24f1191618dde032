import numpy as np
import pytest
from matplotlib.text import Text
from numpy.testing import assert_allclose

from skfair.cluster import FairFrechetClustering, FairKMeans
from skfair.inspection import (
    CompositionDisplay,
    EmbeddingDisplay,
    TradeoffDisplay,
    TrainingCurveDisplay,
)

NAMES = np.array(
    ["<script>alert(1)</script>", "$\\oops{$", "_a&b\x1b[2J", '"><b>', "$1-$2"]
)


@pytest.mark.parametrize("n_groups", [3, 5])
def test_names_stay_text_in_plots(blobs, n_groups):
    X, names = blobs[0][:, :2], NAMES[np.arange(240) % n_groups]
    for display in (
        CompositionDisplay.from_predictions(names, sensitive_features=names),
        EmbeddingDisplay.from_predictions(X, names, sensitive_features=names),
        TradeoffDisplay.from_predictions(
            X, {NAMES[1]: names}, sensitive_features=names
        ),
    ):
        display.figure_.canvas.draw()
        assert NAMES[1] in [text.get_text() for text in display.figure_.findobj(Text)]


def test_displays_take_weights_and_unknown_groups(blobs):
    X, groups = blobs[0][:, :2], np.where(np.arange(240) % 8, blobs[1], np.nan)
    weights = np.random.default_rng(0).uniform(1, 3, 240)
    given = {"sensitive_features": groups, "sample_weight": weights}
    model = FairKMeans(3, missing_groups="ignore", random_state=0).fit(X, **given)
    labels = model.predict(X, sensitive_features=groups, random_state=0)
    display = CompositionDisplay.from_estimator(model, X, **given)
    counts = [np.bincount(labels, weights * (groups == g)) for g in (0, 1)]
    assert_allclose(display.counts.counts.T, counts)
    first, second = np.sum(counts, axis=1)
    assert display.low[0] == pytest.approx(0.8 * first / (0.8 * first + second))
    display = EmbeddingDisplay.from_estimator(model, X, sensitive_features=groups)
    assert display.group_names == [0, 1, "unknown"]

    ax = None
    for name in NAMES[1:3]:
        ax = TradeoffDisplay.from_estimator(
            model, X, param_name="delta", param_range=[0.1], name=name, ax=ax, **given
        ).ax_
    ax.figure.canvas.draw()
    assert len(ax.get_legend().get_texts()) == 2
    assert ax.lines[0].get_color() != ax.lines[1].get_color()


def test_a_group_with_its_own_rule_has_no_band(blobs):
    X, groups = blobs[0], np.arange(240) % 3
    model = FairKMeans(3, delta=0.1, counts={2: (1, 80)}, random_state=0)
    model.fit(X, sensitive_features=groups)
    display = CompositionDisplay.from_estimator(model, X, sensitive_features=groups)
    assert_allclose(display.low, [0.3, 0.3, 0])


def test_displays_from_estimators(blobs):
    X, groups = blobs
    model = FairKMeans(3, delta=0.1, random_state=0).fit(X, sensitive_features=groups)
    display = CompositionDisplay.from_estimator(model, X, sensitive_features=groups)
    assert_allclose(display.low, [0.6, 0.3])
    assert_allclose(
        display.ax_.lines[1].get_ydata(),
        [np.mean(groups[model.labels_ == j] == 0) for j in range(3)],
    )
    display = TradeoffDisplay.from_estimator(
        model, X, sensitive_features=groups, param_name="delta", param_range=[0.5, 0.1]
    )
    assert_allclose(display.ax_.lines[0].get_ydata(), display.curve.fairness)

    deep = FairFrechetClustering(3, max_epochs=2, random_state=0).fit(
        X, sensitive_features=groups
    )
    assert EmbeddingDisplay.from_estimator(
        deep, X, sensitive_features=groups, max_samples=60
    ).points.shape == (60, 2)
    assert [ax.get_title() for ax in TrainingCurveDisplay.from_estimator(deep).ax_] == [
        "neighbors",
        "labels",
        "hiding",
    ]
