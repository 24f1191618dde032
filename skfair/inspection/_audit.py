"""Measure everything that an audit reports."""

from numbers import Real

import numpy as np
import pandas as pd

from skfair._data._rows import refuse_lazy
from skfair._utils._random import make_rng
from skfair._utils._sklearn import Interval, StrOptions, validate_params
from skfair._utils._typing import Array, DataLike, Matrix, Seed
from skfair.inspection._cells import NOISE, judge, split_groups
from skfair.inspection._repair import cheapest_repair, moved_rows
from skfair.inspection._report import AuditReport
from skfair.metrics import GroupCounts, GroupMoments, max_violation
from skfair.metrics._cells import read_cells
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
        With several columns, each is judged on its own, and so are their intersections.
        To check a fit with ``intersectional=False``, audit each column alone.
    delta : "auto" or float, default="auto"
        "auto" is the four-fifths rule: in each cluster, each group's selection rate is
        at least 0.8 of the highest. A number bounds each group's share of each cluster
        from ``1 - delta`` to ``1 / (1 - delta)`` times its share of all rows.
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

    See Also
    --------
    skfair.metrics.impact_ratio_score : The least impact ratio, with no test.

    Examples
    --------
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
    cells = read_cells(labels, sensitive_features)
    names, columns = cells.groups.labels, cells.groups.columns
    if len(cells.clusters) * len(names) > _MOST_CELLS:
        raise ValueError(
            f"{len(cells.clusters):,} clusters x {len(names):,} groups is above "
            f"the audit's limit of {_MOST_CELLS:,} cells."
        )
    # From here on the rows are integers, which are quick to read again.
    outcomes, group_codes = np.divmod(cells.codes, np.int32(len(names)))
    cluster_codes = np.where(outcomes < len(cells.clusters), outcomes, NOISE)
    features = np.arange(len(names))[:, None]
    if len(columns) > 1:
        features = np.column_stack([codes for codes, _ in split_groups(names)])
    given = {"sensitive_features": features[group_codes]}

    table = GroupCounts(cluster_codes, **given)
    clusters = pd.DataFrame(
        {
            "rows": table.counts.sum(axis=1),
            "impact ratio": table.impact_ratio(),
            "balance": table.balance(),
            "proportional balance": table.proportional_balance(),
            "KL error": table.kl_error(),
        },
        index=_index(cells.clusters, "cluster"),
    )
    groups = pd.DataFrame(
        {"rows": table.totals, "share": table.population}, index=_index(names, "group")
    )
    if table.noise.any():
        groups["noise"] = table.noise / table.totals
    if reference is not None:
        moved = moved_rows(reference, labels, cluster_codes)
        groups["moved"] = np.bincount(group_codes, moved) / table.totals
    summary = {
        "impact ratio": table.impact_ratio().min(),
        "balance": table.balance().min(),
        "best possible balance": table.totals.min() / table.totals.max(),
        "proportional balance": table.proportional_balance().min(),
        "KL error": table.kl_error().sum(),
        "MNCE": table.normalized_entropy().min(),
        "largest violation": max_violation(outcomes, delta=delta, **given),
    }

    points = centers = None
    if X is not None:
        moments = GroupMoments(X, labels, sensitive_features=sensitive_features)
        clusters["normalised FFD"] = moments.fair_frechet_distance(normalize=True)
        groups["mean cost"] = list(moments.group_costs().values())
        summary["normalised FFD"] = clusters["normalised FFD"].max()
        points = moments._rows.X
        summary |= _identifiability(points, group_codes, random_state)
        if not table.noise.any():  # noise has no centre
            centers = np.einsum("jg,jgf->jf", table.shares, moments.means)

    found = judge(cells.counts, cells.clusters, names, columns, delta, alpha)
    if found.cells["out of bounds"].any():
        summary |= cheapest_repair(cells.codes, features, delta, points, centers)
    figures = {name: float(value) for name, value in summary.items()}
    return AuditReport(
        figures, clusters, groups, delta=delta, alpha=alpha, columns=columns,
        **found._asdict(),
    )  # fmt: skip


def _index(labels: Array, name: str) -> pd.Index:
    return pd.Index(labels, name=name, tupleize_cols=False)


def _identifiability(
    points: Matrix, groups: Array, random_state: Seed
) -> dict[str, float]:
    n_rows, rng = len(groups), make_rng(random_state)
    budget = int(np.clip(_PROBED_VALUES // points.shape[1], 2000, 20_000))
    auc = held_out_auc(points, np.arange(n_rows), groups, None, budget, rng)
    return {} if auc is None else {"identifiability": auc}
