"""The little that all our queries share: quoting, a connection and its errors."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from slimboost.errors import DataError

_REMEDIES = {
    "not utf-8": "Save it as UTF-8, or pass --encoding latin-1 or --encoding utf-16.",
    "Expected Number of Columns": "Every line needs the same number of cells.",
    "when sniffing": "Look for an unclosed quote, or lines that end in different ways.",
}


def connect() -> duckdb.DuckDBPyConnection:
    """A private database that downloads nothing and writes nowhere."""
    # With several threads, a query that looks categories up returns rows in no fixed order.
    connection = duckdb.connect(
        config={"autoinstall_known_extensions": False, "temp_directory": "", "threads": 1}
    )
    connection.execute("SET enable_progress_bar = false")
    return connection


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def literals(texts: Iterable[str]) -> str:
    return ", ".join(map(literal, texts))


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def file(path: Path) -> str:
    """Exactly this file: DuckDB would take a name like ``a[1].csv`` for a pattern."""
    return literal(glob.escape(str(path.absolute())))


@contextmanager
def explained(title: str) -> Iterator[None]:
    """Turn DuckDB's errors, which go on to list its own options, into ours."""
    try:
        yield
    except duckdb.InterruptException:
        raise KeyboardInterrupt from None
    except duckdb.Error as error:
        finding = str(error).partition("Error: ")[2].split("\nPossible")[0].split("\n\n")[0]
        finding = re.sub(r"Original Line:\s*.*\n", "", finding)
        lines = [line.strip().rstrip(".")[:400] for line in finding.splitlines()[:2]]
        remedy = "".join(f" {text}" for sign, text in _REMEDIES.items() if sign in finding)
        raise DataError(f"Cannot read the rows in {title}. {'. '.join(lines)}.{remedy}") from error
