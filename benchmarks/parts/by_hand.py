"""The ways it is done without this tool: `git bisect run`, and then one try for each suspect.

Each takes the two ends on trust, runs each step once, and is told which few packages to suspect.
"""

import shlex
import shutil
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass

from benchmarks.parts import nightlies
from benchmarks.parts.releases import LOADED, UBUNTU
from bisect_rocm.demo.publish import directory_of, prefix_of

# git gives up on an exit code above 127, which is how a crash ends. Docker's own failures must stop it.
_STEP = """sh ./command
case $? in 0) exit 0 ;; 125 | 126 | 127) exit 255 ;; *) exit 1 ;; esac
"""
_GIT = ("git", "-c", "user.name=bench", "-c", "user.email=bench@localhost", "-c", "commit.gpgsign=false")
# Docker caches all but the last step, so only the first build reads the index.
_DOCKERFILE = """FROM {image}
COPY key.asc /etc/apt/trusted.gpg.d/rocm.asc
RUN echo 'deb [arch=amd64] {url} jammy main' >/etc/apt/sources.list && apt-get update
ENV LD_LIBRARY_PATH={prefix}/lib:/opt/rocm/lib
RUN apt-get install --yes --no-install-recommends {package}={version}
"""
# apt keeps every index and package that it has fetched, so nothing is downloaded twice.
_APT_INSTALL = """set -e
trap 'exit 125' EXIT
for url in {urls}; do
    grep -qsF "$url " /etc/apt/rocm.list && continue
    echo "deb [arch=amd64] $url jammy main" | tee -a /etc/apt/rocm.list >/etc/apt/new.list
    apt-get -o Dir::Etc::SourceList=new.list --no-list-cleanup update
done
apt-get -o Dir::Etc::SourceList=rocm.list install --yes --no-install-recommends --allow-downgrades {packages}
LD_LIBRARY_PATH={path} exec python3 /repro.py
"""
# What is installed is kept under the release's name, so nothing is downloaded twice.
_PIP_INSTALL = "[ -d {kept} ] || {{ {pip} && cp -al {site} {kept}; }} || exit 125\n"


@dataclass(frozen=True)
class ByHand:
    seconds: float
    answer: tuple[str, list[str]]
    runs: list[str]  # the releases and suspects that were tried


def _options(program):
    return ["--network=host", "--device=/dev/null:/dev/kfd", f"--volume={program}:/repro.py:ro"]


def docker_run(image, program):
    return ["docker", "run", "--rm", *_options(program), image, "python3", "/repro.py"]


@contextmanager
def container(desk, program, *options):
    """One Ubuntu for all the steps, which the first pulls. Yields the words that run a script in it."""
    image = f"{desk.registry}/library/ubuntu:{UBUNTU}"
    start = ["docker", "run", "--detach", "--name=steps", *_options(program), *options, image, "sleep", "inf"]
    once = shlex.quote(str(desk.folder / "started"))
    wrapper = f'[ -e {once} ] || {shlex.join(start)} >{once} || exit 125; exec docker exec steps sh -c "$0"'
    try:
        yield ["sh", "-c", wrapper]
    finally:
        desk.run("docker", "rm", "--force", "steps", code=None)


def bisect(desk, step, suspects, mix):
    """`step(version)` is the command that tests a release, and `mix(good, bad, suspect)` tests a suspect."""
    history = desk.folder / "history"

    def git(*arguments):
        return desk.run(*_GIT, *arguments, cwd=history)[1].stdout

    history.mkdir()
    git("init")
    for version in desk.versions:
        (history / "command").write_text(shlex.join(map(str, step(version))))
        git("add", "command")
        git("commit", "--message", version)
    (desk.folder / "step.sh").write_text(_STEP)

    began = time.monotonic()
    git("bisect", "start", "HEAD", f"HEAD~{len(desk.versions) - 1}")
    git("bisect", "run", "sh", desk.folder / "step.sh")
    bad = git("log", "-1", "--format=%s", "refs/bisect/bad").strip()
    good = desk.versions[desk.versions.index(bad) - 1]
    steps = [line for line in git("bisect", "log").splitlines() if line.startswith("git bisect ")][1:]
    culprits = [suspect for suspect in suspects if _aborts(desk, mix(good, bad, suspect))]
    return ByHand(time.monotonic() - began, (bad, culprits), [*steps, *suspects])


