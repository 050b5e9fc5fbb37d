"""How to repeat a hunt: with this tool, and with a shell script that does without it."""

from __future__ import annotations

import dataclasses
import posixpath
import re
from collections.abc import Iterator, Sequence
from shlex import quote

from bisect_rocm.images.images import FIND_PREFIX
from bisect_rocm.journal.journal import REPRODUCER, Journal
from bisect_rocm.journal.records import Began, Prepared
from bisect_rocm.journal.release_names import file_name, full_name
from bisect_rocm.journal.stack import Stack
from bisect_rocm.lab.scripts.command import TREE_VARIABLES, USE_TREE, VENDOR, VENDOR_FILE, compiler_variables
from bisect_rocm.lab.setup_pins import pins_in
from bisect_rocm.options import Options
from bisect_rocm.options.docker_flags import parse_docker_flags
from bisect_rocm.report.redact import HOME
from bisect_rocm.report.secret import HIDDEN
from bisect_rocm.report.text import one_line
from bisect_rocm.sources import SOURCES, source_class
from bisect_rocm.sources.source import Delivery, ScriptSteps
from bisect_rocm.store.links import APART, LINKS

_ARCH = "BISECT_ROCM_ARCH_FLAGS"
_RELEASE = "BISECT_ROCM_RELEASE"
_WORK = "/tmp/work"
_PYTHON = re.compile(r'("?)\$(?:\{BISECT_ROCM_PYTHON(?::-\w+)?\}|BISECT_ROCM_PYTHON\b)\1')

_ADD_LINKS = """\
# Gives the tree in the folder $1 the links that an installed ROCm has.
add_links() (
  offer() {{
    place=$1; shift
    for target do
      case $place in */) link=$place${{target##*/}} ;; *) link=$place ;; esac
      [ -e "$link" ] || [ ! -e "$target" ] ||
        {{ mkdir -p "$(dirname "$link")"; ln -sfnr "$target" "$link"; }}
    done
  }}
  cd "$1" || exit
  /sbin/ldconfig -n lib */lib 2>/dev/null
{offers}
)"""


def tool_command(began: Began) -> str:
    """Write the command that repeats the hunt, to be run in the folder that holds reproducer/."""
    options, reproducer = began.options, began.reproducer
    path = REPRODUCER if reproducer.kind == "folder" else f"{REPRODUCER}/{reproducer.name}"
    # An end that was given as the path of an install is nowhere else in the options.
    good, bad = (
        quote(given if given and given.startswith("/") else planned)
        for given, planned in (
            (options.good, began.given_good_to_bad[0]),
            (options.bad, began.bad),
        )
    )
    parts = [f"bisect-rocm run {quote(path)} --good {good} --bad {bad}"]
    for field in dataclasses.fields(Options):
        value, flag = getattr(options, field.name), "--" + field.name.replace("_", "-")
        if value == field.default or field.name in ("reproducer", "args", "good", "bad", "out"):
            continue
        values = value if isinstance(value, tuple) else (value,)
        parts += [flag if each is True else f"{flag} {quote(str(each))}" for each in values]
    if options.args:
        parts.append(" ".join(("--", *map(quote, options.args))))
    if began.gfx_override:
        parts[0] = f"HSA_OVERRIDE_GFX_VERSION={quote(began.gfx_override)} {parts[0]}"
    return _wrapped(parts, "  ")


