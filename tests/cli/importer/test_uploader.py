import hashlib
import io
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import get_args

import pytest

from tests.support.client import FaultInjectingGateway, create_client
from threadkeep.cli.importer.fingerprints import Fingerprinter
from threadkeep.cli.importer.parser import parse_chats
from threadkeep.cli.importer.uploader import Uploader
from threadkeep.client import ClientError
from threadkeep.models.admin import Profile

SECRET, OTHER_SECRET = "s" * 32, "o" * 32
ANN, BOB = "I am ann@example.com", "I am bob@example.com"
TOOL_USE = [
    {"role": "assistant", "content": None, "tool_calls": [{"id": "c1", "function": {"name": "f", "arguments": "{}"}}]},
    {"role": "tool", "tool_call_id": "c1", "name": "f", "content": ""},
    {"role": "assistant", "function_call": {"name": "g"}, "additional_info": 1, "input": None},
    {"role": "user", "content": [{"type": "text", "text": "会話 \u2028 👍"}]},
]


@pytest.fixture(scope="module")
def redacting_org(api):
    org = api.create_org()
    org.configure(redact_profile="gdpr")
    return org


@pytest.fixture(params=["chat-1", None], ids=["with an id", "without"])
def id(request):
    return request.param


def build_chat(*texts, id=None):
    messages = [text if isinstance(text, dict) else {"role": "user", "content": text} for text in texts]
    return {"id": id, "messages": messages}


def upload_chats(user, *records, transport=None, secret=SECRET, **options):
    chats, errors = parse_chats(io.BytesIO("\n".join(map(json.dumps, records)).encode()))
    assert not errors
    outcomes = Uploader(create_client(user, transport, retries=0), Fingerprinter(secret), **options).upload_chats(chats)
    return Counter(outcome.state for outcome in outcomes)


def read_stored_chats(user):
    """Each conversation's messages, as a file would have them."""
    results = [
        [{key: m[key] for key in ("role", "content") if key in m} | m.get("additional_info", {}) for m in messages]
        for messages in (user.list_messages(c["conversation_id"]) for c in user.list_conversations()["conversations"])
    ]
    return sort_chats(results)


def sort_chats(chats):
    return sorted(chats, key=lambda messages: json.dumps(messages, sort_keys=True))


def get_messages(*records):
    return sort_chats(record["messages"] for record in records)


def test_everything_comes_back_equal_and_a_second_run_adds_nothing(ann, id):
    record = build_chat(*TOOL_USE, "yes", "yes", id=id) | {"title": "Trip", "tools": [{"name": "f"}]}
    assert upload_chats(ann, record, build_chat(), namespace="web") == {"created": 2}
    assert upload_chats(ann, record, build_chat(), namespace="web") == {"unchanged": 2}

    assert read_stored_chats(ann) == get_messages(record, build_chat())
    (results,) = ann.search_conversations({"match": {"name": "trip"}})["conversations"]
    assert (results["additional_info"], results["namespace"]) == ({"tools": [{"name": "f"}]}, "web")


def test_a_chat_beyond_both_limits_of_a_request_is_imported(ann):
    record = build_chat(*map(str, range(205)), *['"é ' * 200_000] * 4, id="long")
    upload_chats(ann, record)
    assert read_stored_chats(ann) == get_messages(record)


def test_new_chats_share_requests_within_both_limits(ann):
    short = [build_chat(str(number), id=f"short-{number}") for number in range(101)]
    large = [build_chat("é " * 300_000, id=f"large-{number}") for number in range(3)]
    gateway = FaultInjectingGateway()
    assert upload_chats(ann, *short, *large, transport=gateway) == {"created": 104}
    assert [request.url.path.rpartition("/")[2] for request in gateway.requests] == ["_search", *["_bulk"] * 3]
    assert ann.search()["total"] == 104


def test_a_new_chat_that_the_service_rejects_does_not_affect_other_chats(ann):
    unindexable = {"role": "user", "k" * 96: {f"{number:x}": 0 for number in range(100_000)}}
    assert upload_chats(ann, build_chat(unindexable), build_chat("hi")) == {"failed": 1, "created": 1}


