"""The state shared by all clauses while one search is compiled."""

from collections.abc import Callable, Mapping
from typing import Any

from threadkeep.server.query.clauses import Query
from threadkeep.server.query.field_resolver import ResolvedField, resolve_field
from threadkeep.server.query.fields import Fields
from threadkeep.server.query.limits import ClauseBudget
from threadkeep.server.query.parameters import Check, Options, build_parsing_error, get_only_member, parse_options


class CompileContext:
    def __init__(self, fields: Fields, compile_query: Callable[[CompileContext, Any], Query], copies: int) -> None:
        self.fields = fields
        self.budget = ClauseBudget(copies)
        self._compile_query = compile_query
        self._depth = 0

    def compile_subquery(self, query: Any) -> Query:
        self._depth += 1
        self.budget.add_subquery(self._depth)
        compiled = self._compile_query(self, query)
        self._depth -= 1
        return compiled

    def parse_field_clause(
        self, clause: str, body: Any, checks: Mapping[str, Check], main_parameter: str
    ) -> tuple[ResolvedField, Options]:
        """Parse `{field: value}`, or its long form `{field: {main_parameter: value, …}}`."""
        name, parameters = get_only_member(f"field in [{clause}]", body)
        if isinstance(parameters, list):
            raise build_parsing_error(f"[{clause}] takes one value, not a list")
        options = parse_options(
            clause, parameters if isinstance(parameters, dict) else {main_parameter: parameters}, checks, main_parameter
        )
        return resolve_field(self.fields, name), options
