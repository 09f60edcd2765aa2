"""Locations smaller than a state, and care facilities."""

from threadkeep.server.redaction import lexicon
from threadkeep.server.redaction.detector import (
    START,
    Detector,
    Offsets,
    build_word_set,
    get_words_after,
    get_words_before,
    is_field,
)
from threadkeep.server.redaction.detectors.addresses import STATES
from threadkeep.server.redaction.detectors.name_context import EPONYM_HEADS
from threadkeep.server.redaction.detectors.name_words import WordClass, classify_word
from threadkeep.server.redaction.lazy_pattern import compile_lazily
from threadkeep.server.redaction.profiles import EntityGroup

_WORD = r"(?:(?:St|Mt|Ft|Med|Univ)\.|[A-Z][A-Za-z'-]*)"
_PHRASE = rf"{_WORD}(?: (?:(?:and|&|of) )?{_WORD}){{0,6}}"
_FACILITY_WORDS = (
    r"Hospitals?|Hosp|Clinics?|Infirmary|Hospice|Healthcare|Health|Medical|Memorial|General|Center|Centre|Ctr|Institute"
    r"|Pharmacy|Nursing Home|Urgent Care|County|Parish|Township"
)
_LEADING_WORDS = build_word_set(
    "the a an at in from to for is was does did can what how my our and if when please visit call"
)
# With only these words, a phrase names a kind of care or a public body, not a specific facility.
_GENERIC_WORDS = build_word_set(
    "world national public mental global international american european organization disease control heart primary "
    "care medical health center centre institute general help data call contact control service support admin "
    "learning resource icu er ed or nicu picu ccu pacu emergency department room intensive unit cardiology oncology "
    "neurology radiology of and"
)
_LOCATIVES = build_word_set("in from to at near of around outside via between and our")
_STATE = compile_lazily(rf",? (?:{STATES})\b")
_RUN = compile_lazily(r"[A-Z](?<![\w/.-][A-Z])[a-z]{1,30}(?:(?:[ -]|(?<=St)\. )[A-Z][a-z]{1,30}){0,3}(?![\w(])")
_TOWN_AFTER = compile_lazily(rf"(?:,| in) ((?:{STATES})\b|[A-Z][a-z]+(?: [A-Z][a-z]+){{0,2}})(?:, (?:{STATES})\b)?")
_LOCATION_TYPE = compile_lazily(r"(?: downtown)? (?:clinic|hospital|office|facility|branch)\b")
_GUIDELINE_WORDS = build_word_set(
    "guidelines guideline study trial criteria score protocol diet model recommendations initiative association society"
)


def _check_facility(text: str, start: int, end: int) -> Offsets | None:
    while (first := text[start:end].partition(" "))[0].lower() in _LEADING_WORDS and first[2]:
        start += len(first[0]) + 1
    words = text[start:end].lower().split()
    if _GENERIC_WORDS.issuperset(words) or not _GUIDELINE_WORDS.isdisjoint(words[-1:] + get_words_after(text, end, 1)):
        return None
    is_care_facility = not {
        "hospital",
        "hosp",
        "clinic",
        "infirmary",
        "hospice",
        "medical",
        "county",
        "pharmacy",
    }.isdisjoint(words)
    follows_locative = not _LOCATIVES.isdisjoint(get_words_before(text, start, 2)) and words[0] != "general"
    return _extend_to_town(text, start, end) if len(words) > 1 and (is_care_facility or follows_locative) else None


def _extend_to_town(text: str, start: int, end: int) -> Offsets:
    town = _TOWN_AFTER.match(text, end, end + 80)
    return start, town.end() if town and (town[1].isupper() or lexicon.TOWN in lexicon.get_tags(town[1])) else end


def _check_care_location(text: str, start: int, end: int) -> Offsets | None:
    name = text[start:end]
    tags = lexicon.get_tags(name.partition(" ")[0])
    is_excluded = (
        _GENERIC_WORDS.issuperset(name.lower().split())
        or lexicon.NON_PERSON in tags
        or name.startswith(("Dr", "Stage"))
    )
    if is_excluded or (lexicon.REGION in lexicon.get_tags(name) and name != "New York"):
        return None
    location_type = _LOCATION_TYPE.match(text, end)
    return _extend_to_town(text, start, location_type.end() if location_type else end)


