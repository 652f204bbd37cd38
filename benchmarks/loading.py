"""The time to load the original's file, and to save it checked, over the stock library's."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from .cell import Cell
from .options import Options, Row
from .stopwatch import medians
from .tables import geometric_mean

CASES = ("load", "save")


def run(cell: Cell, case: str, options: Options) -> Row:
    import slimboost

    path, ensemble, model = cell.model_path, slimboost.load(cell.model_path), cell.model
    with TemporaryDirectory() as folder:
        calls = [partial(load, path) for load in (slimboost.load, cell.stock.load)]
        if case == "save":
            copy = str(Path(folder, path.name))
            calls = [partial(save, copy) for save in (ensemble.save, model.save_model)]
        ours, stock = medians(calls, options.repeats)
    megabytes = path.stat().st_size / 1e6
    return {"MB": megabytes, "ms": 1e3 * ours, "stock_ms": 1e3 * stock, "over_stock": ours / stock}


def summarise(rows: pd.DataFrame) -> Row:
    return {"over_stock": geometric_mean(rows["over_stock"]), "worst": rows["over_stock"].max()}
