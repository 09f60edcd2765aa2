import json
import re

CONTROL_SEQUENCES = "[bold red]x[/] \x1b]0;title\x07\x1b[2J\x9b1m\r\u202eend"


def mask_timestamps(text):
    return re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\dZ", "TIME", text)


def test_show_prints_a_transcript_with_nested_traces(cli):
    client = cli.client
    client.create_conversation("trip", name="Trip")
    call = {"function": {"name": "find", "arguments": '{"id": 1}'}}
    _, answer = client.append_batch(
        "trip",
        [
            {"role": "user", "content": [{"type": "text", "text": "Hello\r\n#2  assistant"}]},
            {"role": "assistant", "content": None, "additional_info": {"tool_calls": [call]}},
        ],
    )
    client.append("trip", {"parent_interaction_id": answer, "origin": "later", "trace_number": 5, "response": "b"})
    trace = client.append("trip", {"parent_interaction_id": answer, "origin": "db", "trace_number": 1, "input": "a"})
    client.append("trip", {"parent_interaction_id": trace, "content": {"rows": 1}})

    assert mask_timestamps(cli("show", "trip").stdout).splitlines() == [
        "trip  Trip",
        "2 messages, updated TIME",
        "",
        "#1  user  TIME",
        "│ Hello",
        "│ #2  assistant",
        "",
        "#2  assistant  TIME",
        '│ calls: find({"id": 1})',
        "    trace 1  db  TIME",
        "    │ input: a",
        "        trace 1  TIME",
        '        │ {"rows": 1}',
        "    trace 5  later  TIME",
        "    │ response: b",
    ]
    (last,) = cli.json("show", "trip", "--last", 1)["messages"]
    assert (last["id"], [trace.get("origin") for trace in last["traces"]]) == (answer, ["db", None, "later"])
    assert cli.error("show", "nothing") == "Error: no such conversation: nothing"


def test_list_reports_truncation(cli):
    assert cli.json("list") == []
    for name in ("one", "two", "三"):
        cli.client.create_conversation(name, name=name, agent=name)

    result = cli("list", "--limit", 2)
    assert [line.split()[0] for line in result.stdout.splitlines()] == ["ID", "三", "two"]
    assert result.stderr == "2 of 3; --limit 0 shows them all.\n"
    assert cli.json("list", "--limit", 0) == list(cli.client.conversations())
    assert [results["name"] for results in cli.json("list", "--agent", "one")] == ["one"]


def test_search_takes_words_as_text_and_shows_the_match(cli):
    client = cli.client
    client.append(
        client.create_conversation("a", name="Refund"), {"role": "user", "content": "x " * 99 + "<W-12> & go"}
    )
    client.append(client.create_conversation("b"), {"role": "tool", "additional_info": {"call": {"order": "W-12"}}})
    client.append("b", {"input": "W-13"})

    assert {hit["conversation_id"] for hit in cli.json("search", '"W-12 (')} == {"a", "b"}
    assert "<W-12> & go" in cli("search", "w-12", "--conversation", "a").stdout
    assert [hit["role"] for hit in cli.json("search", "w", "--query", '{"term": {"role": "tool"}}')] == ["tool"]
    assert [hit["conversation_id"] for hit in cli.json("search", "refund", "--names")] == ["a"]
    assert "script" in cli.error("search", "--query", '{"script": {}}')
    assert "not valid JSON" in cli.error("search", "--query", "{")


def test_stored_text_cannot_control_the_terminal(cli):
    client = cli.client
    client.create_conversation("[b]id\u202e", name=CONTROL_SEQUENCES)
    client.append(
        "[b]id\u202e",
        {
            "content": CONTROL_SEQUENCES,
            "origin": CONTROL_SEQUENCES,
            "additional_info": {CONTROL_SEQUENCES: CONTROL_SEQUENCES},
        },
    )

    for command in (["list"], ["show", "[b]id\u202e"], ["search", "bold"]):
        for output in (cli(*command).stdout, cli(*command, "--json").stdout):
            assert "[bold red]x[/]" in output
            assert output.replace("\n", "").isprintable()
    assert json.loads(cli("list", "--json").stdout)[0]["name"] == CONTROL_SEQUENCES
    assert cli.error("show", CONTROL_SEQUENCES).isprintable()


def test_a_backend_acts_for_a_user_and_an_auditor_sees_whose_it_is(create_cli):
    backend = create_cli(roles=["memory_read_write", "memory_delegate"])
    backend("import", "-", "--as", "zoë", input='{"id": "c", "messages": [{"role": "user", "content": "Hi"}]}')

    assert (backend.json("list"), len(backend.json("list", "--as", "zoë"))) == ([], 1)
    auditor = create_cli(roles=["memory_auditor"])
    assert auditor("list", "--user", "zoë").stdout.splitlines()[1].split()[:2] == ["zoë", "c"]
    assert "│ Hi" in auditor("show", "c", "--user", "zoë").stdout
