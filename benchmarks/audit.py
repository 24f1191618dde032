"""How often the audit says "fail", in simulation: python -m benchmarks.audit [RUNS]"""

import itertools
import sys
from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import train_test_split

from benchmarks.harness import markdown
from benchmarks.setups import load
from skfair._data._labels import object_array
from skfair.cluster import FairKMeans
from skfair.inspection import AuditReport, audit
from skfair.inspection._cells import judge


@dataclass
class Population:
    """Each group's chance of each cluster, and the rows drawn from each group."""

    rates: np.ndarray  # (n_clusters, n_groups)
    totals: np.ndarray
    column_sizes: tuple[int, ...]
    delta: float | str = "auto"

    def table(self, rng):
        """One sample's counts, and the sums of its squared weights."""
        counts = rng.multinomial(self.totals, self.rates.T).T
        return counts, counts

    def failure_rate(self, n_runs: int, seed: int = 0) -> float:
        """The share of samples that fail; only the table of counts decides that."""
        rng = np.random.default_rng(seed)
        groups = object_array(list(itertools.product(*map(range, self.column_sizes))))
        clusters, columns = np.arange(len(self.rates)), range(len(self.column_sizes))
        options = {"columns": tuple(columns), "delta": self.delta, "alpha": 0.05}
        n_failed = 0
        for _ in range(n_runs):
            sums = np.array(self.table(rng))
            sums = sums[:, sums[0].any(axis=1)]
            counts, squares = np.pad(sums, [(0, 0), (0, 1), (0, 0)])  # no noise
            names = clusters[: len(counts) - 1]
            found = judge(counts, names, groups, squares=squares, **options)
            report = AuditReport({}, None, None, **options, **found._asdict())
            n_failed += report.status == "fail"
        return n_failed / n_runs


@dataclass
class Survey(Population):
    """Rows whose weights are log-normal, about a mean for each cell.

    A cell with a high mean is sampled sparsely, so the weighted rates are `rates`.
    """

    spread: float = 0.0
    means: np.ndarray | float = 1.0

    def table(self, rng):
        chances = self.rates / self.means
        counts = rng.multinomial(self.totals, (chances / chances.sum(axis=0)).T).T
        cells = np.arange(counts.size).repeat(counts.ravel())
        means = np.broadcast_to(1000 * self.means, counts.shape).ravel()
        weights = means[cells] * rng.lognormal(0, self.spread, len(cells))
        return [
            np.bincount(cells, values, counts.size).reshape(counts.shape)
            for values in (weights, weights**2)
        ]


def survey(population, spread, heavy=()):
    """A survey of `population` whose rows weigh 10 times more in the cells `heavy`."""
    means = np.ones(population.rates.shape)
    means[heavy] = 10
    return Survey(**vars(population), spread=spread, means=means)


def alternating(sizes, *shares, ratio=0.8, delta="auto"):
    """Clusters in which the first column's groups take turns at a lower rate.

    `sizes` come in equal pairs, and `shares` has each column's groups' weights.
    """
    weights = np.prod(list(itertools.product(*shares)), axis=1)
    first = np.arange(len(weights)) // (len(weights) // len(shares[0]))
    is_low = (np.arange(len(sizes))[:, None] + first) % 2
    rates = np.where(is_low, ratio, 1) * np.array(sizes)[:, None]
    totals = np.rint(weights / weights.sum() * sum(sizes)).astype(int)
    return Population(rates / rates.sum(axis=0), totals, tuple(map(len, shares)), delta)


def one_cluster(ratio, n_clusters=5, size=2000, share=0.5):
    """One cluster has `ratio`, and the others make up for it in equal parts."""
    shares = np.array([share, 1 - share])
    first = np.array([ratio, 1]) / (shares @ [ratio, 1]) / n_clusters
    rates = np.vstack([first, *[(1 - first) / (n_clusters - 1)] * (n_clusters - 1)])
    return Population(rates, np.rint(shares * size * n_clusters).astype(int), (2,))


