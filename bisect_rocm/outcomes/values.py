"""Tells a NaN or Inf that is a computed value from one that is a word, a setting or a limit."""

import re

from bisect_rocm.outcomes.deferred import deferred

# Starts with a literal each, which the regex engine finds quickly in a lower-cased block.
SPOTS = (
    re.compile(rb"nan(?:(?![a-hk-pr-z_])|(?<=[:=] nan)|(?<==nan))"),
    re.compile(rb"inf(?:inity)?(?![a-z_])"),
)

_TOKEN = deferred(
    r"(?:(?<![\w./\\$@<-])|(?<=\d/)(?=nan(?:\s|$)))[-+]?(?:1\.#)?(?:(?P<nan>[qs]?nan[qij]?(?:\(\w{1,18}\))?)|inf(?:inity)?)"
    r"(?=$|[\s,;|)\]}'\"!]|\.0?(?!\w)|\d{4}-\d\d-|[-+]nan|/(?:\d|nan)|%|\u2502|:\s*$"
    r"|(?-i:(?<=nan)(?:[A-Z][A-Za-z]{2}|\[|\d+/\d)))",
    re.IGNORECASE,
)


def _words(words: str) -> re.Pattern[str]:
    return deferred(rf"(?<![a-z])(?:{'|'.join(words.split())})(?:e?s)?(?![a-z])")


_RESULT = _words(
    r"""[a-z]*loss result res output out [a-z]*sum total mean avg average std var variance [a-z]*norm grad
    gradient err error diff difference residual value val answer dot product logit perplexity ppl energy
    [rn]*mse mae rms got actual computed prediction pred activation accuracy acc score cost gemm [cxyz]
    gnorm nll kl kld entropy objective obj resid psum rel abs delta deviation similarity cos cosine logprob
    lse latent embedding hidden weight bias tensor determinant eigenvalue integral solution pressure etot"""
)
_SETTING = _words(
    """best lowest initial init start starting previous prev limit threshold thresh tol tolerance bound clip
    clipping clamp cap default fill pad padding missing mask masked sentinel timeout patience budget range
    allowed expected ord type mode policy psnr snr sqnr rate speed throughput eta bandwidth remaining
    test.?case alpha beta supports? supported time latency elapsed duration ms fps [gt]flops speedup power fan
    util utilization usage progress ratio author name user lang language version null na"""
)
_PLACEHOLDER = _words("best default fill pad padding missing sentinel expected previous prev")
_TIMING = _words("time latency elapsed duration ms fps speed throughput bandwidth")
_EXTREME = _words("min max minimum maximum")
_MEASURED = _words("err error diff difference residual abs output result logit")
_NO_DATA = deferred(
    r"\[ +(?:RUN|OK|SKIPPED) +\]|::\S+ +(?:PASSED|SKIPPED|XFAIL)|\bPASSED +\S+::|\.\.\. ok$"
    r"|^\s*(?:\d+ +\| )?#\s*(?:define|if)"
    r"|\b(?:Namespace|\w*Config|\w*Arguments|\w*Args|\w*Params|Box|\w*Classifier|\w*Regressor|\w*Imputer)\("
    r"|, +count: 0\b|<\?, \?it/s"  # an average over nothing, and a progress bar before its first step
    r"|(?i:\b(?:usage|example|e\.g\.)[: ])"
)
_NONE_COUNTED = deferred(r"(?i)\b(?:has|have|with|found|contains) 0 nan\b")
_LABEL = deferred(r"([^,;|:={(\t]{0,60}(?:\([^()]{0,30}\))?)\s*(?:[:=]|=>|->)\s*(?:\w*\()?[\s'\"]*$")
_HAS_LABEL = deferred(r"[:=>]\s*(?:\w*\()?[\s'\"]*$")  # far cheaper to rule out than _LABEL
_VERB = deferred(r"([\w ]{1,40}) (?:is|was|are|became|becomes|went|turned|diverged to|returned|of)\s+$")
_NAME = deferred(r"([\w/.]{1,40})(?:\[\d+\]|\([\w ]{0,12}\)|[\])'\"])?,?(?:\s+[|-]?\s*|\s*\|\s*|\s*\()$")
_NUMBER = r"[-+]?(?:\d[\d.]*(?:e[-+]?\d+)?%?|nan|inf)"
_IN_LIST = deferred(rf"(?:(?:^|[\s=:(])\[+|(?:tensor|array)\(|(?:^|[\s\[(,]){_NUMBER},|\.\.\.,?|\[\d+\])\s*$")
_IN_ROW = deferred(rf"(?:^|(?:^|[\s\[,|]){_NUMBER}(?=[\s|]))[\s|]*$")
_ROW_GOES_ON = deferred(rf"\s*(?:$|[\]|]|,\s*(?:$|\[)|,?\s*{_NUMBER}(?![a-z])|,?\s*\.\.\.)")
_VALUE_ENDS = deferred(
    r"\s*(?:$|[^\sa-z:=]|[\w/.]+(?: \w+)?\s*[:=]|\w+ [-+]?\d|(?:at|in|on|vs|expected|but)\b"
    r"|(?:k|ry|ev|ha|pa|bar|[km]?j(?:/mol)?|kcal/mol)\s*$)"
)
_IS_RATE = deferred(r"\s*(?:%|[mun]?s\b|sec|tokens? per|\S{1,10}/s|[gtm]flop|fps|db\b)")
_IS_INTERVAL = deferred(r"[\[(]\s*(?:-inf|-?[\d.]+)\s*,\s*\+?inf\s*[\])]")
_IMPROVES = deferred(r"\s*(?:-+>|=>|\u2192|to )\s*-?\d")
_COMPARED = r"(?:!=|==|vs\.?|<=?|>=?)"
_AFTER_NUMBER = deferred(rf"\d\)?\s*{_COMPARED}\s*$")
_BEFORE_NUMBER = deferred(rf"\s*{_COMPARED}\s*{_NUMBER}(?![a-z])")
_TUPLE = deferred(rf"\s*,\s*{_NUMBER}\s*[,)]")
_AVERAGED = deferred(r"[a-z][:=]? ?[-+]?\d*\.\d+ ?\($")  # a meter prints "latest (average)"
_CSV_GOES_ON = deferred(rf", ?{_NUMBER}(?:,|$)")
_CELL = deferred(r"[-+(]?\d[\d.,/:e+-]*[a-z%]?\)?,?|-?nan,?")
_NAN_CELL = deferred(r"(?<![^\s|,;\u2502])[-+]?nan(?![^\s|,;\u2502])", re.IGNORECASE)
_BORDERS = [deferred(border) for border in (r"\s*[|\u2502]\s*", r"[,;](?! )", r"\s{2,}|\t", r"\s+")]
_HAS_DIGIT = deferred(r"\d")
_HEADING = _words("info note debug warning warn test testing check checking running case subtest features?")
_CONDITION = _words("if whether when unless no not none never nor check checking ensure verify that")


