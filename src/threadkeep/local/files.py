"""File operations that stay correct when a run is killed or two runs overlap."""

import errno
import fcntl
import os
import shutil
import tempfile
import time
from pathlib import Path
from typing import BinaryIO

from threadkeep.local.errors import LocalError


def write_private_file(path: Path, text: str) -> None:
    """Atomically replace the file at `path` with one of mode 600."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    Path(file.name).replace(path)


def acquire_lock(path: Path, timeout_seconds: float, timeout_message: str) -> BinaryIO:
    """The lock lasts until the returned file is closed in every process that inherited it."""
    file = path.open("ab")
    deadline = time.monotonic() + timeout_seconds
    while True:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                file.close()
                raise LocalError(timeout_message) from None
            time.sleep(0.1)
        else:
            return file


def move_directory(source: Path, target: Path) -> None:
    """At every moment, across file systems too, `source` or `target` exists, and whichever exists is complete."""
    try:
        source.rename(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        partial_target, partial_source = target.with_suffix(".partial"), source.with_suffix(".partial")
        for stale_directory in (partial_target, partial_source):
            shutil.rmtree(stale_directory, ignore_errors=True)
        shutil.copytree(source, partial_target, symlinks=True)
        partial_target.rename(target)
        source.rename(partial_source)
        shutil.rmtree(partial_source)
