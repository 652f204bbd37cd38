import numpy as np
from numpy.typing import NDArray

from slimboost.arrays import Floats, Ints, Reals

def split_gains(left: Ints, right: Ints, values: Reals, mass: Reals) -> tuple[Floats, Floats]: ...
def keep_nodes(left: Ints, right: Ints, kept: NDArray[np.uint8]) -> tuple[Ints, Ints, Ints]: ...
