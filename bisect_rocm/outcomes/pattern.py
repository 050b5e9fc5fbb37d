"""A rule's regex, and the plain text to search for before paying to compile or run it."""

import re
from collections.abc import Iterator
from functools import cached_property

Need = tuple[str, ...]  # every match holds one of these texts

_ATOM = re.compile(
    r"""(?: (?P<text>(?:[^\\()\[{.^$?*+|]|\\[^\w])+)
          | \(\?:(?P<words>[\w ?|-]+)\)
          | \[(?P<marks>[:=?]+)\]
          | (?P<open>\((?:\?(?:P<\w+>|<?[=!]|[-a-z]*:))?)
          | (?:\\\w|\[(?:\\.|[^\]\\])+\]|[.^$]) (?:\\\w|[.^$?*+]|\{[\d,]+\})* | [^(] )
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
    def needs(self) -> list[list[Need]]:
        """For each alternative, the texts in lower case without which a line holds no match of it."""
        return _group(_ATOM.finditer(self.source))[0]

    def search(self, line: str, lower: str) -> re.Match[str] | None:
        holds = lower.__contains__
        for needs in self.needs:
            for need in needs:
                if not any(map(holds, need)):
                    break
            else:
                return self.regex.search(line)
        return None

    def matches(self, line: str) -> Iterator[re.Match[str]]:
        return self.regex.finditer(line) if self.search(line, line.lower()) else iter(())


def search(patterns: tuple[Pattern, ...], line: str) -> re.Match[str] | None:
    lower = line.lower()
    for pattern in patterns:
        if match := pattern.search(line, lower):
            return match
    return None


def _group(atoms: Iterator[re.Match[str]]) -> tuple[list[list[Need]], bool]:
    """Return the needs of each alternative up to the closing bracket, and whether the group must occur."""
    branches: list[list[Need]] = [[]]
    for atom in atoms:
        text, words, marks, opened, repeat = atom.groups()
        if text:
            text = _ESCAPED.sub(r"\1", text) if "\\" in text else text
            text = text[:-1] if repeat else text
            if len(text) > 1 or not text.isascii():
                branches[-1].append((text.lower(),))
        elif words:
            stems = [word[: word.find("?") - 1] if "?" in word else word for word in words.lower().split("|")]
            if repeat in (None, "+") and all(stems):
                branches[-1].append(tuple(stems))
        elif marks and not repeat:
            branches[-1].append(tuple(marks))
        elif opened:
            inner, occurs = _group(atoms)
            if occurs and opened[-1] not in "=!" and all(inner):
                branches[-1] += _either(inner) if inner[1:] else inner[0]
        elif atom[0] == "|":
            branches.append([])
        elif atom[0][0] == ")":
            return branches, repeat in (None, "+")
    return branches, True


def _either(branches: list[list[Need]]) -> list[Need]:
    """Join the alternatives' most telling needs into one, and their next most telling into another."""
    ranked = [sorted(needs, key=_worth)[-2:] if needs[1:] else needs for needs in branches]
    return list(dict.fromkeys(tuple(text for needs in ranked for text in needs[end]) for end in (-1, 0)))


def _worth(need: Need) -> int:
    return min(map(len, need)) - len(need) // 4
