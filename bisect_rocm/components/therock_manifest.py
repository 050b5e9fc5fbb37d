"""The source commits that a build of TheRock lists in its manifest."""

from __future__ import annotations

import json
import re
from contextlib import suppress

from bisect_rocm.components.package_names import component_name
from bisect_rocm.components.split_tree import TreeContents
from bisect_rocm.components.wheel_layout import SITE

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


def add_commits(contents: TreeContents) -> None:
    """Fill in `commits`, and each component's repository and commit, if the release has the manifest."""
    entry = contents.manifest.get(_MANIFEST) or contents.manifest.get(f"{SITE}/_rocm_sdk_core/{_MANIFEST}")
    if entry is None or entry.link:
        return
    commits = _commits(contents.store.path(entry).read_bytes())
    urls = {url.rpartition("/")[2].lower(): url for url in commits}
    # Projects moved into the large repositories one by one, so one of its own is looked for first.
    own = {component_name(repository): url for repository, url in urls.items()}
    repositories = {}
    for name in contents.components:
        homes = (urls.get(home) for home, pattern in _HOMES.items() if re.fullmatch(pattern, name))
        if url := own.get(name) or next(filter(None, homes), None):
            repositories[name] = url
    contents.set_commits(commits, repositories)


def _commits(data: bytes) -> dict[str, str]:
    """Read each repository's commit. A manifest that can't be read costs only the links to them."""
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
