"""What the real runtimes link and dlopen decides which packages are fetched."""

from tests.rig.hunts import records

ENDS = ["--good", "6.3.3", "--bad", "6.1.0", "--deterministic", "--no-components"]
FOR_HSA = {"hsa-rocr", "rocm-core", "rocminfo"}


def hunt_for(cli, tmp_path, text, flags):
    """The result, and the packages that the good end's tree had in the end."""
    (tmp_path / "start.py").write_text(text)
    result = cli("run", tmp_path / "start.py", *ENDS, *flags, "--out", "hunt")
    assert result.report["first_fixed"] == "6.3.3", result
    good = [record for record in records(result.out, "prepared") if record["stack"]["release"] == "6.3.3"]
    return result, {package["name"] for package in good[-1]["packages"]}


def test_a_program_that_uses_only_hsa_gets_no_hip(cli, simulate, reach, tmp_path):
    text = "import ctypes, sys\nsys.exit(ctypes.CDLL('libhsa-runtime64.so.1').hsa_init() != 0)\n"
    _, packages = hunt_for(cli, tmp_path, text, [*simulate("gfx1201").flags(), *reach("host", "apt")])
    assert packages == FOR_HSA


def test_a_dlopen_brings_hip_and_no_more(cli, simulate, reach, tmp_path):
    """The library's name is nowhere in the reproducer, so only the failed dlopen can tell."""
    text = "import ctypes, sys\nsys.exit(ctypes.CDLL('lib' + '46pihdma'[::-1] + '.so.6').hipInit(0))\n"
    flags = [*simulate("gfx1201").flags("docker"), *reach("docker", "apt")]
    result, packages = hunt_for(cli, tmp_path, text, flags)
    # No package depends on aqlprofile. It comes because ROCr tries to dlopen it, and goes on without.
    assert packages == FOR_HSA | {"hip-runtime-amd", "comgr", "hsa-amd-aqlprofile"}
    assert "libamdhip64.so.6" in [
        name for record in records(result.out, "widened") for name in record["asked"]
    ]
