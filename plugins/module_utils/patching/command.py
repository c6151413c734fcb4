"""Patch the vLLM of the Python that runs this, as in an image build. Needs only ../errors.py and ../files.py."""

from __future__ import annotations

import argparse
import sys
from importlib.util import find_spec
from pathlib import Path

from ..errors import FleetError
from . import overlay
from .package import patch


def installed_vllm() -> Path:
    """Found without importing it, which would need a GPU's libraries."""
    spec = find_spec("vllm")
    if not spec or not spec.origin:
        raise FleetError(f"{sys.executable} has no vLLM. Use the Python that has, or give --path.")
    return Path(spec.origin).parent


def main() -> None:
    parser = argparse.ArgumentParser(description="Lay an overlay and the two Ampere fixes over vLLM.")
    parser.add_argument("--path", type=Path, help="the vllm package (default: this Python's)")
    parser.add_argument("--overlay", type=Path, help="a tarball or a directory")
    arguments = parser.parse_args()
    try:
        root = arguments.path or installed_vllm()
        outcome = patch(root, overlay.read(arguments.overlay) if arguments.overlay else {})
    except (FleetError, OSError) as error:
        raise SystemExit(str(error)) from None
    sys.stdout.write(f"{root}: {len(outcome.files)} files changed\n")


if __name__ == "__main__":
    main()
