"""Invokes the scheduled functions, as EventBridge would."""

import logging
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from threadkeep.local.environment import REGION
from threadkeep.local.errors import FunctionFailedError
from threadkeep.local.gateway import Gateway
from threadkeep.local.proxy_events import ACCOUNT_ID

logger = logging.getLogger(__name__)


def build_scheduled_event() -> dict[str, Any]:
    return {
        "version": "0",
        "id": str(uuid.uuid4()),
        "detail-type": "Scheduled Event",
        "source": "aws.events",
        "account": ACCOUNT_ID,
        "time": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "region": REGION,
        "resources": [],
        "detail": {},
    }


@contextmanager
def run_schedules(gateway: Gateway, interval_seconds: float | None = None) -> Iterator[None]:
    """Each function waits `interval_seconds`, or its rate in the template, before every run."""
    stopped = threading.Event()

    def invoke_periodically(name: str, interval: float) -> None:
        while not stopped.wait(interval):
            try:
                gateway.invoke(name, build_scheduled_event())
            except FunctionFailedError as error:
                if not stopped.is_set():
                    logger.error("%s", error)

    for function in gateway.template.functions.values():
        if function.schedule_seconds:
            arguments = (function.name, interval_seconds or function.schedule_seconds)
            threading.Thread(target=invoke_periodically, args=arguments, name=function.name, daemon=True).start()
    try:
        yield
    finally:
        stopped.set()
