"""Function instances as processes: one request at a time each, started on demand and reused."""

import os
import socket
import subprocess
import sys
import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from threadkeep.local import runtime
from threadkeep.local.errors import FunctionFailedError, FunctionTimeoutError
from threadkeep.local.template import Function

PYTHON = (sys.executable, "-P")


class Worker:
    def __init__(
        self, function: Function, environment: Mapping[str, str], log_path: Path, python: Sequence[str] = PYTHON
    ) -> None:
        self._name = function.name
        self._log_path = log_path
        self._socket, child_socket = socket.socketpair()
        self._results = self._socket.makefile("rb")
        with child_socket, log_path.open("ab") as output:
            self.process = subprocess.Popen(
                [*python, runtime.__file__, str(child_socket.fileno()), function.code, function.handler, function.name],
                env={**environment, "AWS_LAMBDA_FUNCTION_NAME": function.name},
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                pass_fds=[child_socket.fileno()],
                # Ctrl-C goes to the runner alone, which stops its children in order.
                start_new_session=True,
            )

    def invoke(self, payload: bytes, timeout: float) -> bytes:
        """As on Lambda, an instance outlives its handler's exception, but not a timeout."""
        try:
            self._socket.settimeout(timeout)
            self._socket.sendall(runtime.encode_frame(str(timeout).encode()) + runtime.encode_frame(payload))
            result = runtime.read_frame(self._results)
        except TimeoutError:
            self.close()
            raise FunctionTimeoutError(f"The {self._name} function timed out after {timeout:g} s") from None
        except EOFError, OSError:
            self.close()
            raise FunctionFailedError(f"The {self._name} function's process died. See {self._log_path}") from None
        if result == runtime.FAILURE_RESULT:
            raise FunctionFailedError(f"The {self._name} function raised an exception. See {self._log_path}")
        return result

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        for stream in (self.process.stdin, self._results, self._socket):
            if stream:
                stream.close()


class WorkerPool:
    """An invoker for `Gateway`. Once `max_instances` of one function are busy, further requests wait."""

    def __init__(
        self,
        environment: Mapping[str, str],
        log_directory: Path,
        *,
        max_instances: int = 16,
        python: Sequence[str] = PYTHON,
    ) -> None:
        log_directory.mkdir(parents=True, exist_ok=True)
        self._environment = {"PATH": os.environ.get("PATH", os.defpath), "LANG": "C.UTF-8", **environment}
        self._log_directory = log_directory
        self._python = python
        self._lock = threading.Lock()
        self._closed = False
        self._slots: dict[str, threading.Semaphore] = defaultdict(lambda: threading.Semaphore(max_instances))
        self._idle: dict[str, list[Worker]] = defaultdict(list)
        self._busy: set[Worker] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __call__(self, function: Function, payload: bytes) -> bytes:
        with self._lock:
            slots = self._slots[function.name]
        if not slots.acquire(timeout=function.timeout):
            raise FunctionTimeoutError(f"Every instance of the {function.name} function stayed busy")
        try:
            worker = self._acquire_worker(function)
            try:
                return worker.invoke(payload, function.timeout)
            finally:
                self._release_worker(function, worker)
        finally:
            slots.release()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for worker in self._busy:
                # The thread that waits on it closes it.
                worker.process.kill()
                worker.process.wait()
            for idle in self._idle.values():
                while idle:
                    idle.pop().close()

    def _acquire_worker(self, function: Function) -> Worker:
        with self._lock:
            if self._closed:
                raise FunctionFailedError("The runner is stopping")
            idle = self._idle[function.name]
            while idle and idle[-1].process.poll() is not None:
                idle.pop().close()
            # The last one used has the warmest caches and connections.
            worker = idle.pop() if idle else self._start_worker(function)
            self._busy.add(worker)
            return worker

    def _start_worker(self, function: Function) -> Worker:
        return Worker(function, self._environment, self._log_directory / f"{function.name}.log", self._python)

    def _release_worker(self, function: Function, worker: Worker) -> None:
        with self._lock:
            self._busy.remove(worker)
            if self._closed:
                worker.close()
            else:
                self._idle[function.name].append(worker)
