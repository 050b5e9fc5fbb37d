"""One suite of one repository. Trust runs from the signature to the index to each package."""

from __future__ import annotations

import io
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from bisect_rocm import limits
from bisect_rocm.errors import Unavailable
from bisect_rocm.net.http import Http, redact
from bisect_rocm.net.refusals import Doubt
from bisect_rocm.sources.apt.deb import data_of, download
from bisect_rocm.sources.apt.index import AptPackage, number, paragraphs, read_packages
from bisect_rocm.sources.apt.trust import Trust
from bisect_rocm.store.files import PIECE, Readable
from bisect_rocm.store.manifest import Entry, Manifest
from bisect_rocm.store.store import Store
from bisect_rocm.store.unpack import below_prefix, decompressed, rocm_prefix, unpack_tar

_RELEASE_LIMIT = 16 << 20  # Ubuntu's own, with every architecture, is 270 kB
_INDEX = "main/binary-amd64/Packages"


class NoSuite(Unavailable):
    """There is no such suite at that address."""


def folders_at(http: Http, url: str) -> list[str]:
    """Return the last part of each link of a directory listing. Nothing else in such a page is dependable."""
    # Servers refuse a listing in many ways. If the fault is wider, the next request meets it too.
    reply = http.get(url + "/", accept=(400, 401, 403, 404, 405, 410, 500, 501))
    page = reply.body.decode(errors="replace") if reply.status == 200 else ""
    links = re.findall(r"""(?i)\bhref\s*=\s*["']?([^"'\s>?#]{1,2000})""", page)
    return list(dict.fromkeys(unquote(link).rstrip("/").rpartition("/")[2] for link in links))


def key_of(package: AptPackage) -> str:
    return f"deb:{package.sha256}"


@dataclass(eq=False)
class Repository:
    """Fetches and verifies the index and the packages of one suite."""

    url: str
    suite: str
    store: Store
    http: Http
    trust: Trust
    _indexes: dict[str, tuple[int, str]] | None = None
    _packages: list[AptPackage] | None = None
    _mutex: threading.RLock = field(default_factory=threading.RLock)

    @property
    def _folder(self) -> str:
        return f"{self.url}/dists/{quote(self.suite)}"

    def exists(self, doubts: list[Doubt]) -> bool:
        return any(self._get(name, doubts) is not None for name in ("InRelease", "Release"))

    def indexes(self) -> dict[str, tuple[int, str]]:
        """The size and checksum of each form of the index, smallest first, from the verified Release."""
        with self._mutex:
            if self._indexes is None:
                fields = next(paragraphs(self._release().decode(errors="replace")), {})
                rows = (line.split() for line in fields.get("sha256", "").split("\n"))
                listed = {row[2]: (number(row[1]), row[0].lower()) for row in rows if len(row) == 3}
                forms = [_INDEX + end for end in (".xz", ".gz", ".bz2", ".zst", "") if _INDEX + end in listed]
                if not forms:
                    raise Unavailable(
                        f"{redact(self._folder)} states no SHA-256 for an index of amd64 packages."
                    )
                self._indexes = {form: listed[form] for form in forms}
            return self._indexes

    def packages(self) -> list[AptPackage]:
        with self._mutex:
            if self._packages is None:
                self._packages = read_packages(self._index_text())
            return self._packages

    def unpack(self, package: AptPackage, label: str) -> Manifest:
        """Return the package's files below its ROCm prefix. Its meta lists the prefixes that it had."""
        prefixes: set[str] = set()

        def relocate(path: str) -> str | None:
            if below := below_prefix(path):
                prefixes.add(f"/{rocm_prefix(path)}")
            return below

        def use(deb: Readable) -> Manifest:
            prefixes.clear()
            return unpack_tar(self.store, data_of(deb), relocate)

        return self._cached(
            key_of(package), label, lambda: (self._download(package, use), {"prefixes": sorted(prefixes)})
        )

    def deb_file(self, package: AptPackage) -> Entry:
        def fetch() -> tuple[Manifest, dict[str, list[str]]]:
            return self._download(package, self._keep), {}

        return self._cached(f"file:{package.sha256}", f"{package.name} {package.version}", fetch)["file"]

    def url_of(self, package: AptPackage) -> str:
        return f"{self.url}/{quote(package.filename)}"

    def _download(self, package: AptPackage, use: Callable[[Readable], Manifest]) -> Manifest:
        url = self.url_of(package)
        return download(
            self.http, url, f"{package.name} {package.version}", package.size, package.sha256, use
        )

    def _keep(self, stream: Readable) -> Manifest:
        return {"file": self.store.add_stream(stream)}

    def _cached(
        self, key: str, label: str, fetch: Callable[[], tuple[Manifest, dict[str, list[str]]]]
    ) -> Manifest:
        with self.store.lock(key):
            manifest = self.store.manifest(key)
            if manifest is None:
                manifest, meta = fetch()
                self.store.save(key, manifest, label, meta)
            return manifest

    def _get(self, name: str, doubts: list[Doubt]) -> bytes | None:
        return self.http.find(f"{self._folder}/{name}", doubts, _RELEASE_LIMIT)

    def _release(self) -> bytes:
        doubts: list[Doubt] = []
        inline = self._get("InRelease", doubts)
        if inline and b"-----BEGIN PGP SIGNED MESSAGE-----" in inline:
            return self.trust.signed(self._folder, inline)
        text = self._get("Release", doubts) or inline
        signature = None if text is None else self._get("Release.gpg", doubts)
        if not signature:
            self.http.require_absence(*doubts)
        if text is None:
            raise NoSuite(f"{redact(self._folder)} has no Release file.")
        return (
            self.trust.signed(self._folder, text, signature)
            if signature
            else self.trust.unsigned(self.url, text)
        )

    def _index_text(self) -> str:
        failures = []
        # A Release file may list forms that are not served.
        for form, (size, sha256) in self.indexes().items():
            try:
                return self._read_index(f"{self._folder}/{form}", size, sha256)
            except Unavailable as error:
                failures.append(error)
        raise failures[0]

    def _read_index(self, url: str, size: int, sha256: str) -> str:
        too_large = Unavailable(f"{redact(url)} is larger than the limit of {limits.INDEX_LIMIT:,} bytes.")
        if size > limits.INDEX_LIMIT:
            raise too_large
        entry = self._cached(
            f"file:{sha256}",
            f"index of {redact(self.url)} {self.suite}",
            lambda: (
                download(self.http, url, f"the index of {redact(self.url)}", size, sha256, self._keep),
                {},
            ),
        )["file"]
        text = io.BytesIO()
        with self.store.path(entry).open("rb") as file:
            stream = decompressed(file)
            while piece := stream.read(PIECE):
                text.write(piece)
                if text.tell() > limits.INDEX_LIMIT:
                    raise too_large
        return str(text.getbuffer(), errors="replace")
