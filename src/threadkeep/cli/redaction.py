"""`threadkeep redact` and `redact-stored`."""

import io
import re
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from threadkeep.cli.connection import ApiKey, Url, open_client
from threadkeep.cli.terminal import (
    AsJson,
    Wait,
    Yes,
    exit_with_error,
    format_count,
    print_json,
    print_stdout,
    require_confirmation,
    show_progress,
)

if TYPE_CHECKING:
    from threadkeep.models.admin import Profile


def redact_texts(
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[TEXT]...", help="Texts to redact; - reads standard input.")
    ] = None,
    files: Annotated[list[Path] | None, typer.Option("--file", help="A UTF-8 file. Repeat it for several.")] = None,
    profile: Annotated[str | None, typer.Option(help="A profile to try.", show_default="the effective profile")] = None,
    as_json: AsJson = False,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Show what redaction would do to some text. Stores nothing."""
    with open_client(url, api_key) as client:
        texts = [
            *map(_read_argument, arguments or ()),
            *(_decode_text(file.read_bytes(), file) for file in files or ()),
        ]
        if not texts:
            exit_with_error("no input: pass a text, - for standard input, or --file")
        results = client.redact(texts, profile=cast("Profile | None", profile))
    if as_json:
        print_json(results)
    else:
        for result in results:
            for line in re.split(r"\r\n?|\n", result["text"].removesuffix("\n").removesuffix("\r")):
                print_stdout(line)


def _read_argument(argument: str) -> str:
    if argument == "-":
        return _decode_text(sys.stdin.buffer.read(), "standard input")
    if Path(argument).is_file():
        exit_with_error(f"{argument} is a file: pass --file to redact its content, or pipe in its name as text")
    return argument


def _decode_text(data: bytes, source: Path | str) -> str:
    # UTF-16 without a byte order mark can be valid UTF-8, but its NUL bytes would hide every value from detection.
    if b"\0" not in data:
        with suppress(UnicodeDecodeError):
            return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    raise ValueError(f"{source} is not UTF-8 text: save it as UTF-8")


def redact_stored(
    status: Annotated[bool, typer.Option("--status", help="Only show the latest rewrite.")] = False,
    yes: Yes = False,
    wait: Wait = True,
    as_json: AsJson = False,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Rewrite what your org stored earlier, under its current redaction settings."""
    with open_client(url, api_key) as client:
        if status:
            rewrite = client.redact_stored_progress()
        else:
            require_confirmation(
                f"Redact all that your org has stored at {client.url}? The originals are lost permanently.", yes=yes
            )
            rewrite = client.redact_stored()
        with show_progress("Rewriting") as report_progress:
            while wait and rewrite["state"] == "running":
                report_progress(rewrite["rewritten"], rewrite["total"])
                time.sleep(1)
                rewrite = client.redact_stored_progress()
    if as_json:
        print_json(rewrite)
    else:
        state = "stopped" if "stopped" in rewrite else rewrite["state"]
        print_stdout(f"The rewrite is {state}: {rewrite['rewritten']:,} of {format_count(rewrite['total'], 'record')}.")
    if "stopped" in rewrite:
        exit_with_error(rewrite["stopped"])
