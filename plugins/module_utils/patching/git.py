"""Fetch a pinned revision with the git program, under the user's own proxies and credentials."""

from __future__ import annotations

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ..errors import FleetError

TIMEOUT_S = 1800
LOOK_UP_TIMEOUT_S = 60
# Personal settings that would change the bytes of a checkout, or run something.
SETTINGS = (
    "core.autocrlf=false",
    "core.hooksPath=/dev/null",
    "commit.gpgSign=false",
    "rerere.enabled=false",
    "gc.auto=0",
    "maintenance.auto=false",
)
ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "LC_ALL": "C",
    **{
        f"GIT_{role}_{key}": value
        for role in ("AUTHOR", "COMMITTER")
        for key, value in (("NAME", "glm_fleet.ampere"), ("EMAIL", "nobody@localhost"), ("DATE", "@0 +0000"))
    },
}
OTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")


def holds_credentials(url: str) -> bool:
    """A name alone is no secret for SSH. Over HTTP it is often a token."""
    return bool(re.match(r"https?://[^/]*@|\w+://[^/@]*:.*@", url, re.IGNORECASE))


@dataclass(frozen=True)
class Revision:
    """`ref` is a branch, tag, other ref or full commit. If `commit` is given, `ref` must still lead there."""

    url: str
    ref: str
    commit: str | None = None

    def __post_init__(self) -> None:
        if holds_credentials(self.url):
            raise FleetError("The git URL holds credentials, which process lists would show. Use a credential helper.")
        if not self.url or self.url.startswith("-"):
            raise FleetError(f"{self.url!r} is not a git URL. Give a URL, or the absolute path of a repository.")
        if not re.fullmatch(r"\w[^\s:*?\[\\^~]*", self.ref):
            raise FleetError(f"{self.ref!r} is not a git ref. Give one like v0.23.0 or refs/pull/38476/head.")
        if self.commit is not None and not re.fullmatch(r"[0-9a-fA-F]{7,40}", self.commit):
            raise FleetError(f"{self.commit!r} is not a commit. Give 7 to 40 hexadecimal digits.")

    def require(self, found: str) -> None:
        if self.commit and not found.startswith(self.commit.lower()):
            raise FleetError(
                f"{self.ref} of {self.url} has moved: it is at {found}, not at the pinned {self.commit}. "
                "Review the change and pin the new commit, or give the old commit in full as the ref."
            )


class Repository:
    """A scratch repository of our own."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.mkdir(parents=True, exist_ok=True)
        self.text("init", "--quiet", "--template=")

    def fetch(self, revision: Revision, shallow: bool = False) -> str:
        """Gives the commit."""
        done = self.run("fetch", "--quiet", "--no-tags", *["--depth=1"] * shallow, "--", revision.url, revision.ref)
        if done.returncode:
            raise FleetError(
                f"Cannot fetch {revision.ref} from {revision.url}: {_complaint(done)} "
                "Check the URL, the ref, and that this host can reach the server and has free space."
            )
        found = self.text("rev-parse", "FETCH_HEAD^{commit}")
        revision.require(found)
        self.text("update-ref", f"refs/fetched/{found}", found)  # so that the next fetch takes only what is new
        return found

    def look_up(self, revision: Revision) -> str | None:
        """The commit that the ref names, without fetching it. None if there is no such ref."""
        ref = revision.ref
        done = self.run("ls-remote", "--", revision.url, ref, f"{ref}^{{}}", timeout_s=LOOK_UP_TIMEOUT_S)
        if done.returncode:
            raise FleetError(f"Cannot ask {revision.url} for {ref}: {_complaint(done)} Check the URL and the network.")
        listed = {name: commit for commit, name in map(str.split, os.fsdecode(done.stdout).splitlines())}
        # In git's own order. An annotated tag is listed twice, and ^{} marks its commit.
        names = (
            f"{prefix}{ref}{mark}" for prefix in ("", "refs/", "refs/tags/", "refs/heads/") for mark in ("^{}", "")
        )
        return next((listed[name] for name in names if name in listed), None)

    def read(self, name: str) -> bytes | None:
        """The file `COMMIT:PATH`, if there is one."""
        done = self.run("cat-file", "blob", name)
        return None if done.returncode else done.stdout

    def paths(self, command: str, *arguments: str) -> list[str]:
        return list(filter(None, self.text(command, "-z", *arguments).split("\0")))

    def text(self, *arguments: str) -> str:
        done = self.run(*arguments)
        if done.returncode:
            raise FleetError(f"git {arguments[0]} failed in {self.path}: {_complaint(done)} Mend that and run again.")
        return os.fsdecode(done.stdout).strip()

    def run(self, *arguments: str, timeout_s: int = TIMEOUT_S) -> subprocess.CompletedProcess[bytes]:
        inherited = {name: value for name, value in os.environ.items() if name not in OTHER_REPOSITORY}
        try:
            return subprocess.run(
                ["git", *(part for setting in SETTINGS for part in ("-c", setting)), *arguments],
                cwd=self.path,
                env={**inherited, **ENVIRONMENT},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=timeout_s,
                check=False,
            )
        except FileNotFoundError as error:
            raise FleetError("git is not installed. Install it, or give the overlay as a tarball.") from error
        except subprocess.TimeoutExpired as error:
            raise FleetError(f"git {arguments[0]} took over {timeout_s} s. Use a nearer mirror.") from error


def _complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    return " ".join(done.stderr.decode(errors="replace").split())[-500:].rstrip(".") + "."
