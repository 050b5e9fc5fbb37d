"""The sweep's config file, and the ready ones in configs/."""

import subprocess
from pathlib import Path

import pytest

from bisect_rocm.errors import UsageError
from bisect_rocm.sources.choice import checked_options
from bisect_rocm.sweep.sweep_config import load_sweep
from tests.rig.needs import need

CONFIGS = Path(__file__).parents[2] / "configs"
RANGE, ONE = "releases: {from: 3.9}\n", "reproducers:\n- reproducer: a.py\n"


def load(folder, text, **flags):
    (folder / "sweep.yaml").write_text(text)
    return load_sweep(folder / "sweep.yaml", None, flags)


def test_flags_win_over_a_reproducers_keys_and_those_over_the_defaults(tmp_path):
    text = f"releases: {{from: 3.9, to: 3.10}}\ntimeout: 1m\nenv: [A=1]\nslurm_time: 1h\n{ONE}"
    text += "- {name: b, reproducer: a.py, timeout: 2m, env: [B=2], slurm_time: 2h, releases: {from: 4.0}}"
    a, b = load(tmp_path, text, slurm_time="3h").entries
    assert (a.name, a.options.timeout, str(a.span.high)) == ("a", "1m", "3.10.0")
    assert (b.options.timeout, b.options.env, b.options.slurm_time) == ("2m", ("A=1", "B=2"), "3h")
    assert (b.options.reproducer, b.span.high) == (str(tmp_path / "a.py"), None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs `reproducers`"),
        (RANGE + "reproducers: a.py", "line 2: a sweep needs `reproducers`"),
        (RANGE + "reproducers: [a.py]", "line 2: expected lines of"),
        (RANGE + "reproducers: [{name: a}]", "no `reproducer`"),
        (ONE, "needs `releases`"),
        ("releases: {to: 3.9}\n" + ONE, "needs `from`"),
        ("releases: {from: 3.10, to: 3.9}\n" + ONE, "is newer than"),
        ("releases: {from: soon}\n" + ONE, "line 1: .*soon"),
        (RANGE + "good: 3.9\n" + ONE, "line 2: a sweep has no `good`"),
        (RANGE + "on_regresion: x\n" + ONE, "line 2: .*Did you mean 'on_regression'"),
        (RANGE + ONE + "- reproducer: b/A.py", "line 4: two reproducers are named"),
        (RANGE + ONE + "  name: ../a", "can't be a name"),
        (RANGE + ONE + "  better: higher", "goes with `metric`"),
        (RANGE + ONE + "  known: {release: 3.9, issue: 'javascript:x'}", r"an http\(s\) link"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        load(tmp_path, text)


def test_the_nightly_config_is_sound():
    entries = load_sweep(CONFIGS / "nightly.yaml", None, {}).entries
    assert len(entries) == 3
    for entry in entries:
        checked_options(entry.options)
        assert Path(entry.options.reproducer).is_file()


@pytest.mark.parametrize(
    "command",
    [
        ["systemd-analyze", "verify", "./bisect-rocm-sweep.service", "./bisect-rocm-sweep.timer"],
        ["actionlint", "github-sweep.yml"],
    ],
    ids=lambda command: command[0],
)
def test_the_schedules_pass_their_own_checkers(command):
    need(command[0])
    result = subprocess.run(command, cwd=CONFIGS, capture_output=True, text=True)
    # systemd only warns of an unknown key, and may also speak of the machine's own units.
    complaints = [line for line in (result.stdout + result.stderr).splitlines() if "sweep" in line]
    assert (result.returncode, complaints) == (0, [])
