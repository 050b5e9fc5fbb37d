"""`bisect-rocm commits` after real hunts, with real git and a real compiler."""

import json
import shlex
import shutil

import jsonschema
import pytest

import bisect_rocm
from bisect_rocm.demo import REPRODUCER, rocm_packages, write_tree
from tests.commits.monorepo import BREAKAGE, BUILD, FAULT, SHARED_FAULT, SPARSE, Repository, Submodule, git
from tests.report.hunts import SCHEMA
from tests.rig.hunts import ABORT, releases

SITE = "https://github.com/ROCm/rocm-libraries"
GOOD, BAD = "rocm-7.1.1", "rocm-7.2.0"
QUICK = {"gpu": "none", "runner": "host", "source": "dir", "deterministic": True}


def hunt_for(folder, fault, *, fixed=False):
    """Hunt between two installs. The newer one has the fault in rocsparse, or with `fixed` the older."""
    versions, ends = ("7.1.1", "7.2.0"), slice(None, None, -1 if fixed else 1)
    good, bad = versions[ends]
    for version in versions:
        write_tree(folder / version, rocm_packages(version, code={"rocsparse": fault * (version == bad)}))
    installs = [f"{version}={folder / version}" for version in versions]
    options = QUICK | {"good": good, "bad": bad, "release": installs, "out": folder / "hunt"}
    assert bisect_rocm.run_hunt(REPRODUCER, **options)["components"] == ["rocsparse"]
    return folder / "hunt"


@pytest.fixture(scope="module")
def first_hunt(tmp_path_factory):
    return hunt_for(tmp_path_factory.mktemp("first"), ABORT)


@pytest.fixture(scope="module")
def monorepo(tmp_path_factory):
    """Two release branches with picks, commits that don't build, and a merged branch with the culprit."""
    made = Repository().fill("s0 s-pick").commit(GOOD, {"VERSION": "7.1"}).fill("s1 b2", on="s0")
    made.commit("broken", {BREAKAGE: "not C"}).fill("d3").commit("mended", {BREAKAGE: ""}).fill("b4")
    made.fill("b-side", on="mended").commit("guilty", {FAULT: ABORT}, subject="Tune <b>@all</b> | it (#77)")
    made.commit("merge", on="b4", merges="guilty", subject="Merge pull request #78 from x/y").fill("s5 d6")
    made.commit("s-late-pick").commit(BAD, {"VERSION": "7.2"}).fill("s7", on="d6")
    return made.write(tmp_path_factory.mktemp("git") / "rocm-libraries", bare=False)


@pytest.fixture
def commits(cli, first_hunt, monorepo):
    """Runs the command on a copy of the hunt. ROCm's address leads to the local repository."""
    shutil.copytree(first_hunt, cli.cwd / "hunt")
    cli.env |= {
        "GIT_CONFIG_COUNT": 2,
        "GIT_CONFIG_KEY_1": "protocol.file.allow",
        "GIT_CONFIG_VALUE_1": "always",
    }
    cli.env |= {"GIT_CONFIG_KEY_0": f"url.file://{monorepo.folder}.insteadOf", "GIT_CONFIG_VALUE_0": SITE}
    return lambda *words, **options: cli("commits", "hunt", *words, **options)


def answer(cli, folder="hunt"):
    report = bisect_rocm.load_report(cli.cwd / folder)
    jsonschema.validate(report, SCHEMA)
    return report["commits"]


def pages(cli):
    return [(cli.cwd / "hunt" / name).read_text() for name in ("report.md", "report.html")]


def test_lists_the_suspects_from_a_blobless_clone(cli, commits, monorepo):
    assert f"{SITE}/compare/{GOOD}...{BAD}" in cli("report", "hunt").stdout
    assert answer(cli)["url"] == f"{SITE}/compare/{GOOD}...{BAD}"

    result, found, hashes = commits(), answer(cli), monorepo.hashes
    assert result.code == 0, result
    assert monorepo.names(found["suspects"]) == [
        "s1",
        "broken",
        "mended",
        "guilty",
        "merge",
        "s5",
        "s-late-pick",
    ]
    assert (found["repository"], found["good"], found["bad"]) == (SITE, hashes[GOOD], hashes[BAD])
    assert found["first_bad"] is None
    assert f"  {hashes['guilty'][:12]}  2026-05-29  Tune <b>@all</b> | it (#77)\n" in result.stdout
    markdown, html = pages(cli)
    assert f"{SITE}/pull/77" in markdown and f"{SITE}/pull/78" in html
    assert "`<b>@all</b>`" in markdown and "<b>@all" not in html

    (clone,) = cli.cache.glob("*/folders/*")
    assert "blob" not in git(clone, "cat-file", "--batch-all-objects", "--batch-check")
    (item,) = json.loads(cli("cache", "--json").stdout)["items"]
    assert SITE in item["label"] and item["size"] > 0
    assert json.loads(cli("cache", "--prune", "--json").stdout)["freed"] == item["size"]
    assert not clone.exists()


