"""People's names."""

from threadkeep.server.redaction import lexicon
from threadkeep.server.redaction.detector import (
    START,
    Check,
    Detector,
    Offsets,
    build_word_set,
    get_words_after,
    is_field,
)
from threadkeep.server.redaction.detectors.lower_case_names import find_lower_case_names
from threadkeep.server.redaction.detectors.name_context import NON_PERSON_HEADS
from threadkeep.server.redaction.detectors.name_search import find_names
from threadkeep.server.redaction.detectors.name_words import (
    PARTICLES,
    TITLES,
    WordClass,
    classify_word,
    is_common_name,
    is_major_location,
)
from threadkeep.server.redaction.lazy_pattern import compile_lazily
from threadkeep.server.redaction.normalization import UNCASED
from threadkeep.server.redaction.profiles import EntityGroup

_WORD = compile_lazily(r"([A-Za-z]+(?:-[A-Za-z]+|'(?![sS]\b)[A-Za-z]+)*|\x01+)(?![\w(=@/]|\.[a-z])")
_GAP = compile_lazily(r"(?:(?<=\b[A-Za-z])\. ?|(?<=\b[MmDd][rs])\. |(?<=\b[Mm]rs)\. | )")
_NOT_NAMES = build_word_set(
    "string str text none null unknown undefined name first last required optional user customer patient assistant "
    "system the a an and or but is was i on in at to for of not no so from with here also now still just it my your "
    "his her please thanks spelled spelt wrong incorrect correct missing misspelled different changed will can may n "
    "na"
)
_EMPTY_FIELDS = build_word_set("string null none unknown undefined required n/a")
_IDENTIFIER_MARK = compile_lazily(r"[\d_/@]|\.[a-z]")
_ROLES = (
    r"customer|patient|passenger|client|guest|card ?holder|account ?holder|holder|beneficiary|employee|contact"
    r"|recipient"
    r"|sender|owner|author|member|student|applicant|doctor|physician|person|spouse|travell?er|insured|payee|caller"
    r"|attendee"
)
_NAME_LABEL = (
    rf"(?:first|last|given|family|middle|maiden|full|legal|sur|fore|nick|preferred|{_ROLES})s?(?:'s)?[ _-]?names?"
    r"|[fl]_?name|name_(?:first|last|given|family|middle|full)|name on (?:the )?(?:card|account)"
    r"|vorname|nachname|prenom"
    r"|apellidos?"
)
_SEPARATOR = r"""["'*]*(?: (?:is|was|should be|to)\b:?| ?[:=?])[\s"'*\x02]*"""
_FIRST_LETTER = r"([A-Za-z\x01])"


def _find_name_at(text: str, start: int, is_certain: bool) -> Offsets | None:
    """The name that begins at `start`. With `is_certain`, any capitalised word is accepted."""
    position, end, count = start, start, 0
    limit = start + 100
    while count < 5 and position < limit and (token := _WORD.match(text, position, position + 48)):
        word = token[1]
        is_prefix = word.lower() in (PARTICLES if count else TITLES)
        if not is_prefix:
            if not _is_name_continuation(word, text[start:end], is_certain, text[token.end() : token.end() + 1]):
                break
            end, count = token.end(), count + 1
        elif not count:
            limit -= 40  # a name follows two titles at most
        if not (gap := _GAP.match(text, token.end())):
            break
        position = gap.end()
        if not count:
            start = end = position
    return (start, end) if end - start > 1 or (count and text[end : end + 1] == ".") else None


