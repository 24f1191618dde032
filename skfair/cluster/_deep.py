"""What the deep estimators share. torch is imported only when one is used."""

from abc import abstractmethod
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.utils import Tags, check_array, check_scalar
from sklearn.utils.validation import check_is_fitted

from skfair._assignment._costs import Costs
from skfair._assignment._feasibility import tightened
from skfair._assignment._infeasible import require_feasible
from skfair._assignment._solve import solve
from skfair._data._groups import Groups, read_groups
from skfair._mixture._scaling import MOST_DENSE_COLUMNS
from skfair._utils._random import even_sample, make_rng
from skfair._utils._sklearn import HasMethods, Interval, StrOptions
from skfair._utils._typing import Array, DataLike, Matrix, Seed
from skfair.cluster._base import FairClusterer

if TYPE_CHECKING:
    from skfair.nn._model import Model

# Epochs have a bounded size, so more rows would mostly cost memory.
_MOST_TRAINING_ROWS = 80_000


class DeepClusterer(FairClusterer):
    """A network that gives an embedding and each cluster's probability.

    A row's cost in a cluster is minus its log-probability, so the priced solver can
    keep every cluster in use and hold bounds.
    """

    __metadata_request__predict_proba: ClassVar = {"sensitive_features": True}
    _parameter_constraints: ClassVar = {
        **FairClusterer._parameter_constraints,
        "fairness_weight": [Interval(Real, 0, None, closed="left")],
        "latent_dim": [
            Interval(Integral, 2, None, closed="left"),
            StrOptions({"auto"}),
        ],
        "image_shape": [tuple, list, None],
        "encoder": [HasMethods(["forward", "state_dict"]), None],
        "sampler": [HasMethods(["fit_resample"]), StrOptions({"auto"}), None],
        "max_epochs": [Interval(Integral, 1, None, closed="left")],
        "batch_size": [Interval(Integral, 2, None, closed="left")],
        "learning_rate": [Interval(Real, 0, None, closed="neither")],
        "device": [str],
    }
    _learns_embedding = True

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
    @abstractmethod
    def _method(self) -> str:
        """The name by which `train_model` knows the objective."""

    def _fit(self, X: Matrix, groups: Groups) -> None:
        uses_groups = hasattr(self, "assign")
        bounded = groups if uses_groups else Groups.single(X.shape[0])
        feasible = require_feasible(self._request(bounded, self.n_clusters))
        self._encoder, self._batch_size = self.encoder, self.batch_size
        self._train(X, groups)

        z, log_p = self._embed(X)
        costs = _log_costs(log_p, bounded)
        solution = solve(tightened(feasible), feasible, costs)
        labels = solution.labels(costs)
        centers, self._covariances = _gaussians(z, labels, log_p.argmax(axis=1))
        self._store(solution.rule(), centers, labels, uses_groups=uses_groups)
        self._group_shares = groups.totals / X.shape[0]
        self._cluster_shares = np.bincount(labels) / len(labels)
        if uses_groups:
            self.max_violation_ = feasible.constraints.violation(solution.counts)
        self.n_iter_ = len(self.history_)

    def _train(self, X: Matrix, groups: Groups) -> None:
        from skfair.nn._device import pick_device
        from skfair.nn._model import train_model
        from skfair.nn._trainer import Session

        rng = make_rng(self.random_state)
        codes = groups.codes if self.fairness_weight else np.zeros_like(groups.codes)
        is_large = X.shape[0] > _MOST_TRAINING_ROWS
        rows = even_sample(codes, _MOST_TRAINING_ROWS, rng) if is_large else slice(None)
        # A table's steps are too small to keep a GPU busy.
        is_table = self.image_shape is None and self.encoder is None
        device = "cpu" if is_table and self.device == "auto" else self.device
        session = Session(
            codes[rows],
            self.sampler,
            self.max_epochs,
            self.batch_size,
            self.learning_rate,
            pick_device(device),
            rng,
            self.verbose,
        )
        self._model = train_model(
            X[rows],
            session,
            method=self._method,
            n_clusters=self.n_clusters,
            weight=self.fairness_weight,
            latent_dim=self.latent_dim,
            image_shape=self.image_shape,
            encoder=self.encoder,
        )._asdict()
        self.history_ = session.history

    def transform(self, X: DataLike) -> Array:
        """Return the embedding of each row; no groups are needed.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows with the columns seen in :meth:`fit`.

        Returns
        -------
        Z : ndarray of shape (n_samples, latent_dim)
            The embedding.
        """
        return self._points(X)

    def predict_proba(
        self, X: DataLike, *, sensitive_features: DataLike = None
    ) -> Array:
        """Return each cluster's probability.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows with the columns seen in :meth:`fit`. With 256 columns or fewer they
            must be dense.
        sensitive_features : array-like of shape (n_samples,), default=None
            The group of each row. Needed only if the model has hard bounds.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_clusters)
            Each row sums to 1.
        """
        # scikit-learn's checks fail any clusterer that answers for a narrow matrix.
        if sparse.issparse(X) and X.shape[1] <= MOST_DENSE_COLUMNS:
            raise TypeError(
                f"predict_proba takes sparse rows only with over {MOST_DENSE_COLUMNS} "
                f"columns, and these have {X.shape[1]}. Pass X.toarray()."
            )
        costs, _ = self._new_costs(X, sensitive_features)
        return costs.probabilities(self._rule["prices"], 1.0)

    def inverse_transform(
        self, Z: DataLike, *, sensitive_features: DataLike = None
    ) -> Array:
        """Decode embeddings into rows.

        Parameters
        ----------
        Z : array-like of shape (n_samples, latent_dim)
            Points of the embedding, such as :meth:`transform` returns.
        sensitive_features : array-like of shape (n_samples,), default=None
            The group in whose style each row is decoded. Without it the result is the
            mean over the groups, weighted by their sizes.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
            The decoded rows, in the units of the data.
        """
        check_is_fitted(self)
        z = check_array(Z, input_name="Z")
        if z.shape[1] != self._n_features_out:
            raise ValueError(
                f"Z has {z.shape[1]} columns, but the embedding has "
                f"{self._n_features_out}."
            )
        if sensitive_features is not None and self.groups_ is not None:
            groups = read_groups(
                sensitive_features,
                Z,
                known=self.groups_,
                known_columns=self._group_columns,
            )
            return self._decode(z, groups.codes)
        shares = enumerate(self._group_shares)
        return sum(share * self._decode(z, np.full(len(z), g)) for g, share in shares)  # type: ignore[return-value]

    def sample(
        self, n_samples: int = 1, *, random_state: Seed = None
    ) -> tuple[Array, Array]:
        """Generate rows that favour no group.

        Each embedding is drawn from its cluster's Gaussian, and the groups take turns:
        row ``i`` is decoded in the style of ``groups_[i % n_groups]``.

        Parameters
        ----------
        n_samples : int, default=1
            How many rows to generate.
        random_state : int, RandomState instance or None, default=None
            Seeds the draw. None uses the estimator's `random_state`.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
            The generated rows.
        labels : ndarray of shape (n_samples,)
            The cluster that each row was drawn from.
        """
        check_is_fitted(self)
        check_scalar(n_samples, "n_samples", Integral, min_val=1)
        rng = make_rng(self.random_state if random_state is None else random_state)
        labels = rng.choice(
            len(self._cluster_shares), n_samples, p=self._cluster_shares
        )
        z = self.cluster_centers_[labels].astype(np.float64)
        for cluster, covariance in enumerate(self._covariances):
            own, origin = labels == cluster, np.zeros(len(covariance))
            z[own] += rng.multivariate_normal(origin, covariance, own.sum())
        return self._decode(z, np.arange(n_samples) % len(self._group_shares)), labels

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def _n_features_out(self) -> int:
        return int(self.cluster_centers_.shape[1])

    def _network(self) -> "Model":  # noqa: UP037 - `inspect.signature` would need torch
        from skfair.nn._model import Model

        return Model(**self._model)

    def _embed(self, X: Array) -> tuple[Array, Array]:
        return self._network().embed(X, self._encoder, self.device, self._batch_size)

    def _decode(self, z: Array, groups: Array) -> Array:
        # With fairness_weight=0 the decoder knows one group.
        groups = groups % self._model["layout"]["n_groups"]
        return self._network().decode(z, groups, self._encoder)

    def _points(self, X: DataLike) -> Matrix:
        return self._embed(super()._points(X))[0]

    def _rule_costs(self, data: Matrix, groups: Groups) -> Costs:
        return _log_costs(self._embed(data)[1], groups)


def _gaussians(z: Array, labels: Array, likeliest: Array) -> tuple[Array, Array]:
    """Each cluster's mean and covariance, without the rows that bounds moved in."""
    means, covariances = [], []
    for cluster in range(labels.max() + 1):
        own = labels == cluster
        stayed = own & (likeliest == cluster)
        points = z[stayed if stayed.any() else own]
        means.append(points.mean(axis=0, dtype=np.float64))
        covariances.append(np.cov(points.T, bias=True))
    return np.array(means, z.dtype), np.array(covariances)


def _log_costs(log_p: Array, groups: Groups) -> Costs:
    # Rounded, so that identical rows stay identical whatever batch they were in.
    return Costs.of_matrix(
        -log_p.astype(np.float32).round(4), groups.codes, len(groups)
    )
