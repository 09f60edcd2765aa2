"""`threadkeep settings`."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from threadkeep.cli.connection import ApiKey, Url, open_client
from threadkeep.cli.terminal import AsJson, exit_with_error, print_json, print_table, show_progress
from threadkeep.cli.transcript import format_value
from threadkeep.models.strict_json import load_json

app = typer.Typer(help="Read and change the settings of your org, or of the deployment.", no_args_is_help=True)

Cluster = Annotated[bool, typer.Option("--cluster", help="The deployment's settings. Needs an operator's key.")]

_CLUSTER_PREFIX = "plugins.memory.conversation."


@app.command("get")
def get_settings(cluster: Cluster = False, as_json: AsJson = False, url: Url = None, api_key: ApiKey = None) -> None:
    """Show the settings."""
    with open_client(url, api_key, operator=cluster) as client:
        _print_settings(client.cluster_settings() if cluster else client.org_settings(), cluster, as_json)


@app.command("set")
def update_settings(
    assignments: Annotated[
        list[str], typer.Argument(metavar="NAME=VALUE...", help="A value is JSON or plain text; null resets it.")
    ],
    cluster: Cluster = False,
    as_json: AsJson = False,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Change settings, and wait until every function applies them."""
    changes = dict(map(_parse_assignment, assignments))
    settings: Mapping[str, Any]
    with open_client(url, api_key, operator=cluster) as client:
        with show_progress("Waiting for every function to apply the change"):
            if cluster:
                qualified = {
                    _CLUSTER_PREFIX + name.removeprefix(_CLUSTER_PREFIX): value for name, value in changes.items()
                }
                # A transient value would override the new one.
                client.update_cluster_settings(qualified, transient=dict.fromkeys(qualified))
                settings = client.cluster_settings()
            else:
                settings = client.update_org_settings(**changes)
        _print_settings(settings, cluster, as_json)


def _parse_assignment(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        exit_with_error(f"write each setting as NAME=VALUE, not {text}")
    try:
        return name, load_json(value)
    except ValueError as error:
        if value.lstrip().startswith(("[", "{")):
            exit_with_error(f"{name}: not valid JSON: {error}")
        return name, value


def _print_settings(settings: Mapping[str, Any], cluster: bool, as_json: bool) -> None:
    if as_json:
        print_json(settings)
        return
    if cluster:
        settings = settings.get("defaults", {}) | settings["persistent"] | settings["transient"]
    rows = ([name.removeprefix(_CLUSTER_PREFIX), format_value(value)] for name, value in sorted(settings.items()))
    print_table(["SETTING", "VALUE"], rows)
