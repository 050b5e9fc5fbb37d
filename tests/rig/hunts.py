"""Short ways to describe a hunt's releases and to run it."""

import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import bisect_rocm
from bisect_rocm.demo import REPRODUCER, rocm_packages
from bisect_rocm.versions.version import Version

SIX = ("3.5.1", "3.7", "3.8", "3.9", "3.9.1", "3.10")
THREE = ("3.7", "3.8", "3.9")

ABORT = 'fputs("fatal: invariant broken\\n", stderr); abort();'
SEGFAULT = "raise(SIGSEGV);"
NAN = "volatile double zero = 0; return zero / zero;"
SKIP = "exit(125);"

# A version manager's `python3` is a script that takes longer to start than a whole run.
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def releases(versions, *changes, packages=rocm_packages):
    """Each change is (span, knob, value): "3.9-" is from 3.9 on, "3.7-3.8" those two, "3.8" that alone."""
    built = {}
    for version in versions:
        knobs = {}
        for span, knob, value in changes:
            low, dash, high = span.partition("-")
            last = Version.parse(high or "999.0" if dash else low)
            if Version.parse(low) <= Version.parse(version) <= last:
                knobs[knob] = knobs.get(knob, {}) | value if isinstance(value, dict) else value
        built[version] = packages(version, **knobs)
    return built


def records(folder, kind):
    lines = (Path(folder) / "journal.jsonl").read_bytes().split(b"\n")[:-1]
    return [record for record in map(json.loads, lines) if record["kind"] == kind]


def answer(report):
    return report["status"], report["last_good"], report["first_bad"], report["components"]


def transitions(report):
    return [(item["release"], item["before"], item["after"]) for item in report["transitions"]]


@dataclass
class Hunter:
    """Runs hunts through the Python API, which spares the start of a process."""

    folder: Path
    out: Path | None = None

    def __call__(self, repository=None, good="3.5.1", bad="3.10", reproducer=REPRODUCER, **options):
        self.out = self.folder / f"hunt-{len(list(self.folder.glob('hunt-*')))}"
        if repository:
            options = {"apt_url": repository.url, "apt_key": repository.key} | options
        options = {"gpu": "none", "runner": "host", "out": self.out} | options
        return bisect_rocm.run_hunt(reproducer, good=good, bad=bad, **options)

    def script(self, name, text):
        path = self.folder / "repro" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def records(self, kind):
        return records(self.out, kind)

    def logs(self):
        return [(self.out / run["log"]).read_text(errors="replace") for run in self.records("run")]
