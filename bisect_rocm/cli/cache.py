"""bisect-rocm cache"""

from __future__ import annotations

import dataclasses
import datetime
import json
from typing import Annotated

import typer


def cache(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    prune: Annotated[bool, typer.Option("--prune", help="Remove all that no running hunt uses.")] = False,
    keep: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="With --prune, keep this much of the most recently used."),
    ] = None,
) -> None:
    """List or prune the packages and images that hunts have fetched.

    BISECT_ROCM_CACHE moves the cache. Images that this tool did not pull or build are never removed.

    Example: bisect-rocm cache --prune --keep 20GB
    """
    from bisect_rocm.errors import UsageError
    from bisect_rocm.quantities import parse_size, show_count, show_size
    from bisect_rocm.store import prune as pruning
    from bisect_rocm.store.store import Store

    if keep is not None and not prune:
        raise UsageError("--keep says how much to leave after pruning. Add --prune.")
    limit = 0 if keep is None else parse_size(keep, "--keep")
    store = Store()
    freed = pruning.prune(store, limit, _remove_image) if prune else 0
    usage = pruning.usage(store)
    if as_json:
        print(json.dumps({"path": str(store.root), "freed": freed, **dataclasses.asdict(usage)}, indent=2))
        return
    if prune:
        print(f"Freed {show_size(freed)}.")
    else:
        for item in usage.items:
            used = datetime.datetime.fromtimestamp(item.last_used)
            print(f"{used:%Y-%m-%d %H:%M}  {show_size(item.size):>9}  {item.label}")
    print(f"{store.root} holds {show_size(usage.size)} in {show_count(len(usage.items), 'item')}.")


def _remove_image(reference: str) -> bool:
    from bisect_rocm.images.docker_engine import remove_image

    return remove_image(reference)