def find_in_line_or_table(line: str, above: str) -> re.Match[str] | None:
    """Find a value that is not finite. In a table, the column's heading says whether a NaN is a result."""
    token = _NAN_CELL.search(line)
    if token is None or _NO_DATA.search(line) or re.search(r"[:=]\s|[=(\[]", line):
        return find_non_finite(line)
    heading = next((text for text in reversed(above.split("\n")) if _is_heading(text)), "")
    for border in _BORDERS:
        cells, names = (border.split(text.strip(" #|\u2502")) for text in (line, heading))
        columns = [index for index, cell in enumerate(cells) if _NAN_CELL.fullmatch(cell)]
        if len(cells) > 1 and columns:
            if len(cells) == len(names) and (
                border is not _BORDERS[-1] or all(map(_CELL.fullmatch, cells[1:]))
            ):
                return None if all(_is_rate(names[index].lower()) for index in columns) else token
            if border is not _BORDERS[-1] and len(cells) > 2 and not _SETTING.search(line.lower()):
                return token if any(map(_HAS_DIGIT.search, cells)) else find_non_finite(line)
    return find_non_finite(line)


def _is_heading(line: str) -> bool:
    return bool(re.search(r"[A-Za-z]", line)) and not any(
        map(_CELL.fullmatch, re.split(r"[\s|,;]+", line.lower()))
    )


