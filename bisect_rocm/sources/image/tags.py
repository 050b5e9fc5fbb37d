"""What an image's tag says about it."""

from __future__ import annotations

import re
from dataclasses import dataclass

from bisect_rocm.sources.gpu_families import NICKNAMES
from bisect_rocm.versions.version import Version

_NUMBER = r"(\d{1,3}(?:\.\d{1,3}){1,3})(?:[-_]?((?:a|rc)\d{1,12}))?(?![^-_])"
_START, _END = r"(?<![^-_])", r"(?![^-_])"
_OS = rf"{_START}(ubuntu|ub|centos|rhel|sles|almalinux|debian)[-_]?(\d+(?:\.\d+)?)?{_END}"
_PYTHON = rf"{_START}py(?:thon)?_?(\d(?:\.\d+)*){_END}"
_GPU = rf"{_START}(gfx[\da-fx]+(?:-(?:all|dcgpu|dgpu|igpu))?|{'|'.join(NICKNAMES)}){_END}"
# vLLM comes first, because its tags name the PyTorch under it too.
_FRAMEWORKS = {
    "vllm": "vllm",
    "jax": "jax(?:lib)?",
    "tensorflow": "(?:tf|tensorflow)",
    "torch": "(?:py)?torch",
}
_UNRELEASED = re.compile(r"(?:alpha|beta|preview|rc)\d*")


@dataclass(frozen=True)
class Tag:
    """What one tag says of its image. Fields that it is silent on are empty."""

    repository: str
    name: str
    version: Version
    os: str = ""  # ubuntu22.04, centos7
    python: str = ""
    framework: str = ""  # torch, tensorflow, jax or vllm
    framework_version: str = ""
    gpu: str = ""  # the one family that it was built for
    variant: tuple[str, ...] = ()  # the other words: complete, dev, staging, caffe2
    here: bool = False  # its image needs no download


def parse_tag(repository: str, name: str) -> Tag | None:
    """Read a tag. None for one that names no release, such as latest, v25.3 or a beta."""
    rest = name.lower()

    def take(pattern: str) -> tuple[str, ...] | None:
        nonlocal rest
        match = re.search(pattern, rest, re.ASCII)
        if match:
            rest = rest[: match.start()] + rest[match.end() :]
        return match.groups("") if match else None

    # Where a tag says "rocm", a number at its start is something else's: 2.4.0-rocm6.1.
    number = take(rf"{_START}rocm[-_]?{_NUMBER}" if re.search(r"rocm[-_]?\d", rest) else f"^{_NUMBER}")
    # 24.12-dev is a date. No release has a major version over 19.
    if not number or (version := Version.parse("".join(number))).parts[0] > 19:
        return None
    system = take(_OS)
    if not system and (match := re.search(_OS, repository.rpartition("/")[2], re.ASCII)):
        system = match.groups("")
    python, gpu = take(_PYTHON), take(_GPU)
    frameworks = [
        (framework, found[0])
        for framework, word in _FRAMEWORKS.items()
        if (found := take(rf"{_START}{word}(?:[-_]release)?(?:[-_]?(\d+(?:\.\d+)+))?{_END}"))
    ]
    variant = tuple(word for word in re.split("[-_]", rest) if word)
    if any(map(_UNRELEASED.fullmatch, variant)):
        return None
    framework, framework_version = frameworks[0] if frameworks else ("", "")
    return Tag(
        repository,
        name,
        version,
        os=("ubuntu" if system[0] == "ub" else system[0]) + system[1] if system else "",
        python=python[0] if python else "",
        framework=framework,
        framework_version=framework_version,
        gpu=gpu[0] if gpu else "",
        variant=variant,
    )
