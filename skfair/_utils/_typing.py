"""Type aliases."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
#: An array, or a Dask array where the rows are on Dask.
MaybeLazy: TypeAlias = Any
#: A dense array or a CSR matrix.
Matrix: TypeAlias = Any
#: Anything a user may pass as data: a list, an array, a column or a data frame.
DataLike: TypeAlias = Any
Seed: TypeAlias = int | np.random.RandomState | None
