"""Checks that an example names real commands, options and routes, without running it."""

import ast
import importlib
import re
import shlex
import tomllib
from pathlib import Path

import typer.main

from threadkeep.cli.main import app
from threadkeep.local.template import Template

ROOT = Path(__file__).parents[2]

_HERE_DOCUMENT = re.compile(r"<<-? *['\"]?(\w+)['\"]?([^\n]*)\n.*?^\1$", re.MULTILINE | re.DOTALL)
_KEYWORDS = {"do", "done", "then", "fi", "if", "else", "time", "env", "!"}


def parse_commands(script):
    """The words of each simple command, without leading assignments."""
    script = _HERE_DOCUMENT.sub(r"\2", script).replace("\\\n", " ")
    # A substitution inside quotes is a command too.
    script = re.sub(r'"(\$\([^()]*\))"', r"\1", script)
    words = shlex.shlex(re.sub(r"\n", " \n;", script), posix=True, punctuation_chars=True)
    words.whitespace_split = True
    commands = [[]]
    for word in words:
        if word and not word.strip("();|&"):
            commands.append([])
        elif commands[-1] or not (word in _KEYWORDS or re.match(r"\w+=", word)):
            commands[-1].append(word)
    return [[Path(program).name, *arguments] for program, *arguments in filter(None, commands)]


def check_shell(script):
    for program, *arguments in parse_commands(script):
        if program == "threadkeep":
            _check_threadkeep(arguments)
        elif program == "make":
            targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
            for argument in arguments:
                assert argument in targets or "=" in argument or argument[0] == "-", f"no make target {argument}"
                if "run" in arguments and argument.startswith("ARGS="):
                    _check_threadkeep(["dev", *shlex.split(argument.removeprefix("ARGS="))])
        elif program == "sam":
            for name in re.findall(r"(?:^| )([A-Z][a-z]\w+)=", " ".join(arguments)):
                assert name in Template().document["Parameters"], f"no template parameter {name}"
        elif program.startswith("pip"):
            extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
            for extra_names in re.findall(r"(?:threadkeep|\.|\.whl)\[([\w,]+)]", " ".join(arguments)):
                assert set(extra_names.split(",")) <= extras.keys(), f"no extra {extra_names}"


def _check_threadkeep(arguments):
    command, arguments = typer.main.get_command(app), list(arguments)
    while hasattr(command, "commands") and arguments and not arguments[0].startswith("-"):
        assert arguments[0] in command.commands, f"no command {arguments[0]}"
        command = command.commands[arguments.pop(0)]
    options = {"--help", *(name for option in command.params for name in option.opts + option.secondary_opts)}
    for argument in arguments:
        if re.match(r"--?[a-z]", argument):
            assert argument.partition("=")[0] in options, f"{command.name} has no option {argument}"


def check_python(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("threadkeep"):
            for alias in node.names:
                assert hasattr(importlib.import_module(node.module), alias.name), f"no {node.module}.{alias.name}"


def check_http(text):
    path = text.split()[1].partition("?")[0]
    assert Template().match_route(path), f"no route {path}"


CHECKS = {"sh": check_shell, "python": check_python, "http": check_http}
