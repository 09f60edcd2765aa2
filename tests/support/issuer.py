"""An identity provider on loopback: it publishes its keys and signs tokens."""

import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa


def generate_private_key():
    return rsa.generate_private_key(65537, 2048)


class Issuer:
    def __init__(self):
        self.status = 200
        self.rotate_key()
        issuer = self

        class JwksHandler(BaseHTTPRequestHandler):
            def do_GET(self):
                public = jwt.algorithms.RSAAlgorithm.to_jwk(issuer.key.public_key(), as_dict=True)
                self.send_response(issuer.status)
                self.end_headers()
                self.wfile.write(json.dumps({"keys": [public | {"kid": issuer.key_id}]}).encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), JwksHandler)
        self.variables = {
            "THREADKEEP_JWT_ISSUER": "https://issuer.example",
            "THREADKEEP_JWT_AUDIENCE": "threadkeep",
            # A path of its own, since a port can be used again and keys are cached by address.
            "THREADKEEP_JWT_JWKS_URL": f"http://127.0.0.1:{self._server.server_port}/{secrets.token_hex(4)}",
            "THREADKEEP_JWT_ORG_CLAIM": "org",
        }

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def rotate_key(self):
        self.key, self.key_id = generate_private_key(), secrets.token_hex(4)

    def create_token(self, *, key=None, algorithm="RS256", **claims):
        """A claim given as None is omitted."""
        defaults = {"iss": "https://issuer.example", "aud": "threadkeep", "exp": time.time() + 600}
        defaults |= {"sub": "ann", "roles": ["memory_read_write"]}
        payload = {name: value for name, value in (defaults | claims).items() if value is not None}
        signing_key = None if algorithm == "none" else jwt.Key.load(self.key if key is None else key, algorithm)
        return jwt.encode(payload, signing_key, algorithm, {"kid": self.key_id})
