"""Train the originals and the baselines ahead of time, the most used first."""

from collections.abc import Iterator
from pathlib import Path

from . import datasets
from .baselines import Unit
from .cell import Cell
from .libraries import LIBRARIES
from .workers import each

Step = tuple[Cell, Unit | None]

# Suite, libraries, and the kind of budget to retrain for (None trains only the original).
STAGES: tuple[tuple[str, tuple[str, ...], Unit | None], ...] = (
    ("core", tuple(LIBRARIES), None),
    ("core", tuple(LIBRARIES), "trees"),
    ("wide", tuple(LIBRARIES), None),
    ("wide", tuple(LIBRARIES), "trees"),
    ("core", tuple(LIBRARIES), "leaves"),
    ("codes", ("lightgbm",), None),
    ("date", tuple(LIBRARIES), None),
    ("date", tuple(LIBRARIES), "trees"),
)


def fill(data_dir: Path | None, cache_dir: Path, jobs: int) -> None:
    for title, steps in _stages(data_dir, cache_dir):
        steps = [(cell, unit) for cell, unit in steps if not cell.is_cached(unit)]
        steps.sort(key=lambda step: step[0].original.cpu_seconds if step[1] else 0)
        for line in each(_train, steps, jobs):
            print(f"{title}: {line}", flush=True)


def status(data_dir: Path | None, cache_dir: Path) -> None:
    for title, steps in _stages(data_dir, cache_dir):
        missing = [f"{c.dataset}/{c.library}" for c, unit in steps if not c.is_cached(unit)]
        detail = f"; missing {' '.join(missing)}" if 0 < len(missing) < len(steps) else ""
        print(f"{title}: {len(steps) - len(missing)} of {len(steps)}{detail}")


def _stages(data_dir: Path | None, cache_dir: Path) -> Iterator[tuple[str, list[Step]]]:
    for suite, libraries, unit in STAGES:
        names = datasets.suite_names(suite, data_dir)
        yield (
            f"{suite} retraining for {unit}" if unit else f"{suite} originals",
            [(Cell(name, lib, data_dir, cache_dir), unit) for name in names for lib in libraries],
        )


def _train(step: Step) -> str:
    cell, unit = step
    seconds = sum(run.cpu_seconds for run in (cell.retrained(unit) if unit else [cell.original]))
    return f"{cell.dataset}/{cell.library}, {cell.n_trees} trees, {seconds:.0f} CPU seconds"
