"""The result of a check."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from threadkeep.client import ClientError

Status = Literal["ok", "warning", "failed", "skipped"]


class CheckResult(NamedTuple):
    status: Status
    detail: str
    remedy: str | None = None


NamedResult = tuple[str, CheckResult]
"""A check's name and its result."""


class CheckFailedError(Exception):
    """The service's response is not the expected one."""


def require(condition: object, failure_message: str) -> None:
    if not condition:
        raise CheckFailedError(failure_message)


def run_check(check: Callable[[], str | CheckResult], remedy: str) -> CheckResult:
    """Run `check`, which passes by returning its detail text. `remedy` goes into the result if it raises."""
    try:
        outcome = check()
    except (ClientError, CheckFailedError) as error:
        return CheckResult("failed", str(error), remedy)
    except LookupError, TypeError, ValueError:
        return CheckResult("failed", "a response does not match Threadkeep's schema", remedy)
    return CheckResult("ok", outcome) if isinstance(outcome, str) else outcome
