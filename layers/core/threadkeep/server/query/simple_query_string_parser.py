"""The syntax of `simple_query_string`, which never fails: invalid syntax is ignored."""

import re
from collections.abc import Callable, Collection

from threadkeep.server.query.clauses import MATCH_ALL, Query
from threadkeep.server.query.limits import ClauseBudget, check_depth
from threadkeep.server.query.query_string_parser import Text

FLAGS = ("AND", "OR", "NOT", "PREFIX", "PHRASE", "PRECEDENCE", "ESCAPE", "WHITESPACE", "FUZZY", "NEAR")

_OPERATORS = {"AND": "+", "OR": "|", "PHRASE": '"', "PRECEDENCE": "()", "WHITESPACE": " \t\n\r"}
_ESCAPE = re.compile(r"\\(.?)", re.DOTALL)


class SimpleParser:
    """`build_leaf` makes the query for one term or phrase, or None when it has no words."""

    def __init__(
        self,
        text: str,
        flags: Collection[str],
        default: str,
        budget: ClauseBudget,
        build_leaf: Callable[[Text], Query | None],
    ) -> None:
        self._text, self._flags, self._default, self._budget, self._build_leaf = (
            text,
            flags,
            default,
            budget,
            build_leaf,
        )
        self._operators = "".join(operators for flag, operators in _OPERATORS.items() if flag in flags)
        escape = r"\\.?|" if "ESCAPE" in flags else ""
        character = f"[^{re.escape(self._operators)}]" if self._operators else "."
        stop = "(?!~)" if "FUZZY" in flags else ""
        self._term = re.compile(f"(?:{escape}.)(?:{escape}{stop}{character})*+", re.DOTALL)
        self._distance = re.compile(f"~({character}*)", re.DOTALL)
        self._phrase = re.compile(f'"((?:{escape}[^"])*+)"', re.DOTALL)
        self._closing: dict[int, int] = {}
        open_positions = []
        for match in re.finditer(f"{escape}[()]", text, re.DOTALL):
            if match[0] == "(":
                open_positions.append(match.start())
            elif match[0] == ")" and open_positions:
                self._closing[open_positions.pop()] = match.start()
        # Whether the last group that was parsed is a `bool` of the caller's operators, or one term.
        self.is_combination = False
        self.last_term: Text | None = None

    def parse_group(self, position: int, end: int, depth: int = 1) -> Query | None:
        check_depth(depth)
        root: Query | None = None
        operation = previous = None
        is_negated = is_combined = False
        while position < end:
            character = self._text[position]
            branch = None
            is_operator = character in self._operators
            if character == "-" and "NOT" in self._flags:
                is_negated, position = not is_negated, position + 1
                continue
            self.is_combination = False
            if is_operator and character == "(" and self._closing.get(position, end) < end:
                closing = self._closing[position]
                if closing == position + 1:
                    operation = None
                branch, position = self.parse_group(position + 1, closing, depth + 1), closing + 1
            elif is_operator and character == '"' and (phrase := self._phrase.match(self._text, position, end)):
                if not phrase[1]:
                    operation = None
                branch, position = self._read_phrase(phrase, end)
            elif is_operator:
                if character in "+|" and root and not operation:
                    operation = "must" if character == "+" else "should"
                position += 1
            else:
                branch, position = self._read_term(position, end)
            if branch:
                if is_negated:
                    self._budget.add_clauses()
                    branch = {"bool": {"must_not": [branch], "should": [MATCH_ALL]}}
                operation = operation or self._default
                if root is None:
                    root, is_combined = branch, self.is_combination or is_negated
                elif operation == previous:
                    root["bool"][operation].append(branch)
                else:
                    depth += 1
                    check_depth(depth)
                    root, previous, is_combined = {"bool": {operation: [root, branch]}}, operation, True
                operation = None
            is_negated = False
        self.is_combination = is_combined
        return root

    def _build_term(self, term: Text) -> Query | None:
        if query := self._build_leaf(term):
            self.last_term = term
        return query

    def _unescape_text(self, text: str) -> str:
        return _ESCAPE.sub(r"\1", text) if "ESCAPE" in self._flags else text

    def _read_distance(self, position: int, end: int) -> tuple[int | None, int]:
        match = self._distance.match(self._text, position, end)
        if not match:
            return None, position
        digits = match[1] or "2"
        return int(digits) if digits.isdecimal() and len(digits) < 10 else 0, match.end()

    def _read_phrase(self, phrase: re.Match[str], end: int) -> tuple[Query | None, int]:
        slop, position = self._read_distance(phrase.end(), end) if "NEAR" in self._flags else (None, phrase.end())
        return self._build_term(Text("phrase", self._unescape_text(phrase[1]), slop)) if phrase[1] else None, position

    def _read_term(self, position: int, end: int) -> tuple[Query | None, int]:
        match = self._term.match(self._text, position, end)
        assert match is not None
        text = self._unescape_text(match[0])
        edit_distance, position = self._read_distance(match.end(), end)
        if edit_distance:
            return self._build_term(Text("fuzzy", text, edit_distance)), position
        unescaped_end = _ESCAPE.sub("x", match[0])[-1] if "ESCAPE" in self._flags else text[-1]
        if edit_distance is None and "PREFIX" in self._flags and len(text) > 1 and unescaped_end == "*":
            return self._build_term(Text("prefix", text[:-1])), position
        return self._build_term(Text("words", text)) if text else None, position
