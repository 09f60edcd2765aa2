"""The words adjacent to a name that distinguish a person from a location, a company or an eponym."""

from threadkeep.server.redaction.detector import build_word_set, get_words_after, get_words_before

# Even a whole name before one of these is the name of a location, a company or a disease.
NON_PERSON_HEADS = build_word_set(
    "hospital clinic center centre medical memorial health healthcare university college school academy institute "
    "foundation airport international museum library stadium arena theater theatre hotel inn resort bank inc ltd llc "
    "llp corp corporation company group gmbh airlines airways street st avenue ave road rd boulevard blvd highway "
    "county city river valley beach island bridge square plaza station award prize disease syndrome technologies "
    "systems labs"
)
# A lone surname before one of these is an eponym: "Wells score", "Barrett's esophagus".
EPONYM_HEADS = NON_PERSON_HEADS | build_word_set(
    "score scores scale criteria sign signs reflex test classification index staging stage grade grading class risk "
    "lymphoma sarcoma palsy disorder esophagus oesophagus thyroiditis phenomenon maneuver manoeuvre procedure triad "
    "ulcer tumor tumour fracture cyst virus dementia encephalopathy anemia ataxia angina aphasia neuroma contracture "
    "catheter diverticulum chorea dystrophy cell cells body bodies node nodes study trial questionnaire inventory "
    "assessment rule rules law theorem algorithm equation formula method model distribution transform filter distance "
    "coefficient correlation principle effect diagram matrix series constant ratio protocol diet surgery "
    "fundoplication guidelines optimizer act type wort stain position murmur lesion depression anxiety sequence curve "
    "process notation paradox razor"
)
DISEASES = NON_PERSON_HEADS | build_word_set("angina palsy lymphoma sarcoma sign law theorem disorder")
PERSON_VERBS = build_word_set(
    "said says told tells asked asks replied wrote writes called phoned emailed texted mentioned explained shouted "
    "began lives lived worked spent flew moved met wants wanted thinks thought knows likes loves agreed signed who "
    "whose gave died married visited joined complained apologized spoke speaks sang smiled laughed grew bought paid "
    "ordered"
)
RELATIONS = build_word_set(
    "wife husband partner son daughter mother father mom mum dad brother sister friend colleague boss cousin aunt "
    "uncle grandma grandpa grandmother grandfather niece nephew spouse fiance fiancee girlfriend boyfriend neighbor "
    "neighbour roommate coworker patient passenger customer nurse companion"
)
PERSON_CUES = RELATIONS | build_word_set(
    "dear hi hello hey thanks regards sincerely cheers said says told asked named met starring"
)
DETERMINERS = build_word_set(
    "the a an this these those our your its each every any some no using use import install class"
)
LOCATIVES = build_word_set("in near at via around outside downtown city town origin destination location state")
LOCATION_PREFIXES = build_word_set("san santa st saint fort ft lake mount mt port new los las hotel")
# A word adjacent to one of these is in English prose, where the word lists are reliable.
PROSE_WORDS = PERSON_VERBS | build_word_set(
    "and is was has had will would can could did does to for with from by about or that if when but of like than ask "
    "tell given"
)


def get_previous_word(text: str, start: int) -> str:
    """The word before a name, unless a sentence ends between them."""
    before = text[max(0, start - 4) : start].replace(",\r\n", ",").replace(",\n", ",")
    is_joined = before.endswith(("St. ", "Mt. ", "Ft. ")) or before.rstrip(" ,:\x02")[-1:].isalpha()
    return get_words_before(text, start, 1)[0] if is_joined else ""


def get_following_words(text: str, end: int, count: int) -> list[str]:
    """The words immediately after a name, past any possessive."""
    end += 2 if text[end : end + 2] == "'s" else text[end : end + 1] == "'"
    is_joined = text[end : end + 1] in (" ", "-") and text[end + 1 : end + 2].isalpha()
    return get_words_after(text, end, count) if is_joined else []
