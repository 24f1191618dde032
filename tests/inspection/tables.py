import numpy as np

from skfair.inspection import audit


def audit_counts(counts, noise=None, **options):
    """Audit the rows that a table of clusters by groups stands for."""
    table = np.array(counts if noise is None else [*counts, noise])
    labels, groups = (
        index.ravel().repeat(table.ravel()) for index in np.indices(table.shape)
    )
    labels[labels == len(counts)] = -1
    return audit(None, labels, sensitive_features=groups, **options)
