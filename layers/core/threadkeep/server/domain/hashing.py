"""Hashes that replace callers' text wherever it would otherwise become an id, an index name or a URL."""

import hashlib
import json
import re
from typing import NewType

OrgToken = NewType("OrgToken", str)
"""An org's part of an index or parameter name."""

_PLAIN_ORG_ID = re.compile(r"[a-z0-9][a-z0-9_-]{0,179}")
_encoder = json.JSONEncoder(sort_keys=True)


def compute_digest(*parts: object) -> str:
    return hashlib.sha256(_encoder.encode(parts).encode()).hexdigest()[:40]


def get_org_token(org: str) -> OrgToken:
    """No plain id holds a dot, so no two orgs share a token."""
    return OrgToken(org if _PLAIN_ORG_ID.fullmatch(org) else f"x.{compute_digest(org)}")
