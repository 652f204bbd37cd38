"""How long a model's own library takes to score rows, on one thread."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from timeit import timeit

import numpy as np

from slimboost.adapters import estimators
from slimboost.adapters.registry import adapter
from slimboost.ensemble import Ensemble
from slimboost.evaluate import predict_raw
from slimboost.schema import Table

#: Scores rows that are already in the form that the library takes.
Call = Callable[[], object]

_SECONDS = 0.3  #: roughly, for one comparison


def stock_calls(ensemble: Ensemble, library: str, tables: Sequence[Table]) -> list[Call]:
    """For each table, a call of ``library`` on the model. Loading and conversion are done here."""
    origin = replace(ensemble.origin, wrapper=None, pipeline=None)
    booster = adapter(library).to_native(replace(ensemble, origin=origin))
    if library == "json":
        return [partial(_own_scores, ensemble, table) for table in tables]
    if library == "catboost":
        from slimboost.adapters.catboost import foreign, source, stock

        features = ensemble.schema.features
        if source.is_foreign(ensemble):
            conversion = foreign.Conversion(ensemble)
            features, tables = conversion.features, [conversion.rows(table) for table in tables]
        predict = partial(booster.predict, prediction_type="RawFormulaVal", thread_count=1)
        return [partial(predict, stock.pool(features, table, 1)) for table in tables]
    if library == "lightgbm":
        predict = partial(booster.predict, raw_score=True, num_threads=1)
    else:
        booster.set_param("nthread", 1)
        predict = partial(
            booster.inplace_predict,
            predict_type="margin",
            missing=ensemble.schema.conventions.missing,
            validate_features=False,
        )
    return [partial(predict, estimators.dense_rows(ensemble.schema, table)) for table in tables]


def median_seconds(calls: Sequence[Call]) -> list[float]:
    """Each call's median time. They take turns, so that a busy spell slows all alike."""

    def one_round() -> list[float]:
        return [timeit(call, number=1) for call in calls]

    one_round()  # the libraries set things up on first use
    rounds = [one_round()]
    rounds += [one_round() for _ in range(int(np.clip(_SECONDS / sum(rounds[0]), 4, 200)))]
    return [float(seconds) for seconds in np.median(rounds, axis=0)]


def _own_scores(ensemble: Ensemble, table: Table) -> object:
    return predict_raw(ensemble.forest, ensemble.encode(table, n_jobs=1), n_jobs=1)
