"""Folds that each hold every group in its overall share."""

from collections.abc import Iterator
from numbers import Integral
from typing import ClassVar

import numpy as np
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_scalar

from skfair._data._groups import read_groups
from skfair._data._labels import name_some
from skfair._utils._public import public
from skfair._utils._random import make_rng
from skfair._utils._typing import Array, DataLike, Seed
from skfair.model_selection._columns import select_columns


@public("skfair.model_selection")
class StratifiedByGroupKFold(BaseCrossValidator):
    """K-fold cross-validation stratified by the groups; it needs no ``y``.

    Each group's rows are dealt to the folds in turn, so sorted data does no harm. The
    groups come from `columns`, from routed ``sensitive_features``, or from ``groups``.
    Rows of unknown group are dealt as one more group, and with probabilities a row is
    dealt with its likeliest group.

    Parameters
    ----------
    n_splits : int, default=5
        The number of folds, at least 2.
    columns : str or list of str, default=None
        The columns of a data frame that hold the groups.
    shuffle : bool, default=False
        Whether to deal each group's rows in a random order.
    random_state : int, RandomState instance or None, default=None
        Seeds that order.

    See Also
    --------
    sklearn.model_selection.StratifiedKFold : The same for the classes in ``y``.
    sklearn.model_selection.GroupKFold : The opposite: each group in one fold only.

    Examples
    --------
    Each fold tests two rows of "a" and one of "b":

    >>> from skfair.model_selection import StratifiedByGroupKFold
    >>> splitter = StratifiedByGroupKFold(2)
    >>> folds = splitter.split(range(6), sensitive_features=list("aaaabb"))
    >>> [test.tolist() for _, test in folds]
    [[0, 2, 4], [1, 3, 5]]
    """

    __metadata_request__split: ClassVar = {"sensitive_features": True}

    def __init__(
        self,
        n_splits: int = 5,
        *,
        columns: str | list[str] | None = None,
        shuffle: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.n_splits = check_scalar(n_splits, "n_splits", Integral, min_val=2)
        self.columns = columns
        self.shuffle = shuffle
        self.random_state = random_state

    def split(
        self,
        X: DataLike,
        y: DataLike = None,
        groups: DataLike = None,
        *,
        sensitive_features: DataLike = None,
    ) -> Iterator[tuple[Array, Array]]:
        """Yield the training and the test rows of each fold.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows; a data frame if `columns` is set.
        y : Ignored
            Not used.
        groups : array-like of shape (n_samples,), default=None
            The groups, for a search without metadata routing.
        sensitive_features : array-like, default=None
            The group of each row, in one column or several.

        Yields
        ------
        train : ndarray
            The positions of the training rows.
        test : ndarray
            The positions of the test rows.
        """
        if self.columns is not None:
            sensitive_features = select_columns(X, self.columns)
        elif sensitive_features is None and groups is None:
            raise ValueError(
                "StratifiedByGroupKFold got no groups. Give it columns=..., or call "
                "sklearn.set_config(enable_metadata_routing=True) and pass "
                "sensitive_features."
            )
        found = read_groups(
            groups if sensitive_features is None else sensitive_features,
            X,
            missing="ignore",
            probabilities=True,
        )
        n_rows = len(found.codes)
        if n_rows < self.n_splits:
            raise ValueError(
                f"n_splits={self.n_splits} is more than the {n_rows} rows."
            )
        is_lone = (found.totals < 2) & found.are_complete
        is_lone &= found.probabilities is None
        if is_lone.any():
            raise ValueError(
                f"The groups {name_some(found.labels[is_lone])} have one row, "
                "so one fold would not see them in training. Merge or drop them."
            )
        order = np.arange(n_rows)
        if self.shuffle:
            make_rng(self.random_state).shuffle(order)
        by_group = order[np.argsort(found.codes[order], kind="stable")]
        folds = np.empty(n_rows, int)
        folds[by_group] = np.arange(n_rows) % self.n_splits
        for fold in range(self.n_splits):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)

    def get_n_splits(
        self,
        X: DataLike = None,
        y: DataLike = None,
        groups: DataLike = None,
        *,
        sensitive_features: DataLike = None,
    ) -> int:
        """Return the number of folds.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), default=None
            Not used.
        y : Ignored
            Not used.
        groups : array-like of shape (n_samples,), default=None
            Not used.
        sensitive_features : array-like, default=None
            Not used.

        Returns
        -------
        n_splits : int
            The number of folds.
        """
        return int(self.n_splits)
