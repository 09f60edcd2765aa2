"""What a pass requires of a source, and the searches shared by the index and REST API sources."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

from threadkeep.models.base import JsonObject
from threadkeep.server.migration.source_client import SourceClient
from threadkeep.server.query.clauses import Query, all_of, build_exists_filter

MATCH_ALL: Query = {"match_all": {}}

_MAX_PAGE_BYTES = 4 << 20


@dataclass(frozen=True, slots=True)
class SourceInfo:
    kind: Literal["indices", "rest_api"]
    name: str
    """A hash that identifies this source."""
    memory_count: int
    message_count: int
    generation: str | None = None
    """Changes when an index is recreated. Only a source that is verified to show every document has one."""
    change_hash: str | None = None
    """Changes with every write."""
    notice: str | None = None

    @classmethod
    def from_document(cls, document: JsonObject) -> Self:
        return cls(
            kind=document["kind"],
            name=document["name"],
            memory_count=document["memories"],
            message_count=document["messages"],
            generation=document["generation"],
            change_hash=document["signature"],
            notice=document["notice"],
        )

    def to_document(self) -> JsonObject:
        return {
            "kind": self.kind,
            "name": self.name,
            "memories": self.memory_count,
            "messages": self.message_count,
            "generation": self.generation,
            "signature": self.change_hash,
            "notice": self.notice,
        }


class MessageSummary(NamedTuple):
    """The count and change hash of one memory's messages."""

    size: int
    change_hash: str | None


class AdaptivePageSize:
    """How many documents to request per page. Their size is unknown beforehand, so every run starts small."""

    def __init__(self, client: SourceClient, max_size: int) -> None:
        self._client, self._max_size = client, max_size
        self.size = 16

    def fetch_and_resize(self, fetch_page: Callable[[], list[JsonObject]]) -> list[JsonObject]:
        before = self._client.received_bytes
        if hits := fetch_page():
            count_within_limit = _MAX_PAGE_BYTES * len(hits) // (self._client.received_bytes - before)
            self.size = max(1, min(count_within_limit, 4 * self.size, self._max_size))
        return hits


def build_ids_query(ids: Sequence[str]) -> Query:
    return {"ids": {"values": ids}}


class Source(ABC):
    def __init__(self, client: SourceClient) -> None:
        self.client = client
        self.memory_page_size, self.message_page_size = AdaptivePageSize(client, 500), AdaptivePageSize(client, 1000)

    @abstractmethod
    def fetch_info(self) -> SourceInfo:
        """Raises `SourceError` if the source is unreadable or its search results are filtered."""

    @abstractmethod
    def fetch_summaries(self, memory_ids: Sequence[str]) -> dict[str, MessageSummary]: ...

    @abstractmethod
    def _search_memories(self, query: Query, **body: object) -> JsonObject:
        """The response's `hits` object."""

    @abstractmethod
    def _search_messages(self, memory_ids: Sequence[str], query: Query, **body: object) -> JsonObject: ...

    def count_orphans(self, after: JsonObject | None) -> tuple[int, JsonObject | None]:
        """Count one page of messages that have no memory. Return the count and the next cursor."""
        return 0, None

    def fetch_memories(self, after: str | None) -> list[JsonObject]:
        """Return the next page of memories, sorted by id."""
        paging = {"size": self.memory_page_size.size, "sort": [{"_id": "asc"}]}
        paging |= {"search_after": [after]} if after else {}
        return self.memory_page_size.fetch_and_resize(lambda: self._search_memories(MATCH_ALL, **paging)["hits"])

    def find_missing_memories(self, ids: Sequence[str]) -> set[str]:
        missing = set(ids)
        # A page can end early, so only an empty one proves that the remaining ids are missing.
        while missing and (
            hits := self._search_memories(build_ids_query([*missing]), size=len(missing), _source=False)["hits"]
        ):
            missing -= {hit["_id"] for hit in hits}
        return missing

    def find_missing_messages(self, memory_id: str, ids: Sequence[str]) -> set[str]:
        result = self._search_messages([memory_id], build_ids_query(ids), size=len(ids), _source=False)
        return set(ids) - {hit["_id"] for hit in result["hits"]}

    def fetch_all_messages(self, memory_ids: Sequence[str], expected_count: int) -> list[JsonObject] | None:
        """Return the messages unsorted, or `None` if they exceed one page."""
        is_complete = True

        def fetch_page() -> list[JsonObject]:
            nonlocal is_complete
            result = self._search_messages(memory_ids, MATCH_ALL, size=expected_count + 10)
            is_complete = len(result["hits"]) == result["total"]["value"]
            return list(result["hits"])

        hits = self.message_page_size.fetch_and_resize(fetch_page) if memory_ids else []
        return hits if is_complete else None

    def scan_message_pages(
        self, memory_id: str, after: int | None, *, traces: bool
    ) -> Iterator[tuple[list[JsonObject], int]]:
        """One memory's messages or traces in order of time, each page with the millisecond that it completes.

        The index has millisecond precision, so no page ends inside one. Ties are excluded by id: a sort on `_id`
        would load every message's id into the source's heap.
        """
        is_trace = all_of(build_exists_filter("trace_number"), build_exists_filter("parent_message_id"))
        kind_filter = is_trace if traces else all_of(MATCH_ALL, must_not=[is_trace])
        tied_hits: list[JsonObject] = []
        while True:
            query = all_of(
                kind_filter, must_not=[build_ids_query([hit["_id"] for hit in tied_hits])] if tied_hits else []
            )
            if not (hits := self._fetch_in_time_order(memory_id, query, after)):
                break
            last_time = hits[-1]["sort"][0]
            complete_hits = [hit for hit in (*tied_hits, *hits) if hit["sort"][0] < last_time]
            tied_hits, after = [hit for hit in (*tied_hits, *hits) if hit["sort"][0] == last_time], last_time - 1
            if complete_hits:
                yield complete_hits, after
        if tied_hits:
            yield tied_hits, tied_hits[0]["sort"][0]

    def _fetch_in_time_order(self, memory_id: str, query: Query, after: int | None) -> list[JsonObject]:
        paging = {"size": self.message_page_size.size, "sort": [{"create_time": {"order": "asc", "missing": 0}}]}
        paging |= {} if after is None else {"search_after": [after]}
        return self.message_page_size.fetch_and_resize(
            lambda: self._search_messages([memory_id], query, **paging)["hits"]
        )
