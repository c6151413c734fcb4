"""The recipes `overlay` and `cherry_pick`, built for real by the playbooks. Run by hand: it takes many minutes.

vLLM 0.23.0, uv, git and the import checks are real. The pull request, GPUs, weights and server are stand-ins.
"""

import getpass
import json
import re
import shutil
import subprocess

import pytest

from tests.playbooks import LOCAL, playbook
from tests.standins import hub, nvidia_smi, pull_request
from tests.standins.pull_request import REF, commit, git
from tests.support import STANDINS, free_port

# Runs the stand-in in place of the server, and of nothing else.
SITECUSTOMIZE = f"""
import os, sys
if "vllm.entrypoints.cli.main" in sys.orig_argv:
    print("Using AttentionBackendEnum.TRITON_MLA_SPARSE backend.")
    print("DeepGEMM not supported on this platform; using Triton fallback for sparse attention indexer", flush=True)
    os.execv(sys.executable, [sys.executable, "-S", "{STANDINS}/vllm_server.py", *sys.orig_argv[3:]])
"""


class Fleet:
    def __init__(self, folder, endpoint):
        self.folder, self.root = folder, folder / "a root"
        pull_request.write(
            folder,
            {
                "hook/sitecustomize.py": SITECUSTOMIZE,
                "gpu/compat/libcuda.so.580.95.05": "",
            },
        )
        nvidia_smi.install(folder / "bin")
        (folder / "gpu/compat/libcuda.so.1").symlink_to("libcuda.so.580.95.05")
        self.variables = {
            **LOCAL,
            "vllm_release_root": str(self.root),
            "vllm_release_user": getpass.getuser(),
            "vllm_release_profile": {"extends": "glm-5.2-awq", "preflight": {"weights_gb": 1}},
            "model_weights_endpoint": endpoint,
            "vllm_serve_supervisor": "supervisord",
            "vllm_serve_port": free_port(),
            "vllm_serve_environment": {"PYTHONPATH": str(folder / "hook")},
        }

    def play(self, name, **variables):
        inventory = self.folder / "hosts.json"
        inventory.write_text(json.dumps({"vllm_hosts": {"hosts": {"gpu-01": {**self.variables, **variables}}}}))
        output = playbook("-i", inventory, f"playbooks/{name}.yml", programs=self.folder / "bin").output
        print(output)
        return output

    def changes(self, name, **variables):
        output = self.play(name, **variables)
        assert "failed=0" in output
        return int(re.search(r"changed=(\d+)", output)[1])

    def runtimes(self):
        return set(self.root.glob("runtimes/[!.]*"))

    def current(self):
        return json.loads((self.root / "hosts/gpu-01/state.json").read_text())["current"]


@pytest.fixture
def fleet(tmp_path):
    with hub.Hub() as models:
        models.publish(hub.GLM_REPO, hub.glm_files())
        fleet = Fleet(tmp_path, models.url)
        yield fleet
        fleet.play("stop")
    shutil.rmtree(fleet.root, ignore_errors=True)


@pytest.fixture
def upstream(tmp_path):
    return pull_request.repository(tmp_path / "up stream")


def files_of(runtime):
    (package,) = runtime.glob("venv/lib/*/site-packages/vllm")
    return {str(path.relative_to(package)) for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc"}


def test_overlay_from_a_tarball_with_ray_on_an_old_driver(fleet, tmp_path):
    (tmp_path / "bin/nvidia-smi.json").write_text('{"driver": "535.230.02"}')
    fleet.variables.update(
        vllm_runtime_recipe="overlay",
        vllm_runtime_overlay=str(pull_request.tarball(tmp_path / "vllm_patch_files.tar.gz")),
        vllm_runtime_cuda_compat=str(tmp_path / "gpu/compat"),
        vllm_runtime_ray=True,
    )
    assert fleet.changes("site") and not fleet.changes("site")
    assert fleet.current()["release"]["options"]["reasoning_parser"] == "glm45"
    environment = fleet.current()["launch"]["steps"][-1]["environment"]
    assert (environment["RAY_enable_ipc"], environment["LD_LIBRARY_PATH"]) == ("true", str(tmp_path / "gpu/compat"))
    (runtime,) = fleet.runtimes()
    subprocess.run(["uv", "pip", "check", "--python", runtime / "venv/bin/python"], check=True)

    misfit = {**pull_request.overlay(), "v1/attention/ops/triton_mla_sparse_kernel.py": "import vllm.of_another_base\n"}
    output = fleet.play("site", vllm_runtime_overlay=str(pull_request.tarball(tmp_path / "misfit.tgz", misfit)))
    assert "failed=1" in output and "vllm.of_another_base" in output
    assert fleet.runtimes() == {runtime} and not fleet.changes("site")

    adopted = {"vllm_runtime_prebuilt": str(runtime / "venv/bin/python")}
    assert fleet.changes("stage", **adopted) and not fleet.changes("stage", **adopted)


def test_overlay_from_git_stays_on_the_commit_that_is_served(fleet, upstream):
    fleet.variables.update(vllm_runtime_recipe="overlay", vllm_runtime_patch_repo=str(upstream))
    assert "has moved" in fleet.play("stage") and not fleet.runtimes()  # the stand-in is not at the recipe's pin
    fleet.variables.update(vllm_runtime_patch_ref=REF)
    assert fleet.changes("stage") and not fleet.changes("stage")
    assert fleet.changes("site")
    assert fleet.current()["release"]["runtime"]["origin"]["patch"]["commit"] == git(upstream, "rev-parse", REF)
    commit(upstream, REF, REF, {"README.md": "Moved.\n"})
    assert not fleet.changes("site")
    shutil.rmtree(upstream)
    assert "WARNING" not in (output := fleet.play("site")) and "changed=0" in output and "failed=0" in output


def test_cherry_pick_installs_all_that_the_wheel_has(fleet, upstream, tmp_path):
    fleet.variables.update(
        vllm_runtime_recipe="cherry_pick", vllm_runtime_patch_repo=str(upstream), vllm_runtime_patch_ref=REF
    )
    assert fleet.changes("stage") and not fleet.changes("stage")
    (runtime,) = fleet.runtimes()

    wheel = tmp_path / "wheel/venv/lib/python/site-packages"
    subprocess.run(["uv", "pip", "install", "--quiet", "--no-deps", "--target", wheel, "vllm==0.23.0"], check=True)
    assert files_of(runtime) == files_of(tmp_path / "wheel") | set(pull_request.NEW_FILES)

    commit(upstream, "refs/heads/clash", REF, {"vllm/envs.py": "clash = True\n"})
    output = fleet.play("stage", vllm_runtime_patch_ref="clash")
    assert "failed=1" in output and "vllm/envs.py" in output and fleet.runtimes() == {runtime}
