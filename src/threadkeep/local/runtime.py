"""Lambda's side of an invocation. Run as a script, it is one function instance.

It imports only the standard library, so that it can run built artifacts with nothing else on the path.
"""

import importlib
import json
import os
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any, BinaryIO

Handler = Callable[[Any, Any], Any]

FAILURE_RESULT = b""


class Context:
    function_version = "$LATEST"
    memory_limit_in_mb = "1024"
    log_stream_name = "local"

    def __init__(self, name: str, timeout: float) -> None:
        self.function_name = name
        self.invoked_function_arn = f"arn:aws:lambda:us-east-1:123456789012:function:{name}"
        self.log_group_name = f"/aws/lambda/{name}"
        self.aws_request_id = os.urandom(16).hex()
        self._deadline = time.monotonic() + timeout

    def get_remaining_time_in_millis(self) -> int:
        return max(0, int((self._deadline - time.monotonic()) * 1000))


def load_handler(code_directory: str, handler: str) -> Handler:
    if code_directory not in sys.path:
        sys.path.insert(0, code_directory)
    module, _, name = handler.rpartition(".")
    function: Handler = getattr(importlib.import_module(module), name)
    return function


def invoke_handler(handler: Handler, payload: bytes, context: Context) -> bytes:
    return json.dumps(handler(json.loads(payload), context), ensure_ascii=False).encode()


def encode_frame(payload: bytes) -> bytes:
    return len(payload).to_bytes(4) + payload


def read_frame(stream: BinaryIO) -> bytes:
    header = stream.read(4)
    size = int.from_bytes(header)
    payload = stream.read(size)
    if len(header) < 4 or len(payload) < size:
        raise EOFError
    return payload


def _exit_with_parent() -> None:
    # The runner holds the other end of standard input, so this terminates a long invocation even after a SIGKILL.
    os.read(0, 1)
    os._exit(0)


def serve_invocations(descriptor: str, code_directory: str, handler_name: str, name: str) -> None:
    import _thread

    _thread.start_new_thread(_exit_with_parent, ())
    handler = load_handler(code_directory, handler_name)
    with os.fdopen(int(descriptor), "rb") as events, os.fdopen(int(descriptor), "wb", closefd=False) as results:
        while events.peek(1):
            timeout, payload = read_frame(events), read_frame(events)
            try:
                result = invoke_handler(handler, payload, Context(name, float(timeout)))
            except Exception:
                traceback.print_exc()
                result = FAILURE_RESULT
            sys.stdout.flush()
            results.write(encode_frame(result))
            results.flush()


if __name__ == "__main__":
    serve_invocations(*sys.argv[1:])
