"""Generated documents and DSL over a small vocabulary, so that most queries match some documents and not others."""

import os
import random

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

WORDS = ["quick", "quack", "quickly", "brown", "brawn", "fox", "foxes", "the", "Refund", "don't", "3.14", "東", "naïve"]
ROLES = ["user", "assistant", "tool", "Quick", "quick brown"]
TAGS = ["quick", "quack", "brown", "fox"]
TEXT_FIELDS = ["input", "response", "content"]


def configure_examples(default_count):
    """Seeded. THREADKEEP_TEST_EXAMPLES selects a longer run on random examples."""
    override = os.environ.get("THREADKEEP_TEST_EXAMPLES")
    return settings(
        max_examples=int(override or default_count),
        derandomize=not override,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def generate_messages(count, seed):
    generator = random.Random(seed)

    def generate_sentence():
        return generator.choice([" ", " ", ", ", "-"]).join(generator.choices(WORDS, k=generator.randint(1, 6)))

    def sample_fields(**fields):
        return {name: value for name, value in fields.items() if generator.random() < 0.7}

    return [
        {
            "input": generate_sentence(),
            **sample_fields(
                response=generate_sentence(),
                content=generate_sentence(),
                role=generator.choice(ROLES),
                origin=generator.choice(TAGS),
            ),
            "additional_info": sample_fields(
                note=generate_sentence(), tag=generator.choice(TAGS), n=generator.randint(100, 120)
            ),
        }
        for _ in range(count)
    ]


def _build_object(required, **optional):
    return st.fixed_dictionaries(required, optional=optional)


def _sample_values(*values):
    return st.sampled_from(values)


def _build_field_clause(kind, fields, parameters):
    return st.builds(lambda field, value: {kind: {field: value}}, st.sampled_from(fields), parameters)


def _build_clause(kind, parameters):
    return parameters.map(lambda body: {kind: body})


word = _sample_values(*WORDS, "quik", "brwn", "absent")
# None of these can start a message id, which is random.
prefix = _sample_values("q", "qu", "quick", "Quick", "br", "fox", "fo", "3.1", "don")
text = st.lists(word, min_size=1, max_size=4).map(" ".join)
phrase_prefix = st.builds(lambda head, last: " ".join([*head, last]), st.lists(word, max_size=2), prefix)
operator = _sample_values("and", "or", "AND")
minimum_match = _sample_values(1, 2, "2", "-1", "50%", "-25%", "2<75%")
boost = _sample_values(0, 0.5, 2, 10)
analyzed_fields = [*TEXT_FIELDS, "additional_info.note"]
keyword_fields = ["role", "origin", "additional_info.tag", "additional_info.note.keyword"]
numeric_fields = ["seq", "additional_info.n"]
number = _sample_values(1, 7, 20, "12", 105, 110, 110.5)
field_lists = st.lists(_sample_values(*analyzed_fields, "role", "input^3", "re*"), min_size=1, max_size=3, unique=True)
word_fields = st.lists(_sample_values(*analyzed_fields), min_size=1, max_size=3, unique=True)

_string_term = st.one_of(
    word,
    word,
    text,
    text.map('"{}"'.format),
    text.map('"{}"~2'.format),
    prefix.map("{}*".format),
    _sample_values(
        "quik~", "quik~1", "Brwn~2", "qu?ck", "*own", "/qu[ia]ck/", "fox^2", "quick-brown", "\\(fox\\)", "-", "*"
    ),
)
_string_field_clause = _sample_values(
    *("seq:>10", "seq:<=7", "seq:[3 TO 9}", "seq:{20 TO *]", "seq:4", "role:[a TO u]", "input:[Brown TO fox]"),
    *("_exists_:response", "_exists_:additional_info.tag", "role:*", "*:*", "role:user", "re\\*:fox"),
    *("additional_info.n:>=110", "additional_info.n:105", "additional_info.tag:qu*", "additional_info.note:fox"),
    *("created_time:[2001-01-01 TO now+1d]", "created_time:<2001-01-01"),
)


def _join_parts(parts, separators):
    return st.lists(st.tuples(separators, parts), min_size=1, max_size=4).map(
        lambda pairs: pairs[0][1] + "".join(separator + part for separator, part in pairs[1:])
    )


def _build_query_strings(leaves, separators, prefixes):
    def combine_terms(inner):
        part = st.builds(str.__add__, prefixes, inner.map("({})".format) | leaves)
        return _join_parts(part, separators)

    return combine_terms(st.recursive(leaves, combine_terms, max_leaves=4))


classic_strings = _build_query_strings(
    _string_term | _string_field_clause | st.builds("{}:{}".format, _sample_values(*TEXT_FIELDS, "role"), _string_term),
    _sample_values(" ", " ", " AND ", " OR ", " && ", " || "),
    _sample_values("", "", "", "+", "-", "NOT ", "!"),
) | st.builds(
    "{}:({})".format,
    _sample_values(*TEXT_FIELDS),
    _join_parts(_string_term, _sample_values(" ", " AND ", " OR ", " -")),
)
simple_strings = _build_query_strings(
    _string_term | _sample_values("(", ")", '"', "()", '""', "~", "fox\\*"),
    _sample_values(" ", " ", " + ", " | ", "|", "+"),
    _sample_values("", "", "", "-", "--"),
).map(lambda string: string.replace('"~2', '"~2 '))  # OpenSearch drops whatever directly follows a phrase's slop.

_interval = st.recursive(
    _build_clause("match", _build_object({"query": text}, max_gaps=_sample_values(0, 1, -1), ordered=st.booleans()))
    | _build_clause("prefix", _build_object({"prefix": prefix})),
    lambda inner: (
        _build_clause("any_of", _build_object({"intervals": st.lists(inner, min_size=1, max_size=2)}))
        | _build_clause(
            "all_of",
            _build_object(
                {"intervals": st.lists(inner, min_size=1, max_size=2)},
                ordered=st.booleans(),
                max_gaps=_sample_values(0, 2),
                filter=st.dictionaries(
                    _sample_values("containing", "not_containing", "before"), inner, min_size=1, max_size=1
                ),
            ),
        )
    ),
    max_leaves=3,
)

_leaves = st.one_of(
    _sample_values({"match_all": {}}, {"match_none": {}}, {"match_all": {"boost": 2}}),
    _build_field_clause(
        "match",
        [*analyzed_fields, "role"],
        text | _build_object({"query": text}, operator=operator, minimum_should_match=minimum_match),
    ),
    _build_field_clause(
        "match",
        [*analyzed_fields, "role"],
        _build_object(
            {"query": text, "fuzziness": _sample_values("AUTO", 1, 2)},
            operator=operator,
            prefix_length=_sample_values(0, 3),
        ),
    ),
    _build_field_clause(
        "match",
        TEXT_FIELDS,
        _build_object({"query": _sample_values("", "?!")}, zero_terms_query=_sample_values("all", "none")),
    ),
    _build_field_clause(
        "match_phrase", analyzed_fields, text | _build_object({"query": text}, slop=_sample_values(1, 2), boost=boost)
    ),
    _build_field_clause("match_phrase_prefix", analyzed_fields, phrase_prefix),
    _build_field_clause(
        "match_bool_prefix", analyzed_fields, phrase_prefix | _build_object({"query": phrase_prefix}, operator=operator)
    ),
    _build_clause(
        "multi_match",
        _build_object(
            {"query": text},
            fields=field_lists,
            type=_sample_values("best_fields", "most_fields", "cross_fields", "phrase"),
            operator=operator,
            minimum_should_match=minimum_match,
            tie_breaker=_sample_values(0, 0.3),
        ),
    ),
    _build_clause(
        "multi_match",
        _build_object(
            {"query": phrase_prefix, "fields": word_fields, "type": _sample_values("phrase_prefix", "bool_prefix")}
        ),
    ),
    _build_clause(
        "query_string",
        _build_object(
            {"query": classic_strings},
            fields=field_lists,
            default_operator=operator,
            minimum_should_match=minimum_match,
        ),
    ),
    _build_clause(
        "simple_query_string",
        _build_object(
            {"query": simple_strings},
            fields=field_lists,
            default_operator=operator,
            minimum_should_match=minimum_match,
            flags=_sample_values(
                "ALL", "NONE", "OR|AND|PREFIX", "WHITESPACE|NOT|PHRASE|NEAR", "WHITESPACE|FUZZY|PRECEDENCE|ESCAPE"
            ),
        ),
    ),
    _build_field_clause("intervals", analyzed_fields, _interval),
    _build_field_clause(
        "term",
        [*TEXT_FIELDS, *keyword_fields],
        word | _build_object({"value": word}, case_insensitive=st.booleans(), boost=boost),
    ),
    _build_field_clause("term", numeric_fields, number),
    _build_field_clause("terms", [*TEXT_FIELDS, *keyword_fields], st.lists(word, max_size=3)),
    _build_field_clause("terms", numeric_fields, st.lists(number, max_size=3)),
    _build_field_clause(
        "terms_set",
        TEXT_FIELDS,
        _build_object({"terms": st.lists(word, max_size=4), "minimum_should_match_field": _sample_values("seq")}),
    ),
    _build_field_clause(
        "range", numeric_fields, st.dictionaries(_sample_values("gt", "gte", "lt", "lte"), number, max_size=2)
    ),
    _build_field_clause(
        "range",
        ["role", "input", "additional_info.tag"],
        st.dictionaries(_sample_values("gt", "lte"), _sample_values(*TAGS)),
    ),
    _build_field_clause(
        "range",
        ["created_time"],
        st.dictionaries(_sample_values("gte", "lt"), _sample_values("2001-02-03", "now+2d/d", 10**12)),
    ),
    _build_clause(
        "exists",
        _build_object(
            {
                "field": _sample_values(
                    *analyzed_fields, *keyword_fields, *numeric_fields, "additional_info", "res*", "trace_number"
                )
            }
        ),
    ),
    _build_field_clause(
        "prefix",
        [*TEXT_FIELDS, *keyword_fields],
        prefix | _build_object({"value": prefix}, case_insensitive=st.booleans()),
    ),
    _build_field_clause(
        "wildcard", [*TEXT_FIELDS, *keyword_fields], _sample_values("qu?ck", "*own", "f*s", "*", "q*k*")
    ),
    _build_field_clause(
        "regexp", [*TEXT_FIELDS, *keyword_fields], _sample_values("qu[ia]ck(ly)?", "br.{2}n", "fox|the", ".*")
    ),
    _build_field_clause(
        "fuzzy",
        [*TEXT_FIELDS, *keyword_fields],
        word | _build_object({"value": word}, fuzziness=_sample_values(1, 2), transpositions=st.booleans()),
    ),
)

_function = st.one_of(
    _build_object({"weight": boost}),
    _build_clause(
        "field_value_factor",
        _build_object({"field": _sample_values("seq")}, modifier=_sample_values("log1p", "sqrt", "ln")),
    ),
    _build_field_clause(
        "gauss",
        ["seq"],
        _build_object({"origin": _sample_values(3), "scale": _sample_values(5)}, decay=_sample_values(0.3)),
    ),
)


def _build_compound_queries(inner):
    clause_lists = st.lists(inner, max_size=3)
    return st.one_of(
        _build_clause(
            "bool",
            _build_object(
                {}, must=inner | clause_lists, should=clause_lists, filter=clause_lists, must_not=inner, boost=boost
            ),
        ),
        _build_clause(
            "bool",
            _build_object(
                {"should": st.lists(inner, min_size=1, max_size=3)}, minimum_should_match=minimum_match, must=inner
            ),
        ),
        _build_clause(
            "boosting", _build_object({"positive": inner, "negative": inner, "negative_boost": _sample_values(0.2)})
        ),
        _build_clause("constant_score", _build_object({"filter": inner}, boost=boost)),
        _build_clause(
            "dis_max",
            _build_object({"queries": st.lists(inner, min_size=1, max_size=3)}, tie_breaker=_sample_values(0.5)),
        ),
        _build_clause(
            "function_score",
            _build_object(
                {"query": inner}, functions=st.lists(_function, max_size=2), boost_mode=_sample_values("sum")
            ),
        ),
    )


queries = _leaves | st.recursive(_leaves, _build_compound_queries, max_leaves=5)
