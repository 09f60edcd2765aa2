import pytest

TEXT = "Write to ann@example.com\n\nGrüße\n"
EXPECTED = "Write to <EMAIL_ADDRESS>\n\nGrüße\n"
REDACT = ["redact", "--profile", "gdpr"]


@pytest.mark.parametrize("text", [TEXT, TEXT.replace("\n", "\r\n"), TEXT.replace("\n", "\r"), f"\ufeff{TEXT}"])
def test_text_is_read_from_standard_input_or_a_file(cli, tmp_path, text):
    file = tmp_path / "note.txt"
    file.write_bytes(text.encode())
    assert cli(*REDACT, "--file", file).stdout == EXPECTED
    assert cli(*REDACT, "-", input=text.encode()).stdout == EXPECTED


def test_crlf_in_an_argument_is_a_line_break(cli):
    assert cli(*REDACT, "one\r\ntwo").stdout_bytes == b"one\ntwo\n"


def test_a_file_name_as_an_argument_names_the_option(cli, tmp_path):
    file = tmp_path / "note.txt"
    file.write_text(TEXT)
    assert "--file" in cli.error(*REDACT, file)
    assert "--file" in cli.error(*REDACT)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_named_as_the_cause(cli, encoding):
    text = TEXT if encoding == "cp1252" else "ann@example.com"
    assert "UTF-8" in cli.error(*REDACT, "-", input=text.encode(encoding))
