"""The composition root of the local stack."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from threadkeep.local.environment import build_function_environment
from threadkeep.local.errors import LocalError
from threadkeep.local.files import acquire_lock, write_private_file
from threadkeep.local.gateway import Gateway
from threadkeep.local.keys import ensure_keys
from threadkeep.local.opensearch_cluster import OpenSearchCluster, Replication
from threadkeep.local.schedule import run_schedules
from threadkeep.local.server import create_listener, serve_http
from threadkeep.local.ssm import serve_ssm
from threadkeep.local.workers import WorkerPool

# Functions get only the variables with these prefixes: a developer's AWS profile or HTTP proxy must not reach them.
_INHERITED_PREFIXES = (
    "THREADKEEP_",
    "POWERTOOLS_",
    "PYTHON",
    "SSL_CERT_",
    "REQUESTS_CA_BUNDLE",
    "LD_LIBRARY_PATH",
    "HOME",
)


@dataclass(frozen=True)
class Stack:
    url: str
    api_key: str
    operator_key: str
    opensearch_url: str
    ssm_url: str
    gateway: Gateway
    cluster: OpenSearchCluster | None


@contextmanager
def run_stack(
    data_dir: Path,
    *,
    port: int = 0,
    opensearch_url: str | None = None,
    schedule_seconds: float | None = None,
    node_count: int = 1,
    replication: Replication = "document",
) -> Iterator[Stack]:
    with ExitStack() as cleanup:
        _create_data_directory(data_dir)
        timeout_message = f"Another runner is using {data_dir}. Stop it, or choose another directory with --data-dir."
        cleanup.enter_context(acquire_lock(data_dir / "runner.lock", 0, timeout_message))
        listener = cleanup.enter_context(create_listener(port))
        cluster = None
        if opensearch_url:
            opensearch_url = _validate_opensearch_url(opensearch_url)

        # Renamed, so that a process that waits for the file does not read the previous run's.
        connection_path, previous_path = data_dir / "connection.json", data_dir / "connection.previous.json"
        if connection_path.exists():
            connection_path.replace(previous_path)

        if not opensearch_url:
            cluster = cleanup.enter_context(OpenSearchCluster(data_dir, node_count, replication))
            opensearch_url = cluster.url
        ssm_url = cleanup.enter_context(serve_ssm(data_dir / "ssm.json"))
        environment = build_function_environment(opensearch_url, ssm_url)
        environment |= {
            name: value for name, value in os.environ.items() if value and name.startswith(_INHERITED_PREFIXES)
        }
        environment["THREADKEEP_OPENSEARCH_URL"] = opensearch_url
        gateway = Gateway(invoker=cleanup.enter_context(WorkerPool(environment, data_dir / "logs")))
        keys = ensure_keys(gateway, _read_previous_keys(previous_path))
        url = cleanup.enter_context(serve_http(gateway, listener))
        cleanup.enter_context(run_schedules(gateway, schedule_seconds))

        write_private_file(
            connection_path, json.dumps({"url": url, **keys, "opensearch_url": opensearch_url}, indent=2) + "\n"
        )
        previous_path.unlink(missing_ok=True)
        yield Stack(url, keys["api_key"], keys["operator_key"], opensearch_url, ssm_url, gateway, cluster)


def _create_data_directory(data_dir: Path) -> None:
    if not data_dir.is_dir():
        data_dir.mkdir(parents=True)
        # It holds keys, and usually is inside a repository.
        (data_dir / ".gitignore").write_text("*\n")


def _validate_opensearch_url(opensearch_url: str) -> str:
    try:
        httpx.get(opensearch_url, trust_env=False).raise_for_status()
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise LocalError(f"No OpenSearch responds at --opensearch-url: {str(error).partition('\n')[0]}") from None
    return opensearch_url.rstrip("/")


def _read_previous_keys(path: Path) -> dict[str, str]:
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except TypeError, ValueError:
        raise LocalError(f"{path} is not a JSON object. Delete it to get new keys; the data stays.") from None
