"""Releases that go by a name which is no ROCm version: from --release, or a source's own."""

import html
import json
import re
import subprocess
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from bisect_rocm.demo import REPRODUCER, rocm_packages, write_tree
from bisect_rocm.diff.difference import difference
from bisect_rocm.doctor.machine_checks import examine
from bisect_rocm.errors import UsageError
from bisect_rocm.journal.records import Release
from bisect_rocm.options import Options, options_from_keywords
from bisect_rocm.options.config import load_options
from bisect_rocm.progress import Progress
from bisect_rocm.sources import SOURCES
from bisect_rocm.sources.choice import sources_in_use
from bisect_rocm.sources.folder.folder_source import FolderSource
from bisect_rocm.sources.listing import available
from bisect_rocm.versions.version import Span
from tests.rig.hunts import ABORT, answer
from tests.rig.pasting import paste

NAMES = ("zulu", "6.4", "9f3c2e1", "5.0", "Drop-12", "20260608", "rocm-6.4.0-patched", "alpha")
IDS = ("zulu", "6.4.0", "9f3c2e1", "5.0.0", *NAMES[4:])


@pytest.fixture
def named(installs, monkeypatch):
    monkeypatch.chdir(installs.hunt.folder)
    (installs.hunt.folder / "zulu").mkdir()  # a name is never taken for a folder
    return dict(zip(NAMES, installs.folders.values(), strict=True))


def listed(**options):
    return tuple(r.version for r in available(options_from_keywords(options | {"gpu": "none"}), Progress()))


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        ({}, IDS),
        ({"good": "zulu", "bad": "5.0.0"}, IDS[:4]),
        ({"good": "20260608", "bad": "6.4"}, IDS[1:6]),
        ({"good": "oldest", "bad": "latest"}, IDS),
        ({"good": "latest", "bad": "Drop-12"}, IDS[4:]),
        ({"good": "9f3c2e1", "bad": "oldest"}, IDS[:3]),
        ({"good": "./r6"}, IDS[6:]),
        ({"bad": "9f3c2e1", "skip": "6.4"}, ("zulu", "9f3c2e1")),
    ],
)
def test_the_order_is_the_order_given(named, options, ids):
    assert listed(release=named, **options) == ids


def test_versions_alone_are_sorted_but_two_builds_of_one_are_not(named):
    assert listed(release={"ROCm-6.4.1": "r0", "6.2": "r1"}) == ("6.2.0", "6.4.1")
    assert listed(release={"rocm-6.2.4-patched": "r0", "6.2.4": "r1"}) == ("rocm-6.2.4-patched", "6.2.4")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"good": "6.2"}, "--good '6.2' is none of the names that --release gives: zulu, 6.4.0"),
        ({"skip": "drop-12"}, "--skip 'drop-12' is none of the names"),
        ({"good": "alpha", "bad": "latest"}, "both alpha"),
        ({"good": "zulu", "bad": "alpha", "skip": "zulu"}, "can't be skipped"),
        ({"apt_url": "http://127.0.0.1:9"}, "--apt-url have no place"),
        ({"source": "tarball"}, "can't read --release zulu"),
        ({"release": {"a": "team/rocm:1"}, "runner": "host"}, "host runner can't run"),
        ({"release": {"a": "zulu"}}, "no ROCm is in it"),
    ],
)
def test_mistakes(named, options, message):
    with pytest.raises(UsageError, match=message):
        listed(**{"release": named} | options)


def test_a_config_keeps_names_and_images(named, tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "a:b").mkdir()
    (tmp_path / "c.yaml").write_text("good: old\nrelease: {old: 'a:b', new: 'team/rocm:1'}")
    releases = (f"old={tmp_path}/a:b", "new=team/rocm:1")
    assert load_options(tmp_path / "c.yaml") == {"good": "old", "release": releases}


@pytest.mark.parametrize(
    ("test", "good", "bad", "field"),
    [
        ("-lt", "zulu", "alpha", "first_bad"),
        ("-lt", None, "latest", "first_bad"),
        ("-ge", "alpha", "6.4", "first_fixed"),
    ],
)
def test_hunts(installs, named, test, good, bad, field):
    report = installs(f"[ $n {test} 4 ]", good, bad, release=named, source="auto")
    assert (report["status"], report[field]) == ("found", "Drop-12")


def test_the_latest_is_the_last(installs, named):
    installs("[ $n != 2 ]", "6.4", "9f3c2e1", release=named, check_latest=True)
    assert [record["release"]["version"] for record in installs.hunt.records("added")] == ["alpha"]


# Each would mean something to a path, a shell, Markdown or HTML.
MAIN, PICK, DROP = "../users/me/main", "-it's $(touch x) @me #1", "<b>drop</b> 2|*n\u00e4chste*"


@pytest.fixture
def builds(cli):
    for name, knobs in {"main": {}, "pick": {}, "drop": {"code": {"rocsparse": ABORT}}}.items():
        write_tree(cli.cwd / name, rocm_packages("3.9", **knobs))
    subprocess.run(["tar", "-C", "pick", "-cf", "pick.tar", "."], cwd=cli.cwd, check=True)
    return {MAIN: "main", PICK: "pick.tar", DROP: "drop"}


def table_cells(page):
    rendered = MarkdownIt("commonmark").enable("table").render(page.read_text())
    cells = re.findall(r"<t[hd]>(.*?)</t[hd]>", rendered)
    assert "<b>" not in rendered
    return {html.unescape(re.sub("</?code>", "", cell)) for cell in cells}