def test_a_shallow_clone_serves_as_far_as_it_goes(cli, commits, monorepo):
    shallow = cli.cwd / "shallow"
    git(cli.cwd, "clone", "--quiet", "--depth=3", f"--branch={BAD}", f"file://{monorepo.folder}", shallow)
    cli.env["GIT_NO_LAZY_FETCH"] = "1"  # or a relapse would start processes without end
    result = commits("--repo", shallow, "--good", "HEAD~2", "--bad", "HEAD")
    assert monorepo.names(answer(cli)["suspects"]) == ["s-late-pick"], result


def test_finds_the_commit_across_a_budget_and_leaves_the_users_clone_alone(cli, commits, monorepo):
    def state():
        return {path: path.lstat().st_mtime_ns for path in monorepo.folder.rglob("*")}

    before, guilty = state(), monorepo.hashes["guilty"]
    checked = 'test "$(git log -1 --format=%H)" = "$BISECT_ROCM_COMMIT" && echo hunter2secret && '
    build = f"API_TOKEN=hunter2secret; echo $BISECT_ROCM_COMMIT >>{cli.cwd}/built; {checked}{BUILD}"
    journal = cli.cwd / "hunt/journal.jsonl"
    journal.write_text(journal.read_text().replace('"max_runs":null', '"max_runs":3', 1))
    result = commits("--repo", monorepo.folder / "projects", "--build", build)
    assert "Range: the first bad commit is one of" in result.stdout and "--max-runs 3" in result.stdout, (
        result
    )
    assert guilty in answer(cli)["suspects"]
    result = cli("resume", "hunt", "--max-runs", "20")
    assert state() == before
    assert (answer(cli)["first_bad"], answer(cli)["suspects"]) == (guilty, [guilty])
    assert f"Found: first bad commit {guilty[:12]}; first bad release 7.2.0, rocsparse\n" in result.stdout
    for page in pages(cli):
        assert f"Commit {guilty[:12]} brings the abort." in page and "hunter2secret" not in page
        assert f"[Issue]: Commit {guilty[:12]} in rocsparse brings abort since ROCm 7.2.0" in page

    assert commits().code == commits("--build", build).code == 0
    assert answer(cli)["first_bad"] == guilty
    assert len(built := (cli.cwd / "built").read_text().split()) == len(set(built))


def test_a_bump_leads_into_the_submodule(cli, commits, monorepo, tmp_path):
    def pin(name):
        return {"rocm-libraries": Submodule(monorepo.hashes[name])}

    modules = f'[submodule "libs"]\npath = rocm-libraries\nurl = {SITE}\n'
    rock = Repository({".gitmodules": modules} | pin("s0")).commit("first", pin("s1")).fill("d1")
    rock.commit("bump", pin("s5")).fill("d2").write(tmp_path / "TheRock")
    times = 'stat -c "written %y" .gitmodules >>"$BISECT_ROCM_BUILD/times"; cat "$BISECT_ROCM_BUILD/times"'
    build = f"{times}; git submodule update --init && cd rocm-libraries && {BUILD}"
    result = commits("--repo", rock.folder, "--good", "start", "--bad", "HEAD", "--build", build)
    assert answer(cli)["first_bad"] == rock.hashes["bump"], result
    assert "only moves rocm-libraries" in result.stdout
    # The build folder lasts, and a file that no commit changes is written once.
    (parent,) = (cli.cwd / "hunt/logs").glob(f"build-{rock.hashes['d1'][:12]}-*")
    written = [line for line in parent.read_text().splitlines() if line.startswith("written")]
    assert len(written) > 2 and len(set(written)) == 1

    onward = shlex.split(result.stdout.split("`")[1])
    assert cli(*onward[1:]).code == 0
    assert monorepo.names(answer(cli)[end] for end in ("good", "bad")) == ["s1", "s5"]
    assert answer(cli)["first_bad"] is None and monorepo.hashes["guilty"] in answer(cli)["suspects"]


