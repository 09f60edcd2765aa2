"""`threadkeep export`."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Annotated

import typer

from threadkeep.cli.connection import ApiKey, Url, open_client
from threadkeep.cli.name_checks import Exact, fetch_user_summary
from threadkeep.cli.terminal import encode_json_line, exit_with_error, format_count, print_stderr, show_progress


def export_user(
    user: Annotated[str, typer.Argument(help="The user whose data to export.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", dir_okay=False, help="A file to write.", show_default="standard output"),
    ] = None,
    exact: Exact = False,
    as_json: Annotated[bool, typer.Option("--json", help="Changes nothing: the output is JSON Lines.")] = False,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Write every conversation, message and trace of one user as JSON Lines."""
    record_count = 0
    with open_client(url, api_key) as client:
        records = client.export(user)
        if not records.total:
            summary = fetch_user_summary(client, user)
            if not exact:
                summary.reject_near_match()
            print_stderr(f"Note: {summary.describe_data()}")
        with _open_output(output) as file, show_progress("Exporting") as report_progress:
            for record_count, record in enumerate(records, 1):
                file.write(encode_json_line(record) + b"\n")
                report_progress(record_count, records.total)
            file.flush()
    print_stderr(f"Exported {format_count(record_count, 'record')} of {user}.")


@contextmanager
def _open_output(path: Path | None) -> Iterator[IO[bytes]]:
    """A regular file is replaced atomically once it is complete, and only its owner can read it."""
    if path is None or str(path) == "-":
        yield sys.stdout.buffer
    elif path.exists() and not path.is_file():
        with path.open("wb") as device:
            yield device
    else:
        path = path.resolve()
        if not path.parent.is_dir():
            exit_with_error(f"{path.parent}: no such directory")
        descriptor, temporary_path = tempfile.mkstemp(".partial", f".{path.name}.", path.parent)
        try:
            with os.fdopen(descriptor, "wb") as file:
                yield file
            Path(temporary_path).replace(path)
        finally:
            Path(temporary_path).unlink(missing_ok=True)
