"""JSON that is read strictly and written back exactly. The server, the client and the importer share it."""

import json
from decimal import Decimal
from typing import Any, Self

MAX_JSON_DEPTH = 64

_TOO_DEEP_MESSAGE = f"the JSON is nested more than {MAX_JSON_DEPTH} deep"
# A lone surrogate, so it cannot be part of valid text.
_NUMBER_PLACEHOLDER = "\udfff"


class InvalidJsonError(ValueError):
    """The message names the cause, and never quotes the input."""


class ExactFloat(float):
    """A number whose literal a float cannot reproduce, such as 12345678901234567.89 or 1.10."""

    __slots__ = ("_literal",)
    _literal: str

    def __new__(cls, literal: str) -> Self:
        number = super().__new__(cls, literal)
        number._literal = literal
        return number

    def __repr__(self) -> str:
        return self._literal

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self._literal,)


def _parse_float(literal: str) -> float:
    number = float(literal)
    return number if repr(number) == literal else ExactFloat(literal)


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        raise InvalidJsonError("the JSON has a duplicate key in one object")
    return result


_unchecked_decoder = json.JSONDecoder(parse_float=_parse_float)
_exact_decoder = json.JSONDecoder(object_pairs_hook=_reject_duplicate_keys, parse_float=_parse_float)
_rounding_decoder = json.JSONDecoder(object_pairs_hook=_reject_duplicate_keys)
_encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, check_circular=False, separators=(",", ":"))


def load_json(text: str) -> Any:
    """Parse JSON that has already been validated, keeping the literal of each number."""
    return _unchecked_decoder.decode(text)


def parse_json(raw: bytes, *, exact_numbers: bool = True) -> Any:
    """Parse untrusted JSON into a value that `dump_json` can encode. Raises `InvalidJsonError`."""
    try:
        value = (_exact_decoder if exact_numbers else _rounding_decoder).decode(raw.decode("utf-8-sig"))
        if raw.count(b"{") + raw.count(b"[") > MAX_JSON_DEPTH:
            _check_depth(value)
        # Python's parser accepts values that JSON and UTF-8 cannot represent.
        _encoder.encode(value).encode()
    except InvalidJsonError:
        raise
    except UnicodeDecodeError:
        raise InvalidJsonError("the body is not valid UTF-8, or holds a lone surrogate") from None
    except UnicodeEncodeError:
        raise InvalidJsonError("the JSON holds a lone surrogate, which is not valid Unicode") from None
    except json.JSONDecodeError as error:
        position = f"line {error.lineno}, column {error.colno}"
        raise InvalidJsonError(f"the body is not valid JSON: {error.msg} ({position})") from None
    except ValueError:
        raise InvalidJsonError("the JSON holds a number that is NaN, infinite or too large") from None
    except RecursionError:
        raise InvalidJsonError(_TOO_DEEP_MESSAGE) from None
    return value


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_JSON_DEPTH + 1):
        containers = [item for item in level if type(item) in (dict, list)]
        if not containers:
            return
        level = [child for item in containers for child in (item.values() if type(item) is dict else item)]
    raise InvalidJsonError(_TOO_DEEP_MESSAGE)


def dump_json(value: Any, *, indent: int | None = None) -> str:
    """Encode `value`, writing every digit of each `ExactFloat` and `Decimal`."""
    literals: list[str] = []

    # The standard encoder has no hook for numbers.
    def replace_numbers(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: member if type(member) is str else replace_numbers(member) for key, member in item.items()}
        if isinstance(item, list | tuple):
            return [replace_numbers(element) for element in item]
        if type(item) is ExactFloat or (isinstance(item, Decimal) and item.is_finite()):
            literals.append(str(item))
            return _NUMBER_PLACEHOLDER
        return item

    encoder = _encoder if indent is None else json.JSONEncoder(ensure_ascii=False, allow_nan=False, indent=indent)
    text = encoder.encode(replace_numbers(value))
    if not literals:
        return text
    segments = text.split(f'"{_NUMBER_PLACEHOLDER}"')
    return "".join(segment + literal for segment, literal in zip(segments, [*literals, ""], strict=True))
