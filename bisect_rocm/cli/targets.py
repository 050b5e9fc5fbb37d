"""bisect-rocm targets"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from bisect_rocm.gpucode import LibraryCode


def targets(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A library, or a folder to search.")],
    gfx: Annotated[
        str | None, typer.Option(metavar="NAME", help="Flag the libraries that have no code for this GPU.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """List the GPU targets that each library was built for.

    It needs no GPU. A library that can't be read in full is unknown, never missing.

    Example: bisect-rocm targets /opt/rocm/lib --gfx gfx803
    """
    from bisect_rocm.gpucode import check_gfx, scan

    gfx = None if gfx is None else check_gfx(gfx)
    libraries = scan(path)
    if as_json:
        typer.echo(json.dumps([_record(library, gfx) for library in libraries], indent=2))
        return
    with_code = [library for library in libraries if library.targets or library.unknown]
    for library in with_code:
        typer.echo(_line(library, gfx))
    summary = f"{len(libraries)} read, {sum(bool(library.targets) for library in libraries)} with GPU code"
    if unknown := sum(library.unknown for library in libraries):
        summary += f", {unknown} unknown"
    if gfx:
        summary += f", {sum(library.lacks(gfx) for library in libraries)} missing {gfx}"
    typer.echo(f"Libraries: {summary}")


def _record(library: "LibraryCode", gfx: str | None) -> dict[str, Any]:
    record = {"path": library.path, "targets": list(library.targets), "unknown": library.unknown}
    return record | {"missing": library.lacks(gfx)} if gfx else record


def _line(library: "LibraryCode", gfx: str | None) -> str:
    # A file's name may hold terminal escapes, or bytes that are not UTF-8.
    path = library.path if library.path.isprintable() else ascii(library.path)
    flag = "(unknown)" if library.unknown else f"(MISSING {gfx})" if gfx and library.lacks(gfx) else ""
    return " ".join([f"{path}:", *library.targets, flag]).rstrip()
