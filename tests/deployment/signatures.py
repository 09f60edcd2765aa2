"""Verifies SigV4 signatures."""

import hashlib
import re
from urllib.parse import parse_qsl

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest

from threadkeep.local.environment import REGION


def is_signed(call, service, credentials):
    """Return whether botocore computes the same signature from the recorded request."""
    time = call.headers["x-amz-date"]
    names = re.search(r"SignedHeaders=([^,]+)", call.headers["authorization"])[1]
    signed = {name: call.headers[name] for name in names.split(";")}
    query = parse_qsl(call.target.partition("?")[2], keep_blank_values=True)
    request = AWSRequest(call.method, f"https://{signed['host']}{call.path}", signed, call.body, query)
    request.context["timestamp"] = time
    signer = SigV4Auth(credentials, service, REGION)
    signature = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
    expected = f"AWS4-HMAC-SHA256 Credential={signer.scope(request)}, SignedHeaders={names}, Signature={signature}"
    body_hash = hashlib.sha256(call.body).hexdigest()
    return (
        call.headers["authorization"] == expected
        and call.headers.get("x-amz-content-sha256", body_hash) == body_hash
        and call.headers["x-amz-security-token"] == credentials.token
        and {name for name in call.headers if name.startswith("x-amz-")} <= signed.keys()
    )
