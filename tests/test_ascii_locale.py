"""Accents pass through every command under an ASCII locale. The locale needs a freshly started Python."""

import json
import os
import subprocess
import sys

from bisect_rocm.demo import story_packages, write_tree
from tests.rig.cli import PROJECT

ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONPATH": str(PROJECT)}


def test_accents_in_arguments_paths_configs_and_logs(tmp_path):
    def command(*arguments):
        env = os.environ | ASCII | {"BISECT_ROCM_CACHE": str(tmp_path / "caché")}
        start = [sys.executable, "-m", "bisect_rocm", *arguments]
        done = subprocess.run(start, cwd=tmp_path, env=env, input="", capture_output=True, encoding="utf-8")
        assert "Traceback" not in done.stderr, done.stderr
        return done.stdout + done.stderr

    for version in ("3.8", "3.9"):
        write_tree(tmp_path / f"é{version}", [each for each in story_packages(version) if not each.decoy])
        (tmp_path / f"é{version}/lib/nom é").write_text(version)
    (tmp_path / "répro.sh").write_text(
        'grep -q 3.8 "$ROCM_PATH/lib/nom é" || { echo "fatal: $MOT $1 ${PYTHONUTF8}"; exit 1; }'
    )
    shared = 'gpu: none\nrunner: host\nsource: dir\nrelease: ["3.8=é3.8", "3.9=é3.9"]\nenv: ["MOT=échec"]\n'
    (tmp_path / "réglage.yaml").write_text(f"reproducer: répro.sh\ndeterministic: true\n{shared}")
    said = "fatal: échec répété 0"  # the reproducer keeps the user's own settings

    ends = ["--good", "3.8", "--bad", "3.9"]
    assert said in command("run", "--config", "réglage.yaml", *ends, "--out", "chassé", "--", "répété")
    assert json.loads((tmp_path / "chassé/report.json").read_text())["first_bad"] == "3.9.0"
    assert said in (tmp_path / "chassé/report.md").read_text()
    assert said in command("report", "chassé", "--bundle")
    assert said in command("resume", "chassé")
    assert "répro.sh" in command("shell", "chassé", "bad")
    (tmp_path / "é.log").write_text("RuntimeError: échec\n")
    assert "échec" in command("classify", "é.log", "--exit-code", "1")
    assert "é3.9" in command("releases", "--config", "réglage.yaml")
    assert "égaré" in command("targets", "égaré")
