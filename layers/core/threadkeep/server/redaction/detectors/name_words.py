"""Classifies a word as a possible part of a person's name."""

from enum import IntEnum
from functools import lru_cache

from threadkeep.server.redaction import lexicon
from threadkeep.server.redaction.detector import build_word_set
from threadkeep.server.redaction.lazy_pattern import compile_lazily


class WordClass(IntEnum):
    WORD = 0
    INITIAL = 1
    WORDLIKE_SURNAME = 2  # Brown
    WORDLIKE_GIVEN = 3  # Grace
    UNKNOWN = 4
    SURNAME = 5
    GIVEN = 6


PARTICLES = build_word_set("van von der den de del della di da das dos du la le ten ter bin ibn binti al el y af zu")
TITLES = build_word_set("mr mrs ms mx miss dr prof professor doctor sir dame rev sgt capt herr frau mme mlle sra")
_NAME_ENDINGS = tuple(
    build_word_set(
        "ov ova ev eva yev sky ski ska skaya cki cka vich vic wicz czyk chuk enko dottir sson ssen sen escu eanu oglu "
        "poulos akis idis shvili adze yan inen anen onen berg strom qvist lund gaard stad mann stein etti elli ucci "
        "moto mura yama kawa shima zaki guchi swamy krishnan"
    )
)
# Drugs, diagnoses and coinages that no dictionary holds.
_JARGON_ENDINGS = tuple(
    build_word_set(
        "pril zide mab nib statin cillin mycin azole olol sartan dipine xaban gliptin gliflozin glutide formin "
        "oxetine azepam parin floxacin profen codone vir itis osis emia oma ectomy pathy coccus ify ization ized izer "
        "ing ops ware"
    )
)
_NAME_SHAPE = compile_lazily(r"(?:Ma?c|D[aeiu]|L[ae]|Van|Fitz|[OD]')?[A-Z]?[a-z']+|[A-Z']+")


@lru_cache(maxsize=8192)
def _classify_word(word: str) -> WordClass:
    if len(word) == 1:
        return WordClass.INITIAL
    tags = lexicon.get_tags(word)
    if not tags and "-" in word:
        parts = [_classify_word(part) for part in word.split("-") if part.lower() not in PARTICLES]
        is_name = parts and min(parts) > WordClass.INITIAL
        return (parts[0] if parts[0] >= WordClass.UNKNOWN else max(parts)) if is_name else WordClass.WORD
    if lexicon.NON_PERSON in tags or not _NAME_SHAPE.fullmatch(word):
        return WordClass.WORD
    is_word = lexicon.WORD in tags
    is_rare_word = lexicon.RARE_WORD in tags
    if lexicon.COMMON_GIVEN in tags and not is_word:
        return WordClass.GIVEN
    if lexicon.GIVEN in tags and not (is_word and lexicon.COMMON_GIVEN not in tags and len(word) < 5):
        return WordClass.WORDLIKE_GIVEN if is_word or is_rare_word else WordClass.GIVEN
    if lexicon.COMMON_SURNAME in tags:
        return WordClass.WORDLIKE_SURNAME if is_word else WordClass.SURNAME
    if is_word or is_rare_word:
        return WordClass.WORDLIKE_SURNAME if lexicon.SURNAME in tags and not is_word else WordClass.WORD
    if lexicon.SURNAME in tags or has_name_ending(word):
        return WordClass.SURNAME
    is_contraction = "'" in word[2:] or word[:2].lower() == "i'"
    return WordClass.WORD if is_contraction or word.lower().endswith(_JARGON_ENDINGS) else WordClass.UNKNOWN


def classify_word(word: str) -> WordClass:
    return _classify_word(word) if len(word) <= 40 else WordClass.WORD


def is_common_name(word: str) -> bool:
    tags = lexicon.get_tags(word)
    return lexicon.COMMON_GIVEN in tags or lexicon.COMMON_SURNAME in tags


def has_name_ending(word: str) -> bool:
    return len(word) > 5 and word.lower().endswith(_NAME_ENDINGS)


def is_major_location(name: str) -> bool:
    tags = lexicon.get_tags(name)
    return lexicon.CITY in tags or lexicon.REGION in tags


def is_location_only(word: str) -> bool:
    return is_major_location(word) and not is_common_name(word)


def is_unambiguous_surname(word: str) -> bool:
    """Whether `word` is a surname that rarely has another meaning."""
    has_surname_evidence = lexicon.COMMON_SURNAME in lexicon.get_tags(word) or has_name_ending(word)
    return (
        has_surname_evidence
        and classify_word(word) >= WordClass.SURNAME
        and not word.isupper()
        and not is_major_location(word)
    )
