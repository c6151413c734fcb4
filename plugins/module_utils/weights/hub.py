"""All that talks to the Hub. huggingface_hub is slow to import, so that waits until it is needed."""

from __future__ import annotations

import os
import random
import shutil
import sys
import time
from collections.abc import Callable
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from ..errors import FleetError
from ..transfer.partials import scratch_of
from .hub_errors import gist, refusal, status_of
from .listing import SHA256_DIGITS, Entry, Listing, check_listing, size_of
from .request import Request, is_commit

PAUSES_S = (1, 2, 4)
BUSY_PAUSES_S = (1, 2, 4, 8, 16, 32, 64, 128)  # after a 429 or a 5xx
LONGEST_PAUSE_S = 600
CHUNK_BYTES = 1 << 20
TIMEOUT_S = 30
T = TypeVar("T")


class NoClient(FleetError):
    """huggingface_hub is not there, as in check mode on a bare host."""


class Hub:
    def __init__(self, request: Request, limit_mbit: Callable[[], float | None] = lambda: None) -> None:
        """The limit is asked for each file, as a run that takes up a download may change it."""
        self.request, self.limit_mbit = request, limit_mbit
        self.warnings: list[str] = []
        self._xet_failed = False

    @cached_property
    def _client(self) -> Any:
        if self.request.offline:
            raise FleetError(
                f"{self.request.repo} at {self.request.commit or self.request.ref} needs the Hub, and the run is "
                "offline. Name a copy on the host as the source, or run once without the offline setting."
            )
        given = self.request.environment
        # A proxy's lower-case variable wins, so the host's own must not be left in place.
        os.environ.update({name.lower(): given[name] for name in given if name.endswith("_PROXY")}, **given)
        os.environ.update(HF_HUB_DISABLE_PROGRESS_BARS="1", HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_VERBOSITY="error")
        if (bundle := os.environ.get("SSL_CERT_FILE")) and not Path(bundle).is_file():
            raise FleetError(f"SSL_CERT_FILE names {bundle}, which is no file on this host. Copy it there first.")
        try:
            client = import_module("huggingface_hub")
        except ImportError:
            client = None
        if client is None or client.__version__.startswith("0."):
            raise NoClient(
                f"{sys.executable} lacks huggingface_hub 1.0 or newer. "
                "Install it there, or set ansible_python_interpreter to a Python that has it. "
                "The role model_weights does that itself."
            )
        # Progress shows, and is kept, in steps of this size.
        vars(import_module("huggingface_hub.constants"))["DOWNLOAD_CHUNK_SIZE"] = CHUNK_BYTES
        return client

    @cached_property
    def _api(self) -> Any:
        return self._client.HfApi(endpoint=self.request.endpoint, token=self.request.token)

    def resolve(self) -> str:
        repo, ref = self.request.repo, self.request.ref
        commit = self._ask(ref, lambda: self._api.model_info(repo, revision=ref, timeout=TIMEOUT_S).sha)
        if not is_commit(commit):
            raise FleetError(f"{self._api.endpoint} gave {commit!r} for {ref}, not a commit. Check the endpoint.")
        return str(commit)

    def listing(self, commit: str) -> Listing:
        def entries() -> Listing:
            self._client.get_session().timeout = TIMEOUT_S  # list_repo_tree takes none, and would wait for ever
            tree = self._api.list_repo_tree(self.request.repo, revision=commit, recursive=True)
            files = (item for item in tree if hasattr(item, "blob_id"))
            return {file.path: Entry(file.size, file.lfs.sha256 if file.lfs else file.blob_id) for file in files}

        return check_listing(self._ask(commit, entries))

    def fetch(self, commit: str, name: str, entry: Entry, partial: Path) -> None:
        """Bring `partial` to its full size. The caller checks it."""
        url = self._client.hf_hub_url(self.request.repo, name, revision=commit, endpoint=self._api.endpoint)
        headers = self._client.utils.build_hf_headers(token=self.request.token)

        def attempt() -> None:
            if (size_of(partial) or 0) > entry.size:  # as after a mirror ignored the range
                partial.unlink()
            if not partial.exists() and self._offers_xet(url, entry) and self._fetch_by_xet(commit, name, partial):
                return
            # hf_hub_download starts afresh in every process. The function beneath it can carry on.
            with partial.open("ab") as file:
                http_get = import_module("huggingface_hub.file_download").http_get
                sink = Paced(file, limit) if (limit := self.limit_mbit()) else file
                http_get(url, sink, resume_size=file.tell(), headers=headers, expected_size=entry.size)

        self._ask(commit, attempt, name, progress=lambda: size_of(partial) or 0)

    def _offers_xet(self, url: str, entry: Entry) -> bool:
        usable = find_spec("hf_xet") and not (self._xet_failed or self._client.constants.HF_HUB_DISABLE_XET)
        if not usable or self.limit_mbit() or len(entry.digest) != SHA256_DIGITS:
            return False
        return self._api.get_hf_file_metadata(url=url, timeout=TIMEOUT_S).xet_file_data is not None

    def _fetch_by_xet(self, commit: str, name: str, partial: Path) -> bool:
        """Xet has its own servers and its own TLS, which many proxies break while plain HTTPS works."""
        scratch = scratch_of(partial)
        try:
            Path(self._api.hf_hub_download(self.request.repo, name, revision=commit, local_dir=scratch)).rename(partial)
        except Exception as error:
            self._xet_failed = True
            self.warnings[:] = [f"Xet failed ({gist(error)}), so the download went on over plain HTTP."]
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        return partial.exists()

    def _ask(
        self, revision: str, call: Callable[[], T], name: str | None = None, progress: Callable[[], int] = lambda: 0
    ) -> T:
        """Only failures that bring the file no further count towards giving up."""
        endpoint, failures, furthest = self._api.endpoint, 0, progress()
        while True:
            try:
                return call()
            except Exception as error:  # the client's HTTP library, and so its exceptions, vary with its version
                if type(error) in (OSError, PermissionError) and getattr(error, "errno", None):
                    raise  # our disk, not the Hub
                if message := refusal(error, self._client, endpoint, self.request, revision, name):
                    raise FleetError(message) from error
                if progress() > furthest:
                    failures, furthest = 0, progress()
                if (pause_s := _pause(error, failures)) is None:
                    raise FleetError(
                        f"Could not get {name or self.request.repo} from {endpoint}: {gist(error)}. Check the host's "
                        "network, HTTPS_PROXY and the endpoint, then run again: the download carries on from here."
                    ) from error
                time.sleep(pause_s)
                failures += 1


class Paced:
    """A file that is written no faster than the limit, which holds back the sender."""

    def __init__(self, file: BinaryIO, limit_mbit: float) -> None:
        self._file, self._bytes_per_s, self._written_at = file, limit_mbit * 1e6 / 8, time.monotonic()

    def write(self, data: bytes) -> int:
        time.sleep(max(0, self._written_at + len(data) / self._bytes_per_s - time.monotonic()))
        self._written_at = time.monotonic()
        return self._file.write(data)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)


def _pause(error: Exception, failures: int) -> float | None:
    """None when it is time to give up. The jitter keeps streams and hosts from coming back together."""
    response: Any = getattr(error, "response", None)
    status = status_of(error)
    pauses = BUSY_PAUSES_S if status == 429 or status >= 500 else PAUSES_S
    if failures >= len(pauses):
        return None
    asked = response.headers.get("Retry-After", "") if status else ""
    return max(pauses[failures] * random.uniform(1, 1.25), min(int(asked), LONGEST_PAUSE_S) if asked.isdecimal() else 0)
