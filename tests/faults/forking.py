"""Run as a module: serves each invocation from a process of its own, forked once the imports are done."""

import gc
import json
import os
import socketserver
import threading

from pydantic import BaseModel

from threadkeep.local import runtime
from threadkeep.local.template import Template
from threadkeep.server.deadlines import set_deadline


class InvocationHandler(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(runtime.encode_frame(str(os.getpid()).encode()))
        invocation, payload = json.loads(runtime.read_frame(self.rfile)), runtime.read_frame(self.rfile)
        os.environ.update(invocation["variables"])
        handler = runtime.load_handler(invocation["code"], invocation["handler"])
        with set_deadline(invocation["seconds"]):
            result = runtime.invoke_handler(
                handler, payload, runtime.Context(invocation["name"], invocation["timeout"])
            )
        self.wfile.write(runtime.encode_frame(result))


def build_models(base):
    for model in base.__subclasses__():
        if model.__module__.startswith("threadkeep."):
            model.model_rebuild()
        build_models(model)


def main():
    import aws_lambda_powertools.metrics  # noqa: F401
    import boto3  # noqa: F401

    for function in Template().functions.values():
        runtime.load_handler(str(function.code), function.handler)
    build_models(BaseModel)
    gc.freeze()
    with socketserver.ForkingTCPServer(("127.0.0.1", 0), InvocationHandler) as server:
        server.socket.listen(128)
        server.max_children = 256
        print(server.server_address[1], flush=True)
        os.dup2(2, 1)
        threading.Thread(target=lambda: (os.read(0, 1), os.killpg(0, 9)), daemon=True).start()
        server.serve_forever()


if __name__ == "__main__":
    main()
