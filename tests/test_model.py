"""Generated histories of several orgs and users, checked step by step against a plain model of the API."""

import json
import os
import secrets
from collections import Counter
from dataclasses import dataclass, field
from itertools import count

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from tests.support.api import MEMORY_PATH, Caller, assert_error, assert_success, conversation_path
from tests.support.configuration import override_environment
from tests.support.documents import assert_reconciled, convert_heads_to_format_1
from tests.support.proxy import Call, Proxy, ProxyResponse
from threadkeep.server.bootstrap import get_application

# The same user names in both orgs, and the same conversation ids for every user.
owners = st.sampled_from([(0, "ann"), (0, "Ann"), (1, "ann")])
conversation_ids = st.sampled_from(["c", "会話 %2F?#"])
colors = st.sampled_from(["red", "green", "blue"])
indices = st.integers(0, 1000)
# Sometimes a write's deferred update or purge fails, so that reads use an index that lags.
lag_flags = st.sampled_from([False, False, True])
leaves = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
values = st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=4)
metadata = st.dictionaries(st.text(max_size=5), values, min_size=1, max_size=2)
contents = st.fixed_dictionaries({}, optional={"content": values, "additional_info": metadata})

CONTENT_FIELDS = ("input", "response", "content", "additional_info")


@dataclass
class Conversation:
    owner: tuple
    id: str
    initial_name: str
    name: str
    messages: list = field(default_factory=list)
    """Traces too, as an auditor reads them, with `True` for a time."""
    replays: list = field(default_factory=list)

    @property
    def path(self):
        return conversation_path(self.id)

    @property
    def turns(self):
        return [message for message in self.messages if "seq" in message and "retracted_time" not in message]

    def get_subtree(self, root):
        traces = [message for message in self.messages if message.get("parent_interaction_id") == root["id"]]
        return [root, *(descendant for trace in traces for descendant in self.get_subtree(trace))]

    def serialize(self):
        text = next((turn.get("response") or turn.get("input") for turn in self.turns[-1:]), None)
        preview = {"preview": text} if text else {}
        return {"conversation_id": self.id, "name": self.name, "message_count": len(self.turns), **preview}


def normalize_times(record):
    kept = {name: value for name, value in record.items() if name not in ("created_time", "updated_time", "user")}
    return {name: name.endswith("_time") or value for name, value in kept.items()}


def normalize_search_hits(messages):
    """A search omits the traces of a destroyed message until the deferred update is applied."""
    kept = [normalize_times(message) for message in messages if "seq" in message or "destroyed_time" not in message]
    return sorted(kept, key=lambda message: message["id"])


def fail_reconciliation(call):
    is_deferred_update = "-write-messages-" in call.path and b'"if_seq_no"' in call.body
    return ProxyResponse(503, b"") if is_deferred_update or call.path.endswith("/_delete_by_query") else call.forward()


