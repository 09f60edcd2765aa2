"""Detects a mistyped user or org, which would otherwise look like one that has no data."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from threadkeep.cli.terminal import exit_with_error, format_count, print_stderr

if TYPE_CHECKING:
    from threadkeep.client import Threadkeep

Exact = Annotated[bool, typer.Option("--exact", help="Use this name even if it has no data and a similar one has.")]


class NameSummary(NamedTuple):
    subject: str
    counts: dict[str, int]
    """By singular noun."""
    similar_names: Sequence[str]

    @property
    def has_data(self) -> bool:
        return any(self.counts.values())

    def describe_data(self) -> str:
        return f"{self.subject} has {format_counts(self.counts) if self.has_data else 'no data'}."

    def describe_near_match(self) -> str:
        names = " or ".join(f"'{name}'" for name in self.similar_names)
        return f"{self.describe_data()} Did you mean {names}?"

    def reject_near_match(self) -> None:
        if self.similar_names:
            exit_with_error(f"{self.describe_near_match()} To use the name as typed, add --exact")


def format_counts(counts: dict[str, int]) -> str:
    *others, last = (format_count(count, noun) for noun, count in counts.items())
    return f"{', '.join(others)} and {last}"


def fetch_user_summary(client: Threadkeep, user: str) -> NameSummary:
    summary = client.get_user(user)
    counts = {"conversation": summary["conversations"], "message": summary["messages"]}
    return NameSummary(f"the user '{user}'", counts, summary["similar_users"])


def fetch_org_summary(client: Threadkeep, org: str) -> NameSummary:
    summary = client.get_org(org)
    counts = {"conversation": summary["conversations"], "message": summary["messages"], "API key": summary["api_keys"]}
    return NameSummary(f"the org '{org}'", counts, summary["similar_orgs"])


def report_near_match(client: Threadkeep, *, user: str | None = None, org: str | None = None) -> None:
    """Explain the empty result of a read that was filtered by `user` or `org`."""
    from threadkeep.client import Forbidden

    # A key may be allowed the read but not the summary: an operator's `audit --user`, for example.
    with suppress(Forbidden):
        summary = fetch_user_summary(client, user) if user else fetch_org_summary(client, org) if org else None
        if summary and summary.similar_names:
            print_stderr(f"Note: {summary.describe_near_match()}")
