"""`threadkeep dev`, as a process."""

import base64
import json
import signal
import stat
import subprocess
import time

import pytest

from tests.local.processes import list_descendants, wait_for_exit
from tests.support.runner import Runner

CONVERSATIONS = "/_plugins/_memory/conversations"
PROFILE = "plugins.memory.conversation.redact_profile"


def run_until_failure(runner, *options):
    result = subprocess.run([*runner.command, *options], env=runner.env, capture_output=True, text=True, timeout=120)
    assert result.returncode != 0
    assert "Traceback" not in result.stderr
    return result.stderr


def test_the_runner_prints_how_to_connect_and_stops_its_child_processes(start_runner, opensearch_url):
    developer_variables = {"AWS_PROFILE": "no-such-profile", "AWS_REGION": "eu-west-1"}
    runner = start_runner(f"{opensearch_url}/", env=developer_variables, schedule_seconds=0.2)

    connection = runner.data_dir / "connection.json"
    assert stat.S_IMODE(connection.stat().st_mode) == 0o600
    assert json.loads(connection.read_text()).keys() == {"url", "api_key", "operator_key", "opensearch_url"}
    assert runner.url.startswith("http://127.0.0.1:")
    assert runner.opensearch_url == opensearch_url

    curl_line = runner.log.read_text().splitlines()[-1]
    created = json.loads(subprocess.run(f"{curl_line} --noproxy '*'", shell=True, capture_output=True).stdout)
    with runner.client() as client:
        assert client.get(f"{CONVERSATIONS}/{created['conversation_id']}").json()["name"] == "My first conversation"

    maintenance_log = runner.data_dir / "logs" / "maintenance.log"
    deadline = time.monotonic() + 60
    while not maintenance_log.exists() or maintenance_log.read_text().count('"OldestJobAgeSeconds":') < 2:
        assert time.monotonic() < deadline
        time.sleep(0.1)

    assert "Another runner is using" in run_until_failure(runner)
    port = runner.url.rpartition(":")[2]
    assert f"Cannot listen on port {port}" in run_until_failure(
        runner, f"--port={port}", f"--data-dir={runner.data_dir}/other"
    )

    child_pids = list_descendants(runner.process.pid)
    assert child_pids
    assert runner.stop(signal.SIGINT) == 0
    assert wait_for_exit(child_pids, 0)


def test_keys_and_settings_survive_a_kill_and_a_revoked_key_is_replaced(start_runner):
    runner = start_runner()
    keys = runner.api_key, runner.operator_key
    with runner.client(runner.operator_key) as operator:
        operator.put("/_cluster/settings", json={"persistent": {PROFILE: "gdpr"}}).raise_for_status()
    child_pids = list_descendants(runner.process.pid)
    runner.stop(signal.SIGKILL)
    assert wait_for_exit(child_pids)

    runner.start()
    assert (runner.api_key, runner.operator_key) == keys
    with runner.client(runner.operator_key) as operator:
        assert '"gdpr"' in operator.get("/_cluster/settings").text
        key_id = base64.b64decode(runner.api_key).decode().partition(":")[0]
        operator.delete(f"/_plugins/_security/api/apikey/{key_id}").raise_for_status()
    assert runner.stop() == 0

    runner.start()
    assert runner.operator_key == keys[1]
    assert runner.api_key != keys[0]
    with runner.client() as client:
        assert client.get(CONVERSATIONS).status_code == 200


def test_an_invalid_opensearch_url_is_reported(tmp_path):
    assert "No OpenSearch responds at --opensearch-url" in run_until_failure(Runner(tmp_path, "not-an-address"))


def test_node_options_are_rejected_with_an_external_opensearch(tmp_path, opensearch_url):
    assert "cannot be combined" in run_until_failure(Runner(tmp_path, opensearch_url), "--nodes=2")


def test_a_data_directory_cannot_lose_nodes(tmp_path):
    (tmp_path / "node-2").mkdir()
    assert "Pass --nodes 2" in run_until_failure(Runner(tmp_path))


@pytest.mark.slow
def test_a_single_nodes_data_directory_gains_replicas_with_more_nodes(tmp_path):
    runner = Runner(tmp_path / "data")
    with runner, runner.client() as client:
        created = client.post(CONVERSATIONS, json={"name": "kept"}).json()
    runner.command.append("--nodes=3")
    with runner, runner.client() as client, runner.client(runner.operator_key) as operator:
        assert client.get(f"{CONVERSATIONS}/{created['conversation_id']}").json()["name"] == "kept"
        assert len(operator.get("/_plugins/_memory/health").json()["data_nodes"]) == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    "signal_number", [signal.SIGTERM, signal.SIGKILL], ids=lambda signal_number: signal_number.name
)
def test_opensearch_stops_with_the_runner_and_keeps_its_data_in_a_private_directory(tmp_path, signal_number):
    data_dir = tmp_path / "my données"
    data_dir.mkdir(mode=0o700)
    with Runner(data_dir) as runner:
        with runner.client() as client:
            created = client.post(CONVERSATIONS, json={"name": "kept"}).json()
        child_pids = list_descendants(runner.process.pid)
        runner.stop(signal_number)

        runner.start()
        assert wait_for_exit(child_pids, 0)
        with runner.client() as client:
            assert client.get(f"{CONVERSATIONS}/{created['conversation_id']}").json()["name"] == "kept"
        child_pids = list_descendants(runner.process.pid)

    assert wait_for_exit(child_pids, 0)
    assert stat.S_IMODE(data_dir.stat().st_mode) == 0o700
    assert (data_dir / "engine" / "data").is_dir()
