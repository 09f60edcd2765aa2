"""Finds errors in a custom pattern that is valid RE2 but cannot match what its author intended."""

import re

# Tabs and line breaks are allowed: the character and its RE2 escape match the same text.
_INVISIBLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u200b\ufeff]")
_TOKEN = re.compile(
    r"""(?P<non_consuming>\\[bBAz] | \\Q.*?(?:\\E|\Z) | \(\?[a-zA-Z-]*[:)])
      | (?P<preserved>\\\\ | \[:[a-z]{4,6}:\])
      | \[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]])*+\] | \\[pPx]\{[^}]*\} | \\.""",
    re.VERBOSE | re.DOTALL,
)
_MULTILINE_FLAG = re.compile(r"\(\?[a-zA-Z]*m")
_DELIMITED = re.compile(r"/(?:(?:\^|\\b).*/[a-z]*|.*/[gim]{1,3})", re.DOTALL)
# These two are matched against the result of `_simplify_token`.
_IMPOSSIBLE_ANCHOR = re.compile(r"\$\w(?![?*]|\{0)|\w\^")
_SYNTAX_RULES = (
    (
        re.compile(r"^\\\\b|\\\\b$|\\\\[dsw][{+*]"),
        r"is escaped twice: RE2 reads \\ as a literal backslash. Remove one level of escaping, or write [\\] for one",
    ),
    (
        re.compile(r"\{(?:,\d+| +\d+(?:, *\d*)? *|\d+ +(?:, *\d*)? *|\d+, +\d* *|\d+,\d* +)\}"),
        "has a repetition that RE2 reads as literal text: write it as {0,3}, with a minimum and no spaces",
    ),
    (re.compile(r"\[:[a-z]+:\]"), "has a POSIX class that needs a second pair of brackets, as in [[:digit:]]"),
)


def find_lint_error(pattern: str) -> str | None:
    """The first error, as the predicate of an error message. It never quotes `pattern`, which may be sensitive."""
    if invisible := _INVISIBLE.search(pattern):
        code_point = ord(invisible[0])
        advice = (
            r"JSON reads \b as a backspace, so write \\b for a word boundary"
            if invisible[0] == "\b"
            else rf"remove it, double the backslash that produced it, or write \x{{{code_point:X}}} to match it"
        )
        return f"has the invisible character U+{code_point:04X} at character {invisible.start() + 1}: {advice}"
    if pattern.endswith(("\n", "\r")):
        return r"ends with a line break: remove it, or write [\n] to match one"
    if _DELIMITED.fullmatch(pattern):
        return r"is enclosed in slashes: remove them and write flags as (?i), or write \/ to match a leading slash"
    simplified = _TOKEN.sub(_simplify_token, pattern)
    if _IMPOSSIBLE_ANCHOR.search(simplified) and not _MULTILINE_FLAG.search(pattern):
        return r"has an anchor that can never match: write \$ or \^ for the literal character"
    return next((message for rule, message in _SYNTAX_RULES if rule.search(simplified)), None)


def _simplify_token(token: re.Match[str]) -> str:
    """`x` for an escape or class that consumes one character, and `~` for a token that may consume none."""
    return token["preserved"] or ("~" if token["non_consuming"] else "x")
