"""`threadkeep doctor`."""

import signal
from typing import TYPE_CHECKING

from threadkeep.cli.connection import ApiKey, Url, open_client
from threadkeep.cli.terminal import AsJson, exit_with_error, format_count, print_json, print_stderr, print_stdout

if TYPE_CHECKING:
    from threadkeep.cli.doctor.results import CheckResult


def doctor(as_json: AsJson = False, url: Url = None, api_key: ApiKey = None) -> None:
    """Check a live deployment, in a temporary org that is then erased. Needs an operator's key."""
    checks: list[dict[str, str | None]] = []

    def report_result(name: str, result: CheckResult) -> None:
        checks.append({"check": name, **result._asdict()})
        print_line = print_stderr if as_json else print_stdout
        print_line(f"{result.status:<8} {name:<13} {result.detail}")
        if result.remedy:
            print_line(f"{'':<8} {'remedy:':<13} {result.remedy}")

    with open_client(url, api_key, operator=True) as operator:
        from threadkeep.cli.doctor.runner import run_checks

        # A cancelled CI job cleans up as Ctrl-C does.
        previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            run_checks(operator, report_result)
        finally:
            signal.signal(signal.SIGTERM, previous_handler)
    failure_count = sum(check["status"] == "failed" for check in checks)
    if as_json:
        print_json({"ok": not failure_count, "checks": checks})
    if failure_count:
        exit_with_error(f"{format_count(failure_count, 'check')} failed")