def _is_name_continuation(word: str, previous_words: str, is_certain: bool, following: str) -> bool:
    lower, word_class = word.lower(), classify_word(word)
    if word[0] == UNCASED:
        return is_certain and len(word) <= 8 and previous_words[:1] in ("", UNCASED)
    if word_class == WordClass.INITIAL:
        return (
            following == "." or (lower not in "ai" and bool(previous_words)) or (word == "A" and bool(previous_words))
        )
    if previous_words and (
        lower in NON_PERSON_HEADS
        or word[0].isupper() != previous_words[0].isupper()
        or (word.isupper() and not previous_words.isupper())
    ):
        return False
    if following == ":" and word_class == WordClass.WORD:
        return False  # the next label of a form
    if lower in _NOT_NAMES and not (is_certain and lower in ("will", "may") and not previous_words):
        return False
    tags = lexicon.get_tags(word)
    if word.istitle():
        return (
            word_class != WordClass.WORD
            or (is_certain and not previous_words)
            or (bool(previous_words) and lexicon.SURNAME in tags)
        )
    if word_class >= WordClass.UNKNOWN:
        return True
    is_last = following != " "
    is_rare = lexicon.WORD not in tags and (lexicon.SURNAME in tags or lexicon.GIVEN in tags)
    return is_certain and (is_rare or (word_class != WordClass.WORD and (is_last or is_common_name(word))))


def _check_introduced_name(text: str, start: int, end: int) -> Offsets | None:
    start -= text[start - 1] == "'" and is_field(text, start - 1)  # 't Hart
    if is_field(text, start):
        value = text[start : start + 81].rstrip()
        is_name = len(value) <= 80 and not _IDENTIFIER_MARK.search(value) and value.lower() not in _EMPTY_FIELDS
        is_company = " " in value and value.lower().split()[-1].rstrip(".") in NON_PERSON_HEADS
        return (start, start + len(value)) if is_name and not is_company else None
    connector = text[max(0, start - 6) : start].rstrip()
    if connector.endswith(("?", " to")) or "\n" in text[start - 2 : start]:  # what follows need not be the name
        return _build_hint_check(WordClass.UNKNOWN)(text, start, end)
    if connector.endswith("=") and text[start - 1] == " ":
        return None  # a variable
    return _find_name_at(text, start, is_certain=True)


def _check_titled_name(text: str, start: int, end: int) -> Offsets | None:
    span = _find_name_at(text, start, is_certain=True)
    if not span:
        return None
    before = text[max(0, start - 16) : start].split()
    title = before[-1].rstrip(".").lstrip("(\"'").rpartition("\x02")[2]
    first = text[slice(*span)].split()[0]
    if (title.isupper() and (title == "MS" or not first.isupper())) or (
        title.lower() == "ms" and before[-2:-1] and before[-2][-1].isdigit()
    ):
        return None  # an acronym, or milliseconds
    is_plain = title.lower() in ("miss", "doctor", "nurse", "sir", "ms") and not before[-1].endswith(".")
    if (
        (is_plain or not title.istitle())
        and classify_word(first) < WordClass.UNKNOWN
        and not (is_common_name(first) and not is_plain)
    ):
        return None
    if is_plain and title.islower() and (classify_word(first) == WordClass.UNKNOWN or is_major_location(first)):
        return None
    # The title is redacted too: it reveals sex or profession, and can single out a person among a few.
    return text.rindex(title, 0, start), span[1]


def _build_hint_check(minimum: WordClass) -> Check:
    """After words that introduce other things too, the word lists must agree."""

    def check_span(text: str, start: int, end: int) -> Offsets | None:
        span = _find_name_at(text, start, is_certain=False)
        if not span or (not NON_PERSON_HEADS.isdisjoint(get_words_after(text, span[1], 1)) and text[span[1]] == " "):
            return None
        name = text[slice(*span)]
        words = name.split()
        word_classes = [classify_word(word.rstrip(".")) for word in words]
        if len(words) > 1:
            is_known = max(word_classes) >= WordClass.SURNAME or (
                WordClass.WORDLIKE_GIVEN in word_classes and WordClass.WORD not in word_classes
            )
            is_foreign = name.istitle() and min(word_classes) == WordClass.UNKNOWN
            return span if (is_known or is_foreign) and not lexicon.get_tags(name) and not name.isupper() else None
        if name.isupper() or (is_major_location(name) and not is_common_name(name)):
            return None
        is_phrase = text[span[1] : span[1] + 1] == " " and text[span[1] + 1 : span[1] + 2].isupper()
        if name.islower():
            return span if word_classes[0] == WordClass.GIVEN and len(name) > 2 else None
        is_given = word_classes[0] == WordClass.WORDLIKE_GIVEN and is_common_name(name)
        return span if (word_classes[0] >= minimum or is_given) and not is_phrase else None

    return check_span


