"""Inspects processes through `ps`, which Linux and macOS share."""

import subprocess
import time


def _get_parent_pids():
    listing = subprocess.run(["ps", "-A", "-o", "pid=,ppid=,stat="], capture_output=True, text=True, check=True).stdout
    rows = map(str.split, listing.splitlines())
    return {int(pid): int(parent) for pid, parent, state in rows if not state.startswith("Z")}


def list_descendants(pid):
    parents = _get_parent_pids()
    pids = [pid]
    for ancestor in pids:
        pids += [child for child, parent in parents.items() if parent == ancestor]
    return set(pids[1:])


def wait_for_exit(pids, timeout_seconds=30):
    deadline = time.monotonic() + timeout_seconds
    while pids & _get_parent_pids().keys():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True
