"""A hunt spares whole downloads where it can, and gives the answer that it would have given with them."""

import random
from dataclasses import replace

import pytest

from benchmarks.verdicts import wordings as w
from benchmarks.verdicts.generate import HIP
from benchmarks.verdicts.history import Bug, Outage
from benchmarks.verdicts.score import Grade, score
from benchmarks.verdicts.simulate import World
from benchmarks.verdicts.simulate import hunt as simulated_hunt
from bisect_rocm.demo import REPRODUCER
from bisect_rocm.stacks.download_costs import DownloadCosts
from tests.rig.hunts import ABORT, SIX, THREE, answer, records, releases
from tests.test_bench_verdicts import NO_PLAN, SEGFAULT, VERSIONS, bug, history

HANG = next(each for each in w.CRASHES if each.outcome == "hang")


def dear(*bugs, seconds=60, **more):
    plain = history(*bugs, download=20 * 10**9, **more)
    return replace(plain, program=replace(plain.program, seconds=seconds))


def exactly(truth, folder):
    """Hunt, require the exact answer, and give the positions that were downloaded whole and the world."""
    report, world = simulated_hunt(truth, folder)
    assert score(truth, report) == (Grade.EXACT, ""), report
    return {truth.versions.index(version) for version in world.downloaded}, world


@pytest.mark.parametrize(
    ("truth", "needs_good_end"),
    [
        pytest.param(dear(bug(7)), False, id="a late bug"),
        pytest.param(dear(bug(7), fix=True), False, id="a fix"),
        pytest.param(dear(bug(1)), True, id="an early bug"),
        pytest.param(dear(bug(7, symptom=w.NAN)), True, id="a failure that may be harmless"),
        pytest.param(
            dear(bug(7), bug(3, 7, "rocfft", NO_PLAN, step=3)), True, id="another failure on the way"
        ),
        pytest.param(dear(bug(7, symptom=HANG), seconds=3000), True, id="a hang in a long run"),
        pytest.param(dear(bug(7, step=3), seconds=3000), True, id="a run that outlasts a download"),
        pytest.param(dear(bug(7), outage=Outage(w.ACCIDENTS[0], 0, None)), True, id="an outage"),
    ],
)
def test_the_good_end_is_downloaded_only_if_no_release_can_stand_in(truth, needs_good_end, tmp_path):
    assert (0 in exactly(truth, tmp_path)[0]) == needs_good_end


def test_a_stand_in_that_passed_by_luck_gives_way_to_the_good_end(tmp_path, monkeypatch):
    execute, truth = World.execute, dear(bug(2))

    def spare_the_second_run(world, *arguments):
        world.history = replace(truth, bugs=()) if world.runs == 1 else truth
        return execute(world, *arguments)

    monkeypatch.setattr(World, "execute", spare_the_second_run)
    exactly(truth, tmp_path)
    stand_in, good = (record["good"] for record in records(tmp_path / "hunt", "referred"))
    assert VERSIONS.index(stand_in) > 2 and good == VERSIONS[0]


def test_a_reproducer_that_fails_everywhere_costs_two_more_releases(tmp_path):
    assert len(exactly(dear(bug(0)), tmp_path)[0]) == 4


@pytest.mark.parametrize("start", [1, 6, 9])
def test_single_components_lead_to_the_two_sides_of_the_boundary(start, tmp_path):
    downloaded, world = exactly(dear(bug(start, symptom=SEGFAULT), in_parts=True), tmp_path)
    assert downloaded == {start - 1, start, 9}
    assert world.runs <= 32


@pytest.mark.parametrize(
    "bugs",
    [
        pytest.param([bug(3, component="rocfft"), bug(7)], id="no one component cures"),
        pytest.param([Bug({HIP: range(2, 10), "rocblas": range(6, 10)}, SEGFAULT)], id="a wrong guess"),
    ],
)
def test_a_guess_from_single_components_is_no_answer(bugs, tmp_path):
    exactly(dear(*bugs, in_parts=True), tmp_path)
    assert records(tmp_path / "hunt", "lent")


@pytest.mark.parametrize("stop_after", [5, 12])
def test_a_resumed_hunt_goes_on_from_its_guess(stop_after, tmp_path, monkeypatch):
    execute = World.execute

    def stop_once(world, *arguments):
        if world.runs == stop_after and not world.resumes:
            raise OSError("The disk is gone")
        return execute(world, *arguments)

    monkeypatch.setattr(World, "execute", stop_once)
    downloaded, world = exactly(dear(bug(6), in_parts=True), tmp_path)
    assert (downloaded, world.resumes) == ({5, 6, 9}, 1)


@pytest.mark.parametrize(("flags", "may_spare"), [((), True), (("--match", "any"), False)])
def test_the_estimate_says_where_shortcuts_may_spare_releases(cli, publish, flags, may_spare):
    repository = publish(releases(THREE, ("3.7", "padding", {"rocblas": 6 * 10**6})))
    ends = ("--good", "3.7", "--bad", "3.9", "--gpu", "none", "--package", "rocblas")
    result = cli("run", REPRODUCER, *ends, *repository.flags, *flags, "--dry-run")
    assert (result.code, "That is without shortcuts" in result.stderr) == (0, may_spare)


@pytest.mark.parametrize("packages", ["served", "damaged"])
def test_packages_are_tried_in_the_bad_ends_image(
    hunt, engine, registry, push_image, publish, monkeypatch, packages
):
    monkeypatch.setattr(DownloadCosts, "seconds_for", lambda _, size: size / 1000)  # a slow network
    versions, name = releases(SIX, ("3.9.1-", "code", {"rocblas": ABORT})), f"team/{packages}-tensorflow"
    for version, contents in versions.items():
        ballast = {"/data": random.Random(name + version).randbytes(6 * 10**6)}
        push_image(name, f"rocm{version}-tf2.3-dev", contents, files=ballast, framework="tensorflow")
    repository = publish(versions)
    if packages == "damaged":
        for path in repository.server.folder.rglob("*.deb"):
            path.write_bytes(path.read_bytes()[::-1])
    script = hunt.script("train.py", "import tensorflow as tf\nprint('loss = %f' % tf.train())\n")
    options = {"image": name, "registry": registry.host, "runner": "docker", "deterministic": True}
    assert answer(hunt(repository, reproducer=script, **options)) == ("found", "3.9.0", "3.9.1", ["rocblas"])
    pulled = {record["stack"]["release"] for record in hunt.records("prepared")}
    assert "3.5.1" not in pulled
    assert (pulled == {"3.9.0", "3.9.1", "3.10.0"}) == (packages == "served")
