import asyncio
import base64
import json
import random

import pytest
from agents import Agent, RunConfig, Runner, RunState, function_tool
from agents.memory import Session
from agents.run_internal.session_persistence import rewind_session_items
from agents.testing import ScriptedModel, assistant_message, function_call
from openai.types.responses import ResponseReasoningItem

from tests.support.client import FaultInjectingGateway, create_client
from threadkeep.agents import ThreadkeepSession
from threadkeep.client import TooLarge

RUN_CONFIG = RunConfig(tracing_disabled=True)
EMAIL = "ann.lee@example.com"
# Each holds a coincidental match of a detector or the org's pattern.
CALL_ID, REASONING_ID = "call_Xq3vT804417LmZp9RkWb2NdY", "rs_68a1f0c2d94481907b3e5c7a0d2f46e8b19c03d7a5e2f841"
ENCRYPTED = "gAAAAABo-AKIAIOSFODNN7EXAMPLE-123456" + base64.urlsafe_b64encode(random.Random(1).randbytes(481)).decode()


@function_tool
def find_order(email: str) -> str:
    return f"{email} has one order"


@pytest.fixture(scope="module")
def redacting_org(api):
    org = api.create_org()
    org.configure(redact_profile="hipaa", redact_patterns=[{"name": "account", "pattern": "[0-9]{6}"}])
    return org


def run_agent(model, text, session, tools=(find_order,)):
    agent = Agent(name="Support", model=model, tools=list(tools))
    return asyncio.run(Runner.run(agent, text, session=session, run_config=RUN_CONFIG))


def build_tool_model():
    reasoning = ResponseReasoningItem(id=REASONING_ID, type="reasoning", summary=[], encrypted_content=ENCRYPTED)
    call = function_call("find_order", {"email": EMAIL}, call_id=CALL_ID)
    return ScriptedModel([[reasoning, call], [assistant_message("It ships today.")]])


def build_items(count, size=0):
    return [{"role": "user", "content": f"turn {number} " + "é " * size} for number in range(count)]


def get_items(session, limit=None):
    return asyncio.run(session.get_items(limit))


def test_a_new_session_gives_the_model_the_earlier_turn_with_its_tool_call(ann):
    session = ThreadkeepSession("chat", create_client(ann), agent="support")
    assert isinstance(session, Session)
    first = run_agent(build_tool_model(), "Where is my order?", session)

    model = ScriptedModel([[assistant_message("You are welcome.")]])
    run_agent(model, "Thanks", ThreadkeepSession("chat", create_client(ann)))

    assert model.calls[0].input == [*first.to_input_list(), {"role": "user", "content": "Thanks"}]
    assert ann.get_conversation("chat")["agent"] == "support"
    assert ann.search({"match": {"content": "ships"}})["total"] == 1


def test_with_a_profile_text_is_redacted_and_ids_and_reasoning_are_intact(redacting_org):
    client, model = create_client(redacting_org.create_user()), ScriptedModel([[assistant_message("Done.")]])
    session = ThreadkeepSession("chat", client)
    run_agent(build_tool_model(), f"I am {EMAIL}", session)
    run_agent(model, "Thanks", session)

    history = get_items(ThreadkeepSession("chat", client))[:5]
    assert model.calls[0].input[:5] == history
    question, reasoning, call, output, _ = history
    assert question["content"] == "I am <EMAIL_ADDRESS>"
    assert (reasoning["id"], reasoning["encrypted_content"]) == (REASONING_ID, ENCRYPTED)
    assert (call["call_id"], output["call_id"], call["name"]) == (CALL_ID, CALL_ID, "find_order")
    assert json.loads(call["arguments"]) == {"email": "<EMAIL_ADDRESS>"}
    assert EMAIL not in json.dumps(redacting_org.read_documents())


def test_a_thought_signature_is_intact_but_a_tools_own_ids_are_redacted(redacting_org):
    client = create_client(redacting_org.create_user())
    item = {"type": "x", "provider_data": {"model": "m", "thought_signature": ENCRYPTED}, "output": {"id": EMAIL}}
    asyncio.run(ThreadkeepSession("chat", client).add_items([item]))
    assert get_items(ThreadkeepSession("chat", client)) == [item | {"output": {"id": "<EMAIL_ADDRESS>"}}]


def test_an_item_is_stored_once_as_plain_json(ann):
    client, item = create_client(ann), {"type": "reasoning", "id": REASONING_ID, "encrypted_content": ENCRYPTED}
    asyncio.run(ThreadkeepSession("chat", client).add_items([item]))
    (message,) = client.messages("chat")
    assert (message["content"], message.get("additional_info")) == (item, None)


@pytest.mark.parametrize("value", [EMAIL, f"msg_{EMAIL}", "rs_078-05-1120", "call_4111111111111111"])
def test_a_sensitive_protocol_value_is_not_stored_and_no_placeholder_replaces_it(redacting_org, value):
    client = create_client(redacting_org.create_user())
    item = {"type": "reasoning", "id": value, "encrypted_content": value, "provider_data": {"thought_signature": value}}
    asyncio.run(ThreadkeepSession("chat", client).add_items([item, {"type": "item_reference", "id": value}]))
    assert get_items(ThreadkeepSession("chat", client)) == [{"type": "reasoning", "provider_data": {}}]
    assert value not in json.dumps(redacting_org.read_documents())


