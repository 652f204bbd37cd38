"""Python threads for kernels that release the GIL. Unlike OpenMP's, they survive ``fork``."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from numbers import Integral
from typing import TypeVar

T = TypeVar("T")


def resolve(n_jobs: int | None) -> int:
    """The number of threads: None and -1 mean every usable core, -2 all but one, and so on."""
    if n_jobs is None:
        return _n_cores()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs is {n_jobs!r}. Pass a number of threads, or None for all cores.")
    return int(n_jobs) if n_jobs > 0 else max(1, _n_cores() + 1 + int(n_jobs))


def run(tasks: Iterable[Callable[[], T]], n_jobs: int | None) -> list[T]:
    """Call the tasks on up to ``n_jobs`` threads, and return their results in order.

    The caller works too, so a task may itself call ``run``. After an error or Ctrl-C no further
    task starts, and the error is raised once the running ones have ended.
    """
    waiting = list(enumerate(tasks))[::-1]
    results: dict[int, T] = {}

    def work() -> None:
        try:
            while True:
                try:
                    position, task = waiting.pop()
                except IndexError:
                    return
                results[position] = task()
        finally:
            waiting.clear()

    helpers = [_pool().submit(work) for _ in range(min(resolve(n_jobs), len(waiting)) - 1)]
    try:
        work()
    finally:
        # Waiting for a helper that is still queued could deadlock a nested call.
        for helper in [helper for helper in helpers if not helper.cancel()]:
            helper.result()
    return [results[position] for position in range(len(results))]


@cache
def _n_cores() -> int:
    from joblib import cpu_count  # knows about affinity masks and container quotas

    return int(cpu_count())


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(32, os.cpu_count() or 1), thread_name_prefix="slimboost")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
