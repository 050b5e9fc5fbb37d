"""--wheel-index and --requirements, as flags, as keys of a config and in a sweep's keys."""

from dataclasses import replace

import pytest

from bisect_rocm.errors import UsageError
from bisect_rocm.journal.records import Began, Reproducer
from bisect_rocm.options import Options
from bisect_rocm.options.config import load_options
from bisect_rocm.options.validate import pinned
from bisect_rocm.sweep.cell_keys import row_key


def test_the_requirements_file_means_the_same_from_every_folder(tmp_path, monkeypatch):
    (tmp_path / "needs.txt").write_text("diffusers\n")
    (tmp_path / "hunt.yaml").write_text("requirements: needs.txt\nwheel-index: http://mirror/whl\n")
    assert load_options(tmp_path / "hunt.yaml") == {
        "requirements": f"{tmp_path}/needs.txt",
        "wheel_index": ("http://mirror/whl",),
    }
    monkeypatch.chdir(tmp_path)
    assert pinned(Options(requirements="needs.txt")).requirements == f"{tmp_path}/needs.txt"
    with pytest.raises(UsageError, match=r"--requirements need\.txt: there is no such file"):
        pinned(Options(requirements="need.txt"))


def test_a_cell_depends_on_what_is_required_and_not_on_where_that_or_the_wheels_lie(tmp_path):
    began = Began(
        id="",
        tool_version="",
        time="",
        options=Options(),
        reproducer=Reproducer(name="a.py", kind="python", command="a.py"),
        runner="host",
        machine={"gpus": [], "driver": "", "kernel": ""},
        gfx=(),
        good="",
        bad="",
        plan=(),
    )

    def key(**options):
        return row_key(replace(began, options=Options(**options)), "")

    for name, text in {"a": "numpy==1", "b": "numpy==1", "c": "numpy==2"}.items():
        (tmp_path / name).write_text(text)
    a, b, c = (key(requirements=str(tmp_path / name)) for name in "abc")
    assert key(wheel_index=("http://mirror",)) == key() != a == b != c
