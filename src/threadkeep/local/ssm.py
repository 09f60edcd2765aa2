"""Parameter Store on loopback: moto, with its parameters optionally persisted in a file."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug.serving import WSGIRequestHandler, make_server
from werkzeug.test import Client
from werkzeug.wrappers import Request, Response

from threadkeep.local.errors import LocalError
from threadkeep.local.files import write_private_file

_WRITE_OPERATIONS = ("PutParameter", "DeleteParameter", "DeleteParameters")


class _QuietHandler(WSGIRequestHandler):
    disable_nagle_algorithm = True

    def log_request(self, *_: Any, **__: Any) -> None:
        pass


@contextmanager
def serve_ssm(state_path: Path | None = None) -> Iterator[str]:
    """Yield the endpoint's URL. moto holds one set of parameters for the whole process."""
    moto = create_backend_app("ssm")
    # moto's backend is not written for concurrent calls.
    lock = threading.Lock()
    parameters = json.loads(state_path.read_bytes()) if state_path and state_path.exists() else {}
    headers = {"X-Amz-Target": "AmazonSSM.PutParameter", "Content-Type": "application/x-amz-json-1.1"}
    for name, parameter in parameters.items():
        # Starting without a setting could turn redaction off.
        if Client(moto).post(data=json.dumps(parameter), headers=headers).status_code != 200:
            raise LocalError(f"The parameter {name} in {state_path} could not be restored.")

    @Request.application
    def handle_request(request: Request) -> Response:
        operation, body = request.headers.get("X-Amz-Target", "").removeprefix("AmazonSSM."), request.get_data()
        with lock:
            response = Response.from_app(moto, request.environ | {"wsgi.input": BytesIO(body)}, buffered=True)
            # Saved before the response is sent, so an acknowledged change survives a kill.
            if state_path and operation in _WRITE_OPERATIONS and response.status_code == 200:
                _apply_write(operation, json.loads(body), parameters)
                write_private_file(state_path, json.dumps(parameters, indent=2))
        return response

    server = make_server("127.0.0.1", 0, handle_request, threaded=True, request_handler=_QuietHandler)
    threading.Thread(target=server.serve_forever, args=(0.1,), name="ssm", daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.port}"
    finally:
        server.shutdown()


def _apply_write(operation: str, body: dict[str, Any], parameters: dict[str, Any]) -> None:
    if operation == "PutParameter":
        parameters[body["Name"]] = parameters.get(body["Name"], {}) | body
    else:
        for name in body.get("Names") or [body["Name"]]:
            parameters.pop(name, None)
