"""What the command line tells a runner."""

from dataclasses import dataclass
from typing import Any

Row = dict[str, Any]


@dataclass(frozen=True)
class Options:
    method: str = "auto"
    to: str | None = None
    threads: int = 1
    repeats: int = 3
    fresh: bool = False
