import json
import subprocess
import sys

from tests.support.api import MEMORY_PATH, assert_success


def test_the_command_configures_follows_and_ends_a_scheduled_migration(legacy, start_runner, opensearch_url, tmp_path):
    legacy.add_chat("ann", 3)
    legacy.add_chat(None, 1)
    escape_sequence_id = legacy.add_memory("ann", "\x1b[2J")
    legacy.flush()
    runner = start_runner(
        env={"THREADKEEP_OPENSEARCH_URL": opensearch_url, "THREADKEEP_LEGACY_URL": ""}, schedule_seconds=0.5
    )

    def run_migrate(*arguments, code=0):
        command = [sys.executable, "-m", "threadkeep.cli.main", "migrate", f"--url={runner.url}"]
        result = subprocess.run(
            [*command, f"--api-key={runner.operator_key}", *arguments], capture_output=True, text=True, timeout=120
        )
        assert result.returncode == code, result.stderr
        return result.stderr if code == 1 else result.stdout

    assert "--default-org" in run_migrate(code=1)
    assert "no index" in run_migrate("--default-org=x", f"--meta-index={legacy.meta}-typo", code=1)

    users = tmp_path / "users.json"
    users.write_text('{"ann": {"org": "a", "user": "a"}, "ann": {"org": "b", "user": "b"}}')
    assert "'ann' more than once" in run_migrate(f"--users={users}", code=1)
    users.write_text("null")
    assert "JSON object" in run_migrate(f"--users={users}", code=1)
    users.write_text(json.dumps({"ann": {"org": "demo", "user": "ann"}}), encoding="utf-8-sig")
    output = run_migrate(
        f"--users={users}",
        f"--meta-index={legacy.meta}",
        f"--message-index={legacy.messages}",
        "--dry-run",
        "--mirror-deletes",
        "--reset=default_org",
        code=3,
    )
    assert "Would copy: 1 conversation, 3 messages" in output and "1 ownerless" in output
    assert escape_sequence_id not in output and r"\u001b[2J" in output
    with runner.client() as demo:
        assert assert_success(demo.get(f"{MEMORY_PATH}/usage"))["messages"] == 0
        status = json.loads(run_migrate("--json", code=3))
        assert (status["state"], status["configuration"]["mirror_deletes"]) == ("caught_up", True)
        assert "default_org" not in status["configuration"]
        assert assert_success(demo.get(f"{MEMORY_PATH}/usage"))["messages"] == 3
    assert "Do not delete the source" in run_migrate("--status", code=3)
    legacy.delete_documents(legacy.meta, escape_sequence_id)
    legacy.flush()
    status = json.loads(run_migrate("--json", "--no-mirror-deletes", "--ownerless", "demo", "archive"))
    assert (status["copied"]["conversations"], status["configuration"]["mirror_deletes"]) == (2, False)
    assert "never been erased" in run_migrate("--allow-erased-org=demo", code=1)
    assert "State: finished" in run_migrate("--finish")
