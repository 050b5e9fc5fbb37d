import pytest


class Installs:
    """Eight installs, 5.0.0 to 5.7.0, that differ in one number. A reproducer has it as $n."""

    def __init__(self, hunt):
        self.hunt = hunt
        self.folders = {f"5.{n}.0": hunt.folder / f"r{n}" for n in range(8)}
        for n, (version, folder) in enumerate(self.folders.items()):
            for name, text in ((".info/version", f"{version}-17"), ("lib/libamdhip64.so.5", n)):
                (folder / name).parent.mkdir(parents=True)
                (folder / name).write_text(f"{text}\n")
        self.options = {"source": "dir", "release": self.folders, "no_components": True}

    def script(self, body):
        return self.hunt.script("repro.sh", f'#!/bin/sh\nread n <"$ROCM_PATH/lib/libamdhip64.so.5"\n{body}\n')

    def __call__(self, body, good="5.0", bad="5.7", **options):
        options = self.options | {"reproducer": self.script(body), "deterministic": True} | options
        return self.hunt(good=good, bad=bad, **options)

    def ran(self):
        return [run["stack"]["release"][2] for run in self.hunt.records("run")]


@pytest.fixture
def installs(hunt):
    return Installs(hunt)
