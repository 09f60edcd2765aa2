"""`threadkeep import`."""

import os
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from threadkeep.cli.connection import ActingFor, ApiKey, Url, open_client, resolve_connection
from threadkeep.cli.terminal import (
    AsJson,
    exit_with_error,
    format_count,
    print_json,
    print_stderr,
    print_stdout,
    show_progress,
)

_MAX_REPORTED_LINES = 20


def import_chats(
    file: Annotated[Path, typer.Argument(help="JSON Lines, one chat a line; - reads standard input.")],
    namespace: Annotated[str | None, typer.Option(help="Put new conversations in this namespace.")] = None,
    agent: Annotated[str | None, typer.Option(help="Record new conversations as this agent's.")] = None,
    parallel: Annotated[int, typer.Option(min=1, max=64, help="How many requests to send at once.")] = 4,
    as_json: AsJson = False,
    url: Url = None,
    api_key: ApiKey = None,
    acting_for: ActingFor = None,
) -> None:
    """Import chats. Safe to run again: it adds only what is missing."""
    with open_client(url, api_key, acting_for=acting_for, retries=6) as client:
        from threadkeep.cli.importer.fingerprints import Fingerprinter
        from threadkeep.cli.importer.parser import parse_chats
        from threadkeep.cli.importer.uploader import Uploader

        with sys.stdin.buffer if str(file) == "-" else file.open("rb") as source:
            chats, errors = parse_chats(source)
        if errors:
            _print_line_messages(errors)
            exit_with_error(f"{file} has {format_count(len(errors), 'invalid line')}, so nothing was imported")
        if not chats:
            exit_with_error(f"{file} holds no chats")

        secret = os.environ.get("THREADKEEP_IMPORT_SECRET") or resolve_connection(url, api_key).api_key
        uploader = Uploader(client, Fingerprinter(secret, acting_for), namespace, agent, parallel)
        warnings: dict[int, str] = {}
        total_count, processed_count, state_counts, added_count = (
            sum(len(chat.messages) for chat in chats),
            0,
            Counter[str](),
            0,
        )
        with show_progress("Importing") as report_progress:
            for outcome in uploader.upload_chats(chats):
                state_counts[outcome.state] += 1
                added_count += outcome.added_count
                if outcome.error:
                    errors[outcome.chat.line] = outcome.error
                if outcome.warning:
                    warnings[outcome.chat.line] = outcome.warning
                processed_count += len(outcome.chat.messages)
                report_progress(processed_count, total_count)

    counts = {state: state_counts[state] for state in ("created", "extended", "unchanged", "failed")}
    if as_json:
        print_json({"chats": len(chats), **counts, "messages_added": added_count})
    else:
        summary = ", ".join(f"{count:,} {state}" for state, count in counts.items() if count)
        print_stdout(f"{format_count(len(chats), 'chat')}: {summary}. {format_count(added_count, 'message')} added.")
    _print_line_messages(warnings)
    if errors:
        _print_line_messages(errors)
        exit_with_error(f"{format_count(len(errors), 'chat')} could not be imported")


def _print_line_messages(messages: dict[int, str]) -> None:
    for line, message in sorted(messages.items())[:_MAX_REPORTED_LINES]:
        print_stderr(f"line {line}: {message}")
    if (omitted_count := len(messages) - _MAX_REPORTED_LINES) > 0:
        print_stderr(f"... and {format_count(omitted_count, 'more line')}")
