import pytest

from tests.support.api import assert_success
from threadkeep.server.query.tokenizer import iter_word_spans, to_lowercase


@pytest.mark.parametrize(
    "text",
    [
        "Don't e-mail ann.lee@example.com: it's 3.14, or 1,000.5 (v2.x) at 10:30, U.S.A. a:b",
        "snake_case __init__ ___ mia_li_3668 https://example.com/a?b=c#d $5 50% C++ it’s",
        "İstanbul ΟΔΟΣ Straße naïve cafe\u0301 Привет, мир",
        "東京タワーへ行く 한국어 문장 ＡＢＣ１２３",
        "नमस्ते दुनिया مرحبا بالعالم שלום עולם สวัสดี ครับ",
        "ok👍 fine ☀ " + "x" * 600,
    ],
)
def test_words_are_found_where_opensearch_finds_them(api, text):
    tokens = assert_success(api.opensearch.post("/_analyze", json={"analyzer": "standard", "text": text}))["tokens"]
    assert [to_lowercase(text[start:end]) for start, end in iter_word_spans(text)] == [
        token["token"] for token in tokens
    ]
