"""Deep clustering with fairoids, a baseline."""

from skfair._utils._public import public
from skfair.cluster._deep import DeepClusterer


@public("skfair.cluster")
class FairoidClustering(DeepClusterer):
    """Deep clustering with each centre equally far from every group's mean.

    A pretrained VAE is sharpened around centres, within each group. A group's mean in
    the embedding is its fairoid, and the fairness loss is the KL from equal shares to
    each centre's soft assignment to the fairoids. Wang and Davidson approach equal
    shares through a smoothed copy of that assignment; here they are the target itself.

    It is a baseline. Means say nothing of what lies within a cluster, so the loss can
    be 0 while the groups are easy to tell apart. :class:`FairFrechetClustering` hides
    them.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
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
        The rows in one training step.
    learning_rate : float, default=0.003
        The peak step size of the AdamW optimiser.
    device : str, default="auto"
        "cpu", "cuda", "cuda:1" or "mps". "auto" takes a GPU, if there is one, for
        images or an `encoder`.
    random_state : int, RandomState instance or None, default=None
        An int makes the result repeat, for one device and thread count.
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
    n_iter_ : int
        The epochs of both stages.
    n_features_in_ : int
        The number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if `X` was a frame whose column names are all strings.

    See Also
    --------
    FairFrechetClustering : The recommended deep estimator.
    AdversarialFairClustering : A baseline with a critic on the soft assignments.

    References
    ----------
    Wang and Davidson (2019). Towards fair deep clustering with multi-state protected
    variables. arXiv:1901.10053.

    Examples
    --------
    The groups are needed in training, but not for new rows:

    >>> from skfair.cluster import FairoidClustering
    >>> from skfair.datasets import make_fair_blobs
    >>> X, _, a = make_fair_blobs(300, 5, random_state=0)
    >>> model = FairoidClustering(3, max_epochs=3, random_state=0)
    >>> model = model.fit(X, sensitive_features=a)
    >>> model.predict_proba(X[:4]).shape, model.transform(X[:4]).shape
    ((4, 3), (4, 5))
    """

    @property
    def _method(self) -> str:
        return "fairoid"
