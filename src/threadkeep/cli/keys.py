"""`threadkeep keys`."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from threadkeep.cli.connection import ApiKey, Url, open_client
from threadkeep.cli.name_checks import report_near_match
from threadkeep.cli.terminal import AsJson, format_timestamp, print_json, print_stderr, print_stdout, print_table

if TYPE_CHECKING:
    from threadkeep.models.admin import Key

app = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)

Org = Annotated[str | None, typer.Option(help="The org, for an operator.", show_default="your own")]


@app.command("create")
def create_key(
    user: Annotated[str, typer.Option(help="The user whose data the key can access.")],
    role: Annotated[
        list[str] | None, typer.Option(help="Repeat it for several.", show_default="memory_read_write")
    ] = None,
    name: Annotated[str | None, typer.Option(help="A label.", show_default="the user's name")] = None,
    org: Org = None,
    backend_role: Annotated[list[str] | None, typer.Option(help="For an operator. Repeat it for several.")] = None,
    expires_in_days: Annotated[float | None, typer.Option(help="Its lifetime.", show_default="365")] = None,
    as_json: AsJson = False,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Create a key. Only the key goes to standard output, and it is not shown again."""
    roles = role or ["memory_read_write"]
    with open_client(url, api_key, operator=org is not None or "memory_operator" in roles) as client:
        created = client.create_key(
            name or user, user=user, roles=roles, org=org, backend_roles=backend_role, expires_in_days=expires_in_days
        )
    if as_json:
        print_json(created)
    else:
        print_stdout(created["api_key"])
        expiry = format_timestamp(created["expires_time"])
        print_stderr(f"Its id is {created['id']}, and it expires at {expiry}. It is not shown again.")


@app.command("list")
def list_keys(org: Org = None, as_json: AsJson = False, url: Url = None, api_key: ApiKey = None) -> None:
    """List keys, newest first: your org's, or for an operator every org's."""
    with open_client(url, api_key, operator=True) as client:
        keys = client.keys(org=org)
        if as_json:
            print_json(keys)
        else:
            print_table(
                ["ID", "NAME", "ORG", "USER", "ROLES", "STATE"],
                (
                    [key["id"], key["name"], key.get("org"), key["user"], ",".join(key["roles"]), _format_state(key)]
                    for key in keys
                ),
            )
        if not keys.total:
            report_near_match(client, org=org)


def _format_state(key: Key) -> str:
    if "revoked_time" in key:
        return f"revoked {format_timestamp(key['revoked_time'])}"
    state = "expires" if key["expires_time"] > time.time() * 1000 else "expired"
    return f"{state} {format_timestamp(key['expires_time'])}"


@app.command("revoke")
def revoke_key(
    key_id: Annotated[str, typer.Argument(help="The id that `keys list` shows.")],
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Revoke a key. It stops working everywhere within 10 seconds."""
    with open_client(url, api_key, operator=True) as client:
        client.revoke_key(key_id)
    print_stdout(f"Revoked {key_id}.")
