"""Made-up rows that resemble the real ones, for the original model to label."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from slimboost.arrays import Ints
from slimboost.methods._mixing import curve_keys, mix
from slimboost.schema import Schema, Table
from slimboost.tune import P

_REACH = 4  #: how many places apart on the curve two parents may be
_MANY_VALUES = 30  #: a feature with more distinct values than this is continuous


class Mixer:
    """Mixes each row with a near one: its neighbour on a randomly shifted Z-order curve."""

    def __init__(self, schema: Schema, table: Table, rng: np.random.Generator) -> None:
        used = schema.used_features
        values = table.values[:, np.searchsorted(table.features, used)]
        self._values = np.ascontiguousarray(values, dtype=np.float64)
        self._values[self._values == schema.conventions.missing] = np.nan
        self._rng = rng
        # An unseen string stands for the categories that later rows will bring.
        strings = {f: [*known, max(known, key=len) + "?"] for f, known in table.strings.items()}
        self._table = Table(self._values, used, strings)
        self._precision = table.values.dtype

        sample = np.sort(self._values[rng.integers(len(values), size=1024)], axis=0)
        self._ranks = np.array(
            [np.searchsorted(s[4::8], v) for s, v in zip(sample.T, self._values.T, strict=True)],
            dtype=np.uint8,
        )
        distinct = (sample[1:] > sample[:-1]).sum(axis=0)
        numbers = [
            schema.features[f].kind == "number" and not schema.features[f].labels for f in used
        ]
        self._continuous = (np.array(numbers) & (distinct >= _MANY_VALUES)).astype(np.uint8)

    def rows(self, n_rows: int) -> tuple[Table, Ints]:
        """New rows, and the real row that each one started from."""
        rng, n_real = self._rng, len(self._values)
        n_curves = min(-(-n_rows // n_real), 8)
        curves = np.array([self._curve() for _ in range(n_curves)])
        curve, place = rng.integers(n_curves, size=n_rows), rng.integers(n_real, size=n_rows)
        apart = rng.integers(1, _REACH + 1, n_rows) * rng.choice([-1, 1], n_rows)
        base, partner = curves[curve, place], curves[curve, np.clip(place + apart, 0, n_real - 1)]
        step = np.where(rng.random(n_rows) < P.between, rng.uniform(-0.25, 0.75, n_rows), np.nan)
        seed = int(rng.integers(2**63))
        mixed = mix(self._values, base, partner, step, self._continuous, P.stray, seed)
        return replace(self._table, values=mixed), base

    def _curve(self) -> Ints:
        n_features = len(self._ranks)
        feature = np.concatenate([self._rng.permutation(n_features) for _ in range(8)])[:48]
        bit = np.repeat(np.arange(7, -1, -1), n_features)[:48]
        shift = self._rng.integers(32, 96, n_features)
        return np.argsort(curve_keys(self._ranks, feature, bit, shift), kind="stable")
