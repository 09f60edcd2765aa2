"""Finds names in lower-case text: a given name with a surname, or a well-known one in prose."""

from threadkeep.server.redaction import lexicon
from threadkeep.server.redaction.detector import Offsets, build_word_set
from threadkeep.server.redaction.detectors.name_context import (
    DETERMINERS,
    EPONYM_HEADS,
    LOCATION_PREFIXES,
    LOCATIVES,
    PERSON_CUES,
    PERSON_VERBS,
    PROSE_WORDS,
    get_following_words,
    get_previous_word,
)
from threadkeep.server.redaction.detectors.name_words import (
    WordClass,
    classify_word,
    is_common_name,
    is_major_location,
    is_unambiguous_surname,
)
from threadkeep.server.redaction.lazy_pattern import compile_lazily
from threadkeep.server.redaction.normalization import FIELD

# Separates words, and leaves identifiers, paths and calls whole. Digits and capitals start no such name.
_SEPARATOR_TABLE = bytes(
    byte if chr(byte).islower() or byte == ord("-") else ord("_" if chr(byte).isalnum() or byte in b"_/@=(-" else " ")
    for byte in range(256)
)
_SURNAME = compile_lazily(
    r"(?: (?:[b-hj-z]\.?|van|von|de[lnr]?|da|dos|la|al|bin)){0,2} ([a-z][a-z'-]{0,30}[a-z])(?![\w(=@/]|\.\w)"
)
# The common words that are most often surnames too.
_WORDLIKE_SURNAMES = build_word_set(
    "brown white green black gray grey young king hill hall wood woods cook baker miller walker turner hunter fisher "
    "foster ward bell reed fox stone banks wells brooks porter butler barber rice park"
)
_VERBS = build_word_set("will may bill mark hope don grant")
_MAX_CACHED_WORDS = 20_000
# Words already seen to start no name. One set difference then excludes most of a message.
_non_name_cache: set[bytes] = set()


def find_lower_case_names(text: str) -> list[Offsets]:
    spaced = text.encode().translate(_SEPARATOR_TABLE)
    candidates = {word for word in set(spaced.split()) - _non_name_cache if _may_start_name(word)}
    spans: list[Offsets] = []
    position = 0
    for word in spaced.split(b" ") if candidates else ():
        if word in candidates and (end := _find_name_end(text, position, position + len(word))):
            spans.append((position, end))
        position += len(word) + 1
    return spans


def _may_start_name(word: bytes) -> bool:
    if len(word) > 20:
        return False
    name = word.decode()
    first = name.partition("-")[0]
    is_given = len(first) > 2 and "_" not in name and lexicon.GIVEN in lexicon.get_tags(first)
    if is_given and name not in _VERBS and (classify_word(name) == WordClass.GIVEN or is_common_name(name)):
        return True
    if len(_non_name_cache) < _MAX_CACHED_WORDS:
        _non_name_cache.add(word)
    return False


def _find_name_end(text: str, start: int, end: int) -> int | None:
    in_code = text[end : end + 1] in (".", ":", "[") and text[end + 1 : end + 2].isalnum()
    if in_code or text[start - 1 : start] not in ("", " ", "\n", '"', FIELD):
        return None
    previous = get_previous_word(text, start)
    if previous in DETERMINERS or previous in LOCATION_PREFIXES:
        return None
    given = text[start:end]
    if (following := _SURNAME.match(text, end)) and _is_full_name(given, surname := following[1].removesuffix("'s")):
        end = following.start(1) + len(surname)
        return end if EPONYM_HEADS.isdisjoint(get_following_words(text, end, 1)) or text[end] == "'" else None
    return end if _is_lone_name(text, start, end, previous) else None


def _is_full_name(given: str, surname: str) -> bool:
    if lexicon.get_tags(f"{given} {surname}") or (is_major_location(given) and not is_common_name(surname)):
        return False
    if classify_word(given) != WordClass.GIVEN or lexicon.RARE_WORD in lexicon.get_tags(given):
        return is_unambiguous_surname(surname) and (
            classify_word(given) == WordClass.GIVEN or lexicon.RARE_WORD not in lexicon.get_tags(surname)
        )
    if not is_common_name(given):
        return is_unambiguous_surname(surname) or (
            classify_word(surname) >= WordClass.SURNAME and min(len(given), len(surname)) > 4
        )
    is_foreign = classify_word(surname) == WordClass.UNKNOWN and len(surname) > 5
    return classify_word(surname) >= WordClass.SURNAME or is_foreign or surname in _WORDLIKE_SURNAMES


def _is_lone_name(text: str, start: int, end: int, previous: str) -> bool:
    word = text[start:end]
    tags = lexicon.get_tags(word)
    is_location = is_major_location(word) or (lexicon.TOWN in tags and previous in LOCATIVES)
    if classify_word(word) != WordClass.GIVEN or lexicon.RARE_WORD in tags or is_location:
        return False
    after, is_possessive = get_following_words(text, end, 1), text[end : end + 2] == "'s"
    if not is_possessive and not EPONYM_HEADS.isdisjoint(after):
        return False
    if previous in PERSON_CUES or not PERSON_VERBS.isdisjoint(after):
        return True
    in_prose = is_possessive or previous in PROSE_WORDS or not PROSE_WORDS.isdisjoint(after)
    in_list = text[start - 2 : start] in (", ", ": ") and text[end : end + 1] == ","
    return (in_prose or in_list) and len(word) > (3 if lexicon.COMMON_GIVEN in tags else 6)
