"""The checks on the docs can fail."""

import pytest

from tests.docs.blocks import parse_examples
from tests.docs.example_runner import is_runnable, match_shape
from tests.docs.static_checks import CHECKS

PAGE = """
```http 404
GET /one
```
It answers:
```json
{"a": 1}
```
1. In a list:
   ```bash no-run
   echo hi
   ```
```http
GET /two
```
## Another topic
```json
{"b": 2}
```
"""


def test_a_response_belongs_to_the_request_before_it_under_the_same_heading():
    assert [
        (block.line, block.language, block.options, block.text, block.response) for block in parse_examples(PAGE)
    ] == [
        (2, "http", ("404",), "GET /one\n", '{"a": 1}\n'),
        (10, "sh", ("no-run",), "echo hi\n", None),
        (13, "http", (), "GET /two\n", None),
    ]


@pytest.mark.parametrize(
    ("script", "run"),
    [
        ("threadkeep list  # make a list", True),
        ("cat > a <<'EOF'\nmake it so\nEOF\nthreadkeep import a", True),
        ("cd a && make test", False),
        ("echo hi # first\nsam deploy", False),
        ('KEY="$(aws ssm get-parameter)"', False),
        ("A=1 .venv/bin/threadkeep \\\n  dev", False),
    ],
)
def test_what_installs_starts_or_deploys_is_never_run(script, run):
    assert is_runnable(*parse_examples(f"```sh\n{script}\n```")) == run


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("sh", "threadkeep lst"),
        ("sh", "KEY=$(threadkeep keys create --usr ann)"),
        ("sh", "make tset"),
        ("sh", 'make run ARGS="--prot 1"'),
        ("sh", "sam deploy --parameter-overrides NoSuchParameter=1"),
        ("sh", 'pip install "threadkeep[locale]"'),
        ("python", "from threadkeep.client import Threadkeeper"),
        ("http", "GET /_plugins/_nothing"),
    ],
)
def test_a_misspelt_name_is_detected(language, text):
    with pytest.raises(AssertionError, match="no "):
        CHECKS[language](text)


def test_a_documented_response_may_omit_keys_and_binds_its_ids():
    response = {"n": 7, "items": [{"id": "abc", "x": None}, {"id": "def"}], "more": True}
    assert match_shape({"n": 1, "items": [{"id": "$FIRST"}, "…"]}, response) == {"FIRST": "abc"}


@pytest.mark.parametrize("documented", [{"m": 1}, {"n": "7"}, {"ok": False}, {"items": []}, {"items": [1, 2]}])
def test_a_documented_response_of_another_shape_is_detected(documented):
    with pytest.raises(AssertionError):
        match_shape(documented, {"n": 7, "ok": True, "items": [1]})
