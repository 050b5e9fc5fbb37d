import os
import signal

import pytest

from bisect_rocm.demo import REPRODUCER
from bisect_rocm.options import Options
from bisect_rocm.progress import Progress
from bisect_rocm.runners import slurm_allocation
from bisect_rocm.runners.slurm_job import Queue
from bisect_rocm.runners.slurm_spool import Spool
from bisect_rocm.store.store import Store
from tests.rig.hunts import answer, records
from tests.rig.needs import need, need_root
from tests.rig.slurm import NODE, slurm
from tests.rig.sysfs import FakeGpu, fake_machine, set_temperature
from tests.rig.wheels import TORCH_REPRODUCER, wheel_releases

pytestmark = pytest.mark.engine

FOUND = ("found", "3.7.0", "3.8.0", [])
QUICK = ("--deterministic", "--no-components", "--package", "rocblas", "--package", "rocsparse")


@pytest.fixture
def hunt(three):
    def arguments(*more, reproducer=REPRODUCER, runner="host"):
        ends = ["--good", "3.7", "--bad", "3.8", "--out", "hunt"]
        return ["run", reproducer, *ends, "--slurm", "--runner", runner, *three.flags, *more]

    return arguments


class Gate:
    """A reproducer that counts its runs, and waits in the second until it is let go."""

    def __init__(self, folder):
        self.script, self.counter, self.key = folder / "gate.sh", folder / "runs", folder / "open"
        self.script.write_text(
            f"trap 'exit 0' TERM\necho >>{self.counter}\n"
            f'while [ "$(wc -l <{self.counter})" = 2 ] && [ ! -e {self.key} ]; do sleep 0.1; done\n'
            f"python3 {REPRODUCER}\n"
        )

    def runs(self):
        return len(self.counter.read_text()) if self.counter.exists() else 0

    def start(self, cli, hunt, *more, **options):
        running = cli.start(*hunt(*QUICK, *more, reproducer=self.script), **options)
        running.wait_until(lambda: self.runs() == 2)
        return running


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path)


def outcomes(result):
    return [(run["stack"]["release"], run["outcome"]["name"]) for run in records(result.out, "run")]


BOTH_ENDS = [("3.7.0", "pass"), ("3.8.0", "abort")]


@pytest.mark.parametrize(
    ("clusters", "said"), [("other", "Slurm refused the job"), ("a,b", "Name only that")]
)
def test_a_job_meant_for_another_cluster_does_not_go_to_this_one(cli, cluster, hunt, clusters, said):
    before = cluster.jobs()
    result = cli(*hunt("--dry-run"), env={"SLURM_CLUSTERS": clusters})
    assert (result.code, cluster.jobs()) == (2, before) and said in result.stderr, result


def test_a_hunt_waits_in_the_queue_once_and_records_the_node(cli, cluster, hunt, leftovers, tmp_path):
    # Another job has the first GPU, which is of another model.
    root = cluster.install(FakeGpu(), FakeGpu("gfx90a", "Instinct MI210", 0x740F))
    set_temperature(root, 71, index=1)
    other = cluster("sbatch", "--parsable", "--gres=gpu:1", "-o/dev/null", "--wrap=sleep 600").strip()
    script = tmp_path / "show.sh"
    script.write_text(f'echo "job $SLURM_JOB_ID gpu $ROCR_VISIBLE_DEVICES"\npython3 {REPRODUCER}\n')
    flags = ["--slurm-partition", "gpus", "--slurm-gpus", "mi210:1", "--slurm-time", "1h"]
    result = cli(
        *hunt(*flags, "--confidence", "0.8", reproducer=script), env={"BISECT_ROCM_SYSROOT": tmp_path}
    )
    assert answer(result.report) == ("found", "3.7.0", "3.8.0", ["rocsparse"])
    runs, (began,) = records(result.out, "run"), records(result.out, "began")
    assert len(runs) > 4
    assert cluster.jobs()[-2:] == [int(other), int(other) + 1]
    assert began["gfx"] == ["gfx90a"]
    for run in runs:
        assert (run["node"], run["temperature"]) == (NODE, 71)
        assert "MI210" in run["gpu"]
        assert f"job {int(other) + 1} gpu 1\n" in (result.out / run["log"]).read_text()
    shell = cli("shell", result.out, "bad", input='echo "on $SLURMD_NODENAME"; exit 4\n')
    cluster("scancel", other)
    assert (shell.code, shell.stdout) == (4, f"on {NODE}\n")
    assert leftovers(cli.cache) == []


