"""A rule's regex, and the plain text to search for before paying to compile or run it."""

import re
from collections.abc import Iterator
from functools import cached_property

Need = tuple[str, ...]  # every match holds one of these texts

_ATOM = re.compile(
    r"""(?: (?P<text>(?:[^\\()\[{.^$?*+|]|\\[^\w])+)
          | (?P<open>\((?:\?(?:P<\w+>|<?[=!]|[-a-z]*:))?)
          | \\. | \[(?:\\.|[^\]\\])+\] | [^(] )
        (?P<repeat>(?:[?*+]|\{[\d,]+\})\??)?""",
    re.VERBOSE,
)
_ESCAPED = re.compile(r"\\(.)")


class Pattern:
    """One regular expression of a rule, which is compiled only if a line might match."""

    def __init__(self, source: str) -> None:
        self.source = source

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.source, re.IGNORECASE)

    @cached_property
    def needs(self) -> list[Need]:
        """The texts, in lower case and most telling first, without which a line holds no match."""
        return _group(_ATOM.finditer(self.source))[0]

    def search(self, line: str, lower: str) -> re.Match[str] | None:
        for need in self.needs:
            if not any(map(lower.__contains__, need)):
                return None
        return self.regex.search(line)


def search(patterns: tuple[Pattern, ...], line: str) -> re.Match[str] | None:
    lower = line.lower()
    for pattern in patterns:
        if match := pattern.search(line, lower):
            return match
    return None


def _group(atoms: Iterator[re.Match[str]]) -> tuple[list[Need], bool]:
    """Return the needs of the atoms up to the closing bracket, and whether the group must occur."""
    branches: list[list[Need]] = [[]]
    required = True
    for atom in atoms:
        if atom["text"]:
            text = _ESCAPED.sub(r"\1", atom["text"]) if "\\" in atom["text"] else atom["text"]
            text = text[:-1] if atom["repeat"] else text
            if len(text) > 1 or not text.isascii():
                branches[-1].append((text.lower(),))
        elif atom["open"]:
            needs, occurs = _group(atoms)
            if occurs and atom["open"][-1] not in "=!":
                branches[-1] += needs
        elif atom[0] == "|":
            branches.append([])
        elif atom[0][0] == ")":
            required = atom["repeat"] in (None, "+")
            break
    if len(branches) == 1:
        return sorted(branches[0], key=_worth, reverse=True), required
    if not all(branches):
        return [], required
    return [tuple(dict.fromkeys(text for needs in branches for text in max(needs, key=_worth)))], required


def _worth(need: Need) -> int:
    return min(map(len, need)) - len(need) // 4
