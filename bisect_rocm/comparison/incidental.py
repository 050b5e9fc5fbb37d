"""The parts of a line that say where, when and how fast a program ran, and not what it computed."""

from __future__ import annotations

import re

from bisect_rocm.comparison.weights import ALARM, RESULT

_NUMBER = r"[-+]?\d{1,20}(?:,\d{3}){0,6}(?:\.\d+)?(?:e[-+]?\d+)?"
_TIME = r"(?:[mun\u00b5\u03bc]?s|[mun]?secs?|(?:milli|micro|nano)?seconds?|minutes?|mins|hours?|cycles|ticks)"
_RATE = r"(?:[a-z]{0,12}(?: ?/ ?| per )(?:s|sec|second|min)|[kmgtp]?(?:flop|hz|bps)s?|[gt]ops|fps|tps|qps)"
_UNIT = rf"(?:{_RATE}|{_TIME}(?:/\w+)?|[kmgt]i?b(?:ytes)?|°c)"
# What a measurement is called, in a label or at the head of a table's column.
_MEASURED = (
    r"(?:(?:wall|run|cpu|gpu|up|total)?time|timing|timestamp|elapsed|took|duration|latency|eta|throughput"
    r"|speed(?:up)?|(?:alg|bus)?bw|bandwidth|[gt]flops?|fps|tps|mfu|(?:max|peak)?(?:mem(?:ory)?|v?ram|rss)"
    r"|allocated|reserved|utili[sz]ation|[mun]s|secs?|seconds|[kmg]i?b|per[ _]s(?:ec(?:ond)?)?"
    r"|[a-z]{1,12}/s(?:ec)?)"
)
_FILLER = r"(?:used|usage|free|total|peak|taken|spent|avg|mean|min|max|bytes|available|is|was|of|per[ _]\w+)"
_LEAD_IN = rf"(?:[ _.-]{_FILLER}){{0,3}}(?: ?[(\[][\w/%]{{1,12}}[)\]])?[\s:=\"'(#~]{{0,40}}"
_PRODUCT = r"(?:rocm|hip|hsa|cuda|(?:py)?torch|tensorflow|jax|python|clang|llvm|gcc|ubuntu|miopen|[nr]ccl)"
_MONTH = r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|oct(?:ober)?"
_MONTH += r"|(?:sep|nov|dec)(?:t?ember)?)"
_DAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
_CLOCK = (
    r"\d{1,3}:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[ap]m\b)?(?:z\b| ?[-+]\d\d:?\d\d\b| (?-i:[A-Z]{1,3}T|UTC)\b)?"
)
_MINUTES = r"(?:\d{1,3}h ?)?\d{1,4}m(?:in)? ?\d+(?:\.\d+)?s\b"
_SUFFIX = r"(?:[-+~.]?[a-z0-9]+(?:[-+~._][a-z0-9]+){0,12})?"

