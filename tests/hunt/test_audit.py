"""A release's first run is watched for missing files. That must not change what the program does."""

import pytest

from bisect_rocm.demo import Library, Program
from bisect_rocm.demo.file_kinds import content
from tests.rig.hunts import releases

WAITS_FOR_A_THREAD = Library(
    """#include <pthread.h>
#include <stdio.h>
static void *look(void *nothing) { return fopen("/no/such/file", "r"); }
__attribute__((constructor)) static void start(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, look, NULL);
    pthread_join(thread, NULL);
}""",
    "libwaits.so",
)
PROGRAMS = {
    "a constructor waits for a thread that opens a file": ('return !dlopen("./libwaits.so", RTLD_NOW);', []),
    "it does so before the program starts": ("return 0;", [WAITS_FOR_A_THREAD]),
    "an error is read after a file was sought": (
        'dlsym(RTLD_DEFAULT, "nothing"); access("/no/such/file", R_OK); return !dlerror();',
        [],
    ),
    "no error is read where there was none": ('access("/no/such/file", R_OK); return !!dlerror();', []),
}


@pytest.mark.parametrize(("body", "links"), PROGRAMS.values(), ids=PROGRAMS)
def test_a_healthy_program_passes(hunt, publish, body, links):
    source = f"""#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(void) {{
    if (getenv("BISECT_ROCM_AUDIT")) puts("watched");
    dlopen("librocblas.so", RTLD_NOW);
    {body}
}}"""
    hunt.script("libwaits.so", content(WAITS_FOR_A_THREAD))
    program = hunt.script("main", content(Program(source, links, rpath="$ORIGIN")))
    program.chmod(0o755)
    options = {"cmd": "./main", "deterministic": True, "timeout": "2m"}
    hunt(publish(releases(("3.8", "3.9"))), "3.8", "3.9", program.parent, package="rocblas", **options)
    assert {run["outcome"]["name"] for run in hunt.records("run")} == {"pass"}
    assert "watched\n" in hunt.logs()
