import os
import shutil

import pytest

from tests.standins import pull_request

EDITED = ("cuda.py", "registry.py", "deep_gemm.py", "indexer.py")


@pytest.fixture
def install(tmp_path):
    """Gives a release's package. Files that patching may edit are copies, so that a fault cannot spoil the cache."""

    def place(cached, installed):
        (shutil.copy if cached.endswith(EDITED) else os.symlink)(cached, installed)

    def installed(version):
        package = pull_request.release(version) / "vllm"
        return shutil.copytree(package, tmp_path / "site packages/vllm", copy_function=place)

    return installed
