"""List what the cache holds, and make room in it."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from bisect_rocm.store.files import remove_folder
from bisect_rocm.store.store import Store, StoreRecord, object_name, read_record, record_name

_OBJECT = re.compile(r"[0-9a-f]{64}(\.x)?")


@dataclass(frozen=True)
class Item:
    """One thing in the cache."""

    key: str
    label: str
    size: int  # with the files that it shares with other items
    last_used: float
    image: str  # the engine's name for it, if it is an image


@dataclass(frozen=True)
class CacheUsage:
    """All that the cache holds."""

    items: list[Item]  # least recently used first
    size: int  # shared files counted once


def usage(store: Store) -> CacheUsage:
    items = _items(store)
    return CacheUsage([item for item, _ in items], sum(_sizes(store, items).values()))


def drop(store: Store, keys: Iterable[str]) -> int:
    """Forget these keys, but for those that another running command uses. Returns the bytes freed."""
    keys = list(keys)
    for key in keys:
        store.release(key)
    with store.frozen() as held:
        for name in set(map(record_name, keys)) - held:
            (store.records / name).unlink(missing_ok=True)
        return _collect(store, held)


def prune(store: Store, keep: int, remove_image: Callable[[str], bool], spare: Collection[str] = ()) -> int:
    """Drop the least recently used until `keep` bytes are left. Returns the bytes freed.

    What another command uses stays, and so do the keys in `spare` and images that `remove_image` refuses.
    """
    freed = drop(store, ())
    with store.frozen() as held:
        items = _items(store)
    sizes = _sizes(store, items)
    users = Counter(name for _, names in items for name in names)
    left = sum(sizes.values())
    leaving = []
    for item, names in items:
        if keep and left <= keep:
            break
        in_use = item.key in spare or record_name(item.key) in held
        if in_use or (item.image and not remove_image(item.image)):
            continue
        leaving.append(item.key)
        users.subtract(names.keys())
        gone = sum(sizes.get(name, 0) for name in names if not users[name])
        left -= gone
        freed += gone if item.image else 0
    return freed + drop(store, leaving)


def _sizes(store: Store, items: Iterable[tuple[Item, dict[str, int]]]) -> dict[str, int]:
    """Measure each file of the store, and each part of an image in the engine."""
    sizes = {name: size for name, (_, size) in _objects(store).items()}
    return sizes | {name: size for item, parts in items if item.image for name, size in parts.items()}


def _items(store: Store) -> list[tuple[Item, dict[str, int]]]:
    items = []
    for path in store.record_files():
        with suppress(FileNotFoundError):
            if record := read_record(path):
                item = _item(record, path)
                parts = _image_parts(record) if item.image else dict.fromkeys(_names(record), 0)
                if (folder := store.folders / path.stem).is_dir():
                    item, parts = replace(item, size=_size_of(folder)), {path.name: 0}
                items.append((item, parts))
    return sorted(items, key=lambda pair: (pair[0].last_used, pair[0].key))


def _item(record: StoreRecord, path: Path) -> Item:
    image = str(record.meta.get("image", "")) if record.key.startswith("image:") else ""
    size = (
        int(record.meta.get("size", 0))
        if image
        else sum(entry.size for entry in set(record.manifest.values()))
    )
    return Item(record.key, record.label, size, path.stat().st_mtime, image)


def _image_parts(record: StoreRecord) -> dict[str, int]:
    """Split an image's size into the layers that others may share, and the rest."""
    layers = dict(record.meta.get("layers", {}))
    return layers | {record.key: int(record.meta.get("size", 0)) - sum(layers.values())}


def _names(record: StoreRecord) -> set[str]:
    return {object_name(entry) for entry in record.manifest.values() if not entry.link}


def _objects(store: Store) -> dict[str, tuple[str, int]]:
    """Return the path and size of each. A file with any other kind of name is not the store's."""
    found = {}
    for folder, _, names in os.walk(store.objects):
        for name in filter(_OBJECT.fullmatch, names):
            with suppress(FileNotFoundError):
                found[name] = f"{folder}/{name}", os.lstat(f"{folder}/{name}").st_size
    # A folder counts as one object, under the name of its record.
    return found | {f"{each.name}.json": (str(each), _size_of(each)) for each in store.folders.glob("*")}


def _size_of(folder: Path) -> int:
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                size += os.lstat(f"{parent}/{name}").st_size
    return size


def _collect(store: Store, held: Collection[str]) -> int:
    used = set(held)
    for path in store.record_files():
        if record := read_record(path):
            used |= {path.name, *_names(record)}
        else:
            path.unlink(missing_ok=True)
    freed = 0
    for name, (location, size) in _objects(store).items():
        if name not in used:
            remove_folder(location) if os.path.isdir(location) else Path(location).unlink(missing_ok=True)
            freed += size
    return freed
