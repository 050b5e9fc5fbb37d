"""The script in report.md, pasted into a shell, repeats both sides without the tool."""

import hashlib
import re
import subprocess

import jsonschema
import pytest

from bisect_rocm.demo import REPRODUCER, story_packages, write_tree
from bisect_rocm.journal.records import Prepared, PreparedPackage, Release, Reproducer
from bisect_rocm.journal.stack import Stack
from bisect_rocm.report import write_reports
from tests.report.hunts import FOUND, SCHEMA, Hunt
from tests.rig.needs import need
from tests.rig.pasting import paste, sides_of

GOOD, BAD = "3.8.0", "3.9.0"


def check_both_sides(folder, plan, prepared, runner, options=None):
    (folder / "data").mkdir()
    (folder / "data/input").write_text("mounted")
    command = (
        'echo "side $WORD $(cat in/data/input built set-up)"; "${BISECT_ROCM_PYTHON:-python3}" ./train.py'
    )
    options = {"gpu": "none", "env": ("WORD=it's $x",), "mount": ("data:in/data",)} | (options or {})
    hunt = Hunt(
        folder,
        good=GOOD,
        bad=BAD,
        plan=tuple(plan),
        runner=runner,
        source=REPRODUCER.read_text(),
        options=options | {"setup": "false; echo ', set up' >set-up; cd /"},
        reproducer=Reproducer(
            name="train.py",
            kind="python",
            command=command,
            build="printf ', built %s' $BISECT_ROCM_ARCH_FLAGS >built",
        ),
    )
    write_reports(hunt.add(*prepared).write(FOUND))
    done = paste(folder)
    output = done.stdout.decode()
    sides = output.split("side it's $x mounted, built --amdgpu-target=gfx803, set up\n")[1:]
    assert len(sides) == 2, output
    assert "nan" in sides[0].lower(), output
    assert "hipErrorNoBinaryForGpu" in sides[1] and done.returncode == 134, output
    assert not (folder / "reproducer/built").exists()


def packages(repository, version):
    root = repository.server.folder
    index = next((root / version.removesuffix(".0")).rglob("Packages")).read_text()
    wanted = {package.name for package in story_packages(version) if not package.decoy}
    for name, path in re.findall(r"^Package: (\S+)$.*?^Filename: (\S+)$", index, re.MULTILINE | re.DOTALL):
        if name in wanted:
            path = f"{version.removesuffix('.0')}/{path}"
            digest = hashlib.sha256((root / path).read_bytes()).hexdigest()
            yield PreparedPackage(
                component=name, name=name, version="1", sha256=digest, url=f"{repository.url}/{path}"
            )


def test_packages_on_the_host(tmp_path, story_repository):
    need("curl", "dpkg-deb")
    plan = [Release(version=version, source="apt") for version in (GOOD, BAD)]
    prepared = [Prepared(stack=Stack(v), packages=tuple(packages(story_repository, v))) for v in (GOOD, BAD)]
    check_both_sides(tmp_path, plan, prepared, "host")


def test_a_folder_and_a_tarball_on_the_host(tmp_path, serve):
    need("curl")
    for version in (GOOD, BAD):
        write_tree(tmp_path / f"my {version}", [each for each in story_packages(version) if not each.decoy])
    subprocess.run(["tar", "-czf", "bad.tar.gz", "-C", f"my {BAD}", "."], cwd=tmp_path, check=True)
    plan = [
        Release(version=GOOD, source="dir", location=str(tmp_path / f"my {GOOD}")),
        Release(version=BAD, source="tarball", location=f"{serve(tmp_path).url}/bad.tar.gz"),
    ]
    (tmp_path / "hunt").mkdir()
    check_both_sides(tmp_path / "hunt", plan, [], "host")


