"""Checks for the parameters of a clause. Each returns a normalized value, or raises ValueError with what it expects."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

from threadkeep.server.errors import BadRequestError
from threadkeep.server.query.metadata_index import Scalar

Check = Callable[[Any], Any]
Options = dict[str, Any]

_MAX_QUOTED_NAME_LENGTH = 64
_MAX_INT32 = 2**31 - 1


def quote_name(name: str) -> str:
    """A caller's name for a clause, parameter or field, sanitized for an error message."""
    printable = "".join(character if character.isprintable() else "?" for character in name[:_MAX_QUOTED_NAME_LENGTH])
    return f"[{printable}{'…' if len(name) > _MAX_QUOTED_NAME_LENGTH else ''}]"


def build_parsing_error(reason: str) -> BadRequestError:
    return BadRequestError(reason, type="parsing_exception")


def parse_options(clause: str, body: Any, checks: Mapping[str, Check], *required: str) -> Options:
    """The checked parameters of `body`. One that `checks` does not list is rejected."""
    if not isinstance(body, dict):
        raise build_parsing_error(f"[{clause}] must be an object")
    options = {}
    for name, value in body.items():
        check = checks.get(name)
        if check is None:
            raise build_parsing_error(f"[{clause}] does not allow {quote_name(name)}")
        if value is not None:
            try:
                options[name] = check(value)
            except ValueError as expected:
                raise BadRequestError(f"[{name}] of [{clause}] must be {expected}") from None
    for name in required:
        if name not in options:
            raise build_parsing_error(f"[{clause}] requires [{name}]")
    return options


def get_only_member(description: str, body: Any) -> tuple[str, Any]:
    if not isinstance(body, dict) or len(body) != 1:
        actual = f", not {', '.join(map(quote_name, list(body)[:4]))}" if body and isinstance(body, dict) else ""
        raise build_parsing_error(f"expected an object with exactly one {description}{actual}")
    return next(iter(body.items()))


def pick_options(options: Options, *names: str) -> Options:
    return {name: options[name] for name in names if name in options}


def accept_any(value: Any) -> Any:
    """For a value that is checked where it is used, or never used."""
    return value


def check_scalar(value: Any) -> Scalar:
    if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise ValueError("a string, number or boolean")


def check_string(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("a string")
    return value


def check_boolean(value: Any) -> bool:
    if isinstance(value, bool) or value in ("true", "false"):
        return value in (True, "true")
    raise ValueError("true or false")


def build_number_check(minimum: float, maximum: float) -> Callable[[Any], float]:
    def check_number(value: Any) -> float:
        try:
            if not isinstance(value, bool) and minimum <= float(value) <= maximum:
                return float(value)
        except TypeError, ValueError, OverflowError:
            pass
        raise ValueError(f"a number from {minimum:g} to {maximum:g}")

    return check_number


def build_integer_check(minimum: int = 0, maximum: int = _MAX_INT32) -> Callable[[Any], int]:
    def check_integer(value: Any) -> int:
        if (isinstance(value, str) and _INTEGER.fullmatch(value)) or (isinstance(value, float) and value.is_integer()):
            value = int(value)
        if type(value) is not int or not minimum <= value <= maximum:
            raise ValueError(f"a whole number from {minimum} to {maximum}")
        return value

    return check_integer


def build_enum_check(*choices: str) -> Callable[[Any], str]:
    def check_enum(value: Any) -> str:
        if not isinstance(value, str) or value.lower() not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return value.lower()

    return check_enum


def build_pattern_check(pattern: str, expected: str) -> Callable[[Any], str]:
    def check_pattern(value: Any) -> str:
        if not isinstance(value, str | int) or not re.fullmatch(pattern, str(value), re.ASCII):
            raise ValueError(expected)
        return str(value)

    return check_pattern


def build_list_check(check: Check, max_length: int) -> Callable[[Any], list[Any]]:
    """A single value is treated as a list of one."""

    def check_list(value: Any) -> list[Any]:
        values = value if isinstance(value, list) else [value]
        if len(values) > max_length:
            raise ValueError(f"at most {max_length:,} values")
        return [check(item) for item in values]

    return check_list


_INTEGER = re.compile(r"-?[0-9]{1,19}")
_COUNT_OR_PERCENTAGE = r"-?\d{1,4}%?"

check_count = build_integer_check()
check_weight = build_number_check(0, 1e9)
check_fraction = build_number_check(0, 1)
check_operator = build_enum_check("or", "and")
check_fuzziness = build_pattern_check(r"[012](?:\.0)?|(?i:auto)(?::\d{1,3},\d{1,3})?", "0, 1, 2 or AUTO")
check_minimum_should_match = build_pattern_check(
    rf"{_COUNT_OR_PERCENTAGE}|\d{{1,4}} ?< ?{_COUNT_OR_PERCENTAGE}(?: \d{{1,4}} ?< ?{_COUNT_OR_PERCENTAGE}){{0,9}}",
    "a count, a percentage or a combination",
)
check_time_zone = build_pattern_check(
    r"[+-]\d\d(?::?\d\d)?|[A-Za-z][\w/+:-]{0,40}", "an offset or the name of a time zone"
)
# Only OpenSearch's built-in analyzers: a plugin's could make network calls.
check_analyzer = build_enum_check(
    *("standard", "simple", "whitespace", "stop", "keyword", "pattern", "fingerprint", "arabic", "armenian", "basque"),
    *("bengali", "brazilian", "bulgarian", "catalan", "cjk", "czech", "danish", "dutch", "english", "estonian"),
    *("finnish", "french", "galician", "german", "greek", "hindi", "hungarian", "indonesian", "irish", "italian"),
    *("latvian", "lithuanian", "norwegian", "persian", "portuguese", "romanian", "russian", "sorani", "spanish"),
    *("swedish", "thai", "turkish"),
)

COMMON_PARAMETERS: dict[str, Check] = {"boost": check_weight, "_name": check_string}