_MEASUREMENTS = (
    rf"{_MEASURED}{_LEAD_IN}(?:{_CLOCK}|{_MINUTES}|{_NUMBER}(?: ?{_UNIT}\b)?"
    rf"(?: ?/ ?{_NUMBER}(?: ?{_UNIT}\b)?)?)",
    rf"{_MEASURED} (?:over|to|for|in|on|vs\.?|of)(?: [a-z]\w{{0,20}}){{1,3}}(?= ?[:=]){_LEAD_IN}{_NUMBER}"
    rf"(?: ?{_UNIT}\b)?",
    _MINUTES,
    r"\d{1,6}\.\d+x\b",
    rf"{_NUMBER}(?: ?(?:±|\+/?-|/) ?{_NUMBER})? ?{_UNIT}(?![\w/]| ?=)",
    # A progress bar with its share.
    r"\d{1,3}%\|[^|]{0,200}\|",
)
_CIRCUMSTANCES = (
    rf"{_DAY}(?:{_MONTH} +\d\d?,?(?: \d{{4}})?|\d\d? {_MONTH} \d{{4}})"
    rf"(?: +{_CLOCK}(?: \d{{4}}\b)?)?(?![\w.])",
    rf"(?:\d{{4}}[-/]\d\d[-/]\d\d(?:[t _]{_CLOCK})?|(?-i:[IWEF])\d{{4}} {_CLOCK} +\d+|{_CLOCK}(?![\w.]))",
    rf"(?:p?pid|tid|process|port|job(?:[ _]?id)?){_LEAD_IN}(?:0x[0-9a-f]+|\d+)|(?<=\", )line \d+",
    # Addresses, but not the 8 or 16 digits of a checksum.
    r"(?P<address>0x(?:0000)?[0-9a-f]{9,12}\b)",
    r"(?:at|addr(?:ess)?|ptr|pointer|handle)[ :=]{1,3}(?:0x[0-9a-f]+|\(nil\))|(?<=:)(?:sramecc|xnack)[+-]",
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|gpu-[0-9a-f]{16}\b",
    r"(?<![/)\]])(?:[a-z]{2,8}:/|~|\.{1,2})?/(?=[a-z_./])[^\s,;='\"()\[\]<>]+",
    r"(?<![/+-])[a-z_][\w.+-]{0,80}/[\w.+-]{1,80}/[^\s,;='\"()\[\]<>]+",
    rf"{_PRODUCT}[ :=]{{1,3}}\d{{4,9}}(?![\w.])",
    r"(?<![+-])[\w+-]{1,80}\.(?:so(?:\.\d+)*|(?:[ch](?:pp|c|xx)?|cuh?|hip|py|rs|go|f90|sh)\s?[:(]\s?\d+)\b",
    rf"v?\d{{1,9}}(?:\.\d+){{2,5}}{_SUFFIX}|(?:{_PRODUCT}[ :=_-]{{0,3}}v?|v)\d+\.\d+{_SUFFIX}",
)
# Nothing here starts inside a word or a number, though it may after an underscore, as in `step_time`.
_INCIDENTAL = re.compile(
    rf"(?<![^\W_])(?<!\d\.)(?:(?P<measurement>{'|'.join(_MEASUREMENTS)})|{'|'.join(_CIRCUMSTANCES)})", re.I
)
_COLUMN = re.compile(rf"(?i)(?<![^\W_]){_MEASURED}(?![^\W_])")
# Releases call one GPU by different names, but it matters whether there is one.
_GPU = re.compile(
    r"(?:AMD )?(?:Radeon|Instinct|Ryzen)(?:\(TM\))?(?: (?:[A-Z0-9][\w/-]*\b(?![:=.]\S| ?=)|w/))*"
)
_BANNER = re.compile(
    r"(?i)(?<![a-z])(?:(?!(?:con|in|di)version)[a-z]{0,40}version|revision|commit|built (?:with|on)|release"
    r"|(?:build|driver|firmware|vbios)(?=\"? ?[:=]))\b"
    r"[\"']?\s*[:=]?\s*[^\s:]*"
)
# How many characters before a value its label may start.
_LABEL = 16
_CLAUSE = re.compile(r"[^,;|]+")
_LABELLED = re.compile(r"=|:\s")


def without_incidentals(line: str) -> tuple[str, bool]:
    """Blank them, and leave the rest in its place. The second result says whether a measurement was one."""
    measured = False

    def blank(match: re.Match[str]) -> str:
        nonlocal measured
        if match["address"] and RESULT.search(line[max(0, match.start() - _LABEL) : match.start()]):
            return match[0]
        measured |= match.lastgroup == "measurement"
        return " " * len(match[0])

    if _BANNER.search(line):
        line = _CLAUSE.sub(_without_banner, line)
    line = _GPU.sub(lambda match: "GPU".ljust(len(match[0])), line)
    return _INCIDENTAL.sub(blank, line), measured


def names_a_measurement(heading: str) -> bool:
    return bool(_COLUMN.search(heading))


def _without_banner(clause: re.Match[str]) -> str:
    """Blank a clause that gives a version. If it says more, only the version goes."""
    text = clause[0]
    if not _BANNER.search(text) or ALARM.search(text):
        return text
    rest = _BANNER.sub(lambda match: " " * len(match[0]), text)
    says_more = RESULT.search(rest) or _LABELLED.search(text, max(m.end() for m in _BANNER.finditer(text)))
    return rest if says_more else " " * len(text)
