"""Real files as wheels: the real builds of ROCm packed as AMD's SDK, and the JAX plugin from PyPI."""

import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from tests.rig import amd_layout, packed, real_builds, wheel_files, wheels
from tests.rig.daemons import scratch
from tests.rig.kept import kept
from tests.rig.wheel_files import Executable, Wheel

REAL_TORCH_REPRODUCER = wheels.SOURCES / "repro/copy_with_torch.py"
_PRELOADED = {name: ("_rocm_sdk_core", f"lib{name}.so*") for name in ("amd_comgr", "amdhip64")}


@dataclass(frozen=True)
class WrittenWheel(Wheel):
    """A wheel that is on the disk already."""

    file: Path | None = None

    def write(self, path, mark=None):
        path.symlink_to(self.file)


def real_sdk_wheels(version, gpus):
    """The runtime is the core wheel. The other wheels are empty, and a torch in Python calls HIP."""
    devices = {gfx: {} for gfx in gpus}
    selector, core, *others = wheels.runtime_wheels(version, {}, {}, devices, _PRELOADED)
    code = [Path(path).read_bytes() for path in (__file__, wheel_files.__file__)]
    recipe = [code, core, packed.tree(version)]
    folder = kept(f"wheel-{version}", recipe, lambda folder: _write_core(core, folder))
    written = WrittenWheel(core.name, version, file=folder / core.filename)
    return [selector, written, *others, _torch(version)]


def wheel_builds_of(soname, *versions):
    """A Failure's `culprits`. In a wheel every build has the same name, so these go by their size."""
    return tuple(str((real_builds.library_folder(version) / soname).stat().st_size) for version in versions)


def jax_plugin(env):
    """The real jax-rocm7-plugin, from the index that pip is set to use in `env`."""
    wanted = ["--python-version=3.12", "--platform=manylinux_2_27_x86_64", "jax-rocm7-plugin==0.12.1"]
    command = [
        sys.executable,
        "-m",
        "pip",
        "download",
        "--quiet",
        "--no-deps",
        "--only-binary=:all:",
        *wanted,
    ]
    folder = kept("jax-plugin", wanted, lambda to: subprocess.run(command, cwd=to, env=env, check=True))
    (file,) = folder.iterdir()
    name, version, tag = file.stem.split("-", 2)
    return WrittenWheel(name, version, tag=tag, file=file)


def _write_core(core, folder):
    tree, files = packed.tree(core.version), {}
    with scratch() as work:
        for path in sorted(path for path in tree.rglob("*") if path.is_file() and not path.is_symlink()):
            name, data = path.relative_to(tree), path.read_bytes()
            if name.parts[0] == "lib":
                (work / "library").write_bytes(data)
                amd_layout.retag(work / "library", "DT_RUNPATH", "DT_RPATH")
                name = name.with_name(amd_layout.dynamic(path, "SONAME")[0])
                data = (work / "library").read_bytes()
            files[f"_rocm_sdk_core/{name}"] = Executable(data) if data.startswith(b"\x7fELF") else data
    # With a size it is stored, not compressed.
    replace(core, files=core.files | files, size=1).write(folder / core.filename)


def _torch(rocm):
    version = f"2.5.1+rocm{rocm}"
    files = {
        "torch/__init__.py": (wheels.SOURCES / "torch_on_hip.py").read_text(),
        "torch/version.py": f"__version__ = {version!r}\nrocm = hip = {rocm!r}\n",
    }
    return Wheel("torch", version, files, (f"rocm[libraries]=={rocm}",))
