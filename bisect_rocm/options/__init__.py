"""The options of one hunt. Each field is a flag of `run` and a key of a config file."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from difflib import get_close_matches
from typing import Any

from bisect_rocm.errors import UsageError

RUNNERS = ("auto", "docker", "host", "apptainer")
MATCHES = ("same", "any")
NO_COMPARISON = "none"  # the value of --compare that is no pattern


@dataclass(frozen=True, kw_only=True)
class Options:
    """What the user asked for, as it was written, so that the journal can hold it as plain JSON."""

    reproducer: str | None = None
    args: tuple[str, ...] = ()
    good: str | None = None
    bad: str | None = None

    source: str = "auto"
    image: str | None = None
    registry: str | None = None
    apt_url: tuple[str, ...] = ()
    apt_key: tuple[str, ...] = ()
    allow_unsigned: bool = False
    base_image: str | None = None
    ubuntu_mirror: str | None = None
    package: tuple[str, ...] = ()
    release: tuple[str, ...] = ()
    tarball_index: str | None = None
    wheel_index: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()

    runner: str = "auto"
    gpu: str | None = None
    gfx: str | None = None
    cmd: str | None = None
    setup: str | None = None
    requirements: str | None = None
    build: str | None = None
    env: tuple[str, ...] = ()
    mount: tuple[str, ...] = ()
    network: str | None = None
    docker_flags: str | None = None
    timeout: str | None = None
    until: str | None = None

    match: str = "same"
    bad_pattern: tuple[str, ...] = ()
    good_pattern: tuple[str, ...] = ()
    metric: str | None = None
    compare: str | None = None
    tolerance: float = 1e-4
    ask: bool = False
    deterministic: bool = False
    confidence: float = 0.99
    max_runs: int | None = None
    max_time: str | None = None
    no_components: bool = False
    only_target: bool = False
    trace: bool = False
    check_latest: bool = False

    slurm: bool = False
    slurm_partition: str | None = None
    slurm_account: str | None = None
    slurm_gpus: str | None = None
    slurm_time: str | None = None

    disk_limit: str | None = None
    dry_run: bool = False
    out: str | None = None

    @property
    def trusts_each_run(self) -> bool:
        return self.deterministic or self.ask

    @property
    def required_output(self) -> tuple[str, ...]:
        """The patterns that the output of a pass must match."""
        return (*self.good_pattern, self.until) if self.until else self.good_pattern


def file_and_tests(reproducer: str) -> tuple[str, str]:
    """Split a pytest node id into its file and the rest, such as `::test_add[3]`. A plain path has none."""
    file, mark, tests = reproducer.partition(".py::")
    return (f"{file}.py", f"::{tests}") if mark else (reproducer, "")


def with_file(reproducer: str, change: Callable[[str], str]) -> str:
    """Change a reproducer's path. The parameters in a node id may look like a path, and must stay."""
    file, tests = file_and_tests(reproducer)
    return change(file) + tests


def may_be_install(end: str, releases: Iterable[str]) -> bool:
    """Say whether an end may stand for a folder. `6.2`, `latest` and a name from --release never do."""
    is_word = re.fullmatch(r"(?i)v?\d[\d.]*((a|rc)\d+)?|latest|oldest|\s*", end)
    return not is_word and end not in release_names(releases)


def release_names(releases: Iterable[str]) -> list[str]:
    return [value.partition("=")[0].strip() for value in releases]


def is_image(place: str, folder: str | os.PathLike[str] = ".") -> bool:
    """Say whether a place of --release is an image: it has a tag or a digest, and is no file in `folder`."""
    is_path = place.startswith(("/", ".", "~")) or os.path.exists(os.path.join(folder, place))
    return ":" in place and "://" not in place and not is_path


def options_from_keywords(keywords: Mapping[str, object]) -> Options:
    """Make options of Python values. A path, one text for a list, or a mapping for pairs will do."""
    kinds = {field.name: str(field.type) for field in fields(Options)}
    values: dict[str, Any] = {}
    for name, value in keywords.items():
        if name not in kinds:
            nearest = get_close_matches(name, kinds, 1, 0)[0]
            raise UsageError(f"There is no option {name!r}. Did you mean {nearest!r}?")
        if value is not None:
            values[name] = _of_kind(name, kinds[name], value)
    return Options(**values)


def _of_kind(name: str, kind: str, value: object) -> object:
    if kind.startswith("tuple"):
        if isinstance(value, Mapping):
            return tuple(f"{key}={item}" for key, item in value.items())
        return tuple(
            _of_kind(name, "str", item) for item in (value if isinstance(value, list | tuple) else [value])
        )
    wanted = kind.split()[0]
    if wanted == "str" and (isinstance(value, os.PathLike) or type(value) is int):
        return str(value)
    if wanted == "float" and type(value) is int:
        return float(value)
    if type(value).__name__ != wanted:
        # 3.10 as a float is 3.1, so a float never stands for a text.
        raise UsageError(f"The option {name} takes a {wanted}, not {value!r}.")
    return value
