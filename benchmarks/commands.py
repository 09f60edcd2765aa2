"""The `threadkeep` command as a user runs it: a new process each time, through the local HTTP runner."""

import itertools
import json
import subprocess
import sys
from pathlib import Path

from benchmarks.stack import Stack
from benchmarks.timing import print_result, time_call

_CHAT_COUNT = 500
_LONG_CHAT_LENGTH = 10_000


def _write_chats(path: Path, stack: Stack, count: int, length: int) -> str:
    texts = itertools.cycle(stack.transcripts)
    with path.open("w", encoding="utf-8") as file:
        for number in range(count):
            messages = [{"role": "user", "content": text} for text in itertools.islice(texts, length)]
            print(json.dumps({"id": f"{path.stem}-{number}", "messages": messages}), file=file)
    return str(path)


def measure_commands(stack: Stack) -> None:
    user = stack.create_user("commands", name="ann")
    many_chats_path = _write_chats(stack.directory / "many.jsonl", stack, _CHAT_COUNT, 20)
    long_chat_path = _write_chats(stack.directory / "long.jsonl", stack, 1, _LONG_CHAT_LENGTH)
    with stack.serve_http() as url:
        environment = {"THREADKEEP_URL": url, "THREADKEEP_API_KEY": user.authorization.removeprefix("ApiKey ")}

        def measure_command(description: str, *arguments: str, rounds: int = 1) -> None:
            command = [sys.executable, "-m", "threadkeep.cli.main", *arguments]
            elapsed_ms = time_call(
                lambda: subprocess.run(command, env=environment, check=True, capture_output=True), rounds
            )
            print_result(f"threadkeep {description}", f"{elapsed_ms / 1000:8.2f} s")

        measure_command("--help", "--help", rounds=5)
        measure_command(f"import, {_CHAT_COUNT} chats of 20", "import", many_chats_path)
        measure_command("import, the same again", "import", many_chats_path)
        measure_command(f"import, one chat of {_LONG_CHAT_LENGTH:,}", "import", long_chat_path)
        measure_command("list", "list", rounds=5)
        measure_command("show, 20 messages", "show", "many-0", rounds=5)
        measure_command(f"show, {_LONG_CHAT_LENGTH:,} messages", "show", "long-0")
        measure_command("search", "search", "flight", rounds=5)
        measure_command("keys list", "keys", "list", rounds=5)
        measure_command("redact", "redact", "Write to ann@example.com", rounds=5)
        measure_command("usage", "usage", rounds=5)
        measure_command("export, all of those", "export", "ann", "--output", str(stack.directory / "ann.jsonl"))
        measure_command("erase user, all of those", "erase", "user", "ann", "--yes")
