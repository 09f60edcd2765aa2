"""Replacements within one string."""

from typing import NamedTuple


class Edit(NamedTuple):
    start: int
    end: int
    entity: str
    replacement: str


def apply_edits(text: str, edits: list[Edit]) -> str:
    pieces: list[str] = []
    position = 0
    for start, end, _, replacement in edits:
        pieces += (text[position:start], replacement)
        position = end
    return "".join(pieces) + text[position:]


def compose_edits(earlier: list[Edit], later: list[Edit]) -> list[Edit]:
    """Both rounds as edits of the original. `later` edits what `earlier` made, between its replacements."""
    composed: list[Edit] = []
    index = length_delta = 0
    for edit in later:
        while index < len(earlier) and earlier[index].start + length_delta < edit.start:
            length_delta += len(earlier[index].replacement) - (earlier[index].end - earlier[index].start)
            composed.append(earlier[index])
            index += 1
        composed.append(edit._replace(start=edit.start - length_delta, end=edit.end - length_delta))
    return composed + earlier[index:]
