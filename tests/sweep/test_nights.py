"""Whole sweeps, night after night, on packages and images."""

from bisect_rocm.demo import REPRODUCER, rocm_packages
from tests.rig.server import Fault
from tests.rig.sysfs import fake_machine

ABORT = {"rocsparse": "abort();"}
BOTH = [
    {"name": "blas", "reproducer": str(REPRODUCER), "args": ["librocblas.so.0"]},
    {"name": "sparse", "reproducer": str(REPRODUCER), "args": ["librocsparse.so.0"]},
]


def from_apt(repository):
    return {"source": "apt", "apt_url": repository.url, "apt_key": repository.key}


def test_the_second_night_sees_exactly_the_new_regression(sweep, publish, engine, registry):
    repository = publish({"3.7": rocm_packages("3.7"), "3.8": rocm_packages("3.8")})
    sweep.configure(BOTH, **from_apt(repository), runner="docker", registry=registry.host, network="none")
    sweep(0)
    assert (sweep.found, sweep.data["runs"]) == ([], 4)

    publish({"3.9": rocm_packages("3.9", code=ABORT)}, to=repository)
    sweep(1)
    assert sweep.found == [("sparse", "3.9.0", ["rocsparse"], True)]
    assert sweep.cells("blas", "outcomes") == [{"pass": 1}] * 3
    assert not engine.client.containers.list(all=True)


def test_a_moved_tag_is_run_again_and_an_unmoved_one_is_not_fetched(sweep, engine, registry, push_image):
    for version in ("3.7", "3.8"):
        push_image("sweep/dev", version, rocm_packages(version))
    images = {"source": "image", "image": f"{registry.host}/sweep/dev", "runner": "docker", "network": "none"}
    sweep.configure(BOTH[1:], **images, deterministic=True, no_components=True)
    sweep.here(0)
    seen = len(registry.log.read_text())
    sweep.here(0)
    requests = registry.log.read_text()[seen:]
    assert sweep.data["runs"] == 0
    assert "HEAD /v2/sweep/dev/manifests/" in requests
    assert "GET /v2/sweep/dev/manifests/" not in requests

    push_image("sweep/dev", "3.8", rocm_packages("3.8", code=ABORT))
    sweep.here(1)
    assert sweep.found == [("sparse", "3.8.0", [], True)]


def test_a_regression_is_new_once_and_a_fault_of_the_server_is_no_outcome(sweep, publish, tmp_path):
    repository = publish({"3.7": rocm_packages("3.7"), "3.8": rocm_packages("3.8", code=ABORT)})
    server = repository.server
    sweep.configure(BOTH, **from_apt(repository), deterministic=True, on_regression="echo >>told")

    server.fault = lambda request: Fault(status=404) if "/3.8/pool" in request.path else None
    root = fake_machine(tmp_path / "machine")
    for night in "12":
        sweep.here(3, root)
        (root / "proc/sys/kernel/random/boot_id").write_text(night)  # it is switched off by day
    assert (sweep.found, sweep.cells("sparse", "status")) == ([], ["pass", "untestable"])

    server.fault, refused = None, len(server.paths(".deb"))
    sweep.here(1)
    assert sweep.found == [("sparse", "3.8.0", ["rocsparse"], True)]
    fetched = server.paths(".deb")[refused:]
    assert len(fetched) == len(set(fetched)) > 0

    sweep.here(0)
    assert sweep.found == [("sparse", "3.8.0", ["rocsparse"], False)]
    assert (sweep.data["runs"], server.paths(".deb")[refused:]) == (0, fetched)
    (report,) = (sweep.folder / "told").read_text().splitlines()
    assert report == str(sweep.out / sweep.data["regressions"][0]["report"]).replace(".html", ".md")


def test_a_package_that_was_not_fetched_raises_no_alarm(sweep, publish):
    # From 3.8 on, rocblas needs a file of another package, and dies without saying which.
    # It asks the kernel directly, so that the audit of missing files sees nothing either.
    probe = (
        'char p[999]; sprintf(p, "%s/lib/librocfft.so", getenv("ROCM_PATH")); if (syscall(21, p, 0)) abort();'
    )
    repository = publish({"3.7": rocm_packages("3.7"), "3.8": rocm_packages("3.8", code={"rocblas": probe})})
    sweep.configure(BOTH[:1], **from_apt(repository), deterministic=True)
    sweep.here(0)
    (journal,) = sweep.out.glob("cells/blas/3.8.0-*/journal.jsonl")
    assert '"name":"abort"' in journal.read_text()
    assert (sweep.found, sweep.cells("blas")) == ([], ["pass", "pass"])


def test_one_download_serves_every_reproducer_within_the_disk_limit(sweep, publish):
    versions, size = ("3.7", "3.8", "3.9"), 3_000_000
    repository = publish({v: rocm_packages(v, padding={"rocblas": size}) for v in versions})
    sweep.configure([BOTH[0], BOTH[0] | {"name": "again"}], **from_apt(repository), disk_limit="5MB")
    sweep.here(0)
    fetched = [path for path in repository.server.paths(".deb") if "rocblas" in path]
    assert len(fetched) == len(set(fetched)) == len(versions)
    kept = sum(path.stat().st_size for path in sweep.cli.cache.glob("*/objects/**/*") if path.is_file())
    assert size < kept < 5_000_000


def test_match_any_sees_a_release_that_misses_another_library_in_each_run(sweep):
    missing = "lib$(tr -dc g-p </dev/urandom | head -c 9).so: cannot open shared object file"
    body = f'[ $V = 3.7 ] || {{ echo "x: error while loading shared libraries: {missing}"; exit 127; }}'
    sweep.configure([sweep.script("load", body)], **sweep.installs("3.7", "3.8"), match="any")
    sweep.here(1)
    assert sweep.found == [("load", "3.8.0", [], True)]


def test_a_release_that_goes_during_a_run_leaves_no_run_in_flight(sweep):
    build = f"grep -q 3.7 $ROCM_PATH/bin/version || {{ mv $ROCM_PATH {sweep.folder}/away; exit 1; }}"
    sweep.configure([sweep.script("move", "true", build=build)], **sweep.installs("3.7", "3.8"))
    sweep.start().wait()
    (journal,) = sweep.out.glob("cells/*/3.8*/journal.jsonl")
    assert '"stopped"' in journal.read_text().splitlines()[-1]
