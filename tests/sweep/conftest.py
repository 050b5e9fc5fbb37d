import json
from dataclasses import dataclass

import pytest
import yaml

from bisect_rocm.progress import Progress
from bisect_rocm.sweep.outputs import summary
from bisect_rocm.sweep.run_sweep import run_sweep
from bisect_rocm.sweep.sweep_config import load_sweep


@dataclass
class Sweeper:
    """Writes a config, and sweeps it into one folder."""

    cli: object
    monkeypatch: object

    @property
    def folder(self):
        return self.cli.cwd

    @property
    def out(self):
        return self.folder / "out"

    @property
    def data(self):
        return json.loads((self.out / "sweep.json").read_text())

    @property
    def found(self):
        return [
            (r["reproducer"], r["first_bad"], r["components"], r["new"]) for r in self.data["regressions"]
        ]

    def cells(self, name, field="outcome"):
        return [cell[field] for cell in self.data["cells"] if cell["reproducer"] == name]

    def configure(self, reproducers, **keys):
        config = {"releases": {"from": "3.7"}, "gpu": "none", "runner": "host", **keys}
        (self.folder / "sweep.yaml").write_text(yaml.safe_dump(config | {"reproducers": reproducers}))

    def installs(self, *versions):
        """The `release` key for folders that stand for side-by-side installs."""
        for version in versions:
            (self.folder / version / "bin").mkdir(parents=True, exist_ok=True)
            (self.folder / version / "bin/version").write_text(version)
            (self.folder / version / "bin/rocminfo").write_text("#!/bin/sh\necho 'Device Type: GPU'\n")
            (self.folder / version / "bin/rocminfo").chmod(0o755)
        return {"source": "dir", "release": {v: v for v in versions}, "no_components": True}

    def script(self, name, body, **keys):
        """A reproducer that finds its release in $V."""
        (self.folder / f"{name}.sh").write_text(f'#!/bin/sh\nV=$(cat "$ROCM_PATH/bin/version")\n{body}\n')
        return {"name": name, "reproducer": f"{name}.sh", **keys}

    def start(self, *flags, **options):
        return self.cli.start("sweep", "sweep.yaml", "--out", "out", *flags, **options)

    def __call__(self, code, *flags, **options):
        result = self.start(*flags, **options).wait()
        assert result.code == code, result
        return result

    def here(self, code, machine=None):
        """In this process, which saves a second for each sweep."""
        self.monkeypatch.setenv("BISECT_ROCM_CACHE", str(self.cli.cache))
        if machine:
            self.monkeypatch.setenv("BISECT_ROCM_SYSROOT", str(machine))
        with run_sweep(
            load_sweep(self.folder / "sweep.yaml", str(self.out), {}), None, Progress()
        ) as results:
            assert code in (None, results.exit_code), results.problems or results
        return summary(results, self.out)


@pytest.fixture
def sweep(cli, monkeypatch):
    return Sweeper(cli, monkeypatch)
