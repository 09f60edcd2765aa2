"""Masking and rewriting start when they are needed, report their progress, and advance however slow redaction is."""

import time

import pytest

from tests.support.api import MEMORY_PATH, assert_error, assert_success
from tests.support.client import create_client
from threadkeep.server.deadlines import set_deadline
from threadkeep.server.redaction.redactor import Redactor

ADDRESS = "kim@example.com"
REWRITE_PATH = f"{MEMORY_PATH}/org/_redact_stored"


def seed_messages(org, message_count):
    admin = org.create_admin()
    admin.create_conversation("c")
    admin.append_batch("c", [{"input": f"{number} {ADDRESS}"} for number in range(message_count)])
    return admin


def count_masked_messages(org):
    return sum("<EMAIL_ADDRESS>" in document.get("input", "") for document in org.read_documents())


@pytest.fixture
def slow_redaction(monkeypatch):
    """As on a small function with large messages: the real redactor, at a quarter of a second for each text."""
    redact_text = Redactor.redact_text
    monkeypatch.setattr(Redactor, "redact_text", lambda self, text: (time.sleep(0.25), redact_text(self, text))[1])


def test_a_change_of_org_settings_starts_masking_without_a_search(api, org):
    client = create_client(seed_messages(org, 3))
    assert client.get_masking_progress() == {"state": "done", "total": 4, "remaining": 0}
    org.configure(redact_profile="pii_basic")
    assert client.get_masking_progress() == {"state": "running", "total": 4, "remaining": 4}
    api.run_maintenance()
    assert client.get_masking_progress() == {"state": "done", "total": 4, "remaining": 0}
    assert count_masked_messages(org) == 3

    org.configure(redact_profile=None)
    api.run_maintenance()
    assert count_masked_messages(org) == 0


def test_a_change_of_the_cluster_profile_starts_masking_in_every_org(isolated_api):
    orgs = [isolated_api.create_org(name) for name in ("plain", "Needs Hashing")]
    for org in orgs:
        seed_messages(org, 2)
    settings = {"persistent": {"plugins.memory.conversation.redact_profile": "pii_basic"}}
    assert_success(isolated_api.operator.put("/_cluster/settings", json=settings))
    assert isolated_api.run_maintenance() == {"running_jobs": 0}
    assert count_masked_messages(isolated_api) == 4


def test_a_search_saves_its_masking_although_a_page_of_it_would_outlast_the_deadline(org, slow_redaction):
    admin = seed_messages(org, 40)
    org.configure(redact_profile="pii_basic")
    with set_deadline(6):
        assert_error(admin.post(f"{MEMORY_PATH}/messages/_search", json={"query": {"match_all": {}}}), 503)
    assert 0 < count_masked_messages(org) < 40


def test_a_rewrite_saves_its_progress_although_a_page_of_it_would_outlast_the_deadline(org, slow_redaction):
    admin = seed_messages(org, 40)
    org.configure(redact_profile="pii_basic")
    with set_deadline(6):
        rewrite = assert_success(admin.post(REWRITE_PATH))
    assert rewrite["state"] == "running"
    assert 0 < count_masked_messages(org) == assert_success(admin.get(REWRITE_PATH))["rewritten"]


def test_a_page_ends_early_when_masking_it_would_outlast_the_deadline(org, slow_redaction):
    admin = seed_messages(org, 12)
    org.configure(redact_profile="pii_basic")
    with set_deadline(3):
        page = admin.get_message_page("c")
    assert 0 < page["count"] < 12
    rest = admin.list_messages("c", cursor=page["next_cursor"])
    assert [message["input"] for message in page["messages"] + rest] == [f"{n} <EMAIL_ADDRESS>" for n in range(12)]


def test_a_dry_run_whose_response_cannot_fit_is_rejected_before_the_text_is_scanned(ann, monkeypatch):
    scanned_lengths, scan = [], Redactor.redact_with_spans
    monkeypatch.setattr(
        Redactor, "redact_with_spans", lambda self, text: (scanned_lengths.append(len(text)), scan(self, text))[1]
    )
    dense_text = "Ann Lee, 3/4/1990. " * 126_000
    reason = assert_error(ann.post(f"{MEMORY_PATH}/_redact", json={"profile": "hipaa", "texts": [dense_text]}), 413)
    assert "send less text" in reason
    assert 0 < sum(scanned_lengths) < len(dense_text) / 20


def test_a_dry_run_of_the_largest_request_succeeds_when_its_response_fits(ann):
    text = ("The parcel left the warehouse and should arrive soon. " * 100 + f"{ADDRESS} ") * 440
    (result,) = assert_success(ann.post(f"{MEMORY_PATH}/_redact", json={"profile": "hipaa", "texts": [text]}))[
        "results"
    ]
    assert len(text) > 2_300_000 and len(result["spans"]) == 440
