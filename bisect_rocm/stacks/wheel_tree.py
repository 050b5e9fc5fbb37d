"""Make a tree of wheels runnable, as pip would by installing them, and fit for mixing."""

from __future__ import annotations

import configparser
import io
import posixpath
import re
from shlex import quote

from bisect_rocm.components.wheel_layout import OTHER_PACKAGES, SITE
from bisect_rocm.store.manifest import Entry, Manifest
from bisect_rocm.store.merge import resolve_links
from bisect_rocm.store.store import Store

# USE_TREE reads this file with $tree set. It leaves there the root of ROCm, or nothing.
USE_WHEELS = "use-wheels.sh"
_SCRIPTS = "scripts"
_EXTRAS = r" |\[.*"
_CORE, _DEVEL = f"{SITE}/_rocm_sdk_core", f"{SITE}/_rocm_sdk_devel"
_SDK_LIBRARY = re.compile(rf"({SITE}/_rocm_sdk_[^/]+/lib)/(lib[^/]+\.so)\.\d+")
_LAUNCH = """import functools, importlib, sys
del sys.path[0], sys.argv[0]
module, _, name = sys.argv.pop(0).partition(":")
sys.exit(functools.reduce(getattr, name.split("."), importlib.import_module(module))())"""


def has_wheels(files: Manifest | None) -> bool:
    return files is not None and USE_WHEELS in files


def runnable(store: Store, files: Manifest) -> Manifest:
    """Complete a tree, if it has wheels."""
    if not any(path.startswith(f"{SITE}/") for path in files):
        return files

    def read(path: str) -> bytes:
        return store.path(files[path]).read_bytes()

    def stored(data: bytes, executable: bool = False) -> Entry:
        return store.add_stream(io.BytesIO(data), executable=executable)

    added: Manifest = {}
    for path, entry in files.items():
        if entry.link:
            # `rocm-sdk init` makes these hard links, so that a compiler finds the headers from its own path.
            if path.startswith(f"{_DEVEL}/") and (target := resolve_links(files, path)) in files:
                added[path] = entry if entry.link.count("/") == 0 else files[target]
        elif path.endswith(".dist-info/entry_points.txt") and path.count("/") == 2:
            added |= {
                f"{_SCRIPTS}/{name}": stored(text, True) for name, text in _launchers(read(path)).items()
            }
        elif re.fullmatch(rf"{SITE}/[^/]+\.dist-info/METADATA", path):
            # Or pip, in --setup, would set about mending the mix.
            added[path] = stored(re.sub(rb"(?m)^Requires-Dist:.*\n", b"", read(path)))
        elif re.fullmatch(rf"{SITE}/[^/]+/_rocm_init\.py", path):
            # Its warning of another ROCm would pass for a difference, and fails tests that allow no warning.
            added[path] = stored(re.sub(rb"""(check_version\s*=\s*)(['"]).*?\2""", rb'\1"*"', read(path)))
    added |= _kernels_in_devel(files)
    script, links = _root_of(files)
    return links | files | added | {USE_WHEELS: stored(script.encode())}


def _launchers(entry_points: bytes) -> dict[str, bytes]:
    table = configparser.ConfigParser(delimiters="=", interpolation=None, strict=False)
    table.optionxform = str  # type: ignore[assignment, method-assign]
    try:
        table.read_string(entry_points.decode(errors="replace"))
    except configparser.Error:
        return {}
    python = f'#!/bin/sh\nexec "${{BISECT_ROCM_PYTHON:-python3}}" -c {quote(_LAUNCH)}'
    return {
        name: f'{python} {quote(re.sub(_EXTRAS, "", target))} "$0" "$@"\n'.encode()
        for name, target in (table.items("console_scripts") if table.has_section("console_scripts") else ())
        if re.fullmatch(r"\w[\w.+-]*", name)
    }


def _kernels_in_devel(files: Manifest) -> Manifest:
    """Put the device wheels' files beside the devel tree's copy of each library, which looks for them."""
    if f"{_DEVEL}/__init__.py" not in files:
        return {}
    below = (re.fullmatch(rf"{SITE}/_rocm_sdk_libraries[^/]*/((\.kpack|lib|share)/.*)", p) for p in files)
    mirrored = {f"{_DEVEL}/{match[1]}": files[match[0]] for match in below if match}
    return {path: entry for path, entry in mirrored.items() if path not in files}


def _root_of(files: Manifest) -> tuple[str, Manifest]:
    """Write USE_WHEELS, and list the links that its root of ROCm needs."""
    lines = [
        f"PYTHONPATH=$tree/{SITE}${{BISECT_ROCM_INSTALLED:+:$BISECT_ROCM_INSTALLED}}"
        f":$tree/{OTHER_PACKAGES}${{PYTHONPATH:+:$PYTHONPATH}}",
        f"PATH=$tree/{_SCRIPTS}:$tree/{SITE}/bin:$PATH",
        "export PYTHONPATH PATH",
    ]
    links: Manifest = {}
    if any(path.startswith("lib/") for path in files):
        pass  # an image with an installed ROCm too
    elif f"{_DEVEL}/__init__.py" in files:
        # In a container the tree is /opt/rocm, where many builds look.
        tops = {path.split("/")[2] for path in files if path.startswith(f"{_DEVEL}/")}
        links = {top: Entry(link=f"{_DEVEL}/{top}") for top in tops - {"__init__.py"}}
        lines.append(f"tree=$tree/{_DEVEL}")
    elif any(path.startswith((f"{SITE}/torch/", f"{SITE}/jax_plugins/")) for path in files):
        lines.append("tree=")  # a framework finds its ROCm by itself
    else:
        libraries = [match for path in files if (match := _SDK_LIBRARY.fullmatch(path))]
        links = {f"{match[1]}/{match[2]}": Entry(link=posixpath.basename(match[0])) for match in libraries}
        for folder in sorted({match[1] for match in libraries} - {f"{_CORE}/lib"}):
            lines.append(f"LD_LIBRARY_PATH=$tree/{quote(folder)}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}")
        lines.append(f"tree=$tree/{_CORE}")
    return "\n".join((*lines, "")), links
