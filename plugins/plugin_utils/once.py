"""Do a thing once a run for the whole fleet, though each host's task has a process of its own."""

from __future__ import annotations

import fcntl
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..module_utils.errors import FleetError
from ..module_utils.files import content_id, read_document, write_document

FORMAT = 1


def once(run_directory: Path, key: Any, work: Callable[[], str]) -> str:
    """The first to come does the work. The others wait, and get its answer or its error."""
    path = run_directory / f"once-{content_id(key)}.json"
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        outcome = read_document(path, FORMAT)
        if outcome is None:
            try:
                outcome = {"answer": work()}
            except FleetError as error:
                outcome = {"error": str(error)}
            write_document(path, FORMAT, outcome)
    if "error" in outcome:
        raise FleetError(outcome["error"])
    return str(outcome["answer"])