def test_a_chat_whose_messages_were_all_retracted_is_not_restored(ann, id):
    upload_chats(ann, record := build_chat("a", "b", id=id))
    ann.retract(ann.list_conversations()["conversations"][0]["conversation_id"], all=True)
    assert "failed" not in upload_chats(ann, record)
    assert read_stored_chats(ann) == [[]]


def test_a_chat_that_grows_is_extended_and_its_older_file_changes_nothing(ann, id):
    system = {"role": "system", "content": "Be brief."}
    stages = [build_chat(system, *map(str, range(count)), id=id) for count in (0, 3, 120, 121)]
    assert [upload_chats(ann, stage) for stage in stages] == [{"created": 1}, *[{"extended": 1}] * 3]
    assert upload_chats(ann, stages[1]) == {"unchanged": 1}
    assert read_stored_chats(ann) == get_messages(stages[-1])


@pytest.mark.parametrize("fault", ["lost", "refused"])
@pytest.mark.parametrize("length", [2, 101])
def test_an_interruption_at_any_request_causes_no_loss_or_duplicates(shared_org, id, fault, length):
    record, recording_gateway = build_chat(*map(str, range(length)), id=id), FaultInjectingGateway()
    upload_chats(shared_org.create_user(), record, transport=recording_gateway)
    for position in range(len(recording_gateway.requests)):
        user = shared_org.create_user()
        with pytest.raises(ClientError):
            upload_chats(user, record, transport=FaultInjectingGateway(*[None] * position, fault))
        upload_chats(user, record)
        assert read_stored_chats(user) == get_messages(record)


def test_concurrent_imports_cause_no_duplicates(ann):
    records = [
        build_chat("hi"),
        build_chat("hi"),
        build_chat("hi", "there"),
        build_chat(*map(str, range(110)), id="long"),
    ]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: upload_chats(ann, *records), range(3)))
    assert read_stored_chats(ann) == get_messages(*records)


def test_chats_without_ids_stay_apart_however_the_file_is_rearranged(ann):
    assert upload_chats(ann, build_chat("hi"), build_chat("hi"), build_chat("hi", "a")) == {"created": 3}
    later = [
        build_chat("hi", "a", "b"),
        build_chat("new"),
        build_chat("hi", "c"),
        build_chat("hi"),
        build_chat("hi", "d"),
    ]
    assert upload_chats(ann, *later) == {"unchanged": 1, "extended": 2, "created": 2}
    assert upload_chats(ann, *reversed(later)) == {"unchanged": 5}
    assert upload_chats(ann, build_chat("hi", "from another file")) == {"extended": 1}


def test_a_chat_that_differs_from_its_conversation_does_not_affect_other_chats(ann):
    ann.append(ann.create_conversation("mine", name="Mine"), input="written by the app")
    upload_chats(ann, build_chat("a", "b", id="edited"))
    records = [build_chat("a", id="mine"), build_chat("a", "B", "c", id="edited"), build_chat("a", id="fine")]
    assert upload_chats(ann, *records) == {"failed": 2, "created": 1}
    assert [len(ann.list_messages(id)) for id in ("mine", "edited", "fine")] == [1, 2, 1]


def test_later_changes_to_a_conversation_are_preserved(shared_org):
    admin = shared_org.create_user(None, "memory_full_access")
    record = build_chat("a", "b", "c", id="chat")
    upload_chats(admin, record)
    create_client(admin).destroy_message(admin.list_messages("chat")[0]["id"])
    create_client(admin).update_conversation("chat", name="Renamed")
    admin.retract("chat", last=1)
    assert upload_chats(admin, record) == {"unchanged": 1}
    admin.append("chat", role="user", content="d")
    assert upload_chats(admin, record) == {"unchanged": 1}
    assert [message.get("content") for message in admin.list_messages("chat")] == [None, "b", "d"]


