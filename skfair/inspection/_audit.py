"""Measure everything that an audit reports."""

from dataclasses import replace
from numbers import Real

import numpy as np
import pandas as pd

from skfair._assignment._parameters import Request
from skfair._data._groups import Groups
from skfair._data._memory import read_points
from skfair._data._rows import refuse_lazy
from skfair._utils._random import make_rng
from skfair._utils._sklearn import Interval, StrOptions, validate_params
from skfair._utils._typing import Array, DataLike, Matrix, Seed
from skfair.inspection._cells import NOISE, judge
from skfair.inspection._repair import cheapest_repair, moved_rows
from skfair.inspection._report import AuditReport
from skfair.metrics import GroupCounts, GroupMoments
from skfair.metrics._cells import Cells, read_cells
from skfair.metrics._probe import held_out_auc

_MOST_CELLS = 20_000
_PROBED_VALUES = 500_000


@validate_params(
    {
        "delta": [Interval(Real, 0, 1, closed="left"), StrOptions({"auto"})],
        "alpha": [Interval(Real, 0, 1, closed="neither")],
        "random_state": ["random_state"],
    },
    prefer_skip_nested_validation=True,
)
def audit(
    X: DataLike,
    labels: DataLike,
    *,
    sensitive_features: DataLike,
    sample_weight: DataLike = None,
    missing_groups: str = "error",
    delta: float | str = "auto",
    reference: DataLike = None,
    alpha: float = 0.05,
    random_state: Seed = 0,
) -> AuditReport:
    """Say whether any clustering is fair, and what making it fair would take.

    Each cell, the rows of one group in one cluster, is tested against its bound by a
    one-sided likelihood-ratio test. An overall test adds up the evidence of clusters
    that are too small to show a miss alone.

    Parameters
    ----------
    X : array-like, sparse matrix or None
        The data or an embedding, as numbers. With None only counts are audited.
    labels : array-like of shape (n_samples,)
        The cluster of each row. Noise, -1, is an outcome that is judged like a cluster.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        The group of each row. With several columns, each is judged on its own, and so
        are their intersections; to check a fit with ``intersectional=False``, audit
        each column alone. With a column of probabilities for each group, the expected
        counts are judged, and `X` is not measured.
    sample_weight : array-like of shape (n_samples,), default=None
        Survey weights. Rates and shares are weighted, but the tests rest on the
        effective number of rows [2]_ [3]_, so scaling all weights changes no result.
    missing_groups : {"error", "ignore"}, default="error"
        With "ignore", rows whose group is missing are left out, and the report says so.
    delta : "auto" or float, default="auto"
        "auto" is the four-fifths rule [1]_: in each cluster, each group's selection
        rate is at least 0.8 of the highest. A number bounds each group's share of each
        cluster from ``1 - delta`` to ``1 / (1 - delta)`` times its share of all rows.
    reference : array-like of shape (n_samples,), default=None
        Other labels for the same rows, such as those before a repair, to show who was
        moved. Its clusters are matched to those of `labels` by the most rows in common.
    alpha : float, default=0.05
        The most chance of the status "fail", over all the tests, when the rows are a
        sample from a population that keeps the bounds.
    random_state : int, RandomState instance or None, default=0
        For the probe's sample and folds.

    Returns
    -------
    AuditReport
        Its `status` is "pass", "fail" or "inconclusive". Print it for the reasons.

    See Also
    --------
    skfair.metrics.impact_ratio_score : The least impact ratio, with no test.

    References
    ----------
    .. [1] Uniform Guidelines on Employee Selection Procedures (1978),
       29 CFR 1607.4(D).
    .. [2] Kish (1965). Survey Sampling. Wiley.
    .. [3] Korn and Graubard (1998). Confidence intervals for proportions with small
       expected number of positive counts estimated from survey data. Survey
       Methodology.

    Examples
    --------
    Cluster 0 takes most of group "a", and few of group "b":

    >>> from skfair.inspection import audit
    >>> groups = ["a"] * 45 + ["b"] * 5 + ["a"] * 15 + ["b"] * 35
    >>> report = audit(None, [0] * 50 + [1] * 50, sensitive_features=groups)
    >>> report.status
    'fail'
    >>> print(report.findings[0])
    Cluster 0 holds 12.5% of 'b' and 75.0% of 'a': an impact ratio of 0.16.
    """
    refuse_lazy(X, "X")
    refuse_lazy(labels, "labels")
    refuse_lazy(sensitive_features, "sensitive_features")
    points = None if X is None else read_points(X)
    given = read_cells(
        labels,
        sensitive_features,
        X,
        sample_weight=sample_weight,
        missing=missing_groups,
        probabilities=True,
    )
    cells, kept = _without_idle_rows(given)
    groups = cells.groups
    if len(cells.clusters) * len(groups) > _MOST_CELLS:
        raise ValueError(
            f"{len(cells.clusters):,} clusters x {len(groups):,} groups is above "
            f"the audit's limit of {_MOST_CELLS:,} cells."
        )
    squares = None
    if given.groups.weights is not None:
        squared = replace(given.groups, weights=given.groups.weights**2)
        squares = squared.tally(given.outcomes, len(given.counts))
    found = judge(
        given.counts,
        given.clusters,
        given.groups.labels,
        groups.columns,
        delta,
        alpha,
        squares,
    )

    summary, by_cluster, by_group = _count_measures(cells)
    request = Request.of(given.groups, len(given.counts), delta=delta)
    summary["largest violation"] = request.violation(given.counts.T)
    codes = np.where(cells.outcomes < len(cells.clusters), cells.outcomes, NOISE)
    if reference is not None:
        moved = moved_rows(reference, labels, kept, codes, groups.weights)
        by_group["moved"] = groups.tally(moved.astype(np.int32), 2)[1] / groups.totals

    if groups.probabilities is None:
        # At a mean of 1, so that the scale of the weights changes nothing here either.
        weights = (
            None if groups.weights is None else groups.weights / groups.weights.mean()
        )
        centers = None
        if points is not None:
            points = points if kept.all() else points[kept]
            moments = GroupMoments(
                points, codes, sensitive_features=groups.codes, sample_weight=weights
            )
            by_cluster["normalised FFD"] = moments.fair_frechet_distance(normalize=True)
            by_group["mean cost"] = list(moments.group_costs().values())
            summary["normalised FFD"] = by_cluster["normalised FFD"].max()
            summary |= _identifiability(points, groups.codes, random_state)
            if not cells.counts[-1].any():  # noise has no centre
                shares = moments.counts / moments.counts.sum(axis=1, keepdims=True)
                centers = np.einsum("jg,jgf->jf", shares, moments.means)
        if found.cells["out of bounds"].any():
            summary |= cheapest_repair(cells, weights, delta, points, centers)

    return AuditReport(
        {name: float(value) for name, value in summary.items()},
        by_cluster,
        by_group,
        delta=delta,
        alpha=alpha,
        columns=groups.columns,
        n_samples=len(codes),
        n_unknown=int((~given.groups.are_complete)[given.groups.codes].sum()),
        weighted=groups.weights is not None,
        expected=groups.probabilities is not None,
        **found._asdict(),
    )