EVEN, RACE = [1, 1], [85, 10, 3, 1, 1]
ON_THE_BOUND = {
    "1 of 5 x 2,000; 2 groups": one_cluster(0.8),
    "1 of 2 x 2,000; 2 groups": one_cluster(0.8, 2),
    "1 of 5 x 200,000; 2 groups": one_cluster(0.8, size=200_000),
    "1 of 5 x 20,000; a group of 1%": one_cluster(0.8, size=20_000, share=0.01),
    "all 2 x 1,000; 2 groups": alternating([1000] * 2, EVEN),
    "all 4 x 100,000; 2 groups": alternating([100_000] * 4, EVEN),
    "all 10 x 2,000; 2 groups": alternating([2000] * 10, EVEN),
    "all 100 x 10; 2 groups": alternating([10] * 100, EVEN),
    "all 100 x 10,000; 2 groups": alternating([10_000] * 100, EVEN),
    "all 1,000 x 4; 2 groups": alternating([4] * 1000, EVEN),
    "all 8, of 10 to 10,000; 2 groups": alternating(
        np.repeat([10, 100, 1000, 10_000], 2), EVEN
    ),
    "all 20 x 500; a group of 1%": alternating([500] * 20, [99, 1]),
    "all 20 x 500; a group of 3 rows": alternating([500] * 20, [5000, 4997, 3]),
    "all 10 x 10,000; 3 groups": alternating([10_000] * 10, [1] * 3),
    "all 10 x 10,000; 10 groups": alternating([10_000] * 10, [1] * 10),
    "all 20 x 200; 40 groups": alternating([200] * 20, 1 / np.arange(1, 41)),
    "all 10 x 3,000; 2 x 5 groups": alternating([3000] * 10, [1, 2], RACE),
    "all 6 x 20,000; 2 x 2 x 2 groups": alternating([20_000] * 6, EVEN, EVEN, EVEN),
    "all 10 x 2,000; delta=0.2": alternating([2000] * 10, EVEN, ratio=2 / 3, delta=0.2),
    "all 10 x 200; 5 groups, delta=0": alternating([200] * 10, RACE, ratio=1, delta=0),
}
SURVEYS_ON_THE_BOUND = {
    "1 of 5 x 2,000; equal weights": survey(one_cluster(0.8), 0),
    "1 of 5 x 2,000; spread 1": survey(one_cluster(0.8), 1),
    "all 10 x 500; spread 1": survey(alternating([500] * 10, EVEN), 1),
    "all 10 x 500; spread 2": survey(alternating([500] * 10, EVEN), 2),
    "all 100 x 10; spread 1": survey(alternating([10] * 100, EVEN), 1),
    "all 10 x 500; a heavy group": survey(
        alternating([500] * 10, EVEN), 0.5, np.s_[:, 0]
    ),
    "all 10 x 500; a heavy cell": survey(alternating([500] * 10, EVEN), 0.5, (1, 0)),
    "all 10 x 500; 5 groups, two heavy clusters": survey(
        alternating([500] * 10, RACE), 0.5, np.s_[:2]
    ),
    "all 10 x 500; 2 x 5 groups, spread 1": survey(
        alternating([500] * 10, EVEN, RACE), 1
    ),
    "all 10 x 200; 5 groups, delta=0, two heavy clusters": survey(
        alternating([200] * 10, RACE, ratio=1, delta=0), 0.5, np.s_[:2]
    ),
}
OUTSIDE = {
    "0.7 in 1 of 5 x 2,000; 2 groups": one_cluster(0.7),
    "0.7 in 1 of 5 x 2,000; a group of 1/3": one_cluster(0.7, share=1 / 3),
    "0.7 in 1 of 5 x 2,000; a group of 10%": one_cluster(0.7, share=0.1),
    "0.7 in all 10 x 2,000; 2 x 5 groups": alternating(
        [2000] * 10, EVEN, RACE, ratio=0.7
    ),
    "0.7 in 1 of 5 x 2,000; weights of spread 0.5": survey(one_cluster(0.7), 0.5),
    "0.6 in all 50 x 100; 2 groups": alternating([100] * 50, EVEN, ratio=0.6),
    "0.2 in all 100 x 10; 2 groups": alternating([10] * 100, EVEN, ratio=0.2),
}


def held_out_statuses(delta, n_splits=50):
    """Fit on one half of Adult, and audit the predictions for the other."""
    adult = load("Adult")
    statuses = []
    for seed in range(n_splits):
        X_fit, X_new, fit, new = train_test_split(
            adult.X, adult.groups, test_size=0.5, random_state=seed
        )
        model = FairKMeans(10, delta=delta, n_init=1, random_state=seed)
        model.fit(X_fit, sensitive_features=fit)
        labels = model.predict(X_new, sensitive_features=new)
        statuses.append(audit(None, labels, sensitive_features=new, delta=delta).status)
    return {name: statuses.count(name) for name in ("pass", "inconclusive", "fail")}


if __name__ == "__main__":
    n_runs = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    for title, populations in [
        ("on the bound", ON_THE_BOUND),
        ("weighted", SURVEYS_ON_THE_BOUND),
        ("ratio", OUTSIDE),
    ]:
        rows = [
            {title: name, "fail": f"{population.failure_rate(n_runs):.1%}"}
            for name, population in populations.items()
        ]
        print(markdown(rows), flush=True)
    print(markdown([{"delta": d, **held_out_statuses(d)} for d in ("auto", 0.2)]))
