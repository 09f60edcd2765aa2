"""The backup and restore steps of docs/operations.md, on an OpenSearch server with a snapshot repository."""

import json
import re

import httpx
import pytest

from tests.deployment.artifacts import ROOT
from tests.support.api import KEYS_PATH, MEMORY_PATH, assert_success
from tests.support.runner import Runner
from threadkeep.client import Threadkeep
from threadkeep.local.opensearch_server import OpenSearchServer

pytestmark = pytest.mark.slow


def read_documented_request(method, path_fragment):
    """The path and body of that request to the domain, as the manual gives them."""
    manual = (ROOT / "docs" / "operations.md").read_text()
    path, body = re.search(rf"^{method} (\S*{re.escape(path_fragment)}\S*)\n(\{{.*)?", manual, re.MULTILINE).groups()
    return {"method": method, "url": path, "json": body and json.loads(body)}


def test_a_restored_deployment_has_its_keys_history_and_audit_log_and_accepts_writes(tmp_path):
    variables = {"THREADKEEP_CACHE_SECONDS": "0.3"}
    with (
        OpenSearchServer(tmp_path / "opensearch", heap="512m") as server,
        httpx.Client(base_url=server.url, timeout=120, trust_env=False) as domain,
    ):
        assert_success(domain.put("/_snapshot/backups", json={"type": "fs", "settings": {"location": "backups"}}))
        runner = Runner(tmp_path / "runner", server.url, env=variables)
        with runner, runner.client() as demo, Threadkeep(runner.url, runner.api_key) as client:
            key = assert_success(
                demo.put(KEYS_PATH, json={"name": "kept", "user": "ann", "roles": ["memory_read_write"]})
            )["api_key"]
            with Threadkeep(runner.url, key) as ann:
                ann.append_batch(ann.create_conversation("chat"), [{"input": "one"}, {"input": "two"}])
                snapshot = assert_success(domain.request(**read_documented_request("PUT", "/_snapshot/backups/")))[
                    "snapshot"
                ]
                ann.append("chat", {"input": "too late"})
            assert client.erase_user("ann")["messages"] == 3
        assert snapshot["state"] == "SUCCESS" and ".plugins-memory-keys" in snapshot["indices"]

        assert_success(domain.request(**read_documented_request("DELETE", "/.plugins-memory-*")))
        assert assert_success(domain.get("/.plugins-memory*/_alias?expand_wildcards=all")) == {}
        assert not assert_success(domain.request(**read_documented_request("POST", "/_restore")))["snapshot"]["shards"][
            "failed"
        ]

        with runner, Threadkeep(runner.url, key) as ann, runner.client(runner.operator_key) as operator:
            # What was erased after the snapshot is back, as the manual warns.
            ann.append("chat", {"input": "three"})
            assert [(m["seq"], m["input"]) for m in ann.messages("chat")] == [(1, "one"), (2, "two"), (3, "three")]
            assert ann.search_messages({"match": {"input": "two three late"}}).total == 2
            assert assert_success(operator.get(f"{MEMORY_PATH}/audit"))["records"]
            assert assert_success(operator.get(f"{MEMORY_PATH}/health"))["status"] == "green"
