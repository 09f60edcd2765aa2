"""The `details` of the migration's job document."""

from dataclasses import dataclass, field
from typing import Self

from threadkeep.models.base import JsonObject
from threadkeep.models.migration import MigrationSettings, MigrationState
from threadkeep.server.migration.checkpoint import PassCheckpoint


@dataclass(slots=True)
class MigrationDetails:
    settings: MigrationSettings
    state: MigrationState
    current_pass: PassCheckpoint | None = None
    last_pass: PassCheckpoint | None = None
    error: str | None = None
    consecutive_failures: int = 0
    allowed_org_generations: dict[str, str] = field(default_factory=dict)
    """By erased org, the generation that may be copied into. The org's next erasure ends that generation."""

    @classmethod
    def from_document(cls, document: JsonObject) -> Self:
        current_pass, last_pass = document.get("current"), document.get("last")
        return cls(
            settings=MigrationSettings.model_validate(document["settings"]),
            state=document["state"],
            current_pass=PassCheckpoint.from_document(current_pass) if current_pass else None,
            last_pass=PassCheckpoint.from_document(last_pass) if last_pass else None,
            error=document.get("error"),
            consecutive_failures=document.get("hiccups", 0),
            allowed_org_generations=document.get("allowed_org_generations", {}),
        )

    def to_document(self) -> JsonObject:
        document = {
            "settings": self.settings.model_dump(exclude_none=True),
            "state": self.state,
            "current": self.current_pass and self.current_pass.to_document(),
            "last": self.last_pass and self.last_pass.to_document(),
            "error": self.error,
            "hiccups": self.consecutive_failures,
            "allowed_org_generations": self.allowed_org_generations,
        }
        return {key: value for key, value in document.items() if value}
