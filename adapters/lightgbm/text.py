"""The syntax of LightGBM's text format: its sections, and its lines of numbers."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from slimboost.adapters.parsing import expect, joined, sizes_of
from slimboost.arrays import Ints, offsets
from slimboost.errors import ModelError
from slimboost.validation import check_limit

_MODEL = re.compile(rb"tree\r?\n")
_DUMP = re.compile(rb'\s*\{\s*"name"\s*:\s*"tree"')
_PARAMETER = re.compile(r"^\[(\w+): (.*)\]$", re.MULTILINE)
_LABELS = "pandas_categorical:"

Tree = dict[bytes, bytes]


@dataclass(frozen=True)
class Sections:
    header: dict[str, str]
    trees: list[Tree]
    parameters: dict[str, str]
    #: The categories of each category column of the training frame, in order.
    label_lists: list[list[Any]]


def sniff(data: bytes) -> bool:
    return bool(_MODEL.match(data) or _DUMP.match(data))


def parse(data: bytes) -> Sections:
    if not _MODEL.match(data):
        raise ModelError(
            "This is not LightGBM's text model. If it came from dump_model, which LightGBM cannot "
            "load and which alters thresholds, use save_model instead."
        )
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n")
    body, *blocks = data.split(b"\nTree=")
    check_limit("trees", len(blocks))
    last, end, rest = (blocks[-1] if blocks else body).partition(b"\nend of trees")
    expect(bool(end), "it is cut short, before the end of its trees")
    blocks[-1:], body = ([last], body) if blocks else ([], last)

    header = dict(line.partition("=")[::2] for line in body.decode().split("\n"))
    if "tree_sizes" in header:
        _check_sizes(header["tree_sizes"].split(), blocks)
    trees = [
        dict([line.split(b"=", 1) for line in block.rstrip().split(b"\n")[1:]])  # type: ignore[misc]
        for block in blocks
    ]

    tail = rest.decode(errors="replace").strip()
    final = tail.rpartition("\n")[2]
    has_labels = final.startswith(_LABELS)
    expect(
        has_labels or final in ("", "end of parameters") or header.get("version") == "v2",
        "it is cut short, after its trees",
    )
    label_lists = (json.loads(final.removeprefix(_LABELS)) if has_labels else None) or []
    for labels in label_lists:
        plain = isinstance(labels, list) and all(isinstance(x, str | int | float) for x in labels)
        expect(plain and len(set(labels)) == len(labels), "its pandas categories are malformed")
    return Sections(header, trees, dict(_PARAMETER.findall(tail)), label_lists)


def _check_sizes(sizes: list[str], blocks: list[bytes]) -> None:
    # LightGBM seeks by these: with stale ones it aborts the process, or skips trees in silence.
    expect(
        len(sizes) == len(blocks),
        f"its tree_sizes lists {len(sizes):,} trees, but it holds {len(blocks):,}",
    )
    actual = sizes_of(blocks) + len(b"\nTree=")
    expect(np.array(sizes, np.int64) == actual, "its tree_sizes does not match its trees")


def compose(sections: Sections) -> bytes:
    header = [f"{key}={value}" for key, value in sections.header.items()]
    tail = [f"[{key}: {value}]" for key, value in sections.parameters.items()]
    tail = ["end of trees", "", "parameters:", *tail, "", "end of parameters"]
    if sections.label_lists:
        tail += ["", _LABELS + json.dumps(sections.label_lists, separators=(",", ":"))]
    expect(not re.search("[\n\r\0]", "".join(header + tail)), "its header holds a line break")
    blocks = [
        b"\n".join([b"Tree=%d" % index, *map(b"=".join, tree.items())])
        for index, tree in enumerate(sections.trees)
    ]
    parts = ["\n".join(["tree", *header]).encode(), *blocks, "\n".join(tail).encode()]
    return b"\n\n".join(parts) + b"\n"


def read_numbers(trees: list[Tree], key: str, sizes: Ints, dtype: type) -> NDArray[Any]:
    """One line of every tree, as one array. A JSON parser is the quickest exact way there."""
    name = key.encode()
    text = b"],[".join([tree.get(name, b"") for tree in trees]).replace(b" ", b",")
    if b"n" in text:  # JSON lacks inf and nan, but NumPy reads them from strings
        text = re.sub(rb"-?(?:inf|nan)", rb'"\g<0>"', text)
    return joined(orjson.loads(b"[[%b]]" % text) if trees else [], sizes, dtype, key)


def read_optional(trees: list[Tree], key: str, sizes: Ints) -> NDArray[np.float64]:
    """A statistic, which is 0 where a tree leaves it out or does not know it."""
    name = key.encode()
    has = np.array([bool(tree.get(name)) for tree in trees], bool)
    numbers = np.zeros(sizes.sum())
    numbers[np.repeat(has, sizes)] = read_numbers(trees, key, sizes * has, np.float64)
    return np.nan_to_num(numbers, copy=False, posinf=0, neginf=0)


def write_numbers(trees: list[Tree], key: str, numbers: NDArray[Any], sizes: Ints) -> None:
    """Give each tree its run of the numbers, in the fewest digits that read back the same."""
    text = orjson.dumps(np.ascontiguousarray(numbers), option=orjson.OPT_SERIALIZE_NUMPY)
    words = (text[1:-1] + b",").replace(b".0,", b",").split(b",")
    for index in np.flatnonzero(np.isinf(numbers)):
        words[index] = b"inf" if numbers[index] > 0 else b"-inf"
    name = key.encode()
    for tree, (start, end) in zip(trees, pairwise(offsets(sizes).tolist()), strict=True):
        if end > start:
            tree[name] = b" ".join(words[start:end])
