"""Isolates tests that share one OpenSearch cluster."""

import secrets
from contextlib import contextmanager

import httpx


@contextmanager
def create_namespace(opensearch_url):
    """Yields the variables for a unique index prefix and settings path, and deletes the indices on exit."""
    name = f"test-{secrets.token_hex(4)}"
    try:
        yield {
            "THREADKEEP_INDEX_PREFIX": f".{name}",
            "THREADKEEP_SETTINGS_PATH": f"/threadkeep/{name}",
            "THREADKEEP_CACHE_SECONDS": "0.3",
            # So that whether a flush is deferred does not depend on which tests ran in the last minute.
            "THREADKEEP_DEFERRALS_PER_MINUTE": "100000",
        }
    finally:
        httpx.delete(f"{opensearch_url}/.{name}*?expand_wildcards=all", timeout=120, trust_env=False).raise_for_status()
