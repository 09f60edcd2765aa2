"""One to three OpenSearch nodes on loopback that form a cluster."""

from contextlib import ExitStack
from pathlib import Path
from typing import Literal, Self

from threadkeep.local.errors import LocalError
from threadkeep.local.opensearch_server import OpenSearchServer, find_free_port

type Replication = Literal["document", "segment"]


class OpenSearchCluster:
    """`nodes` maps `node-1`, `node-2`… to servers, which can be killed and restarted one at a time.

    `url` is that of `node-1`, whose data is in `directory` itself, so a single node's directory can gain nodes later.
    `replication` applies to indices that are created from now on.
    """

    def __init__(self, directory: Path, node_count: int = 1, replication: Replication = "document") -> None:
        # Without all of its nodes, a cluster can lack a quorum or the only current copy of a shard.
        if (stored_count := 1 + len(list(directory.glob("node-[0-9]")))) > node_count:
            raise LocalError(
                f"{directory} has data of {stored_count} nodes. Pass --nodes {stored_count} or another --data-dir."
            )
        ports = {f"node-{number}": find_free_port() for number in range(1, node_count + 1)}
        self.nodes = {
            name: OpenSearchServer(
                directory if name == "node-1" else directory / name,
                heap="1g" if node_count == 1 else "512m",
                settings={
                    "node.name": name,
                    "cluster.indices.replication.strategy": replication.upper(),
                    **_build_discovery_settings(name, ports),
                },
            )
            for name in ports
        }
        self.url = self.nodes["node-1"].url
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        try:
            for node in self.nodes.values():
                self._cleanup.callback(node.stop)
                node.launch()
            for node in self.nodes.values():
                node.wait_until_ready()
        except BaseException:
            for node in self.nodes.values():
                node.stop(kill=True)
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def raise_if_stopped(self) -> None:
        for node in self.nodes.values():
            node.raise_if_stopped()


def _build_discovery_settings(name: str, transport_ports: dict[str, int]) -> dict[str, object]:
    if len(transport_ports) == 1:
        return {}
    settings: dict[str, object] = {
        "discovery.type": "zen",
        "transport.port": transport_ports[name],
        "discovery.seed_hosts": [f"127.0.0.1:{port}" for port in transport_ports.values()],
        "cluster.initial_cluster_manager_nodes": ["node-1"],
    }
    # Of two nodes only one can vote. This fixes which, so that the cluster survives the loss of the other.
    if len(transport_ports) == 2 and name == "node-2":
        settings["node.roles"] = ["data", "ingest"]
    return settings
