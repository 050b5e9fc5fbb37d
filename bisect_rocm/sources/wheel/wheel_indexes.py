"""Read package indexes: a page for each project, one flat listing, or a folder of such indexes."""

from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Iterable, Sequence
from functools import cached_property
from html.parser import HTMLParser
from typing import NamedTuple
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from packaging.utils import canonicalize_name

from bisect_rocm.errors import MachineError, UsageError
from bisect_rocm.net.http import Http, redact
from bisect_rocm.net.refusals import mentions_login, refused
from bisect_rocm.parallel import parallel
from bisect_rocm.sources.gpu_families import covers
from bisect_rocm.sources.named_releases import is_url
from bisect_rocm.sources.wheel.default_indexes import PYPI
from bisect_rocm.sources.wheel.wheel_names import WheelFile

# A bucket answers 403 for a page that it lacks.
_ABSENT = (403, 404, 410)
_ROCM_FOLDER = re.compile(r"rocm(-rel-)?\d[\d.]*")


class _Page(NamedTuple):
    files: list[WheelFile]
    folders: dict[str, str]  # the address of each, by its name


class WheelIndexes:
    """Asks for each page once."""

    def __init__(self, http: Http, gfx: Sequence[str]) -> None:
        self._http, self._gfx = http, gfx
        self._pages: dict[str, _Page | None] = {}

    def files(self, indexes: Iterable[str], project: str) -> list[WheelFile]:
        """List a project's files. Of two with one name, the earlier index's counts."""
        listed = parallel(lambda index: self._files(index, project), dict.fromkeys(indexes))
        return list({file.name: file for files in listed[::-1] for file in files}.values())

    def projects(self, indexes: Iterable[str]) -> set[str]:
        """List what the front pages name: projects, and the GPU families that have indexes of their own."""
        urls = [index.rstrip("/") + "/" for index in indexes]
        pages = list(filter(None, map(self._front, urls)))
        names = {name for page in pages for name in (*page.folders, *(file.project for file in page.files))}
        return {canonicalize_name(name) for name in (*names, *(url.split("/")[-2] for url in urls))}

    def is_flat(self, index: str) -> bool:
        """Say whether an index is one listing of files, which pip calls --find-links."""
        index = index.rstrip("/") + "/"
        return not self._page(f"{index}torch/", index) and bool((p := self._front(index)) and p.files)

    def require_some(self, indexes: Sequence[str]) -> None:
        """Stop if all that was asked of these indexes was refused."""
        tops = tuple(index.rstrip("/") + "/" for index in indexes)
        if tops and not any(page for url, page in self._pages.items() if url.startswith(tops)):
            raise MachineError(
                f"There is no package index at {' or '.join(map(redact, tops[:3]))}. Check any proxy or "
                "login, or name the wheels' place with --wheel-index."
            )

    @cached_property
    def pypi(self) -> str:
        """The index that pip is set to use."""
        listed = subprocess.run(
            [sys.executable, "-m", "pip", "config", "list"], capture_output=True, text=True
        )
        set_to = dict(re.findall(r"^(\S+)\.index-url='(.*)'$", listed.stdout, re.MULTILINE))
        url = next((set_to[place] for place in (":env:", "install", "global") if place in set_to), PYPI)
        self._pages[url := url.rstrip("/") + "/"] = None  # its front page lists every project in the world
        return url

    def _front(self, index: str) -> _Page | None:
        return None if index == PYPI else self._page(index, index)

    def _files(self, index: str, project: str, nested: bool = False) -> list[WheelFile]:
        if not is_url(index):
            raise UsageError(
                f"--wheel-index {index} is no http or https URL. To use a folder of wheels, serve it with "
                "`python3 -m http.server`."
            )
        index = index.rstrip("/") + "/"
        front = self._pages.get(index)
        page = (
            front if front and front.files and not front.folders else self._page(f"{index}{project}/", index)
        )
        if page is None and (page := self._front(index)) and not nested:
            below = [url for name, url in page.folders.items() if self._is_for_us(name)]
            if below and not page.files:
                listed = parallel(lambda url: self._files(url, project, nested=True), below)
                return [file for files in listed for file in files]
        return [file for file in (page.files if page else ()) if file.project == project]

    def _is_for_us(self, folder: str) -> bool:
        is_family = folder.startswith("gfx") and bool(self._gfx) and covers(folder, self._gfx)
        return is_family or bool(_ROCM_FOLDER.fullmatch(folder))

    def _page(self, url: str, index: str) -> _Page | None:
        if url not in self._pages:
            reply = self._http.get(url, headers={"Accept": "text/html"}, accept=_ABSENT)
            page = None
            if reply.status not in _ABSENT:
                page = _read(reply.body, _with_login(reply.url, index), index)
                if not page.files and not page.folders and mentions_login(reply.body):
                    raise refused(redact(url), "with a login page")
            self._pages[url] = page
        return self._pages[url]


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.targets: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        link = dict(attrs)
        if tag == "a" and (target := link.get("href")) and "data-yanked" not in link:
            self.targets.append(target)


def _read(body: bytes, base: str, index: str) -> _Page:
    links, page = _Links(), _Page([], {})
    links.feed(body.decode(errors="replace"))
    for target in links.targets:
        try:
            url, fragment = urldefrag(_with_login(urljoin(base, target), index))
        except ValueError:
            continue
        parts = urlsplit(url)
        name = unquote(parts.path.rstrip("/").rpartition("/")[2])
        # A bucket takes a raw + for a space.
        url = parts._replace(path=parts.path.replace("+", "%2B")).geturl()
        sha256 = fragment.removeprefix("sha256=").lower() if fragment.startswith("sha256=") else ""
        if is_url(url) and (file := WheelFile.named(name, url, sha256, index)):
            page.files.append(file)
        elif url.startswith(base) and url != base and parts.path.endswith("/"):
            page.folders[name] = url
    return page


def _with_login(url: str, index: str) -> str:
    """Give an address on the index's own host the index's login, which a redirect or a link drops."""
    parts, own = urlsplit(url), urlsplit(index)
    same_host = (parts.scheme, parts.netloc) == (own.scheme, own.netloc.rpartition("@")[2])
    return parts._replace(netloc=own.netloc).geturl() if same_host else url
