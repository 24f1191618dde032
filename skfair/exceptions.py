"""The errors and warnings that skfair raises."""

__all__ = [
    "InfeasibleConstraintsError",
    "MissingSensitiveFeaturesWarning",
    "ScoringError",
]


class InfeasibleConstraintsError(ValueError):
    """No clustering of these rows meets the bounds that were asked for."""


class MissingSensitiveFeaturesWarning(UserWarning):
    """An estimator was fitted without groups, so its clusters may be unfair."""


class ScoringError(RuntimeError):
    """A fairness scorer could not score.

    It stops a search whatever the ``error_score``, since a search in which all scores
    are NaN would return its first candidate as the best.
    """
