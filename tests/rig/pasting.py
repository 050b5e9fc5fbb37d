"""Run the script of a hunt's report, as a reader would who pastes it into a shell."""

import re
import subprocess


def paste(folder):
    script = re.findall(r"```sh\n(.*?)\n```", (folder / "report.md").read_text(), re.DOTALL)[-1]
    assert "bisect-rocm " not in script
    return subprocess.run(["sh", "-c", script], cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def sides_of(folder):
    """The lines that start with "saw ", and the last exit code. The good side runs first."""
    done = paste(folder)
    return re.findall(r"^saw (.*)$", done.stdout.decode(), re.MULTILINE) or done.stdout, done.returncode
