"""What conversation heads and messages have in common."""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from threadkeep.models.base import JsonObject
from threadkeep.server.domain.content import Content


class DocumentVersion(NamedTuple):
    """What a compare-and-set expects: it changes with every write to the document."""

    seq_no: int
    primary_term: int

    @classmethod
    def from_hit(cls, hit: JsonObject) -> Self:
        return cls(hit["_seq_no"], hit["_primary_term"])


@dataclass(slots=True, kw_only=True)
class ImportState:
    """What the migration knows about the legacy document that this one was imported from."""

    create_time: str | None = None
    """As the source wrote it, to the nanosecond."""
    source_version: list[int | None] | None = None
    policy_hash: str | None = None
    """Of the policy that redacted the last import."""
    import_count: int = 0


@dataclass(slots=True, kw_only=True)
class ContentDocument:
    document_id: str
    user: str
    conversation_id: str
    incarnation: str
    """A random id of the conversation. One that is deleted and created again has a new incarnation."""
    namespace: str | None = None
    agent: str | None = None
    created_time: int
    content: Content = field(default_factory=dict)
    """Redacted under the policy of `policy_hash`. Callers read and search this."""
    stored_content: Content | None = None
    """As it was written, if a later policy has masked part of it. Only exempt callers read and search this."""
    policy_hash: str
    fingerprint: str | None = None
    """A hash of the redacted content as it was first written, to recognize a repeat."""
    edit_count: int = 0
    source_bytes: int = 0
    """The document's size without its search fields."""
    indexed_bytes: int = 0
    """An estimate of its size with them, so that a fetch can be bounded before it is made."""

    @property
    def unmasked_content(self) -> Content:
        return self.content if self.stored_content is None else self.stored_content

    def set_content(self, unmasked: Content, visible: Content) -> None:
        self.content, self.stored_content = visible, None if unmasked == visible else unmasked

    def merge_content(self, unmasked: Content, visible: Content, removed_fields: Iterable[str] = ()) -> None:
        """Remove `removed_fields`, then add the given ones. `visible` must be under this document's policy."""
        removed = set(removed_fields)
        self.set_content(
            {name: text for name, text in self.unmasked_content.items() if name not in removed} | unmasked,
            {name: text for name, text in self.content.items() if name not in removed} | visible,
        )

    def to_unmasked(self) -> Self:
        unmasked = copy(self)
        unmasked.set_content(self.unmasked_content, self.unmasked_content)
        return unmasked

    def discard_original(self) -> Self:
        """Return a copy without the text that masking hid, or any hash of it."""
        rewritten = copy(self)
        rewritten.stored_content = rewritten.fingerprint = None
        return rewritten
