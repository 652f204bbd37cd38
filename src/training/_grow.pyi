from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from slimboost.arrays import Codes, Floats, Ints, Reals
from slimboost.training.tree import Tree
from slimboost.training.vocabulary import Vocabulary

_Singles: TypeAlias = NDArray[np.float32]
_Marks: TypeAlias = NDArray[np.uint8]

class Sheet:
    is_sparse: bool
    def __init__(self, codes: Codes, vocabulary: Vocabulary) -> None: ...

class Histograms:
    def load(self, sheet: Sheet, residual: Reals, weight: Reals, ridge: float) -> None: ...

class OrdinaryGrower(Histograms):
    def __init__(
        self, vocabulary: Vocabulary, width: int, max_leaves: int, max_depth: int
    ) -> None: ...
    def grow(self, tree: Tree, leaf: Codes, max_leaves: int, min_gain: float = 0) -> Tree: ...

def realign(
    vocabulary: Vocabulary,
    tree: Tree,
    values: Reals,
    leaf: Codes,
    sheet: Sheet,
    residual: Reals,
    weight: Reals,
) -> Tree: ...

class ObliviousGrower(Histograms):
    def __init__(self, vocabulary: Vocabulary, width: int, max_depth: int) -> None: ...
    def grow(
        self, tree: Tree, leaf: Codes, max_leaves: int, min_gain: float = 0, passes: int = 0
    ) -> Tree: ...

class Tally:
    def __init__(self, start: Ints, counts: Ints, max_rows: int) -> None: ...

class Chunk:
    def __init__(self, codes: Codes, weight: Floats, raw: Floats) -> None: ...
    def load(
        self, gradient: Floats, hessian: Floats, drawn: _Marks
    ) -> tuple[float, float, float]: ...
    def count_root(
        self, tally: Tally, to_residual: float, to_weight: float, newton: bool
    ) -> None: ...
    def descend(self, level: int, column: int, goes_right: _Marks) -> None: ...
    def count_lighter(self, tally: Tally, lighter: _Marks) -> None: ...
    def leaf_totals(self, n_leaves: int) -> Floats: ...
    def add_tree(self, values: Floats) -> None: ...

class Level:
    def __init__(
        self, start: Ints, kind: Ints, sums: Ints, counts: Ints, gain: _Singles, entropy: _Singles
    ) -> None: ...
    def lighter(self, n_leaves: int, column: int, code: int) -> _Marks: ...
    def advance(
        self, first: int, last: int, lighter: _Marks, allowed: _Marks, ridge: float
    ) -> None: ...