def _aborts(desk, command):
    done = desk.run(*command, code=None)[1]
    if done.returncode and "rocBLAS error" not in done.stderr:
        sys.exit(f"{command} exited {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return bool(done.returncode)


def docker_build(desk, dockerfile, tag):
    """The seconds that it took."""
    context = desk.folder / "context"
    context.mkdir(exist_ok=True)
    (context / "Dockerfile").write_text(dockerfile)
    return desk.run("docker", "build", "--network=host", f"--tag={tag}", context)[0]


def build_with_package(desk, good, bad, package):
    """Makes the image mix:PACKAGE, which is the good release's with one package of the bad one."""
    (desk.folder / "context").mkdir(exist_ok=True)
    shutil.copy(desk.world.folder / "key.asc", desk.folder / "context")
    fields = {"image": desk.image(good), "url": _repository(desk, bad), "prefix": prefix_of(bad)}
    return docker_build(desk, _DOCKERFILE.format(package=package, version=bad, **fields), f"mix:{package}")


def over_images(desk, program):
    """An image for each step, and a `docker build` for each suspect."""

    def mix(good, bad, package):
        build_with_package(desk, good, bad, package)
        return docker_run(f"mix:{package}", program)

    return bisect(desk, lambda version: docker_run(desk.image(version), program), LOADED, mix)


def with_apt(desk, program):
    """`apt install` of only the packages that are loaded, for each step and each suspect."""
    key = f"--volume={desk.world.folder}/key.asc:/etc/apt/trusted.gpg.d/rocm.asc:ro"
    with container(desk, program, key) as shell:

        def install(chosen):
            versions = sorted(set(chosen.values()))
            script = _APT_INSTALL.format(
                urls=" ".join(_repository(desk, version) for version in versions),
                packages=" ".join(f"{package}={version}" for package, version in chosen.items()),
                path=":".join(f"{prefix_of(version)}/lib" for version in versions),
            )
            return [*shell, script]

        return bisect(
            desk,
            lambda version: install(dict.fromkeys(LOADED, version)),
            LOADED,
            lambda good, bad, package: install(dict.fromkeys(LOADED, good) | {package: bad}),
        )


def over_wheel_images(desk, program):
    """An image for each step. For each suspect, a `docker build` copies its files from the bad image."""

    def mix(good, bad, suspect):
        paths = [f"{nightlies.IMAGE_SITE}/{path}" for path in nightlies.SUSPECTS[suspect]]
        copies = "".join(f"COPY --from={desk.image(bad)} {path} {path}\n" for path in paths)
        docker_build(desk, f"FROM {desk.image(good)}\n{copies}", f"mix:{suspect}")
        return docker_run(f"mix:{suspect}", program)

    return bisect(desk, lambda version: docker_run(desk.image(version), program), nightlies.SUSPECTS, mix)


def with_pip(desk, program, *, hold_torch):
    """One virtual environment, with only this GPU's wheels. Each suspect's files are copied over by hand.

    With `hold_torch`, the good end's torch is installed once, and `--no-deps` moves ROCm under it.
    """
    venv = desk.folder / "venv"
    desk.run(sys.executable, "-m", "venv", venv)
    (site,) = venv.glob("lib/*/site-packages")
    python = str(venv / "bin/python")
    pip = ["env", "PIP_CONFIG_FILE=/dev/null", python, "-m", "pip", "--isolated", "install", "--no-compile"]
    pip += ["--no-cache-dir", "--disable-pip-version-check", f"--index-url={desk.url}/whl/"]

    def kept(name):
        return shlex.quote(str(desk.folder / f"site-{name}"))

    def install(version):
        if hold_torch:  # pip passes over what is installed already
            wanted = ["--no-deps", *nightlies.torch_alone(desk.versions[0]), *nightlies.sdk_alone(version)]
        else:
            wanted = [nightlies.torch_with_sdk(version)]
        fields = {"kept": kept(version), "site": shlex.quote(str(site))}
        return _PIP_INSTALL.format(pip=shlex.join([*pip, *wanted]), **fields)

    def run(name):
        return f"STANDIN_GPU=1 PYTHONPATH={kept(name)} exec {shlex.join([python, str(program)])}"

    def mix(good, bad, suspect):
        copies = [f"cp -al {kept(good)} {kept(suspect)}"]
        for path in nightlies.SUSPECTS[suspect]:
            copies += [f"ln -f {kept(bad)}/{path} {kept(suspect)}/{path}"]
        return ["sh", "-ec", "\n".join([install(good), install(bad), *copies, run(suspect)])]

    return bisect(
        desk, lambda version: ["sh", "-c", install(version) + run(version)], nightlies.SUSPECTS, mix
    )


def _repository(desk, version):
    return f"{desk.url}/apt/{directory_of(version)}"
