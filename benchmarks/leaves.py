"""How many times more leaves tuned retraining needs, at a hundredth and a thirtieth of them."""

from .advantage import against_retraining, summarise
from .cell import Cell
from .options import Options, Row

__all__ = ["CASES", "run", "summarise"]

CASES = ("L/100", "L/30")


def run(cell: Cell, case: str, options: Options) -> Row:
    one_round_of_stumps = 2 * int(cell.original.trees[0])
    budget = max(cell.n_leaves // int(case.split("/")[1]), one_round_of_stumps)
    return against_retraining(cell, "leaves", budget, options)
