"""Function instances that can be killed, each behind a proxy of its own. The test's own requests bypass both."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.api import Caller
from tests.support.proxy import Proxy
from threadkeep.local import runtime
from threadkeep.local.errors import FunctionFailedError
from threadkeep.local.gateway import Gateway

GATEWAY_TIMEOUT_SECONDS = 29


@contextmanager
def run_forking_server(log):
    """Yields its port. It ends, with all its children, when its standard input closes."""
    command, root = [sys.executable, "-m", "tests.faults.forking"], Path(__file__).parents[2]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        log.open("wb") as log_file,
        subprocess.Popen(command, cwd=root, stderr=log_file, start_new_session=True, **pipes) as process,
    ):
        port = process.stdout.readline()
        assert port, log.read_text()
        yield int(port)


class Instance:
    """Starts cold for each invocation. `seconds` shortens its deadline, so that it times out sooner in an outage."""

    def __init__(self, port, template, environment, *, seconds=900, **variables):
        self._port, self.seconds, self.killed = port, seconds, False
        self.proxy = Proxy(environment["THREADKEEP_OPENSEARCH_URL"])
        self._variables = environment | {"THREADKEEP_OPENSEARCH_URL": self.proxy.url} | variables
        self.gateway = Gateway(template, self._invoke)

    def __enter__(self):
        self.proxy.__enter__()
        return self

    def __exit__(self, *_):
        self.proxy.__exit__()

    def route_caller(self, caller):
        """Returns a copy of `caller` whose requests go to this instance."""
        routed_caller = Caller(self.gateway, caller.headers["Authorization"], name=caller.name)
        routed_caller.headers.update(caller.headers)
        return routed_caller

    def run_maintenance(self):
        return self.gateway.invoke("maintenance", {})

    def kill(self):
        self.killed = True
        with suppress(ProcessLookupError):
            os.kill(self._pid, signal.SIGKILL)

    def _invoke(self, function, payload):
        invocation = {"code": str(function.code), "handler": function.handler, "name": function.name}
        invocation |= {"timeout": function.timeout, "seconds": self.seconds, "variables": self._variables}
        with (
            socket.create_connection(("127.0.0.1", self._port), 300) as connection,
            connection.makefile("rb") as responses,
        ):
            self._pid = int(runtime.read_frame(responses))
            connection.sendall(runtime.encode_frame(json.dumps(invocation).encode()) + runtime.encode_frame(payload))
            try:
                return runtime.read_frame(responses)
            except EOFError, ConnectionError:
                raise FunctionFailedError(f"The {function.name} function died.") from None

    @contextmanager
    def pause_request(self, request, matches, *, applied=False, response_lost=False):
        """Pauses `request` at the first call that `matches`, and resumes it after the block. Yields its future.

        `applied` forwards the call before the pause. `response_lost` disconnects after the pause.
        """
        reached, resume, first_match = threading.Event(), threading.Event(), threading.Lock()

        def rule(call):
            if not (matches(call) and first_match.acquire(blocking=False)):
                return call.forward()
            response = call.forward() if applied else None
            reached.set()
            resume.wait(120)
            return None if response_lost else response or call.forward()

        self.proxy.rule = rule
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(request)
            future.add_done_callback(lambda _: reached.set())
            try:
                assert reached.wait(60) and first_match.locked(), f"no call matched: {self.proxy.calls}"
                yield future
            finally:
                resume.set()


def match_bulk_write(index, body_substring=b""):
    """Returns a predicate for bulk calls to `index` whose body contains `body_substring`."""
    return lambda call: f"-write-{index}" in call.path and call.path.endswith("/_bulk") and body_substring in call.body


def run_concurrently(run_case, cases, max_workers=8):
    """Runs `cases` in threads, since they spend most of their time in backoff. Reports all failed cases together."""

    def try_case(case):
        try:
            return run_case(case), None
        except AssertionError as error:
            return None, f"{case}: {error}"

    with ThreadPoolExecutor(max_workers) as pool:
        outcomes = list(pool.map(try_case, cases))
    failures = [failure[:1500] for _, failure in outcomes if failure]
    assert not failures, f"{len(failures)} of {len(outcomes)} cases failed:\n" + "\n\n".join(failures[:12])
    return [result for result, _ in outcomes]
