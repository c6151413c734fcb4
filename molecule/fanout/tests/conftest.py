import subprocess
from contextlib import contextmanager

import pytest
from lab.hosts import Host
from lab.network import CONTROLLER, Lab
from lab.system import CHECKOUT
from lab.testing import play

from tests.standins.hub import Hub, glm_files

PLAYBOOK = "../molecule/fanout/weights"


class Site:
    """A Hub and a repository for one test, so that each starts from hosts that have nothing of it."""

    def __init__(self, hub, name):
        self.hub, self.repo = hub, f"lab/{name}"
        self.files = glm_files(shards=4, shard_bytes=2 << 20)
        self.commit = hub.publish(self.repo, self.files)
        self.variables = {"model_weights_repo": self.repo, "model_weights_endpoint": hub.url}

    def host(self, name):
        return Host(Lab.current(), name)

    def play(self, limit, *options, **variables):
        return " ".join(
            play(PLAYBOOK, "--forks=5", *options, limit=limit, **self.variables, **variables).output.split()
        )

    @contextmanager
    def playing(self, limit, **variables):
        settings = " ".join(f"{name}={value}" for name, value in {**self.variables, **variables}.items())
        command = ["ansible-playbook", f"playbooks/{PLAYBOOK}.yml", "--limit", limit, "-e", settings]
        # A shell that starts the tests in the background has them ignore Ctrl-C.
        command = ["env", "--default-signal=INT", "ANSIBLE_FORCE_COLOR=0", "ANSIBLE_NOCOLOR=1", *command]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, cwd=CHECKOUT, text=True, start_new_session=True, **pipes) as run:
            try:
                yield run
            finally:
                run.kill()

    def root(self, name):
        return "/home/ops/.local/share/glm-fleet" if name == "rootless" else "/opt/glm-fleet"

    def store(self, name, dest=None):
        return f"{dest or f'{self.root(name)}/models'}/{self.repo.replace('/', '--')}"

    def sums(self, name, dest=None):
        """The SHA-256 of each file under a final name."""
        found = self.host(name).run(f"cd {self.store(name, dest)}/snapshots/* && sha256sum * || true")
        return {line.split()[1]: line.split()[0] for line in found.splitlines()}

    def transfers(self, name):
        return self.host(name).run("pgrep -x 'fleet-transfer|rsync' || true").split()


@pytest.fixture
def site(request):
    with Hub(bind=str(CONTROLLER), page_size=3) as hub:
        site = Site(hub, f"{request.node.name[5:40]}-{hub.server.server_port}")
        yield site
