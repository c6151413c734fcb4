"""The one exception that is meant for an operator's eyes."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


class FleetError(Exception):
    """Says what was found, what was expected and what to do. `details` join the failed task's result."""

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.details = details


def suggestion(typed: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest known name, with a leading space; empty if none is near."""
    nearest = get_close_matches(typed, list(known), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""
