"""Gradient boosting of oblivious trees, with no boosting library."""

from slimboost.trainer.comparison import SeedComparison, compare_seeds
from slimboost.trainer.estimators import ObliviousClassifier, ObliviousRegressor

__all__ = ["ObliviousClassifier", "ObliviousRegressor", "SeedComparison", "compare_seeds"]
