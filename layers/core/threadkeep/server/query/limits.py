"""The limits on one search, and how a query that is within them is kept within OpenSearch's leaf limit."""

from functools import lru_cache
from itertools import islice
from typing import Any

from threadkeep.server.errors import BadRequestError
from threadkeep.server.query.clauses import Query, get_subqueries, map_subqueries
from threadkeep.server.query.tokenizer import iter_word_spans

MAX_CLAUSES = 1024
MAX_DEPTH = 32

# OpenSearch allows 1,024 leaves in all, and the scope filters need some.
_OPENSEARCH_MAX_LEAVES = 1024
_MAX_QUERY_LEAVES = _OPENSEARCH_MAX_LEAVES - 64
_MAX_LEAVES_PER_CLAUSE = 32
# A text is copied for each field that it is searched for in.
_MAX_CHARACTERS = 2 << 20
# OpenSearch cannot be interrupted while it builds an automaton, in time that grows at least as the square of its size.
_MAX_PATTERN_COST = 1 << 20


class ClauseBudget:
    """A clause is one word or value searched for in one field."""

    def __init__(self, copies: int) -> None:
        self._max_leaves = _MAX_QUERY_LEAVES // copies
        self.clauses = 0
        self._character_count = 0
        self._pattern_cost = 0
        self._subquery_count = 0

    def add_clauses(self, clauses: int = 1) -> None:
        self.clauses += clauses
        if self.clauses > MAX_CLAUSES:
            raise build_too_many_clauses_error()

    def add_text(self, text: str) -> None:
        self._character_count += len(text)
        if self._character_count > _MAX_CHARACTERS:
            raise BadRequestError(f"[query] has over {_MAX_CHARACTERS:,} characters, counted once for each field")

    def add_pattern(self, clause: str, states: int) -> None:
        self._pattern_cost += states**2
        if self._pattern_cost > _MAX_PATTERN_COST:
            raise BadRequestError(f"[{clause}] is too complex: use fewer or shorter patterns, or smaller repeats")

    def add_words(self, text: str) -> list[tuple[int, int]]:
        spans = find_word_spans(text)
        self.add_clauses(len(spans) or 1)
        return spans

    def add_subquery(self, depth: int) -> None:
        """Account for a clause inside another."""
        self._subquery_count += 1
        if self._subquery_count > 4 * MAX_CLAUSES:
            raise build_too_many_clauses_error()
        check_depth(depth)

    def fit_leaf_limit(self, query: Query) -> Query:
        """The query itself, unless it would take OpenSearch past its limit: then one with the same matches."""
        if (self.clauses + self._subquery_count) * _MAX_LEAVES_PER_CLAUSE <= self._max_leaves or _count_leaves(
            query
        ) <= self._max_leaves:
            return query
        return collapse_to_leaf(query)


def build_too_many_clauses_error() -> BadRequestError:
    reason = (
        f"[query] has more than {MAX_CLAUSES} clauses; each word counts once for each field that it is searched for in"
    )
    return BadRequestError(reason, type="too_many_clauses")


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise BadRequestError(f"[query] is nested more than {MAX_DEPTH} deep")


def collapse_to_leaf(query: Query, max_leaves: int = _OPENSEARCH_MAX_LEAVES) -> Query:
    """OpenSearch counts a score function's filter separately from the outer query. All matches get one score."""
    if _count_leaves(query) > max_leaves:
        if "min_score" in query.get("function_score", ()):
            raise BadRequestError("[min_score] cannot be used with so many clauses", type="too_many_clauses")
        query = map_subqueries(query, lambda inner: collapse_to_leaf(inner, max_leaves))
    # With `replace`, an outer boost cannot raise the other documents' score of 1 over the minimum.
    return {
        "function_score": {"functions": [{"filter": query, "weight": 2}], "boost_mode": "replace", "min_score": 1.5}
    }


@lru_cache(maxsize=1)
def find_word_spans(text: str) -> list[tuple[int, int]]:
    """The word offsets in `text`, up to `MAX_CLAUSES` + 1. One text is often searched for in many fields."""
    return list(islice(iter_word_spans(text), MAX_CLAUSES + 1))


def _count_leaves(query: Query) -> int:
    """An upper bound on the number of leaves that OpenSearch counts."""
    ((kind, body),) = query.items()
    if inner := get_subqueries(query):
        adds_match_all = kind == "bool" and len(body.get("must_not", ())) == len(inner)
        return sum(map(_count_leaves, inner)) + adds_match_all
    if kind in ("match_all", "match_none", "function_score", "bool"):
        return 1
    # A value may be looked up in both the index and the doc values, and a date in a third way.
    if kind in ("term", "terms", "range", "exists", "prefix", "wildcard", "regexp", "fuzzy"):
        return 3
    return _count_words(body) * (3 if kind == "terms_set" else 1)


def _count_words(value: Any) -> int:
    if isinstance(value, list):
        return sum(map(_count_words, value))
    if "query" in value:
        return len(find_word_spans(value["query"])) or 1
    if "terms" in value:
        return len(value["terms"])
    return sum(_count_words(inner) for inner in value.values() if isinstance(inner, dict | list))
