"""Reduces a line to what stays the same from run to run and from release to release."""

import re
from collections.abc import Sequence
from functools import lru_cache

from bisect_rocm.outcomes.deferred import deferred

_MAX_LENGTH = 240

_PREFIX = deferred(
    r"""^(?: [\s|>"*]+
      | :\d:\S+\s*:\s*\d+\s*:\s*\d+\ us:(?:\ +\d+\s*:)?         # the HIP runtime's log
      | \[[^\]]{0,80}\d[^\]]{0,80}\]:? | \([^)]{0,60}pid=\d+\)  # ranks, pids and times
      | <std(?:out|err)>: | \d+:(?=\s)                         # the labels of mpirun and srun
      | \[(?:ERROR|FATAL|CRITICAL)\s*\] | (?:ERROR|CRITICAL)(?=\ \d\d-) | [EF](?:\d{4})?\s
      | (?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),?\ | (?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\ +(?=\d)
      | (?:time=)?\d[\d:.,/TZ+-]*(?=\s|$)
      | [\w./+-]+\.\w{1,3}:\d+(?::\d+)?[:\]]
    )+""",
    re.VERBOSE,
)
_BLANKS = [
    (deferred(pattern), replacement)
    for pattern, replacement in (
        (r"\[(?:pid|tid):[^\]]{0,60}\]", ""),
        (r"(?<![\w.~/+@-])[\w.~/+@-]*?([\w+-]+\.so)(?:\.\d+)*\b", r"\1"),  # a library keeps its name
        (r"(?<![\w.~/+@-])(?:[\w.~+@-]*/[\w.~+@-]+/|\.{0,2}/(?=[\w.]))[\w.~/+@=-]*", "<path>"),
        (r"\b[A-Z]:\\[^\s:'\"]+", "<path>"),
        (r"(?<![\w./+-])[\w./+-]+\.(?:[ch](?:pp|c|xx)?|cuh?|hip|cl|inl|py|rs|go|f90|sh|o)\b(?!\.)", "<path>"),
        (r"<path>(?:\s?:\s?\d+|\(\d+\)|,? line \d+)+", "<path>"),
        (
            r"\b0[xX][0-9a-fA-F]+\b|\(nil\)|(?<![\w.])(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{8,}(?:-[0-9a-f]{4,})*\b",
            "N",
        ),
        (r"\b(?:tmp|temp)(?:[._-][\w-]{6,}|(?=[a-z_]*\d)\w{6,}|(?<=tmp)\w{8}\b)|(?<=comgr-)[\w-]+", "<tmp>"),
        (
            r"(?i)(?:\bv|(?<=rocm)|(?<=hip))\d+(?:\.\d+)+(?:[-+~][\w.]+)*|(?<![\w.])\d+(?:\.\d+){2,}(?:[-+~][\w.]+)*",
            "N",
        ),
        (r"(?i)\b(pid|tid|rank|worker|thread|node|gpu)[_-]?\d+\b", r"\1 N"),
        (r"\b\d{4}-\d\d-\d\dT[\d:.,+Z-]+", "N"),
        # Digits inside a name (float16, gfx803) stay, and so does an error's code.
        (
            r"(?i)((?:(?<![a-z])(?:(?:exit|return|error|err)?code|status|errno)|error_t"
            r"|(?:hip|cuda|hsa|cl|blas|miopen) ?error)[ :=(]{1,3}-?\d{1,4}\b(?!\.\d)|returned -?\d{1,4}\W*$)"
            r"|(?<!\w)(?<!\w\.)[-+]?\d+(?:[.,x]\d+)*(?:e[-+]?\d+)?(?: ?(?:[kmgt]i?b?|bytes?|b|[mun]?s)\b)?",
            r"\1\0",
        ),
        (r"(?<=\d)\x00", ""),
        (r"\x00", "N"),
        (r"N(?:, ?N\b)+", "N"),
        (r"\s+", " "),
    )
]
_ASSERTION = deferred(r"Assertion [`'\u2018].+['\u2019] failed|GGML_ASSERT\(.+\) failed")

_ADDRESS = deferred(r"0x[0-9a-f]+|(?<![\w.~/+-])[\w.~+-]*/[\w.~/+-]+|(?<![\w.])(?=[a-f]*\d)[0-9a-f]{8,}\b")
_NUMBER = deferred(r"\d+(?:\.\d*)?(?:e[-+]?\d+)?|\b(?:nan(?:\(ind\))?|inf(?:inity)?)\b")
_NOT_FINITE = deferred(r"\b(?:nan|inf(?:inity)?)\b")
_FILLER = deferred(r"[\W_]+")

_PYTHON_FRAME = deferred(r'\s+File "(?!.*(?:-packages/|/lib/python|<frozen))[^"]*", line \d+ in (\S+)')
_NATIVE_FRAME = deferred(
    r"(?:/|^)(lib[\w+]+)[\w.+-]*\.so[.\d]*\(\S*\) ?\[0x|^#\d+ .* from \S*/(lib[\w+]+)[\w.+-]*\.so"
)
# These deliver or report a signal, whoever caused it.
_BYSTANDER = deferred(r"lib(?:c|pthread|stdc\+\+|gcc_s|ucs|mpi|open|gfortran|SegFault|asan)")


@lru_cache(maxsize=1 << 14)  # a judge asks again for each failing test at every step
def signature_of(text: str) -> str:
    """Return the text without log prefixes, addresses, paths, line numbers, pids, times and sizes."""
    if assertion := _ASSERTION.search(text):
        return assertion[0][:_MAX_LENGTH]  # source code, so its numbers are part of the bug's name
    text = _PREFIX.sub("", text) or text
    for pattern, replacement in _BLANKS:
        text = pattern.sub(replacement, text)
    return text.strip(' "')[:_MAX_LENGTH]


def crash_site(tail: Sequence[str]) -> str:
    """Where a stack dump puts a crash: the user's innermost Python function, or else the innermost library.

    The functions inside frameworks and libraries are left out, since their names change between releases.
    """
    current = next((index for index, line in enumerate(tail) if line.startswith("Current thread 0x")), 0)
    for line in tail[current:]:
        if current and line.startswith("Thread 0x"):
            break
        if frame := _PYTHON_FRAME.match(line):
            return frame[1]
    for line in tail:
        if ".so" in line and (frame := _NATIVE_FRAME.search(line)):
            library = frame[1] or frame[2]
            if not _BYSTANDER.fullmatch(library):
                return library
    return ""


def shape_of(line: str) -> str:
    """Return the words of a line, with one mark for each value. Two runs print one step in one shape."""
    return _FILLER.sub("", _NUMBER.sub("0", _ADDRESS.sub("0", line[:400].lower())))


def kind_of(line: str) -> str:
    """Return the shape of a line, and which of its values are not finite."""
    return shape_of(_NOT_FINITE.sub("notfinite", line[:400].lower()))
