"""Label rows as they arrive, within bounds on the running totals."""

import copy
import threading
import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from skfair._assignment._online import (
    FIRST_SET,
    SIZE,
    RunningBounds,
    assign_online,
    load_table,
    lower_limits,
)
from skfair._data._columns import check_same_index
from skfair._data._groups import Groups
from skfair._data._one_row import Record, is_bare_row
from skfair._data._rows import refuse_lazy
from skfair._data._values import check_values
from skfair._pickles import migrate, stamp
from skfair._utils._public import public
from skfair._utils._typing import Array, DataLike
from skfair.exceptions import InfeasibleConstraintsError


class _Arrivals(NamedTuple):
    """Rows to place: row i has `costs[i]`, and carries ``loads[kinds[i]]``."""

    costs: Array
    kinds: Array
    loads: Array


@public("skfair.cluster")
class OnlineAssigner:
    """Label rows as they arrive, and keep the running totals near the bounds.

    A model's ``predict`` is fair only on average, and only while new rows resemble the
    training rows. This remembers how many rows of each group each cluster has been
    given. A row takes the cluster where its cost, plus a charge that grows as the
    totals near a bound, is least. So its label depends on the rows before it.

    Shares and selection rates are those of the rows so far, and a bound on them is
    missed by fewer than 3 rows wherever the stream leaves a choice. `size_max` and the
    upper `counts` are capacities for the whole stream, and are never passed. Lower
    limits on sizes and counts cannot be promised, since a stream may end at any row.

    It can be called from several threads, and pickled at any time.

    Parameters
    ----------
    model : estimator
        A fitted model that has bounds. It is copied, so later changes to it do not
        reach the stream. ``model.stream()`` is the same as ``OnlineAssigner(model)``.

    Attributes
    ----------
    sizes_ : ndarray of shape (n_clusters,)
        The rows that each cluster has been given. The training rows do not count.
    counts_ : ndarray of shape (n_groups, n_clusters)
        The rows of each of `groups_` that each cluster has been given.
    groups_ : ndarray of shape (n_groups,) or None
        The groups. For several columns, their intersections are followed by a pair
        ``(column, value)`` for each column's own groups.
    max_violation_ : float
        The most rows by which the totals now miss a bound on shares or ratios.

    See Also
    --------
    FairKMeans.predict : Decide each row alone, with no memory.
    FairKMeans.assign : Hold one batch to the bounds, seeing all of its rows.

    Examples
    --------
    >>> from skfair.cluster import FairKMeans
    >>> X, groups = [[0], [1], [8], [9]], ["a", "b", "a", "b"]
    >>> model = FairKMeans(2, size_max=2, random_state=0)
    >>> stream = model.fit(X, sensitive_features=groups).stream()

    These three rows are all nearest to one centre, which has room for two:

    >>> labels = [stream.assign([0], sensitive_features=group) for group in "aba"]
    >>> labels[0] == labels[1] != labels[2]
    True
    >>> sorted(stream.sizes_.tolist())
    [1, 2]
    """

    def __init__(self, model: Any) -> None:
        check_is_fitted(model)
        model._validate_params()
        if hasattr(model, "proxy_"):
            raise ValueError(
                "A stream steers each row by its group and by the rows before it, so "
                "it cannot be group-blind. Use predict, or fit with group_blind=False."
            )
        self._model = copy.copy(model)
        vars(self._model).pop("labels_", None)
        self._model = copy.deepcopy(self._model)
        self._read_model()
        if unkept := lower_limits(self._request):
            warnings.warn(
                f"A stream may end at any row, so it cannot promise "
                f"{' or '.join(unkept)}. Its other rules hold. To keep them all, pass "
                "the rows as one batch to the model's assign.",
                UserWarning,
                stacklevel=3,
            )
        self._totals = np.zeros((2, *self._bounds.capacities.T.shape))  # sums, regrets

    def assign(self, X: DataLike, *, sensitive_features: DataLike = None) -> Any:
        """Label one row, or several in their order, and add them to the totals.

        A call that raises changes nothing, even if only one of its rows is at fault.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features) or (n_features,)
            A table of rows, or one row as a list, an array, a dict or a Series.
        sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
            The group of each row; required if the model was fitted with groups. For
            one row it may be the group itself, or a tuple or dict for several columns.

        Returns
        -------
        labels : ndarray of shape (n_samples,), or int
            The cluster of each row, or an int for a row that was not in a table.

        Raises
        ------
        skfair.exceptions.InfeasibleConstraintsError
            If no cluster has room for a row.
        """
        refuse_lazy(X, "X")
        if sparse.issparse(X) and X.shape[:-1] in ((), (1,)):
            X = X.toarray()
        is_bare = is_bare_row(X)
        rows = self._read_row(X, sensitive_features, is_bare)
        rows = rows or self._read_table(X, sensitive_features)
        with self._lock:
            sums, regrets = totals = self._totals.copy()
            labels = assign_online(self._bounds, *rows, sums, regrets)
            if len(labels) < len(rows.costs):
                is_full = (sums[:, SIZE] + 1 > self._bounds.capacities[SIZE]).all()
                rule = "size_max" if is_full else "the counts for its group"
                raise InfeasibleConstraintsError(
                    f"No cluster has room for row {len(labels)} of this call, under "
                    f"{rule}, after {sums[:, SIZE].sum():,.0f} rows. No row of the "
                    "call was assigned."
                )
            self._totals = totals
        return int(labels[0]) if is_bare else labels

    @property
    def sizes_(self) -> Array:
        return self._totals[0][:, SIZE].astype(np.int64)

    @property
    def counts_(self) -> Array:
        return self._totals[0][:, FIRST_SET:].T.copy()

    @property
    def groups_(self) -> Array | None:
        return None if self._model.groups_ is None else self._request.sets.labels

    @property
    def max_violation_(self) -> float:
        return self._bounds.violation(self._totals[0])

    def __getstate__(self) -> dict[str, Any]:
        return stamp({"_model": self._model, "_totals": self._totals})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(migrate(type(self), state))
        self._read_model()

    def _read_model(self) -> None:
        """Work out all that a call needs but the totals."""
        model = self._model
        labels = np.zeros(1, int) if model.groups_ is None else model.groups_
        groups = Groups(
            np.zeros(0, np.int32), labels, model._group_columns, model._group_totals
        )
        self._request = model._request(groups, len(model.cluster_centers_))
        self._bounds = RunningBounds.of(self._request)
        self._fitted, self._tables = groups, self._tables_for(groups)
        keys = [None] if model.groups_ is None else labels.tolist()
        self._codes = {key: code for code, key in enumerate(keys)}
        self._names = list(getattr(model, "feature_names_in_", []))
        self._lock = threading.Lock()

    def _tables_for(self, groups: Groups) -> tuple[Array, Array]:
        """Each group's prices, and its loads."""
        prices = self._model._rule_for(groups).prices
        # The barrier steers even within the bounds, so whole prices would overshoot.
        # But it cannot price scarce places, not knowing how long the stream will be.
        has_places = np.isfinite(self._bounds.capacities).any()
        part = 1.0 if has_places or lower_limits(self._request) else 0.5
        return part * prices, load_table(self._request.sets, groups)

    def _read_table(self, X: DataLike, features: DataLike) -> _Arrivals:
        costs, groups = self._model._new_costs(X, features, needs_groups=True)
        (prices, loads), chances = self._tables_for(groups), groups.probabilities
        if chances is None:
            return _Arrivals(costs.table() + prices[groups.codes], groups.codes, loads)
        rows = np.arange(len(chances), dtype=np.int32)
        return _Arrivals(costs.table() + chances @ prices, rows, chances @ loads)

    def _read_row(
        self, X: DataLike, features: DataLike, is_bare: bool
    ) -> _Arrivals | None:
        """Read a lone row, or return None for a table to be read as any other.

        scikit-learn's validation takes far longer than deciding a row, so plain numbers
        under the right names, of a known group, go without it.
        """
        model, (prices, loads) = self._model, self._tables
        if not is_bare:
            if sparse.issparse(X) or not hasattr(X, "__len__") or len(X) != 1:
                return None
            check_same_index(features, X, "sensitive_features")
        columns = list(model._group_columns)
        row, group = Record.of(X, self._names), Record.of(features, columns)
        data = np.array([row.values])
        code = self._codes.get(group.key)
        if (
            code is not None
            and data.dtype.kind in "fiub"
            and data.shape == (1, model.n_features_in_)
            and row.names in (None, self._names)
            and group.names in (None, columns)
        ):
            data, codes = data.astype(np.float64), np.array([code], np.int32)
            check_values(data, may_vanish=True)
            groups = Groups(codes, self._fitted.labels, self._fitted.columns)
            costs = model._rule_costs(data, groups).table()
            return _Arrivals(costs + prices[code], codes, loads)
        if not is_bare:
            return self._read_table(X, [features]) if np.isscalar(features) else None
        row = row._replace(names=row.names or self._names or None)
        features = None if features is None else group.as_table()
        return self._read_table(row.as_table(), features)
