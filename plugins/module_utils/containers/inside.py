"""The part of a build that runs inside the image. Its text is piped to the image's own Python."""

from __future__ import annotations

import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path


def carry_out(files: dict[str, str], steps: list[list[str]], environment: dict[str, str]) -> None:
    os.umask(0o022)
    for name, text in files.items():
        path = Path(sysconfig.get_path("purelib"), name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # it may be a link
        path.write_text(text, encoding="utf-8")
    # Caches and credentials must not stay in the image.
    with tempfile.TemporaryDirectory() as home:
        variables = {
            **os.environ,
            "HOME": home,
            "UV_CACHE_DIR": f"{home}/uv",
            "UV_COMPILE_BYTECODE": "1",
            **environment,
        }
        for step in steps:
            if subprocess.run([sys.executable, *step], env=variables, cwd="/", check=False).returncode:
                raise SystemExit(f"`python {' '.join(step)}` failed.")
