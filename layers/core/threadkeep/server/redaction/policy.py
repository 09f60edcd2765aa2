"""What is redacted for one org, now."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from threadkeep.models.strict_json import dump_json, load_json
from threadkeep.server.domain.content import JSON_FIELDS, Content
from threadkeep.server.domain.document import ContentDocument
from threadkeep.server.domain.hashing import compute_digest
from threadkeep.server.redaction.profiles import DETECTOR_VERSION, PROFILES

if TYPE_CHECKING:
    from threadkeep.server.redaction.redactor import Redactor

_EMPTY_POLICY_HASH = "none"


@dataclass(frozen=True)
class RedactionPolicy:
    profiles: frozenset[str]
    patterns: tuple[tuple[str, str], ...] = ()

    @cached_property
    def hash(self) -> str:
        """Equal for policies that redact alike. A document that has this hash needs no second pass."""
        groups = sorted({group.value for profile in self.profiles for group in PROFILES[profile]})
        if not (groups or self.patterns):
            return _EMPTY_POLICY_HASH
        return compute_digest(DETECTOR_VERSION, groups, self.patterns)[:16]

    @property
    def is_active(self) -> bool:
        return self.hash != _EMPTY_POLICY_HASH

    @property
    def redactor(self) -> Redactor:
        return _load_redactor(self)

    def redact_content(self, content: Content) -> Content:
        if not self.is_active:
            return content
        redactor = self.redactor
        return {
            field: dump_json(redactor.redact_json(load_json(text)))
            if field in JSON_FIELDS
            else redactor.redact_text(text)
            for field, text in content.items()
        }

    def mask_document[Document: ContentDocument](self, document: Document) -> Document:
        """Return `document` with its visible content redacted under this policy. What was stored is kept beside it."""
        if document.policy_hash == self.hash:
            return document
        masked = copy(document)
        masked.set_content(document.unmasked_content, self.redact_content(document.unmasked_content))
        masked.policy_hash = self.hash
        return masked


@lru_cache(maxsize=64)
def _load_redactor(policy: RedactionPolicy) -> Redactor:
    # Reads of current documents, and orgs without a profile, never load the detectors.
    from threadkeep.server.redaction.redactor import Redactor

    return Redactor(policy.profiles, policy.patterns)