@pytest.mark.parametrize("top", ["rocm-VERSION", "my dist/rocm", "opt/rocm-VERSION", "opt/rocm/core-3"])
def test_tarballs_with_a_top_folder(cli, top):
    for version in (GOOD, BAD):
        tree = cli.cwd / version / top.replace("VERSION", version)
        write_tree(tree, [each for each in story_packages(version) if not each.decoy])
        (tree / "lib/name").write_text(version)
        (tree / "lib/absolute").symlink_to("/opt/rocm/lib/name")
        (tree / "lib/around").symlink_to(f"../../{tree.name}/lib/name")
        subprocess.run(["tar", "-czf", f"{version}.tgz", "-C", version, "."], cwd=cli.cwd, check=True)
    (cli.cwd / "repro.sh").write_text(
        f'cd "$ROCM_PATH/lib"; echo saw $(cat name) $(cat absolute) $(cat around); grep -q {GOOD} name'
    )
    result = cli(
        *("run", "repro.sh", "--good", GOOD, "--bad", BAD, "--gpu", "none", "--runner", "host"),
        *("--deterministic", "--out", "hunt", "--source", "tarball"),
        *(f"--release={version}={version}.tgz" for version in (GOOD, BAD)),
    )
    for _ in range(2):  # a reader may paste it twice
        assert sides_of(result.out) == ([f"{GOOD} {GOOD} {GOOD}", f"{BAD} {BAD} {BAD}"], 1)


def test_the_variables_that_each_side_inherited_are_set(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/users/first")
    shown = Reproducer(name="repro.sh", kind="shell", command='echo "saw $HSA_XNACK $MIOPEN_X $HIP_Y"')
    plan = tuple(Release(version=version, source="dir", location="/usr") for version in (GOOD, BAD))
    hunt = Hunt(tmp_path, good=GOOD, bad=BAD, plan=plan, runner="host", reproducer=shown)
    for version, xnack in ((GOOD, "0"), (BAD, "1")):
        inherited = {"HSA_XNACK": xnack, "MIOPEN_X": "/users/first/db", "HIP_Y": "it's $x"}
        hunt.add(Prepared(stack=Stack(version), inherited=inherited))
    write_reports(hunt.write(FOUND))
    monkeypatch.setenv("HOME", "/reader")
    assert sides_of(tmp_path) == (["0 /reader/db it's $x", "1 /reader/db it's $x"], 0)


@pytest.mark.parametrize("user", ["", "1234"])
def test_an_image_and_packages_over_it(tmp_path, engine, push_image, story_repository, user):
    need("docker", "curl", "dpkg-deb")
    tmp_path.chmod(0o755)
    image = push_image("scripted/rocm", f"u{user}", story_packages(GOOD), user=user, entrypoint=["false"])
    digest = engine.client.images.pull(image).attrs["RepoDigests"][0].partition("@")[2]
    push_image("scripted/rocm", f"u{user}")  # the tag moves on
    engine.client.images.remove(image)
    plan = [Release(version=GOOD, source="image", location=image), Release(version=BAD, source="apt")]
    filled = {"packages": tuple(packages(story_repository, BAD)), "installed": () if user else ("g++",)}
    prepared = [
        Prepared(stack=Stack(GOOD), image=image, digest=digest),
        Prepared(stack=Stack(BAD), image=image, digest=digest, **filled),
    ]
    check_both_sides(tmp_path, plan, prepared, "docker", {"network": "none"})


def test_the_script_of_a_real_hunt(cli, engine, registry, story_repository):
    need("docker", "curl", "dpkg-deb")
    result = cli(
        *("run", REPRODUCER, "--good", GOOD, "--bad", BAD, "--gpu", "none", "--network", "none"),
        *("--deterministic", "--registry", registry.host, "--out", "hunt"),
        *story_repository.flags,
    )
    jsonschema.validate(result.report, SCHEMA)
    done = paste(result.out)
    assert re.search(rb"(?s)training finished.*hipErrorNoBinaryForGpu", done.stdout), done.stdout
    assert done.returncode == 134