@pytest.mark.parametrize("event", ["cancelled", "preempted", "node failed", "suspended"])
def test_a_job_that_is_cut_short_is_no_evidence(cli, cluster, hunt, gate, event):
    """The reproducer answers SIGTERM with exit 0, which on the bad end would be a false pass."""
    running = gate.start(cli, hunt)
    (job,) = map(str, cluster.active())
    if event == "cancelled":
        cluster("scancel", job)
    elif event == "preempted":
        cluster("srun", "--partition=urgent", "--gres=gpu:2", "--cpus-per-task=4", "true")
    elif event == "node failed":
        cluster("scontrol", "update", f"NodeName={NODE}", "State=DOWN", "Reason=test")
        cluster("scontrol", "update", f"NodeName={NODE}", "State=RESUME")
    else:
        cluster("scontrol", "suspend", job)
        cluster("scontrol", "resume", job)
    result = running.wait(90)
    assert (answer(result.report), outcomes(result), gate.runs()) == (FOUND, BOTH_ENDS, 3)
    assert f"Slurm job {job} was cut short" in result.stderr


def test_the_queue_counts_neither_as_run_time_nor_towards_the_timeout(cli, cluster, hunt, gate):
    running = gate.start(cli, hunt, "--timeout", "4s")
    cluster("srun", "--partition=urgent", "--gres=gpu:2", "--cpus-per-task=4", "sleep", "6")
    result = running.wait(90)
    assert outcomes(result) == BOTH_ENDS
    first, second = records(result.out, "run")
    assert second["seconds"] < 4 < second["elapsed"] - first["elapsed"]


def test_a_real_hang_is_one(cli, cluster, hunt, tmp_path, leftovers):
    (tmp_path / "stuck.sh").write_text(f"python3 {REPRODUCER} 2>/dev/null || sleep 600\n")
    result = cli(*hunt(*QUICK, "--timeout", "3s", "--max-runs", "2", reproducer=tmp_path / "stuck.sh"))
    assert outcomes(result) == [("3.7.0", "pass"), ("3.8.0", "hang")]
    assert leftovers(cli.cache) == []


def test_interrupting_cancels_the_job(cli, cluster, hunt, gate, eventually, leftovers):
    running = gate.start(cli, hunt)
    (job,) = cluster.active()
    running.send(signal.SIGINT)
    assert running.wait().code == 130
    eventually(lambda: job in cluster.jobs("cancelled") and not leftovers(cli.cache))
    # A hunt stays with its GPU model.
    cluster.install(FakeGpu(), FakeGpu())
    refused = cli("resume", "hunt")
    assert refused.code == 3
    assert "can't be pooled" in refused.stderr
    assert outcomes(refused) == BOTH_ENDS[:1]


def test_resuming_picks_up_the_run_that_ended_meanwhile(
    cli, cluster, hunt, gate, tmp_path, eventually, leftovers
):
    login = fake_machine(tmp_path / "login", ())
    cli.env["BISECT_ROCM_SYSROOT"] = login
    running = gate.start(cli, hunt)
    (job,) = cluster.active()
    running.send(signal.SIGKILL)
    gate.key.touch()
    eventually(lambda: job in cluster.jobs("completed"))  # by itself
    (login / "proc/sys/kernel/random/boot_id").write_text("after a reboot\n")
    result = cli("resume", "hunt")
    assert (answer(result.report), outcomes(result), gate.runs()) == (FOUND, BOTH_ENDS, 2)
    picked = records(result.out, "run")[1]
    assert any("librocsparse" in path for path in picked["loaded"])
    assert "invariant broken" in (result.out / picked["log"]).read_text()
    assert records(result.out, "froze") == leftovers(cli.cache) == []


@pytest.mark.parametrize("fate", ["still running", "lost its tree"])
def test_resuming_repeats_a_run_that_did_not_end_well(cli, cluster, hunt, gate, eventually, leftovers, fate):
    running = gate.start(cli, hunt)
    (job,) = cluster.active()
    running.send(signal.SIGKILL)
    running.wait()
    if fate == "lost its tree":
        cli("cache")  # clears what killed hunts left
        gate.key.touch()
        eventually(lambda: f"{job}.batch\n" == cluster("squeue", "--steps", "-ho%i") or not cluster.active())
    result = cli("resume", "hunt")
    assert (answer(result.report), outcomes(result), gate.runs()) == (FOUND, BOTH_ENDS, 3)
    eventually(lambda: not leftovers(cli.cache), timeout=10)