def test_with_a_profile_a_rerun_adds_only_what_is_new(redacting_org, id):
    user = redacting_org.create_user()
    tool = {"role": "tool", "content": '{"card": 4111111111111111}', "ann@example.com": {"card": 4111111111111111}}
    turns = ["I am ann@example.com", tool, "call +1 415 555 2671", "bye"]
    states = [upload_chats(user, build_chat(*turns[:count], id=id)) for count in (2, 2, 4, 4)]
    assert states == [{"created": 1}, {"unchanged": 1}, {"extended": 1}, {"unchanged": 1}]
    (messages,) = read_stored_chats(user)
    assert len(messages) == 4 and "example.com" not in json.dumps(messages) and "4111" not in json.dumps(messages)


def test_a_chat_with_other_words_where_a_placeholder_stands_is_another_chat(redacting_org):
    user = redacting_org.create_user()
    for recipient, with_id in [("ann@example.com", "created"), ("the help desk", "failed")]:
        assert upload_chats(user, build_chat("hi", f"write to {recipient}")) == {"created": 1}
        assert upload_chats(user, build_chat("hi", f"write to {recipient}", id="same")) == {with_id: 1}


def test_chats_that_are_equal_once_redacted_are_each_stored_once(redacting_org):
    user, records = redacting_org.create_user(), [build_chat("hi", f"{name}@example.com") for name in ("ann", "bob")]
    assert upload_chats(user, records[0]) == {"created": 1}
    assert upload_chats(user, *records) == {"unchanged": 1, "created": 1}
    assert upload_chats(user, *records[::-1]) == {"unchanged": 2}


def test_stored_ids_and_origins_depend_on_the_secret_and_do_not_reveal_equal_values(redacting_org):
    identifiers = []
    for secret in (SECRET, OTHER_SECRET):
        client = create_client(user := redacting_org.create_user())
        upload_chats(user, build_chat(ANN, ANN), build_chat(ANN, ANN), secret=secret)
        for conversation_id in (conversation["conversation_id"] for conversation in client.conversations()):
            assert conversation_id.startswith("chat-x-")
            origins = [message["origin"] for message in client.messages(conversation_id)]
            identifiers += [text[-16:] for text in (conversation_id, *origins)]
    assert len(set(identifiers)) == 12


def test_a_profile_set_between_two_runs_causes_no_duplicates(org):
    user, records = (
        org.create_user(),
        [build_chat("I am ann@example.com"), build_chat("I am ann@example.com", id="named")],
    )
    upload_chats(user, *records)
    org.configure(redact_profile="gdpr")
    assert upload_chats(user, *records) == {"unchanged": 2}


def test_no_profile_redacts_a_fingerprint(ann):
    fingerprints = [Fingerprinter(SECRET).compute_fingerprint(number) for number in range(101)]
    origins = [f"import:{n * 100}+{n + 1} {fingerprints[n]} {fingerprints[n + 1]}" for n in range(100)]
    for profile in get_args(Profile):
        assert [result["text"] for result in create_client(ann).redact(origins, profile=profile)] == origins


@pytest.mark.parametrize("prefix", [[], ["hi"]], ids=["first message", "later message"])
def test_chats_that_are_equal_once_redacted_each_grow_in_their_own_conversation(redacting_org, prefix):
    user = redacting_org.create_user()
    assert [upload_chats(user, build_chat(*prefix, text)) for text in (ANN, BOB)] == [{"created": 1}] * 2
    assert upload_chats(user, build_chat(*prefix, BOB, "from Bob")) == {"extended": 1}
    assert upload_chats(user, build_chat(*prefix, ANN, "from Ann", BOB)) == {"extended": 1}
    assert upload_chats(user, build_chat(*prefix, ANN, "from Ann", ANN)) == {"created": 1}
    assert upload_chats(user, build_chat(*prefix, ANN, "from Ann"), build_chat(*prefix, BOB)) == {"unchanged": 2}
    conversations = create_client(user).conversations(sort="created_time", order="asc")
    assert [conversation["message_count"] - len(prefix) for conversation in conversations] == [3, 2, 3]


