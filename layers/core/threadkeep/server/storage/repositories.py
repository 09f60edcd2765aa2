"""Every repository of one deployment. Those that an append does not use are imported on first use."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from threadkeep.server.domain.hashing import OrgToken, get_org_token
from threadkeep.server.errors import DiskFullError, OrgErasingError
from threadkeep.server.infrastructure.cache import TtlCache
from threadkeep.server.infrastructure.opensearch import OpenSearchClient
from threadkeep.server.storage.index import Index
from threadkeep.server.storage.keys import KeyRepository
from threadkeep.server.storage.org_storage import OrgStorage
from threadkeep.server.storage.schema import (
    build_audit_properties,
    build_job_properties,
    build_key_properties,
    define_index,
)
from threadkeep.server.storage.schema_manager import SchemaManager

if TYPE_CHECKING:
    from threadkeep.server.storage.audit_log import AuditLog
    from threadkeep.server.storage.cluster_health import ClusterHealth
    from threadkeep.server.storage.deletion_markers import DeletionMarkerRepository
    from threadkeep.server.storage.jobs import JobRepository
    from threadkeep.server.storage.org_catalog import OrgCatalog

# Shorter than the pause before a snapshot is restored, which can undo a flush.
_FLUSHED_COMMIT_TTL_SECONDS = 60
_MAX_CACHED_ORGS = 1024


class Repositories:
    def __init__(
        self, client: OpenSearchClient, index_prefix: str, format_cache_seconds: float, deferrals_per_minute: int
    ) -> None:
        schema = SchemaManager(client, format_cache_seconds)
        self._client, self._index_prefix = client, index_prefix
        self._keys_index = Index(client, schema, define_index(index_prefix, "keys", build_key_properties))
        self._audit_index = Index(client, schema, define_index(index_prefix, "audit", build_audit_properties))
        self._jobs_index = Index(client, schema, define_index(index_prefix, "jobs", build_job_properties))
        self.keys = KeyRepository(self._keys_index)
        flushed_commits = TtlCache[bool](_FLUSHED_COMMIT_TTL_SECONDS)

        @lru_cache(_MAX_CACHED_ORGS)
        def open_org_by_token(org_token: OrgToken) -> OrgStorage:
            return OrgStorage(client, schema, flushed_commits, index_prefix, org_token, deferrals_per_minute)

        self.open_org_by_token = open_org_by_token

    @cached_property
    def audit_log(self) -> AuditLog:
        from threadkeep.server.storage.audit_log import AuditLog

        return AuditLog(self._audit_index)

    @cached_property
    def jobs(self) -> JobRepository:
        from threadkeep.server.storage.jobs import JobRepository

        return JobRepository(self._jobs_index)

    @cached_property
    def deletion_markers(self) -> DeletionMarkerRepository:
        from threadkeep.server.storage.deletion_markers import DeletionMarkerRepository

        return DeletionMarkerRepository(self._jobs_index)

    @cached_property
    def org_catalog(self) -> OrgCatalog:
        from threadkeep.server.storage.org_catalog import OrgCatalog

        return OrgCatalog(self._client, self._index_prefix)

    @cached_property
    def cluster_health(self) -> ClusterHealth:
        from threadkeep.server.storage.cluster_health import ClusterHealth

        return ClusterHealth(self._client, self.org_catalog, self._index_prefix)

    def open_org(self, org: str) -> OrgStorage:
        return self.open_org_by_token(get_org_token(org))

    def create_org_indices(self, org: str) -> None:
        if self.deletion_markers.get_org_marker(org).is_erasing:
            raise OrgErasingError
        self.open_org(org).create_indices()

    def run_despite_full_disk[Result](self, action: Callable[[], Result]) -> Result:
        """For the few small writes that revoke a key or free disk space. `action` must be safe to repeat."""
        try:
            return action()
        except DiskFullError:
            for index in (self._keys_index, self._audit_index, self._jobs_index):
                index.lift_disk_block()
        return action()
