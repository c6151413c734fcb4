"""The launcher as files for the host: the very modules that this code runs with, so the two cannot disagree."""

from __future__ import annotations

import inspect
from pathlib import Path

from .. import errors, files, layout, locks, processes, state
from . import launcher, starts

MAIN = """\
import os
import sys
from pathlib import Path

from glm_fleet.layout import Layout
from glm_fleet.serve.launcher import main

home = Path(os.path.abspath(__file__)).parent.parent
sys.exit(main(Layout(home.parent.parent, home.name)))
"""


def launcher_files(directory: Path) -> dict[Path, str]:
    """`python DIRECTORY` runs it."""
    sources = {directory / "__main__.py": MAIN}
    for module in (errors, files, layout, locks, processes, state, launcher, starts):
        name = module.__name__.rpartition(".module_utils.")[2].replace(".", "/")
        path = directory / "glm_fleet" / f"{name}.py"
        sources[path] = inspect.getsource(module)
        sources[path.with_name("__init__.py")] = ""
    return sources
