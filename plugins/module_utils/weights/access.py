"""Try the files as the account that will serve them. Modes alone miss ACLs and NFS."""

from __future__ import annotations

import os
import pwd
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import FleetError
from .request import Request


def check_reader(request: Request, directory: Path, names: Iterable[str] = ()) -> None:
    """Only root can try. An account that is not made yet, as in check mode, is passed over."""
    if not request.reader or os.geteuid() != 0:
        return
    try:
        account = pwd.getpwnam(request.reader)
    except KeyError:
        return
    names = list(names)
    try:
        with _acting_as(account):
            for folder in reversed((directory, *directory.parents)):
                os.stat(f"{folder}/.")  # noqa: PTH116 (pathlib would drop the dot, which asks for leave to enter)
            if names:
                next(directory.iterdir(), None)
            for name in names:
                (directory / name).open("rb").close()
    except PermissionError as error:
        blocked = Path(error.filename)
        raise FleetError(
            f"The account {request.reader} cannot read {blocked}, and the server runs as that account. "
            f"Grant it access, for example with `chmod o+rX {shlex.quote(str(blocked))}`, or keep the model elsewhere."
        ) from error


@contextmanager
def _acting_as(account: pwd.struct_passwd) -> Iterator[None]:
    group, groups = os.getegid(), os.getgroups()
    try:
        os.initgroups(account.pw_name, account.pw_gid)
        os.setegid(account.pw_gid)
        os.seteuid(account.pw_uid)
        yield
    finally:
        os.seteuid(0)
        os.setegid(group)
        os.setgroups(groups)
