"""ROCm versions as people write them. A spelling with more than one meaning is refused, never guessed."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence

from bisect_rocm.errors import UsageError
from bisect_rocm.versions.known_releases import KNOWN
from bisect_rocm.versions.version import Version

# The longest real spelling, an image reference with a digest, has under 200 characters.
_LONGEST = 300
_FIELD = r"(?:0|[1-9]\d{0,2})"
# A whole number: the look-ahead keeps 6.1.40091 from being read as 6.1 or 6.1.400.
_NUMBER = (
    rf"(?P<number>{_FIELD}(?:\.{_FIELD}){{1,3}})(?!\.?\d)(?:[-_]?(?P<pre>(?:a|rc)\d{{1,12}})(?![\da-z]))?"
)
_PLAIN = re.compile(rf"v?{_NUMBER}", re.ASCII)
_BARE = re.compile(
    rf"(?:\d:|[\w./:-]*/[\w.-]+:)?v?{_NUMBER}(?=(?:-\d+(?:~[\d.]+)?|-complete|-full)?$)", re.ASCII
)
_NAMED = re.compile(
    r"(?P<wheel>\+)?(?:rocm|rcom|\broc|therock)(?:/core|/apt|-rel|-dist-linux-[\w-]+?| version)?"
    rf"[-_ :=/]*v?{_NUMBER}",
    re.ASCII,
)
# The packages whose own version is the release's, and the GPU families after which TheRock names its builds.
_PACKAGE = re.compile(
    r"(?:(?<![\w-])rocm(?:\[[\w, -]*\]|[-_]core|[-_]sdk(?:[-_][a-z]\w*)*)?|\bgfx\w+(?:-[a-z]+)?|^version:)"
    rf"(?:\s*===?\s*|[-_/]|\s+\(?)v?{_NUMBER}",
    re.ASCII,
)
_DATE = r"(?P<year>20\d\d)(?P<dash>-?)(?P<month>0[1-9]|1[0-2])(?P=dash)(?P<day>[0-3]\d)(?!\d)"
# The ways in which a nightly's date follows its version.
_DATED = re.compile(
    rf"(?<=\.\d)(?P<digit>\d?)(?:[-._]?(?P<kind>a|rc)\.?|[-~]|[- ]nightly(?: of)?[- ]){_DATE}", re.ASCII
)
_UNRELEASED = re.compile(r"[-_. ]?(?:alpha|beta|preview|nightly|dev\d|rc|a\d)|\+bkc")
# Packages and libraries carry their release as MMmmpp: 5.4.2.50402-104, librccl.so.1.0.70101.
_CODED = re.compile(
    r"(?P<name>.*?)(?P<own>\d+(?:\.\d+)+)\.(?P<code>[1-9]\d?[01]\d0\d)(?:-[\w~.+-]+)?", re.ASCII
)
_HIP = re.compile(r"(?<![\d.])(\d{1,2})\.(\d{1,2})\.\d{5}(?![\d.])|^([3-7])(0\d)\d{5}$", re.ASCII)
# Patch releases of 3.x kept the series' name, and changed only the build number.
_BUILDS = {"3.5-30": "3.5.0", "3.5-34": "3.5.1", "3.9-17": "3.9.0", "3.9-19": "3.9.1"}
_DRIVERS = {
    "21.40.2": "4.5.2",
    "21.50.0": "5.0.0",
    "21.50.1": "5.0.1",
    "21.50.2": "5.0.2",
    "22.10.0": "5.1.0",
    "22.10.1": "5.1.1",
    "22.10.3": "5.1.3",
    "22.20.0": "5.2.0",
    "22.20.1": "5.2.1",
    "22.20.3": "5.2.3",
    "30.10.2": "7.0.2",
    "30.20.1": "7.1.1",
    "30.30.0": "7.2.0",
    "30.30.3": "7.2.3",
}
_WHERE = "The file .info/version in a ROCm folder names its release, and `bisect-rocm releases` lists them."


class _Unclear(Exception):
    def __init__(self, reason: str, candidates: Iterable[Version] = ()) -> None:
        self.reason = reason
        self.candidates = list(candidates)


def resolve(text: str, flag: str = "--good") -> Version:
    """Return the version that `text` names. Whether a source has it is for the sources to say."""
    spelling = unicodedata.normalize("NFKC", text[:_LONGEST]).lower()
    spelling = re.sub("[\u2010-\u2015]", "-", spelling).strip().strip("'\"\u2018\u2019\u201c\u201d\ufeff")
    spelling = _DATED.sub(lambda m: f"{m['digit']}{m['kind'] or 'a'}{_date(m)}", spelling)
    try:
        if len(text) > _LONGEST:
            raise _Unclear("is too long for a version")
        return _read(spelling)
    except _Unclear as unclear:
        advice = _did_you_mean(_with_date(unclear.candidates, spelling)) or "Give a release, such as 6.2.4."
        raise UsageError(f"{flag} {text[:_LONGEST]!r} {unclear.reason}. {advice} {_WHERE}") from None


def nightly_date(text: str) -> int | None:
    """Read a date as a nightly's version ends in it. Only a source knows the rest of that version."""
    match = re.fullmatch(f"a?{_DATE}", text.strip(), re.ASCII)
    return _date(match) if match else None


