"""The `origin` of an imported message: `import:START+COUNT SECRET_ID FINGERPRINT`.

START and COUNT are the message's batch. SECRET_ID identifies the secret, which distinguishes a different message from
a different secret. Stored origins may have the batch alone.
"""

import re
from typing import NamedTuple, Self

from threadkeep.cli.importer.fingerprints import FINGERPRINT_PATTERN, Fingerprinter
from threadkeep.models.base import JsonObject
from threadkeep.models.replies import Message

MAX_ORIGIN_BYTES = 64

_ORIGIN = re.compile(rf"import:([0-9]{{1,9}})\+([0-9]{{1,3}})(?: ({FINGERPRINT_PATTERN}) ({FINGERPRINT_PATTERN}))?")


class Origin(NamedTuple):
    batch: range
    secret_id: str | None = None
    fingerprint: str | None = None

    @classmethod
    def from_stored(cls, message: Message) -> Self | None:
        if not (match := _ORIGIN.fullmatch(message.get("origin", ""))):
            return None
        batch = range(int(match[1]), int(match[1]) + int(match[2]))
        return cls(batch, match[3], match[4]) if message["seq"] - 1 in batch else None

    @classmethod
    def for_message(
        cls, fingerprinter: Fingerprinter, conversation_id: str, batch: range, index: int, message: JsonObject
    ) -> Self:
        # Salted with the id and index, so that equal fingerprints do not reveal equal redacted values.
        fingerprint = fingerprinter.compute_fingerprint(conversation_id, index, message)
        return cls(batch, fingerprinter.compute_fingerprint(conversation_id), fingerprint)

    def __str__(self) -> str:
        return " ".join(
            filter(None, [f"import:{self.batch.start}+{len(self.batch)}", self.secret_id, self.fingerprint])
        )
