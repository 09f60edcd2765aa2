"""Lists and searches of any length, fetched one page at a time."""

from collections import deque
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from typing import Any

from threadkeep.client.operations.base import Operation, PagedOperation
from threadkeep.models.base import MAX_PAGE_SIZE, JsonObject


class Paginator[Item]:
    """The state of one iteration, without I/O: execute `build_page_operation()`, and pass its result to `add_page`.

    In a mutable order, a write can move an item across the cursor, which would repeat or skip it. So items are
    deduplicated, and an iteration of several pages ends with a second pass, in an immutable order, for skipped items.
    """

    def __init__(self, paged: PagedOperation[Item]) -> None:
        if paged.limit is not None and paged.limit < 0:
            raise ValueError("limit cannot be negative")
        self.items: deque[Item] = deque()
        self.total: int | None = None
        self.has_next_page = True
        self._paged = paged
        self._operation = paged.operation
        self._remaining_count = paged.limit
        self._cursor: str | None = None
        self._seen_identities: set[Hashable] = set()

    @property
    def _is_second_pass(self) -> bool:
        return self._operation is self._paged.stable_operation

    def build_page_operation(self) -> Operation[JsonObject]:
        size = MAX_PAGE_SIZE
        if self._remaining_count is not None and not self._is_second_pass:
            size = min(size, self._remaining_count)
        return replace(self._operation, params={**self._operation.params, "size": size, "cursor": self._cursor})

    def add_page(self, page: JsonObject) -> None:
        items = [item for item in page[self._paged.items_key] if self._mark_seen(item)][: self._remaining_count]
        if self._is_second_pass:
            for item in items:
                item.pop("sort", None)  # These are not values of the caller's sort fields.
        self.items += items
        self.total = page["total"]
        if self._remaining_count is not None:
            self._remaining_count -= len(items)

        is_first_page, self._cursor = self._cursor is None, page.get("next_cursor")
        if self._remaining_count == 0:
            self.has_next_page = False
        elif self._cursor is None:
            if self._paged.stable_operation is None or is_first_page or self._is_second_pass:
                self.has_next_page = False
            else:
                self._operation = self._paged.stable_operation

    def _mark_seen(self, item: Item) -> bool:
        """Return whether `item` is new."""
        if self._paged.get_identity is None:
            return True
        identity = self._paged.get_identity(item)
        is_new = identity not in self._seen_identities
        self._seen_identities.add(identity)
        return is_new


class Results[Item](Iterator[Item]):
    """Sends no request until it is read. If a request fails, the next read requests the same page."""

    def __init__(self, paged: PagedOperation[Item], execute: Callable[[Operation[Any]], Any]) -> None:
        self._paginator, self._execute = Paginator(paged), execute

    @property
    def total(self) -> int:
        """The number of matching items, regardless of `limit`."""
        while self._paginator.total is None:
            self._fetch_next_page()
        return self._paginator.total

    def __next__(self) -> Item:
        while not self._paginator.items:
            if not self._paginator.has_next_page:
                raise StopIteration
            self._fetch_next_page()
        return self._paginator.items.popleft()

    def _fetch_next_page(self) -> None:
        self._paginator.add_page(self._execute(self._paginator.build_page_operation()))
