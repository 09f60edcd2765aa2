"""Logs and metrics. Neither takes free text from a request, so neither can hold content or credentials.

Powertools is imported on first use: a successful request logs nothing, and does not need to load it.
"""

import os
import traceback
from functools import cache
from typing import TYPE_CHECKING

from threadkeep.server.errors import ThreadkeepError

if TYPE_CHECKING:
    from aws_lambda_powertools import Logger


@cache
def get_logger() -> Logger:
    from aws_lambda_powertools import Logger

    return Logger()


def emit_metric(name: str, value: float = 1, unit: str = "Count") -> None:
    from aws_lambda_powertools.metrics import EphemeralMetrics

    metrics = EphemeralMetrics(namespace="Threadkeep", service=os.environ.get("POWERTOOLS_SERVICE_NAME", "threadkeep"))
    metrics.add_metric(name, unit, value)
    metrics.flush_metrics()


def log_failure(error: Exception, **context: object) -> None:
    """Log where `error` was raised. Only a `ThreadkeepError`'s message is logged: any other could quote content."""
    frames = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, ThreadkeepError):
        context |= {"reason": error.reason, "detail": error.detail}
    get_logger().error("failed", extra={"error": type(error).__name__, "frames": frames, **context})
