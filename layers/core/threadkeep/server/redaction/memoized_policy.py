"""A policy for redacting many documents at once, which repeat prompts, templates and tool results."""

from functools import cache
from typing import override

from threadkeep.server.domain.content import Content
from threadkeep.server.redaction.policy import RedactionPolicy


class MemoizedPolicy(RedactionPolicy):
    """Redacts each distinct field value once. It holds unredacted text, so it must not outlive its batch."""

    def __init__(self, policy: RedactionPolicy) -> None:
        super().__init__(policy.profiles, policy.patterns)
        self._redact_field = cache(lambda field, text: policy.redact_content({field: text})[field])

    @override
    def redact_content(self, content: Content) -> Content:
        return {field: self._redact_field(field, text) for field, text in content.items()}
