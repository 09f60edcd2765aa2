"""The syntax of `query_string`, which is Lucene's classic one, parsed into a tree with unresolved field names."""

import re
from typing import NamedTuple

from threadkeep.server.errors import BadRequestError
from threadkeep.server.query.limits import MAX_CLAUSES, build_too_many_clauses_error, check_depth


class Text(NamedTuple):
    """`kind` is words, phrase, prefix, wildcard, regexp or fuzzy. `distance` is the number after a `~`."""

    kind: str
    text: str
    distance: int | None = None


class Range(NamedTuple):
    bounds: dict[str, str]


class Member(NamedTuple):
    node: Node
    conjunction: str = ""
    modifier: str = ""
    field: str | None = None
    boost: float = 1.0
    is_run: bool = False


class Group(NamedTuple):
    members: list[Member]


Node = Text | Range | Group

_SPACE = " \t\n\r\u3000"
_TERM_CHARACTER = rf"""(?:[^{_SPACE}+\-!():^\[\]"{{}}~*?\\/]|\\.)"""
_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_BOUND = rf"(?:{_QUOTED}(?=[ \]}}])|[^ \]}}]++)"
_TOKEN = re.compile(
    rf"""(?P<term>(?:{_TERM_CHARACTER}|[*?])(?:{_TERM_CHARACTER}|[*?+-])*+|[+\-!](?=[{_SPACE}]))
      | (?P<phrase>{_QUOTED})
      | (?P<regexp>/(?:\\/|[^/])*/)
      | (?P<range>(?P<opens>[\[{{])\s*+(?P<low>{_BOUND})\s++TO\s++(?P<high>{_BOUND})\s*+(?P<closes>[\]}}]))
      | (?P<distance>~(?:{_TERM_CHARACTER}|[+-])*+)
      | (?P<boost>\^[0-9]{{1,9}}(?:\.[0-9]++)?)
      | (?P<operator>[+\-!():])
      | (?P<space>[{_SPACE}]++)
      | (?P<invalid>.)""",
    re.VERBOSE | re.DOTALL,
)
_OPERATORS = {"AND": "and", "&&": "and", "OR": "or", "||": "or", "NOT": "-"}
_ESCAPE = re.compile(r"\\(?:u([0-9a-cA-Ce-fE-F][0-9a-fA-F]{3}|[dD][0-7][0-9a-fA-F]{2})|(.))", re.DOTALL)
_DISTANCE = re.compile(r"~([0-9]{1,9})(?:\.[0-9]+)?")


class _Token(NamedTuple):
    kind: str
    match: re.Match[str]


def parse_query_string(text: str) -> Group:
    return _Parser(text).parse_query()


def _unescape_text(text: str) -> str:
    return _ESCAPE.sub(lambda escape: escape[2] or chr(int(escape[1], 16)), text)


def _classify_token(match: re.Match[str]) -> _Token:
    kind, text = match.lastgroup or "", match[0]
    if kind == "operator":
        kind = "-" if text == "!" else text
    elif kind == "term":
        without_escapes = _ESCAPE.sub("x", text)
        if text == "*":
            kind = "star"
        elif "*" in without_escapes or "?" in without_escapes:
            kind = "wildcard" if "*" in without_escapes[:-1] or "?" in without_escapes else "prefix"
        else:
            kind = _OPERATORS.get(text, "bare" if text in "+-!" else "term")
    return _Token(kind, match)


