"""The two lines of a start-up log which show that the pull request's code is in use."""

from __future__ import annotations

import re
from typing import Any

from ..errors import FleetError
from .recipe import BACKEND

# vLLM says the first when it chooses the backend itself, and the second after --attention-backend.
CHOSEN = re.compile(r"Using (\w+) attention backend out of|Using AttentionBackendEnum\.(\w+) backend")
FALLBACK = "DeepGEMM not supported on this platform; using Triton fallback for sparse attention indexer"


def patch_proof(log: object) -> dict[str, Any]:
    if not isinstance(log, str):
        raise FleetError(f"The log must be text, but a {type(log).__name__} was given. Join a list of lines first.")
    backends = list(dict.fromkeys(automatic or named for automatic, named in CHOSEN.findall(log)))
    fallback = FALLBACK in log
    return {"proven": BACKEND in backends and fallback, "backends": backends, "triton_indexer": fallback}
