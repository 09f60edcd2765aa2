import json
import socket
import stat
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest


def test_the_local_runner_is_found_and_its_operator_key_used_where_needed(local_cli):
    assert local_cli.json("usage").keys() == {"conversations", "messages", "bytes"}
    assert "redact_exempt_roles" in local_cli("settings", "get", "--cluster").stdout


def test_the_local_keys_go_to_no_other_url(local_cli, cli_runner):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        other_url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert "no API key for that URL" in local_cli.error("usage", "--url", other_url)
        assert f"no response from {other_url}" in local_cli.error("usage", "--url", other_url, "--api-key", "k")
    local_cli("usage", "--url", f"{cli_runner.url}/")
    assert local_cli.error("usage", "--api-key", "wrong").endswith("(401)")


def test_with_no_service_named_it_says_how_to_name_one(local_cli, tmp_path):
    local_cli.env["THREADKEEP_DATA_DIR"] = str(tmp_path)
    assert "pass --url" in local_cli.error("list")
    (tmp_path / "connection.json").write_text("{")
    assert "corrupt" in local_cli.error("list")


def test_keys_are_created_listed_and_revoked(local_cli):
    key = local_cli("keys", "create", "--user", "kim", "--org", "keyed", "--role", "memory_full_access").stdout
    created_key = local_cli.json("keys", "create", "--user", "lee", "--name", "phone", "--api-key", key)
    local_cli("keys", "revoke", created_key["id"])

    _, lee, kim = (row.split() for row in local_cli("keys", "list", "--org", "keyed").stdout.splitlines())
    assert lee[:6] == [created_key["id"], "phone", "keyed", "lee", "memory_read_write", "revoked"]
    assert kim[5] == "expires"
    assert len(local_cli.json("keys", "list", "--api-key", key)) == 2


def test_a_cluster_setting_takes_effect_over_a_transient_one(local_cli, create_cli):
    name = "plugins.memory.conversation.redact_exempt_roles"
    create_cli(roles=["memory_operator"]).client.update_cluster_settings(transient={name: ["old"]})
    changed = local_cli.json("settings", "set", "--cluster", 'redact_exempt_roles=["new"]')
    assert (changed["persistent"], changed["transient"]) == ({name: ["new"]}, {})
    assert local_cli.json("settings", "set", "--cluster", f"{name}=null")["persistent"] == {}


@pytest.mark.parametrize(
    ("assignment", "cause"),
    [
        ("gdpr", "NAME=VALUE"),
        ("profile=gdpr", "unknown field"),
        ("redact_patterns=[{", "not valid JSON"),
        ("self=1", "self: unknown field"),
    ],
)
def test_an_invalid_setting_is_one_line(cli, assignment, cause):
    assert cause in cli.error("settings", "set", assignment)


def test_stored_text_is_rewritten_only_after_a_yes(create_cli):
    admin = create_cli(org="rewritten")
    admin.client.append(admin.client.create_conversation("c"), {"input": "ann@example.com"})
    assert admin.json("settings", "set", "redact_profile=gdpr")["redact_profile"] == "gdpr"
    assert admin("redact", "to ann@example.com").stdout == "to <EMAIL_ADDRESS>\n"

    assert "not confirmed" in admin.error("redact-stored", input="\n")
    assert "has not asked" in admin.error("redact-stored", "--status")
    assert admin("redact-stored", input="y\n").stdout == "The rewrite is done: 2 of 2 records.\n"
    admin("settings", "set", "redact_profile=null")
    assert "input: <EMAIL_ADDRESS>" in admin("show", "c").stdout


def test_a_user_is_exported_erased_and_audited(create_cli, cli, tmp_path):
    user, file = create_cli("a/../é"), tmp_path / "out.jsonl"
    user.client.append(user.client.create_conversation("c"), {"input": "one\u2028line"})

    cli("export", "a/../é", "--output", file)
    assert [json.loads(line).get("input") for line in file.read_text().splitlines()] == [None, "one\u2028line"]
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert cli("export", "a/../é").stdout == file.read_text()

    for answer in ("", "no\n"):
        assert "not confirmed" in cli.error("erase", "user", "a/../é", input=answer)
    assert len(user.json("list")) == 1
    receipt = cli.json("erase", "user", "a/../é", "--yes")
    assert (receipt["state"], receipt["messages"], user.json("list")) == ("done", 1, [])
    assert "is done: 1 conversation and 1 message" in cli("erase", "status", receipt["erasure_id"]).stdout

    auditor = create_cli(roles=["memory_auditor"])
    assert [r["target"] for r in auditor.json("audit", "--action", "user_erase")] == [receipt["erasure_id"]]
    assert "user_export" in auditor("audit", "--user", "a/../é", "--since", "2020-01-01").stdout
    assert auditor.json("audit", "--until", "2020-01-01T00:00+01:00") == []
    assert "--since" in auditor.error("audit", "--since", "01/02/2027")


def test_an_org_is_erased_with_its_keys(local_cli, create_cli):
    member = create_cli(org="leaving")
    assert "is done" in local_cli("erase", "org", "leaving", input="Yes\n").stdout
    assert member.error("list").endswith("(401)")


@pytest.fixture
def serve_responses():
    """`serve_responses((status, body), …)` serves those responses, and returns the options that reach it."""
    responses = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = responses.pop(0)
            self.send_response_only(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        do_DELETE = do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield lambda *script: responses.extend(script) or ["--url", f"http://127.0.0.1:{server.server_port}"]
        server.shutdown()
    assert not responses


def test_an_interrupted_export_leaves_the_earlier_file_and_no_other(cli, serve_responses, tmp_path):
    file = tmp_path / "out.jsonl"
    file.write_text("earlier")
    options = serve_responses((200, {"records": [{}], "count": 1, "total": 2, "next_cursor": "c"}), (500, {}))
    assert cli.error("export", "ann", "-o", file, *options).endswith("(500)")
    assert (list(tmp_path.iterdir()), file.read_text()) == ([file], "earlier")


def test_long_jobs_are_polled_until_done(cli, serve_responses):
    receipt = {"erasure_id": "e", "org": "o", "conversations": 1, "messages": 2}
    summary = {"conversations": 1, "messages": 2, "api_keys": 0, "similar_orgs": []}
    options = serve_responses((200, summary), (200, receipt | {"state": "running"}), (200, receipt | {"state": "done"}))
    assert cli.json("erase", "org", "o", "--yes", *options)["state"] == "done"

    rewrite = {"total": 9, "rewritten": 1}
    serve_responses(
        (200, rewrite | {"state": "running"}), (200, rewrite | {"state": "done", "stopped": "settings changed"})
    )
    assert cli.error("redact-stored", "--yes", *options) == "Error: settings changed"