DETECTORS = (
    Detector(
        "PERSON",
        EntityGroup.PERSON,
        rf"(?i)(?:{START}(?:{_NAME_LABEL}|(?:my|his|her|your|'s) name)(?:{_SEPARATOR}|'s )|(?:me llamo|je m'appelle"
        rf"|mein name ist|ich heisse|mi chiamo|meu nome e|mi nombre es) ){_FIRST_LETTER}",
        (
            "my name is «ann lee» and i need help",
            "Last name: «Key»",
            "What's your name? «Zbyszko Qwarrel»",
            "my name is spelled wrong",
            "first_name = request.form['first']",
        ),
        _check_introduced_name,
        prefilter=r"(?i)name|me llamo|m'appelle|ich heisse|mi chiamo|meu nome|mi nombre|prenom|apellido",
    ),
    Detector(
        "PERSON",
        EntityGroup.PERSON,
        r"(?i)\b(?:(?:mr|mrs|ms|mx|dr|prof|rev|sgt|capt|mme|mlle|sra)\.? |(?:mr|mrs|dr)\."
        r"|(?:miss|doctor|professor|nurse|sir|herr"
        rf"|frau) ){_FIRST_LETTER}",
        ("ask «Dr. A. Okoye» or «mrs. patel»", "«Mr Brown» is here", "MS Excel took 20 ms. Then", "I miss Paris"),
        _check_titled_name,
        prefilter=(
            r"(?i)\b(?:mr|mrs|ms|mx|dr|prof|rev|sgt|capt|mme|mlle|sra|"
            r"miss|doctor|professor|nurse|sir|herr|frau)[ .]"
        ),
    ),
    Detector(
        "PERSON",
        EntityGroup.PERSON,
        r"(?i)\b(?:i'?m|i am|(?:hi|hey|hello),? it'?s|call me|calls me"
        r"|(?:man|woman|male|female|patient|boy|girl|someone|person|guy|lady|[a-z]*ther(?: is| was)?),? (?:named"
        r"|called)"
        rf"|(?:regards|sincerely|cheers|best wishes),?\s|(?:spoke|speak|talked|talk) (?:to|with)) ?\b{_FIRST_LETTER}",
        ("hi, i'm «priya»", "I am «Tevita Fonoti».", "I'm American", "i am happy"),
        _build_hint_check(WordClass.UNKNOWN),
        prefilter=r"(?i)\bi'?m |[iyo],? it'?s |\bi am |calls? me|named|called|regards|sincerely|cheers|best wishes"
        r"|(?:spoke|speak|talk|talked) [tw]",
    ),
    Detector(
        "PERSON",
        EntityGroup.PERSON,
        rf"""(?i)(?:{START}(?:name|{_ROLES}|user|from|to|cc|attn|by)s?["'*]*:[ \t"'*\x02]*|\b(?:this is|name is|named"""
        rf"|(?:written|directed|signed|referred|reviewed|seen|approved) by|on behalf of) ){_FIRST_LETTER}",
        ("Name: «Grace»", "this is «omar haddad» from billing", "name: search", "Name: Production Account"),
        _build_hint_check(WordClass.SURNAME),
        prefilter=(
            rf"""(?i)(?:name|{_ROLES}|user|from|to|cc|attn|by)s?["'*]*:|"""
            "this is |name is |named |[dn] by |behalf of"
        ),
    ),
    Detector(
        "PERSON",
        EntityGroup.PERSON,
        "[A-Z][A-Za-z]",
        (
            "booked for «MIRELA OKONKWO»",
            "«Anna S.», «Ludwig van Beethoven» and «Mary-Jane O'Neil»",
            "«Sarah»'s order went to «Nguyen»",
            "Flights from Austin to San Jose in May",
            "Will you check the Wells score for Crohn's disease?",
            "Mark it as read",
        ),
        finder=find_names,
    ),
    Detector(
        "PERSON",
        EntityGroup.PERSON,
        "[a-z][,']? ?s? [a-z]",
        ("it went to «tomasz kowalski» today", "«maria» said so", "i will mark the bill as paid", "flying to austin"),
        finder=find_lower_case_names,
    ),
)
