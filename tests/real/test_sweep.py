import json

import yaml

from tests.rig.cli import PROJECT
from tests.rig.real_builds import builds_of
from tests.rig.simulated_gpu import Failure


def test_a_sweep_finds_a_fault_and_its_component(cli, simulate, reach):
    failure = Failure("fault", builds_of("libamdhip64", "6.1.0", "6.3.3"))
    flags = [*simulate("gfx906").flags("docker", failure), *reach("docker", "apt")]
    config = {"releases": {"from": "5.2.3"}, "deterministic": True}
    for flag, value in zip(flags[::2], map(str, flags[1::2]), strict=True):
        key = flag.removeprefix("--").replace("-", "_")
        config[key] = [*config.get(key, []), value] if key in ("env", "mount") else value
    config["reproducers"] = [{"name": "copy", "reproducer": str(PROJECT / "repro/hip_copy.py")}]
    (cli.cwd / "sweep.yaml").write_text(yaml.safe_dump(config))

    result = cli("sweep", "sweep.yaml", "--out", "out")
    assert result.code == 1, result
    sweep = json.loads((result.out / "sweep.json").read_text())
    assert [(cell["release"], cell["outcome"]) for cell in sweep["cells"]] == [
        ("5.2.3", "pass"),
        ("6.0.2", "pass"),
        ("6.1.0", "gpu_fault"),
        ("6.3.3", "gpu_fault"),
    ]
    found = [(regression["first_bad"], regression["components"]) for regression in sweep["regressions"]]
    assert found == [("6.1.0", ["hip-runtime-amd"])]
