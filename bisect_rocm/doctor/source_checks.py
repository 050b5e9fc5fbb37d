"""Whether the sources that the options call for answer, and have the releases that were named."""

from __future__ import annotations

import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bisect_rocm.doctor.check import Answer, Check, checked
from bisect_rocm.errors import Unavailable
from bisect_rocm.images import registry
from bisect_rocm.images.references import mirrored
from bisect_rocm.net.http import Http
from bisect_rocm.net.retry import stall_time
from bisect_rocm.options import Options
from bisect_rocm.options.validate import check, pinned
from bisect_rocm.progress import Progress
from bisect_rocm.quantities import show_count
from bisect_rocm.reproducer.describe import describe
from bisect_rocm.reproducer.snapshot import gather
from bisect_rocm.sources.catalog import Catalog
from bisect_rocm.sources.listing import gfx_of
from bisect_rocm.store.files import remove_folder
from bisect_rocm.store.store import Store
from bisect_rocm.versions.spellings import no_such_release, resolve
from bisect_rocm.versions.version import Span, Version

_BASE = "ubuntu:22.04"
_FLAGS = {"apt": "--apt-url", "image": "--image", "dir": "--release", "tarball": "--tarball-index"}


class SourceChecks:
    def __init__(self, options: Options) -> None:
        check(options)
        self._options = options = pinned(options)
        named = {"--good": options.good, "--bad": options.bad}
        self._named = {flag: (text, resolve(text, flag)) for flag, text in named.items() if text}
        self.ends = sorted({version for _, version in self._named.values()})
        self._span = Span(self.ends[0], self.ends[-1]) if self.ends else Span()
        framework = options.reproducer and describe(options, gather(options)).framework
        # A cache of its own, so that neither a broken cache nor a warm one decides the result.
        self._folder = Path(tempfile.mkdtemp(prefix="bisect-rocm-"))
        self._store = Store(self._folder)
        self._sources = Catalog(
            options, self._store, Http(attempts=1), Progress(), framework=framework, gfx=gfx_of(options)
        )
        names = self._sources.in_use(self._span)
        # Beside images, apt only fills gaps, so it is asked only if it was named.
        self.names = [n for n in names if n != "apt" or options.apt_url or "image" not in names]
        self.found: set[Version] = set()

    def checks(self) -> list[Check]:
        tests: dict[str, Callable[[], Answer]] = {name: partial(self._source, name) for name in self.names}
        if self._options.registry and "image" not in self.names and self._options.runner != "host":
            tests["registry"] = self._base
        checks = _at_once(tests)
        if self._named and all(each.status != "failed" for each in checks if each.name in self.names):
            checks.append(checked("releases", self._ends))
        return checks

    def close(self) -> None:
        self._store.close()
        remove_folder(self._folder)

    def _source(self, name: str) -> Answer:
        releases = getattr(self._sources, name).releases(self._span)
        if not releases:
            said = f"It has no release{' in this range' if self.ends else ''}. Check {_FLAGS[name]}."
            return "failed" if len(self.names) == 1 else "warning", said
        if name == "apt":  # a signature can be good while the index that it vouches for is not
            self._sources.apt.contents(releases[-1])
        self.found.update(release.version for release in releases)
        said = f"{show_count(len(releases), 'release')}, up to {releases[-1].version}"
        if unusable := self._sources.apt.listed if name == "apt" else {}:
            version = max(unusable)
            return (
                "warning",
                f"{said}; {len(unusable)} more can't be used, such as {version}: {unusable[version]}",
            )
        return "ok", said

    def _base(self) -> Answer:
        reference = mirrored(self._options.base_image or _BASE, self._options.registry)
        try:
            registry.digest(self._sources.http, reference)
        except Unavailable as error:
            return "warning", f"{error} Packages need a base: mirror Ubuntu, or name one with --base-image."
        return "ok", f"{reference} is there"

    def _ends(self) -> Answer:
        for flag, (text, version) in self._named.items():
            if version not in self.found:
                raise no_such_release(text, version, sorted(self.found), flag)
        return "ok", f"{' and '.join(map(str, self.ends))} can be had"


def _at_once(tests: dict[str, Callable[[], Answer]]) -> list[Check]:
    """Silence ends a request after 20 s. A source that answers by drips gets twice that in all."""
    limit = 2 * stall_time()
    late = f"It did not finish answering in {limit:.0f} s. Check the network, or narrow --good and --bad."
    checks = {name: Check(name, "failed", late) for name in tests}

    def work(name: str) -> None:
        checks[name] = checked(name, tests[name])

    threads = [threading.Thread(target=work, args=(name,), daemon=True) for name in tests]
    deadline = time.monotonic() + limit
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(deadline - time.monotonic())
    return list(checks.values())
