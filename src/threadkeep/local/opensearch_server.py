"""One real OpenSearch node on loopback, which can be stopped, killed and restarted."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

import httpx

from threadkeep.local import opensearch_user
from threadkeep.local.errors import LocalError
from threadkeep.local.files import acquire_lock
from threadkeep.local.opensearch_installer import install_opensearch
from threadkeep.local.startup import Progress, wait_until_started

STOP_TIMEOUT_SECONDS = 20

# Terminates its process group when its standard input closes, so that not even SIGKILL orphans the JVM.
_WATCHDOG_SCRIPT = 'read -r _; trap "" TERM; kill 0; rm -rf "$1"'


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class OpenSearchServer:
    """Stores its data under `directory`, and keeps its URL across restarts.

    `settings` override those of opensearch.yml, which by default make the node a cluster of its own.
    """

    def __init__(
        self,
        directory: Path,
        *,
        version: str | None = None,
        heap: str = "1g",
        settings: Mapping[str, object] | None = None,
    ) -> None:
        self._directory = directory.absolute()
        self._version = version
        self._heap = heap
        self._settings = dict(settings or {})
        self._port = find_free_port()
        self._process: subprocess.Popen[bytes] | None = None
        self._cleanup = ExitStack()
        self.url = f"http://127.0.0.1:{self._port}"
        self.log_path = self._directory / "logs" / "opensearch.log"

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Return once every primary shard is readable."""
        try:
            self.launch()
            self.wait_until_ready()
        except BaseException:
            self.stop(kill=True)
            raise

    def stop(self, *, kill: bool = False) -> None:
        with self._cleanup:
            if self._process and not kill:
                self._process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(STOP_TIMEOUT_SECONDS)

    def restart(self, *, kill: bool = False) -> None:
        self.stop(kill=kill)
        self.start()

    def raise_if_stopped(self) -> None:
        """Raise LocalError, with the last lines of the log, unless the process is running."""
        if self._process is None or self._process.poll() is not None:
            tail = "\n".join(self.log_path.read_text(errors="replace").splitlines()[-15:])
            raise LocalError(f"OpenSearch stopped. The last lines of {self.log_path}:\n{tail}")

    def launch(self) -> None:
        """Start the process without waiting for it. Call `stop` afterwards, even if this raises."""
        prefix = install_opensearch(self._version)
        if not opensearch_user.can_access(prefix):
            raise LocalError(
                f"OpenSearch's user cannot access {prefix}. Set THREADKEEP_ENGINE_CACHE to a world-readable directory."
            )
        home = prefix / "libexec/opensearch"
        self.log_path.parent.mkdir(parents=True, exist_ok=True)
        # The JVM inherits the lock, so this also waits for one that is still stopping after its runner was killed.
        lock = self._cleanup.enter_context(
            acquire_lock(
                self._directory / "engine.lock", STOP_TIMEOUT_SECONDS, f"Another OpenSearch is using {self._directory}."
            )
        )
        state_directory = self._cleanup.enter_context(opensearch_user.make_accessible(self._directory / "engine"))
        # The start script splits this path at spaces, and $TMPDIR may be private to root.
        temp_directory = Path(
            self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="threadkeep-", dir="/tmp"))
        )
        self._write_config(home, state_directory, temp_directory)
        opensearch_user.transfer_ownership(state_directory)
        opensearch_user.transfer_ownership(temp_directory)
        watchdog = subprocess.Popen(
            ["sh", "-c", _WATCHDOG_SCRIPT, "sh", temp_directory], stdin=subprocess.PIPE, process_group=0
        )
        self._cleanup.callback(self._kill_process_group, watchdog)
        with self.log_path.open("wb") as log:
            self._process = subprocess.Popen(
                [home / "bin/opensearch"],
                env={
                    "PATH": os.environ.get("PATH", os.defpath),
                    "LC_ALL": "C.UTF-8",
                    "OPENSEARCH_JAVA_HOME": str(prefix / "lib/jvm"),
                    "OPENSEARCH_PATH_CONF": str(temp_directory / "config"),
                    "OPENSEARCH_TMPDIR": str(temp_directory),
                },
                cwd=home,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                process_group=watchdog.pid,
                **opensearch_user.get_process_options(),
            )

    def wait_until_ready(self) -> None:
        """Return once the node has joined its cluster and every primary shard is readable."""
        with httpx.Client(base_url=self.url, trust_env=False) as client:
            wait_until_started("OpenSearch", lambda: self._get_progress(client), f"See {self.log_path}.")

    def _get_progress(self, client: httpx.Client) -> Progress | None:
        self.raise_if_stopped()
        try:
            response = client.get("/_cluster/health", params={"cluster_manager_timeout": "1s"})
        except httpx.TransportError:
            return Progress("the JVM is loading", self.log_path.stat().st_size)
        # From here on the log is no measure of progress: a node that is stuck keeps logging warnings.
        if not response.is_success:
            return Progress("no cluster manager is elected")
        health = response.json()
        if health["status"] != "red":
            return None
        description = f"{health['active_shards']} shards are active and {health['initializing_shards']} are recovering"
        # A recovery ends by itself, in success or failure, however long its translog is.
        return Progress(description, time.monotonic() if health["initializing_shards"] else 0)

    def _kill_process_group(self, watchdog: subprocess.Popen[bytes]) -> None:
        # macOS returns EPERM for a group of zombies.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(watchdog.pid, signal.SIGKILL)
        watchdog.communicate()
        if self._process:
            self._process.wait()

    def _write_config(self, home: Path, state_directory: Path, temp_directory: Path) -> None:
        config_directory = Path(shutil.copytree(home / "config", temp_directory / "config"))
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": self._port,
            "transport.port": 0,
            "path.data": str(state_directory / "data"),
            "path.logs": str(state_directory / "logs"),
            "path.repo": str(state_directory / "snapshots"),
            "cluster.routing.allocation.disk.threshold_enabled": False,
            **self._settings,
        }
        (config_directory / "opensearch.yml").write_text(json.dumps(settings, ensure_ascii=False), encoding="utf-8")
        # The default options write logs and heap dumps into the installation, which is shared and may be read-only.
        default_options = (config_directory / "jvm.options").read_text().splitlines()
        options = [line for line in default_options if "logs/" not in line and "HeapDump" not in line]
        options += [f"-Xms{self._heap}", f"-Xmx{self._heap}"]
        (config_directory / "jvm.options").write_text("\n".join(options) + "\n")
