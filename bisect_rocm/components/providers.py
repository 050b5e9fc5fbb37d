"""From a library, tool or header to the component that provides it, in every era of ROCm."""

from __future__ import annotations

import configparser
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib import resources

from bisect_rocm.components.contents import Component
from bisect_rocm.components.package_names import META, component_name
from bisect_rocm.graphs import reachable

Components = Mapping[str, Component]

_LIBRARY = re.compile(r"lib(.+?)(?:\.so(?:\.[^/]*)?|\.a)")
_ROCM_LIKE = re.compile(r"roc(?!k|_)|hip(?!po)|hsa[-_k]|amdhip|amdocl")
_FOREIGN = re.compile(
    r"lib(cuda.*|cu(blas|dnn|fft|file|pti|rand|solver|sparse|tensor).*|nv(idia|rtc|infer|toolsext|jitlink|ml).*|"
    r"nccl.*|rccl-(net|tuner|profiler).*|nss[_-].*|ibverbs.*|mlx\d.*|rdmacm|fabric|uc[mpstx](_.*)?|gdrapi|"
    r"mpi.*|pmi.*|mkl.*|iomp\d*|tbb.*|ittnotify.*|jitpi|memkind|archer|ze_.*|tpu|hdfs|dxcore|rocdxg|"
    r"gl|egl|glx|x11|idn2?|gcc_s)"
)
# Folders in which the next name is a component's.
_SHELVES = ("lib/cmake/", "share/doc/", "lib/", "lib64/", "share/", "libexec/", "")


@dataclass(frozen=True)
class _Row:
    """A section of providers.ini, which explains the fields."""

    names: tuple[str, ...]
    fields: Mapping[str, list[str]]

    def __getitem__(self, field: str) -> list[str]:
        return self.fields.get(field, [])


def _load() -> list[_Row]:
    table = configparser.ConfigParser()
    table.read_string(resources.files("bisect_rocm.components").joinpath("providers.ini").read_text("utf-8"))
    return [
        _Row(tuple(names.split()), {field: text.split() for field, text in table[names].items()})
        for names in table.sections()
    ]


def _index(*fields: str) -> dict[str, _Row]:
    return {value.lower(): row for row in _ROWS for field in fields for value in row[field]}


_ROWS = _load()
_NAMED = {name: row for row in _ROWS for name in row.names}
_OWN_LIBRARIES = _index("libraries")
_LIBRARIES = _index("libraries", "shared")
_TOOLS = {posixpath.basename(path): row for path, row in _index("tools").items()}
_HEADERS = _NAMED | _index("headers")
_FOLDERS = {shelf + name: row for name, row in _NAMED.items() for shelf in _SHELVES} | _index("folders")
# A run asks for these when it needs them, so they need not come with what depends on them.
_ASKED_FOR = {
    name
    for row in _ROWS
    if row["libraries"] or row["shared"] or row["tools"]
    for name in (*row.names, *row["or"])
}


def component_of(path: str) -> str | None:
    """Guess a file's component from its path. The names are today's, whatever the release."""
    parts = path.lower().split("/")
    if parts[-3:-1] == ["amdgcn", "bitcode"] or (len(parts) == 2 and parts[1].endswith(".amdgcn.bc")):
        return "rocm-device-libs"
    row = None
    if parts[:-1] == ["bin"]:
        row = _TOOLS.get(parts[1]) or _TOOLS.get(re.sub(r"(\.pl|\.bin|-\d+)$", "", parts[1]))
    elif parts[0] == "include" and len(parts) > 1:
        row = _lookup(parts[1], _HEADERS)
    elif parts[0] == ".kpack":
        bundle = "amdrocm-" + parts[-1].partition("_")[0].replace("miopen", "dnn")
        row = next((row for row in _ROWS if bundle in row["or"]), None)
    for depth in range(min(3, len(parts) - 1), 0, -1):
        row = row or _FOLDERS.get("/".join(parts[:depth]))
    if not row and (stem := _stem(path)):
        row = _lookup(stem, _LIBRARIES)
        return row.names[0] if row else stem.replace("_", "-")
    return row.names[0] if row else None


