"""The way it is done without this tool: `git bisect run` over images, then a build for each suspect."""

import shlex
import shutil
import time
from dataclasses import dataclass

from benchmarks.parts.releases import IMAGE, LOADED, VERSIONS, image_tag
from benchmarks.parts.tool import timed
from bisect_rocm.demo.publish import directory_of, prefix_of

# git gives up on an exit code above 127, which is how a crash ends. Docker's own failures must stop it.
_STEP = """{run}
code=$?
case $code in 0) exit 0 ;; 125 | 126 | 127) exit 255 ;; *) exit 1 ;; esac
"""
# Docker caches all but the last step, so only the first build reads the index.
_DOCKERFILE = """FROM {image}
COPY key.asc /etc/apt/trusted.gpg.d/rocm.asc
RUN echo 'deb [arch=amd64] {url} jammy main' >/etc/apt/sources.list && apt-get update
ENV LD_LIBRARY_PATH={prefix}/lib:/opt/rocm/lib
RUN apt-get install --yes --no-install-recommends {package}={version}
"""


@dataclass(frozen=True)
class ByHand:
    seconds: float
    answer: tuple[str, list[str]]
    steps: int
    builds: list[float]


def docker_run(image, reproducer):
    options = ["--rm", "--network=host", "--device=/dev/null:/dev/kfd", f"--volume={reproducer}:/repro.py:ro"]
    return ["docker", "run", *options, image, "python3", "/repro.py"]


def image_of(registry, version):
    return f"{registry}/{IMAGE}:{image_tag(version)}"


def by_hand(folder, reproducer, registry, apt_url, key):
    """It takes the two ends on trust, runs each step once, and suspects only the packages that are loaded."""

    def git(*arguments):
        identity = [
            "-c",
            "user.name=benchmark",
            "-c",
            "user.email=benchmark@localhost",
            "-c",
            "commit.gpgsign=false",
        ]
        return timed(["git", *identity, *arguments], cwd=folder / "history")[1].stdout

    (folder / "history").mkdir(parents=True)
    git("init")
    for version in VERSIONS:
        (folder / "history/image").write_text(image_of(registry, version))
        git("add", "image")
        git("commit", "--message", version)
    run = shlex.join(docker_run("IMAGE", reproducer)).replace(" IMAGE ", ' "$(cat image)" ')
    (folder / "step.sh").write_text(_STEP.format(run=run))
    (folder / "context").mkdir()
    shutil.copy(key, folder / "context/key.asc")

    began = time.monotonic()
    git("bisect", "start", "HEAD", f"HEAD~{len(VERSIONS) - 1}")
    git("bisect", "run", "sh", folder / "step.sh")
    bad = git("log", "-1", "--format=%s", "refs/bisect/bad").strip()
    steps = git("bisect", "log").count("\ngit bisect ") - 1
    fields = {
        "image": image_of(registry, VERSIONS[VERSIONS.index(bad) - 1]),
        "url": f"{apt_url}/{directory_of(bad)}",
        "prefix": prefix_of(bad),
        "version": bad,
    }
    builds, culprits = [], []
    for package in LOADED:
        (folder / "context/Dockerfile").write_text(_DOCKERFILE.format(package=package, **fields))
        builds.append(
            timed(["docker", "build", "--network=host", f"--tag=mix:{package}", folder / "context"])[0]
        )
        if timed(docker_run(f"mix:{package}", reproducer), code=None)[1].returncode:
            culprits.append(package)
    return ByHand(time.monotonic() - began, (bad, culprits), steps, builds)