def test_a_job_that_is_short_of_time_is_renewed_before_the_run(cluster, monkeypatch, tmp_path):

    monkeypatch.setenv("SLURM_CONF", cluster.env["SLURM_CONF"])
    queue = Queue(Options(slurm_time="1h"), "renewal", Progress())
    allocation = slurm_allocation.Allocation(queue, Spool(Store(tmp_path), "renewal"), Progress())
    jobs = []
    try:
        for limit, timeout in [(60, 600), (60, 6 * 3600), (15, 600), (5, 600)]:
            if jobs:
                cluster("scontrol", "update", f"JobId={allocation.job}", f"TimeLimit={limit}")
            allocation.ensure(timeout)
            jobs.append(allocation.job)
    finally:
        allocation.release()
    assert jobs[0] == jobs[1] == jobs[2] != jobs[3]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--slurm-partition", "nope"], "invalid partition specified: nope"),
        (["--slurm-gpus", "mi300:1"], "Slurm refused the job"),
        (["--slurm-time", "3h"], "with the reason Partition"),
    ],
)
def test_what_slurm_refuses_is_said_with_its_reason(cli, cluster, hunt, leftovers, flags, said):
    result = cli(*hunt(*flags))
    assert (result.code, said in " ".join(result.stderr.split())) == (2, True), result
    assert leftovers(cli.cache) == []


def test_a_node_without_a_gpu(cli, cluster, hunt):
    cluster.install()
    result = cli(*hunt())
    assert result.code == 3
    assert f"{NODE}: The amdgpu driver offers no GPU" in result.stderr


def test_a_cache_that_the_node_does_not_see(cli, cluster, hunt):
    result = cli(*hunt(), env={"BISECT_ROCM_CACHE": cluster.unshared})
    assert result.code == 3
    assert f"does not see the cache, {cluster.unshared}." in " ".join(result.stderr.split())


@pytest.mark.skipif(not os.access("/sys/fs/cgroup/memory", os.W_OK), reason="needs version 1 of cgroups")
def test_a_step_that_outgrows_its_memory_is_oom(cli, hunt, tmp_path):
    need_root()
    need("slurmctld", "slurmd", "sbatch")
    script = tmp_path / "greedy.py"
    script.write_text(
        "import ctypes, os\nctypes.CDLL('librocblas.so.0')\n"
        f"if os.path.exists('{tmp_path}/ran'): b'x' * 10**9\nopen('{tmp_path}/ran', 'w')\n"
    )
    with slurm(limit_memory=True) as cluster:
        result = cli(*hunt(*QUICK, "--max-runs", "2", reproducer=script), env=cluster.env)
    assert outcomes(result) == [("3.7.0", "pass"), ("3.8.0", "oom")]


def test_apptainer_is_chosen_and_gets_slurms_gpu(cli, cluster, registry, hunt, tmp_path, leftovers):
    need("apptainer")
    script = tmp_path / "show.sh"
    script.write_text('echo "gpu $ROCR_VISIBLE_DEVICES in $ROCM_PATH"\npython3 train.py\n')
    flags = ["--registry", registry.host, "--env", "STANDIN_GPU=1", "--mount", f"{REPRODUCER}:train.py"]
    result = cli(*hunt(*QUICK, *flags, reproducer=script, runner="auto"))
    assert (answer(result.report), outcomes(result)) == (FOUND, BOTH_ENDS)
    for run in records(result.out, "run"):
        assert (result.out / run["log"]).read_text().startswith("gpu 0 in /opt/rocm\n")
        assert run["node"] == NODE
    assert leftovers(cli.cache) == []


def test_wheels_are_those_of_the_nodes_gpu(cli, cluster, wheel_index, pypi):
    fault = ("10.1.0", "kernels", {"rocblas": "nan"})
    index = wheel_index(wheel_releases(["10.0.0", "10.1.0"], fault, gpus=("gfx90a", "gfx1100")))
    flags = [
        *index.flags,
        "--slurm",
        "--runner",
        "host",
        "--env",
        "STANDIN_GPU=1",
        "--env",
        "STANDIN_GFX=gfx90a",
    ]
    ends = ["--good", "10.0", "--bad", "10.1", "--deterministic", "--no-components", "--out", "hunt"]
    result = cli("run", TORCH_REPRODUCER, *ends, *flags)
    assert answer(result.report) == ("found", "10.0.0", "10.1.0", []), result
    assert [name for name in index.downloads() if "gfx11" in name] == []
