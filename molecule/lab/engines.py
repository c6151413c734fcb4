"""What hosts that run containers need: Apptainer, and a small base image with its large parts beside it."""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from . import mirrors
from .images import python_version
from .system import LabError, cached, run, write

PACKAGES = ("docker.io", "docker-registry", "podman", "catatonit", "uidmap", "fuse3")
APPTAINER = "apptainer=1.4.5"
LARGE = "/srv/large"
KERNELS = "/srv/kernels/vllm-avx2"
# Overlayfs cannot lie on the overlay that is a host's disk.
STORES = ("docker", "containers", "containerd")
NSPAWN_OPTIONS = ("--capability=CAP_NET_ADMIN,CAP_BPF,CAP_IPC_LOCK", "--system-call-filter=@keyring bpf")
BASE_OPTIONS = (
    *("--mode=root", "--variant=essential", "--include=python3,python3-dev,g++,tzdata", "--dpkgopt=force-unsafe-io"),
    *(f"--dpkgopt=path-exclude={unread}" for unread in ("/usr/share/doc/*", "/usr/share/man/*", "/usr/share/locale/*")),
    *(f"--dpkgopt=path-exclude={unused}" for unused in ("*/libpython3*.a", "/usr/bin/*lto-dump*", "*san.so*")),
)


def mounts(image: Path, suite: str, uv_cache: Path) -> list[str]:
    apptainer, base = _apptainer(), _base(suite, python_version(image))
    return [
        *NSPAWN_OPTIONS,
        f"--bind-ro={apptainer}:/opt/apptainer",
        f"--bind-ro={base}:/srv/base",
        f"--bind-ro={_site_packages(uv_cache)}:{LARGE}",
    ]


def stores(directory: Path) -> list[str]:
    for name in STORES:
        (directory / name).mkdir()
    return [f"--bind={directory / name}:/var/lib/{name}" for name in STORES]


def _apptainer() -> Path:
    """Debian 12 has no package of it."""

    def build(directory: Path) -> None:
        options = ("--yes", "--override-channels", "--channel=conda-forge", "--relocate-prefix=/opt/apptainer")
        directory.rmdir()
        run(_micromamba(), "create", *options, "--prefix", directory, APPTAINER)

    return cached("apptainer", APPTAINER, build)


def _micromamba() -> str:
    if not shutil.which("micromamba"):
        try:
            run("apt-get", "install", "--yes", "--no-install-recommends", "micromamba")
        except LabError:
            raise LabError(
                "Apptainer comes from conda-forge by micromamba, which is neither on PATH nor among this system's "
                "packages. Install it as Mamba's manual says, and run again."
            ) from None
    return "micromamba"


def _base(suite: str, python: str) -> Path:
    """root.tar is the image. The compiler's bulk lies beside it, to be mounted where it came from."""
    guest = Path(__file__).with_name("guest")

    def build(directory: Path) -> None:
        root = directory / "root"
        run("mmdebstrap", *BASE_OPTIONS, suite, root)
        for bulk in ("usr/lib/gcc", "usr/include"):
            (root / bulk).rename(directory / Path(bulk).name)
            (root / bulk).mkdir()
        # A sandbox that is open for writing takes mounts only where the image has a place for them.
        for place in (LARGE, "/srv/wheels", KERNELS, "/usr/local/lib/standins"):
            (root / place[1:]).mkdir(parents=True)
        write(
            root / f"usr/local/lib/python{python}/dist-packages/large.pth", f"import site; site.addsitedir({LARGE!r})"
        )
        shutil.copyfile(guest / "sitecustomize.py", root / f"etc/python{python}/sitecustomize.py")
        (root / "usr/local/bin/uv").symlink_to(f"{LARGE}/uv")
        run("tar", "--create", "--file", directory / "root.tar", "--exclude=./dev/*", "--directory", root, ".")
        shutil.rmtree(root)

    return cached("base", (suite, BASE_OPTIONS, (guest / "sitecustomize.py").read_text()), build)


def _site_packages(uv_cache: Path) -> Path:
    """vLLM's lock and uv, as hard links to the unpacked wheels and their bytecode."""
    pins = re.findall(r"^([\w.-]+)==([^\s;]+)", mirrors.VLLM_LOCK.read_text(), re.MULTILINE)
    wanted = {_plain(f"{name}-{version}") for name, version in pins}

    def build(directory: Path) -> None:
        for record in (uv_cache / mirrors.UV_CACHE).glob("archive-v*/*/*.dist-info"):
            if _plain(record.stem) in wanted:
                run("cp", "--archive", "--link", "--force", f"{record.parent}/.", directory)
        shutil.copy(str(shutil.which("uv")), directory / "uv")
        directory.chmod(0o755)

    return cached("site", uv_cache.name, build)


def _plain(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name.lower())
