"""Single components of a release of the SDK, read out of its wheels by ranges."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence

from bisect_rocm.components import providers
from bisect_rocm.components.contents import Component, Contents
from bisect_rocm.components.wheel_layout import SDK, SITE, component_in_site
from bisect_rocm.parallel import parallel
from bisect_rocm.quantities import Size
from bisect_rocm.sources.wheel.unpack_wheel import WheelMember
from bisect_rocm.sources.wheel.wheel_downloads import WheelDownloads
from bisect_rocm.sources.wheel.wheel_names import WheelFile
from bisect_rocm.store.manifest import Manifest
from bisect_rocm.store.store import Store


class WheelParts(Contents):
    """Knows every file from the wheels' RECORDs, and downloads only those of the components asked for."""

    recorded, prefixes = False, ()

    def __init__(self, store: Store, downloads: WheelDownloads, files: Sequence[WheelFile]) -> None:
        self.store, self._downloads = store, downloads
        own: dict[str, list[tuple[WheelFile, WheelMember]]] = defaultdict(list)
        for file, members in zip(files, parallel(downloads.members, files), strict=True):
            for member in members:
                own[component_in_site(member.path) or SDK].append((file, member))
        self._members = dict(own)
        # The libraries whose kernels are in one archive work only with that archive's build.
        for holder, held in own.items():
            if any(member.path.endswith(".kpack") for _, member in held):
                mates = providers.bundled_with(holder) & own.keys()
                self._members |= {mate: [each for name in mates for each in own[name]] for mate in mates}
        self.components = {name: Component(name) for name in self._members}

    def fetch(self, names: Collection[str]) -> dict[str, Manifest]:
        parallel(lambda lacking: self._downloads.get_members(*lacking), self._lacking(names).items())
        return {name: {f"{SITE}/{m.path}": m.entry for _, m in self._members[name]} for name in names}

    def missing(self, names: Collection[str]) -> Size:
        lacking = [member.info for members in self._lacking(names).values() for member in members]
        return Size(sum(info.compress_size for info in lacking), sum(info.file_size for info in lacking))

    def _lacking(self, names: Collection[str]) -> dict[WheelFile, set[WheelMember]]:
        lacking = defaultdict(set)
        for file, member in (each for name in names for each in self._members[name]):
            if not self.store.sound(member.entry):
                lacking[file].add(member)
        return lacking
