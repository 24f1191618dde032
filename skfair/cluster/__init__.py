"""Fair clustering estimators."""

from skfair.cluster._adversarial import AdversarialFairClustering
from skfair.cluster._anticlustering import FairAnticlustering
from skfair.cluster._fair_assignment import FairAssignment, fair_assignment
from skfair.cluster._fairlet import FairletClustering
from skfair.cluster._fairoid import FairoidClustering
from skfair.cluster._frechet import FairFrechetClustering
from skfair.cluster._kmeans import FairKMeans
from skfair.cluster._kmedian import FairKMedian
from skfair.cluster._online import OnlineAssigner
from skfair.cluster._socially_fair import SociallyFairKMeans
from skfair.cluster._spectral import FairSpectralClustering
from skfair.cluster._variational import VariationalFairClustering

__all__ = [
    "AdversarialFairClustering",
    "FairAnticlustering",
    "FairAssignment",
    "FairFrechetClustering",
    "FairKMeans",
    "FairKMedian",
    "FairSpectralClustering",
    "FairletClustering",
    "FairoidClustering",
    "OnlineAssigner",
    "SociallyFairKMeans",
    "VariationalFairClustering",
    "fair_assignment",
]
