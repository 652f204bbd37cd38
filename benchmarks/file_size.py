"""How much of a byte limit, a hundredth or a thirtieth of the original file, the result fills."""

import pandas as pd

from . import compressed
from .cell import Cell
from .options import Options, Row

CASES = ("B/100", "B/30")


def run(cell: Cell, case: str, options: Options) -> Row:
    limit = cell.model_path.stat().st_size // int(case.split("/")[1])
    keywords = compressed.with_eval_set(cell) | {"max_bytes": limit}
    small = compressed.measure(cell, options, f"{limit}-bytes", **keywords)
    shown = {name: small[name] for name in ("bytes", "trees", "leaves", "rise_%", "seconds")}
    return {"limit": limit, "filled": small["bytes"] / limit, **shown}


def summarise(rows: pd.DataFrame) -> Row:
    filled = rows["filled"]
    return {"over": (filled > 1).sum(), "median_filled": filled.median(), "least": filled.min()}
