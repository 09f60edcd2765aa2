"""Stored jobs. Every write of an existing job is a compare-and-set."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from threadkeep.server.domain.document import DocumentVersion
from threadkeep.server.domain.job import Job, JobDetails
from threadkeep.server.errors import NewerFormatError
from threadkeep.server.infrastructure.opensearch import build_conditional_write, build_upsert
from threadkeep.server.query.clauses import all_of, build_term_filters
from threadkeep.server.storage.codec.shared import decode_job, encode_job
from threadkeep.server.storage.index import Index, SearchRequest


class JobRepository:
    def __init__(self, index: Index) -> None:
        self._index = index

    def get_job[Details](self, job_id: str, details_class: type[Details]) -> Job[Details] | None:
        """`None` also if the job is of another kind."""
        (hit,) = self._index.get_documents([job_id])
        job: Job[Any] | None = decode_job(hit) if hit else None
        return job if job and isinstance(job.details, details_class) else None

    def scan_running_jobs(self) -> Iterator[Job[JobDetails]]:
        for hits in self._index.refresh_and_scan(SearchRequest(all_of(*build_term_filters(state="running")), 500)):
            for hit in hits:
                # During a deployment, the newer version runs its own jobs.
                with suppress(NewerFormatError):
                    yield from filter(None, [decode_job(hit)])

    def save_job(self, job: Job[Any]) -> bool:
        """Return False if the job has been written by someone else since it was read."""
        source = encode_job(job)
        (version,) = self._index.write_documents([build_conditional_write(source, job.version)])
        if version is None:
            (hit,) = self._index.get_documents([job.id])
            if hit and hit["_source"] == source:
                # The conflict was with this very write, whose response was lost.
                version = DocumentVersion.from_hit(hit)
        job.version = version or job.version
        return version is not None

    def replace_jobs(self, jobs: Sequence[Job[Any]]) -> None:
        """Store `jobs` whatever is there. A function that is running an earlier one can then no longer save it."""
        self._index.write_documents([build_upsert(encode_job(job)) for job in jobs])