@pytest.mark.parametrize("limit", [None, 5])
def test_calls_whose_ids_redact_to_one_placeholder_stay_paired_with_their_outputs(redacting_org, limit):
    def build_call(name):
        return {"type": "function_call", "call_id": f"{name}@example.com", "name": name, "arguments": "{}"}

    def build_output(name):
        return {"type": "function_call_output", "call_id": f"{name}@example.com", "output": name}

    session = ThreadkeepSession("chat", create_client(redacting_org.create_user()))
    parallel = [build_call("a"), build_call("b"), build_output("a"), build_output("b")]
    asyncio.run(session.add_items([build_call("unanswered"), *parallel, build_call("c"), build_output("c")]))

    items = get_items(session, limit)
    call_ids = {item["name"]: item["call_id"] for item in items if "name" in item}
    output_ids = {item["output"]: item["call_id"] for item in items if "output" in item}
    assert len(set((call_ids | output_ids).values())) == len(call_ids | output_ids)
    assert all(call_ids[name] == output_ids[name] for name in ("bc" if limit else "abc"))
    assert all(item["call_id"].replace("_", "").isalnum() for item in items)


def test_the_runners_rollback_removes_input_that_was_redacted(redacting_org):
    session, sent = (
        ThreadkeepSession("chat", create_client(redacting_org.create_user())),
        [{"role": "user", "content": EMAIL, "id": EMAIL}] * 2,
    )

    async def retry():
        await session.add_items(build_items(1))
        await session.add_items(sent)
        await rewind_session_items(session, [{"role": "user", "content": "someone.else@example.com"}])
        assert len(await session.get_items()) == 3
        await rewind_session_items(session, sent)
        await session.add_items(sent)

    asyncio.run(retry())
    assert [item["content"] for item in get_items(session)] == ["turn 0 ", "<EMAIL_ADDRESS>", "<EMAIL_ADDRESS>"]


def test_a_run_resumed_after_approval_stores_each_item_once(redacting_org):
    @function_tool(name_override="find_order", needs_approval=True)
    def find_order_with_approval(email: str) -> str:
        return email

    client, agent = (
        create_client(redacting_org.create_user()),
        Agent(name="Support", model=build_tool_model(), tools=[find_order_with_approval]),
    )

    async def approve_in_another_process():
        paused = await Runner.run(agent, EMAIL, session=ThreadkeepSession("chat", client), run_config=RUN_CONFIG)
        state = await RunState.from_json(agent, paused.to_state().to_json())
        state.approve(state.get_interruptions()[0])
        await Runner.run(agent, state, session=ThreadkeepSession("chat", client), run_config=RUN_CONFIG)

    asyncio.run(approve_in_another_process())
    roles = [message["role"] for message in client.messages("chat")]
    assert roles == ["user", "reasoning", "function_call", "function_call_output", "assistant"]


def test_lost_responses_cause_no_duplicates(ann):
    session = ThreadkeepSession("chat", create_client(ann, FaultInjectingGateway(*["lost", None] * 50), backoff=0))
    assert run_agent(build_tool_model(), "Hello", session).to_input_list() == get_items(session)


def test_limits_popping_and_clearing(ann):
    session = ThreadkeepSession("chat", create_client(ann), session_settings={"limit": 2})
    assert (get_items(session), asyncio.run(session.pop_item()), asyncio.run(session.clear_session())) == (
        [],
        None,
        None,
    )
    asyncio.run(session.add_items([]))
    assert ann.list_conversations()["total"] == 0

    asyncio.run(session.add_items(build_items(4)))
    assert [get_items(session, limit) for limit in (None, 0, -1, 3, 2**31)] == [
        build_items(4)[2:],
        [],
        [],
        build_items(4)[1:],
        build_items(4),
    ]
    assert asyncio.run(session.pop_item()) == build_items(4)[3]
    asyncio.run(session.clear_session())
    assert asyncio.run(session.pop_item()) is None
    asyncio.run(session.add_items(build_items(1)))
    assert get_items(session) == build_items(1)


@pytest.mark.parametrize("expected_items", [build_items(230), build_items(4, size=300_000)], ids=["count", "bytes"])
def test_more_than_one_batch_is_stored_completely_and_in_order(ann, expected_items):
    session = ThreadkeepSession("chat", create_client(ann))
    asyncio.run(session.add_items(expected_items))
    assert get_items(session) == expected_items


def test_a_failed_later_batch_rolls_back_the_earlier_ones(ann):
    session = ThreadkeepSession("chat", create_client(ann))
    asyncio.run(session.add_items(build_items(2)))
    with pytest.raises(TooLarge):
        asyncio.run(session.add_items(build_items(205) + build_items(1, size=400_000)))
    assert get_items(session) == build_items(2)


def test_it_continues_a_conversation_from_another_writer(shared_org):
    admin = shared_org.create_user(None, "memory_full_access")
    ids = admin.append_batch(
        admin.create_conversation("chat"), [*build_items(1), {"input": "Hi", "response": "Hello"}, *build_items(1)]
    )
    create_client(admin).destroy_message(ids[2])

    session = ThreadkeepSession("chat", create_client(admin))
    response = {"role": "assistant", "content": "Hello"}
    assert get_items(session, 1) == [response]
    assert asyncio.run(session.pop_item()) == response
    assert get_items(session) == [*build_items(1), {"role": "user", "content": "Hi"}]
