"""What a site's mirrors would hold. This machine fetches it once; hosts have no route out."""

from __future__ import annotations

import sys
from pathlib import Path

from .system import CACHE, CHECKOUT, cached, run

LOCKS = CHECKOUT / "roles/vllm_runtime/files/locks"
SYSTEM_PACKAGES = ("g++", "gcc", "libc6-dev", "python3-dev")
UV_CACHE = "var/cache/uv"


def apt_repository(image: Path) -> Path:
    """A flat repository of what the image lacks for the product's system packages."""

    def build(repository: Path) -> None:
        state = repository / "state"
        (state / "lists/partial").mkdir(parents=True)
        settings = {
            "Dir::State": state,
            "Dir::State::status": image / "var/lib/dpkg/status",
            "Dir::Cache": state,
            "Dir::Cache::archives": repository,
            "Dir::Etc::sourcelist": image / "etc/apt/sources.list",
            "Dir::Etc::sourceparts": "-",
            "Dir::Etc::trustedparts": image / "etc/apt/trusted.gpg.d",
            "APT::Sandbox::User": "root",
        }
        apt = ["apt-get", *(f"-o{name}={value}" for name, value in settings.items())]
        run(*apt, "update")
        run(*apt, "install", "--yes", "--download-only", "--no-install-recommends", *SYSTEM_PACKAGES)
        run("rm", "-r", state)
        (repository / "Packages").write_text(run("apt-ftparchive", "packages", ".", cwd=repository))

    return cached("apt", (image.name, SYSTEM_PACKAGES), build)


def model(repo: str) -> Path:
    """The real files of a model on the Hub, without its exports to other formats."""

    def build(directory: Path) -> None:
        run("hf", "download", repo, "--local-dir", directory, "--exclude", "*/*", "--exclude", "*.bin")
        run("rm", "-rf", directory / ".cache")

    return cached("model", repo, build)
