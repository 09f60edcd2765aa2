import threading
from concurrent.futures import ThreadPoolExecutor

from tests.support.api import MEMORY_PATH, assert_success, conversation_path

MESSAGES_PATH = f"{conversation_path('c')}/messages"


def run_simultaneously(*tasks):
    start = threading.Barrier(len(tasks))

    def run(task):
        start.wait()
        return task()

    with ThreadPoolExecutor(len(tasks)) as pool:
        return list(pool.map(run, tasks))


def read_while_writing(writer, *readers):
    """Calls each reader repeatedly until the writer is done."""
    done = threading.Event()

    def write():
        try:
            writer()
        finally:
            done.set()

    def repeat_read(reader):
        while not done.is_set():
            reader()

    run_simultaneously(write, *(lambda reader=reader: repeat_read(reader) for reader in readers))


def test_32_writers_lose_nothing_and_leave_no_gap(ann):
    ann.create_conversation("c")
    written = run_simultaneously(
        *(lambda writer=writer: [ann.append("c", input=f"{writer}-{n}") for n in range(5)] for writer in range(32))
    )
    stored = ann.list_messages("c")
    assert [message["seq"] for message in stored] == list(range(1, 161))
    order = [message["id"] for message in stored]
    for writer, ids in enumerate(written):
        assert [stored[order.index(id)]["input"] for id in ids] == [f"{writer}-{n}" for n in range(5)]
        assert ids == sorted(ids, key=order.index)
    times = [message["created_time"] for message in stored]
    assert times == sorted(times) and ann.get_conversation("c")["updated_time"] == times[-1]


def test_20_replays_of_one_key_store_one_message(ann):
    ann.create_conversation("c")
    responses = run_simultaneously(
        *[lambda: assert_success(ann.post(MESSAGES_PATH, json={"input": "once"}, headers={"Idempotency-Key": "k"}))]
        * 20
    )
    assert (
        responses
        == [{"interaction_id": message["id"], "seq": 1, "revision": 2} for message in ann.list_messages("c")] * 20
    )


def test_racing_first_writes_of_a_new_org_all_succeed(org):
    user = org.create_user()
    run_simultaneously(*(lambda n=n: user.create_conversation(f"c{n % 4}") for n in range(8)))
    assert user.list_conversations()["total"] == 4


def test_racing_traces_get_distinct_numbers(ann):
    ann.create_conversation("c")
    parent = ann.append("c", input="parent")
    run_simultaneously(*[lambda: ann.append("c", input="t", parent_interaction_id=parent)] * 12)
    assert [trace["trace_number"] for trace in ann.list_traces(parent)] == list(range(1, 13))


def test_racing_retractions_each_take_a_different_message(ann):
    ann.create_conversation("c")
    ann.append_batch("c", [{"input": "a"}] * 10)
    retracted_seqs = run_simultaneously(*[lambda: ann.retract("c", last=1)["messages"][0]["seq"]] * 8)
    assert sorted(retracted_seqs) == list(range(3, 11))
    assert ann.search()["total"] == 2


def test_a_reader_never_sees_part_of_a_batch(ann):
    ann.create_conversation("c")
    counts = []
    read_while_writing(
        lambda: [ann.append_batch("c", [{"input": "word " * 200}] * 100) for _ in range(10)],
        lambda: counts.append(len(ann.get_message_page("c", size=1000)["messages"])),
        lambda: counts.append(ann.search(size=0)["total"]),
        lambda: counts.append(ann.search(size=0, within="c")["total"]),
    )
    assert len(set(counts)) > 2
    assert [count for count in counts if count % 100] == []


def test_cursor_pagination_during_appends_returns_each_message_once(ann):
    ann.create_conversation("c")
    ann.append_batch("c", [{"input": "a"}] * 30)
    listings = []
    read_while_writing(
        lambda: [ann.append("c", input="a") for _ in range(40)],
        lambda: listings.append(ann.list_messages("c", size=7)),
        lambda: listings.append(ann.list_messages("c", size=7, order="desc")[::-1]),
        lambda: listings.append(
            ann.fetch_all_pages(f"{MEMORY_PATH}/messages/_search", "messages", {"size": 7, "sort": ["created_time"]})
        ),
    )
    assert len(listings) >= 3
    for listing in listings:
        assert [message["seq"] for message in listing] == list(range(1, max(len(listing), 30) + 1))


def test_append_racing_a_delete_leaves_no_documents(shared_org, ann):
    def append_until_deleted():
        while (status := ann.post(MESSAGES_PATH, json={"input": "racing"}).status_code) == 200:
            pass
        return status

    for _ in range(8):
        ann.create_conversation("c")
        *statuses, deleted = run_simultaneously(
            *[append_until_deleted] * 3, lambda: ann.delete(conversation_path("c")).status_code
        )
        assert (statuses, deleted) == ([404] * 3, 200)
        assert shared_org.read_documents({"term": {"user": ann.name}}) == []
