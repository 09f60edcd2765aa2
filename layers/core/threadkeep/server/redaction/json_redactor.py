"""Traverses JSON, whether parsed or held in a string, and gives each value its key as context."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

from threadkeep.server.redaction.detector import build_word_set
from threadkeep.server.redaction.edits import Edit, apply_edits
from threadkeep.server.redaction.lazy_pattern import compile_lazily
from threadkeep.server.redaction.normalization import normalize_text

# The edits for a text under a label.
FindEdits = Callable[[str, str], list[Edit]]
# A key's edits, its new text, and its label: "homePhone2" gives "home_phone".
KeyInfo = tuple[list[Edit], str, str]
# A member's key edits (None in a list), its new key, its value, and its value's label.
_Member = tuple[list[Edit] | None, str, Any, str]

_MAX_CACHED_KEYS = 2000
_KEY_WORD = compile_lazily(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_LEAF = compile_lazily(r'"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*')
_ESCAPE = compile_lazily(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.")
# Keys that mean nothing without their parent's: {"card": {"number": …}}.
_DEPENDENT_KEYS = build_word_set(
    "id number no num value values text code name first last middle given family full line year month day home work "
    "primary secondary old new current"
)
# {"name": "DB_PASSWORD", "value": …} says the same as {"DB_PASSWORD": …}.
_NAMING_KEYS = ("name", "Name", "key", "Key", "field", "label", "system", "type")
# Beside one of these, "name" is a tool's.
_TOOL_KEYS = build_word_set("arguments args input parameters input_schema call_id tool_call_id tool_use_id")
_PROTOCOL = "protocol"
_HEURISTIC_ENTITIES = build_word_set("PERSON LOCATION DATE")


class _ObjectPairs(list[tuple[str, Any]]):
    """An object read from text, where a key may repeat."""


# Numbers stay as they were written.
_DECODER = json.JSONDecoder(object_pairs_hook=_ObjectPairs, parse_int=str, parse_float=str, strict=False)


class JsonRedactor:
    """One pass over one value. It caches results, since keys and values repeat.

    `key_cache` outlives the pass. It holds only short keys with nothing to redact.
    """

    def __init__(self, find_edits: FindEdits, key_cache: dict[str, KeyInfo]) -> None:
        self._find_edits = find_edits
        self._key_cache = key_cache
        self._keys: dict[str, KeyInfo] = {}
        self._values: dict[tuple[str, str], list[Edit]] = {}

    def redact_value(self, value: Any) -> Any:
        """A redacted copy of parsed JSON."""
        root: list[Any] = [value]
        worklist: list[tuple[Any, Any, str]] = [(root, 0, "")]
        for container, slot, label in worklist:  # not recursive, so any depth works
            item = container[slot]
            if isinstance(item, dict):
                container[slot] = copy = {}
                for _, key, member, member_label in self._label_members(item.items(), item, label):
                    copy[key] = member
                    worklist.append((copy, key, member_label))
            elif isinstance(item, list | tuple):
                container[slot] = items = list(item)
                worklist += [(items, index, label) for index in range(len(items))]
            elif (
                item is not None and not isinstance(item, bool) and (edits := self._find_value_edits(str(item), label))
            ):
                container[slot] = apply_edits(item, edits) if isinstance(item, str) else edits[0].replacement
        return root[0]

    def find_embedded_edits(self, text: str, label: str) -> list[Edit] | None:
        """Edits that keep JSON text valid and its layout unchanged; None when it is not JSON."""
        try:
            value = _DECODER.decode(text.lstrip("\ufeff"))
        except ValueError, RecursionError:
            return None
        by_leaf = self._find_leaf_edits(value, label)
        if not any(by_leaf):
            return []
        edits: list[Edit] = []
        for leaf, leaf_edits in zip(_LEAF.finditer(text), by_leaf, strict=True):
            if leaf_edits and leaf[0][0] == '"':
                edits += _map_edits_to_literal(leaf, leaf_edits)
            elif leaf_edits:
                edits.append(Edit(*leaf.span(), leaf_edits[0].entity, f'"{leaf_edits[0].replacement}"'))
        return edits

    def _find_leaf_edits(self, value: Any, label: str) -> list[list[Edit]]:
        """The edits of every key, string and number, in the order that they were written."""
        by_leaf: list[list[Edit]] = []
        worklist: list[Iterator[_Member]] = [iter([(None, "", value, label)])]
        while worklist:
            for key_edits, _, item, item_label in worklist[-1]:
                if key_edits is not None:
                    by_leaf.append(key_edits)
                if isinstance(item, str):
                    by_leaf.append(self._find_value_edits(item, item_label))
                elif isinstance(item, _ObjectPairs):
                    worklist.append(iter(self._label_members(item, dict(item), item_label)))
                    break
                elif isinstance(item, list):
                    worklist.append(iter([(None, "", element, item_label) for element in item]))
                    break
            else:
                worklist.pop()
        return by_leaf

    def _find_value_edits(self, text: str, label: str) -> list[Edit]:
        edits = self._values.get((text, label))
        if edits is None:
            edits = self._find_edits(text, label)
            if label == _PROTOCOL and " " not in text:  # a tool may be called "alexa"
                edits = [edit for edit in edits if edit.entity not in _HEURISTIC_ENTITIES]
            self._values[text, label] = edits
        return edits

    def _analyze_key(self, key: str) -> KeyInfo:
        key_info = self._key_cache.get(key) or self._keys.get(key)
        if key_info is None:
            edits = self._find_edits(key, "")
            redacted = apply_edits(key, edits) if edits else key
            words = redacted[-64:].rpartition(">")[2]  # a placeholder is no label
            words = words if words.isascii() else normalize_text(words).text
            label = words if words.isalpha() and words.islower() else "_".join(_KEY_WORD.findall(words)).lower()
            key_info = self._keys[key] = edits, redacted, label
            if not edits and len(key) <= 64 and len(self._key_cache) < _MAX_CACHED_KEYS:
                self._key_cache[key] = key_info
        return key_info

    def _label_members(
        self, members: Iterable[tuple[str, Any]], siblings: dict[str, Any], parent: str
    ) -> list[_Member]:
        labelled_members: list[_Member] = []
        key_counts: dict[str, int] = {}
        for key, value in members:
            edits, new_key, label = self._key_cache.get(key) or self._analyze_key(key)
            if edits:
                edits, new_key = _deduplicate_key(key, edits, siblings, key_counts)
            if label in ("role", "type") or (label == "name" and _is_tool_name(siblings, parent)):
                label = _PROTOCOL
            elif label in _DEPENDENT_KEYS:
                owner = self._get_sibling_label(siblings) if label == "value" else ""
                owner = owner or parent[-48:]
                label = owner if label in ("value", "values", "text") else f"{owner}_{label}".lstrip("_")
            labelled_members.append((edits, new_key, value, label))
        return labelled_members

    def _get_sibling_label(self, siblings: dict[str, Any]) -> str:
        names = (siblings.get(key) for key in _NAMING_KEYS)
        return next((self._analyze_key(name)[2] for name in names if isinstance(name, str)), "")


def _is_tool_name(siblings: dict[str, Any], parent: str) -> bool:
    return parent in ("function", "tool", "tools") or not _TOOL_KEYS.isdisjoint(siblings)


def _deduplicate_key(
    key: str, edits: list[Edit], siblings: dict[str, Any], key_counts: dict[str, int]
) -> tuple[list[Edit], str]:
    """Keys that would collide become `<EMAIL_ADDRESS>`, `<EMAIL_ADDRESS_2>` and so on."""
    last = edits[-1]
    new_key = plain = apply_edits(key, edits)
    while new_key in siblings or new_key in key_counts:
        key_counts[plain] = number = key_counts.get(plain, 1) + 1
        edits = [*edits[:-1], last._replace(replacement=last.replacement.replace(">", f"_{number}>"))]
        new_key = apply_edits(key, edits)
    key_counts[new_key] = 1
    return edits, new_key


def _map_edits_to_literal(literal: re.Match[str], edits: list[Edit]) -> Iterator[Edit]:
    """Maps edits from a string's decoded text to its quoted form, so that no escape is cut in half."""
    escapes = chain((escape.span() for escape in _ESCAPE.finditer(literal[0], 1)), [(len(literal[0]), 0)])
    escape_start, escape_end = next(escapes)
    length_delta = 1

    def to_literal_offset(offset: int) -> int:
        nonlocal escape_start, escape_end, length_delta
        while escape_start < offset + length_delta:
            length_delta += escape_end - escape_start - 1
            escape_start, escape_end = next(escapes)
        return literal.start() + offset + length_delta

    for start, end, entity, replacement in edits:
        yield Edit(to_literal_offset(start), to_literal_offset(end), entity, json.dumps(replacement)[1:-1])
