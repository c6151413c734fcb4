import os
import subprocess

from tests.playbooks import DEPRECATION


def run(*argv, cwd, **environment):
    """With none of the caller's settings for Ansible. Gives both streams."""
    plain = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
    done = subprocess.run(
        argv,
        cwd=cwd,
        env={**plain, **environment},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout
    assert not DEPRECATION.search(done.stdout), done.stdout
    return done.stdout
