"""The data that a request may touch. Every read or write of conversations requires one."""

from typing import NamedTuple

from threadkeep.server.domain.document import ContentDocument


class Scope(NamedTuple):
    org: str
    owner: str
    """The user whose data a request by id refers to."""
    is_org_wide: bool = False
    """Lists and searches cover every user, as they do for an auditor who names none."""
    includes_retracted: bool = False
    """Reads return retracted messages, and name the user of each result."""
    namespace: str | None = None
    agent: str | None = None

    def contains_document(self, document: ContentDocument) -> bool:
        return (
            document.user == self.owner
            and self.namespace in (None, document.namespace)
            and self.agent in (None, document.agent)
        )
