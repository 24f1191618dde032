"""Deep clustering with fairoids, a baseline."""

from skfair._utils._public import public
from skfair.cluster._deep import DeepClusterer


@public("skfair.cluster")
class FairoidClustering(DeepClusterer):
    """Deep clustering with each centre equally far from every group's mean.

    A pretrained VAE is sharpened around centres, within each group. A group's mean in
    the embedding is its fairoid, and the fairness loss is the KL from equal shares to
    each centre's soft assignment to the fairoids. Wang and Davidson smooth that
    assignment to get their target; equal shares are the limit of the smoothing.

    It is a baseline. Means say nothing of what lies within a cluster, so the loss can
    be 0 while the groups are easy to tell apart. :class:`FairFrechetClustering` hides
    them.

    Parameters
    ----------
    n_clusters : int, default=8
    fairness_weight : float, default=1.0
        The weight of the fairness loss. 0 ignores the groups.
    latent_dim : int or "auto", default="auto"
        The columns of the embedding; "auto" is 16, or fewer if `X` has fewer.
    image_shape : tuple, default=None
        (height, width) or (height, width, channels) if the rows are flattened images.
    encoder : torch.nn.Module, default=None
        A network to put in front. A copy is fine-tuned, unless it is frozen.
    sampler : imbalanced-learn sampler, "auto" or None, default="auto"
        It picks each epoch's rows by their groups; "auto" makes the groups equal.
    max_epochs : int, default=10
        The epochs of pretraining, and of clustering.
    batch_size : int, default=256
    learning_rate : float, default=0.003
    device : str, default="auto"
        "cpu", "cuda", "cuda:1" or "mps". "auto" takes a GPU, if there is one, for
        images or an `encoder`.
    random_state : int, RandomState instance or None, default=None
    verbose : int, default=0
        1 shows progress bars.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
    cluster_centers_ : ndarray of shape (n_clusters, latent_dim)
        The clusters' means in the embedding.
    groups_ : ndarray of shape (n_groups,) or None
    history_ : list of dict
        For each epoch, its "stage", "epoch", total "loss" and the loss's terms.
    n_iter_ : int
        The epochs of both stages.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)

    References
    ----------
    Wang and Davidson (2019). Towards fair deep clustering with multi-state protected
    variables. arXiv:1901.10053.

    Examples
    --------
    >>> from skfair.cluster import FairoidClustering
    >>> from skfair.datasets import make_fair_blobs
    >>> X, _, a = make_fair_blobs(300, 5, random_state=0)
    >>> model = FairoidClustering(3, max_epochs=3, random_state=0)
    >>> model.fit(X, sensitive_features=a).transform(X).shape
    (300, 5)
    """

    @property
    def _method(self) -> str:
        return "fairoid"