def test_an_id_reused_for_other_redacted_values_fails(redacting_org):
    user = redacting_org.create_user()
    upload_chats(user, build_chat(ANN, id="1"))
    assert upload_chats(user, build_chat(BOB, "bye", id="1")) == {"failed": 1}


def test_under_another_secret_only_redacted_chats_without_ids_are_duplicated(redacting_org):
    user, records = redacting_org.create_user(), [build_chat("hi"), build_chat(ANN, id="named"), build_chat(ANN)]
    upload_chats(user, *records)
    assert upload_chats(user, *records, secret=OTHER_SECRET) == {"unchanged": 2, "created": 1}
    assert upload_chats(user, *records, secret=OTHER_SECRET) == {"unchanged": 3}
    assert upload_chats(user, build_chat("I am nobody", id="named"), secret=OTHER_SECRET) == {"failed": 1}
    assert upload_chats(user, build_chat(ANN, "bye", id="named"), secret=OTHER_SECRET) == {"extended": 1}


@pytest.mark.parametrize("prefix", [[], ["hi"]], ids=["first message", "later message"])
def test_a_destroyed_message_is_not_restored_and_does_not_match_another_chat(redacting_org, prefix):
    client = create_client(admin := redacting_org.create_user(None, "memory_full_access"))
    upload_chats(admin, build_chat(*prefix, ANN))
    client.destroy_message(client.last_messages(next(client.conversations())["conversation_id"], 1)[0]["id"])
    assert upload_chats(admin, build_chat(*prefix, ANN)) == {"unchanged": 1}
    if prefix:
        assert upload_chats(admin, build_chat(*prefix, ANN), secret=OTHER_SECRET) == {"unchanged": 1}
    assert upload_chats(admin, build_chat(*prefix, BOB)) == {"created": 1}


def test_the_empty_conversation_of_an_interrupted_import_is_not_given_to_another_chat(redacting_org):
    # A chat of several batches is created empty.
    user, (of_ann, of_bob) = redacting_org.create_user(), (build_chat(text, *"a" * 100) for text in (ANN, BOB))
    with pytest.raises(ClientError):
        upload_chats(user, of_ann, transport=FaultInjectingGateway(None, None, "lost"))
    assert [upload_chats(user, record) for record in (of_bob, of_ann)] == [{"created": 1}, {"extended": 1}]


def store_without_fingerprints(user, conversation_id, *texts):
    client = create_client(user)
    messages = [message | {"origin": f"import:0+{len(texts)}"} for message in build_chat(*texts)["messages"]]
    client.append_batch(client.create_conversation(conversation_id), messages, idempotency_key="import:0")


def test_conversations_without_fingerprints_are_recognised(redacting_org):
    user = redacting_org.create_user()
    store_without_fingerprints(user, "chat-x-1", ANN)
    store_without_fingerprints(user, f"chat-{hashlib.sha256(b'hi').hexdigest()[:12]}-1", "hi")
    store_without_fingerprints(user, "named", ANN)
    assert upload_chats(user, build_chat(ANN), build_chat("hi"), build_chat(ANN, id="named")) == {"unchanged": 3}
    assert upload_chats(user, build_chat("hi", "bye"), build_chat(ANN, "bye", id="named")) == {"extended": 2}

    assert upload_chats(user, build_chat(ANN), build_chat(BOB)) == {"unchanged": 1, "created": 1}
    assert upload_chats(user, build_chat(BOB), build_chat(ANN)) == {"unchanged": 2}
    assert upload_chats(user, build_chat("I am eve@example.com", "bye")) == {"created": 1}
    assert len(user.list_messages("chat-x-1")) == 1


def test_a_retracted_batch_without_fingerprints_is_not_restored(ann):
    store_without_fingerprints(ann, "named", "a")
    ann.retract("named", last=1)
    assert "failed" not in upload_chats(ann, build_chat("a", id="named"))
    assert ann.list_messages("named") == []
