from typing import Any

import numpy as np

DTYPES: dict[int, np.dtype[Any]]

def loads(data: bytes) -> Any: ...
