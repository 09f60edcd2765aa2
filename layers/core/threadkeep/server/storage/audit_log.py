"""The stored audit trail. Records are only ever added."""

from collections.abc import Mapping, Sequence

from threadkeep.server.domain.audit_record import AuditRecord
from threadkeep.server.domain.pagination import PageRequest, ResultPage, SearchPageRequest
from threadkeep.server.infrastructure.opensearch import build_conditional_write
from threadkeep.server.query.clauses import all_of, build_range_filter, build_term_filters, build_terms_filter
from threadkeep.server.storage.codec.shared import decode_audit_record, encode_audit_record
from threadkeep.server.storage.index import Index
from threadkeep.server.storage.paging import refresh_and_get_page


class AuditLog:
    def __init__(self, index: Index) -> None:
        self._index = index

    def append_records(self, records: Sequence[AuditRecord]) -> None:
        self._index.write_documents([build_conditional_write(encode_audit_record(record), None) for record in records])

    def list_records(
        self,
        audit_log_ids: Sequence[str],
        field_values: Mapping[str, object],
        since: int | None,
        until: int | None,
        page: PageRequest,
    ) -> ResultPage[AuditRecord]:
        """Oldest first by default. A value of `None` in `field_values` matches anything."""
        in_period = build_range_filter("time", gte=since or 0, lt=until)
        query = all_of(build_terms_filter("trail", audit_log_ids), *build_term_filters(**field_values), in_period)
        return refresh_and_get_page(
            self._index, query, SearchPageRequest.for_list(page, "time", "asc"), decode_audit_record
        )
