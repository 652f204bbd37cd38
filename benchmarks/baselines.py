"""What a user would do instead of compressing: truncate, or retrain with tuned settings."""

from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from .libraries import Library, Settings
from .runs import Run, record

RATES = (0.05, 0.08, 0.12, 0.2, 0.3, 0.45, 0.6, 0.8)
L2S = (1, 20)
SAME_SHAPE = (None,)
SMALL_DEPTHS = (2, 3, 4)

Unit = Literal["trees", "leaves"]


def grid(folder: Path, max_rounds: int, depths: Sequence[int | None]) -> dict[Path, Settings]:
    """The retraining runs, by their files in the cache."""
    return {
        folder / f"depth-{depth or 'same'}_rate-{rate}_l2-{l2}.npz": Settings(
            rate, min(max_rounds, round(40 / rate)), l2, depth
        )
        for depth, rate, l2 in product(depths, RATES, L2S)
    }


def retrain(runs: dict[Path, Settings], trainer: Callable[[], Library]) -> list[Run]:
    """The runs of a grid, training those that are not cached."""
    for path, settings in runs.items():
        if not path.exists():
            record(trainer(), settings)[1].save(path)
    return [Run.load(path) for path in runs]


def frontier(runs: Sequence[Run], unit: Unit) -> pd.DataFrame:
    """Each prefix of a run whose validation loss beats every prefix that is no larger."""
    columns = ("trees", "leaves", "valid", "test")
    prefixes = pd.DataFrame({c: np.concatenate([getattr(r, c) for r in runs]) for c in columns})
    prefixes = prefixes.dropna().sort_values([unit, "valid"])
    best_before = prefixes["valid"].cummin().shift(fill_value=np.inf)
    return prefixes[prefixes["valid"] < best_before].reset_index(drop=True)


def size_to_match(front: pd.DataFrame, unit: Unit, test_loss: float, limit: int) -> int:
    """The least size at which a frontier reaches a test loss, or ``limit`` if it never does."""
    return int(min([limit, *front.loc[front["test"] <= test_loss, unit]]))


def loss_at(front: pd.DataFrame, unit: Unit, size: int) -> float:
    """The test loss of a frontier's choice within a size; NaN if one round is too large."""
    within = front.loc[front[unit] <= size, "test"]
    return float(within.iloc[-1]) if len(within) else np.nan


def truncated_loss(original: Run, unit: Unit, size: int) -> float:
    """The test loss of the original's first rounds within a size."""
    within = original.test[getattr(original, unit) <= size]
    return float(within[-1]) if len(within) else np.nan
