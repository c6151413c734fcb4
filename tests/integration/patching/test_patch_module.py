import json
import os
import py_compile
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ansible_collections.glm_fleet.ampere.plugins.module_utils.errors import FleetError
from ansible_collections.glm_fleet.ampere.plugins.module_utils.patching import overlay, recipe
from ansible_collections.glm_fleet.ampere.plugins.module_utils.patching.package import patch, read_package

from tests.playbooks import CHECKOUT, LOCAL, playbook
from tests.standins import pull_request

PLAY = """
- hosts: localhost
  gather_facts: false
  vars:
    both: &both {path: "{{ package }}", overlay: "{{ tarball }}"}
    one_file: {platforms/cuda.py: "{{ lookup('ansible.builtin.file', package ~ '/platforms/cuda.py') }}"}
  tasks:
    - {glm_fleet.ampere.vllm_patch: *both, check_mode: true, diff: true, register: checked}
    - {glm_fleet.ampere.vllm_patch: {path: "{{ package }}"}, check_mode: true, register: stock}
    - ansible.builtin.assert:
        that:
          - checked.changed and checked.files | length == 8
          - stock.files | length == 2 and stock.problems | length > 0
          - "'does not offer' in one_file | glm_fleet.ampere.patch_problems | first"
    - {glm_fleet.ampere.vllm_patch: *both, register: first}
    - {glm_fleet.ampere.vllm_patch: *both, register: second}
    - ansible.builtin.assert:
        that:
          - first.files == checked.files and first.problems == [] and not second.changed
          - one_file | glm_fleet.ampere.patch_problems == []
          - ('Using AttentionBackendEnum.FLASHMLA backend.' | glm_fleet.ampere.patch_proof).backends == ['FLASHMLA']
"""


def test_module_and_filters_in_a_play(install, tmp_path):
    variables = {"package": str(install("0.23.0")), "tarball": str(pull_request.tarball(tmp_path / "files.tar.gz"))}
    (tmp_path / "play.yml").write_text(PLAY)
    done = playbook(tmp_path / "play.yml", "-e", json.dumps({**LOCAL, **variables}))
    assert done.returncode == 0, done.stdout + done.stderr
    assert "+    if not is_deep_gemm_supported():" in done.stdout
    assert "no Triton backend" in done.stderr


def test_an_overlay_for_another_base_changes_nothing(install):
    package = install("0.24.0")
    with pytest.raises(FleetError, match=r"imports vllm\._C,"):
        patch(package, pull_request.overlay(), allow_stock=True)
    assert read_package(package) == pull_request.sources("0.24.0")


def test_links_into_a_cache_and_bytecode(install, tmp_path):
    package = install("0.23.0")
    os.link(package / recipe.PLATFORM, tmp_path / "hard")
    (package / recipe.REGISTRY).rename(tmp_path / "soft")
    (package / recipe.REGISTRY).symlink_to(tmp_path / "soft")
    mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
    bytecode = Path(py_compile.compile(str(package / recipe.DEEP_GEMM), invalidation_mode=mode))
    patch(package, pull_request.overlay())
    assert (tmp_path / "hard").read_text() == pull_request.sources("0.23.0")[recipe.PLATFORM]
    assert (tmp_path / "soft").read_text() == pull_request.sources("0.23.0")[recipe.REGISTRY]
    assert all((package / path).read_text() == text for path, text in pull_request.overlay().items())
    assert not bytecode.exists()


def test_a_wrong_path_is_explained(install):
    with pytest.raises(FleetError, match=r"Did you mean .*site packages/vllm\?"):
        patch(install("0.23.0").parent, {})


def test_in_an_image_build_with_only_a_python(install, tmp_path):
    package = install("0.23.0")
    library = CHECKOUT / "plugins/module_utils"
    shutil.copytree(library / "patching", tmp_path / "fleet/patching")
    for name in ("errors.py", "files.py"):
        shutil.copy(library / name, tmp_path / "fleet")
    overlay.save(pull_request.overlay(), tmp_path / "overlay")

    def build(*arguments, **options):
        command = [sys.executable, "-S", "-B", "-m", "fleet.patching.command", *arguments]
        environment = {"PYTHONPATH": str(package.parent)}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, check=False, text=True, **options
        )

    no_backend = build()
    assert no_backend.returncode == 1 and "does not register" in no_backend.stderr
    no_room = build("--overlay", "overlay", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)))
    assert no_room.returncode == 1 and "File too large" in no_room.stderr
    assert read_package(package) == pull_request.sources("0.23.0")
    assert "8 files changed" in build("--overlay", "overlay").stdout
