"""CatBoost's ``Pool`` as plain rows with their extras."""

from __future__ import annotations

import sys
from typing import Any

from slimboost.data import Data


def owns(obj: Any) -> bool:
    """Whether this is a Pool. Without catboost imported, nothing can be."""
    return isinstance(obj, getattr(sys.modules.get("catboost"), "Pool", ()))


def unpack(data: Data) -> Data:
    """The rows and labels of the Pool in ``data.X``."""
    return Data(data.X.get_features(), data.X.get_label() if data.y is None else data.y)
