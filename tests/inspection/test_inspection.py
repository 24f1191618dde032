from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.stats import fisher_exact
from sklearn.cluster import KMeans

from skfair.cluster import FairFrechetClustering, FairKMeans, fair_assignment
from skfair.inspection import (
    CompositionDisplay,
    EmbeddingDisplay,
    TradeoffDisplay,
    TrainingCurveDisplay,
    audit,
)

NAMES = np.array(
    ["<script>alert(1)</script>", "$\\oops{$", "_a&b\x1b[2J", '"><b>', "$1-$2"]
)


def test_audit_of_an_unfair_and_a_fair_clustering(blobs):
    X, groups = blobs
    plain = KMeans(3, random_state=0).fit(X)
    report = audit(X, plain.labels_, sensitive_features=groups)
    assert "In 3 of 3 clusters" in str(report)
    assert report.summary["identifiability"] > 0.95
    fair = fair_assignment(
        cdist(X, plain.cluster_centers_, "sqeuclidean"), sensitive_features=groups
    ).labels
    cost = sum(
        ((X[fair == j] - X[fair == j].mean(axis=0)) ** 2).sum() for j in set(fair)
    )
    assert report.summary["extra cost if fair"] == pytest.approx(
        cost / plain.inertia_ - 1
    )
    assert audit(X, fair, sensitive_features=groups).verdict.startswith("Every group")


def test_p_value_is_fishers():
    labels, groups = [0] * 20 + [-1] * 30, [0] * 15 + [1] * 5 + [0] * 10 + [1] * 20
    expected = 2 * fisher_exact([[15, 5], [10, 20]], "greater").pvalue
    assert_allclose(
        audit(None, labels, sensitive_features=groups).cells["p-value"], expected
    )


def test_random_clusters_are_seldom_accused():
    rng = np.random.default_rng(0)
    reports = [
        audit(
            None,
            rng.integers(8, size=300),
            sensitive_features=rng.integers(4, size=300),
        )
        for _ in range(60)
    ]
    assert sum(bool(report.findings) for report in reports) <= 5


@pytest.mark.parametrize(
    "groups", [[0] * 6, pd.DataFrame({"a": [0, 1] * 3, "b": list("xxxyyy")})]
)
def test_audit_of_tiny_data(groups):
    report = audit(np.ones((6, 2)), [0, 0, 0, 1, 1, -1], sensitive_features=groups)
    assert "6 rows (1 of them noise)" in str(report)
    assert report.verdict in report._repr_html_()


def test_names_stay_text_in_the_page(blobs, tmp_path):
    codes = np.arange(240) % 5
    report = audit(blobs[0], NAMES[codes // 2], sensitive_features=NAMES[codes])
    report.save(tmp_path / "report.html")
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = (
        lambda tag, _: tags.add(tag),
        texts.append,
    )
    parser.feed((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert not tags & {"script", "b", "link", "img"}
    assert NAMES[0] in texts
    assert "\x1b" not in str(report)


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
