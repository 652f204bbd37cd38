"""The original model of a cell, cached as the library's own file."""

from collections.abc import Callable
from pathlib import Path

from .libraries import Library, Settings
from .runs import Run, atomic, record

MAX_ROUNDS = 1000
RUN_FILE = "original.npz"


def settings(library: type[Library]) -> Settings:
    return Settings(library.original_rate, MAX_ROUNDS)


def model_path(folder: Path, library: type[Library]) -> Path:
    return folder / f"original{library.suffix}"


def original(folder: Path, library: type[Library], trainer: Callable[[], Library]) -> Run:
    """The original's run. If it is not cached, train it and write the model beside it."""
    if not (folder / RUN_FILE).exists():
        model, run = record(trainer(), settings(library))
        with atomic(model_path(folder, library)) as partial:
            model.save_model(str(partial))
        run.save(folder / RUN_FILE)
    return Run.load(folder / RUN_FILE)
