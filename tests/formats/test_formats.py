"""Each stored format must open, whole, in every later version. Never change a dump that has been released."""

import json
import os
from pathlib import Path

import pytest

from tests.formats import dumps, sample
from tests.support.api import MEMORY_PATH, Api, Caller, assert_success, conversation_path
from tests.support.configuration import override_environment
from tests.support.namespace import create_namespace
from threadkeep.server.storage.schema import FORMAT_VERSION

DUMP_PATHS = sorted(Path(__file__).parent.glob("format-*.json"))


def is_superset(actual, recorded):
    """A later version may add keys."""
    if isinstance(recorded, dict) and isinstance(actual, dict):
        return all(key in actual and is_superset(actual[key], value) for key, value in recorded.items())
    if isinstance(recorded, list) and isinstance(actual, list):
        return len(actual) == len(recorded) and all(map(is_superset, actual, recorded, strict=False))
    return actual == recorded


def assert_recorded_reads(gateway, dump):
    for read in dump["reads"]:
        caller = Caller(gateway, dump["keys"][read["caller"]])
        body = assert_success(caller.request(read["method"], read["path"], json=read["body"], headers=read["headers"]))
        assert is_superset(body, read["reply"]), (read, body)


@pytest.mark.parametrize("path", DUMP_PATHS, ids=lambda path: path.stem)
def test_a_stored_format_opens_whole_and_can_be_written_to(gateway, empty_deployment, path):
    dump = json.loads(path.read_text(encoding="utf-8"))
    dumps.load_dump(dump, empty_deployment)
    assert_recorded_reads(gateway, dump)
    gateway.invoke("maintenance", {})
    assert_recorded_reads(gateway, dump)
    assert sample.DELETED_TEXT not in json.dumps(dumps.take_dump(empty_deployment))

    ann = Caller(gateway, dump["keys"]["ann"])
    first = ann.list_messages("trip")[0]["id"]
    assert (
        ann.get_message(ann.append("trip", input="kim@example.com")).items()
        >= {"seq": 7, "input": "<EMAIL_ADDRESS>"}.items()
    )
    assert ann.get_message(ann.append("trip", input="t", parent_interaction_id=first))["trace_number"] == 3
    assert_success(ann.delete(conversation_path("trip")))
    assert first not in json.dumps(dumps.take_dump(empty_deployment)["indices"]["-messages-acme"])


def test_an_upgraded_index_has_the_mappings_of_a_new_one(gateway, empty_deployment, opensearch_url):
    """To release a format, run this once with THREADKEEP_WRITE_DUMP=1, and commit the dump that it writes."""
    new_dump = sample.store_and_record(gateway, empty_deployment)
    path = Path(__file__).with_name(f"format-{FORMAT_VERSION}.json")
    if os.environ.get("THREADKEEP_WRITE_DUMP") and not path.exists():
        path.write_text(json.dumps(new_dump, ensure_ascii=False, separators=(",", ":")) + "\n", encoding="utf-8")

    old_dump = json.loads(path.with_name("format-1.json").read_text(encoding="utf-8"))
    with create_namespace(opensearch_url) as namespace, override_environment(namespace):
        variables = empty_deployment | namespace
        dumps.load_dump(old_dump, variables)
        admin = Api(gateway, variables).create_org("acme").create_admin()
        assert_success(admin.delete(f"{MEMORY_PATH}/users/ann"))
        upgraded_dump = dumps.take_dump(variables)
    for suffix in ("-keys", "-audit", "-jobs", "-conversations-acme", "-messages-acme"):
        assert upgraded_dump["indices"][suffix]["mappings"] == new_dump["indices"][suffix]["mappings"]
        assert upgraded_dump["indices"][suffix]["mappings"]["_meta"] == {"format": FORMAT_VERSION}
