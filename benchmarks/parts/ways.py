"""Whole hunts, by this tool and by hand, and which of them are compared."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from benchmarks.parts import by_hand, nightlies, releases
from benchmarks.parts.desk import Cost, Desk

NATIVE = """import time
print("started at", time.time(), flush=True)
import ctypes
ctypes.CDLL("librocblas.so.1").rocblas_run()
print("finished")
"""
FRAMEWORK = 'import torch\nprint("loss =", torch.train())\n'
# Without its message the abort names no library, so the hunt has no hint of the culprit.
_SILENT = f"os.dup2(os.open(os.devnull, os.O_WRONLY), 2)\n{FRAMEWORK}"
_ON_WHEELS = f'os.environ["STANDIN_GFX"] = "{nightlies.GPU}"\n{FRAMEWORK}'


def apt_flags(desk):
    return ["--apt-url", f"{desk.url}/apt", "--apt-key", desk.world.folder / "key.asc"]


def _hunt(desk, program):
    return desk.hunt(program, apt_flags(desk))


def _wheel_hunt(desk, program):
    return desk.hunt(program, ["--wheel-index", f"{desk.url}/whl/", "--env", f"STANDIN_GFX={nightlies.GPU}"])


def _by_hand(method):
    return lambda desk, program: desk.measure(lambda: method(desk, program))


@dataclass(frozen=True)
class Way:
    """One way to the release and the component."""

    name: str
    work: Callable[..., Cost]
    program: str
    releases: object = releases  # the module that publishes them
    has_bad_image: bool = False
    minutes: float = 0.5  # roughly; the longest start first, so that none is left to run alone

    def measure(self, desk: Desk):
        if self.has_bad_image:
            desk.run("docker", "pull", desk.image(desk.versions[-1]))
        return self.work(desk, desk.write_reproducer(self.program))


@dataclass(frozen=True)
class Comparison:
    title: str
    ours: Way
    baseline: Way
    most_bytes: float | None = None  # as ratios to the baseline's
    most_time: float | None = None
    most_runs: int | None = None


_PACKAGES = Way("packages", _hunt, NATIVE)
# The images hold the framework, so bisecting them costs the same for either program.
_IMAGES = Way("images-by-hand", _by_hand(by_hand.over_images), FRAMEWORK, minutes=2)
_WHEELS = Way("wheels", _wheel_hunt, _ON_WHEELS, nightlies)
COMPARISONS = {
    "packages": Comparison("4 libraries, against images", _PACKAGES, _IMAGES, 0.25, 0.33),
    "apt": Comparison(
        "4 libraries, against `apt install`",
        _PACKAGES,
        Way("apt-by-hand", _by_hand(by_hand.with_apt), NATIVE),
    ),
    "framework": Comparison(
        "A framework, nothing cached",
        Way("framework", _hunt, FRAMEWORK, minutes=2),
        _IMAGES,
        1,
        1,
        most_runs=30,
    ),
    "bad-image": Comparison(
        "A framework, with the bad end's image",
        Way("bad-image", _hunt, FRAMEWORK, has_bad_image=True, minutes=2),
        Way("bad-image-by-hand", _by_hand(by_hand.over_images), FRAMEWORK, has_bad_image=True, minutes=2),
        0.8,
        0.8,
        most_runs=30,
    ),
    "silent": Comparison(
        "A framework whose failure names no library", Way("silent", _hunt, _SILENT, minutes=2), _IMAGES
    ),
    "wheels": Comparison(
        "Wheels, against images",
        _WHEELS,
        Way("wheel-images-by-hand", _by_hand(by_hand.over_wheel_images), _ON_WHEELS, nightlies, minutes=3),
        0.25,
        0.25,
    ),
    "pip": Comparison(
        "Wheels, against `pip install torch`",
        _WHEELS,
        Way("pip-by-hand", _by_hand(partial(by_hand.with_pip, hold_torch=False)), _ON_WHEELS, nightlies),
        1,
        1,
    ),
    "no-deps": Comparison(
        "Wheels, against `pip install --no-deps`",
        _WHEELS,
        Way("no-deps-by-hand", _by_hand(partial(by_hand.with_pip, hold_torch=True)), _ON_WHEELS, nightlies),
        1,
        1,
    ),
}
