"""Input over a limit is rejected with far less memory and CPU time than accepting it would take."""

import gzip
import json
import subprocess
import sys
import zlib

import pytest

from tests.support.api import KEYS_PATH, MEMORY_PATH, Caller, assert_error, assert_success, conversation_path
from threadkeep.local import runtime
from threadkeep.local.errors import FunctionFailedError
from threadkeep.local.gateway import Gateway

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")

MIB = 1 << 20
CONVERSATION_PATH = conversation_path("c")
APPEND_PATH, BATCH_PATH, SEARCH_PATH = (
    f"{CONVERSATION_PATH}/messages",
    f"{CONVERSATION_PATH}/messages/_bulk",
    f"{MEMORY_PATH}/messages/_search",
)

# Each request may add 160 MiB to what the imports took, and use 3 s of CPU. Past either, it fails, dies or hangs.
LIMITED_RUNTIME_SCRIPT = """
import json, math, resource, signal, sys, time
from threadkeep.local import runtime
from threadkeep.local.template import Template

functions, responses, sys.stdout = Template().functions, sys.stdout.buffer, sys.stderr
handlers = {name: runtime.load_handler(str(f.code), f.handler) for name, f in functions.items()}
with open("/proc/self/statm") as statm:
    imported = int(statm.read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (imported + (160 << 20),) * 2)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
while sys.stdin.buffer.peek(1):
    name, payload = runtime.read_frame(sys.stdin.buffer).decode(), runtime.read_frame(sys.stdin.buffer)
    resource.setrlimit(resource.RLIMIT_CPU, (math.ceil(time.process_time()) + 2, resource.RLIM_INFINITY))
    signal.alarm(29)
    responses.write(runtime.encode_frame(runtime.invoke_handler(handlers[name], payload, runtime.Context(name, 29))))
    responses.flush()
    signal.alarm(0)
"""


class ResourceLimitedInstance:
    def __init__(self):
        self.process = None

    def __call__(self, function, payload):
        if self.process is None:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self.process = subprocess.Popen([sys.executable, "-c", LIMITED_RUNTIME_SCRIPT], **pipes)
        try:
            self.process.stdin.write(runtime.encode_frame(function.name.encode()) + runtime.encode_frame(payload))
            self.process.stdin.flush()
            return runtime.read_frame(self.process.stdout)
        except EOFError, BrokenPipeError:
            raise FunctionFailedError(f"The resource-limited function exited with {self.stop()}.") from None

    def stop(self):
        process, self.process = self.process, None
        if process:
            process.kill()
            process.communicate()
            return process.returncode
        return None


@pytest.fixture(scope="module")
def limited_caller(api, shared_org):
    admin, instance = shared_org.create_user(None, "memory_full_access"), ResourceLimitedInstance()
    admin.create_conversation("c")
    yield Caller(Gateway(api.transport.template, instance), admin.headers["Authorization"])
    instance.stop()


def build_gzip_bomb():
    """A gibibyte of spaces, made by repeating one compressed block."""
    compressor = zlib.compressobj(wbits=31)
    start = compressor.compress(b" " * MIB) + compressor.flush(zlib.Z_FULL_FLUSH)
    return start + (compressor.compress(b" " * MIB) + compressor.flush(zlib.Z_FULL_FLUSH)) * 1023


def build_object(number, value=0):
    return {f"{key:x}": value for key in range(number)}


def build_nested_bool(depth):
    query = {"match_all": {}}
    for _ in range(depth):
        query = {"bool": {"must": query}}
    return query


