import pytest


@pytest.fixture
def admin(create_cli, request):
    """The user `ann`, with one message, in an org of her own."""
    cli = create_cli("ann", org=f"names-{abs(hash(request.node.name))}")
    cli.client.append(cli.client.create_conversation("chat"), {"input": "Hello"})
    return cli


@pytest.mark.parametrize("command", [["erase", "user", "Ann", "--yes"], ["export", "Ann"]])
def test_a_near_match_is_rejected_and_named_unless_the_name_is_exact(admin, command):
    error = admin.error(*command)
    assert "the user 'Ann' has no data" in error and "'ann'" in error and "--exact" in error
    assert "the user 'Ann' has no data" in admin(*command, "--exact").stderr
    assert len(admin.json("list")) == 1


def test_a_rejected_export_keeps_the_existing_file(admin, tmp_path):
    file = tmp_path / "ann.jsonl"
    file.write_text("earlier")
    admin.error("export", "Ann", "--output", file)
    assert file.read_text() == "earlier"


def test_the_confirmation_shows_counts_or_that_there_is_no_data(admin):
    assert "has 1 conversation and 1 message." in admin("erase", "user", "ann", input="n\n", status=1).stderr
    result = admin("erase", "user", "somebody", input="y\n")
    assert "the user 'somebody' has no data" in result.stderr and "is done" in result.stdout


def test_a_near_match_of_an_org_is_rejected_and_named(local_cli, create_cli):
    create_cli(org="northwind")
    assert "'northwind'" in local_cli.error("erase", "org", "northwnd", "--yes")
    assert "'northwind'" in local_cli("keys", "list", "--org", "northwnd").stderr
    assert "0 messages and 1 API key." in local_cli("erase", "org", "northwind", input="n\n", status=1).stderr
    assert "is done" in local_cli("erase", "org", "northwnd", "--yes", "--exact").stdout


def test_an_empty_read_names_a_near_match(create_cli):
    create_cli("ann", org="audited").client.create_conversation("chat")
    auditor = create_cli(roles=["memory_auditor"], org="audited")
    for command in (["list"], ["search", "hello"], ["audit", "--action", "user_erase"]):
        assert "Did you mean 'ann'?" in auditor(*command, "--user", "Ann").stderr
        assert auditor(*command, "--user", "ann").stderr == ""
    assert "Did you mean 'ann'?" in auditor("show", "chat", "--user", "Ann", status=1).stderr
