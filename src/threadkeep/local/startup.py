"""Waits for a slow start for as long as it makes progress."""

import sys
import time
from collections.abc import Callable
from typing import NamedTuple

from threadkeep.local.errors import LocalError

STALL_TIMEOUT_SECONDS = 240.0
REPORT_INTERVAL_SECONDS = 15.0


class Progress(NamedTuple):
    """The state of an unfinished start. A change in either field counts as progress."""

    description: str
    counter: float = 0


def wait_until_started(subject: str, get_progress: Callable[[], Progress | None], hint: str) -> None:
    """Poll `get_progress` until it returns None, and report each long wait on standard error.

    Raises LocalError, ending with `hint`, after STALL_TIMEOUT_SECONDS without progress.
    """
    start_time = progress_time = report_time = time.monotonic()
    previous = None
    while progress := get_progress():
        now = time.monotonic()
        if progress != previous:
            previous, progress_time = progress, now
        if now - progress_time > STALL_TIMEOUT_SECONDS:
            raise LocalError(
                f"{subject} made no progress for {STALL_TIMEOUT_SECONDS:g} s ({progress.description}). {hint}"
            )
        if now - report_time > REPORT_INTERVAL_SECONDS:
            report_time = now
            print(
                f"{subject} is still starting after {now - start_time:.0f} s: {progress.description}", file=sys.stderr
            )
        time.sleep(0.2)