def _check_home_town(text: str, start: int, end: int) -> Offsets | None:
    if is_field(text, start):
        end = min(len(text), start + 60)
    name = text[start:end]
    tags = lexicon.get_tags(name)
    is_region = lexicon.REGION in tags and lexicon.TOWN not in tags
    is_word = (
        classify_word(name) == WordClass.WORD and " " not in name and lexicon.TOWN not in tags
    ) or lexicon.NON_PERSON in tags
    return None if is_region or is_word or name.lower() in ("string", "the") else (start, end)


def _find_towns(text: str) -> list[Offsets]:
    spans = []
    for run in _RUN.finditer(text):
        words = run[0].split(" ")
        first = 0
        while first < len(words):
            start = run.start() + sum(len(word) + 1 for word in words[:first])
            for last in range(len(words), first, -1):
                name = " ".join(words[first:last])
                tags = lexicon.get_tags(name.replace(".", ""))
                if not tags and "." in name:
                    tags = lexicon.get_tags(name.replace("St.", "Saint"))
                if lexicon.TOWN in tags or lexicon.REGION in tags:
                    if end := _find_town_end(text, start, start + len(name), tags):
                        spans.append((start, end))
                    first = last - 1
                    break
            first += 1
    return spans


def _find_town_end(text: str, start: int, end: int, tags: str) -> int | None:
    name = text[start:end]
    if lexicon.TOWN not in tags or (lexicon.REGION in tags and name != "New York"):
        return None
    if state := _STATE.match(text, end) if text[end : end + 1] == "," else None:
        return state.end()
    after = (
        get_words_after(text, end, 3 if text[end + 1 : end + 2].isupper() else 1) if text[end : end + 1] == " " else []
    )
    if text[end : end + 2] == "'s" or not (EPONYM_HEADS - {"city", "county", "clinic", "hospital"}).isdisjoint(after):
        return None
    follows_locative = not _LOCATIVES.isdisjoint(get_words_before(text, start, 1)) or text[start - 2 : start] == ", "
    if lexicon.WORD in tags or lexicon.RARE_WORD in tags:
        return end if lexicon.CITY in tags and follows_locative else None
    return end if follows_locative or lexicon.CITY in tags or " " in name else None


DETECTORS = (
    Detector(
        "FACILITY",
        EntityGroup.SAFE_HARBOR,
        rf"\b(?:{_WORD} (?:(?:and|&|of) )?){{1,5}}(?:{_FACILITY_WORDS})\b(?: (?:of |for )?{_WORD}){{0,3}}",
        (
            "seen by «St. Mary's Hospital» staff",
            "«Cook County»",
            "the World Health Organization",
            "Mayo Clinic guidelines",
        ),
        _check_facility,
        prefilter=f" (?:{_FACILITY_WORDS})",
    ),
    Detector(
        "FACILITY",
        EntityGroup.SAFE_HARBOR,
        r"(?i:\b(?:(?:seen|treated|hospitali[sz]ed|evaluated|diagnosed|followed|reviewed|assessed|examined|managed"
        r"|operated|admitted"
        r"|performed|surgery|visit|appointment|care|follow-up|f/u|checkup|treatment|consult[a-z]*|presented"
        r"|patient) (?:at|@)"
        r"|(?:admitted|transferred|referred|presented) to|(?:discharged|referred|transferred) from|visited) (?:the "
        rf"|our )?|\bat our )({_PHRASE})",
        ("treated at «UCSF» last year", "admitted to the ICU"),
        _check_care_location,
        prefilter=r" (?:at|@|to|from|visited) (?:the |our )?[A-Z]",
    ),
    Detector(
        "LOCATION",
        EntityGroup.SAFE_HARBOR,
        r"""(?:(?i:\b(?:(?:lives?|living|resides?|residing|born|based|grew up) in|moved (?:here )?(?:to|from)"""
        r"""|resident of) """
        rf"""|{START}(?:city|town|county|village|birth_?place|place.of.birth)["'*]*:[ "'*\x02]*))"""
        r"([A-Z][A-Za-z'-]+(?: [A-Z][A-Za-z'-]+){0,2}|[a-z]{3,}(?: [a-z]+)?$)",
        ("she grew up in «Hvammstangi»", "City: «Reading»", "he lives in Ohio"),
        _check_home_town,
        prefilter=r"(?i)(?:lives?|living|resides?|residing|born|based|grew up) in|moved |resident of|city|town|county"
        r"|village|birth",
    ),
    Detector(
        "LOCATION",
        EntityGroup.SAFE_HARBOR,
        "[A-Z][a-z]",
        ("from «Salt Lake City» to «Boise, ID»", "the Framingham Heart Study in Texas", "Reading helps"),
        finder=_find_towns,
    ),
)
