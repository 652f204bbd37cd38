"""Any number of rows like those of a real data set, for scaling runs."""

import lightgbm
import numpy as np
from scipy.special import expit

from .datasets import SEED, Rows

_LABELLER = {"num_leaves": 63, "learning_rate": 0.1, "deterministic": True, "verbose": -1}
_OBJECTIVES = {"binary": "binary", "poisson": "poisson", "regression": "regression"}


class Generator:
    """Mixes the features of pairs of rows, and draws each label from a large model's prediction."""

    def __init__(self, task: str, train: Rows, n_trees: int = 200) -> None:
        if task not in _OBJECTIVES:
            raise ValueError(f"Rows are generated for {', '.join(_OBJECTIVES)} sets, not {task}.")
        self.task = task
        self.model = lightgbm.train(
            _LABELLER | {"objective": _OBJECTIVES[task]},
            lightgbm.Dataset(train.X, train.y, init_score=train.offset),
            n_trees,
        )
        self.spread = float(np.std(train.y - self._raw(train)))

    def rows(self, source: Rows, n_rows: int, seed: int = SEED) -> Rows:
        """Rows mixed from ``source`` alone, so that test rows can come from the test part."""
        rng = np.random.default_rng(seed)
        first, second = rng.integers(len(source.y), size=(2, n_rows))
        mixed = source.take(first)
        for name in source.X:
            parent = np.where(rng.random(n_rows) < 0.5, first, second)
            mixed.X[name] = source.X[name].array.take(parent)
        raw = self._raw(mixed)
        if self.task == "binary":
            y = rng.binomial(1, expit(raw))
        elif self.task == "poisson":
            y = rng.poisson(np.exp(raw))
        else:
            y = rng.normal(raw, self.spread)
        return Rows(mixed.X, y, offset=mixed.offset)

    def _raw(self, rows: Rows) -> np.ndarray:
        raw = self.model.predict(rows.X, raw_score=True)
        return raw if rows.offset is None else raw + rows.offset
