"""Type aliases."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
#: An array, or a Dask array where the rows are on Dask.
type MaybeLazy = Any
#: A dense array or a CSR matrix.
type Matrix = Any
#: Anything a user may pass as data: a list, an array, a column or a data frame.
type DataLike = Any
type Seed = int | np.random.RandomState | None
