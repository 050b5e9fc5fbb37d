"""A Python environment of the user's whose ROCm is wheels. Its other packages count as its base."""

from __future__ import annotations

import os
from pathlib import Path

from bisect_rocm.components.package_records import Installed
from bisect_rocm.components.split_tree import TreeContents
from bisect_rocm.components.therock_manifest import add_commits
from bisect_rocm.components.wheel_layout import SIGNS_OF_ROCM, SITE, component_in_site
from bisect_rocm.parallel import parallel
from bisect_rocm.sources.folder.folder_files import folder_fingerprint, kept_link, walk
from bisect_rocm.store.manifest import Entry, Manifest
from bisect_rocm.store.store import Store


def site_with_rocm(folder: str) -> str:
    """Find the site-packages that has this folder's ROCm; empty if it has its ROCm elsewhere, or none."""
    if any(Path(folder).glob("lib/libamdhip64.so*")) or not os.path.exists(f"{folder}/bin/python3"):
        return ""
    sites = sorted(Path(folder).glob(f"lib/python3*/{SITE}"))
    return next((str(site) for site in sites if any((site / sign).exists() for sign in SIGNS_OF_ROCM)), "")


def environment_contents(store: Store, site: str, name: str) -> TreeContents:
    def entry(path: str) -> Entry:
        link = kept_link(site, path) if os.path.islink(f"{site}/{path}") else ""
        return Entry(link=link) if link else store.add_file(Path(site, path))

    def load() -> tuple[Manifest, list[Installed]]:
        paths = [path for path, _ in walk(site) if component_in_site(path)]
        return {f"{SITE}/{p}": e for p, e in zip(paths, parallel(entry, paths, workers=4), strict=True)}, []

    key = f"site:{site}:{folder_fingerprint(site)}"
    contents = TreeContents(store, key, f"The wheels of {name} in {site}", (), load)
    add_commits(contents)
    return contents
