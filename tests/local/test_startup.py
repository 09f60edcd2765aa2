import time

import pytest

from threadkeep.local import startup
from threadkeep.local.errors import LocalError
from threadkeep.local.startup import Progress, wait_until_started


@pytest.fixture(autouse=True)
def short_timeouts(monkeypatch):
    monkeypatch.setattr(startup, "STALL_TIMEOUT_SECONDS", 0.3)
    monkeypatch.setattr(startup, "REPORT_INTERVAL_SECONDS", 0.1)


def test_a_start_that_makes_progress_outlasts_the_timeout_and_is_reported(capsys):
    steps, start_time = iter([*(Progress("loading", size) for size in range(5)), None]), time.monotonic()
    wait_until_started("OpenSearch", lambda: next(steps), "See the log.")
    assert time.monotonic() - start_time > 3 * startup.STALL_TIMEOUT_SECONDS
    assert "OpenSearch is still starting after" in capsys.readouterr().err


def test_a_stalled_start_fails_with_its_last_state():
    with pytest.raises(LocalError, match=r"no progress for 0.3 s \(loading\). See the log."):
        wait_until_started("OpenSearch", lambda: Progress("loading"), "See the log.")
