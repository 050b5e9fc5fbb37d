"""Whether the sources that the options call for answer, and have the releases that were named."""

from __future__ import annotations

import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from bisect_rocm.doctor.check import Answer, Check, checked
from bisect_rocm.errors import Unavailable
from bisect_rocm.images.references import mirrored
from bisect_rocm.images.registry import Registries
from bisect_rocm.net.http import Http
from bisect_rocm.net.retry import stall_time
from bisect_rocm.options import Options
from bisect_rocm.progress import Progress
from bisect_rocm.quantities import show_count
from bisect_rocm.sources.catalog import Catalog
from bisect_rocm.sources.choice import checked_options, essential_sources, needs_images
from bisect_rocm.sources.ends import Ends
from bisect_rocm.sources.listing import context_for
from bisect_rocm.sources.source import usable_versions
from bisect_rocm.store.store import Store
from bisect_rocm.versions.spellings import no_such_release
from bisect_rocm.versions.version import Span, Version

_BASE = "ubuntu:22.04"


class SourceChecks:
    """Asks each source once, with a cache of its own, so that neither a broken nor a warm one decides."""

    def __init__(self, options: Options) -> None:
        self._options = options = checked_options(options)
        self._given_ends = Ends(options)
        self._named = self._given_ends.listed
        self.ends = sorted({version for _, version in self._named.values()})
        self._span = Span(self.ends[0], self.ends[-1]) if self.ends else Span()
        self._folder = tempfile.TemporaryDirectory(prefix="bisect-rocm-", ignore_cleanup_errors=True)
        context = context_for(options, Store(Path(self._folder.name)), Http(attempts=1), Progress())
        self._catalog = Catalog(context)
        self.names = essential_sources(options, context.framework, self._span)
        self._own_images = needs_images(replace(options, base_image=None), self.names)
        self.found: set[Version] = set()

    def checks(self) -> list[Check]:
        tests: dict[str, Callable[[], Answer]] = {name: partial(self._source, name) for name in self.names}
        if self._options.registry and not self._own_images and self._options.runner != "host":
            tests["registry"] = self._base
        checks = _at_once(tests)
        if self._named and all(each.status != "failed" for each in checks if each.name in self.names):
            checks.append(checked("releases", self._ends))
        return checks

    def close(self) -> None:
        self._catalog.context.store.close()
        self._folder.cleanup()

    def _source(self, name: str) -> Answer:
        source = self._catalog.source(name)
        if self._given_ends.by_name:
            listed = [r for r in self._given_ends.plan(self._catalog)[2].releases if r.source == name]
        else:
            listed = source.releases(self._span)
        usable, unusable = [r for r in listed if not r.untestable], [r for r in listed if r.untestable]
        if not usable and self._given_ends.by_name:
            return "ok", "It is not needed for this range."
        if not usable:
            said = f"It has no release{' in this range' if self.ends else ''}. Check {source.flag}."
            return "failed" if len(self.names) == 1 else "warning", said
        if source.on_demand:  # a signature can be good while the index that it vouches for is not
            source.contents(usable[-1])
        self.found.update(usable_versions(usable))
        said = f"{show_count(len(usable), 'release')}, up to {usable[-1].version}"
        if unusable:
            example = f"{unusable[-1].version}: {unusable[-1].untestable}"
            return "warning", f"{said}; {len(unusable)} more can't be used, such as {example}"
        return "ok", said

    def _base(self) -> Answer:
        reference = mirrored(self._options.base_image or _BASE, self._options.registry)
        try:
            Registries(self._catalog.context.http).digest(reference)
        except Unavailable as error:
            return "warning", f"{error} Packages need a base: mirror Ubuntu, or name one with --base-image."
        return "ok", f"{reference} is there"

    def _ends(self) -> Answer:
        for flag, (text, version) in self._named.items():
            if version not in self.found:
                raise no_such_release(text, version, sorted(self.found), flag)
        return "ok", f"{' and '.join(map(str, self.ends))} can be had"


def _at_once(tests: dict[str, Callable[[], Answer]]) -> list[Check]:
    """Run the tests side by side. Silence ends a request after 20 s, and a slow source gets twice that."""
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
