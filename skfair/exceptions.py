"""The errors and warnings that skfair raises."""

__all__ = [
    "InfeasibleConstraintsError",
    "MissingSensitiveFeaturesWarning",
    "ScoringError",
]


class InfeasibleConstraintsError(ValueError):
    """No clustering of these rows meets the bounds that were asked for.

    The message names the rules that conflict, and what would work. It is a ValueError.

    See Also
    --------
    skfair.metrics.max_violation : How far some labels are from the bounds.

    Examples
    --------
    With three rows of "a" to one of "b", some cluster must have a balance under 1:

    >>> from skfair.cluster import FairKMeans
    >>> from skfair.exceptions import InfeasibleConstraintsError
    >>> X, groups = [[row] for row in range(40)], list("aaab") * 10
    >>> try:
    ...     FairKMeans(2, min_balance=1).fit(X, sensitive_features=groups)
    ... except InfeasibleConstraintsError:
    ...     print("Ask for less.")
    Ask for less.
    """


class MissingSensitiveFeaturesWarning(UserWarning):
    """An estimator was fitted without groups, so its clusters may be unfair.

    See Also
    --------
    skfair.model_selection.GroupsFromColumns : Keeps the groups with the rows.

    Examples
    --------
    Groups in the place of ``y`` are ignored. Make the warning an error to catch that:

    >>> import warnings
    >>> from skfair.cluster import FairKMeans
    >>> from skfair.exceptions import MissingSensitiveFeaturesWarning
    >>> with warnings.catch_warnings(
    ...     action="error", category=MissingSensitiveFeaturesWarning
    ... ):
    ...     FairKMeans(2).fit([[0], [1], [8], [9]], ["a", "a", "b", "b"])
    Traceback (most recent call last):
    skfair.exceptions.MissingSensitiveFeaturesWarning: FairKMeans was fitted without ...
    """


class ScoringError(RuntimeError):
    """A fairness scorer could not score.

    It stops a search whatever the ``error_score``, since a search in which all scores
    are NaN would return its first candidate as the best.

    See Also
    --------
    skfair.metrics.FairnessScorer : The scorers that raise it.

    Examples
    --------
    The usual cause is that the groups did not reach the scorer:

    >>> from sklearn.cluster import KMeans
    >>> from sklearn.model_selection import cross_val_score
    >>> from skfair.metrics import balance_scorer
    >>> cross_val_score(KMeans(2), [[0], [1], [8], [9]], scoring=balance_scorer, cv=2)
    Traceback (most recent call last):
    skfair.exceptions.ScoringError: ... It got no sensitive_features. ...
    """