def plain_script(journal: Journal, sides: Sequence[tuple[Stack, str]]) -> str:
    """Write a script that runs each stack once; the text beside a stack says what to expect of it."""
    began = journal.began
    prepared = {record.stack: record for record in journal.all(Prepared)}
    in_containers, uses_trees = runs_in_containers(journal, [stack for stack, _ in sides]), False
    calls, functions, composes = [], list[str](), False
    for stack, expected in sides:
        release, folder = journal.plan[stack.release], f"rocm-{file_name(stack.release)}"
        if release.source not in SOURCES:
            continue
        source = source_class(release.source)
        own_image = source.delivery is Delivery.OWN_IMAGE
        own = Stack(stack.release, "" if own_image else stack.base)
        record = prepared.get(own, Prepared(stack=own))
        image = _pinned(record) or (release.location if own_image else "")
        steps = ScriptSteps("") if own_image else source.script(release, record, folder, _host_path)
        if not steps or (not image if in_containers else own_image):
            continue
        lines, tree = list(steps.commands), steps.tree
        uses_trees |= bool(tree)
        functions += steps.functions
        if source.delivery is Delivery.COMPOSED and not source.script_installs:
            lines.append(f"add_links {folder}")
            composes = True
        if _compiles(began):
            lines.append(f"export {_ARCH}={quote(compiler_variables(release.rocm, began.gfx)[_ARCH])}")
        call = ["reproduce", f"{_RELEASE}={quote(stack.release)}", *steps.variables, *_inherited(record)]
        if source.script_installs and began.options.setup:
            lines.append(_constraints(journal, record))
            call.append('PIP_CONSTRAINT="$pins"')
        call[1:1] = [f"tree={tree}"] if tree else []
        if in_containers:
            call = ["reproduce", f"-e {_RELEASE}={quote(stack.release)}"]
            if tree:
                call += [f"-v {tree}:{prefix}:ro" for prefix in ("/opt/rocm", f"/opt/{folder}")]
                call += [f"-e {name}=" for name in _emptied(began)]
            if record.installed:
                call.append(f"--user 0 -e INSTALL={quote(' '.join(record.installed))}")
            if began.reproducer.framework and record.python not in ("", "/usr/bin/python3"):
                call.append(f"-e PYTHON={quote(record.python)}")
            call.append(quote(image))
        if began.options.until:
            lines.insert(
                0, f"# A healthy run goes on; stop it once it prints {one_line(began.options.until)}"
            )
        calls.append("\n".join((f"# {full_name(release)}: {expected}", *lines, _wrapped(call, "  "))))
    if not calls:
        return ""
    installs = any("INSTALL=" in call for call in calls)
    function = _docker_function(began, installs) if in_containers else _host_function(began, uses_trees)
    functions += [_add_links_function()] if composes else []
    if began.options.cmd and began.reproducer.kind == "folder":  # a bare command has no files to save
        functions.append(f"mkdir -p {REPRODUCER}")
    return "\n\n".join((function, *dict.fromkeys(functions), *calls))


def runs_in_containers(journal: Journal, stacks: Sequence[Stack]) -> bool:
    """Say whether the script for these stacks starts containers. What pip installs needs none."""
    sources = {journal.plan[stack.release].source for stack in stacks} & SOURCES.keys()
    return journal.began.runner != "host" and not any(source_class(name).script_installs for name in sources)


def _constraints(journal: Journal, record: Prepared) -> str:
    """Hold pip, in --setup, to the wheels under test and to the versions that it chose in the hunt."""
    wheels = ("==".join(each.name.removesuffix(".tar.gz").split("-")[:2]) for each in record.packages)
    pins = map(quote, (*wheels, *pins_in(journal.folder)))
    return _wrapped(["pins=$(mktemp); printf '%s\\n'", *pins, '>"$pins"'], "  ")


def _add_links_function() -> str:
    offers = []
    for place, targets, only_with in LINKS:
        guard = f"[ ! -e {only_with} ] || " if only_with else ""
        if any(target.startswith("*/") for target in targets):
            apart = "|".join(APART)
            offer = f'case ${{f%%/*}} in {apart}) ;; *) offer {place} "$f" ;; esac'
            offers += [f"  {guard}for f in {' '.join(targets)}; do", f"    {offer}", "  done"]
        else:
            offers.append("  " + _wrapped([f"{guard}offer {place}", *targets], "    "))
    return _ADD_LINKS.format(offers="\n".join(offers))


def _compiles(began: Began) -> bool:
    return _ARCH in f"{began.reproducer.build} {began.reproducer.command}"


def _pinned(record: Prepared) -> str:
    if not record.digest or "@" in record.image:
        return record.image
    return f"{record.image}@{record.digest}"


def _docker_function(began: Began, installs: bool) -> str:
    options = began.options
    parts = ["docker run --rm --entrypoint /bin/sh --shm-size 8g"]
    if options.gpu != "none":
        parts += ["--device /dev/kfd --device /dev/dri", '--group-add "$(stat -c %g /dev/kfd)"']
        parts += ['--group-add "$(stat -c %g /dev/dri/renderD* | head -n 1)"', "--cap-add SYS_NICE"]
    parts += [f"{flag} {quote(value)}" for flag, value in parse_docker_flags(options.docker_flags or "")]
    if options.network and not (installs and options.network == "none"):  # apt-get needs one
        parts.append(f"--network {quote(options.network)}")
    # Docker takes a variable that has no value from the caller.
    parts += [
        f"-e {quote(name if value is None else f'{name}={value}')}" for name, value in _variables(began)
    ]
    parts.append(f'-v "$PWD/{REPRODUCER}":/{REPRODUCER}:ro')
    links = []
    for number, (source, destination, mode) in enumerate(_mounts(options)):
        if not destination.startswith("/"):
            # Docker would make the working folder as root, and the image's user could not write to it.
            links.append(_link(f"/mnt/{number}", destination))
            destination = f"/mnt/{number}"
        parts.append(f"-v {source}:{quote(destination)}:{mode}")
    steps = ["tree=$(", *(f"  {line}" for line in FIND_PREFIX.strip().splitlines()), ")"]
    steps += [f"cp -R /{REPRODUCER} {_WORK}; cd {_WORK}", *links, *_steps(began)]
    if installs:
        loop = "for p in $INSTALL; do apt-get install -qq --no-install-recommends $p >/dev/null || :; done"
        steps[:0] = ["export DEBIAN_FRONTEND=noninteractive", "apt-get update -qq || :", loop]
    return f'reproduce() {{\n  {_wrapped(parts, "    ")} \\\n    "$@" -ec {_block(steps)}\n}}'


