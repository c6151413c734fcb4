import io
import tarfile
from contextlib import suppress

import pytest
from ansible_collections.glm_fleet.ampere.plugins.module_utils.errors import FleetError
from ansible_collections.glm_fleet.ampere.plugins.module_utils.patching import overlay, recipe
from ansible_collections.glm_fleet.ampere.plugins.module_utils.patching.git import Revision
from hypothesis import given
from hypothesis import strategies as st

from tests.standins.pull_request import write

FILES = {"platforms/cuda.py": "a = 1\r\n", "v1/new.py": "b = 'é'\n"}


def pack(path, files, mode="w:gz"):
    """A value is a file's text, or the type of a special entry."""
    with tarfile.open(path, mode) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                member.type, member.linkname = content, "elsewhere.py"
                archive.addfile(member)
            else:
                data = content.encode(errors="surrogateescape")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
    return path


def under(prefix):
    return {prefix + name: text for name, text in FILES.items()}


@pytest.mark.parametrize("prefix", ["vllm/", "./vllm/", "", "./", "my patch/vllm/", "vllm/vllm/"])
@pytest.mark.parametrize("mode", ["w", "w:gz", "w:bz2", "w:xz"])
def test_layouts(tmp_path, prefix, mode):
    assert overlay.read(pack(tmp_path / "files", under(prefix), mode)) == FILES
    assert overlay.read(write(tmp_path / "folder", under(prefix))) == FILES


def test_what_macos_adds_is_ignored(tmp_path):
    litter = ["./._vllm", "./vllm/.DS_Store", "./vllm/v1/._new.py", "__MACOSX/vllm/x.py", "vllm/__pycache__/x.pyc"]
    files = {**under("./vllm/"), **dict.fromkeys(litter, "\0\5")}
    assert overlay.read(pack(tmp_path / "mac.tgz", {".": tarfile.DIRTYPE, **files})) == FILES
    assert overlay.read(write(tmp_path / "folder", files)) == FILES


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ({"/vllm/x.py": ""}, "absolute path"),
        ({"vllm/../x.py": ""}, r"'\.\.'"),
        ({"vllm/x.py": tarfile.SYMTYPE}, "is a link"),
        ({"vllm/x.py": tarfile.LNKTYPE}, "is a link"),
        ({"vllm/x.py": tarfile.FIFOTYPE}, "special file"),
        ({"vllm/x.py": "#" * overlay.MAX_BYTES}, "limit of 8 MiB"),
        ({f"vllm/x{number}.py": "" for number in range(overlay.MAX_FILES)}, "500 files"),
        ({"vllm/x.cu": ""}, "Python only"),
        ({"setup.py": ""}, "outside vllm/"),
        ({"vllm/x.py": "\udcff"}, "not UTF-8"),
    ],
)
def test_bad_archives(tmp_path, extra, message):
    with pytest.raises(FleetError, match=message):
        overlay.read(pack(tmp_path / "bad.tgz", {**under("vllm/"), **extra}))


def test_bad_directories(tmp_path):
    with pytest.raises(FleetError, match="no tarball or directory"):
        overlay.read(tmp_path / "absent")
    with pytest.raises(FleetError, match="no files"):
        overlay.read(tmp_path)
    (write(tmp_path, under("vllm/")) / "vllm/link").symlink_to("v1")
    with pytest.raises(FleetError, match="is a link"):
        overlay.read(tmp_path)


def test_a_checkout_gives_the_six_files(tmp_path):
    write(tmp_path, {"setup.py": "", "vllm/__init__.py": "", "README.md": ""})
    with pytest.raises(FleetError, match="Check out pull request"):
        overlay.read(tmp_path)
    six = {path: f"# {path}" for path in recipe.OVERLAY}
    overlay.save(six, tmp_path)
    assert overlay.read(tmp_path) == six


@given(st.integers(0, 300), st.binary(max_size=4), st.booleans())
def test_a_damaged_archive_is_never_misread(tmp_path_factory, at, noise, cut):
    path = pack(tmp_path_factory.getbasetemp() / "damaged.tgz", under("vllm/"))
    data = path.read_bytes()
    path.write_bytes(data[:at] + noise + (b"" if cut else data[at + len(noise) :]))
    with suppress(FleetError):
        assert overlay.read(path) == FILES


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("https://me:secret@localhost/vllm", "main"), "^((?!secret).)*credential helper.$"),
        (("--help", "main"), "not a git URL"),
        (("/vllm", "main:other"), "not a git ref"),
        (("/vllm", "main", "HEAD"), "not a commit"),
    ],
)
def test_bad_revisions(arguments, message):
    with pytest.raises(FleetError, match=message):
        Revision(*arguments)
