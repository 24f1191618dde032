"""Fair clustering estimators."""

from skfair.cluster._fair_assignment import FairAssignment, fair_assignment
from skfair.cluster._kmeans import FairKMeans
from skfair.cluster._kmedian import FairKMedian

__all__ = ["FairAssignment", "FairKMeans", "FairKMedian", "fair_assignment"]