def _host_function(began: Began, uses_trees: bool) -> str:
    """Write the function that runs a side on the host, as a hunt without images did."""
    parts = ["env", *(f"-u {name}" for name in ("tree", *_emptied(began))), '"$@"']
    parts += [quote(f"{name}={value}") for name, value in _variables(began) if value is not None]
    links = [_link(source, path) for source, path, _ in _mounts(began.options) if not path.startswith("/")]
    steps = [f'here=$PWD; cd "$(mktemp -d)"; cp -R "$here/{REPRODUCER}/." .']
    steps += [link.replace('"$PWD"', '"$here"') for link in links]
    steps += _steps(began, uses_trees)
    return f"reproduce() {{\n  {_wrapped(parts, '    ')} sh -ec {_block(steps)}\n}}"


def _steps(began: Began, uses_trees: bool = True) -> Iterator[str]:
    python = "${PYTHON:-python3}" if began.reproducer.framework and began.runner != "host" else "python3"
    if uses_trees:
        yield f'vendors=$(mktemp -d); echo {VENDOR} >"$vendors/{VENDOR_FILE}"'
        yield from USE_TREE.splitlines()
    yield 'export BISECT_ROCM_ARTIFACTS="$PWD"'
    for command in filter(None, (began.options.setup, began.reproducer.build)):
        # Each ran in a shell of its own, so a `cd` or an `exit` must not reach the next.
        command = _PYTHON.sub(python, command)
        yield (
            f"(set +e; {command}\n      )" if re.search(r"[;&|#\n]|^(?:cd|exit|exec)\b", command) else command
        )
    yield "set +e"
    yield _PYTHON.sub(python, began.reproducer.command)
    yield "exit $?"  # keeps the program from becoming process 1, where abort() looks like a segfault


def _variables(began: Began) -> Iterator[tuple[str, str | None]]:
    """List the variables of a run. A value of None comes from the calling shell."""
    if _compiles(began):
        yield _ARCH, None
    if began.gfx_override:
        yield "HSA_OVERRIDE_GFX_VERSION", began.gfx_override
    if began.options.gpu not in ("none", "all") and began.machine.get("gpus"):
        yield "ROCR_VISIBLE_DEVICES", ",".join(str(gpu.get("index", 0)) for gpu in began.machine["gpus"])
    for name, equals, value in (pair.partition("=") for pair in began.options.env):
        yield name, value if equals and value != HIDDEN else None


def _inherited(record: Prepared) -> Iterator[str]:
    """Set what a run on the host took over from the user's shell. A secret comes from the reader's."""
    for name, value in record.inherited.items():
        if value != HIDDEN:
            yield '"$HOME"'.join(map(quote, re.split(rf"(?<=[=:]){HOME}(?![^/:])", f"{name}={value}")))


def _emptied(began: Began) -> list[str]:
    """Return the variables that would lead a given tree's run to the ROCm of the host or of the image."""
    given = dict(_variables(began))
    return [name for name in TREE_VARIABLES if name not in given]


def _mounts(options: Options) -> Iterator[tuple[str, str, str]]:
    for mount in options.mount:
        source, destination, mode, *_ = [*mount.split(":"), "", ""]
        yield _host_path(source), destination or source, "rw" if mode == "rw" else "ro"


def _link(source: str, path: str) -> str:
    parent = posixpath.dirname(path.rstrip("/"))
    return (f"mkdir -p {quote(parent)}; " if parent else "") + f"ln -s {source} {quote(path.rstrip('/'))}"


def _host_path(path: str) -> str:
    for home in (HOME, "~"):
        if path == home or path.startswith(home + "/"):
            return '"$HOME"' + quote(path.removeprefix(home) or "/")
    return quote(path) if path.startswith("/") else f'"$PWD"/{quote(path)}'


def _block(steps: Sequence[str]) -> str:
    return quote("".join(f"\n      {step}" for step in steps))


def _wrapped(parts: Sequence[str], indent: str) -> str:
    lines = [parts[0]]
    for part in parts[1:]:
        if len(lines[-1]) + len(part) > 92 and lines[-1] != "reproduce":
            lines.append(part)
        else:
            lines[-1] += f" {part}"
    return f" \\\n{indent}".join(lines)
