"""A Python environment of the user's whose ROCm is wheels. Its other packages count as its base."""

from __future__ import annotations

import json
import os
import posixpath
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from bisect_rocm.components.package_records import Installed
from bisect_rocm.components.split_tree import TreeContents
from bisect_rocm.components.therock_manifest import add_commits
from bisect_rocm.components.wheel_layout import SIGNS_OF_ROCM, SITE, component_in_site, distribution_of
from bisect_rocm.parallel import parallel
from bisect_rocm.sources.folder.folder_files import folder_fingerprint, kept_link, walk
from bisect_rocm.store.manifest import Entry, Manifest, digest_of
from bisect_rocm.store.store import Store

# The real place of each folder that site-packages would hold, by its name.
Places = Mapping[str, str]

# An editable install may be known only to an import hook. Nothing of the packages is imported.
_ASK = """import sys
del sys.path[0]
import importlib.util, json
names = "torch torchgen functorch torchvision torchaudio triton jax jaxlib".split()
specs = filter(None, map(importlib.util.find_spec, names))
print("\\n" + json.dumps([sys.path, {s.name: s.origin for s in specs if s.has_location}]))"""
_ASK_TIME = 60


def wheels_in_use(folder: str, framework: str | None) -> Places:
    """Find the framework and ROCm that this folder's Python imports; none if its ROCm is not wheels."""
    # Torch runs on its wheels' ROCm, even where conda has installed another.
    is_install = framework not in ("torch", "vllm") and any(Path(folder).glob("lib/libamdhip64.so*"))
    if is_install or not os.path.exists(f"{folder}/bin/python3"):
        return {}
    sites, origins = _search_path(folder)
    found = {name: Path(file).parent for name, file in origins.items() if file.endswith("/__init__.py")}
    homes: dict[object, str] = {}
    for site in sites:
        for path in sorted(Path(site).glob("*")):
            project = (distribution_of(path.name) or (path.name,))[0], path.suffix
            if component_in_site(path.name) and path.is_dir() and homes.setdefault(project, site) == site:
                found.setdefault(path.name, path)
    signs = (sign.partition("/") for sign in SIGNS_OF_ROCM)
    has_rocm = any(top in found and (found[top] / rest).exists() for top, _, rest in signs)
    return {name: os.path.realpath(path) for name, path in sorted(found.items())} if has_rocm else {}


def _search_path(folder: str) -> tuple[list[str], dict[str, str]]:
    """Ask Python, since it may see the system's packages, the user's and editable ones."""
    with suppress(OSError, subprocess.SubprocessError, ValueError, IndexError):
        command = [f"{folder}/bin/python3", "-E", "-B", "-c", _ASK]
        said = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_ASK_TIME)
        sites, origins = json.loads(said.stdout.splitlines()[-1])
        if any(Path(site).resolve().is_relative_to(os.path.realpath(folder)) for site in sites):
            return sites, origins
    # It was made for another machine, or for a container.
    return sorted(map(str, Path(folder).glob(f"lib/python3*/{SITE}"))), {}


def wheels_fingerprint(places: Places) -> str:
    return digest_of([(name, place, folder_fingerprint(place)) for name, place in places.items()])


def environment_contents(store: Store, places: Places, label: str) -> TreeContents:
    def entry(path: str) -> Entry:
        top, _, rest = path.partition("/")
        file, (site, name) = Path(places[top], rest), os.path.split(places[top])
        link = kept_link(site, f"{name}/{rest}") if file.is_symlink() else ""
        # A source folder has links into its build, which the tree lacks.
        target = posixpath.normpath(posixpath.join(posixpath.dirname(path), link)).partition("/")[0]
        is_kept = link and (target in ("", *places) or not file.is_file())
        return Entry(link=link) if is_kept else store.add_file(file)

    def load() -> tuple[Manifest, list[Installed]]:
        paths = [f"{top}/{path}" for top, place in places.items() for path, _ in walk(place)]
        return {f"{SITE}/{p}": e for p, e in zip(paths, parallel(entry, paths, workers=4), strict=True)}, []

    contents = TreeContents(store, f"site:{wheels_fingerprint(places)}", label, (), load)
    add_commits(contents)
    return contents


def set_by_activation(folder: str) -> list[str]:
    """Name the variables and scripts that the user has added to a conda environment's activation."""
    names: list[str] = []
    with suppress(OSError, ValueError, KeyError, TypeError):
        names += json.loads(Path(folder, "conda-meta/state").read_bytes())["env_vars"]
    scripts = [
        str(path.relative_to(folder)) for path in sorted(Path(folder).glob("etc/conda/activate.d/*.sh"))
    ]
    with suppress(OSError):
        for record in Path(folder).glob("conda-meta/*.json") if scripts else ():
            text = record.read_text(errors="replace")
            scripts = [script for script in scripts if f'"{script}"' not in text]
    return names + scripts
