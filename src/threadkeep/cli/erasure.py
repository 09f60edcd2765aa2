"""`threadkeep erase`."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from threadkeep.cli.connection import ApiKey, Url, open_client
from threadkeep.cli.name_checks import Exact, NameSummary, fetch_org_summary, fetch_user_summary, format_counts
from threadkeep.cli.terminal import (
    AsJson,
    Wait,
    Yes,
    print_json,
    print_stderr,
    print_stdout,
    require_confirmation,
    show_progress,
)

if TYPE_CHECKING:
    from threadkeep.client import Threadkeep
    from threadkeep.models.admin import Erasure

app = typer.Typer(help="Permanently erase a user or an org.", no_args_is_help=True)


@app.command("user")
def erase_user(
    name: Annotated[str, typer.Argument(help="A user of your org.")],
    yes: Yes = False,
    exact: Exact = False,
    wait: Wait = True,
    as_json: AsJson = False,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Erase every conversation and message of one user."""
    with open_client(url, api_key) as client:
        _confirm_erasure(client, fetch_user_summary(client, name), "this user's data", yes=yes, exact=exact)
        _report_erasure(client, client.erase_user(name), wait, as_json)


@app.command("org")
def erase_org(
    name: Annotated[str, typer.Argument(help="The org's id.")],
    yes: Yes = False,
    exact: Exact = False,
    wait: Wait = True,
    as_json: AsJson = False,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Erase an org's data, settings and keys. Needs an operator's key."""
    with open_client(url, api_key, operator=True) as client:
        summary = fetch_org_summary(client, name)
        _confirm_erasure(client, summary, "this org's data, settings and keys", yes=yes, exact=exact)
        _report_erasure(client, client.erase_org(name), wait, as_json)


@app.command("status")
def show_status(
    erasure_id: Annotated[str, typer.Argument(help="The id on its receipt.")],
    wait: Wait = False,
    as_json: AsJson = False,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Read an erasure's receipt again."""
    with open_client(url, api_key, operator=True) as client:
        _report_erasure(client, client.get_erasure(erasure_id), wait, as_json)


def _confirm_erasure(client: Threadkeep, summary: NameSummary, scope: str, *, yes: bool, exact: bool) -> None:
    if not exact:
        summary.reject_near_match()
    description = f"At {client.url}, {summary.describe_data()}"
    if yes and not summary.has_data:
        print_stderr(description)
    require_confirmation(f"{description} Erase {scope}? This cannot be undone.", yes=yes)


def _report_erasure(client: Threadkeep, receipt: Erasure, wait: bool, as_json: bool) -> None:
    if wait and receipt["state"] == "running":
        print_stderr(f"Erasure {receipt['erasure_id']} has hidden the data. It finishes even if you stop waiting.")
        with show_progress("Erasing"):
            while receipt["state"] == "running":
                time.sleep(1)
                receipt = client.get_erasure(receipt["erasure_id"])
    if as_json:
        print_json(receipt)
    else:
        subject = f"the user {receipt['user']}" if "user" in receipt else f"the org {receipt['org']}"
        counts = format_counts({"conversation": receipt["conversations"], "message": receipt["messages"]})
        print_stdout(f"Erasure {receipt['erasure_id']} is {receipt['state']}: {counts} of {subject}.")
