"""Which of TheRock's tarballs an index lists, and which of them suit a GPU."""

from __future__ import annotations

import html
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, urlencode, urljoin, urlsplit

from bisect_rocm.errors import MachineError, UsageError
from bisect_rocm.net.http import Http, redact
from bisect_rocm.net.refusals import mentions_login, refused
from bisect_rocm.sources.gpu_families import covers
from bisect_rocm.sources.nightlies import addresses_for
from bisect_rocm.versions.version import Span, Version

# Where AMD has published them: the first and last series of each place, and whether it holds nightlies.
_DEFAULTS = [
    ("https://stable.repo.amd.com/rocm/core/tarball/", (10, 0), (999, 0), False),
    ("https://repo.amd.com/rocm/tarball-multi-arch/", (7, 13), (7, 999), False),
    ("https://repo.amd.com/rocm/tarball/", (7, 9), (7, 13), False),
    ("https://nightly.repo.amd.com/rocm/core/tarball/", (10, 0), (999, 0), True),
    ("https://rocm.nightlies.amd.com/tarball-multi-arch/", (7, 13), (10, 1), True),
    ("https://rocm.nightlies.amd.com/tarball/", (6, 4), (7, 14), True),
]
# The family has at most one word after its number, and never "tests", which marks test programs.
_NAME = re.compile(
    r"therock-dist-linux-(multiarch|gfx[\da-fX]{3,4}(?:-(?!tests)[a-z]+)?)-"
    r"(\d{1,3}(?:\.\d{1,3}){1,3}(?:(?:a|rc)\d{1,12})?)\.tar\.(?:gz|xz|zst)(\?.*)?",
    re.ASCII,
)
# A bucket lists 1,000 keys a page: 20 families, two systems and 1,000 nights come to 40 pages.
_MOST_PAGES = 1000


class Tarball(NamedTuple):
    """One file of an index."""

    version: Version
    family: str
    url: str


def default_indexes(span: Span) -> list[str]:
    return addresses_for(span, _DEFAULTS)


def read_index(http: Http, url: str) -> list[Tarball]:
    """Read an index: a page of links, a page with the names in a script, or a bucket's XML."""
    tarballs: list[Tarball] = []
    page, seen = url, set[str]()
    while page not in seen and len(seen) < _MOST_PAGES:
        seen.add(page)
        reply = http.get(page)
        text = reply.body.decode(errors="replace")
        if "<ListBucketResult" not in text[:1000]:
            listed = list(_listed(text.replace("\\/", "/"), _folder(reply.url)))
            if page != url or (not listed and mentions_login(reply.body)):
                raise refused(redact(url), "with a page that is not its list of files")
            return listed
        # Keys are below the bucket, whatever prefix was asked for.
        keys = [html.unescape(key) for key in re.findall(r"<Key>([^<]*)</Key>", text)]
        tarballs += _listed(" ".join(f"./{quote(key)}" for key in keys), _folder(reply.url))
        if "<IsTruncated>true<" not in text or not keys:
            return tarballs
        token = re.search(r"<NextContinuationToken>([^<]*)<", text)
        query = dict(parse_qsl(urlsplit(url).query))
        query |= {"continuation-token": html.unescape(token[1])} if token else {"marker": keys[-1]}
        page = urlsplit(url)._replace(query=urlencode(query)).geturl()
    raise MachineError(f"{redact(url)} lists its files without end. Check --tarball-index.")


def for_gpu(tarballs: Sequence[Tarball], gfx: Sequence[str]) -> list[Tarball]:
    """Pick one for each version. Of the families that suit, the one with most versions changes least."""
    families: dict[str, dict[Version, Tarball]] = defaultdict(dict)
    for tarball in tarballs:
        families[tarball.family].setdefault(tarball.version, tarball)
    chosen: dict[Version, Tarball] = {}
    for family in _suitable(families, gfx):
        chosen = families[family] | chosen
    return sorted(chosen.values())


def _suitable(families: Mapping[str, Mapping[Version, Tarball]], gfx: Sequence[str]) -> list[str]:
    names = ", ".join(sorted(families))
    if not gfx and len(families) > 1:
        raise UsageError(f"There are tarballs for several GPU families ({names}). Name your GPU with --gfx.")
    own = [family for family in families if family != "multiarch" and covers(family, gfx)]
    own.sort(key=lambda family: (-len(families[family]), family))
    # The one for all GPUs is five times as large.
    suitable = own + ["multiarch"] * ("multiarch" in families)
    if families and not suitable:
        raise UsageError(
            f"No tarball is built for {' and '.join(gfx)}, only for {names}. Choose another --gpu or --gfx."
        )
    return suitable


def _folder(url: str) -> str:
    """Find the base of a page's links. A CDN may serve /tarball/ at /tarball, with no redirect."""
    parts = urlsplit(url)
    is_file = re.search(r"\.(?:s?html?|json|xml|txt|php)$", parts.path)
    return url if is_file else parts._replace(path=parts.path.rstrip("/") + "/").geturl()


def _listed(text: str, base: str) -> Iterator[Tarball]:
    """Find the tarballs in the order of the text, so that a link's address comes before its label."""
    for word in re.split(r"""[\s"'`<>,()\[\]]+|href=""", text):
        folder, start, rest = word.partition("therock-dist-linux-")
        if start and folder[-1:] in ("", "/") and (match := _NAME.fullmatch(start + rest)):
            try:
                yield Tarball(Version.parse(match[2]), match[1], urljoin(base, word.replace("&amp;", "&")))
            except ValueError:
                continue  # no URL
