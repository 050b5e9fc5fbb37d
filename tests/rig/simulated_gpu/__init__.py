"""A GPU on which real ROCr and HIP run: the rig's fake machine, with a stand-in for the kernel driver in it.

The driver is a preloaded library, whose source is in driver/. The runtimes list the GPU, allocate, copy,
load code and launch kernels, but no GPU instruction is executed. This module needs only the standard library.
"""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tests.rig.sysfs import FakeGpu, fake_machine

_SOURCE = Path(__file__).with_name("driver")
_LIBRARY = "driver.so"


@dataclass(frozen=True)
class Failure:
    """What goes wrong on the GPU. It strikes at a process's first kernel or copy that fits."""

    kind: str  # "fault", "hang" or "reset"
    culprits: tuple[str, ...] = ()  # only with one of these loaded: parts of real file names, or sizes
    chance: float | None = None  # only in this share of the processes
    kernel: str | None = None  # only in a kernel whose name contains this
    index: int | None = None  # only on this GPU of the machine

    def __post_init__(self):
        assert self.kind in ("fault", "hang", "reset"), self.kind

    @property
    def env(self):
        settings = {
            "FAILURE": self.kind,
            "CULPRITS": ",".join(self.culprits) or None,
            "CHANCE": self.chance,
            "KERNEL": self.kernel,
            "INDEX": self.index,
        }
        return {f"SIMULATED_GPU_{name}": str(value) for name, value in settings.items() if value is not None}


@dataclass(frozen=True)
class SimulatedGpu:
    folder: Path  # the value for BISECT_ROCM_SYSROOT

    def env(self, failure=None):
        """The variables under which a program sees the GPU."""
        return {"LD_PRELOAD": str(self.folder / _LIBRARY)} | (failure.env if failure else {})

    def flags(self, runner="host", failure=None):
        """The flags with which a hunt's runs see the GPU."""
        variables, flags = self.env(failure), ["--runner", runner]
        if runner != "host":
            flags += ["--mount", f"{self.folder}:{self.folder}:rw"]
        if runner == "docker":
            variables["SIMULATED_GPU_IN_CONTAINER"] = "1"
        return flags + [word for name, value in variables.items() for word in ("--env", f"{name}={value}")]


def build_machine(folder, *targets):
    """Make a machine in a new folder, with one GPU for each target, such as "gfx1201"."""
    driver = _compile_driver()
    root = fake_machine(Path(folder).absolute(), [FakeGpu(gfx, f"Simulated {gfx}") for gfx in targets])
    (root / _LIBRARY).write_bytes(driver)
    return SimulatedGpu(root)


@cache
def _compile_driver():
    # The checked variants of open and its like are inline functions, which the driver could not replace.
    options = ["-O1", "-Wall", "-U_FORTIFY_SOURCE", "-shared", "-fPIC", "-fvisibility=hidden", f"-I{_SOURCE}"]
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, _LIBRARY)
        command = [os.environ.get("CC", "cc"), *options, "-o", library, *sorted(_SOURCE.glob("*.c"))]
        subprocess.run([*command, "-ldl", "-pthread"], check=True)
        return library.read_bytes()