OVER_LIMIT_CASES = {
    "a request over 2.5 MiB": (APPEND_PATH, lambda: b'{"input":"' + b"a" * (4 * MIB) + b'"}', 413, "2.5 MiB"),
    "a gzip bomb": (APPEND_PATH, build_gzip_bomb, 413, "2.5 MiB"),
    "a gzip bomb in a gzip": (APPEND_PATH, lambda: gzip.compress(build_gzip_bomb()), 400, "UTF-8"),
    "many gzip members": (APPEND_PATH, lambda: gzip.compress(b" " * MIB) * 2000, 400, "gzip"),
    "a gzip bomb to the legacy API": ("/_plugins/_ml/memory/c/messages", build_gzip_bomb, 413, "2.5 MiB"),
    "a message of long text": (APPEND_PATH, lambda: {"input": "é" * 600_000}, 413, "1 MiB"),
    "a message of many keys": (APPEND_PATH, lambda: {"additional_info": build_object(240_000)}, 413, "1 MiB"),
    "a message of many lists": (APPEND_PATH, lambda: {"content": [[]] * 850_000}, 413, "1 MiB"),
    "a message of many objects": (APPEND_PATH, lambda: {"content": [{}] * 850_000}, 413, "1 MiB"),
    "a message that is too large to index": (
        APPEND_PATH,
        lambda: {"additional_info": {"k" * 96: build_object(100_000)}},
        413,
        "too many values",
    ),
    "a conversation of long text": (f"{MEMORY_PATH}/conversations", lambda: {"name": "a" * 2 * MIB}, 413, "1 MiB"),
    "101 messages": (BATCH_PATH, lambda: {"messages": [{"input": "a"}] * 101}, 413, "100"),
    "850,000 messages": (BATCH_PATH, lambda: {"messages": [{}] * 850_000}, 413, "100"),
    "240,000 unknown fields": (APPEND_PATH, lambda: build_object(240_000), 400, "unknown field"),
    "unknown fields in each message": (
        BATCH_PATH,
        lambda: {"messages": [build_object(3000)] * 100},
        400,
        "unknown field",
    ),
    "lists nested a million deep": (
        APPEND_PATH,
        lambda: b'{"content":' + b"[" * MIB + b"]" * MIB + b"}",
        400,
        "64 deep",
    ),
    "objects nested deep": (APPEND_PATH, lambda: b'{"a":' * 400_000 + b"1" + b"}" * 400_000, 400, "64 deep"),
    "a number of two million digits": (APPEND_PATH, lambda: b'{"content":' + b"9" * 2 * MIB + b"}", 400, "number"),
    "a long id": (f"{MEMORY_PATH}/conversations", lambda: {"scope": {"session": "a" * 2 * MIB}}, 400, "256"),
    "a retraction of 101": (f"{APPEND_PATH}/_retract", lambda: {"last": 101}, 400, "100"),
    "a million words": (SEARCH_PATH, lambda: {"query": {"match": {"input": "a " * MIB}}}, 400, "1024 clauses"),
    "100,000 clauses": (
        SEARCH_PATH,
        lambda: {"query": {"bool": {"should": [{"term": {"role": "a"}}] * 100_000}}},
        400,
        "1024 clauses",
    ),
    "a million terms": (SEARCH_PATH, lambda: {"query": {"terms": {"seq": [1] * MIB}}}, 400, "65,536"),
    "a long query string": (
        SEARCH_PATH,
        lambda: {"query": {"query_string": {"query": "a OR " * 400_000}}},
        400,
        "65,536",
    ),
    "a query nested deep": (SEARCH_PATH, lambda: {"query": build_nested_bool(40)}, 400, "deep"),
    "300,000 sort fields": (SEARCH_PATH, lambda: {"sort": ["seq"] * 300_000}, 400, "sort"),
    "a page past the window": (SEARCH_PATH, lambda: {"from": 10**9}, 400, "from"),
    "a long cursor": (SEARCH_PATH, lambda: {"cursor": "W1tb" * 500_000}, 400, "cursor"),
    "800,000 texts to try": (f"{MEMORY_PATH}/_redact", lambda: {"texts": [""] * 800_000}, 400, "texts"),
    "a million roles": (KEYS_PATH, lambda: {"name": "a", "user": "a", "roles": [0] * MIB}, 400, "roles"),
    "90,000 patterns": (
        f"{MEMORY_PATH}/org/settings",
        lambda: {"redact_patterns": [{"name": "A", "pattern": "a"}] * 90_000},
        400,
        "redact_patterns",
    ),
    "800,000 empty patterns": (
        f"{MEMORY_PATH}/org/settings",
        lambda: {"redact_patterns": [{}] * 800_000},
        400,
        "redact_patterns",
    ),
    "a pattern that compiles too large": (
        f"{MEMORY_PATH}/org/settings",
        lambda: {"redact_patterns": [{"name": "A", "pattern": r"\pL{1000}" * 300}]},
        400,
        "pattern",
    ),
}


@pytest.mark.parametrize(("path", "build", "status", "cause"), OVER_LIMIT_CASES.values(), ids=OVER_LIMIT_CASES)
def test_input_over_a_limit_is_rejected_within_the_resource_limits(limited_caller, path, build, status, cause):
    body = build()
    if not isinstance(body, bytes):
        body = json.dumps(body, separators=(",", ":"), ensure_ascii=False).encode()
    method = "PUT" if path in (KEYS_PATH, f"{MEMORY_PATH}/org/settings") else "POST"
    assert cause in assert_error(limited_caller.request(method, path, content=body), status)
    assert limited_caller.get_message_page("c")["total"] == 0


def test_rejected_requests_do_not_accumulate_in_memory(limited_caller):
    body = b'{"input":"' + b"a" * (2 * MIB) + b'"}'
    for _ in range(40):
        assert_error(limited_caller.post(APPEND_PATH, content=body), 413)


def test_input_at_the_limits_fits_within_the_resource_limits(limited_caller):
    limited_caller.create_conversation("full")
    limited_caller.append_batch(
        "full", [{"input": "a" * MIB}, {"input": "é" * (MIB // 2)}, {"additional_info": build_object(5000)}]
    )
    limited_caller.append_batch("full", [{"input": "a" * 26_000}] * 100)
    assert len(limited_caller.list_messages("full", size=10**9)) == 103
    assert_success(limited_caller.delete(conversation_path("full")))
