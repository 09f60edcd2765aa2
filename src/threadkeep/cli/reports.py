"""`threadkeep audit` and `usage`."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from threadkeep.cli.connection import ApiKey, Url, open_client
from threadkeep.cli.name_checks import report_near_match
from threadkeep.cli.terminal import (
    AsJson,
    Limit,
    exit_with_error,
    format_timestamp,
    print_json,
    print_table,
    report_truncation,
)


def list_audit_records(
    since: Annotated[str | None, typer.Option(help="From this ISO 8601 date or time; UTC unless it says.")] = None,
    until: Annotated[str | None, typer.Option(help="Before this one.")] = None,
    action: Annotated[str | None, typer.Option(help="Only this action.")] = None,
    actor: Annotated[str | None, typer.Option(help="Only what this caller did.")] = None,
    key_id: Annotated[str | None, typer.Option(help="Only what was done with this key.")] = None,
    user: Annotated[str | None, typer.Option(help="Only what was done to this user's data.")] = None,
    target: Annotated[str | None, typer.Option(help="Only this conversation, message, key or erasure.")] = None,
    outcome: Annotated[str | None, typer.Option(help="allowed or error.")] = None,
    limit: Limit = 50,
    as_json: AsJson = False,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Read the audit trail, newest first: an auditor's org, or for an operator what operators did."""
    with open_client(url, api_key, operator=True) as client:
        records = client.audit(
            order="desc",
            limit=limit or None,
            since=_parse_timestamp("--since", since),
            until=_parse_timestamp("--until", until),
            action=action,
            actor=actor,
            key_id=key_id,
            user=user,
            target=target,
            outcome=outcome,
        )
        if as_json:
            print_json(records)
        else:
            print_table(
                ["TIME", "ACTION", "ACTOR", "ORG", "USER", "TARGET", "OUTCOME"],
                (
                    [
                        format_timestamp(record["time"]),
                        record["action"],
                        record["actor"],
                        record["org"],
                        record["user"],
                        record["target"],
                        record["outcome"],
                    ]
                    for record in records
                ),
            )
        report_truncation(limit, records.total)
        if not records.total:
            report_near_match(client, user=user)


def _parse_timestamp(option: str, text: str | None) -> int | None:
    if text is None:
        return None
    try:
        time = datetime.fromisoformat(text.strip())
    except ValueError:
        exit_with_error(f"{option}: use the format 2027-01-31 or 2027-01-31T09:30:00+01:00")
    return max(0, round(time.replace(tzinfo=time.tzinfo or UTC).timestamp() * 1000))


def show_usage(as_json: AsJson = False, url: Url = None, api_key: ApiKey = None) -> None:
    """Count your org's conversations, messages and bytes."""
    with open_client(url, api_key) as client:
        counts = client.usage()
    if as_json:
        print_json(counts)
    else:
        print_table([name.upper() for name in counts], [[f"{count:,}" for count in counts.values()]])
