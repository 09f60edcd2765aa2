"""`threadkeep doctor` against the real runner, with proxies that fail as AWS or a CDN might."""

import json
import signal
import subprocess
import sys
import threading
from dataclasses import replace
from urllib.parse import unquote

import httpx
import pytest
from typer.testing import CliRunner

from tests.support.api import KEYS_PATH, MEMORY_PATH, assert_success
from tests.support.namespace import create_namespace
from tests.support.proxy import Call, Proxy, ProxyResponse
from tests.support.runner import Runner
from threadkeep.cli.doctor.capacity import check_health
from threadkeep.cli.main import app


class ProxiedRunner:
    """A runner with a proxy in front of it, and another between it and OpenSearch."""

    def __init__(self, runner, api_proxy, opensearch, prefix):
        self.runner, self.api_proxy, self.opensearch, self.prefix = runner, api_proxy, opensearch, prefix
        self.arguments = ["doctor", "--url", api_proxy.url, "--api-key", runner.operator_key]

    def run_doctor(self, *options, status):
        result = CliRunner().invoke(app, [*self.arguments, *options], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def run_checks(self, *options, status):
        report = json.loads(self.run_doctor("--json", *options, status=status).stdout)
        assert report["ok"] == (status == 0)
        assert all(check["remedy"] for check in report["checks"] if check["status"] in ("failed", "warning"))
        return {check["check"]: check for check in report["checks"]}

    def list_remaining_data(self):
        url = f"{self.opensearch.url}/{self.prefix}-*doctor*/_alias?expand_wildcards=all"
        with self.runner.client(self.runner.operator_key) as operator:
            keys = [key for key in assert_success(operator.get(KEYS_PATH))["api_keys"] if key["user"] == "doctor"]
        return [
            *assert_success(httpx.get(url, trust_env=False)),
            *keys,
            *(["setting"] if "doctor" in self._read_settings() else []),
        ]

    def _read_settings(self):
        state_path = self.runner.data_dir / "ssm.json"
        return state_path.read_text() if state_path.exists() else ""


@pytest.fixture(scope="module")
def running_stack(opensearch_url, tmp_path_factory):
    with create_namespace(opensearch_url) as variables, Proxy(opensearch_url) as opensearch:
        # The strictest profile, which the doctor's own texts must pass unchanged.
        variables["THREADKEEP_REDACT_PROFILE"] = "hipaa"
        runner = Runner(tmp_path_factory.mktemp("doctor"), opensearch.url, env=variables, schedule_seconds=3)
        with runner, Proxy(runner.url) as api_proxy:
            yield ProxiedRunner(runner, api_proxy, opensearch, variables["THREADKEEP_INDEX_PREFIX"])


@pytest.fixture
def stack(running_stack):
    yield running_stack
    running_stack.api_proxy.rule = running_stack.opensearch.rule = Call.forward
    assert running_stack.list_remaining_data() == []


def filter_by_status(status, checks):
    return {name for name, check in checks.items() if check["status"] == status}


def override_cluster_settings(call, **sections):
    settings = call.forward().json()
    return ProxyResponse.from_json(200, {name: values | sections.get(name, {}) for name, values in settings.items()})


def test_a_healthy_deployment_passes(stack):
    checks = stack.run_checks(status=0)
    assert filter_by_status("skipped", checks) == {"migration"}
    # The rest depend on this machine's speed, disk and other indices.
    assert checks.keys() - filter_by_status("ok", checks) <= {"migration", "cold start", "shards", "disk", "engine"}
    assert len(checks) == 18


def test_each_fault_of_a_gateway_fails_its_own_check(stack):
    def corrupt_requests(call):
        if len(call.body) > 8192 or "_threadkeep" in call.path:
            return ProxyResponse.from_json(403, {"message": "Forbidden"})
        if "content-encoding" in call.headers:
            return call.forward(call.body.decode(errors="replace").encode())
        if call.method == "PUT" and call.path.endswith("/settings"):
            return ProxyResponse.from_json(200, {"acknowledged": True})
        if "%25" in call.path:
            call = replace(call, target=unquote(call.target))
        return call.forward(b"" if call.method == "GET" else None)

    stack.api_proxy.rule = corrupt_requests
    checks = stack.run_checks(status=1)
    assert filter_by_status("failed", checks) == {
        "GET bodies",
        "gzip bodies",
        "large bodies",
        "ids in paths",
        "errors",
        "settings",
    }
    assert "query string" in checks["GET bodies"]["remedy"]
    assert "50%41" in checks["ids in paths"]["detail"]


def test_a_domain_at_its_shard_limit_is_named_as_the_cause(stack):
    def reject_new_indices(call):
        if call.path == "/_cluster/settings":
            return override_cluster_settings(call, persistent={"cluster.max_shards_per_node": "1"})
        return (
            ProxyResponse.from_json(400, {"error": {"type": "validation_exception"}})
            if call.method == "PUT"
            else call.forward()
        )

    stack.opensearch.rule = reject_new_indices
    checks = stack.run_checks(status=1)
    assert filter_by_status("failed", checks) == {"shards", "indices"}
    assert checks["round trip"]["status"] == "skipped"


@pytest.mark.parametrize("setting", ["read_only_allow_delete", "write"])
def test_a_write_block_on_an_index_of_the_store_is_named(stack, opensearch_url, setting):
    index, other_index = f"{stack.prefix}-messages-blocked", f"{stack.prefix}x-of-another-stack"
    with httpx.Client(base_url=opensearch_url, timeout=60, trust_env=False) as domain:
        try:
            for name in (index, other_index):
                assert_success(domain.put(f"/{name}", json={"settings": {"number_of_replicas": 0}}))
                assert_success(domain.put(f"/{name}/_settings", json={f"index.blocks.{setting}": True}))
            with stack.runner.client(stack.runner.operator_key) as operator:
                health = assert_success(operator.get(f"{MEMORY_PATH}/health"))
        finally:
            assert_success(domain.delete(f"/{index},{other_index}?ignore_unavailable=true"))
    (block,) = health["write_blocks"]
    assert (health["status"], block["index"]) == ("red", index)
    assert {"write": "index write", "read_only_allow_delete": "read-only-allow-delete"}[setting] in block["description"]
    result = dict(check_health(health))["write blocks"]
    assert (result.status, result.detail) == ("failed", f"{index}: {block['description']}")


def test_a_cluster_block_and_query_insights_are_reported(stack):
    def respond_as_managed_domain(call):
        if call.path == "/_cluster/state/blocks":
            block = {"description": "cluster create-index blocked (api)", "levels": ["create_index"]}
            return ProxyResponse.from_json(200, {"blocks": {"global": {"10": block}}})
        if call.path == "/_cluster/settings":
            latency, cpu = (f"search.insights.top_queries.{metric}.enabled" for metric in ("latency", "cpu"))
            return override_cluster_settings(call, defaults={latency: "true", cpu: "true"}, persistent={cpu: "false"})
        return call.forward()

    stack.opensearch.rule = respond_as_managed_domain
    checks = stack.run_checks(status=1)
    assert checks["write blocks"]["detail"] == "the cluster: cluster create-index blocked (api)"
    assert checks["query logging"]["status"] == "warning"
    assert "by latency, and" in checks["query logging"]["detail"]


def test_a_wrong_key_url_or_domain_policy_stops_the_checks(stack):
    assert "bootstrap" in stack.run_checks("--api-key", stack.runner.api_key, status=1)["access"]["remedy"]
    assert "ApiUrl" in stack.run_checks("--url", f"{stack.api_proxy.url}/prod", status=1)["access"]["remedy"]
    stack.opensearch.rule = lambda call: ProxyResponse.from_json(
        403, {"Message": "not authorized to perform: es:ESHttpPost"}
    )
    failure, remedy = stack.run_doctor(status=1).stdout.splitlines()
    assert failure.startswith("failed   access") and "status 403" in failure
    assert "access policy" in remedy


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM], ids=lambda signal_number: signal_number.name)
def test_an_interrupted_run_still_erases_its_org(stack, signal_number):
    stored, released = threading.Event(), threading.Event()

    def block_append(call):
        if not call.path.endswith("/messages"):
            return call.forward()
        stored.set()
        released.wait(60)
        return None

    stack.api_proxy.rule = block_append
    # A test run in the background inherits an ignored SIGINT.
    script = "import signal as s; s.signal(s.SIGINT, s.default_int_handler); from threadkeep.cli.main import app; app()"
    with subprocess.Popen(
        [sys.executable, "-c", script, *stack.arguments], stdout=subprocess.PIPE, text=True
    ) as process:
        assert stored.wait(60) and stack.list_remaining_data()
        process.send_signal(signal_number)
        assert process.communicate(timeout=60)[0].splitlines()[-1].startswith("ok       clean-up")
    released.set()
    assert process.returncode == 130


def test_the_health_route_reports_the_state_of_opensearch(stack, opensearch_url):
    with stack.runner.client(stack.runner.operator_key) as operator, stack.runner.client() as demo:
        assert assert_success(operator.get(f"{MEMORY_PATH}/health"))["orgs"] == 0
        assert_success(demo.post(f"{MEMORY_PATH}/conversations"))
        health = assert_success(operator.get(f"{MEMORY_PATH}/health"))
    (node,) = assert_success(httpx.get(f"{opensearch_url}/_nodes/jvm", trust_env=False))["nodes"].values()
    (reported,) = health["data_nodes"]
    assert (reported["version"], reported["heap_bytes"]) == (node["version"], node["jvm"]["mem"]["heap_max_in_bytes"])
    assert 0 < reported["disk_free_bytes"] < reported["disk_bytes"]
    assert (health["status"], health["orgs"], health["oldest_job_seconds"]) == ("green", 1, 0)
    assert 4 <= health["shards"] < health["shard_limit"]
