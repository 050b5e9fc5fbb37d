"""One sweep with a little of everything, and what it writes."""

import re
from urllib.parse import unquote

from junitparser import JUnitXml

SECRET = "hunter2hunter2"
ISSUE = "https://example.org/issues/12"
WARNING = "echo 'a.py:1: RuntimeWarning: invalid value encountered in sqrt'"


def test_a_mixed_sweep(sweep):
    hostile = 'printf "RuntimeError: <script>x</script> | @someone \\033[31m $API_TOKEN\\n"; exit 1'
    reproducers = [
        {"name": "missing", "reproducer": "missing.py"},
        sweep.script("loud one", f"[ $V = 3.9 ] || exit 0; {hostile}"),
        sweep.script("range", "case $V in 3.8) exit 125;; 3.9) kill -SEGV $$;; esac"),
        sweep.script("declared", "[ $V = 3.7 ]", known=[{"release": "3.8", "issue": ISSUE}]),
        sweep.script("mended", "[ $V != 3.7 ]"),
        sweep.script(
            "slow", "[ $V = 3.9 ] && echo rate 50 || echo rate 90", metric=r"rate (\d+)", better="higher"
        ),
        sweep.script("warns always", WARNING),
        sweep.script("warns anew", f"[ $V = 3.7 ] || {WARNING}"),
    ]
    keys = sweep.installs("3.7", "3.8", "3.9") | {"deterministic": True, "env": {"API_TOKEN": SECRET}}
    sweep.configure(reproducers, **keys)
    result = sweep(1)
    assert "4 new regressions, 1 known, 1 problem" in result.stdout
    assert "Running another release again, to see whether something other than ROCm" in result.stderr

    assert [
        (r["reproducer"], r["first_bad"], r["suspects"], r["new"]) for r in sweep.data["regressions"]
    ] == [
        ("loud one", "3.9.0", ["3.9.0"], True),
        ("range", None, ["3.8.0", "3.9.0"], True),
        ("declared", "3.8.0", ["3.8.0"], False),
        ("slow", "3.9.0", ["3.9.0"], True),
        ("warns anew", "3.8.0", ["3.8.0"], True),
    ]
    assert [(fix["reproducer"], fix["first_fixed"]) for fix in sweep.data["fixes"]] == [("mended", "3.8.0")]
    assert sweep.cells("warns always") == ["pass"] * 3

    junit = JUnitXml.fromfile(str(sweep.out / "junit.xml"))
    kinds = {suite.name: [type(c.result[0]).__name__ if c.result else "" for c in suite] for suite in junit}
    assert kinds["missing"] == ["Error"]
    assert kinds["range"] == ["", "Skipped", "Failure"]
    assert kinds["declared"] == ["", "Skipped", "Skipped"]
    assert (junit.tests, junit.errors) == (22, 1)

    page = (sweep.out / "sweep.html").read_text()
    links = [unquote(link) for link in re.findall(r'href="([^"]+)"', page) if link != ISSUE]
    assert len(set(links)) == 21
    assert "<script>" not in page and "&lt;script&gt;" in page
    assert "`@someone`" in (sweep.out / "sweep.md").read_text()
    for name in ("sweep.json", "sweep.md", "sweep.html", "junit.xml", *links):
        text = (sweep.out / name).read_text()
        assert not any(part in text for part in (SECRET, "\033")), name

    assert "No new regressions, 5 known, 1 problem" in sweep.here(2)
    assert sweep.data["runs"] == 0
