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


class ScoringError(BaseException):
    """A fairness scorer could not score, so the search that called it must stop.

    scikit-learn turns any ``Exception`` from a scorer into a NaN score, and a search
    in which all scores are NaN returns its first candidate as the best. This class
    derives from ``BaseException`` to get past that handler; catch it by name.
    """
