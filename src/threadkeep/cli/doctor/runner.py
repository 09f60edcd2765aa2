"""Runs every check in order, then erases the data that they stored."""

import secrets
import time
from collections.abc import Callable

from threadkeep.cli.doctor.capacity import check_health, check_migration
from threadkeep.cli.doctor.results import CheckResult, require, run_check
from threadkeep.cli.doctor.smoke_tests import ProbeClient, SmokeTests
from threadkeep.client import ApiError, Forbidden, Threadkeep, Unauthenticated, Unreachable
from threadkeep.models.base import MEMORY_PATH

ReportCallback = Callable[[str, CheckResult], None]

# Maintenance, which runs every minute, finishes an erasure that its request could not.
_ERASURE_TIMEOUT_SECONDS = 150
_URL_REMEDY = "Pass the stack's ApiUrl output as --url, with its /v1."
_DOMAIN_REMEDY = (
    "The functions must reach the domain, and its access policy must not deny the RoleArns output. With fine-grained "
    "access control, map those roles. Read the log group /aws/lambda/<stack>-admin."
)


def run_checks(operator: Threadkeep, report_result: ReportCallback) -> None:
    access = run_check(lambda: _check_access(operator), _URL_REMEDY)
    report_result("access", access)
    if access.status == "failed":
        return
    try:
        for name, result in check_health(operator.health()):
            report_result(name, result)
    except (ApiError, Unreachable) as error:
        report_result("engine", CheckResult("failed", str(error), f"{_DOMAIN_REMEDY} Its role needs cluster_monitor."))
    report_result("migration", run_check(lambda: check_migration(operator.migration()), _DOMAIN_REMEDY))
    org = f"doctor-{secrets.token_hex(8)}"
    try:
        _run_smoke_tests(operator, org, report_result)
    finally:
        _clean_up(operator, org, report_result)


def _check_access(operator: Threadkeep) -> str | CheckResult:
    try:
        operator.migration()
    except ApiError as error:
        if error.type != "unexpected_reply" and isinstance(error, Unauthenticated | Forbidden):
            return CheckResult("failed", str(error), "It needs an operator key. `threadkeep bootstrap` creates one.")
        return CheckResult("failed", str(error), _DOMAIN_REMEDY if error.status >= 500 else _URL_REMEDY)
    return f"{operator.url} accepts the operator key"


def _run_smoke_tests(operator: Threadkeep, org: str, report_result: ReportCallback) -> None:
    try:
        key = operator.create_key("doctor", user="doctor", roles=["memory_full_access"], org=org, expires_in_days=0.05)
    except (ApiError, Unreachable) as error:
        report_result("round trip", CheckResult("failed", f"no key could be created: {error}", _DOMAIN_REMEDY))
        return
    with ProbeClient(operator.url, key["api_key"], retries=1) as client:
        for name, result in SmokeTests(client).run():
            report_result(name, result)


def _clean_up(operator: Threadkeep, org: str, report_result: ReportCallback) -> None:
    remedy = f"Run `threadkeep erase org {org}`. If it stays running, read the maintenance function's log."
    result = CheckResult("failed", "interrupted", remedy)
    try:
        result = run_check(lambda: _erase_org(operator, org), remedy)
    finally:
        report_result("clean-up", result)


def _erase_org(operator: Threadkeep, org: str) -> str:
    # Unlike a real org's erasure, this one is safe to repeat.
    receipt = operator.request("DELETE", f"{MEMORY_PATH}/org/{org}", repeatable=True)
    deadline = time.monotonic() + _ERASURE_TIMEOUT_SECONDS
    while receipt["state"] == "running":
        require(time.monotonic() < deadline, f"the erasure of {org} has not finished")
        time.sleep(1)
        receipt = operator.get_erasure(receipt["erasure_id"])
    return f"the org {org} was erased"
