"""Deep clustering whose embedding does not give the group away."""

from numbers import Real
from typing import Any, ClassVar

from skfair._utils._public import public
from skfair._utils._sklearn import Interval, StrOptions
from skfair._utils._typing import Seed
from skfair.cluster._deep import DeepClusterer


@public("skfair.cluster")
class FairFrechetClustering(DeepClusterer):
    """Deep clustering of tables, embeddings or images that hides the group.

    It learns clusters that are free of the groups' effect, and an embedding in which
    the groups look alike within each cluster. The groups are used in training only: the
    encoder never sees them, so :meth:`transform` and :meth:`predict` need none.

    The clusters come from a Gaussian mixture in which each group has its own offset and
    its own make-up, or from a code learnt from each row's neighbours if that does
    better. They are taught to a classifier. Then an encoder learns what varies within
    each cluster, against a Fréchet loss and a critic that look for the group. Hiding
    is learnt, not guaranteed: measure it on new rows with
    :func:`~skfair.metrics.identifiability_score`. Only `delta` is a hard promise.

    :meth:`predict_proba` is scaled so that its mean confidence is the share of a
    cluster's links to nearest neighbours that stay in the cluster.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    fairness_weight : float, default=1.0
        How hard the embedding hides the group, at the cost of detail. Little more is
        hidden above 1. 0 ignores the groups, in the clusters too.
    latent_dim : int or "auto", default="auto"
        The columns of the embedding. "auto" gives ``n_clusters - 1`` to the cluster
        and 16 to what varies within it, or fewer if `X` has fewer.
    image_shape : tuple, default=None
        (height, width) or (height, width, channels) if the rows are flattened images.
        Otherwise the columns are standardised if one would swamp the rest.
    encoder : torch.nn.Module, default=None
        A network to put in front. It gets `X` unscaled, as float32, and images as
        (n, channels, height, width). A copy is fine-tuned; call
        ``encoder.requires_grad_(False)`` to freeze it.
    objective : {"frechet", "paper"}, default="frechet"
        "paper" trains equations 2 to 6 of the paper on a pretrained VAE instead.
    delta : float in [0, 1), default=None
        A hard bound: a group's share of each cluster lies between ``1 - delta`` times
        and ``1 / (1 - delta)`` times its share of all rows. :meth:`predict` then needs
        the groups. None sets no bound.
    sampler : imbalanced-learn sampler, "auto" or None, default="auto"
        It picks each epoch's rows by their groups alone, as ``RandomOverSampler``
        ("auto") and ``RandomUnderSampler`` do. None keeps the groups' own sizes.
    max_epochs : int, default=10
        The epochs of each stage. An epoch repeats small data and samples large data.
    batch_size : int, default=256
        The rows in one training step.
    learning_rate : float, default=0.003
        The peak step size of the AdamW optimiser.
    device : str, default="auto"
        "cpu", "cuda", "cuda:1" or "mps". "auto" takes a GPU, if there is one, for
        images or an `encoder`. A fitted model runs on the CPU where its device is
        absent.
    random_state : int, RandomState instance or None, default=None
        It fixes the result for one device and thread count.
    verbose : int, default=0
        1 shows progress bars.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each training row.
    cluster_centers_ : ndarray of shape (n_clusters, latent_dim)
        The clusters' means in the embedding.
    groups_ : ndarray of shape (n_groups,) or None
        The groups seen in :meth:`fit`, or None if it was given none.
    history_ : list of dict
        For each epoch, its "stage", "epoch", total "loss" and the loss's terms.
    max_violation_ : float
        The most rows by which a count misses its bound, if `delta` is set.
    n_iter_ : int
        The epochs of all stages.
    n_features_in_ : int
        The number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if `X` was a frame whose column names are all strings.

    See Also
    --------
    skfair.preprocessing.FrechetAligner : For when every new row's group is at hand.
    skfair.metrics.identifiability_score : Measures what is left of the group.

    References
    ----------
    Anonymous. Computational-Unidentifiability in Representation for Fair Downstream
    Tasks.

    Examples
    --------
    The groups of these three classes lie so far apart that k-means splits the groups:

    >>> from sklearn.cluster import KMeans
    >>> from skfair.cluster import FairFrechetClustering
    >>> from skfair.datasets import make_fair_blobs
    >>> from skfair.metrics import matched_accuracy_score
    >>> X, y, a = make_fair_blobs(300, 5, group_shift=10, random_state=0)
    >>> matched_accuracy_score(y, KMeans(3, random_state=0).fit_predict(X)) < 0.7
    True

    This estimator is told the groups in training, and then does without them:

    >>> model = FairFrechetClustering(3, max_epochs=3, random_state=0)
    >>> model = model.fit(X, sensitive_features=a)
    >>> matched_accuracy_score(y, model.predict(X))
    1.0

    The embedding has two columns for the cluster, and five for what varies within it:

    >>> model.transform(X).shape
    (300, 7)
    """

    _parameter_constraints: ClassVar = {
        **DeepClusterer._parameter_constraints,
        "objective": [StrOptions({"frechet", "paper"})],
        "delta": [Interval(Real, 0, 1, closed="left"), None],
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        fairness_weight: float = 1.0,
        latent_dim: int | str = "auto",
        image_shape: tuple[int, ...] | None = None,
        encoder: Any = None,
        objective: str = "frechet",
        delta: float | None = None,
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
        self.objective = objective
        self.delta = delta
        self.sampler = sampler
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    @property
    def _method(self) -> str:
        return self.objective