def _is_rate(name: str) -> bool:
    return _is_setting(name, nan=True) or bool(re.search(r"/s\b|bw\b|flop", name))


def find_non_finite(line: str) -> re.Match[str] | None:
    tokens = list(_TOKEN.finditer(line))
    if not tokens or _NO_DATA.search(line) or _NONE_COUNTED.search(line):
        return None
    for token in tokens:
        if (
            line[max(0, token.start() - 10) : token.start()].rstrip(", ").endswith("-inf")
            and token[0] == "-inf"
        ):
            continue  # a printed mask holds thousands, and the first of a run speaks for all
        before = re.sub(r"\s{3,}", "  ", line[: token.start()][-200:])[-100:].lower()
        after = line[token.end() : token.end() + 60].lower()
        before, after = before.replace("\u2502", "|"), after.replace("\u2502", "|")
        if after.startswith("%") and _RESULT.search(before[-20:]):
            after = after[1:]  # an accuracy or an error, not a load
        if not token["nan"] and _IMPROVES.match(after):
            continue  # the best so far, before the first result
        if not _IS_RATE.match(after) and (
            _is_value(token, before, after) or (token["nan"] and _among_numbers(before, after))
        ):
            return token
    return None


def _is_value(token: re.Match[str], before: str, after: str) -> bool:
    """Say whether a NaN or Inf stands where a value does. Inf also needs a result's name or an array."""
    nan = bool(token["nan"])
    if _HAS_LABEL.search(before) and (label := _LABEL.search(before)):
        name = label[1]
        if _is_setting(name, nan) or re.match(r"\s*[:=]\s*\S", after):
            return False
        ends = bool(_VALUE_ENDS.match(after))
        if _RESULT.search(name):
            return ends or not re.search(r"(?:^|\s)error$", name)
        return ends and (name.rstrip().endswith("]") or nan) and not _HEADING.fullmatch(name.strip(" []"))
    if verb := _VERB.search(before):
        named = _RESULT.search(verb[1]) or (nan and (not after.strip(" .!") or after.startswith(", which")))
        return bool(named) and not _is_setting(verb[1], nan) and not _CONDITION.search(before)
    if _IN_LIST.search(before) or _IN_ROW.search(before):
        if (_PLACEHOLDER if nan else _SETTING).search(before) or not (
            _ROW_GOES_ON.match(after) or "tensor(" in before
        ):
            return False
        if nan:
            return True
        # -inf fills attention masks, INF is a log level, and a table's inf is often a rate or a best so far.
        alone = not before.strip() and not after.strip()
        array = "[" in before or "tensor(" in before
        interval = _IS_INTERVAL.search(token.string.lower()) and not re.search(r"tensor\(|array\(", before)
        interval = interval and not _RESULT.search(before)
        return alone or (array and token[0] in ("inf", "Inf", "Infinity") and not interval)
    word = _NAME.search(before)
    return bool(
        word
        and _RESULT.search(word[1])
        and not _is_setting(before[-30:], nan)
        and not _CONDITION.search(before)
        and _VALUE_ENDS.match(after)
    )


def _among_numbers(before: str, after: str) -> bool:
    """Say whether a NaN without a name is compared with a number, or stands in a tuple or a row of them."""
    if _SETTING.search(before[-30:]) or _CONDITION.search(before[-30:]):
        return False
    if _AFTER_NUMBER.search(before) or _BEFORE_NUMBER.match(after):
        return True
    if _CSV_GOES_ON.match(after) and before.endswith(","):
        return True
    if before.endswith("(") and (_TUPLE.match(after) or _AVERAGED.search(before)):
        return True
    cells = [*before.split()[-2:], *after.split()[:2]]
    return before.endswith((" ", "\t")) and sum(bool(_CELL.fullmatch(cell)) for cell in cells) >= 3


def _is_setting(name: str, nan: bool) -> bool:
    name = re.split(r"\d\s", name)[-1]  # not the words of the field before
    if (
        nan and _RESULT.search(name) and not _TIMING.search(name)
    ):  # an initial residual or a masked loss is computed all the same
        return bool(_PLACEHOLDER.search(name))
    limit = not nan and _EXTREME.search(name) and not _MEASURED.search(name)
    return bool(limit or _SETTING.search(name))
