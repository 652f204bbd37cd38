"""Universal Binary JSON, in the dialect that XGBoost reads and writes."""

from __future__ import annotations

from typing import Any

import numpy as np

from slimboost._ubjson import DTYPES, loads

__all__ = ["dumps", "loads"]

_MARKERS = {dtype: bytes([marker]) for marker, dtype in DTYPES.items()}


def dumps(value: Any) -> bytes:
    """Objects, lists, strings, numbers and one-dimensional arrays."""
    if isinstance(value, np.ndarray):
        dtype = value.dtype.newbyteorder(">")
        return b"[$%b#%b%b" % (_MARKERS[dtype], _size(value), value.astype(dtype).tobytes())
    if isinstance(value, str):
        return b"S" + _sized(value)
    if isinstance(value, dict):
        return b"{%b}" % b"".join([_sized(key) + dumps(item) for key, item in value.items()])
    if isinstance(value, list):
        return b"[#%b%b" % (_size(value), b"".join(map(dumps, value)))
    if isinstance(value, float):
        return b"d" + np.array(value, ">f4").tobytes()
    size = next(size for size in (1, 2, 4, 8) if abs(value) < 1 << 8 * size - 1)
    return _MARKERS[np.dtype(f">i{size}")] + int.to_bytes(value, size, signed=True)


def _size(items: Any) -> bytes:
    return b"L" + len(items).to_bytes(8)


def _sized(text: str) -> bytes:
    encoded = text.encode()
    return _size(encoded) + encoded
