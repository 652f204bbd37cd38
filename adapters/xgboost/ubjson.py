"""Universal Binary JSON, in the dialect that XGBoost reads and writes."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np

_CODES = {"i": "b", "U": "B", "I": "h", "l": "i", "L": "q", "d": "f", "D": "d"}
_SCALARS = {ord(marker): struct.Struct(">" + code) for marker, code in _CODES.items()}
_DTYPES = {ord(marker): np.dtype(">" + code) for marker, code in _CODES.items()}
_MARKERS = {dtype: bytes([marker]) for marker, dtype in _DTYPES.items()}
_CONSTANTS = {ord("Z"): None, ord("T"): True, ord("F"): False}
_OBJECT, _END_OBJECT, _ARRAY, _END_ARRAY, _STRING, _TYPED, _COUNTED, _LONG = b"{}[]S$#L"
_LENGTH = struct.Struct(">BQ")
_TYPED_HEAD = struct.Struct(">xxBBBQ")


def loads(data: bytes) -> Any:
    """The document. Typed arrays are views of ``data``."""
    value, end = _value(data, 0)
    if end != len(data):
        raise ValueError("it does not end where its last entry does")
    return value


def _value(data: bytes, at: int) -> tuple[Any, int]:
    marker = data[at]
    if marker == _ARRAY:
        if data[at + 1] != _TYPED:
            return _list(data, at + 1)
        kind, counted, long, size = _TYPED_HEAD.unpack_from(data, at)
        if (counted, long) != (_COUNTED, _LONG) or kind not in _DTYPES:
            raise ValueError(f"the array at byte {at} has no type or size")
        array = np.frombuffer(data, _DTYPES[kind], size, at + _TYPED_HEAD.size)
        return array, at + _TYPED_HEAD.size + array.nbytes
    if marker == _STRING:
        return _text(data, at + 1)
    if marker == _OBJECT:
        entries = {}
        at += 1
        while data[at] != _END_OBJECT:
            key, at = _text(data, at)
            entries[key], at = _value(data, at)
        return entries, at + 1
    if scalar := _SCALARS.get(marker):
        return scalar.unpack_from(data, at + 1)[0], at + 1 + scalar.size
    if marker in _CONSTANTS:
        return _CONSTANTS[marker], at + 1
    raise ValueError(f"byte {at} starts no value")


def _text(data: bytes, at: int) -> tuple[str, int]:
    long, size = _LENGTH.unpack_from(data, at)
    if long != _LONG:
        raise ValueError(f"the string at byte {at} has no size")
    end = at + _LENGTH.size + size
    return data[end - size : end].decode(), end


def _list(data: bytes, at: int) -> tuple[list[Any], int]:
    size = None
    if data[at] == _COUNTED:
        size, at = _LENGTH.unpack_from(data, at + 1)[1], at + 1 + _LENGTH.size
    items: list[Any] = []
    while data[at] != _END_ARRAY if size is None else len(items) < size:
        item, at = _value(data, at)
        items.append(item)
    return items, at + (size is None)


def dumps(value: Any) -> bytes:
    """Objects, lists, strings, integers and one-dimensional arrays."""
    if isinstance(value, np.ndarray):
        dtype = value.dtype.newbyteorder(">")
        return b"[$%b#%b%b" % (_MARKERS[dtype], _size(value), value.astype(dtype).tobytes())
    if isinstance(value, str):
        return b"S" + _sized(value)
    if isinstance(value, dict):
        return b"{%b}" % b"".join([_sized(key) + dumps(item) for key, item in value.items()])
    if isinstance(value, list):
        return b"[#%b%b" % (_size(value), b"".join(map(dumps, value)))
    marker = next(m for m in b"iIlL" if abs(value) < 1 << 8 * _SCALARS[m].size - 1)
    return bytes([marker]) + _SCALARS[marker].pack(value)


def _size(items: Any) -> bytes:
    return _LENGTH.pack(_LONG, len(items))


def _sized(text: str) -> bytes:
    encoded = text.encode()
    return _size(encoded) + encoded
