"""Creates indices, and upgrades those of an older stored format before they are written to."""

from threadkeep.server.errors import NewerFormatError, RequestRejectedError, UnavailableError
from threadkeep.server.infrastructure.cache import TtlCache
from threadkeep.server.infrastructure.opensearch import OpenSearchClient
from threadkeep.server.storage.schema import FORMAT_VERSION, IndexDefinition, build_settings

type IndexGroup = tuple[IndexDefinition, ...]
"""Indices that are checked, upgraded and created together, in this order."""

_HIDDEN_ALIAS = {"is_hidden": True}


class SchemaManager:
    def __init__(self, client: OpenSearchClient, cache_seconds: float) -> None:
        self._client = client
        self._formats = TtlCache[dict[str, int]](cache_seconds)

    def check_readable(self, group: IndexGroup) -> None:
        """Raises `NewerFormatError`. An older format is read as it is."""
        self._get_formats(group)

    def prepare_for_write(self, group: IndexGroup) -> None:
        """Afterwards, each existing index of `group` maps every field that this version writes.

        An upgrade only adds fields. So any number of instances may make it at once, and older ones keep working.
        """
        formats = self._get_formats(group)
        for index in group:
            if formats.get(index.name, FORMAT_VERSION) < FORMAT_VERSION:
                self._client.request("PUT", f"/{index.name}/_mapping", index.build_mappings())
                formats[index.name] = FORMAT_VERSION

    def invalidate_cache(self, group: IndexGroup) -> None:
        self._formats.discard(group)

    def create_indices(self, group: IndexGroup) -> None:
        for index in group:
            try:
                self._create_index(index, max_replicas=1)
            except RequestRejectedError:
                # Multi-AZ with Standby requires a copy in each of its three zones.
                try:
                    self._create_index(index, max_replicas=2)
                except RequestRejectedError as error:
                    raise UnavailableError(f"OpenSearch cannot create an index: {error.detail}") from None
        self.invalidate_cache(group)

    def _create_index(self, index: IndexDefinition, max_replicas: int) -> None:
        body = {
            "settings": build_settings(max_replicas),
            "mappings": index.build_mappings(),
            "aliases": {index.alias: _HIDDEN_ALIAS},
        }
        try:
            self._client.request("PUT", f"/{index.name}", body)
        except RequestRejectedError as error:
            if error.type != "resource_already_exists_exception":
                raise
            # A snapshot can be restored without its aliases.
            self._client.request("PUT", f"/{index.name}/_alias/{index.alias}", _HIDDEN_ALIAS)

    def _get_formats(self, group: IndexGroup) -> dict[str, int]:
        formats = self._formats.get(group)
        if formats is None:
            path = f"/{','.join(index.name for index in group)}/_mapping"
            # `local` keeps requests independent of the cluster manager. A stale result only repeats an upgrade.
            indices = self._client.request("GET", path, filter_path="**._meta", ignore_unavailable="true", local="true")
            formats = {name: index["mappings"]["_meta"]["format"] for name, index in indices.items()}
            self._formats.put(group, formats)
        if (newest := max(formats.values(), default=0)) > FORMAT_VERSION:
            raise NewerFormatError(newest, FORMAT_VERSION)
        return formats
