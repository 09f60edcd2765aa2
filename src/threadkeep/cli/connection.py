"""Resolves the URL and API key of a command.

def show_usage(url: Url = None, api_key: ApiKey = None) -> None:
    with open_client(url, api_key) as client:
        ...
"""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from threadkeep.cli.dev import DEFAULT_DATA_DIR
from threadkeep.cli.terminal import exit_with_error

if TYPE_CHECKING:
    from threadkeep.client import Threadkeep

_PANEL = "Connection"

Url = Annotated[
    str | None,
    typer.Option(
        "--url",
        envvar="THREADKEEP_URL",
        help="The API's URL.",
        show_default="the local runner's",
        rich_help_panel=_PANEL,
    ),
]
ApiKey = Annotated[
    str | None,
    typer.Option(
        "--api-key",
        envvar="THREADKEEP_API_KEY",
        help="An API key.",
        show_default="the local runner's",
        rich_help_panel=_PANEL,
    ),
]
ActingFor = Annotated[
    str | None,
    typer.Option("--as", metavar="USER", help="Act for this user. Needs memory_delegate.", rich_help_panel=_PANEL),
]


@contextmanager
def open_client(
    url: str | None, api_key: str | None, *, operator: bool = False, acting_for: str | None = None, retries: int = 3
) -> Iterator[Threadkeep]:
    """Yield a client. Client, file and value errors end the command with a one-line message.

    `operator` selects the local runner's operator key, if no key is given.
    """
    # httpx would load its own command line, which is slow. It continues if that import fails.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    from threadkeep.client import ClientError, Threadkeep

    try:
        with Threadkeep(*resolve_connection(url, api_key, operator), user=acting_for, retries=retries) as client:
            yield client
    except BrokenPipeError:
        raise  # Typer ends quietly, as `| head` expects.
    except OSError as error:
        exit_with_error(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except UnicodeEncodeError:
        exit_with_error("an argument is not valid UTF-8")
    except (ClientError, ValueError) as error:
        exit_with_error(str(error))


class Connection(NamedTuple):
    url: str
    api_key: str


def resolve_connection(url: str | None, api_key: str | None, operator: bool = False) -> Connection:
    if url is not None and api_key is not None:
        return Connection(url, api_key)
    path = Path(os.environ.get("THREADKEEP_DATA_DIR") or DEFAULT_DATA_DIR).expanduser() / "connection.json"
    try:
        local = json.loads(path.read_bytes())
        local_url, local_key = local["url"], local["operator_key" if operator else "api_key"]
    except FileNotFoundError:
        local_url = local_key = None
    except ValueError, KeyError, TypeError:
        exit_with_error(f"{path} is corrupt: start `threadkeep dev` again")
    if url is None and local_url is None:
        exit_with_error(f"no URL: pass --url, set THREADKEEP_URL, or start `threadkeep dev` (there is no {path})")
    # The local keys must not be sent to another URL.
    if url is not None and url.rstrip("/") != local_url:
        exit_with_error("no API key for that URL: pass --api-key, or set THREADKEEP_API_KEY")
    return Connection(local_url, local_key if api_key is None else api_key)
