"""Editing the fields of a conversation or a message."""

from collections.abc import Mapping
from copy import copy
from typing import Any

from threadkeep.models.strict_json import load_json
from threadkeep.server.domain.content import build_content, check_content_size, merge_objects
from threadkeep.server.domain.document import ContentDocument
from threadkeep.server.redaction.policy import RedactionPolicy


def apply_edit[Document: ContentDocument](
    document: Document, changes: Mapping[str, Any], policy: RedactionPolicy, *, merge_metadata: bool
) -> Document:
    """Return an edited copy. A `None` in `changes` removes its field. `merge_metadata` applies to `additional_info`."""
    stored = document.unmasked_content
    if merge_metadata and "additional_info" in changes:
        metadata = merge_objects(load_json(stored.get("additional_info", "{}")), changes["additional_info"])
        changes = {**changes, "additional_info": metadata}
    content = build_content(changes)
    check_content_size({field: text for field, text in stored.items() if field not in (*changes, "preview")} | content)
    edited, redacted = copy(policy.mask_document(document)), policy.redact_content(content)
    edited.merge_content(redacted, redacted, removed_fields=changes)
    edited.edit_count += 1
    return edited