@pytest.mark.parametrize(
    ("build", "said"),
    [
        ("echo 'x.c:1:2: error: no luck'; false", "does not build: x.c:1:2: error: no luck"),
        ("true", "left nothing in $BISECT_ROCM_PREFIX"),
        (f"{BUILD}/opt/rocm", "loaded the stack's own lib/librocsparse.so.0"),
        ('echo >"$BISECT_ROCM_PREFIX/libother.so"', "loaded nothing of the build"),
    ],
)
def test_a_build_that_is_not_used_blames_no_commit(cli, commits, build, said):
    result = commits("--build", build)
    assert (result.code, answer(cli)["first_bad"]) == (1, None), result
    assert said in result.stdout and said in answer(cli)["reason"]
    assert result.stdout.lstrip().startswith("Found: first bad 7.2.0, rocsparse")


def test_bad_input_names_the_cause_and_changes_nothing(cli, commits, tmp_path):
    journal = (cli.cwd / "hunt/journal.jsonl").read_bytes()
    for words, code, said in [
        (["--repo", tmp_path], 2, "is no git repository"),
        (["--repo", f"file://{tmp_path}/none"], 3, "Could not fetch"),
        (["--good=--upload-pack=x"], 2, "no single commit named '--upload-pack=x'"),
        (["--bad", GOOD], 2, "are both"),
        (["--build", " "], 2, "--build is empty"),
    ]:
        result = commits(*words)
        assert (result.code, said in result.stderr) == (code, True), result
    assert (cli.cwd / "hunt/journal.jsonl").read_bytes() == journal


def test_a_fix_of_the_output_that_lies_outside_the_folders(cli, tmp_path):
    hunt = hunt_for(tmp_path, "return 2.0;", fixed=True)
    made = Repository().commit(GOOD, {SHARED_FAULT: "return 2.0;"}).commit("it", {SHARED_FAULT: ""})
    made.commit(BAD, {f"{SPARSE}/work.h": "/**/"}).write(tmp_path / "git")
    result = cli("commits", hunt, "--repo", made.folder, "--build", BUILD)
    assert [answer(cli, hunt)[key] for key in ("first_bad", "first_fixed")] == [None, made.hashes["it"]], (
        result
    )
    assert "first fixed commit" in result.stdout


def test_builds_inside_the_image(cli, engine, registry, push_image, monorepo):
    for version, packages in releases(("7.1.1", "7.2"), ("7.2", "code", {"rocsparse": ABORT})).items():
        push_image("team/commits", f"rocm{version}", packages, compiler=True)
    where = ["--image", "team/commits", "--registry", registry.host, "--source", "image", "--out", "hunt"]
    cli("run", REPRODUCER, "--good", "7.1.1", "--bad", "7.2", "--gpu", "none", "--deterministic", *where)
    lib = '"$BISECT_ROCM_PREFIX/lib"'
    compile_it = f"cc -shared -fPIC -o {lib}/librocsparse.so.0.1 projects/rocsparse/sparse.c"
    build = f"test $BISECT_ROCM_STACK = /bisect-rocm/stack && mkdir -m 700 {lib} && {compile_it}"
    result = cli("commits", "hunt", "--repo", monorepo.folder, "--build", build)
    assert answer(cli)["first_bad"] == monorepo.hashes["guilty"], result
    assert engine.client.api.containers(all=True) == []


def test_a_sweep_links_to_the_commits(cli, first_hunt):
    installs = {version: str(first_hunt.parent / version) for version in ("7.1.1", "7.2.0")}
    reproducers = [{"name": "train", "reproducer": str(REPRODUCER)}]
    config = QUICK | {"releases": {"from": "7.1.1"}, "release": installs, "reproducers": reproducers}
    (cli.cwd / "sweep.yaml").write_text(json.dumps(config))
    result = cli("sweep", "sweep.yaml", "--out", "out")
    (found,) = json.loads((result.out / "sweep.json").read_text())["regressions"]
    assert found["commits_url"] == f"{SITE}/compare/{GOOD}...{BAD}"
    assert f"[commits]({found['commits_url']})" in (result.out / "sweep.md").read_text()
