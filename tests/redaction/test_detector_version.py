"""Stored records are masked again only when DETECTOR_VERSION changes, so it must change with the detectors."""

import hashlib
import json
import pkgutil
import random
import re
from importlib import import_module
from pathlib import Path

from threadkeep.server import redaction
from threadkeep.server.redaction.detectors.registry import DETECTORS
from threadkeep.server.redaction.lazy_pattern import LazyPattern
from threadkeep.server.redaction.profiles import DETECTOR_VERSION, PROFILES
from threadkeep.server.redaction.redactor import Redactor

DIGEST_BY_VERSION = {1: "936dfd2838a9d9c0"}

EXAMPLES = sorted({re.sub("[«»]", "", example) for detector in DETECTORS for example in detector.examples})
SEPARATORS = [" ", " ", " ", ", ", ". ", ": ", "\n", "-", "=", "\\n", "\u200b", "é", "密码"]
KEYS = ["password", "dob", "name", "firstName", "value", "type", "phone", "address", "city", "token", "id"]


def generate_corpus():
    """The examples, mutations of them that fall on both sides of each check, and JSON that holds their words."""
    generator = random.Random(1)
    words = sorted({word for example in EXAMPLES for word in example.split()})
    corpus = []
    for example in EXAMPLES:
        corpus += [example, example.lower(), example.upper()]
        for _ in range(4):
            index = generator.randrange(len(example))
            corpus += [
                re.sub(r"\d", lambda _: generator.choice("0123456789"), example),
                example[:index] + example[index + 1 :],
                example[:index] + generator.choice(SEPARATORS) + example[index:],
                generator.choice(words) + generator.choice(SEPARATORS) + example[index:],
                json.dumps({generator.choice(KEYS): generator.choice(example.split())}),
            ]
    return corpus


def collect_word_sets_and_patterns():
    """Module constants by value, so that renaming or moving one does not change the digest."""
    values = set()
    for module in pkgutil.walk_packages(redaction.__path__, f"{redaction.__name__}."):
        if module.name.endswith(
            (".comparison", ".custom_patterns", ".pattern_lint", ".policy", ".protocol_tokens")
        ):  # these hold no detector
            continue
        for value in vars(import_module(module.name)).values():
            if isinstance(value, re.Pattern | LazyPattern):
                values.add(value.pattern)
            elif isinstance(value, frozenset) and all(isinstance(word, str) for word in value):
                values.add(" ".join(sorted(value)))
    return sorted(values)


def compute_behaviour_digest():
    redactor = Redactor(frozenset(PROFILES))
    behaviour = [
        [(detector.entity, detector.group.value, detector.pattern, detector.prefilter) for detector in DETECTORS],
        collect_word_sets_and_patterns(),
        Path(redaction.__file__).with_name("lexicon.txt").read_text(encoding="utf-8"),
        [redactor.redact_text(text) for text in generate_corpus()],
    ]
    return hashlib.sha256(json.dumps(behaviour).encode()).hexdigest()[:16]


def test_detector_behaviour_changes_only_with_detector_version():
    digest = compute_behaviour_digest()
    assert DIGEST_BY_VERSION.get(DETECTOR_VERSION) == digest, (
        f"The detectors do not match the digest of DETECTOR_VERSION {DETECTOR_VERSION}. Set DETECTOR_VERSION in "
        f"redaction/profiles.py to {max(DIGEST_BY_VERSION) + 1}, so that stored records are masked again, and add that "
        f"version to DIGEST_BY_VERSION with {digest!r}. If only examples changed, replace the current digest instead."
    )
