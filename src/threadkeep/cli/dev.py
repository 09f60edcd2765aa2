"""`threadkeep dev`: the whole service on this machine."""

import os
import signal
import time
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from threadkeep.cli.extras import require_extra

DEFAULT_DATA_DIR = Path(".threadkeep")

_READY_MESSAGE = """
Threadkeep is running. Ctrl-C stops it.

  Address     {stack.url}
  API key     {stack.api_key}
  OpenSearch  {stack.opensearch_url}
  SSM         {stack.ssm_url}
  Data        {data_dir} (connection.json has the operator key; logs/ has the logs)

Create a conversation:

curl {stack.url}/_plugins/_memory/conversations -H 'Authorization: ApiKey {stack.api_key}' \
-H 'Content-Type: application/json' -d '{{"name": "My first conversation"}}'"""


def dev(
    port: Annotated[int, typer.Option(min=0, max=65535, help="Loopback port; 0 selects any free port.")] = 9280,
    data_dir: Annotated[Path, typer.Option(file_okay=False, help="Holds data, keys and logs.")] = DEFAULT_DATA_DIR,
    opensearch_url: Annotated[str | None, typer.Option(help="Use this OpenSearch instead of starting one.")] = None,
    nodes: Annotated[int, typer.Option(min=1, max=3, help="How many OpenSearch nodes to start.")] = 1,
    replication: Annotated[
        Literal["document", "segment"], typer.Option(help="How the nodes replicate new indices.")
    ] = "document",
    schedule_seconds: Annotated[
        float | None, typer.Option(min=0.01, help="How often scheduled functions run.", show_default="every minute")
    ] = None,
) -> None:
    """Run the service on this machine, with a real OpenSearch."""
    if opensearch_url and (nodes != 1 or replication != "document"):
        raise typer.BadParameter("--nodes and --replication cannot be combined with --opensearch-url")
    data_dir = data_dir.expanduser().absolute()
    _install_signal_handlers()
    try:
        print("Starting Threadkeep" + ("" if opensearch_url else " and OpenSearch"), flush=True)
        _serve_forever(
            data_dir,
            port=port,
            opensearch_url=opensearch_url,
            schedule_seconds=schedule_seconds,
            node_count=nodes,
            replication=replication,
        )
    except KeyboardInterrupt:
        print("Stopped.")


def _serve_forever(data_dir: Path, **stack_options: Any) -> None:
    # moto opens a boto3 session, which fails on a profile that no longer exists.
    for name in ("AWS_PROFILE", "AWS_DEFAULT_PROFILE"):
        os.environ.pop(name, None)
    with require_extra("local"):
        from threadkeep.local.errors import LocalError
        from threadkeep.local.runner import run_stack

    try:
        with run_stack(data_dir, **stack_options) as stack:
            print(_READY_MESSAGE.format(stack=stack, data_dir=data_dir), flush=True)
            while True:
                time.sleep(1)
                if stack.cluster:
                    stack.cluster.raise_if_stopped()
    except (LocalError, OSError) as error:
        raise SystemExit(str(error)) from None


def _install_signal_handlers() -> None:
    signals = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        signals.append(signal.SIGHUP)

    def raise_interrupt(*_: object) -> None:
        # make forwards a signal that its process group also received, and the second must not abort the cleanup.
        for number in signals:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    for number in signals:
        signal.signal(number, raise_interrupt)
