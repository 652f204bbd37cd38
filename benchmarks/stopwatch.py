"""Timing of calls that are to be compared."""

import time
from collections.abc import Callable, Sequence

import numpy as np


def medians(calls: Sequence[Callable[[], object]], repeats: int) -> list[float]:
    """The median seconds of each call. They take turns, so that a busy spell slows all alike."""
    seconds = np.empty((repeats, len(calls)))
    for repeat, index in np.ndindex(seconds.shape):
        start = time.perf_counter()
        calls[index]()
        seconds[repeat, index] = time.perf_counter() - start
    return np.median(seconds, axis=0).tolist()
