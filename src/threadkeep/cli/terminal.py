"""Command output. All text from a user or a server is escaped here, so it cannot control the terminal."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, NoReturn

import typer

from threadkeep.models.strict_json import dump_json

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Wait = Annotated[bool, typer.Option("--wait/--no-wait", help="Wait until the job is done.")]
Limit = Annotated[int, typer.Option("--limit", "-n", min=0, help="Show at most this many; 0 shows all.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")]

# Control characters, and those that end a line or reorder the text around them.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_controls(value: object) -> str:
    """Return one line of text, with control characters written as JSON escapes."""
    return _CONTROL_CHARACTERS.sub(lambda match: f"\\u{ord(match[0]):04x}", str(value))


def truncate_line(text: str, width: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= width else text[: width - 1] + "…"


def print_stdout(text: str) -> None:
    encoding = sys.stdout.encoding
    print(escape_controls(text).encode(encoding, "backslashreplace").decode(encoding))


def print_stderr(text: str) -> None:
    sys.stdout.flush()
    print(escape_controls(text), file=sys.stderr)


def exit_with_error(reason: str) -> NoReturn:
    print_stderr(f"Error: {reason}")
    raise typer.Exit(1)


def format_json(value: object) -> str:
    """Return one line of JSON, with a space after each separator and every digit of its numbers."""
    # JSON escapes line breaks inside strings, so these are all between tokens.
    return dump_json(value, indent=0).replace(",\n", ", ").replace("\n", "")


def encode_json_line(value: object) -> bytes:
    return escape_controls(format_json(value)).encode()


def print_json(value: object) -> None:
    """An iterator becomes an array, with one item a line, written as it is read."""
    stdout = sys.stdout.buffer
    if isinstance(value, Iterator):
        separator = b"["
        for item in value:
            stdout.write(separator + b"\n" + encode_json_line(item))
            separator = b","
        stdout.write(b"[]\n" if separator == b"[" else b"\n]\n")
    else:
        stdout.write(encode_json_line(value) + b"\n")
    stdout.flush()


def report_truncation(limit: int, total: int) -> None:
    if 0 < limit < total:
        print_stderr(f"{limit:,} of {total:,}; --limit 0 shows them all.")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """No cell is cut or wrapped, so an id can be copied and a row found with grep."""
    from rich.cells import cell_len

    table = [
        headings,
        *(["" if cell is None else escape_controls(cell).replace("\t", " ") for cell in row] for row in rows),
    ]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    for row in table:
        print_stdout(
            "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        )


def format_timestamp(milliseconds: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%SZ", time.gmtime(milliseconds // 1000))


def format_count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def require_confirmation(question: str, *, yes: bool) -> None:
    if yes:
        return
    print(f"{escape_controls(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        exit_with_error("not confirmed, so nothing was changed (--yes skips the question)")


@contextmanager
def show_progress(description: str) -> Iterator[Callable[[int, int | None], None]]:
    """Show a progress bar if standard error is a terminal. Yields a callback that takes `completed` and `total`."""
    if not sys.stderr.isatty():
        yield lambda completed, total: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(escape_controls(description)), total=None)
        yield lambda completed, total: bar.update(task, completed=completed, total=total)
