"""Check a hunt's options before anything is downloaded, and read the values that are text."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bisect_rocm.errors import UsageError
from bisect_rocm.gpucode import check_gfx
from bisect_rocm.options import MATCHES, NO_COMPARISON, RUNNERS, Options, is_image, may_be_install, with_file
from bisect_rocm.options.docker_flags import DockerFlags, parse_docker_flags
from bisect_rocm.outcomes import check_patterns
from bisect_rocm.quantities import parse_duration, parse_size
from bisect_rocm.search import Settings

# The values of --metric that are measured. Any other is a pattern that finds a number in the output.
MEASURED = ("time", "memory")


@dataclass(frozen=True)
class Mount:
    """One --mount."""

    source: Path
    destination: str  # absolute, or relative to the working folder
    writable: bool = False


@dataclass(frozen=True, kw_only=True)
class OptionValues:
    """The options that users write as text, as numbers and paths."""

    settings: Settings
    env: dict[str, str]
    mounts: tuple[Mount, ...]
    docker_flags: DockerFlags
    timeout: float | None
    max_time: float | None
    disk_limit: int | None


def validate(options: Options) -> OptionValues:
    """Refuse bad values, and read those that are text. The sources check the options that are theirs."""
    check_choice("runner", options.runner, RUNNERS)
    check_choice("match", options.match, MATCHES)
    if options.max_runs is not None and options.max_runs < 2:
        raise UsageError(f"--max-runs {options.max_runs} can't even check both ends. Give at least 2.")
    if options.gfx:
        check_gfx(options.gfx)
    regex = () if options.metric in (None, *MEASURED) else (options.metric or "",)
    check_patterns((*options.bad_pattern, *options.good_pattern, *regex))
    _check_symptom(options)
    if options.docker_flags and (options.slurm or options.runner not in ("auto", "docker")):
        raise UsageError("--docker-flags is for Docker and Podman. Use --runner docker, or leave it out.")
    if options.ubuntu_mirror and not re.fullmatch(
        r"https?://[\w.:\[\]/~+-]+", options.ubuntu_mirror, re.ASCII
    ):
        raise UsageError("--ubuntu-mirror takes a URL without a login, such as http://mirror.example/ubuntu.")
    return OptionValues(
        settings=Settings(options.confidence, options.trusts_each_run),
        env=dict(map(_variable, options.env)),
        mounts=tuple(map(_mount, options.mount)),
        docker_flags=parse_docker_flags(options.docker_flags or ""),
        timeout=None if options.timeout is None else parse_duration(options.timeout, "--timeout"),
        max_time=None if options.max_time is None else parse_duration(options.max_time, "--max-time"),
        disk_limit=None if options.disk_limit is None else parse_size(options.disk_limit, "--disk-limit"),
    )


def _check_symptom(options: Options) -> None:
    if not 0 <= options.tolerance < 1:
        raise UsageError(
            f"--tolerance is a share of a number's size, so it can't be {options.tolerance:g}. "
            "Give at least 0 and less than 1, such as 0.01 for 1%."
        )
    lines = None if options.compare == NO_COMPARISON else options.compare
    check_patterns([pattern for pattern in (lines, options.until) if pattern is not None])
    ways = {"--compare": lines, "--metric": options.metric, "--ask": options.ask}
    if len(given := [flag for flag, value in ways.items() if value]) > 1:
        raise UsageError(f"{' and '.join(given)} each say what to hunt. Give one of them.")
    if options.until and re.search(options.until, ""):
        raise UsageError(f"--until '{options.until}' matches an empty line. Give the words to wait for.")
    if options.until and options.metric == "memory":
        raise UsageError("--metric memory is measured when the program exits, so it can't go with --until.")


def check_choice(flag: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise UsageError(f"--{flag} can't be {value!r}. Choose from {', '.join(choices)}.")


def pinned(options: Options) -> Options:
    """Take out of the options what depends on this shell, so that the hunt resumes from anywhere."""
    return replace(
        options,
        reproducer=options.reproducer and with_file(options.reproducer, _absolute),
        good=options.good and _pinned_end(options.good, options),
        bad=options.bad and _pinned_end(options.bad, options),
        apt_key=tuple(map(_absolute, options.apt_key)),
        requirements=options.requirements and _pinned_requirements(options.requirements),
        release=tuple(map(_pinned_release, options.release)),
        env=tuple("=".join(_variable(item)) for item in options.env),
        mount=tuple(
            f"{m.source}:{m.destination}{':rw' if m.writable else ''}" for m in map(_mount, options.mount)
        ),
    )


def _pinned_end(text: str, options: Options) -> str:
    is_install = may_be_install(text, options.release) and os.path.isdir(_absolute(text))
    return os.path.realpath(_absolute(text)) if is_install else text


def _pinned_release(item: str) -> str:
    name, _, place = item.partition("=")
    return item if not place or is_image(place) else f"{name}={_absolute(place)}"


def _pinned_requirements(text: str) -> str:
    if not os.path.isfile(path := _absolute(text)):
        raise UsageError(f"--requirements {text}: there is no such file. Name a pip requirements file.")
    return path


def _absolute(text: str) -> str:
    return text if "://" in text else os.path.abspath(os.path.expanduser(text))


def _variable(item: str) -> tuple[str, str]:
    name, equals, value = item.partition("=")
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or "\0" in value:
        raise UsageError(f"--env takes NAME=VALUE, and {name!r} is no variable's name.")
    if name in ("ROCM_PATH", "LD_DEBUG", "LD_DEBUG_OUTPUT"):
        raise UsageError(f"--env can't set {name}, which the hunt sets for each stack. Leave it out.")
    if not equals and name not in os.environ:
        raise UsageError(f"--env {name} has no value, and is not set here either. Write --env {name}=VALUE.")
    return name, value if equals else os.environ[name]


def _mount(item: str) -> Mount:
    match = re.fullmatch(r"([^\0]+?):([^:\0]+?)(?::(ro|rw))?", item)
    if not match or match[2] in ("ro", "rw"):
        raise UsageError(f"--mount takes SRC:DST, or SRC:DST:rw to allow writing, not {item!r}.")
    source, destination = Path(os.path.realpath(_absolute(match[1]))), os.path.normpath(match[2])
    if not os.path.exists(source):
        raise UsageError(f"--mount {item}: {source} does not exist. Create it, or correct the path.")
    if destination in ("/", ".") or destination.split("/")[0] == "..":
        raise UsageError(
            f"--mount {item}: give a folder of its own as the destination, such as /data or data."
        )
    return Mount(source, destination, writable=match[3] == "rw")
