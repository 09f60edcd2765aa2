"""OpenSearch refuses to run as root. This selects another user, and a directory that this user can access."""

import os
import pwd
import secrets
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from threadkeep.local.errors import LocalError
from threadkeep.local.files import move_directory

# Not /var/tmp, where systems delete old files.
_RELOCATION_ROOT = Path("/var/lib/threadkeep")


def get_process_options() -> dict[str, Any]:
    """Return the subprocess arguments that run a program as the OpenSearch user."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def can_access(path: Path) -> bool:
    return subprocess.run(["test", "-x", path], cwd="/", check=False, **get_process_options()).returncode == 0


def transfer_ownership(directory: Path) -> None:
    if options := get_process_options():
        for path in (directory, *directory.rglob("*")):
            os.chown(path, options["user"], options["group"], follow_symlinks=False)


@contextmanager
def make_accessible(directory: Path) -> Iterator[Path]:
    """Yield a path at which the OpenSearch user can access `directory`.

    The permissions of a private parent, such as root's home, must not change, so the directory is moved out of it
    until the block ends. A symbolic link records the destination, so that the run after a kill finds it.
    """
    link = directory.with_suffix(".moved")
    if not link.is_symlink():
        directory.mkdir(mode=0o700, exist_ok=True)
        if can_access(directory.parent):
            yield directory
            return
        link.symlink_to(_RELOCATION_ROOT / secrets.token_hex(8))
    relocation_directory = _RELOCATION_ROOT / link.readlink().name
    moved_directory = relocation_directory / directory.name
    if directory.exists():
        for parent in (_RELOCATION_ROOT, relocation_directory):
            parent.mkdir(parents=True, exist_ok=True)
            parent.chmod(0o711)
        shutil.rmtree(moved_directory, ignore_errors=True)
        move_directory(directory, moved_directory)
    elif not moved_directory.exists():
        raise LocalError(
            f"The OpenSearch data was moved to {moved_directory}, which does not exist. Delete {link} to start empty."
        )
    try:
        yield moved_directory
    finally:
        move_directory(moved_directory, directory)
        link.unlink()
        shutil.rmtree(relocation_directory)
