"""The output of one start."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO

LIMIT_BYTES = 32 << 20


class StartLog:
    """All output goes on to the supervisor. Its beginning, which holds the proof, is also kept in a file."""

    def __init__(self, path: Path) -> None:
        self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o640)
        self._room = LIMIT_BYTES

    def write(self, data: bytes) -> None:
        # Neither a full disk nor a lost supervisor may block the server on its output.
        with suppress(OSError):
            if self._room > 0:
                self._room -= os.write(self._file, data)
        with suppress(OSError):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()

    def say(self, text: str) -> None:
        self.write(_line(text))

    def copy(self, output: IO[bytes]) -> None:
        while data := os.read(output.fileno(), 1 << 16):
            self.write(data)


def say_unlogged(text: str) -> None:
    """To the supervisor alone, when there is to be no start."""
    sys.stdout.buffer.write(_line(text))


def _line(text: str) -> bytes:
    return f"launcher: {text}\n".encode()
