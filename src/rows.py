"""Rows as the methods see them: checked, binned, and scored by the original model."""

from __future__ import annotations

from dataclasses import dataclass, fields

from slimboost.arrays import Codes, Floats, Ints


@dataclass(frozen=True, eq=False)
class Rows:
    """Encoded rows. A model's score on them is always ``forest's raw score + offset``."""

    codes: Codes
    #: (n_rows, n_outputs): the original's raw score, offset included.
    teacher: Floats
    #: (n_rows,): sample weight times class weight.
    weight: Floats
    #: (n_rows, n_outputs): zeros if the user gave none.
    offset: Floats
    #: (n_rows, n_targets), with classes as their positions; None without labels.
    y: Floats | None = None
    #: (n_rows,): each row's query as a small non-negative integer; None unless ranking.
    query: Ints | None = None

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, index: Ints) -> Rows:
        """The rows at these positions."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        return Rows(**{name: a[index] for name, a in arrays.items() if a is not None})