def test_every_command_takes_any_name(cli, builds):
    given = [f"--release={name}={place}" for name, place in builds.items()]
    how = ["--gpu", "none", "--runner", "host", "--deterministic", "--max-runs", "3", "--out", "hunt"]
    begun = cli("run", REPRODUCER, "--good", MAIN, "--bad", DROP, *given, *how)
    assert "order is that of --release" in begun.stderr
    ended = cli("resume", "hunt", "--max-runs", "50")
    assert answer(ended.report) == ("found", PICK, DROP, ["rocsparse"])
    assert f"first bad {DROP}, rocsparse" in ended.stdout
    assert table_cells(ended.out / "report.md") >= {*builds, f"In {DROP} (bad)"}
    assert "<b>drop" not in (ended.out / "report.html").read_text()
    pasted = paste(ended.out)
    assert (pasted.stdout.count(b"training finished"), pasted.returncode) == (1, 134), pasted

    assert f"{DROP} with rocsparse from {PICK}" in cli("workaround", "hunt", "--out", "fix").stdout
    assert f"is {PICK}" in cli("shell", "hunt", "good", input='echo "is $BISECT_ROCM_RELEASE"').stdout
    changed = json.loads(cli("diff", *given, "--json", "--", DROP, PICK).stdout)["changed"]
    assert [each["component"] for each in changed] == ["rocsparse"]
    assert not list(cli.cwd.rglob("x"))


def test_a_sweep_takes_any_name(cli, builds):
    config = {"gpu": "none", "runner": "host", "deterministic": True, "release": builds}
    config |= {"releases": {"from": MAIN}, "reproducers": [{"name": "train", "reproducer": str(REPRODUCER)}]}
    (cli.cwd / "sweep.yaml").write_text(json.dumps(config))
    out = cli("sweep", "sweep.yaml", "--out", "out").out
    results = json.loads((out / "sweep.json").read_text())
    assert [(each["last_good"], each["first_bad"]) for each in results["regressions"]] == [(PICK, DROP)]
    assert table_cells(out / "sweep.md") >= builds.keys()
    assert len(list(out.glob("logs/train/*.txt"))) == len(list(out.glob("cells/train/*/journal.jsonl"))) == 3


def test_images_that_only_the_engine_or_only_a_registry_has(cli, engine, registry, push_image):
    good = push_image("team/named-builds", "one", rocm_packages("3.9"))
    bad = push_image("team/named-builds", "two", rocm_packages("3.9", code={"rocsparse": ABORT}))
    engine.client.images.pull(bad).tag("my-build", "f00d")
    given = ["--release", f"main={good}", "--release", "3.9=my-build:f00d", "--registry", registry.host]
    how = ["--gpu", "none", "--deterministic", "--out", "hunt"]
    result = cli("run", REPRODUCER, "--good", "main", "--bad", "3.9", *given, *how)
    assert answer(result.report) == ("found", "main", "3.9.0", ["rocsparse"]), result


class Nights(FolderSource):
    """Calls its releases night1+rocm5.0.0, night2+rocm5.0.0 and so on."""

    name = "nights"
    own_options = ()
    folders = ()

    @classmethod
    def names_release(cls, text):
        return bool(re.fullmatch(r"night\d+\+rocm5.0.0", text))

    @classmethod
    def release_id(cls, text):
        return text.replace("night0", "night")

    def named_range(self, good, bad):
        if not all(self.names_release(end) for end in (good, bad) if end):
            return None
        low, high = sorted(int(re.search(r"\d+", end)[0]) for end in (good or "0", bad or "99"))
        return [
            Release(version=night(n), source=self.name, location=str(folder))
            for n, folder in enumerate(self.folders)
            if low <= n <= high
        ]

    def releases(self, span):
        return [replace(self.named_range(None, None)[n], version=f"5.{n}.0") for n in (0, 1)]


def night(number):
    return f"night{number}+rocm5.0.0"


@pytest.fixture
def nights(installs, monkeypatch):
    monkeypatch.setitem(SOURCES, "nights", f"{__name__}:Nights")
    monkeypatch.setattr(Nights, "folders", list(installs.folders.values()))


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        ({"good": night("02"), "bad": night(4)}, map(night, (2, 3, 4))),
        ({"good": night(4), "bad": night(2), "skip": night("03")}, map(night, (2, 4))),
        ({"good": night(6)}, map(night, (6, 7))),
        ({"good": "latest", "bad": night(6)}, map(night, (6, 7))),
        ({"good": night(6), "bad": "5.1"}, ("5.0.0", "5.1.0")),
    ],
)
def test_a_source_lists_a_range_of_its_own_names(nights, options, ids):
    assert listed(**options) == tuple(ids)


def test_its_names_are_rocm_versions_where_another_source_was_asked_for(nights):
    asked = ({}, {"source": "apt"}, {"image": "rocm/pytorch"}, {"apt_url": ("http://mirror",)})
    chosen = [sources_in_use(Options(good=night(1), **each), None, Span())[0] for each in asked]
    assert chosen == ["nights", "apt", "image", "apt"]


def test_a_sources_own_names_in_a_hunt_a_diff_and_the_doctor(nights, installs):
    own = {"release": (), "source": "auto"}
    assert installs("[ $n -ge 3 ]", night("07"), night(1), **own)["first_fixed"] == night(3)
    with pytest.raises(UsageError, match="no such release"):
        listed(good=night(1), bad=night(9))
    options = Options(gpu="none", runner="host")
    assert difference(night(2), night(1), options, Progress()).a.location == str(Nights.folders[2])
    checks = examine(replace(options, good=night(1), bad="latest"), Progress())
    assert f"7 releases, up to {night(7)}" in [check.message for check in checks]
