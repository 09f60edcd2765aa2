"""Finds capitalised names that have no label, from the word lists and the adjacent words."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from threadkeep.server.redaction import lexicon
from threadkeep.server.redaction.detector import Offsets, build_word_set, get_words_after
from threadkeep.server.redaction.detectors.name_context import (
    DETERMINERS,
    DISEASES,
    EPONYM_HEADS,
    LOCATION_PREFIXES,
    LOCATIVES,
    NON_PERSON_HEADS,
    PERSON_CUES,
    PERSON_VERBS,
    PROSE_WORDS,
    RELATIONS,
    get_following_words,
    get_previous_word,
)
from threadkeep.server.redaction.detectors.name_words import (
    PARTICLES,
    TITLES,
    WordClass,
    classify_word,
    has_name_ending,
    is_common_name,
    is_location_only,
    is_major_location,
    is_unambiguous_surname,
)
from threadkeep.server.redaction.lazy_pattern import compile_lazily
from threadkeep.server.redaction.normalization import FIELD

_WORD_SUFFIX = r"[A-Za-z]{0,30}(?:[-'](?![sS]\b|ll\b|d\b)[A-Za-z]{1,30}){0,3}"
# Consecutive capitalised words, with the initials and particles of a name, outside any identifier or path.
_RUN = compile_lazily(
    rf"[A-Z](?<![\w/\\$%+][A-Z]){_WORD_SUFFIX}(?![\w(=+])"
    rf"(?:(?:(?<=\b[A-Z])\. ?|  ?)[A-Z]{_WORD_SUFFIX}(?![\w=+])){{0,15}}"
)
_TOKEN = compile_lazily(r"[A-Za-z][A-Za-z'-]*")
_NEXT_WORD = compile_lazily(r" ((?:[a-z]{1,5} ){1,2})([A-Z][a-z-]{1,30})\b")
_MID_SENTENCE_PERIOD = compile_lazily(r"\.(?:[,;)?']| [a-z(])")
_STATE = compile_lazily(r",? \(?[A-Z]{2,3}\b")
_PRONOUNS = build_word_set("he she his her him")
# Given names that, alone, mostly mean a month, a product or a colour.
_AMBIGUOUS_GIVEN_NAMES = build_word_set(
    "jan april may june august claude ruby chase crystal amber ada max grant christian roman"
)
_COLOUR_MODIFIERS = build_word_set(
    "rose olive ruby amber cherry jade violet coral ivory pearl sage sandy kelly hunter misty dusty"
)
_COLOURS = build_word_set("gold green blue red pink purple silver white gray grey")
_NOT_SURNAMES = EPONYM_HEADS | DETERMINERS | PROSE_WORDS


class _Candidate(NamedTuple):
    """Words of a run that may be a name, with offsets in the run."""

    start: int
    end: int
    first_class: WordClass
    is_lone: bool
    ends_in_initial: bool


def find_names(text: str) -> list[Offsets]:
    spans: list[Offsets] = []
    ambiguous: list[Offsets] = []
    for run in _RUN.finditer(text):
        for candidate in _find_candidates(run[0]):
            start, end = run.start() + candidate.start, run.start() + candidate.end
            extended_end = _skip_particles(text, end) if candidate.first_class >= WordClass.WORDLIKE_GIVEN else end
            if not candidate.is_lone or extended_end > end:
                if NON_PERSON_HEADS.isdisjoint(get_following_words(text, extended_end, 1)):
                    has_period = candidate.ends_in_initial and _MID_SENTENCE_PERIOD.match(text, end) is not None
                    spans.append((start, extended_end + has_period))
            elif candidate.first_class == WordClass.WORDLIKE_SURNAME:
                ambiguous.append((start, end))
            else:
                follows_capital = candidate.start > 0 and (
                    " " in text[run.start() : start - 1] or not _is_sentence_start(text, run.start())
                )
                is_name = _is_lone_name(text, start, end, candidate.first_class, follows_capital or end < run.end())
                if is_name is not False:
                    (spans if is_name else ambiguous).append((start, end))
    if spans and ambiguous:
        spans += _confirm_candidates(text, spans, ambiguous)
    return spans


@lru_cache(maxsize=4096)
def _find_candidates(run: str) -> tuple[_Candidate, ...]:
    """The candidate names in `run`, classified without its context."""
    tokens = list(_TOKEN.finditer(run))
    words = [token[0] for token in tokens]
    word_classes = [classify_word(word) for word in words]
    candidates = []
    index = 0 if max(word_classes) > WordClass.INITIAL else len(words)
    while index < len(words):
        word, size = words[index], _count_location_words(words, index)
        if (
            size
            or word.lower() in TITLES
            or (word_classes[index] == WordClass.WORD and not _is_name_start(words, word_classes, index))
        ):
            index += size or 1
            continue
        last = _find_name_end(words, word_classes, index)
        is_acronym = word.isupper() and (len(word) < 4 or word_classes[index] < WordClass.SURNAME)
        if last > index or (word_classes[index] > WordClass.INITIAL and not is_acronym and not is_location_only(word)):
            span = tokens[index].start(), tokens[last].end()
            candidates.append(
                _Candidate(*span, word_classes[index], last == index, word_classes[last] == WordClass.INITIAL)
            )
        index = last + 1
    return tuple(candidates)


def _count_location_words(words: list[str], index: int) -> int:
    """How many words from `index` name a location or an organization, such as "San Jose" or "Wells Fargo"."""
    for size in (3, 2):
        if index + size <= len(words) and (tags := lexicon.get_tags(" ".join(words[index : index + size]))):
            is_person = tags == lexicon.TOWN and lexicon.COMMON_GIVEN in lexicon.get_tags(words[index])
            if not is_person or words[index].lower() in LOCATION_PREFIXES:
                return size
    return 0


def _is_name_start(words: list[str], word_classes: list[WordClass], index: int) -> bool:
    """A word that can be a given name is one before an unambiguous surname."""
    tags = lexicon.get_tags(words[index])
    is_possible = len(words[index]) > 2 and (lexicon.GIVEN in tags or tags == lexicon.RARE_WORD)
    return is_possible and index + 1 < len(words) and is_unambiguous_surname(words[index + 1])


def _find_name_end(words: list[str], word_classes: list[WordClass], first: int) -> int:
    """The last word of the name that starts at `first`."""
    second = first + 1
    while second < min(len(words), first + 3) and word_classes[second] == WordClass.INITIAL:
        second += 1
    has_initial = second > first + 1
    if second == len(words) or not _is_pair(
        words[first], word_classes[first], words[second], word_classes[second], has_initial
    ):
        accepts_initial = word_classes[first] in (WordClass.GIVEN, WordClass.WORDLIKE_GIVEN) or is_unambiguous_surname(
            words[first]
        )
        is_pronoun = has_initial and words[first + 1] == "I"
        return second - 1 if accepts_initial and not words[first].isupper() and not is_pronoun else first
    last = second
    while last + 1 < min(len(words), first + 6) and word_classes[last + 1] > WordClass.INITIAL:
        following = words[last + 1]
        if following.lower() in NON_PERSON_HEADS or following.isupper() != words[last].isupper():
            break
        last += 1
    return last


def _is_pair(first: str, first_class: WordClass, second: str, second_class: WordClass, has_initial: bool) -> bool:
    if second.lower() in NON_PERSON_HEADS or second_class == WordClass.INITIAL or first.lower() in LOCATION_PREFIXES:
        return False
    if first_class == WordClass.INITIAL:
        return first not in "AI" and is_unambiguous_surname(second)
    if first.isupper() or second.isupper():
        return _is_pair_in_capitals(first, first_class, second, second_class)
    if second_class == WordClass.WORD:
        is_surname = lexicon.SURNAME in lexicon.get_tags(second) and second.lower() not in _NOT_SURNAMES
        return is_surname and (
            has_initial or (first_class == WordClass.GIVEN and is_common_name(first) and not is_major_location(first))
        )
    if has_initial:
        return True
    if first.lower() in _COLOUR_MODIFIERS and second.lower() in _COLOURS:
        return False
    if is_location_only(first) or is_location_only(second):
        return (first_class == WordClass.GIVEN and is_common_name(first) and not is_major_location(first)) or (
            first_class == WordClass.GIVEN and is_unambiguous_surname(second)
        )
    if first_class == WordClass.GIVEN or is_unambiguous_surname(second):
        return True
    if first_class == WordClass.WORDLIKE_GIVEN:
        return second_class >= WordClass.SURNAME or (
            is_common_name(first) and (second_class == WordClass.UNKNOWN or is_common_name(second))
        )
    if min(first_class, second_class) >= WordClass.UNKNOWN:
        return max(first_class, second_class) > WordClass.UNKNOWN or min(len(first), len(second)) > 4
    return first_class == WordClass.SURNAME and is_common_name(first) and is_common_name(second)


def _is_pair_in_capitals(first: str, first_class: WordClass, second: str, second_class: WordClass) -> bool:
    """Most words in capitals are acronyms, so both must be known names, or long."""
    if not (first.isupper() and second.isupper()):
        return (
            first_class == WordClass.GIVEN
            and second.isupper()
            and second_class >= WordClass.SURNAME
            and len(second) > 3
        )
    lower_class, higher_class = sorted((first_class, second_class))
    if (
        lower_class == WordClass.WORD
        or higher_class < WordClass.SURNAME
        or is_location_only(first)
        or is_location_only(second)
    ):
        return False
    if is_common_name(first) and is_common_name(second):
        return len(first) + len(second) > 6 or lexicon.COMMON_SURNAME in lexicon.get_tags(second)
    return min(len(first), len(second)) > 3 and (
        lower_class >= WordClass.SURNAME or first_class == WordClass.GIVEN or is_common_name(second)
    )


def _skip_particles(text: str, end: int) -> int:
    """Return `end` extended over particles and a surname, as in "van der Berg"."""
    following = _NEXT_WORD.match(text, end)
    return following.end() if following and PARTICLES.issuperset(following[1].split()) else end


def _is_sentence_start(text: str, start: int) -> bool:
    return text[max(0, start - 6) : start].rstrip(" \t*\"'(>#-")[-1:] in ("", ".", "!", "?", ":", "\n", FIELD)


def _is_lone_name(text: str, start: int, end: int, word_class: WordClass, in_phrase: bool) -> bool | None:
    """None when the result depends on the other names in `text`."""
    word = text[start:end]
    tags = lexicon.get_tags(word)
    previous, after = get_previous_word(text, start), get_following_words(text, end, 2)
    in_code = (text[start - 1 : start] in (".", "-") and text[start - 2 : start - 1].isalnum()) or (
        text[end : end + 1] in (".", "/") and text[end + 1 : end + 2].isalpha()
    )
    is_possessive = text[end : end + 2] == "'s"
    is_given = lexicon.COMMON_GIVEN in tags
    heads = DISEASES if is_given and is_possessive else EPONYM_HEADS
    if (
        in_code
        or previous in LOCATION_PREFIXES
        or not heads.isdisjoint(after[: 1 if is_given and not in_phrase else 2])
    ):
        return False
    is_addressed = previous in PERSON_CUES or text.endswith(("ank you, ", "ank you "), 0, start)
    is_agent = (
        bool(after) and after[0] in (RELATIONS if is_possessive else PERSON_VERBS) and previous not in DETERMINERS
    )
    if word.lower() in _AMBIGUOUS_GIVEN_NAMES:
        return (word != "Claude" and (is_addressed or is_agent) and not text[end : end + 2].strip().isdigit()) or None
    if word.isupper():
        return (is_given and word_class == WordClass.GIVEN and len(word) > 3 and is_addressed) or None
    if word_class == WordClass.WORDLIKE_GIVEN:
        if _is_sentence_start(text, start):
            return (is_agent and is_given and after[0].endswith(("ed", "said", "told"))) or None
        return (
            not in_phrase and (is_addressed or is_agent or is_possessive or (is_given and previous in PROSE_WORDS))
        ) or None
    if is_agent or (
        is_addressed and not in_phrase and (word_class > WordClass.UNKNOWN or previous not in ("hello", "named"))
    ):
        return is_given or not is_major_location(word)
    if is_major_location(word) or (lexicon.TOWN in tags and (previous in LOCATIVES or _STATE.match(text, end))):
        return False
    if len(word) < 3 or (lexicon.RARE_WORD in tags and (in_phrase or previous in DETERMINERS or len(word) < 4)):
        return None
    if is_given or (has_name_ending(word) and lexicon.TOWN not in tags):
        return True
    if in_phrase or previous in LOCATIVES or lexicon.RARE_WORD in tags:
        return None
    if lexicon.TOWN in tags and previous in ("to", "from"):
        return None
    in_prose = is_possessive or previous in PROSE_WORDS or (bool(after) and after[0] in PROSE_WORDS)
    if lexicon.COMMON_SURNAME in tags:
        return in_prose or previous == "the" or _is_speaker(text, start, end) or None
    if word_class == WordClass.GIVEN:
        return (len(word) > 3 and previous not in DETERMINERS and (in_prose or _is_speaker(text, start, end))) or None
    is_subject = in_prose and _is_sentence_start(text, start)
    return (is_subject and not _PRONOUNS.isdisjoint(get_words_after(text, end, 12))) or None


def _is_speaker(text: str, start: int, end: int) -> bool:
    """As in "Anja: hello" or "Anja, can you help?"."""
    return text[end : end + 1] in (",", ":") and _is_sentence_start(text, start)


def _confirm_candidates(text: str, spans: list[Offsets], ambiguous: list[Offsets]) -> Iterator[Offsets]:
    """Ambiguous words that repeat part of a name, or appear in a list with one."""
    parts = {part for start, end in spans for part in text[start:end].split()}
    ends, starts = {end for _, end in spans}, {start for start, _ in spans}
    separators = (", ", " and ", ", and ", " & ")
    remaining = []
    for start, end in ambiguous:
        is_listed = any(
            start - len(separator) in ends and text.endswith(separator, 0, start) for separator in separators
        )
        if text[start:end] in parts or (is_listed and _is_listable(text, start, end)):
            ends.add(end)
            starts.add(start)
            yield start, end
        else:
            remaining.append((start, end))
    for start, end in reversed(remaining):
        if any(
            end + len(separator) in starts and text.startswith(separator, end) for separator in separators
        ) and _is_listable(text, start, end):
            starts.add(start)
            yield start, end


def _is_listable(text: str, start: int, end: int) -> bool:
    word = text[start:end]
    is_phrase = text[end : end + 1] == " " and text[end + 1 : end + 2].isupper()
    is_wordlike = classify_word(word) < WordClass.UNKNOWN and (
        classify_word(word) != WordClass.WORDLIKE_GIVEN or _is_sentence_start(text, start)
    )
    return not word.isupper() and not is_phrase and not is_wordlike
