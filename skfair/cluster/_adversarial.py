"""Deep Fair Clustering (DFC), the adversarial baseline."""

from typing import Any

from skfair._utils._public import public
from skfair._utils._typing import Seed
from skfair.cluster._deep import DeepClusterer


@public("skfair.cluster")
class AdversarialFairClustering(DeepClusterer):
    """Deep Fair Clustering (Li, Zhao and Liu, 2020).

    A pretrained VAE is sharpened around centres, within each group. A critic behind
    gradient reversal tries to tell the group from the soft assignment, and a frozen
    teacher for each group (k-means on its pretrained latents) keeps its rows' pairwise
    structure. It is a baseline: :class:`FairFrechetClustering` is more accurate, and
    hides the group in the embedding too.

    Parameters
    ----------
    n_clusters : int, default=8
    fairness_weight : float, default=1.0
        The weight of the critic's gradient. 0 ignores the groups.
    latent_dim : int or "auto", default="auto"
        The columns of the embedding; "auto" is 16, or fewer if `X` has fewer.
    image_shape, encoder, sampler, max_epochs, batch_size, learning_rate, device
        As in :class:`FairFrechetClustering`.
    random_state, verbose
        As in :class:`FairFrechetClustering`.

    Attributes
    ----------
    labels_, cluster_centers_, groups_, history_, n_iter_
        As in :class:`FairFrechetClustering`.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        fairness_weight: float = 1.0,
        latent_dim: int | str = "auto",
        image_shape: tuple[int, ...] | None = None,
        encoder: Any = None,
        sampler: Any = "auto",
        max_epochs: int = 10,
        batch_size: int = 256,
        learning_rate: float = 3e-3,
        device: str = "auto",
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.fairness_weight = fairness_weight
        self.latent_dim = latent_dim
        self.image_shape = image_shape
        self.encoder = encoder
        self.sampler = sampler
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    @property
    def _method(self) -> str:
        return "adversarial"
