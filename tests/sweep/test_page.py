"""What sweep.html shows on a laptop's screen before anyone scrolls."""

import json
import re
import subprocess

import pytest

from bisect_rocm.sweep.outputs import write_outputs
from bisect_rocm.sweep.results import CellResult, Regression, Results
from tests.rig.needs import need

NIGHTLIES = [f"7.11.0a2026{month:02}{day:02}" for month in (3, 4) for day in range(1, 31)]
NAMES = [
    f"{library}_{test}"
    for library in ("rocblas", "miopen", "torch")
    for test in ("gemm", "conv2d_backward", "init", "fp8")
]
SIGNATURE = (
    "Memory access fault by GPU node-1 on address ADDR. Reason: Page not present or supervisor privilege. "
    * 2
)
# Lists the text of each element that lies wholly on the screen, with nothing over it.
ON_SCREEN = """<script>
const seen = [...document.querySelectorAll("b, th")].filter(each => {
  const box = each.getBoundingClientRect();
  return [[box.left + 2, box.top + 2], [box.right - 2, box.bottom - 2]].every(
    ([x, y]) => x < 1280 && y < 720 && each.contains(document.elementFromPoint(x, y)));
});
document.title = JSON.stringify(seen.map(each => each.textContent.trim()));
</script>"""


def nightly_sweep(new):
    """The last `new` of a dozen reproducers broke in the last nights, and the others long ago."""
    results = Results(time="2026-04-30T06:00:00+00:00", runs=12, reproducers=NAMES, releases=NIGHTLIES)
    for row, name in enumerate(NAMES):
        is_new = row >= len(NAMES) - new
        first = 59 - row % 3 if is_new else 5 + 4 * row
        texts = {"reproducer": name, "signature": SIGNATURE, "issue": "", "report": "hunts/report.html"}
        sides = {
            "last_good": NIGHTLIES[first - 1],
            "first_bad": NIGHTLIES[first],
            "suspects": [NIGHTLIES[first]],
        }
        what = {"before": "pass", "after": "gpu_fault", "failure": "GPU fault", "components": [f"part{row}"]}
        results.add_regression(Regression(new=is_new, tests=[], reason="", **texts, **sides, **what))
        for column, release in enumerate(NIGHTLIES):
            status, outcome = ("pass", "pass") if column < first else ("fail", "gpu_fault")
            run = {"outcomes": {outcome: 3}, "intermittent": False, "value": None, "seconds": 1, "gpu": ""}
            run |= texts | {"log": "a.log", "report": texts["report"] * (column == first)}
            results.cells.append(CellResult(release=release, status=status, outcome=outcome, **run))
    return results


@pytest.mark.engine
@pytest.mark.parametrize("new", [3, 12])
def test_the_new_regressions_and_the_newest_releases_are_on_the_first_screen(tmp_path, new):
    need("chromium")
    write_outputs(results := nightly_sweep(new), {}, tmp_path)
    page = tmp_path / "sweep.html"
    page.write_text(re.sub(r"<meta http-equiv.*", "", page.read_text()) + ON_SCREEN)
    offline = ["--no-sandbox", "--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]
    window = ["--headless", "--window-size=1280,900", f"--user-data-dir={tmp_path}/profile"]
    shown = subprocess.run(
        ["chromium", *offline, *window, "--dump-dom", page], capture_output=True, text=True
    )
    seen = json.loads(re.search(r"<title>(.*)</title>", shown.stdout)[1])
    wanted = [
        f"GPU fault starts in {r.first_bad}, in {r.components[0]}" for r in results.regressions if r.new
    ]
    assert {*wanted, *NAMES, *NIGHTLIES[-6:]} - set(seen) == set()
