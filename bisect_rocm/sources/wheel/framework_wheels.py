"""Gather the wheels that make up one build of a framework, by following what each of them requires."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version as WheelVersion

from bisect_rocm.components.wheel_layout import component_of_project
from bisect_rocm.errors import Unavailable
from bisect_rocm.parallel import parallel
from bisect_rocm.sources.wheel.wheel_downloads import StoredWheel, WheelDownloads
from bisect_rocm.sources.wheel.wheel_listing import WheelListing
from bisect_rocm.sources.wheel.wheel_names import WheelFile, rocm_of

# A nightly of torchvision is built on the torch of the same day or the day before.
_COMPANIONS_TRIED = 3


class FrameworkWheels:
    """The wheels of one framework, without the SDK's."""

    def __init__(self, listing: WheelListing, downloads: WheelDownloads, main: WheelFile) -> None:
        self._listing, self._downloads, self._main = listing, downloads, main
        self.wheels: dict[str, StoredWheel] = {}
        # What they require of ordinary packages, and of the SDK's version.
        self.needs: list[Requirement] = []
        self.sdk: SpecifierSet | None = None
        self._add(downloads.get(main))
        if main.project == "torch":
            self._add_companions()
        else:
            base = main.version.base_version
            self._follow([Requirement(f"jax=={base}"), Requirement(f"jaxlib=={base}")])

    def _add(self, wheel: StoredWheel) -> None:
        self.wheels[wheel.file.project] = wheel
        self._follow(self._required_by(wheel))

    def _follow(self, requirements: Sequence[Requirement]) -> None:
        files = {}
        for need in requirements:
            project = canonicalize_name(need.name)
            component = component_of_project(project)
            if not component:
                self.needs.append(need)
            elif project == "rocm":
                self.sdk = self.sdk or need.specifier
            elif component != "rocm-sdk" and project not in self.wheels:
                files[project] = self._newest(project, need.specifier)
        fetched = parallel(self._downloads.get, files.values())
        self.wheels |= {wheel.file.project: wheel for wheel in fetched}
        for wheel in fetched:
            self._add(wheel)

    def _required_by(self, wheel: StoredWheel) -> list[Requirement]:
        python, extras = self._listing.python, [f"device-{gfx}" for gfx in self._listing.gfx]
        machine = {"python_version": python, "python_full_version": f"{python}.0"}

        def applying(extra: str) -> list[Requirement]:
            return [
                n for n in wheel.requires if not n.marker or n.marker.evaluate(machine | {"extra": extra})
            ]

        plain = applying("")
        is_split = any(re.search(r'extra == "device-gfx', str(need.marker)) for need in wheel.requires)
        for extra in extras:
            if is_split and wheel.file == self._main and applying(extra) == plain:
                raise Unavailable(f"{wheel.file.name} has no kernels for {extra.removeprefix('device-')}.")
        return list(dict.fromkeys(need for extra in ("", *extras) for need in applying(extra)))

    def _newest(self, project: str, specifier: SpecifierSet) -> WheelFile:
        def allowed(listing: WheelListing) -> list[WheelFile]:
            return [f for f in listing.files(project) if specifier.contains(f.version, prereleases=True)]

        files = allowed(self._listing)
        if not files and project in ("jax", "jaxlib"):  # these are the same for every kind of GPU
            files = allowed(replace(self._listing, indexes=[self._listing.pages.pypi]))
        if not files:
            raise Unavailable(
                f"{self._main.name} requires {project}{specifier}, which the index does not have for Python "
                f"{self._listing.python}. If another index has it, add that with --wheel-index."
            )
        rocm = rocm_of(self._main.version)
        return max(files, key=lambda f: (rocm_of(f.version) == rocm, f.index == self._main.index, f.version))

    def _add_companions(self) -> None:
        """Add torchvision and torchaudio, of which only the builds for this very torch can be imported."""
        torch = self._main.version
        vision = (0, torch.minor + (15 if torch.major == 2 else 1))
        audio = (torch.major if torch.major == 2 else 0, torch.minor)
        for project, series in (("torchvision", vision), ("torchaudio", audio)):
            files = [
                file
                for file in self._listing.files(project)
                if rocm_of(file.version) == rocm_of(torch) and file.version.release[:2] <= series
            ]
            files.sort(key=lambda file: _likeness(file.version, torch), reverse=True)
            # Since 2.11 torchaudio keeps its number, and torchvision never lags.
            files = [file for file in files if project == "torchaudio" or file.version.release[:2] == series]
            for file in files[:_COMPANIONS_TRIED]:
                with suppress(Unavailable):
                    wheel = self._downloads.get(file)
                    pins = (need.specifier for need in wheel.requires if need.name == "torch")
                    if all(pin.contains(torch, prereleases=True) for pin in pins):
                        self._add(wheel)
                        break


def _likeness(version: WheelVersion, torch: WheelVersion) -> tuple[object, ...]:
    later = (version.dev or 0) - (torch.dev or 0)
    return version.release[:2], later >= 0, -abs(later), version.micro == torch.micro, version
