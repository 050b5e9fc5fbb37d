"""Record what a stack really consists of."""

from __future__ import annotations

from bisect_rocm.journal.records import Prepared, PreparedPackage
from bisect_rocm.lab.steps import StackSteps
from bisect_rocm.runners.runner import FOLDER
from bisect_rocm.sources.apt import AptContents

_ROCMINFO_LIMIT = 40_000


def prepared(bench: StackSteps) -> Prepared:
    stack, workspace = bench.stack, bench.workspace
    packages = []
    for name, version in sorted(workspace.tree.origins.items()):
        contents = bench.supply.contents(version)
        component = contents.components.get(name)
        if not component or (stack.donor and name not in stack.swapped):
            continue
        urls = contents.urls(name) if isinstance(contents, AptContents) else {}
        packages += [
            PreparedPackage(
                component=name, name=package, version=component.version, sha256=sha, url=urls.get(package, "")
            )
            for package, sha in component.packages.items()
        ]
    rocminfo, chosen = workspace.folder / "rocminfo", workspace.folder / "python"
    python = chosen.read_text(errors="replace").strip() if workspace.base and chosen.exists() else ""
    return Prepared(
        stack=stack,
        image=workspace.base.reference if workspace.base else "",
        digest=workspace.base.digest if workspace.base else "",
        installed=workspace.base.installed if workspace.base else (),
        packages=tuple(packages),
        python="" if python.startswith(FOLDER) else python,  # a stack's own venv is no part of the image
        rocminfo=rocminfo.read_text(errors="replace")[:_ROCMINFO_LIMIT]
        if stack.whole and rocminfo.exists()
        else "",
    )
