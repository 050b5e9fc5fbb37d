"""The flags that more than one command has, and how flags and a config file combine."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer

from bisect_rocm.options import RUNNERS, Options, options_from_keywords
from bisect_rocm.sources import SOURCES


def flag(metavar: str, text: str, *choices: str) -> Any:
    complete = (lambda: list(choices)) if choices else None
    return typer.Option(
        metavar="|".join(choices) or metavar, help=text, show_default=False, autocompletion=complete
    )


def switch(name: str, text: str) -> Any:
    return typer.Option(name, help=text)


Good = Annotated[
    str | None,
    flag(
        "VERSION", "A release that works. If it is newer than --bad, find the fix. A hunt can do without it."
    ),
]
Bad = Annotated[
    str | None,
    flag("VERSION", "A release that fails. Either end may also be latest, oldest or an install's folder."),
]
SourceFlag = Annotated[str | None, flag("", "Where releases come from.", "auto", *SOURCES)]
RunnerFlag = Annotated[str | None, flag("", "What runs the reproducer.", *RUNNERS)]
ImageFlag = Annotated[str | None, flag("REPO[:TAG-GLOB]", "The images to use, in place of the framework's.")]
RegistryFlag = Annotated[str | None, flag("HOST[:PORT]", "A mirror of Docker Hub.")]
AptUrl = Annotated[
    list[str] | None, flag("URL", "The folder of version directories, or one repository. May repeat.")
]
AptKey = Annotated[list[str] | None, flag("FILE", "The repository's signing key. May repeat.")]
AllowUnsigned = Annotated[bool, switch("--allow-unsigned", "Accept an apt repository with no signature.")]
ReleaseFlag = Annotated[
    list[str] | None, flag("NAME=PATH-OR-URL", "An install, a tarball or an image. May repeat, oldest first.")
]
TarballIndex = Annotated[str | None, flag("URL", "A page that lists TheRock's tarballs.")]
WheelIndex = Annotated[
    list[str] | None, flag("URL", "A pip index, in place of AMD's and PyTorch's. May repeat.")
]
Gfx = Annotated[str | None, flag("NAME", "The GPU target to compile and fetch for. Default: the GPU's own.")]
Slurm = Annotated[bool, switch("--slurm", "Send the runs to Slurm.")]
SlurmPartition = Annotated[str | None, flag("NAME", "The partition to ask for.")]
SlurmAccount = Annotated[str | None, flag("NAME", "The account to charge.")]
SlurmGpus = Annotated[str | None, flag("[TYPE:]N", "The GPUs to ask for. Default: 1.")]
SlurmTime = Annotated[str | None, flag("2h", "The time limit of one job.")]
Config = Annotated[Path | None, flag("FILE", "A YAML file with these flags' names as keys. Flags win.")]
Json = Annotated[bool, switch("--json", "Print JSON.")]


def options_of(config: Path | None, flags: Mapping[str, object]) -> Options:
    """Combine a config file with a command's flags. Those not given are None, False or empty."""
    from bisect_rocm.options.config import load_options

    names = {field.name for field in fields(Options)}
    given = {
        n: v
        for n, v in flags.items()
        if n in names and v is not None and v is not False and v not in ([], ())
    }
    values = load_options(config) if config else {}
    if (
        "env" in given
        and isinstance(env := values.get("env"), tuple)
        and isinstance(given["env"], list | tuple)
    ):
        given["env"] = (*env, *given["env"])  # a flag wins for its own variable only
    return options_from_keywords(values | given)
