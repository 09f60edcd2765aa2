"""Patterns that compile on first use."""

import pkgutil
import re
from importlib import import_module

import pytest

from threadkeep.server import redaction
from threadkeep.server.redaction.lazy_pattern import LazyPattern, compile_lazily


def test_a_pattern_is_not_compiled_until_it_is_used():
    pattern = compile_lazily("(")
    with pytest.raises(re.PatternError):
        pattern.search("")


def test_a_pattern_keeps_its_flags_and_its_bound_methods():
    pattern = compile_lazily(r"\d", re.ASCII)
    assert pattern.findall("1\N{ARABIC-INDIC DIGIT TWO}3") == ["1", "3"]
    assert pattern.findall is pattern.findall


def test_every_lazy_pattern_of_the_package_compiles():
    modules = pkgutil.walk_packages(redaction.__path__, f"{redaction.__name__}.")
    values = [value for module in modules for value in vars(import_module(module.name)).values()]
    patterns = [value for value in values if isinstance(value, LazyPattern)]
    assert patterns and all(isinstance(pattern.search.__self__, re.Pattern) for pattern in patterns)
