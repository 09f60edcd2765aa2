"""`sort` and `search_after`."""

from typing import Any

from threadkeep.server.errors import BadRequestError
from threadkeep.server.query import parameters as p
from threadkeep.server.query.field_resolver import ResolvedField, UnknownFieldError, resolve_field
from threadkeep.server.query.fields import Fields
from threadkeep.server.query.metadata_index import NUMBERS_START, STRINGS_START, encode_sort_key
from threadkeep.server.query.parameters import Options
from threadkeep.server.query.values import FieldTypeError, coerce_value

_MAX_SORT_KEYS = 16
_SCORE = ResolvedField("_score", "_score", "score")
_KEY = {
    "order": p.build_enum_check("asc", "desc"),
    "missing": p.check_scalar,
    "mode": p.build_enum_check("min", "max"),
    "unmapped_type": p.check_string,
    "numeric_type": p.check_string,
}


def parse_sort(sort: Any, search_after: Any, fields: Fields) -> tuple[list[Options], list[Any] | None]:
    keys = [_parse_sort_key(fields, name, parameters) for name, parameters in _list_sort_keys(sort)]
    compiled = [_compile_sort_key(target, options) for target, options in keys if target]
    if search_after is None:
        return compiled, None
    if not compiled or not isinstance(search_after, list) or len(search_after) != len(keys):
        raise BadRequestError("[search_after] must be a list with one value for each field in [sort]")
    return compiled, [
        _parse_sort_value(target, value) for (target, _), value in zip(keys, search_after, strict=True) if target
    ]


def _list_sort_keys(sort: Any) -> list[tuple[str, Any]]:
    keys: list[tuple[str, Any]] = []
    for entry in sort if isinstance(sort, list) else [sort]:
        if not isinstance(entry, str | dict):
            raise p.build_parsing_error("[sort] must list field names or objects")
        keys += [(entry, {})] if isinstance(entry, str) else entry.items()
        if len(keys) > _MAX_SORT_KEYS:
            raise BadRequestError(f"[sort] takes at most {_MAX_SORT_KEYS} fields")
    return keys


def _parse_sort_key(fields: Fields, name: str, parameters: Any) -> tuple[ResolvedField | None, Options]:
    """No target means that the key orders nothing."""
    if name in ("_script", "_geo_distance"):
        raise p.build_parsing_error(f"[sort] does not allow [{name}]")
    options = p.parse_options("sort", parameters if isinstance(parameters, dict) else {"order": parameters}, _KEY)
    if name == "_score":
        return _SCORE, options
    # A document's position in the shard reveals other users' writes. `_doc` requests any order, and gets the default.
    if name == "_doc":
        return None, options
    field = fields.by_name.get(name)
    try:
        target = resolve_field(fields, name + ".keyword" if field and field.has_keyword else name)
    except UnknownFieldError:
        if "unmapped_type" in options:
            return None, options
        raise
    if target.type == "text":
        raise FieldTypeError("sort", target, "a keyword, number or date field, not text")
    return target, options


def _compile_sort_key(target: ResolvedField, options: Options) -> Options:
    if target is _SCORE:
        return {"_score": {"order": options.get("order", "desc")}}
    key = {"order": options.get("order", "asc")}
    if (missing := options.get("missing")) is not None:
        key["missing"] = missing if missing in ("_first", "_last") else _parse_missing_value(target, missing)
    if target.type != "info":
        return {target.index_field: key}
    nested = {"path": target.index_field, **({"filter": target.keys} if target.keys else {})}
    return {f"{target.index_field}.rank": {**key, **p.pick_options(options, "mode"), "nested": nested}}


def _parse_missing_value(target: ResolvedField, value: Any) -> Any:
    if target.type in ("date", "long"):
        return int(coerce_value("missing", target._replace(type="long"), value))
    return _parse_sort_value(target, value)


def _parse_sort_value(target: ResolvedField, value: Any) -> Any:
    if value is None and target.type in ("keyword", "info"):
        return None
    if not isinstance(value, str | int | float):
        raise FieldTypeError("search_after", target, "a string or number")
    if target is _SCORE:
        return p.parse_options("search_after", {"_score": value}, {"_score": p.build_number_check(0, 3.4e38)})["_score"]
    if target.type == "info":
        is_sort_key = isinstance(value, str) and NUMBERS_START <= value[:1] <= STRINGS_START
        return value if is_sort_key else encode_sort_key(value)
    # OpenSearch's own sort value for a missing date is the largest or smallest number.
    if target.type == "long" or (target.type == "date" and type(value) is int):
        return int(coerce_value("search_after", target._replace(type="long"), value))
    return coerce_value("search_after", target, value)
