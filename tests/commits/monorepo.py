"""Real git repositories of several projects, whose rocsparse a real compiler builds."""

import subprocess
from pathlib import Path

from bisect_rocm.demo.programs import PRELUDE

SPARSE = "projects/rocsparse"
# C statements in these run in every call of the library.
FAULT, SHARED_FAULT, BREAKAGE = f"{SPARSE}/fault.h", "shared/fault.h", f"{SPARSE}/breakage.h"
BUILD = f'make -s -C {SPARSE} OUT="$BISECT_ROCM_BUILD" PREFIX="$BISECT_ROCM_PREFIX"'
_START = {
    f"{SPARSE}/sparse.c": f"""{PRELUDE}
#include "work.h"
double rocsparse_run(void) {{
#include "breakage.h"
#include "../../{SHARED_FAULT}"
#include "fault.h"
    return 1.0;
}}
""",
    f"{SPARSE}/Makefile": f"""install: $(OUT)/librocsparse.so.0
\tmkdir -p $(PREFIX)/lib && cp $< $(PREFIX)/lib
$(OUT)/librocsparse.so.0: sparse.c $(wildcard *.h) ../../{SHARED_FAULT}
\t@echo compiling; cc -shared -fPIC -Wl,-soname,librocsparse.so.0 -o $@ sparse.c
""",
    **dict.fromkeys((FAULT, SHARED_FAULT, BREAKAGE, f"{SPARSE}/work.h"), ""),
}
_PLACES = {"s": f"{SPARSE}/work.h", "b": "projects/rocblas/work.h", "d": "docs/notes.md"}


def git(folder, *words, **options):
    command = ["git", "-C", str(folder), *words]
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout.strip()


class Submodule(str):
    """A commit's hash, in place of a file's content."""


class Repository:
    """A history in the making. Commits go by their names, which are their subjects and become tags."""

    def __init__(self, start=_START):
        self.parents, self.files, self.subjects = {"start": []}, {"start": dict(start)}, {"start": "start"}
        self.tip, self.hashes, self.folder = "start", {}, None

    def commit(self, name, files=None, *, on=None, merges=None, subject=None):
        """Add a commit. Without `files`, it touches rocsparse, rocblas or the docs, by its first letter."""
        parent = on or self.tip
        if merges:
            fork = self.files[max(self.ancestors(parent) & self.ancestors(merges), key=self.position)]
            files = {p: text for p, text in self.files[merges].items() if fork.get(p) != text} | (files or {})
        files = {_PLACES[name[0]]: f"/* {name} */"} if files is None else files
        self.parents[name], self.files[name] = [parent, *filter(None, [merges])], self.files[parent] | files
        self.subjects[name], self.tip = subject or f"{name} (#{len(self.files)})", name
        return self

    def fill(self, names, *, on=None):
        self.tip = on or self.tip
        for name in names.split():
            self.commit(name)
        return self

    def position(self, name):
        return list(self.parents).index(name)

    def ancestors(self, name):
        found = {name}
        for each in reversed(self.parents):
            found.update(self.parents[each] if each in found else ())
        return found

    def write(self, folder, *, bare=True):
        """Make the repository. The last commit is the tip of its branch develop."""
        self.folder, marks, stream = Path(folder), {n: i for i, n in enumerate(self.parents, 1)}, []
        self.folder.mkdir(parents=True)
        git(folder, "init", "--quiet", "--initial-branch=develop", *["--bare"] * bare)
        git(folder, "config", "uploadpack.allowFilter", "true")
        for name, parents in self.parents.items():
            stream += [f"commit refs/tags/{name}", f"mark :{marks[name]}"]
            stream += [f"committer T <t@example.org> {1780000000 + 3600 * marks[name]} +0000"]
            stream += [_data(self.subjects[name])]
            stream += [f"{'merge' if i else 'from'} :{marks[parent]}" for i, parent in enumerate(parents)]
            before = self.files[parents[0]] if parents else {}
            for path, text in self.files[name].items():
                if before.get(path) != text:
                    is_link = isinstance(text, Submodule)
                    stream += [
                        f"M 160000 {text} {path}" if is_link else f"M 644 inline {path}\n{_data(text)}"
                    ]
        stream += ["reset refs/heads/develop", f"from :{marks[self.tip]}", ""]
        git(folder, "fast-import", "--quiet", input="\n".join(stream))
        tags = git(folder, "for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/tags")
        self.hashes = dict(line.split() for line in tags.splitlines())
        if not bare:
            git(folder, "reset", "--quiet", "--hard")
        return self

    def names(self, hashes):
        names = {value: name for name, value in self.hashes.items()}
        return [names[each] for each in hashes]


def random_history(chance, size, likely=0.25, merges=0.05):
    """Make a branch with a few merges, and a tag `good` on a release branch that has picks of its own."""
    repository = Repository().fill("s0").commit("s-pick").commit("good", {"VERSION": "1"})
    main = "s0"
    while len(repository.parents) - 4 < size:
        is_merge = chance.random() < merges
        repository.tip = chance.choice([main, *repository.parents[main][:1]]) if is_merge else main
        for _ in range(chance.randint(2, 5) if is_merge else 1):
            kind = "s" if chance.random() < likely else chance.choice("bd")
            name = f"{kind}{len(repository.parents)}"
            repository.commit(name, {f"{Path(_PLACES[kind]).parent}/{name}.txt": name})
        if is_merge:
            repository.commit(f"m{len(repository.parents)}", on=main, merges=repository.tip)
        main = repository.tip
    return repository


def _data(text):
    return f"data {len(text.encode())}\n{text}"