def no_such_release(text: str, version: Version, available: Sequence[Version], flag: str) -> UsageError:
    """Return the error for an end of the range that no source has."""
    if version in KNOWN:
        sentences = [f"{flag} {text}: ROCm {version} exists, but none of the sources in use has it."]
    else:
        sentences = [f"{flag} {text}: none of the sources in use has a ROCm {version}."]
    reason, meanings = _misreading(version, {*KNOWN, *available})
    if reason:
        sentences.append(f"It {reason}.")
    if meanings:
        sentences.append(_did_you_mean(meanings))
    below = sorted(v for v in set(available) if v < version)[-2:]
    above = sorted(v for v in set(available) if v > version)[:2]
    sides = [f"{_join(near, 'and')} {side} it" for near, side in ((below, "below"), (above, "above")) if near]
    if sides:
        sentences.append(f"Its available neighbours are {', and '.join(sides)}.")
    sentences.append("`bisect-rocm releases` lists what is available, and --source chooses where to look.")
    return UsageError(" ".join(sentences))


def _date(match: re.Match[str]) -> int:
    return int(match["year"] + match["month"] + match["day"])


def _with_date(candidates: list[Version], text: str) -> list[Version]:
    """Keep a nightly's date in what is suggested. A date before +rocm is the framework's own."""
    date = re.search(rf"(?<!\d){_DATE}(?!.*\+rocm)", text, re.ASCII)
    if not date or not candidates or any(each.pre for each in candidates):
        return candidates
    return [Version(candidates[0].parts, ("a", _date(date)))]


def _read(text: str) -> Version:
    # tensorflow-rocm ends its own version with the release's digits: 2.14.0.600.
    match = re.fullmatch(r"(?:tensorflow[-_]rocm[-= ]+)?2\.1\d\.\d\.([56]\d\d)(?:-cp\d.*)?", text, re.ASCII)
    if match and (found := _undotted(match[1])):
        return found[0]
    if match := _PLAIN.fullmatch(text):
        return _version(match)
    if nightly_date(text):
        raise _Unclear(
            "is a date, which only --good and --bad can look up (write 7.14.0a20260608 or the like)"
        )
    if numbered := _numbered(text):
        return numbered
    if re.search(r"rock module|amdgpu(?!-install)[-_ :]|kernel|driver", text):
        raise _Unclear("is a version of the kernel driver, which is numbered apart from ROCm")
    if coded := _coded(text):
        return coded
    matches = [*_NAMED.finditer(text), *_PACKAGE.finditer(text)] or (
        [match] if (match := _BARE.match(text)) else []
    )
    named = sorted({_decorated(match) for match in matches})
    if len(named) > 1:
        raise _Unclear("names more than one release", named)
    if named:
        return named[0]
    raise _explain(text)


def _version(match: re.Match[str]) -> Version:
    return Version.parse(match["number"] + (match["pre"] or ""))


def _decorated(match: re.Match[str]) -> Version:
    """Read a version with words around it, which may change what it means."""
    version, rest = _version(match), match.string[match.end() :]
    if _UNRELEASED.match(rest):
        raise _Unclear("is a build made before or beside a release", [version])
    if other := re.match(rf" *(?:or|and|to|[-,/]|\.\.) *{_NUMBER}", rest, re.ASCII):
        raise _Unclear("names more than one release", sorted({version, _version(other)}))
    if match["number"].count(".") == 1 and not version.pre:
        series = _series(*version.parts[:2])
        build = re.match(r"-\d{1,3}(?![\d.])", rest)
        if build and match["number"] + build[0] in _BUILDS:
            return Version.parse(_BUILDS[match["number"] + build[0]])
        if rest.startswith((".x", ".*")) or ((build or match.groupdict().get("wheel")) and len(series) > 1):
            raise _Unclear("names a series, but not which release of it", series)
    reason, meanings = _misreading(version, KNOWN)
    if reason and version not in KNOWN:
        raise _Unclear(f"is no known release: it {reason} (if it is right, write just {version})", meanings)
    return version


