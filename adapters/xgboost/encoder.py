"""XGBoost's record of the training frame's categories, which it has kept since 3.1."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np

from slimboost.adapters.carrying import title
from slimboost.arrays import offsets, sizes_of
from slimboost.errors import ModelError
from slimboost.schema import Schema
from slimboost.validation import expect

#: The integer types, by XGBoost's numbers for them. It cannot load the wider unsigned ones.
_DTYPES = {9: np.int8, 10: np.uint8, 11: np.int16, 13: np.int32, 15: np.int64}
_INT64 = 15

#: One feature's categories: ``offsets`` into the bytes in ``values``, or integers of a ``type``.
Entry = dict[str, Any]


def read_entries(model: dict[str, Any], n_features: int) -> list[Entry]:
    """Each feature's entry as plain lists; none if the model has no encoder."""
    entries = model.get("cats", {}).get("enc", [])
    expect(len(entries) in (0, n_features), "its categories do not match its features")
    return [{key: np.asarray(item).tolist() for key, item in entry.items()} for entry in entries]


def labels_of(entry: Entry) -> tuple[Any, ...] | None:
    """A feature's labels. Where XGBoost cut a name inside a character, its bytes are escaped."""
    keys = _keys(entry)
    return (
        tuple(k if "type" in entry else k.decode(errors="backslashreplace") for k in keys) or None
    )


def is_clipped(entry: Entry) -> bool:
    """Whether the names may be cut: XGBoost measures them in characters but stores bytes."""
    return "type" not in entry and min(entry["values"], default=0) < 0


def _keys(entry: Entry) -> list[Any]:
    if "type" in entry:
        return list(_integers(entry).tolist())
    text, bounds = np.array(entry["values"], np.int8).tobytes(), entry["offsets"] or [0]
    expect(
        bounds == sorted(bounds) and (bounds[0], bounds[-1]) == (0, len(text)),
        "its category names are out of order",
    )
    return [text[start:end] for start, end in pairwise(bounds)]


def _integers(entry: Entry) -> Any:
    return np.fromiter(entry["values"], _DTYPES[entry["type"]])


def entries_for(schema: Schema) -> list[Entry]:
    """A foreign model's labels as entries; none if it has no labels."""
    entries: list[Entry] = []
    for index, feature in enumerate(schema.features):
        labels = feature.labels or ()
        if all(isinstance(x, str) and x.isascii() and "\0" not in x for x in labels):
            bounds = offsets(sizes_of(labels)).tolist() if labels else []
            entries.append({"offsets": bounds, "values": list("".join(labels).encode())})
        elif all(type(x) is int and abs(x) < 2**63 for x in labels):
            entries.append({"type": _INT64, "values": list(labels)})
        else:
            raise ModelError(
                f"XGBoost stores only ASCII strings or integers as categories intact, and "
                f"{title(schema, index)} has others. Train the model on such categories."
            )
    return entries if any(feature.labels for feature in schema.features) else []


def compose(entries: list[Entry]) -> dict[str, Any]:
    """The ``cats`` block, with the index that XGBoost searches it by."""
    typed, orders = [], []
    for entry in entries:
        keys = _keys(entry)
        if "type" in entry:
            typed.append({"type": entry["type"], "values": _integers(entry)})
        else:
            keys = [np.frombuffer(key, np.int8).tolist() for key in keys]  # compared as signed
            bounds, text = np.array(entry["offsets"], np.int32), np.array(entry["values"], np.int8)
            typed.append({"offsets": bounds, "values": text})
        orders.append(sorted(range(len(keys)), key=keys.__getitem__))
    return {
        "enc": typed,
        "feature_segments": offsets(sizes_of(orders)).astype(np.int32),
        "sorted_idx": np.concatenate(orders).astype(np.int32),
    }