class ApiStateMachine(RuleBasedStateMachine):
    def __init__(self, api, orgs, proxy, steps):
        super().__init__()
        self.api, self.orgs, self.proxy, self.steps = api, orgs, proxy, steps
        self.suffix, self.numbers = secrets.token_hex(4), count()
        self.conversations, self.deleted_ids = {}, []

    def get_caller(self, owner):
        name = f"{owner[1]}-{self.suffix}"
        user = Caller(self.api.transport, self.orgs[owner[0]].backend.headers["Authorization"], name=name)
        user.headers["X-Memory-User"] = name
        return user

    def generate_word(self):
        return f"w{self.suffix}n{next(self.numbers)}x"

    def list_owned(self, owner):
        return [conversation for conversation in self.conversations.values() if conversation.owner == owner]

    def select_conversation(self, number):
        conversation = list(self.conversations.values())[number % len(self.conversations)]
        return conversation, self.get_caller(conversation.owner)

    def select_message(self, number):
        all_messages = [(c, message) for c in self.conversations.values() for message in c.messages]
        conversation, message = all_messages[number % len(all_messages)]
        return conversation, self.get_caller(conversation.owner), message

    def has_conversations(self):
        return bool(self.conversations)

    def has_messages(self):
        return any(conversation.messages for conversation in self.conversations.values())

    def send(self, user, method, path, body=None, *, replay_in=None, lag=False):
        headers = {"Idempotency-Key": secrets.token_hex(4)} if replay_in else None
        self.steps["writes"] += 1
        self.proxy.calls.clear()
        self.proxy.rule = fail_reconciliation if lag else Call.forward
        response = user.request(method, path, json=body, headers=headers)
        self.proxy.rule = Call.forward
        if replay_in and response.is_success:
            replay_in.replays.append((path, body, headers, response.json()))
        return response

    @initialize(first=owners, second=owners, color=colors)
    def seed_conversations(self, first, second, color):
        for number, owner in enumerate((first, second)):
            self.create_conversation(owner, "c", color)
            self.append(number, [(color, {}, None)] * 3, has_idempotency_key=True)
            self.append(number, [(color, {}, 2)], has_idempotency_key=False)

    @rule(owner=owners, id=conversation_ids, name=colors)
    def create_conversation(self, owner, id, name):
        response = self.send(
            self.get_caller(owner), "POST", f"{MEMORY_PATH}/conversations", {"scope": {"session": id}, "name": name}
        )
        conversation = self.conversations.setdefault((owner, id), Conversation(owner, id, name, name))
        if name in (conversation.initial_name, conversation.name):
            assert assert_success(response) == {"conversation_id": id}
        else:
            assert_error(response, 409)

    @rule(owner=owners, name=colors)
    def create_with_a_key(self, owner, name):
        conversation = Conversation(owner, None, name, name)
        response = self.send(
            self.get_caller(owner), "POST", f"{MEMORY_PATH}/conversations", {"name": name}, replay_in=conversation
        )
        conversation.id = assert_success(response)["conversation_id"]
        assert self.conversations.setdefault((owner, conversation.id), conversation) is conversation

    @precondition(has_conversations)
    @rule(index=indices, name=colors)
    def update(self, index, name):
        conversation, user = self.select_conversation(index)
        assert_success(self.send(user, "PUT", conversation.path, {"name": name}))
        conversation.name = name

    @precondition(has_conversations)
    @rule(
        index=indices,
        message_specs=st.lists(st.tuples(colors, contents, st.none() | indices), min_size=1, max_size=4),
        has_idempotency_key=st.booleans(),
    )
    def append(self, index, message_specs, has_idempotency_key):
        conversation, user = self.select_conversation(index)
        stored, bodies, orphaned = conversation.messages, [], False
        for color, content, parent in message_specs:
            bodies.append({"input": f"{color} {self.generate_word()}", **content})
            if parent is not None and stored:
                parent = stored[parent % len(stored)]
                bodies[-1]["parent_interaction_id"] = parent["id"]
                orphaned |= "retracted_time" in parent or "destroyed_time" in parent
        path, body = ("messages", bodies[0]) if len(bodies) == 1 else ("messages/_bulk", {"messages": bodies})
        response = self.send(
            user, "POST", f"{conversation.path}/{path}", body, replay_in=has_idempotency_key and conversation
        )
        if orphaned:
            assert_error(response, 404)
            return
        ids = assert_success(response).get("interaction_ids") or [response.json()["interaction_id"]]
        for id, sent in zip(ids, bodies, strict=True):
            parent_id = sent.get("parent_interaction_id")
            siblings = sum(message.get("parent_interaction_id") == parent_id for message in stored)
            position = {"trace_number" if parent_id else "seq": siblings + 1}
            stored.append({"id": id, "conversation_id": conversation.id, **sent, **position})
        self.check_conversation(conversation)

    @precondition(has_conversations)
    @rule(index=indices, last=st.none() | st.integers(1, 3), has_idempotency_key=st.booleans(), lag=lag_flags)
    def retract(self, index, last, has_idempotency_key, lag):
        conversation, user = self.select_conversation(index)
        turns = conversation.turns[-last:] if last else conversation.turns
        path, body = f"{conversation.path}/messages/_retract", {"last": last} if last else {"all": True}
        result = assert_success(
            self.send(user, "POST", path, body, replay_in=has_idempotency_key and conversation, lag=lag)
        )
        for message in (message for turn in turns for message in conversation.get_subtree(turn)):
            message["retracted_time"] = True
        assert result["count"] == len(turns)
        assert [normalize_times(message) for message in result.get("messages", ())] == (turns if last else [])
        self.check_conversation(conversation)

    @precondition(has_messages)
    @rule(index=indices)
    def edit(self, index):
        conversation, user, message = self.select_message(index)
        change = {"response": self.generate_word()}
        response = self.send(user, "PUT", f"/_plugins/_ml/memory/message/{message['id']}", change)
        if "retracted_time" in message or "destroyed_time" in message:
            assert_error(response, 404)
        else:
            assert_success(response)
            message |= change
        self.check_conversation(conversation)

    @precondition(has_messages)
    @rule(index=indices, lag=lag_flags)
    def destroy(self, index, lag):
        conversation, user, root = self.select_message(index)
        assert_success(self.send(user, "DELETE", f"{MEMORY_PATH}/messages/{root['id']}", lag=lag))
        for message in conversation.get_subtree(root):
            message["destroyed_time"] = True
            for name in CONTENT_FIELDS:
                message.pop(name, None)
        self.check_conversation(conversation)

    @rule(owner=owners, id=conversation_ids, lag=lag_flags)
    def delete(self, owner, id, lag):
        response = self.send(self.get_caller(owner), "DELETE", conversation_path(id), lag=lag)
        assert response.status_code == (200 if (owner, id) in self.conversations else 404)
        self.remove_from_model([conversation for conversation in self.list_owned(owner) if conversation.id == id])
        self.read_all_user_data(owner, "red", 1000)

    @rule(owner=owners)
    def erase(self, owner):
        user = self.get_caller(owner)
        receipt = assert_success(self.send(user, "DELETE", f"{MEMORY_PATH}/users/{user.name}"))
        assert (receipt["state"], receipt["conversations"]) == ("done", len(self.list_owned(owner)))
        self.remove_from_model(self.list_owned(owner))
        assert self.orgs[owner[0]].read_documents({"term": {"user": user.name}}) == []

    def remove_from_model(self, conversations):
        for conversation in conversations:
            del self.conversations[conversation.owner, conversation.id]
            self.deleted_ids += [(conversation.owner, message["id"]) for message in conversation.messages]

    @precondition(lambda self: any(conversation.replays for conversation in self.conversations.values()))
    @rule(index=indices)
    def replay_request(self, index):
        replays = [(c, replay) for c in self.conversations.values() for replay in c.replays]
        conversation, (path, body, headers, first) = replays[index % len(replays)]
        user = self.get_caller(conversation.owner)
        replayed = assert_success(user.post(path, json=body, headers=headers))
        # A retraction's messages are returned in their current state.
        for result in (replayed, first := dict(first)):
            result["messages"] = [message["id"] for message in result.get("messages", ())]
        assert replayed == first
        other = (f"{MEMORY_PATH}/conversations", {"name": "other"})
        if path != other[0]:
            other = (f"{conversation.path}/messages", {"input": "other"})
        assert_error(user.post(other[0], json=other[1], headers=headers), 409)
        self.check_conversation(conversation)

    @rule(deferrals_per_minute=st.sampled_from([0, 2, 100_000, 100_000]))
    def start_a_new_instance(self, deferrals_per_minute):
        os.environ["THREADKEEP_DEFERRALS_PER_MINUTE"] = str(deferrals_per_minute)
        get_application.cache_clear()

    @precondition(has_conversations)
    @rule(index=indices, sizes=st.lists(st.integers(1, 3), min_size=1, max_size=8), last_count=st.integers(0, 25))
    def run_turns(self, index, sizes, last_count):
        """With no search in between, so that the outbox fills."""
        conversation, user = self.select_conversation(index)
        for size in sizes:
            bodies = [{"input": f"red {self.generate_word()}"} for _ in range(size)]
            path = f"{conversation.path}/messages/_bulk?return_last={last_count}"
            result = assert_success(user.post(path, json={"messages": bodies}))
            for id, sent in zip(result["interaction_ids"], bodies, strict=True):
                seq = sum("seq" in message for message in conversation.messages) + 1
                conversation.messages.append({"id": id, "conversation_id": conversation.id, **sent, "seq": seq})
            expected = conversation.turns[::-1][:last_count][::-1]
            assert list(map(normalize_times, result["messages"])) == list(map(normalize_times, expected))

    @rule()
    def convert_heads_to_format_1(self):
        for org in self.orgs:
            convert_heads_to_format_1(org, {"wildcard": {"user": f"*-{self.suffix}"}})

    @rule()
    def run_maintenance(self):
        self.api.run_maintenance()
        for number, org in enumerate(self.orgs):
            documents = org.read_documents({"wildcard": {"user": f"*-{self.suffix}"}})
            assert_reconciled(documents)
            model_messages = [
                message for c in self.conversations.values() if c.owner[0] == number for message in c.messages
            ]
            stored = {d["id"]: (d.get("input"), d.get("response")) for d in documents if d["kind"] == "message"}
            assert stored == {
                message["id"]: (message.get("input"), message.get("response")) for message in model_messages
            }
            text, kept = json.dumps(documents), json.dumps(model_messages)
            words = [f"w{self.suffix}n{n}x" for n in range(next(self.numbers))]
            assert [word for word in words if word in text] == [word for word in words if word in kept]

    def check_conversation(self, conversation):
        self.steps["checks"] += 1
        user = self.get_caller(conversation.owner)
        assert [normalize_times(message) for message in user.list_messages(conversation.id)] == conversation.turns
        visible = [message for message in conversation.messages if "retracted_time" not in message]
        assert normalize_search_hits(
            user.search(within=conversation.id, size=1000)["messages"]
        ) == normalize_search_hits(visible)

    @precondition(has_conversations)
    @rule(index=indices, size=st.integers(1, 4), start=st.integers(0, 3), order=st.sampled_from(["asc", "desc"]))
    def read_a_conversation(self, index, size, start, order):
        self.steps["checks"] += 1
        conversation, user = self.select_conversation(index)
        turns = conversation.turns[:: 1 if order == "asc" else -1]
        assert [
            normalize_times(message) for message in user.list_messages(conversation.id, size=size, order=order)
        ] == turns
        page = user.get_message_page(conversation.id, size=size, order=order, **{"from": start})
        assert ([*map(normalize_times, page["messages"])], page["total"]) == (turns[start : start + size], len(turns))
        self.compare_conversations([user.get_conversation(conversation.id)], [conversation])

    def compare_conversations(self, serialized, conversations):
        expected = {conversation.id: conversation.serialize() for conversation in conversations}
        actual = {conversation["conversation_id"]: normalize_times(conversation) for conversation in serialized}
        for conversation in conversations:
            # How `content` reads as a preview is not modelled.
            if any("content" in turn for turn in conversation.turns[-1:]):
                for side in (expected, actual):
                    side.get(conversation.id, {}).pop("preview", None)
        assert actual == expected and len(serialized) == len(expected)

    @precondition(has_messages)
    @rule(index=indices, reader=owners)
    def read_a_message(self, index, reader):
        self.steps["checks"] += 1
        conversation, user, message = self.select_message(index)
        if reader != conversation.owner:
            assert self.get_caller(reader).get_message(message["id"]) == {"found": False}
            assert_error(self.get_caller(reader).delete(f"{MEMORY_PATH}/messages/{message['id']}"), 404)
        if "retracted_time" in message:
            assert user.get_message(message["id"]) == {"found": False}
            return
        assert normalize_times(user.get_message(message["id"])) == message
        traces = [trace for trace in conversation.messages if trace.get("parent_interaction_id") == message["id"]]
        assert normalize_search_hits(user.list_traces(message["id"])) == normalize_search_hits(traces)

    @rule(owner=owners, color=colors, size=st.sampled_from([2, 1000]))
    def read_all_user_data(self, owner, color, size):
        self.steps["checks"] += 1
        user, conversations = self.get_caller(owner), self.list_owned(owner)
        self.compare_conversations(
            user.fetch_all_pages(f"{MEMORY_PATH}/conversations", "conversations", size=size), conversations
        )
        named = user.search_conversations({"match": {"name": color}}, size=1000)["conversations"]
        self.compare_conversations(named, [c for c in conversations if c.name == color])
        model_messages = [message for conversation in conversations for message in conversation.messages]
        matching = [m for m in model_messages if m.get("input", "").startswith(color) and "retracted_time" not in m]
        found = user.fetch_all_pages(
            f"{MEMORY_PATH}/messages/_search", "messages", {"query": {"match": {"input": color}}}, size=size
        )
        assert normalize_search_hits(found) == normalize_search_hits(matching)
        exported = user.fetch_all_pages(f"{MEMORY_PATH}/users/{user.name}/_export", "records")
        assert normalize_search_hits(
            record for record in exported if record.pop("type") != "conversation"
        ) == normalize_search_hits(model_messages)
        for message_id in [id for message_owner, id in self.deleted_ids if message_owner == owner][-2:]:
            assert user.get_message(message_id) == {"found": False}


@pytest.fixture
def run_histories(api, opensearch_url, record_property):
    def run(histories, length):
        orgs, steps = [api.create_org(), api.create_org()], Counter()
        for org in orgs:
            org.backend = org.create_user("backend", "memory_full_access", "memory_delegate")

        @seed(histories)
        def create_machine():
            steps["histories"] += 1
            return ApiStateMachine(api, orgs, proxy, steps)

        # A step takes too long for a failing history to be shrunk.
        example_settings = {"max_examples": histories, "stateful_step_count": length, "phases": [Phase.generate]}
        timeout_settings = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
        with (
            Proxy(opensearch_url) as proxy,
            override_environment({"THREADKEEP_OPENSEARCH_URL": proxy.url, "THREADKEEP_DEFERRALS_PER_MINUTE": "100000"}),
        ):
            run_state_machine_as_test(create_machine, settings=settings(**example_settings, **timeout_settings))
        for name, number in steps.items():
            record_property(name, number)

    return run


def test_the_api_behaves_as_its_model(run_histories):
    run_histories(3, 20)


@pytest.mark.slow
def test_the_api_behaves_as_its_model_over_many_long_histories(run_histories):
    run_histories(25, 40)