def home_of(path: str, components: Components) -> str | None:
    """Return the component in which this release would keep a file or a folder of its tree."""
    name = component_of(path) or component_of(f"{path}/")
    return _holder(_NAMED[name], components) if name in _NAMED else name


def is_rocm_library(filename: str) -> bool:
    stem = _stem(filename)
    return bool(
        stem and not is_foreign(filename) and (_lookup(stem, _OWN_LIBRARIES) or _ROCM_LIKE.match(stem))
    )


def is_foreign(filename: str) -> bool:
    """Say whether this is a library that programs look for and do without, and no part of ROCm."""
    return bool(_FOREIGN.fullmatch(f"lib{_stem(filename)}"))


def provider(name: str, components: Components) -> str | None:
    """The component that holds a library, a tool or a header. The table comes first, then the name itself."""
    lower = name.lower()
    if stem := _stem(name):
        if is_foreign(name):
            return None
        guesses = [(_LIBRARIES.get(shorter), shorter) for shorter in _shortenings(stem)]
    elif re.search(r"\.(h|hh|hpp|hxx|cuh|inc)$", lower):
        top = lower.rpartition("include/")[2].partition("/")[0]
        guesses = [(_HEADERS.get(shorter), shorter) for shorter in _shortenings(top)]
    else:
        guesses = [(_TOOLS.get(posixpath.basename(lower)), posixpath.basename(lower))]
    for row, word in guesses:
        if row and (found := _holder(row, components)):
            return found
        dashed = word.replace("_", "-")
        for guess in (dashed, dashed.removesuffix("64"), f"lib{dashed}", f"amdrocm-{dashed}"):
            if guess in components and not META.fullmatch(guess):
                return guess
    return None


def bundled_with(component: str) -> set[str]:
    """Name the components that TheRock builds as one with this, such as all that are BLAS."""
    bundles = {
        name for name in (_NAMED[component]["or"] if component in _NAMED else ()) if "amdrocm-" in name
    }
    return {component} | {row.names[0] for row in _ROWS if bundles.intersection(row["or"])}


def tools(components: Components) -> dict[str, str]:
    """Map the path of each tool that this release is expected to have to its component."""
    return {path: found for row in _ROWS if (found := _holder(row, components)) for path in row["tools"]}


def least(components: Components) -> set[str]:
    """What every stack starts with: the carriers of .info/version*, which programs read without asking."""
    return {"rocm-core", "rocm-dev", "amdrocm-base"} & components.keys()


def with_companions(names: Iterable[str], components: Components) -> set[str]:
    """Add to these components what they need and a run would not be seen to ask for."""

    def companions(name: str) -> Iterator[str]:
        for wanted in _NAMED[name]["with"] if name in _NAMED else ():
            yield from (other for other in _names(wanted) if other in components)
        if not META.fullmatch(name):
            yield from (d for d in components[name].depends if d not in _ASKED_FOR and not META.fullmatch(d))

    return _closure(names, components, companions)


def expand(names: Iterable[str], components: Components) -> set[str]:
    """Add to these packages' components all that they depend on. Unknown names are left out."""
    wanted = (name if name in components else component_name(name, components) for name in names)
    return _closure(wanted, components, lambda name: components[name].depends)


def _closure(names: Iterable[str], components: Components, step: Callable[[str], Iterable[str]]) -> set[str]:
    return reachable(names, lambda name: step(name) if name in components else ()) & components.keys()


def _names(component: str) -> tuple[str, ...]:
    return _NAMED[component].names if component in _NAMED else (component,)


def _holder(row: _Row, components: Components) -> str | None:
    others = (name for other in row["or"] for name in _names(other))
    return next((name for name in (*row.names, *others) if name in components), None)


def _stem(filename: str) -> str:
    match = _LIBRARY.fullmatch(posixpath.basename(filename))
    return match[1].lower() if match else ""


def _shortenings(stem: str) -> list[str]:
    """List a name and its shorter forms: rocfft-device-0, rocfft-device, rocfft."""
    return [stem, *(stem[: match.start()] for match in reversed(list(re.finditer("[-_.]", stem))))]


def _lookup(stem: str, table: Mapping[str, _Row]) -> _Row | None:
    return next((table[shorter] for shorter in _shortenings(stem) if shorter in table), None)
