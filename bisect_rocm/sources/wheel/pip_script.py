"""Write the pip commands with which a report's script installs the wheels that ran."""

from __future__ import annotations

from shlex import quote

from bisect_rocm.journal.records import Prepared, Release
from bisect_rocm.net.http import redact
from bisect_rocm.sources.source import ScriptSteps

_SITE = "lib/python*/site-packages"


def pip_steps(release: Release, prepared: Prepared, folder: str) -> ScriptSteps | None:
    """Make `folder` a virtual environment with a stack's wheels. None if the stack never got them."""
    if not prepared.packages:
        return None
    wheels = [each.url + (each.sha256 and f"#sha256={each.sha256}") for each in prepared.packages]
    python = f"python{release.details['python']}" if "framework" in release.details else "python3"
    # The wheels' index has some ordinary packages that no other has.
    pip = f"{folder}/bin/pip install --quiet --extra-index-url {quote(redact(release.location))}"
    here = f"$PWD/{folder}"
    commands = [
        f"{python} -m venv --system-site-packages {folder}",
        # With dependencies, pip would fetch other GPUs' kernels, or the ROCm that a held framework asks for.
        " \\\n  ".join((f"{pip} --no-deps", *map(quote, (*wheels, *prepared.pinned)))),
    ]
    if prepared.needs:
        commands.append(" ".join((pip, *map(quote, prepared.needs))))
    has_sdk = any(each.name.startswith("rocm_sdk_core") for each in prepared.packages)
    if "own_framework" in release.details or (has_sdk and "sdk" not in release.details):
        commands += [
            f"# {release.details['framework']} asks for other ROCm wheels than these, and must not get them.",
            f"sed -i '/^Requires-Dist: rocm/d' {folder}/{_SITE}/*.dist-info/METADATA",
        ]
    variables, tree = [f'PATH="{here}/bin:$PATH"'], ""
    if any(each.name.startswith("rocm_sdk_devel") for each in prepared.packages):
        commands.append(f"{folder}/bin/rocm-sdk init")
        tree = f'"$({folder}/bin/rocm-sdk path --root)"'
    elif "framework" not in release.details:
        libraries = f'"{here}"/{_SITE}/_rocm_sdk_*/lib'
        commands.append(f'for f in {libraries}/lib*.so.*; do ln -s "$f" "${{f%.so.*}}.so" 2>/dev/null; done')
        variables.append(f'LD_LIBRARY_PATH="$(ls -d {libraries} | paste -sd :)"')
        tree = f'"$(echo "{here}"/{_SITE}/_rocm_sdk_core)"'
    return ScriptSteps(tree, commands, variables=variables)
