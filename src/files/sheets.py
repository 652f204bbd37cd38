"""CSV and Parquet files as DuckDB queries, with their columns' names as written."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb

from slimboost.errors import DataError
from slimboost.files.sql import file, identifier, literal

_MAX_TITLE_ROWS = 20


@dataclass(frozen=True)
class Sheet:
    """Rows as they are stored. The query calls its columns ``c0``, ``c1`` and so on."""

    query: str
    #: An empty string for a column without a name.
    names: list[str]
    #: DuckDB's type of each column; ``VARCHAR`` throughout a CSV file.
    types: list[str]


def open_parquet(
    connection: duckdb.DuckDBPyConnection, files: Sequence[Path], expected: Sequence[str]
) -> Sheet:
    paths = ", ".join(map(file, files))
    # Joining by name widens types that differ among files, but would also fill in absent columns.
    partial = connection.sql(
        f"SELECT name FROM parquet_schema([{paths}]) WHERE type IS NOT NULL "
        "AND name NOT IN ('__index_level_0__', 'element', 'item') "
        f"GROUP BY name HAVING count(DISTINCT file_name) < {len(files)} ORDER BY name"
    ).fetchall()
    if partial:
        raise DataError(
            f"Only some of the Parquet files have the column {partial[0][0]!r}. Give files with "
            "the same columns."
        )
    scan = f"read_parquet([{paths}], union_by_name = true, hive_types_autocast = false)"
    relation = connection.sql(f"FROM {scan}")
    columns = ", ".join(f"{identifier(name)} AS c{k}" for k, name in enumerate(relation.columns))
    return Sheet(
        f"SELECT {columns} FROM {scan}",
        _respelt(relation.columns, expected),
        list(map(str, relation.types)),
    )


def open_csv(
    connection: duckdb.DuckDBPyConnection, path: Path, expected: Sequence[str], encoding: str
) -> Sheet:
    """``expected`` are names that the header should have; they tell it from a title or a row."""
    # Left to guess these, DuckDB strips apostrophes and drops rows that start with #.
    dialect = (
        f"{file(path)}, encoding = {literal(encoding)}, "
        """quote = '"', escape = '"', comment = '', hive_partitioning = false"""
    )
    sniff = f"SELECT Delimiter, SkipRows, HasHeader, Columns FROM sniff_csv({dialect}"
    [(delimiter, n_skipped, has_header, guessed)] = connection.sql(f"{sniff})").fetchall()
    if len(guessed) == 1:
        # One ragged line makes the file look like a single column. Reading it will name the line.
        lenient = connection.sql(f"{sniff}, ignore_errors = true)")
        [(delimiter, n_skipped, has_header, guessed)] = lenient.fetchall()
    columns = [f"c{k}" for k in range(len(guessed))]
    types = ", ".join(f"{column}: 'VARCHAR'" for column in columns)
    scan = (
        f"FROM read_csv({dialect}, auto_detect = false, header = false, "
        f"delim = {literal(delimiter)}, skip = {n_skipped}, columns = {{{types}}}) "
        f"WHERE coalesce({', '.join(columns)}) IS NOT NULL"
    )
    top = connection.sql(f"{scan} LIMIT {_MAX_TITLE_ROWS}").fetchall()
    rows = [_respelt([cell or "" for cell in row], expected) for row in top]
    header = _find_header(rows, expected, has_header)
    if header is None:
        if n_skipped:
            raise DataError(
                f"Line {n_skipped + 1} of {path} has more cells than the lines above it, and is "
                "not a header. Every line needs the same number of cells."
            )
        return Sheet(scan, [""] * len(columns), ["VARCHAR"] * len(columns))
    return Sheet(f"{scan} OFFSET {header + 1}", rows[header], ["VARCHAR"] * len(columns))


def _respelt(names: Sequence[str], expected: Sequence[str]) -> list[str]:
    """A name that differs from one absent, expected name only in case or spacing becomes it."""
    alike = defaultdict(set)
    for name in expected:
        alike[_loosely(name)].add(name)
    present, wanted = set(names), set(expected)
    absent = {key: min(own) for key, own in alike.items() if len(own) == 1 and not own & present}
    return [name if name in wanted else absent.get(_loosely(name), name.strip()) for name in names]


def _loosely(name: str) -> str:
    return "_".join(unicodedata.normalize("NFKC", name).casefold().split())


def _find_header(rows: list[list[str]], expected: Sequence[str], guess: bool) -> int | None:
    # A name made of digits could as well be a value.
    words = {name for name in expected if not name.isdecimal()}
    matches = [len(words.intersection(row)) for row in rows]
    if any(matches):
        return matches.index(max(matches))
    if not rows:
        return None
    first = [cell for cell in rows[0] if cell]
    numbered = len(first) > 1 and sorted(first) == sorted(map(str, range(len(first))))
    worded = not any(re.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)?", cell, re.I) for cell in first)
    return 0 if numbered or (guess and worded) else None
