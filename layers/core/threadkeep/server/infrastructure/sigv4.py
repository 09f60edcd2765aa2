"""AWS Signature Version 4, from the parts of requests-aws4auth, with what is constant for a URL or a day cached."""

import hashlib
import hmac
import os
import time
from functools import lru_cache
from types import SimpleNamespace
from urllib.parse import urlsplit

from requests_aws4auth import AWS4Auth, AWS4SigningKey

_MAX_CACHED_URLS = 1024


class SigV4Authorizer:
    """Safe to share between threads, which a called `AWS4Auth` is not: that replaces its key at midnight."""

    def __init__(self, service: str) -> None:
        # Lambda gives an instance one set of credentials for its whole life.
        secret_key, region = os.environ["AWS_SECRET_ACCESS_KEY"], os.environ["AWS_REGION"]
        self._auth = AWS4Auth(os.environ["AWS_ACCESS_KEY_ID"], secret_key, region, service)
        self._session_token = os.environ.get("AWS_SESSION_TOKEN")
        self._get_signing_key = lru_cache(1)(lambda date: AWS4SigningKey(secret_key, region, service, date))
        self._get_canonical_url = lru_cache(_MAX_CACHED_URLS)(self._canonicalize_url)

    def __call__(self, method: str, url: str, body: bytes | None, headers: dict[str, str]) -> None:
        """Sign all `headers`, and add the signature to them. They must have lower-case names and trimmed values."""
        headers["host"], path_and_query = self._get_canonical_url(url)
        timestamp = headers["x-amz-date"] = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        body_hash = headers["x-amz-content-sha256"] = hashlib.sha256(body or b"").hexdigest()
        if self._session_token:
            headers["x-amz-security-token"] = self._session_token
        names = sorted(headers)
        header_lines = "".join([f"{name}:{headers[name]}\n" for name in names])
        signed_names = ";".join(names)
        canonical_request = f"{method}\n{path_and_query}\n{header_lines}\n{signed_names}\n{body_hash}"
        signing_key = self._get_signing_key(timestamp[:8])
        string_to_sign = AWS4Auth.get_sig_string(SimpleNamespace(headers=headers), canonical_request, signing_key.scope)
        signature = hmac.digest(signing_key.key, string_to_sign.encode(), "sha256").hex()
        headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={self._auth.access_id}/{signing_key.scope}, "
            f"SignedHeaders={signed_names}, Signature={signature}"
        )

    def _canonicalize_url(self, url: str) -> tuple[str, str]:
        """Return the Host header, and the canonical request's lines for the path and the query."""
        address = urlsplit(url)
        path, query = self._auth.amz_cano_path(address.path), AWS4Auth.amz_cano_querystring(address.query)
        return AWS4Auth.get_host_header(url), f"{path}\n{query}"
