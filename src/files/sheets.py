"""CSV and Parquet files as DuckDB queries, with their columns' names as written."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb

from slimboost.errors import DataError
from slimboost.files.sql import file_list, identifier, literal

_MAX_TITLE_ROWS = 20


@dataclass(frozen=True)
class Sheet:
    """Rows as they are stored. The query calls its columns ``c0``, ``c1`` and so on."""

    query: str
    #: An empty string for a column without a name.
    names: list[str]
    #: DuckDB's type of each column; ``VARCHAR`` throughout a CSV file.
    types: list[str]


def open_parquet(connection: duckdb.DuckDBPyConnection, files: Sequence[Path]) -> Sheet:
    # Joining by name widens types that differ among files, but would also fill in absent columns.
    partial = connection.sql(
        f"SELECT name FROM parquet_schema({file_list(files)}) WHERE type IS NOT NULL "
        "AND name NOT IN ('__index_level_0__', 'element', 'item') "
        f"GROUP BY name HAVING count(DISTINCT file_name) < {len(files)} ORDER BY name"
    ).fetchall()
    if partial:
        raise DataError(
            f"Only some of the Parquet files have the column {partial[0][0]!r}. Give files with "
            "the same columns."
        )
    scan = f"read_parquet({file_list(files)}, union_by_name = true, hive_types_autocast = false)"
    relation = connection.sql(f"FROM {scan}")
    columns = ", ".join(f"{identifier(name)} AS c{k}" for k, name in enumerate(relation.columns))
    return Sheet(f"SELECT {columns} FROM {scan}", relation.columns, list(map(str, relation.types)))


def open_csv(
    connection: duckdb.DuckDBPyConnection, path: Path, expected: Sequence[str], encoding: str
) -> Sheet:
    """``expected`` are names that the header should have; they tell it from a title or a row."""
    # Left to guess these, DuckDB strips apostrophes and drops rows that start with #.
    dialect = (
        f"{file_list([path])}, encoding = {literal(encoding)}, "
        """quote = '"', escape = '"', comment = '', hive_partitioning = false"""
    )
    # Only the guess overlooks ragged lines, so that reading can then name the first one.
    [(delimiter, n_skipped, has_header, guessed)] = connection.sql(
        "SELECT Delimiter, SkipRows, HasHeader, Columns "
        f"FROM sniff_csv({dialect}, ignore_errors = true, all_varchar = true)"
    ).fetchall()
    columns = [f"c{k}" for k in range(len(guessed))]
    types = ", ".join(f"{column}: 'VARCHAR'" for column in columns)
    scan = (
        f"FROM read_csv({dialect}, auto_detect = false, header = false, "
        f"delim = {literal(delimiter)}, skip = {n_skipped}, columns = {{{types}}}) "
        f"WHERE coalesce({', '.join(columns)}) IS NOT NULL"
    )
    top = connection.sql(f"{scan} LIMIT {_MAX_TITLE_ROWS}").fetchall()
    rows = [[_name(cell, expected) for cell in row] for row in top]
    header = _find_header(rows, expected, has_header)
    if header is None:
        if n_skipped:
            raise DataError(
                f"Line {n_skipped + 1} of {path} has more cells than the lines above it, and is "
                "not a header. Every line needs the same number of cells."
            )
        return Sheet(scan, [""] * len(columns), ["VARCHAR"] * len(columns))
    return Sheet(f"{scan} OFFSET {header + 1}", rows[header], ["VARCHAR"] * len(columns))


def _name(cell: str | None, expected: Sequence[str]) -> str:
    """Spaces around a name go, unless the model was trained with them (perhaps as underscores)."""
    cell = cell or ""
    return (
        cell
        if cell == cell.strip() or {cell, cell.replace(" ", "_")} & {*expected}
        else cell.strip()
    )


def _find_header(rows: list[list[str]], expected: Sequence[str], guess: bool) -> int | None:
    # A name made of digits could as well be a value.
    words = {name for name in expected if not name.isdecimal()}
    matches = [len(words & {*row, *(cell.replace(" ", "_") for cell in row)}) for row in rows]
    if any(matches):
        return matches.index(max(matches))
    if not rows:
        return None
    first = [cell for cell in rows[0] if cell]
    numbered = len(first) > 1 and sorted(first) == sorted(map(str, range(len(first))))
    return 0 if guess or numbered else None
