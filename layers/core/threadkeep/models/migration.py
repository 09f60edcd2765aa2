"""The migration's configuration and status."""

import re
from typing import Annotated, Literal, NotRequired, TypedDict

from pydantic import AfterValidator, Field

from threadkeep.models.base import JsonObject, Name, RequestModel

LEGACY_MEMORY_PATH = "/_plugins/_ml/memory"
LEGACY_MEMORY_INDEX = ".plugins-ml-memory-meta"
LEGACY_MESSAGE_INDEX = ".plugins-ml-memory-message"

MigrationState = Literal["unconfigured", "running", "caught_up", "finished", "failed"]


def _validate_index_name(value: str) -> str:
    # The name becomes part of a URL, so it can hold no wildcard, list, slash or dot segment.
    if not re.fullmatch(r"\.?[a-z0-9][a-z0-9._+@=-]{0,253}", value):
        raise ValueError("must name one index or alias, in lower-case letters, digits and . _ - + @ =")
    return value


IndexName = Annotated[str, AfterValidator(_validate_index_name)]


class Owner(RequestModel):
    org: Name
    user: Name


class MigrationSettings(RequestModel):
    """Only the fields that are sent change. `null` resets a field that is not a boolean."""

    meta_index: IndexName | None = Field(None, description=f"Default: `{LEGACY_MEMORY_INDEX}`.")
    message_index: IndexName | None = Field(None, description=f"Default: `{LEGACY_MESSAGE_INDEX}`.")
    default_org: Name | None = Field(None, description="The org of owners not in `users`, who keep their names.")
    users: dict[str, Owner] | None = Field(None, description="By legacy user name.")
    ownerless: Owner | None = Field(None, description="The org and user for memories that have no owner.")
    allow_erased_orgs: list[Name] | None = Field(
        None, description="Erased orgs to copy into. Each permission ends when its org is erased again."
    )
    dry_run: bool = False
    mirror_deletes: bool = False
    enabled: bool = True


class Amount(TypedDict):
    conversations: int
    messages: int
    """Traces included."""


class Skipped(TypedDict):
    """Counts by reason."""

    conversations: dict[str, int]
    messages: dict[str, int]


class Problem(TypedDict):
    id: str
    type: Literal["memory", "message"]
    reason: str
    detail: NotRequired[str]


class PassTimes(TypedDict):
    started_time: int
    finished_time: NotRequired[int]


class MigrationStatus(TypedDict):
    """The counts describe one pass over the whole source: the last complete one, or while `running` the current one."""

    state: MigrationState
    incomplete: bool
    """Whether deleting the source is known to lose data. The last of `notices` gives the cause."""
    configuration: NotRequired[JsonObject]
    dry_run: NotRequired[bool]
    source: NotRequired[Literal["indices", "rest_api"]]
    current_pass: NotRequired[PassTimes]
    last_pass: NotRequired[PassTimes]
    total: NotRequired[Amount]
    examined: Amount
    copied: Amount
    skipped: Skipped
    changed_here: Amount
    vanished: Amount
    deleted: Amount
    problems: list[Problem]
    notices: list[str]
    error: NotRequired[str]
