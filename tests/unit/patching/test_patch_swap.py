import errno
import os
import signal
import sys
from itertools import count

import pytest
from ansible_collections.glm_fleet.ampere.plugins.module_utils.errors import FleetError
from ansible_collections.glm_fleet.ampere.plugins.module_utils.patching import swap
from ansible_collections.glm_fleet.ampere.plugins.module_utils.patching.package import read_package

from tests.standins.pull_request import write

OLD = {"a.py": "old a", "deep/b.py": "old b", "kept.py": "kept"}
CHANGE = {"a.py": "new a", "deep/b.py": "new b", "deep/er/c.py": "new c"}
NEW = {**OLD, **CHANGE}
TAKES_SPACE = {"tempfile.mkstemp", "os.mkdir", "os.link", "os.symlink"}
WRITES = TAKES_SPACE | {"os.rename", "os.remove", "os.rmdir"}


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def fill():
    raise OSError(errno.ENOSPC, "No space left on device")


def replace_with_fault(root, step, events, fault):
    """From its `step`th such call on, a child process meets the fault. True if it finished all the same."""
    child = os.fork()
    if not child:
        calls = count()
        sys.addaudithook(lambda event, _: fault() if event in events and next(calls) >= step else None)
        try:
            swap.replace_files(root, CHANGE)
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def entries(root):
    return {str(path.relative_to(root)): path.is_symlink() for path in root.rglob("*")}


@pytest.mark.parametrize(("events", "fault"), [(WRITES, kill), (TAKES_SPACE, fill)])
def test_all_or_nothing_at_every_step(tmp_path, events, fault):
    outcomes = []
    for step in count():
        root = write(tmp_path / str(step), OLD)
        if replace_with_fault(root, step, events, fault):
            break
        found = read_package(root)
        assert found in (OLD, NEW), step
        outcomes.append(found)
        if fault is kill:
            swap.settle(root)
        assert read_package(root) == found
        assert entries(root) == entries(write(tmp_path / f"expected {step}", found))
    assert read_package(root) == NEW
    assert OLD in outcomes and (NEW in outcomes) == (fault is kill)


def test_modes_are_kept_whatever_the_umask(tmp_path):
    (write(tmp_path, OLD) / "a.py").chmod(0o750)
    umask = os.umask(0o077)
    try:
        swap.replace_files(tmp_path, CHANGE)
    finally:
        os.umask(umask)
    modes = [(tmp_path / path).stat().st_mode & 0o777 for path in ("a.py", "deep/er", "deep/er/c.py")]
    assert modes == [0o750, 0o755, 0o644]


def test_a_linked_directory_is_not_written_through(tmp_path):
    root = write(tmp_path / "vllm", {"a.py": ""})
    (root / "deep").symlink_to(write(tmp_path / "cache", {"b.py": "cached"}))
    with pytest.raises(FleetError, match="behind a link"):
        swap.replace_files(root, CHANGE)
    assert read_package(tmp_path) == {"vllm/a.py": "", "cache/b.py": "cached"}