def _without_idle_rows(cells: Cells) -> tuple[Cells, Array]:
    """Drop the rows with a gap or of no weight; also mark those that stay."""
    old, is_group = cells.groups, cells.real_groups
    kept = is_group[old.codes]
    if old.weights is not None:
        kept &= old.weights > 0
    is_outcome = np.r_[cells.counts[:-1, is_group].any(axis=1), True]
    groups = Groups(
        (is_group.cumsum(dtype=np.int32) - 1)[old.codes[kept]],
        old.labels[is_group],
        old.columns,
        weights=None if old.weights is None else old.weights[kept],
        probabilities=None
        if old.probabilities is None
        else old.probabilities[kept][:, is_group],
    )
    outcomes = (is_outcome.cumsum(dtype=np.int32) - 1)[cells.outcomes[kept]]
    counts = cells.counts[is_outcome][:, is_group]
    return Cells(outcomes, cells.clusters[is_outcome[:-1]], groups, counts), kept


def _count_measures(
    cells: Cells,
) -> tuple[dict[str, float], pd.DataFrame, pd.DataFrame]:
    """The summary, and the tables by cluster and by group, as far as counts go."""
    table = GroupCounts._of(cells)
    clusters = pd.DataFrame(
        {
            "rows": table.counts.sum(axis=1),
            "impact ratio": table.impact_ratio(),
            "balance": table.balance(),
            "proportional balance": table.proportional_balance(),
            "KL error": table.kl_error(),
        },
        index=_index(table.clusters, "cluster"),
    )
    groups = pd.DataFrame(
        {"rows": table.totals, "share": table.population},
        index=_index(table.groups, "group"),
    )
    if table.noise.any():
        groups["noise"] = table.noise / table.totals
    summary = {
        "impact ratio": table.impact_ratio().min(),
        "balance": table.balance().min(),
        "best possible balance": table.totals.min() / table.totals.max(),
        "proportional balance": table.proportional_balance().min(),
        "KL error": table.kl_error().sum(),
        "MNCE": table.normalized_entropy().min(),
    }
    return summary, clusters, groups


def _index(labels: Array, name: str) -> pd.Index:
    return pd.Index(labels, name=name, tupleize_cols=False)


def _identifiability(
    points: Matrix, groups: Array, random_state: Seed
) -> dict[str, float]:
    n_rows, rng = len(groups), make_rng(random_state)
    budget = int(np.clip(_PROBED_VALUES // points.shape[1], 2000, 20_000))
    auc = held_out_auc(points, np.arange(n_rows), groups, None, budget, rng)
    return {} if auc is None else {"identifiability": auc}
