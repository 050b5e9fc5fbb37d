"""The source commits that a build of TheRock lists in its manifest."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from dataclasses import replace

from bisect_rocm.components.providers import component_name
from bisect_rocm.components.split_tree import TreeContents
from bisect_rocm.store.store import Store

_MANIFEST = "share/therock/therock_manifest.json"
_THEROCK = "https://github.com/ROCm/TheRock"
# The components of each repository that is not simply named after its one component.
_HOMES = {
    "llvm-project": "rocm-llvm|comgr|rocm-device-libs|hipcc|openmp-extras",
    "clr": "hip-runtime-amd|rocm-opencl",
    "hipify": "hipify-clang",
    "rocm-libraries": "(roc|hip)(blas|sparse|solver|fft|rand)(lt|-common)?|miopen-hip|rocprim|rocthrust|"
    "hipcub|rocwmma|hiptensor|hipdnn.*|composablekernel",
    "rocm-systems": "hip-runtime-amd|rocm-opencl|hsa.*|rocm-core|rocminfo|(rocm|amd)-smi.*|rccl|rocshmem|"
    "rocprofiler.*|roctracer|rocm-dbgapi|rocm-debug-agent|rocdecode|rocjpeg",
}


def add_commits(store: Store, contents: TreeContents) -> None:
    """Fills in `commits`, and each component's repository and commit, if the release has the manifest."""
    entry = contents.manifest.get(_MANIFEST)
    if entry is None or entry.link:
        return
    contents.commits = commits = _commits(store.path(entry).read_bytes())
    urls = {url.rpartition("/")[2].lower(): url for url in commits}
    # Projects moved into the large repositories one by one, so one of its own is looked for first.
    own = {component_name(repository): url for repository, url in urls.items()}
    components = dict(contents.components)
    for name, component in components.items():
        homes = (urls.get(home) for home, pattern in _HOMES.items() if re.fullmatch(pattern, name))
        if url := own.get(name) or next(filter(None, homes), None):
            components[name] = replace(component, repository=url, commit=commits[url])
    contents.components = components


def _commits(data: bytes) -> dict[str, str]:
    """Links to commits are a courtesy, so a manifest that can't be read costs only them."""
    pins = []
    with suppress(ValueError, TypeError, AttributeError, RecursionError):
        manifest = json.loads(data)
        pins.append((_THEROCK, manifest.get("the_rock_commit")))
        pins += [(row.get("submodule_url"), row.get("pin_sha")) for row in manifest.get("submodules", ())]
    return {
        url.rstrip("/").removesuffix(".git"): commit
        for url, commit in pins
        if isinstance(commit, str) and re.fullmatch(r"https?://[\w./:-]+ [0-9a-f]{7,64}", f"{url} {commit}")
    }
