"""The stand-in `rocm-sdk` command, with `init`, `path --root` and `version`."""

import importlib
import json
import os
import sys
import tarfile
from pathlib import Path

from ._dist_info import __version__


def devel_root():
    """Expand the devel wheel, which deletes its tar and adds to its RECORD."""
    package = Path(importlib.import_module("rocm_sdk_devel").__file__).parent
    site, root = package.parent, package.with_name("_rocm_sdk_devel")
    if (root / "__init__.py").exists():
        return root
    (packed,) = package.glob("_devel.tar*")
    with open(site / f"rocm_sdk_devel-{__version__}.dist-info/RECORD", "a") as record:
        with tarfile.open(packed) as archive:
            archive.extraction_filter = lambda member, path: member
            archive.extractall(site)
            record.writelines(f"{name},,\n" for name in archive.getnames())
        packed.unlink()
    for link in [path for path in root.rglob("*") if path.is_symlink() and path.is_file()]:
        target = link.resolve()
        link.unlink()
        os.link(target, link)
    for manifest in site.glob("_rocm_sdk_libraries/.devel_links/*.json"):
        for entry in json.loads(manifest.read_text())["links"]:
            link = root / entry["relpath"]
            link.parent.mkdir(parents=True, exist_ok=True)
            os.link(link.parent / entry["target"], link)
    return root


def main():
    print(__version__ if sys.argv[1] == "version" else devel_root())


if __name__ == "__main__":
    main()