def _coded(text: str) -> Version | None:
    match = _CODED.fullmatch(text)
    if not match:
        return None
    code = int(match["code"])
    version = Version((code // 10000, code // 100 % 100, code % 100))
    own = tuple(map(int, match["own"].split(".")))
    # HIP's build number looks the same (5.5.30201), but follows the two fields of a series from 3.0 on.
    could_be_hip = (
        len(own) == 2 and own >= (3, 0) and own != version.parts[:2] and ".so." not in match["name"]
    )
    return version if not could_be_hip and code >= 30000 and _series(*version.parts[:2]) else None


def _numbered(text: str) -> Version | None:
    """Read a known release from the number in its headers, MMmmpp, which some logs give a dot: 7.0201."""
    match = re.fullmatch(r"(?:rocm[\w ]*?[-_ :=]*)?([1-9]\d?)\.?([01]\d)(0\d)", text, re.ASCII)
    version = match and Version(tuple(map(int, match.groups())))
    return version if version and version in KNOWN else None


def _explain(text: str) -> _Unclear:
    whole = [
        _version(match)
        for match in re.finditer(rf"(?<![\d.]){_NUMBER}", text, re.ASCII)
        if match["pre"] or match["number"].count(".") > 1
    ]
    if named := sorted({each for each in whole if each in KNOWN or (each.pre and each.parts >= (6,))}):
        return _Unclear("does not name a ROCm release for certain", named)
    if match := _HIP.search(text):
        series = _series(*(int(field) for field in match.groups() if field))
        return _Unclear("looks like a version of HIP, which several releases and nightlies can share", series)
    if match := re.fullmatch(r"(?:.*rocm)?[-_ ]*v?(\d{1,4})(?:\.x)?", text, re.ASCII):
        return _Unclear("is not a whole version", _series(int(match[1])) or _undotted(match[1]))
    match = re.search(r"(?<![\d.])(\d{1,2})[.,_ -] ?(\d{1,2})(?!\d)", text, re.ASCII)
    return _Unclear("does not name a ROCm release", _series(int(match[1]), int(match[2])) if match else ())


def _misreading(version: Version, real: Collection[Version]) -> tuple[str, list[Version]]:
    """Say what else a version that can't be found may be, and the `real` releases it would then mean."""
    major, minor, patch = version.parts[:3]
    if version.pre:
        same_day = sorted(
            v for v in real if v.pre and v.pre[1] == version.pre[1] and nightly_date(str(v.pre[1]))
        )
        return ("has the date of another nightly", same_day) if same_day else ("", [])
    if 17 <= major <= 39:
        drivers = {Version.parse(driver): Version.parse(rocm) for driver, rocm in _DRIVERS.items()}
        same = (rocm for driver, rocm in drivers.items() if driver.parts[:2] == (major, minor))
        near = sorted({other for rocm in same for other in _series(*rocm.parts[:2])})
        return "looks like a release of the amdgpu driver", [drivers[version]] if version in drivers else near
    if len(version.parts) == 4 and Version(version.parts[:3]) in real:
        return "may be a rebuild of a release", [Version(version.parts[:3])]
    series = sorted(v for v in real if v.parts[:2] == (major, minor) and not v.pre and v != version)
    if patch >= 10 and series:
        return "may end in a build number", series
    if not patch and minor >= 10 and (dotted := Version((major, *divmod(minor, 10)))) in real:
        return "may lack a dot", [dotted]
    if not patch and minor and (longer := Version((major, minor * 10, 0))) in real:
        return "may have lost a final zero", [longer]
    if patch and major in (5, 6) and version.parts[:2] > _series(major)[-1].parts[:2]:
        return "may be a version of the kernel driver, which is numbered apart from ROCm", []
    return "", []


def _series(*start: int) -> list[Version]:
    return [version for version in KNOWN if version.parts[: len(start)] == start]


def _undotted(digits: str) -> list[Version]:
    """Return the releases that read as `digits` with the dots left out: 711 is 7.1.1 or 7.11."""
    return [
        v for v in KNOWN if digits in (str(v).replace(".", ""), str(v).removesuffix(".0").replace(".", ""))
    ]


def _did_you_mean(candidates: Sequence[Version]) -> str:
    return f"Did you mean {_join(candidates, 'or')}?" if candidates else ""


def _join(versions: Sequence[Version], word: str) -> str:
    *first, last = map(str, versions)
    return f"{', '.join(first)} {word} {last}" if first else last
