"""Starts `threadkeep dev` as a user would, in a process of its own."""

import json
import os
import signal
import subprocess
import sys
import time

import httpx


class Runner:
    """`with Runner(data_dir, opensearch_url) as runner:` gives runner.url, .api_key and .operator_key.

    `env` adds variables. With no `opensearch_url`, the runner starts its own OpenSearch server.
    """

    def __init__(self, data_dir, opensearch_url=None, *, env=None, schedule_seconds=None):
        self.data_dir = data_dir
        self.log = data_dir.with_name(f"{data_dir.name}.log")
        self.command = [sys.executable, "-m", "threadkeep.cli.main", "dev", "--port=0", f"--data-dir={data_dir}"]
        if opensearch_url:
            self.command.append(f"--opensearch-url={opensearch_url}")
        if schedule_seconds:
            self.command.append(f"--schedule-seconds={schedule_seconds}")
        self.env = os.environ | (env or {})

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(self.command, env=self.env, stdout=log, stderr=log)
        deadline = time.monotonic() + 600
        while "curl " not in self.log.read_text():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError(f"the runner did not start:\n{self.log.read_text()}")
            time.sleep(0.05)
        connection = json.loads((self.data_dir / "connection.json").read_text())
        self.url = connection["url"]
        self.api_key = connection["api_key"]
        self.operator_key = connection["operator_key"]
        self.opensearch_url = connection["opensearch_url"]
        return self

    def stop(self, signal_number=signal.SIGTERM):
        self.process.send_signal(signal_number)
        return self.process.wait(60)

    def client(self, api_key=None):
        headers = {"Authorization": f"ApiKey {api_key or self.api_key}"}
        return httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False)
