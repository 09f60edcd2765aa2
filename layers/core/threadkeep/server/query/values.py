"""Coercion of query values to the type of a date or number field."""

import re
from datetime import date

from threadkeep.server.errors import BadRequestError
from threadkeep.server.query.field_resolver import ResolvedField
from threadkeep.server.query.metadata_index import Scalar, format_scalar
from threadkeep.server.query.parameters import quote_name

_DECIMAL = re.compile(r"[+-]?\d{1,30}(\.\d{1,30})?([eE][+-]?\d{1,2})?", re.ASCII)
_MATH = r"(?:[+-]\d{0,6}[yMwdhHms]|/[yMwdhHms]){0,10}"
_TIME = r"T(?:[01]\d|2[0-3])(?::[0-5]\d(?::[0-5]\d(?:[.,]\d{1,9})?)?)?(?:Z|[+-](?:0\d|1[0-7])(?::?[0-5]\d)?)?"
_DATE = re.compile(
    rf"now{_MATH}|(?:(\d{{4}})(?:-(\d\d)(?:-(\d\d)(?:{_TIME})?)?)?|-?\d{{1,15}}(?:\.\d{{1,6}})?)(?:\|\|{_MATH})?",
    re.ASCII,
)


class FieldTypeError(BadRequestError):
    """A value or clause that does not match its field's type. A lenient query skips that field."""

    def __init__(self, clause: str, target: ResolvedField, expected: str) -> None:
        super().__init__(f"[{clause}] on field {quote_name(target.name)} needs {expected}")


def normalize_date(value: Scalar) -> str | None:
    """An ISO date, epoch milliseconds or date math, as OpenSearch reads it. None for anything else."""
    text = format_scalar(value).replace(" ", "T", 1)
    parts = _DATE.fullmatch(text)
    if parts is None:
        return None
    try:
        date(*(int(part or 1) for part in parts.groups()))
    except ValueError:
        return None
    return text


def coerce_value(clause: str, target: ResolvedField, value: Scalar) -> Scalar:
    """`value` in the form that the field takes."""
    if target.type == "date":
        if (date_text := normalize_date(value)) is None:
            raise FieldTypeError(clause, target, "an ISO date, epoch milliseconds or date math")
        return date_text
    text = format_scalar(value)
    if target.type != "long":
        return text
    if parts := _DECIMAL.fullmatch(text):
        number = float(text) if any(parts.groups()) else int(text)
        if -(2**63) <= number < 2**63:
            return number
    raise FieldTypeError(clause, target, "a number that fits in 64 bits")
