import json
import os
import pty
import subprocess
import sys


def build_line(id, *texts):
    return json.dumps({"id": id, "messages": [{"role": "user", "content": text} for text in texts]}) + "\n"


def test_it_reports_what_each_run_added(cli, tmp_path):
    file = tmp_path / "chats.jsonl"
    file.write_text(build_line("a", "1") + build_line("b", "1"))
    assert cli("import", file).stdout == "2 chats: 2 created. 2 messages added.\n"
    file.write_text(build_line("a", "1", "2") + build_line("b", "1") + build_line(None, "1"))
    counts = {"chats": 3, "created": 1, "extended": 1, "unchanged": 1, "failed": 0, "messages_added": 2}
    assert cli.json("import", file) == counts


def test_an_invalid_line_is_named_and_nothing_is_imported(cli):
    result = cli("import", "-", input=build_line("a", "1") + "\n{oops\n", status=1)
    assert result.stderr.startswith("line 3: not one whole JSON object")
    assert cli.json("list") == []


def test_a_rejected_chat_is_named_and_the_others_are_imported(cli):
    cli("import", "-", input=build_line("a", "1"))
    result = cli("import", "-", input=build_line("b", "1") + build_line("a", "other"), status=1)
    assert result.stderr.startswith("line 2: the conversation a holds other messages")
    assert len(cli.json("list")) == 2


def test_a_missing_file_or_permission_is_one_line(cli, create_cli, tmp_path):
    assert cli.error("import", tmp_path / "none").endswith("none: No such file or directory")
    assert "holds no chats" in cli.error("import", "-", input="\n")
    assert "conversation_create" in create_cli(roles=["memory_read"]).error("import", "-", input=build_line("a", "1"))


def test_a_terminal_gets_a_progress_bar(cli):
    primary_fd, secondary_fd = pty.openpty()
    env = os.environ | {"TERM": "xterm"} | {name: value for name, value in cli.env.items() if value}
    command = [sys.executable, "-m", "threadkeep.cli.main", "import", "-"]
    subprocess.run(command, input=build_line("a", "1").encode(), stderr=secondary_fd, env=env, check=True, timeout=60)
    output = os.read(primary_fd, 1 << 16)
    os.close(primary_fd)
    os.close(secondary_fd)
    assert b"Importing" in output


def test_chats_that_are_equal_once_redacted_stay_separate_across_files(create_cli):
    admin = create_cli(org="clinic")
    admin("settings", "set", "redact_profile=hipaa")
    files = [
        build_line(None, "I am Maria Garcia, cancel my visit on 2027-03-04"),
        build_line(None, "I am John Smith, cancel my visit on 2027-05-06"),
        build_line(None, "I am Linda Johnson, cancel my visit on 2027-07-08", "Thanks"),
    ]
    for expected_state in ("1 created", "1 unchanged"):
        for file in files:
            assert admin("import", "-", input=file).stdout.startswith(f"1 chat: {expected_state}.")
    conversations = admin.json("list")
    assert [conversation["message_count"] for conversation in conversations] == [2, 1, 1]
    assert conversations[1]["preview"] == conversations[2]["preview"]


def test_the_import_secret_keeps_redacted_chats_recognised_after_key_rotation(create_cli):
    before, after = (create_cli("ann", org="rotated") for _ in range(2))
    before("settings", "set", "redact_profile=gdpr")
    file = build_line(None, "I am ann@example.com")
    before("import", "-", input=file)

    after.env["THREADKEEP_IMPORT_SECRET"] = before.env["THREADKEEP_API_KEY"]
    assert "1 unchanged" in after("import", "-", input=file).stdout
    after.env["THREADKEEP_IMPORT_SECRET"] = "guessable"
    assert "at least 32 characters" in after.error("import", "-", input=file)


def test_a_match_that_no_fingerprint_verifies_is_reported(create_cli):
    admin = create_cli(org="unverified")
    admin("settings", "set", "redact_profile=gdpr")
    message = {"role": "user", "content": "I am ann@example.com", "origin": "import:0+1"}
    admin.client.append_batch(admin.client.create_conversation("chat-x-1"), [message], idempotency_key="import:0")
    result = admin("import", "-", input=build_line(None, message["content"]))
    assert result.stderr.startswith("line 1: skipped as a copy of the conversation chat-x-1")
