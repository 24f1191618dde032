"""Each loss against a value worked out by hand."""

from math import exp, log
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.linalg import sqrtm
from torch.testing import assert_close

from skfair.nn import _losses as losses
from skfair.nn._centroids import PaperStage
from skfair.nn._layers import reverse_gradient
from skfair.nn._neighbors import nearest_neighbors

T = torch.tensor
ONE_CLUSTER = T([[[1.0, 0]], [[1, 0]], [[0, 1]], [[0, 1]]])


def test_equation_2():
    # Kernels 1/2 and 1/5; with alpha = 3, (3/4)^2 and (3/7)^2.
    z, centers = T([[1.0]]), T([[0.0], [3]])
    assert_close(losses.soft_assignment(z, centers), T([[5 / 7, 2 / 7]]))
    assert_close(losses.soft_assignment(z, centers, alpha=3), T([[49 / 65, 16 / 65]]))


def test_equation_3_sharpens_within_groups():
    p, members = T([[0.8, 0.2], [0.4, 0.6], [0.9, 0.1]]), T([[1.0, 0], [1, 0], [0, 1]])
    expected = T([[32 / 35, 3 / 35], [8 / 35, 27 / 35], [0.9, 0.1]])
    assert_close(losses.sharpened_target(p, members), expected)


def test_equation_4():
    found = losses.clustering_loss(T([[0.5, 0.5]]), T([[0.75, 0.25]]))
    assert found == pytest.approx(0.75 * log(1.5) + 0.25 * log(0.5))


def test_equation_5():
    # N(1, 1) and N(3, 4): log 2 + 5/8 - 1/2 one way, -log 2 + 4 - 1/2 the other.
    mu, sigma = T([[0.0], [2], [3], [3]]), T([[1.0], [1], [1], [3]])
    assert losses.paper_fairness_loss(mu, sigma, ONE_CLUSTER) == pytest.approx(29 / 16)
    assert losses.paper_fairness_loss(mu[:2], sigma[:2], ONE_CLUSTER[:2]) == 0


def test_equation_6_is_the_sum_of_4_and_5():
    mu, sigma = T([[0.0], [2], [3], [3]]), T([[1.0], [1], [1], [3]])
    stage = PaperStage.__new__(PaperStage)
    vars(stage).update(
        views=lambda *_: None,
        network=SimpleNamespace(
            encode=lambda _: (mu, sigma), decode=lambda z, _: z, centers=T([[9.0], [9]])
        ),
        _session=SimpleNamespace(group_codes=T([0, 0, 1, 1]), n_groups=2),
        _targets=T([[1.0, 0]] * 4),
        _components=mu,
        _weight=1.0,
    )
    assert sum(stage.forward(None, torch.arange(4)).values()) == pytest.approx(
        log(2) + 29 / 16
    )


def frechet_loss(z, labels, groups):
    clusters, members = torch.eye(2)[labels], torch.eye(2)[groups]
    shares = clusters.T @ members / clusters.sum(dim=0)[:, None]
    return losses.frechet_loss(z, clusters, members - shares[labels])


def test_equation_5_misses_the_spread_of_the_rows():
    mu, sigma = T([[-1.0], [1], [-7], [7]]), torch.full((4, 1), 1e-4)
    assert losses.paper_fairness_loss(mu, sigma, ONE_CLUSTER) == 0


@pytest.mark.parametrize(("shift", "correlation"), [(0, 0), (0.3, 0), (0, 0.4)])
def test_frechet_loss_is_near_the_frechet_distance(shift, correlation):
    """Each group against the standard normal that they make together, in 2 columns."""
    rng, rows = np.random.default_rng(0), torch.arange(2000)
    mean, covariance = np.array([shift, 0]), np.eye(2) + correlation * np.eye(2)[::-1]
    z = rng.normal(size=(1000, 2))
    z = (z - z.mean(axis=0)) @ np.linalg.inv(sqrtm(np.cov(z.T))) @ sqrtm(covariance)
    z = torch.tensor(np.r_[z + mean, z * [1, -1] - mean]).float()
    distance = shift**2 + np.trace(np.eye(2) + covariance - 2 * sqrtm(covariance))
    found = losses.frechet_loss(
        z, torch.ones(2000, 1), torch.eye(2)[rows // 1000] - 0.5
    )
    # Taken twice, within the one cluster and overall, and per column.
    assert found == pytest.approx(distance, rel=0.1, abs=0.005)


def test_frechet_loss_ignores_a_difference_in_make_up():
    rows = torch.arange(1000)
    labels = rows // 500
    groups = ((rows % 10 == 0) ^ (labels == 1)).long()
    z = torch.randn(1000, 2, generator=torch.Generator().manual_seed(0))
    z[:, 0] = 2 * labels - 1
    assert abs(frechet_loss(z, labels, groups)) < 0.01


def test_fairoid_loss():
    # The soft assignment is (5/7, 2/7), as in equation 2.
    found = losses.fairoid_loss(T([[1.0]]), T([[0.0], [3]]))
    assert found == pytest.approx((log(7 / 10) + log(7 / 4)) / 2)


def test_equidistant_fairoids_can_be_separable():
    """The paper's section 5.2: two clusters, with the groups apart across both."""
    rows = torch.arange(400)
    labels, groups = rows % 2, rows // 200
    noise = torch.randn(400, 2, generator=torch.Generator().manual_seed(0))
    z = 10 * torch.stack([labels, groups], dim=1) + noise
    centers, fairoids = (
        torch.stack([z[codes == i].mean(dim=0) for i in (0, 1)])
        for codes in (labels, groups)
    )
    assert losses.fairoid_loss(centers, fairoids) < 1e-3
    assert z[groups == 0, 1].max() < z[groups == 1, 1].min()
    assert frechet_loss((z - z.mean(dim=0)) / z.std(dim=0), labels, groups) > 0.5


def test_contrastive_loss_has_no_rivals_from_other_groups():
    codes = torch.eye(3)
    assert losses.contrastive_loss(codes, codes, T([0, 1, 2])) == 0
    assert losses.contrastive_loss(codes, codes, T([0, 0, 0])) == pytest.approx(
        log(1 + 2 * exp(-2))
    )


def test_prior_and_structure_losses():
    assert losses.prior_loss(T([[1.0]]), T([[2.0]])) == pytest.approx(2 - log(2))
    assert losses.structure_loss(torch.eye(2), T([[1.0, 0], [1, 0]]), T([0, 0])) == 0.5


def test_gradient_reversal():
    x = T(2.0, requires_grad=True)
    (reverse_gradient(x, 3) ** 2).backward()
    assert x.grad == -12


def test_neighbors_match_brute_force():
    points, groups = (
        torch.rand(700, 3, generator=torch.Generator().manual_seed(0)),
        torch.arange(700) // 600,
    )
    apart = (
        torch.cdist(points.double(), points.double())
        + 9 * (groups[:, None] != groups)
        + 9 * torch.eye(700)
    )
    assert (
        nearest_neighbors(points, groups, 2) == apart.argsort()[:, :2].numpy()
    ).mean() > 0.999
