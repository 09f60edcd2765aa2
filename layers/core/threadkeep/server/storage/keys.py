"""Stored API keys, and the settings version, which shares their index so that one call can read both."""

from collections.abc import Callable, Iterator

from threadkeep.models.base import JsonObject
from threadkeep.server.deadlines import TimeBudget, retry_with_backoff
from threadkeep.server.domain.api_key import ApiKey
from threadkeep.server.domain.document import DocumentVersion
from threadkeep.server.domain.pagination import PageRequest, ResultPage, SearchPageRequest
from threadkeep.server.domain.roles import Role
from threadkeep.server.domain.settings_version import SettingsVersion
from threadkeep.server.errors import NewerFormatError
from threadkeep.server.infrastructure.opensearch import build_conditional_write, build_delete, build_upsert
from threadkeep.server.query.clauses import MATCH_ALL, Query, all_of, build_term_filters
from threadkeep.server.storage.codec.keys import (
    SETTINGS_VERSION_ID,
    decode_api_key,
    decode_settings_version,
    encode_api_key,
    encode_settings_version,
)
from threadkeep.server.storage.index import Index
from threadkeep.server.storage.paging import refresh_and_get_page


def _build_filter(org: str | None, *, include_operators: bool) -> Query:
    excluded = build_term_filters(key=SETTINGS_VERSION_ID, roles=None if include_operators else Role.OPERATOR)
    return all_of(*build_term_filters(org=org), must_not=excluded)


def _decode_version_or_expired(hit: JsonObject | None) -> SettingsVersion:
    try:
        return decode_settings_version(hit["_source"]) if hit else SettingsVersion()
    except NewerFormatError:
        # A newer `maintenance` rewrites it during a deployment, which must not fail every request.
        return SettingsVersion()


class KeyRepository:
    def __init__(self, index: Index) -> None:
        self._index = index

    def get_key(self, key_id: str) -> ApiKey | None:
        return self.get_key_and_settings_version(key_id)[0]

    def get_settings_version(self) -> SettingsVersion:
        """A missing document reads as an expired one."""
        return _decode_version_or_expired(*self._index.get_documents([SETTINGS_VERSION_ID]))

    def get_key_and_settings_version(self, key_id: str) -> tuple[ApiKey | None, SettingsVersion]:
        if key_id in ("", SETTINGS_VERSION_ID):
            return None, self.get_settings_version()
        key_hit, version_hit = self._index.get_documents([key_id, SETTINGS_VERSION_ID])
        return decode_api_key(key_hit["_source"]) if key_hit else None, _decode_version_or_expired(version_hit)

    def update_settings_version(self, update: Callable[[SettingsVersion], SettingsVersion]) -> None:
        """`update` can be applied more than once."""
        for _ in retry_with_backoff("the settings version could not be updated in time"):
            (hit,) = self._index.get_documents([SETTINGS_VERSION_ID])
            updated = update(decode_settings_version(hit["_source"]) if hit else SettingsVersion())
            expected_version = DocumentVersion.from_hit(hit) if hit else None
            if self._index.compare_and_set(encode_settings_version(updated), expected_version):
                return

    def list_keys(self, org: str | None, page: PageRequest, *, include_operators: bool) -> ResultPage[ApiKey]:
        """Newest first. An `org` of `None` lists every org's keys."""
        request = SearchPageRequest.for_list(page, "created_time", "desc")
        query = _build_filter(org, include_operators=include_operators)
        return refresh_and_get_page(self._index, query, request, decode_api_key)

    def count_keys(self, org: str) -> int:
        """Without operators' keys, which an erasure of the org spares."""
        self._index.refresh()
        return self._index.count(_build_filter(org, include_operators=False))

    def scan_orgs(self) -> Iterator[str]:
        """Yield each org that has a key, as of the last refresh."""
        for page in self._index.scan_distinct_values(MATCH_ALL, "org"):
            yield from (values["org"] for values in page)

    def add_key(self, key: ApiKey) -> None:
        """Never overwrites: an attempt that timed out can still arrive, after a revocation."""
        self._index.write_documents([build_conditional_write(encode_api_key(key), None)])

    def save_key(self, key: ApiKey) -> None:
        self._index.write_documents([build_upsert(encode_api_key(key))])

    def delete_key(self, key_id: str) -> None:
        self._index.write_documents([build_delete(key_id)])

    def delete_org_keys(self, org: str, budget: TimeBudget) -> bool:
        """Return True once none is left. An operator's key stays: it may be the only one that the deployment has."""
        return self._index.delete_by_query(_build_filter(org, include_operators=False), budget)
