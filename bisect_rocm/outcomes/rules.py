"""Loads rules.yaml, whose header describes the fields."""

import re
from dataclasses import dataclass, fields
from functools import cache
from importlib.resources import files
from typing import Any

import yaml

from bisect_rocm.outcomes.measured_error import is_large
from bisect_rocm.outcomes.pattern import Pattern, search

_WORD = re.compile(r"<<(\w+)>>")


@dataclass(frozen=True, eq=False)
class Rule:
    """One wording of an outcome."""

    id: str
    outcome: str
    explanation: str
    hint: str
    patterns: tuple[Pattern, ...] = ()
    unless: tuple[Pattern, ...] = ()
    cancelled_by: tuple[Pattern, ...] = ()
    exit_codes: tuple[int, ...] = ()
    signature: str = ""
    family: str = ""
    anywhere: bool = False
    warning: bool = False
    despite_status: bool = False
    measured: bool = False
    first: bool = False
    vague: bool = False

    def match(self, line: str) -> re.Match[str] | None:
        if self.measured:
            matches = (each for pattern in self.patterns for each in pattern.matches(line))
            match = next(filter(is_large, matches), None)
        else:
            match = search(self.patterns, line)
        return None if match is None or search(self.unless, line) else match


@dataclass(frozen=True)
class Rules:
    """All that rules.yaml holds."""

    by_id: dict[str, Rule]  # in the file's order, which is their priority
    harmless: tuple[Pattern, ...]
    aftermath: tuple[Pattern, ...]
    fatal: tuple[Pattern, ...]
    not_fatal: tuple[Pattern, ...]
    progress: tuple[Pattern, ...]
    launcher: tuple[Pattern, ...]
    gave_status: tuple[Pattern, ...]
    incidental: tuple[Pattern, ...]
    generic: tuple[Pattern, ...]
    tally: tuple[Pattern, ...]
    goes_on: tuple[Pattern, ...]
    recovery: tuple[Pattern, ...]
    all_passed: tuple[Pattern, ...]


@cache
def load_rules() -> Rules:
    text = files("bisect_rocm.outcomes").joinpath("rules.yaml").read_text(encoding="utf-8")
    data = _plain(yaml.compose(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)))

    def spelled(source: str) -> str:
        return _WORD.sub(lambda word: f"(?:{spelled(data['words'][word[1]])})", source)

    @cache
    def pattern(source: str) -> Pattern:
        return Pattern(spelled(source))

    def rule(entry: dict[str, Any]) -> Rule:
        for key in ("patterns", "unless", "cancelled_by"):
            entry[key] = tuple(map(pattern, entry.get(key, ())))
        entry["exit_codes"] = tuple(map(int, entry.get("exit_codes", ())))
        flags: dict[str, Any] = {key: True for key, value in entry.items() if value == "true"}
        return Rule(**entry | flags)

    lists = [field.name for field in fields(Rules)[1:]]
    return Rules(
        {entry["id"]: rule(entry) for entry in data["rules"]},
        *(tuple(map(pattern, data[key])) for key in lists),
    )


def _plain(node: Any) -> Any:
    """Turn a node into lists, dicts and strings, in a third of the time that `yaml.load` takes."""
    if isinstance(node, yaml.MappingNode):
        return {key.value: _plain(value) for key, value in node.value}
    return node.value if isinstance(node.value, str) else list(map(_plain, node.value))
