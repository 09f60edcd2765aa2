"""The fenced blocks of a Markdown page."""

import re
import textwrap
from dataclasses import dataclass, replace

_FENCE = re.compile(r"^( *)```(\w*)([^\n]*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
_LANGUAGES = {"bash": "sh", "shell": "sh", "py": "python"}


@dataclass(frozen=True)
class Block:
    line: int
    language: str
    options: tuple[str, ...]
    text: str
    response: str | None = None


def parse_examples(page):
    """The python, sh and http blocks. A json block after a request, under the same heading, is its response."""
    blocks, end = [], 0
    for fence in _FENCE.finditer(page):
        language, text = _LANGUAGES.get(fence[2], fence[2]), textwrap.dedent(fence[4])
        if language == "json" and blocks and blocks[-1].language == "http" and "\n#" not in page[end : fence.start()]:
            blocks[-1] = replace(blocks[-1], response=text)
        blocks.append(Block(page.count("\n", 0, fence.start()) + 1, language, tuple(fence[3].split()), text))
        end = fence.end()
    return [block for block in blocks if block.language in ("python", "sh", "http")]
