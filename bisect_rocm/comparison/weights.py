"""How likely a line is to be the symptom that a user is after, by its words."""

from __future__ import annotations

import re
from enum import IntEnum


class Weight(IntEnum):
    """What a difference looks like, from the least likely symptom to the likeliest."""

    NOTICE = 0
    TEXT = 1
    NUMBER = 2
    # The least drift changes a checksum, so a result that changes plainly says more.
    CHECKSUM = 3
    RESULT = 4
    ERROR = 5


def _any_word(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?i)(?<![a-z])(?:{words.replace(' ', '|')})(?![a-z])")


ALARM = _any_word(
    r"[a-z]{0,40}(?:error|exception)s? traceback fail(?:s|ed|ures?)? mismatch(?:es|ed)? wrong incorrect"
    r" invalid corrupt(?:ed|ion)? false fatal nan inf diverged differs? unexpected cannot bad \u274c \u2717"
)
RESULT = _any_word(
    r"results? out(?:puts?)? answer loss acc(?:uracy)? (?:check)?sum hash digest crc\d* md5 sha\d* norm"
    r" mean err(?:ors?)? diff residual score perplexity ppl energy values? got expected correct ok"
    r" pass(?:ed)? true valid verif[a-z]+ checks? match(?:es)? pred(?:ict[a-z]+)? logits tensor array total"
    r" status text generated response completion reply"
)
_CHECKSUM_WORDS = r"checksum hash digest fingerprint crc\d* md5 sha\d*"
CHECKSUM = _any_word(_CHECKSUM_WORDS)
# Whole numbers in such a line are not rounded, so no tolerance applies.
EXACT = _any_word(f"{_CHECKSUM_WORDS} count nonzeros? nnz index argm(?:ax|in) ids?")
# What a model prints once its numbers are wrong: one sign or word over and over, or broken characters.
GARBLED = re.compile(r"([a-zA-Z!?])\1{7}|\b([^\W\d]+)(?: \2\b){3}|\ufffd")
NOTICE = _any_word(
    r"[a-z]{0,40}warn(?:ing)?s? note notice hint debug deprecat[a-z]+ experimental fall(?:ing)?.?back"
    r" retrying ignor(?:ed|ing) using.(?:the.)?defaults?"
)
_SETTING = _any_word(
    r"info using use selected algo(?:rithm)? solver backend kernels? tun(?:ed|ing) cached? workspace config"
    r" load(?:ed|ing) compil[a-z]+ found devices? driver threads? blocks? enabled disabled seed"
    r" graph splits buffers?"
)


def weight_of(line: str, *, is_number: bool = False, is_new: bool = False) -> Weight:
    """Weigh a line that changes in a number, that only the bad side prints, or else that it lacks."""
    if NOTICE.search(line):
        return Weight.NOTICE
    alarm, result = ALARM.search(line), RESULT.search(line)
    if _SETTING.search(line) and not result and (not alarm or alarm[0].lower() == "false"):
        return Weight.NOTICE
    if is_new:
        return Weight.ERROR if alarm else Weight.TEXT
    if CHECKSUM.search(line):
        return Weight.CHECKSUM
    return Weight.RESULT if result or alarm else Weight.NUMBER if is_number else Weight.TEXT
