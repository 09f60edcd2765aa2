"""`threadkeep migrate`: configures the migration from ML Commons, and follows it."""

import json
import time
from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from threadkeep.cli.connection import ApiKey, Url, open_client
from threadkeep.cli.terminal import (
    AsJson,
    exit_with_error,
    format_count,
    print_json,
    print_stderr,
    print_stdout,
    print_table,
    show_progress,
)

if TYPE_CHECKING:
    from threadkeep.client import Threadkeep
    from threadkeep.models.migration import Amount, MigrationStatus

_POLL_SECONDS = 0.5
_INCOMPLETE_EXIT_CODE = 3


class ResettableField(StrEnum):
    DEFAULT_ORG = "default_org"
    USERS = "users"
    OWNERLESS = "ownerless"
    META_INDEX = "meta_index"
    MESSAGE_INDEX = "message_index"
    ALLOW_ERASED_ORGS = "allow_erased_orgs"


def migrate(
    default_org: Annotated[str | None, typer.Option(help="The org of owners who are not in --users.")] = None,
    users: Annotated[
        Path | None, typer.Option(help='A JSON file: {"legacy name": {"org": …, "user": …}}.', dir_okay=False)
    ] = None,
    ownerless: Annotated[
        tuple[str, str] | None, typer.Option(metavar="ORG USER", help="Who gets memories that have no owner.")
    ] = None,
    meta_index: Annotated[str | None, typer.Option(help="A restored copy of .plugins-ml-memory-meta.")] = None,
    message_index: Annotated[str | None, typer.Option(help="A restored copy of .plugins-ml-memory-message.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Report what would happen, and copy nothing.")] = False,
    mirror_deletes: Annotated[bool | None, typer.Option(help="Delete here what users delete in the source.")] = None,
    allow_erased_org: Annotated[
        list[str] | None, typer.Option(metavar="ORG", help="Copy into this org although it was erased. Repeatable.")
    ] = None,
    reset: Annotated[list[ResettableField] | None, typer.Option(help="Clear this setting. Repeatable.")] = None,
    status: Annotated[bool, typer.Option("--status", help="Only show the status.")] = False,
    follow: Annotated[bool, typer.Option("--follow", help="Only follow the pass that is running.")] = False,
    finish: Annotated[bool, typer.Option("--finish", help="End the migration.")] = False,
    wait: Annotated[bool, typer.Option(help="Follow the pass until it has caught up.")] = True,
    as_json: AsJson = False,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Copy ML Commons memories in. Omitted settings keep their values. Exits with 3 if data was not copied."""
    with open_client(url, api_key, operator=True) as client:
        options: dict[str, Any] = {
            "default_org": default_org,
            "users": users and _read_users(users),
            "ownerless": ownerless and dict(zip(("org", "user"), ownerless, strict=True)),
            "meta_index": meta_index,
            "message_index": message_index,
            "mirror_deletes": mirror_deletes,
            "allow_erased_orgs": allow_erased_org or None,
        }
        changes = {name: value for name, value in options.items() if value is not None}
        for field in reset or ():
            if changes.setdefault(field.value, None) is not None:
                exit_with_error(f"{field} cannot be both set and reset")
        if status + follow + finish + bool(changes or dry_run) > 1:
            exit_with_error("--status, --follow and --finish cannot be combined with each other or with settings")
        current = client.migration()
        if finish:
            current = client.configure_migration({"enabled": False})
        elif not (status or follow):
            settings = current.get("configuration", {}) | changes
            if not any(settings.get(name) for name in ("default_org", "users", "ownerless")):
                exit_with_error("the memories have no target owner: pass --default-org, --users or --ownerless")
            current = client.configure_migration(changes | {"dry_run": dry_run, "enabled": True})
        if wait and not status:
            current = _wait_for_pass(client, current)
    if as_json:
        print_json(current)
    else:
        _print_status(current)
    if current["state"] == "failed":
        exit_with_error(current["error"])
    if current["incomplete"]:
        print_stderr(f"Incomplete. {current['notices'][-1]}")
        raise typer.Exit(_INCOMPLETE_EXIT_CODE)


def _read_users(path: Path) -> dict[str, Any]:
    def reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1:
                exit_with_error(f"{path} has the key {key!r} more than once in one object")
        return dict(pairs)

    try:
        users = json.loads(path.read_bytes(), object_pairs_hook=reject_duplicate_keys)
    except UnicodeDecodeError:
        exit_with_error(f"{path} is not UTF-8 text: save it as UTF-8")
    except ValueError as error:
        exit_with_error(f"{path} is not JSON: {error}")
    if not isinstance(users, dict):
        exit_with_error(f"{path} must hold a JSON object that maps each legacy user name to an org and a user")
    return users


def _wait_for_pass(client: Threadkeep, status: MigrationStatus) -> MigrationStatus:
    if status["state"] == "running":
        print_stderr("The migration runs on a schedule, so it can take a minute to start. Ctrl-C leaves it running.")
    with show_progress("Examining" if status.get("dry_run") else "Migrating") as update_progress:
        while status["state"] == "running":
            if "total" in status:
                # Through the REST API, only the number of memories is known beforehand.
                by_messages = status["source"] == "indices"
                examined, total = (
                    amount["conversations"] + by_messages * amount["messages"]
                    for amount in (status["examined"], status["total"])
                )
                update_progress(examined, total)
            time.sleep(_POLL_SECONDS)
            status = client.migration()
    return status


def _format_amount(amount: Amount) -> str:
    return f"{format_count(amount['conversations'], 'conversation')}, {format_count(amount['messages'], 'message')}"


def _print_status(status: MigrationStatus) -> None:
    dry_run = status.get("dry_run")
    state = f"{status['state']}, INCOMPLETE" if status["incomplete"] else status["state"]
    print_stdout(f"State: {state}{' (dry run: nothing is copied)' if dry_run else ''}")
    if "total" in status:
        print_stdout(f"{'Would copy' if dry_run else 'Copied'}: {_format_amount(status['copied'])} (traces included)")
    for noun, reasons in (
        ("memories", status["skipped"]["conversations"]),
        ("messages", status["skipped"]["messages"]),
    ):
        if reasons:
            print_stdout(f"Skipped {noun}: {', '.join(f'{count:,} {reason}' for reason, count in reasons.items())}")
    for label, amount in (
        ("Edited in the source, but kept as changed here", status["changed_here"]),
        ("No longer in the source", status["vanished"]),
        ("Would delete here" if dry_run else "Deleted here", status["deleted"]),
    ):
        if any(amount.values()):
            print_stdout(f"{label}: {_format_amount(amount)}")
    if status["problems"]:
        rows = ((p["type"], p["id"], p["reason"], p.get("detail")) for p in status["problems"])
        print_table(("SKIPPED", "ID", "REASON", "DETAIL"), rows)
    for notice in status["notices"]:
        print_stdout(notice)
    if "error" in status and status["state"] != "failed":
        print_stdout(f"The last run failed, and will be retried: {status['error']}")
