"""Small problems that mix all the rules, and their restatement for scipy's MILP."""

import itertools

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint, milp


def draw_problem(seed, most_rows=60):
    """Return costs, and keywords of `fair_assignment`. Some cannot be met."""
    rng = np.random.default_rng(seed)
    n, k, n_groups = rng.integers([12, 2, 2], [most_rows + 1, 6, 4])
    groups = rng.permutation(
        np.r_[:n_groups, rng.integers(n_groups, size=n - n_groups)]
    )
    X = rng.normal(size=(n, 2)) + rng.normal(size=(n_groups, 2))[groups]
    costs = np.square(X[:, None] - X[rng.choice(n, k, replace=False)]).sum(axis=2)
    rules = {"sensitive_features": groups, "delta": None}

    def sometimes():
        return rng.random() < 0.4

    weights = np.ones(n)
    if sometimes():
        weights = rng.integers(1, 5, n) if sometimes() else rng.lognormal(0, 0.6, n)
        rules["sample_weight"] = weights
    if sometimes():
        forbidden = rng.random((n, k)) < 0.25
        forbidden[np.arange(n), rng.integers(k, size=n)] = False
        costs[forbidden] = np.inf
    parts, total = rng.dirichlet(np.full(k, 8)), weights.sum()
    if sometimes():
        rules["size_max"] = np.ceil(parts * total * rng.uniform(1, 1.3))
    if sometimes():
        rules["size_min"] = np.floor(parts * total * rng.uniform(0.6, 1))
    if sometimes():
        expected = parts * weights[groups == 0].sum()
        rules["counts"] = {0: (np.floor(0.7 * expected), np.ceil(1.3 * expected))}
    if sometimes():
        rules["min_if_present"] = {1: rng.integers(2, 5) * round(weights.mean())}
    for name in "must_link", "cannot_link":
        if sometimes():
            n_pairs = rng.integers(1, n // 4 + 1)
            rules[name] = [rng.choice(n, 2, replace=False) for _ in range(n_pairs)]
    totals = np.bincount(groups, weights)
    share = totals[1] / total
    return costs, rules | [
        {},
        {"min_impact_ratio": rng.choice([0.5, 0.7, 0.8])},
        {"min_balance": 0.6 * totals.min() / totals.max()},
        {"bounds": {1: (0.7 * share, min(1.3 * share, 1))}},
    ][rng.integers(4)]


def _limits(
    k,
    sensitive_features,
    sample_weight=None,
    delta=None,
    min_impact_ratio=None,
    min_balance=None,
    bounds=None,
    counts=None,
    size_min=None,
    size_max=None,
    **_,
):
    """Yield (w, low, high): a cluster with indicator x needs low <= w @ x <= high."""
    features = np.asarray(sensitive_features)
    weights = np.ones(len(features)) if sample_weight is None else sample_weight
    members = _members(features, weights)
    known = sum(members.values())
    yield weights, 0 if size_min is None else size_min, np.inf
    yield weights, 0, np.inf if size_max is None else size_max
    for group, (low, high) in (counts or {}).items():
        yield members[group], low, high
    shares = {g: m.sum() / known.sum() for g, m in members.items() if delta is not None}
    shares = {g: (r * (1 - delta), r / (1 - delta)) for g, r in shares.items()}
    for group, (low, high) in (shares | (bounds or {})).items():
        yield members[group] - low * known, 0, np.inf
        yield high * known - members[group], 0, np.inf
    for a, b in itertools.permutations(members.values(), 2):
        if min_impact_ratio:
            yield b - min_impact_ratio * a * b.sum() / a.sum(), 0, np.inf
        if min_balance:
            yield b - min_balance * a, 0, np.inf


def _members(features, weights):
    """Each group's weights; a table holds probabilities, and -1 is unknown."""
    if features.ndim == 2:
        return dict(enumerate(features.T * weights))
    return {g: (features == g) * weights for g in set(features.tolist()) - {-1}}


def broken_rules(labels, costs, **rules):
    """Recount the labels, and name each kind of rule that they miss."""
    x, broken = np.eye(costs.shape[1])[labels], set()
    if np.isinf(costs[np.arange(len(labels)), labels]).any():
        broken.add("forbidden")
    for w, low, high in _limits(costs.shape[1], **rules):
        if (w @ x < np.subtract(low, 1e-7)).any() or (w @ x > np.add(high, 1e-7)).any():
            broken.add("limits")
    members = _members(
        np.asarray(rules["sensitive_features"]), rules.get("sample_weight", 1.0)
    )
    for group, least in rules.get("min_if_present", {}).items():
        if any(0 < load < least - 1e-7 for load in members[group] @ x):
            broken.add("min_if_present")
    for name, together in ("must_link", True), ("cannot_link", False):
        if any((labels[a] == labels[b]) != together for a, b in rules.get(name, [])):
            broken.add(name)
    return broken


def solve_milp(costs, time_limit=np.inf, whole=True, **rules):
    """scipy's result, with a variable for each placement and for each presence."""
    n, k = costs.shape
    weights, each = rules.get("sample_weight", np.ones(n)), sparse.eye(k)
    presence = rules.get("min_if_present", {})
    width = (n + len(presence)) * k

    def in_each_cluster(w, low, high):
        w = np.pad(w, (0, n + len(presence) - len(w)))
        return LinearConstraint(sparse.kron(w[None], each), low, high)

    one_each = sparse.kron(sparse.eye(n, width // k), np.ones((1, k)))
    constraints = [LinearConstraint(one_each, 1, 1)]
    constraints += [in_each_cluster(*limit) for limit in _limits(k, **rules)]
    members = _members(np.asarray(rules["sensitive_features"]), weights)
    for flag, (group, least) in zip(
        np.eye(len(presence)), presence.items(), strict=True
    ):
        own = members[group]
        constraints += [
            in_each_cluster(np.r_[own, -least * flag], 0, np.inf),
            in_each_cluster(np.r_[own, -own.sum() * flag], -np.inf, 0),
        ]
    for name, sign, limits in ("must_link", -1, (0, 0)), ("cannot_link", 1, (0, 1)):
        for a, b in rules.get(name, []):
            pair = 1.0 * (np.arange(n) == a) + sign * (np.arange(n) == b)
            constraints.append(in_each_cluster(pair, *limits))
    allowed = np.isfinite(costs)
    objective = np.where(allowed, costs, 0) * weights[:, None]
    return milp(
        np.pad(objective.ravel(), (0, width - n * k)),
        integrality=np.full(width, int(whole)),
        bounds=(0, np.r_[allowed.ravel(), np.ones(width - n * k)]),
        constraints=constraints,
        options={"time_limit": time_limit},
    )
