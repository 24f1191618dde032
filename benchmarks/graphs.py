"""FairSpectralClustering beside spectral clustering that is made fair afterwards."""

from time import process_time

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.manifold import spectral_embedding

from benchmarks.harness import markdown
from skfair._centers._graph import normalized_cut
from skfair.cluster import FairSpectralClustering, fair_assignment
from skfair.datasets import get_data_home
from skfair.metrics import proportional_balance_score

N_CLUSTERS, DELTA = 5, 0.2


def _from_edges(edges: np.ndarray, n_nodes: int) -> sparse.csr_array:
    edges = edges[edges[:, 0] != edges[:, 1]].astype(np.int32)
    graph = sparse.csr_array((np.ones(len(edges)), tuple(edges.T)), (n_nodes, n_nodes))
    return (graph + graph.T).sign()


def load_graph(name: str) -> tuple[sparse.csr_array, np.ndarray]:
    """A graph and its nodes' groups, as prepared for Li et al. (2023)."""
    with np.load(get_data_home() / "graphs" / f"{name}.npz") as file:
        return _from_edges(file["edges"], len(file["group"])), file["group"]


def planted_graph(
    n_nodes: int, n_communities: int, seed: int
) -> tuple[sparse.csr_array, np.ndarray, np.ndarray]:
    """A graph, its fair communities, and two groups that divide it more sharply.

    It has about 10 edges for each node, and degrees with a heavy tail.
    """
    rng = np.random.default_rng(seed)
    communities, groups = rng.integers([[n_communities], [2]], size=(2, n_nodes))
    activity = rng.lognormal(0, 0.5, n_nodes)
    n_tried = 15 * n_nodes * n_communities
    ends = rng.choice(n_nodes, (n_tried, 2), p=activity / activity.sum())
    chances = np.where(np.diff(groups[ends]), 0.08, 1.0)
    chances *= np.where(np.diff(communities[ends]), 0.3 / n_communities, 1.0)
    edges = ends[rng.random(n_tried) < chances[:, 0]]
    return _from_edges(edges, n_nodes), communities, groups


def fair_spectral(graph: sparse.csr_array, groups: np.ndarray, seed: int) -> np.ndarray:
    model = FairSpectralClustering(
        N_CLUSTERS, affinity="precomputed", delta=DELTA, random_state=seed
    )
    return model.fit_predict(graph, sensitive_features=groups)


def repaired(graph: sparse.csr_array, groups: np.ndarray, seed: int) -> np.ndarray:
    """k-means on scikit-learn's embedding, and then `fair_assignment`."""
    points = spectral_embedding(
        graph,
        n_components=N_CLUSTERS,
        eigen_solver="lobpcg",
        drop_first=False,
        random_state=seed,
    )
    costs = KMeans(N_CLUSTERS, n_init=10, random_state=seed).fit_transform(points) ** 2
    rules = {"delta": DELTA, "size_min": 1}
    return fair_assignment(costs, sensitive_features=groups, **rules).labels


def compare(name: str, graph: sparse.csr_array, groups: np.ndarray, n_seeds: int):
    for method in fair_spectral, repaired:
        runs = []
        for seed in range(n_seeds):
            start = process_time()
            labels = method(graph, groups, seed)
            seconds = process_time() - start
            balance = proportional_balance_score(labels, sensitive_features=groups)
            runs.append((normalized_cut(graph, labels, N_CLUSTERS), balance, seconds))
        cuts, balances, times = np.transpose(runs)
        yield {
            "graph": name,
            "edges": graph.nnz // 2,
            "method": method.__name__,
            "median cut": np.median(cuts),
            "worst cut": cuts.max(),
            "least balance": balances.min(),
            "CPU s": np.median(times),
        }


if __name__ == "__main__":
    fair_spectral(*load_graph("facebook"), 0)  # to compile
    rows = [
        row
        for name in ("facebook", "lastfm", "deezer")
        for row in compare(name, *load_graph(name), 5)
    ]
    graph, planted, groups = planted_graph(100_000, N_CLUSTERS, seed=1)
    print(markdown([*rows, *compare("planted", graph, groups, 1)]))
    print(f"The planted cut is {normalized_cut(graph, planted, N_CLUSTERS):.3f}.")
