import pytest

from tests.support import Host


@pytest.fixture
def host(tmp_path):
    host = Host(tmp_path)
    yield host
    host.uninstall()
