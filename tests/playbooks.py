"""ansible-playbook, for every test that runs it."""

import os
import re
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parent.parent
# What runs the modules. `make test-versions` names the oldest that hosts may have.
HOST_PYTHON = os.environ.get("HOST_PYTHON", sys.executable)
LOCAL = {"ansible_connection": "local", "ansible_python_interpreter": HOST_PYTHON}
DEPRECATION = re.compile("deprecation ?warning", re.IGNORECASE)  # Ansible's, and Python's


def playbook(*arguments, cwd=CHECKOUT, programs=None, **environment):
    """`programs` is a directory to put first on PATH. The result's `output` is both streams."""
    path = f"{programs}{os.pathsep}{os.environ['PATH']}" if programs else os.environ["PATH"]
    done = subprocess.run(
        [sys.executable, "-m", "ansible", "playbook", *arguments],
        cwd=cwd,
        env={**os.environ, "PATH": path, "ANSIBLE_DEPRECATION_WARNINGS": "1", **environment},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    done.output = done.stdout + done.stderr
    assert not DEPRECATION.search(done.output), done.stderr
    return done
