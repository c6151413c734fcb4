import pytest

from tests.package.programs import run
from tests.playbooks import CHECKOUT


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    """Built from the checkout as it is, with whatever lies about in it."""
    folder = tmp_path_factory.mktemp("archive")
    run("ansible-galaxy", "collection", "build", "--output-path", folder, CHECKOUT, cwd=folder)
    (file,) = folder.glob("*.tar.gz")
    return file
