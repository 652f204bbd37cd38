"""The rows that the two studies run on: a file's, or a sample of flights."""

from pathlib import Path

import numpy as np
import pandas as pd
from flights import load_flights


def add_arguments(parser):
    parser.add_argument("data", nargs="?", type=Path, help="a Parquet or CSV file; else flights")
    parser.add_argument("--target", default="target", help="the column of labels")
    parser.add_argument("--log-target", action="store_true", help="fit the labels' logarithm")
    parser.add_argument("--rows", type=int, help="use a random sample of this many rows")
    parser.add_argument("--quick", action="store_true", help="a tiny run, to see that it works")


def load(arguments, n_flights):
    """Rows, labels, and whether the labels are two classes rather than a quantity."""
    n_rows = 1000 if arguments.quick else arguments.rows
    if arguments.data is None:
        X, delay = load_flights(n_rows or n_flights)
        return X, (delay > 15).astype(int), True
    X = (pd.read_parquet if arguments.data.suffix == ".parquet" else pd.read_csv)(arguments.data)
    X = X.sample(min(n_rows or len(X), len(X)), random_state=0)
    y = X.pop(arguments.target)
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude=["number", "bool"]), "category"))
    if y.nunique() == 2:
        return X, y.astype("category").cat.codes, True
    return X, np.log(y) if arguments.log_target else y, False
