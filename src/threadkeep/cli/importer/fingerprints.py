"""Keyed hashes that tell apart chats whose redacted forms are equal.

The service never stores the secret, so stored data alone cannot confirm a guess at a redacted value.
"""

import hashlib
import hmac
import json

MIN_SECRET_LENGTH = 32
FINGERPRINT_PATTERN = "[b-t]{16}"

# Fingerprints in `origin` are redacted like any text. Without digits and vowels, no detector matches one by chance.
_HEX_TO_CONSONANTS = str.maketrans("0123456789abcdef", "bcdfghjklmnpqrst")


class Fingerprinter:
    def __init__(self, secret: str, user: str | None = None) -> None:
        """`user` is the user being acted for, so that equal chats of two users have different fingerprints."""
        if len(secret := secret.strip()) < MIN_SECRET_LENGTH:
            raise ValueError(f"the import secret or API key must have at least {MIN_SECRET_LENGTH} characters")
        # HMAC would reduce a long secret to its plain SHA-256, and the service stores such a hash of each API key.
        self._key = hashlib.sha256(json.dumps(["threadkeep import", secret, user]).encode()).digest()

    def compute_fingerprint(self, *values: object) -> str:
        digest = hmac.digest(self._key, json.dumps(values, sort_keys=True).encode(), "sha256")
        return digest[:8].hex().translate(_HEX_TO_CONSONANTS)
