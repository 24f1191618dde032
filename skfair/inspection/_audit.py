"""Measure everything that an audit reports."""

from numbers import Real

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from skfair._assignment._bounds import Bounds
from skfair._assignment._costs import Costs
from skfair._assignment._solve import solve_batch
from skfair._data._distances import distances
from skfair._data._rows import Rows, refuse_lazy
from skfair._utils._random import make_rng
from skfair._utils._sklearn import Interval, validate_params
from skfair._utils._typing import Array, DataLike, Seed
from skfair.inspection._report import AuditReport
from skfair.metrics import GroupCounts, GroupMoments
from skfair.metrics._geometry import kmeans_cost
from skfair.metrics._probe import held_out_auc

_MOST_CELLS = 20_000
_MOST_PRICED_CELLS = 1000
_PROBED_VALUES = 500_000


@validate_params(
    {
        "delta": [Interval(Real, 0, 1, closed="left")],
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
    delta: float = 0.2,
    alpha: float = 0.05,
    random_state: Seed = 0,
) -> AuditReport:
    """Say how fair any clustering is, and what making it fair would cost.

    Each group's count in each cluster is compared with chance by Fisher's exact test,
    with Holm's correction over all cells.

    Parameters
    ----------
    X : array-like, sparse matrix or None
        The data or an embedding, as numbers. With None only counts are audited.
    labels : array-like of shape (n_samples,)
        The cluster of each row; -1 is noise.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        Several columns mean their intersections. To check a fit with
        ``intersectional=False``, audit each column alone.
    delta : float, default=0.2
        The bounds on each share, as in :class:`~skfair.cluster.FairKMeans`. The default
        is the four-fifths rule.
    alpha : float, default=0.05
        The chance that any cell is called skewed when the clusters ignore the groups.
    random_state : int, RandomState instance or None, default=0
        For the probe's sample and folds.

    Returns
    -------
    AuditReport

    Examples
    --------
    >>> from skfair.inspection import audit
    >>> groups = ["a"] * 45 + ["b"] * 5 + ["a"] * 15 + ["b"] * 35
    >>> report = audit(None, [0] * 50 + [1] * 50, sensitive_features=groups)
    >>> report.findings[0]
    "Cluster 0 under-represents 'b': 10.0% of its rows, against 40.0% overall."
    """
    refuse_lazy(X, "X")
    refuse_lazy(labels, "labels")
    refuse_lazy(sensitive_features, "sensitive_features")
    table = GroupCounts(labels, sensitive_features=sensitive_features)
    if table.counts.size > _MOST_CELLS:
        raise ValueError(
            f"{len(table.clusters):,} clusters x {len(table.groups):,} groups is above "
            f"the audit's limit of {_MOST_CELLS:,} cells."
        )
    bounds = table._bounds(delta=delta)
    clusters = pd.DataFrame(
        {
            "rows": table.counts.sum(axis=1),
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
        "balance": table.balance().min(),
        "best possible balance": table.totals.min() / table.totals.max(),
        "proportional balance": table.proportional_balance().min(),
        "KL error": table.kl_error().sum(),
        "MNCE": table.normalized_entropy().min(),
        "largest violation": bounds.violations(table.counts.T).max(),
    }
    if X is not None:
        moments = GroupMoments(X, labels, sensitive_features=sensitive_features)
        clusters["normalised FFD"] = moments.fair_frechet_distance(normalize=True)
        groups["mean cost"] = list(moments.group_costs().values())
        summary["normalised FFD"] = clusters["normalised FFD"].max()
        summary |= _probe_and_price(moments, bounds, random_state)
    figures = {name: float(value) for name, value in summary.items()}
    return AuditReport(
        figures, clusters, groups, _cells(table, bounds, alpha), delta, alpha
    )


def _index(labels: Array, name: str) -> pd.Index:
    return pd.Index(labels, name=name, tupleize_cols=False)


def _cells(table: GroupCounts, bounds: Bounds, alpha: float) -> pd.DataFrame:
    counts, sizes = table.counts, table.counts.sum(axis=1, keepdims=True)
    chance = hypergeom(table.totals.sum(), table.totals, sizes)
    p_values = 2 * np.minimum(chance.cdf(counts), chance.sf(counts - 1)).ravel()
    # With two groups, a cluster's two cells are one test.
    n_repeats = 2 if len(table.groups) == 2 else 1
    p_values = _holm(p_values[::n_repeats]).repeat(n_repeats)
    return pd.DataFrame(
        {
            "cluster": table.clusters.repeat(len(table.groups)),
            "group": np.tile(table.groups, len(table.clusters)),
            "rows": counts.ravel(),
            "share": table.shares.ravel(),
            "ratio": (table.shares / table.population).ravel(),
            "p-value": p_values,
            "beyond chance": p_values < alpha,
            "out of bounds": table._outside(bounds.low, bounds.high).ravel(),
        }
    )


def _holm(p_values: Array) -> Array:
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)[np.argsort(order)]


def _probe_and_price(
    moments: GroupMoments, bounds: Bounds, random_state: Seed
) -> dict[str, float]:
    """The probe's AUC, and the cost of meeting the bounds at the present means."""
    points, (n_clusters, n_groups) = moments._rows.X, moments.counts.shape
    clusters, groups = np.divmod(moments._rows.groups, np.int32(n_groups))
    n_rows, rng = len(groups), make_rng(random_state)
    budget = int(np.clip(_PROBED_VALUES // points.shape[1], 2000, 20_000))
    auc = held_out_auc(points, np.arange(n_rows), groups, None, budget, rng)
    found = {} if auc is None else {"identifiability": auc}

    cost = moments.cell_costs().sum()
    is_fair = not bounds.violations(moments.counts.T).any()
    has_noise = moments.counts.sum() < n_rows
    if is_fair or not cost or has_noise or moments.counts.size > _MOST_PRICED_CELLS:
        return found
    shares = moments.counts / moments.counts.sum(axis=1, keepdims=True)
    centers = np.einsum("jg,jgf->jf", shares, moments.means)
    rows = Rows(points, groups, n_groups, width=n_clusters)
    costs = Costs(rows, lambda block: distances(block, centers))
    fair = solve_batch(costs, bounds, n_clusters).rule.label(costs)
    return found | {
        "extra cost if fair": kmeans_cost(points, fair) / cost - 1,
        "rows moved if fair": np.mean(fair != clusters),
    }