class _Parser:
    def __init__(self, text: str) -> None:
        self._length = len(text)
        self._tokens: list[_Token] = []
        self._next_index = 0
        for match in _TOKEN.finditer(text):
            if match.lastgroup == "invalid":
                raise self._build_syntax_error(match.start())
            if match.lastgroup != "space":
                self._tokens.append(_classify_token(match))
            if len(self._tokens) > 10 * MAX_CLAUSES:
                raise build_too_many_clauses_error()

    def parse_query(self) -> Group:
        group = self._parse_group(1) if self._tokens else Group([])
        if self._peek_kind():
            raise self._build_syntax_error()
        return group

    def _peek_kind(self, offset: int = 0) -> str:
        index = self._next_index + offset
        return self._tokens[index].kind if index < len(self._tokens) else ""

    def _consume_token(self) -> re.Match[str]:
        self._next_index += 1
        return self._tokens[self._next_index - 1].match

    def _consume_kind(self, *kinds: str) -> str:
        kind = self._peek_kind()
        if kind not in kinds:
            return ""
        self._next_index += 1
        return kind

    def _build_syntax_error(self, position: int | None = None) -> BadRequestError:
        if position is None:
            position = self._tokens[self._next_index].match.start() if self._peek_kind() else self._length
        reason = f"[query_string] cannot be parsed at character {position + 1}; escape reserved characters with \\"
        return BadRequestError(reason, type="parse_exception")

    def _parse_group(self, depth: int) -> Group:
        check_depth(depth)
        members: list[Member] = []
        while not members or self._peek_kind() not in ("", ")"):
            members.append(self._parse_term_run() or self._parse_member(depth, is_first=not members))
        return Group(members)

    def _parse_term_run(self) -> Member | None:
        """Consecutive plain terms are analysed as one text."""
        length = 0
        while self._peek_kind(length) == "term" and self._peek_kind(length + 1) not in (
            ":",
            "star",
            "distance",
            "boost",
            "and",
            "or",
        ):
            length += 1
        if length < 2:
            return None
        return Member(
            Text("words", " ".join(_unescape_text(self._consume_token()[0]) for _ in range(length))), is_run=True
        )

    def _parse_member(self, depth: int, *, is_first: bool) -> Member:
        conjunction = "" if is_first else self._consume_kind("and", "or")
        modifier = self._consume_kind("+", "-")
        field = None
        if self._peek_kind() in ("term", "star", "prefix", "wildcard") and self._peek_kind(1) == ":":
            field = _unescape_text(self._consume_token()[0])
            self._consume_token()
        kind = self._peek_kind()
        node: Node
        if self._consume_kind("("):
            node = self._parse_group(depth + 1)
            if not self._consume_kind(")"):
                raise self._build_syntax_error()
        elif kind == "range":
            node = _parse_range(self._consume_token())
        else:
            node = self._parse_text(kind)
        boost = 1.0
        for suffix in ("distance", "boost", "distance"):
            if self._peek_kind() == suffix == "boost":
                boost = float(self._consume_token()[0][1:])
            elif self._peek_kind() == suffix and isinstance(node, Text):
                node = self._parse_distance(node)
        return Member(node, conjunction, modifier, field, boost)

    def _parse_text(self, kind: str) -> Text:
        if kind not in ("term", "bare", "phrase", "regexp", "star", "prefix", "wildcard"):
            raise self._build_syntax_error()
        text = self._consume_token()[0]
        if kind == "regexp":
            return Text(kind, text[1:-1])
        if kind in ("star", "wildcard"):
            return Text("wildcard", text)
        if kind in ("phrase", "prefix"):
            return Text(kind, _unescape_text(text[kind == "phrase" : -1]))
        return Text("words", _unescape_text(text))

    def _parse_distance(self, node: Text) -> Text:
        match = self._consume_token()
        number = _DISTANCE.fullmatch(match[0])
        if node.kind == "words" and not number and match[0].upper() not in ("~", "~AUTO"):
            raise self._build_syntax_error(match.start())
        return Text("fuzzy" if node.kind == "words" else node.kind, node.text, int(number[1]) if number else None)


def _parse_range(match: re.Match[str]) -> Range:
    sides = {
        "gte" if match["opens"] == "[" else "gt": match["low"],
        "lte" if match["closes"] == "]" else "lt": match["high"],
    }
    return Range(
        {
            name: _unescape_text(bound[1:-1] if len(bound) > 1 and bound[0] == bound[-1] == '"' else bound)
            for name, bound in sides.items()
            if bound != "*"
        }
    )
