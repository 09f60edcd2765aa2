"""Runs a page's examples in order. The conventions are in test_examples.py."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.docs.static_checks import parse_commands
from tests.support.api import KEYS_PATH, assert_success

_DEFAULT_ADDRESS = re.compile(r"http://(?:127\.0\.0\.1|localhost):9280")
_ADDRESS = re.compile(r"""https?://[^\s/"')]+""")
_VARIABLE = re.compile(r"\$([A-Z][A-Z0-9_]*)")
_SKIPPED_PROGRAMS = {
    "aws",
    "sam",
    "make",
    "git",
    "pip",
    "pip3",
    "pipx",
    "uv",
    "docker",
    "sudo",
    "brew",
    "apt-get",
    "pytest",
}

# curl must fail on an error status. Unless the page has chosen another key, `threadkeep` finds the local runner's.
_SHELL_TEMPLATE = """
set -euo pipefail -a
curl() {{ command curl --silent --show-error --fail --noproxy '*' "$@"; }}
threadkeep() {{ (
    if [ "${{THREADKEEP_API_KEY-}}" = '{api_key}' ]; then unset THREADKEEP_API_KEY; fi
    command threadkeep "$@"
) }}
{script}
python -c 'import json, os; json.dump(dict(os.environ), open(".variables", "w"))'
"""


def is_runnable(block):
    if "no-run" in block.options:
        return False
    return block.language != "sh" or not any(
        program in _SKIPPED_PROGRAMS
        or (program == "threadkeep" and arguments[:1] in (["dev"], ["bootstrap"]))
        or (program.startswith("python") and "-m" in arguments and "json.tool" not in arguments)
        for program, *arguments in parse_commands(block.text)
    )


class ExampleRunner:
    """Works in the current directory and environment, which the caller restores."""

    def __init__(self, runner):
        self.runner, self.globals = runner, {"__name__": "__main__"}
        auditor = {"name": "audit", "user": "auditor", "roles": ["memory_auditor"]}
        with runner.client() as http:
            self.variables = {
                **dict.fromkeys(("URL", "THREADKEEP_URL"), runner.url),
                **dict.fromkeys(("API_KEY", "THREADKEEP_API_KEY"), runner.api_key),
                "OPERATOR_KEY": runner.operator_key,
                "AUDITOR_KEY": assert_success(http.put(KEYS_PATH, json=auditor))["api_key"],
            }
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        os.environ.update(self.variables, PATH=path, OPENAI_AGENTS_DISABLE_TRACING="1")
        os.environ.pop("OPENAI_API_KEY", None)
        Path(".threadkeep").symlink_to(runner.data_dir)

    def run(self, block):
        text = _DEFAULT_ADDRESS.sub(self.runner.url, block.text)
        if block.language == "http":
            self._send_request(block, text)
            return
        external_addresses = set(_ADDRESS.findall(text)) - {self.runner.url}
        assert not external_addresses, f"it names {external_addresses}: use $THREADKEEP_URL, or mark the block no-run"
        if block.language == "python":
            exec(compile("\n" * block.line + text, "example", "exec"), self.globals)
        else:
            self._run_shell(text)

    def _run_shell(self, script):
        command = ["bash", "-c", _SHELL_TEMPLATE.format(script=script, api_key=self.runner.api_key)]
        # It answers yes to each question.
        result = subprocess.run(command, input="y\n" * 9, capture_output=True, text=True, timeout=300, check=False)
        assert result.returncode == 0, result.stdout + result.stderr
        variables = json.loads(Path(".variables").read_text())
        os.environ.update({name: value for name, value in variables.items() if not name.startswith("BASH_FUNC")})

    def _send_request(self, block, text):
        head, _, body = _VARIABLE.sub(lambda name: os.environ[name[1]], text).partition("\n\n")
        request_line, *headers = head.strip().splitlines()
        method, target = request_line.removesuffix(" HTTP/1.1").split(maxsplit=1)
        target = target.removeprefix(self.runner.url)
        assert target.startswith("/"), "give a path, without an address"
        with self.runner.client() as http:
            header_pairs = [[part.strip() for part in header.split(":", 1)] for header in headers]
            response = http.request(method, target, headers=dict(header_pairs), content=body.strip())
        assert response.status_code == int(next(filter(str.isdigit, block.options), 200)), response.text
        response = response.json()
        for name, value in response.items():
            if isinstance(value, str) and (name.endswith("_id") or name == "next_cursor"):
                os.environ[name.upper()] = value
        if block.response:
            os.environ.update(match_shape(json.loads(block.response), response))


def match_shape(documented, actual, path="response"):
    """Asserts that `actual` has the shape of `documented`, and returns the values of its placeholders."""
    if isinstance(documented, str) and (placeholder := _VARIABLE.fullmatch(documented)):
        return {placeholder[1]: str(actual)}
    if documented in ("…", "..."):
        return {}
    same_type = type(documented) is type(actual) or {type(documented), type(actual)} == {int, float}
    assert same_type and (documented is actual or not isinstance(documented, bool)), f"{path} is {actual!r}"
    if isinstance(documented, dict):
        assert documented.keys() <= actual.keys(), f"{path} lacks {sorted(documented.keys() - actual.keys())}: {actual}"
        members = documented.items()
    elif isinstance(documented, list):
        members = [(index, item) for index, item in enumerate(documented) if item not in ("…", "...")]
        assert len(members) <= len(actual) and (documented or not actual), f"{path} has {len(actual)} items"
    else:
        return {}
    bindings = {}
    for key, value in members:
        bindings |= match_shape(value, actual[key], f"{path}.{key}")
    return bindings
