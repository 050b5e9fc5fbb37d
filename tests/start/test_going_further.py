"""`resume` with a new budget, or with more to do."""

import subprocess
from pathlib import Path

from bisect_rocm import load_report
from bisect_rocm.hunt.run_hunt import resume_hunt
from bisect_rocm.journal.records import Resumed
from bisect_rocm.progress import Progress
from tests.released.mirror import mirror
from tests.rig.hunts import records


def test_each_flag_adds_only_its_own_runs(installs):
    def resume(**more):
        before = len(installs.ran())
        resume_hunt(installs.hunt.out, Progress(), more=Resumed(**more))
        return [run["stage"] for run in installs.hunt.records("run")[before:]], load_report(installs.hunt.out)

    installs("[ $n -lt 3 ] || [ $n = 7 ] || kill -ABRT $$", bad="5.6", max_runs=2)
    assert resume(max_time="1h")[1]["first_bad"] == "5.3.0"
    assert resume(max_runs=9)[0] == []
    assert resume(check_latest=True)[0] == ["latest"]
    assert resume(trace=True)[0] == ["trace", "trace"]
    stages, report = resume(components=True)
    assert set(stages) <= {"component"} and report["components"] and report["finished"]
    assert "5.7.0" in (installs.hunt.out / "report.md").read_text()
    assert resume(components=True, trace=True)[0] == []


def test_a_new_budget_counts_from_the_resume(installs):
    installs("[ $n -lt 3 ] || kill -ABRT $$", deterministic=False, max_runs=2)
    for more, total in ((Resumed(max_runs=3), 5), (None, 8)):
        resume_hunt(installs.hunt.out, Progress(), more=more)
        assert len(installs.ran()) == total


def test_a_finished_hunt_of_the_first_release_goes_further(cli):
    stored = Path(__file__).parents[1] / "released/4b5e933.tar.xz"
    subprocess.run(["tar", "-xf", stored, "--no-same-owner", "-C", cli.cwd], check=True)
    before = len(records(cli.cwd / "finished", "run"))
    with mirror(cli.cwd / "www") as (proxy, _):
        env = proxy | {"BISECT_ROCM_CACHE": str(cli.cwd / "cache")}
        result = cli(
            "resume", "finished", "--trace", "--check-latest", "--components", "--max-runs", "9", env=env
        )
    assert result.code == 0 and "first bad 3.9.0, rocsparse" in result.stdout, result
    assert [run["stage"] for run in records(cli.cwd / "finished", "run")[before:]][:2] == ["trace", "trace"]
