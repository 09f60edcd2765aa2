"""Looks up the tags of a word. `scripts/build_lexicon.py` writes the file, and NOTICE credits its sources."""

import os
from bisect import bisect_right
from functools import cache, lru_cache

# An entry's tags, one letter each.
GIVEN = "g"
COMMON_GIVEN = "G"
SURNAME = "s"
COMMON_SURNAME = "S"
WORD = "w"  # a common English word
RARE_WORD = "r"  # a rarer one, or a common word of another language
TOWN = "t"
CITY = "c"  # so well known that it is classified as a location, not as a person
REGION = "z"  # a country, state or continent
NON_PERSON = "x"  # a brand, language, month or other proper noun that is no person

_BLOCK_BYTES = 2048


@cache
def _load_lexicon() -> tuple[bytes, list[bytes], list[int]]:
    """The sorted file and the first entry of each block: far faster to load than a set, and a tenth of the size."""
    with open(os.path.join(os.path.dirname(__file__), "lexicon.txt"), "rb") as file:  # noqa: PTH118, PTH120, PTH123
        data = file.read()  # it starts with a line break, as every entry does
    starts = [data.rfind(b"\n", 0, offset) for offset in range(1, len(data), _BLOCK_BYTES)]
    return data, [data[start : start + 48] for start in starts], [*starts, len(data)]


@lru_cache(maxsize=16384)
def _find_tags(word: str) -> str:
    data, first_entries, starts = _load_lexicon()
    entry = f"\n{word.lower()}\t".encode()
    block = max(bisect_right(first_entries, entry + b"~"), 1)
    offset = data.find(entry, starts[block - 1], starts[block])
    return "" if offset < 0 else data[offset + len(entry) : data.index(b"\n", offset + 1)].decode()


def get_tags(word: str) -> str:
    """The tags of a normalized word or location name, in any case; none when it is unknown."""
    return _find_tags(word) if len(word) <= 40 else ""
